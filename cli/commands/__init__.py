"""One module per group of commands, each with a Typer `app`.

Commands import the library's heavy names inside their functions, so that `--help` starts quickly.
"""
