"""Times `write-xmp` on a whole library: `python -m benchmarks.speed.xmp`.

The photos are those of `benchmarks.speed.scanning`, each given three tags. Nine in ten get a new
sidecar. The times include start-up and both scans. The target is under 60 s for 50,000 photos.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.export import time_command
from benchmarks.speed.scanning import generate_photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=50_000)
    count = parser.parse_args().photos
    with tempfile.TemporaryDirectory() as temporary_directory:
        home, directory = Path(temporary_directory, "home"), Path(temporary_directory, "photos")
        generate_photos(directory, count)
        print(f"{count:,} photos")
        time_command(home, "scan", "scan", directory)
        tags = "--add", "Holiday", "--add", "Relatives|Anna", "--add", "Dog"
        time_command(home, "add three tags", "edit", directory, *tags)
        time_command(home, "find unwritten", "find", "is:unwritten", "--count")
        time_command(home, "first write", "write-xmp")
        time_command(home, "no change", "write-xmp")
        time_command(home, "add one tag", "edit", directory, "--add", "Beach")
        time_command(home, "second write", "write-xmp")


if __name__ == "__main__":
    main()
