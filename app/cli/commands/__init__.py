"""One module for each command, grouped as in `--help`."""
