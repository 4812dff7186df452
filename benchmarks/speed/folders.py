"""Times linked directories, removal and backups: `python -m benchmarks.speed.folders`.

The times include start-up, and the backup that each command makes when it exits.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.export import time_command
from benchmarks.speed.scanning import generate_photos
from benchmarks.support.catalogs import generate_library


def time_linked_directories(directory: Path, link_count: int) -> None:
    """Time scans of a folder of `link_count` links, each to a directory with one photo."""
    home, root, drive = directory / "home", directory / "links", directory / "drive"
    generate_photos(directory / "photos", link_count)
    root.mkdir()
    for index, path in enumerate(list(directory.glob("photos/**/*.jpg"))):
        (target := drive / str(index)).mkdir(parents=True)
        path.rename(target / path.name)
        (root / str(index)).symlink_to(target)
    print(f"{link_count:,} linked directories")
    time_command(home, "first scan", "scan", root)
    time_command(home, "rescan", "scan", root)
    unplugged = drive.rename(directory / "unplugged")
    time_command(home, "drive unplugged", "scan", root)
    unplugged.rename(drive)
    time_command(home, "drive plugged in", "scan", root)


def time_removal(home: Path, photo_count: int) -> None:
    """Time edits of a generated catalog, then the removal of its one folder, and the undo."""
    generate_library(home, photo_count)
    print(f"{photo_count:,} photos")
    time_command(home, "full backup", "searches", "save", "First", "dog")
    time_command(home, "differential", "searches", "save", "Second", "cat")
    time_command(home, "remove folder", "folders", "remove", 1)
    time_command(home, "undo", "undo")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--links", type=int, default=6000)
    parser.add_argument("--photos", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        time_linked_directories(Path(temporary_directory), options.links)
        time_removal(Path(temporary_directory, "generated"), options.photos)


if __name__ == "__main__":
    main()
