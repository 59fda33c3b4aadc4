"""Run the commands in docs/figures.md, and replace the output recorded below each.

    python -m benchmarks DATA [PREFIX ...] [--scenes SCENES]

With prefixes, such as `speed` or `accuracy --only peer`, only the commands that start with one are run.
A command that needs SCENES is skipped without --scenes.
"""

import re
import subprocess
import sys
from pathlib import Path

from .harness import create_parser

FIGURES_PATH = Path(__file__).parent.parent / "docs" / "figures.md"
COMMAND_PREFIX = "$ python -m benchmarks."


def run_benchmark(command: str, directories: dict[str, Path]) -> str:
    """Run `command`, echo its stdout, and return it. Exit if the command fails.

    `directories` has the path for each placeholder, such as DATA.
    """
    arguments = [directories.get(word, word) for word in f"benchmarks.{command}".split()]
    print(COMMAND_PREFIX + command, flush=True)
    lines = []
    with subprocess.Popen([sys.executable, "-um", *arguments], stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        sys.exit(f"{command} exited with status {process.returncode}; its recorded output is unchanged.")
    return "".join(lines)


def record_output(command: str, output: str) -> None:
    """Replace the text between `command` and the end of its code block."""
    prefix, command_line, suffix = FIGURES_PATH.read_text().partition(f"{COMMAND_PREFIX}{command}\n")
    FIGURES_PATH.write_text(prefix + command_line + output.strip("\n") + "\n" + suffix[suffix.index("```") :])


def main() -> None:
    """Run and record the selected benchmarks."""
    parser = create_parser(__doc__)
    parser.add_argument("prefixes", nargs="*", default=[""])
    parser.add_argument("--scenes", type=Path, help="the pictures for benchmarks.clutter")
    options = parser.parse_args()
    directories = {"DATA": options.data_directory, "SCENES": options.scenes}
    commands = re.findall(f"^{re.escape(COMMAND_PREFIX)}(.*)", FIGURES_PATH.read_text(), re.MULTILINE)
    for prefix in options.prefixes:
        selected = [command for command in commands if command.replace(" DATA", "").startswith(prefix)]
        if not selected:
            parser.error(f"{FIGURES_PATH.name} has no command that starts with {prefix!r}")
        for command in selected:
            if options.scenes or "SCENES" not in command.split():
                record_output(command, run_benchmark(command, directories))


if __name__ == "__main__":
    main()
