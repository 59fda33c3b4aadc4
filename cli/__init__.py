"""The command-line interface: it parses arguments, calls the public API and prints the results."""
