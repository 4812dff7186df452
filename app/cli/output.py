"""Print results to standard output and warnings to standard error, as plain text."""

import re
import sys
from collections.abc import Iterable, Sequence

lazy from rich.cells import cell_len

from app.catalog.change_set import ChangeSet

# C0 and C1 controls, C1 as undecodable bytes, and the overrides that reverse the text after them.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\udc80-\udc9f\u202d\u202e]")


def escape_control_characters(text: str, keep: str = "") -> str:
    r"""Replace each control character that is not in `keep` with an escape such as `\x1b`."""
    return _CONTROL_CHARACTERS.sub(
        lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text
    )


def print_line(text: str = "") -> None:
    print(escape_control_characters(text, keep="\n\t"))


def print_warning(text: str) -> None:
    print(escape_control_characters(text, keep="\n\t"), file=sys.stderr, flush=True)


def print_paths(paths: Sequence[str], terminator: str = "\n") -> None:
    """Print `paths` exactly for another program, and with escapes for a terminal."""
    if sys.stdout.isatty():
        paths = [escape_control_characters(path) for path in paths]
    if paths:
        sys.stdout.write(terminator.join(paths) + terminator)


def print_changes(changes: ChangeSet) -> None:
    """Acknowledge a committed edit, and print its messages."""
    print_line(f"Done: {changes.undo_label}" if changes else "Nothing needed changing.")
    for message in changes.messages:
        print_warning(message)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Rows never wrap, so that `grep` works on the output."""
    lines = [
        list(headers),
        *([escape_control_characters(str(cell)) for cell in row] for row in rows),
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)
        )
        print_line("  ".join(cells).rstrip())
