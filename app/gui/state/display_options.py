"""The optional parts of the Photos page that the View menu toggles."""

from typing import NamedTuple


class DisplayOptions(NamedTuple):
    """window.ini stores each field as "photos/NAME"."""

    file_names: bool = False
    tag_lines: bool = False
    info_panel: bool = True
    filmstrip: bool = True
