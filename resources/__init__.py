"""Bundled data: the vocabulary, built-in models, the gazetteer, icons and the desktop entry."""

from pathlib import Path

RESOURCES = Path(__file__).parent
GAZETTEER = RESOURCES / "places" / "gazetteer.npz"
GAZETTEER_UNITS_PER_DEGREE = 10_000

#: The shared libraries that Qt requires on Linux, and the Debian package of each.
QT_LIBRARIES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
}
