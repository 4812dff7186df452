"""Times `tagwright export` in every format, and `import`: `python -m benchmarks.speed.export`.

The times include start-up. Each import targets the same library, so it reads, matches and
compares every row and finds nothing to write.

The target is under 10 s for 100,000 photos.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from app.files.formats.registry import EXPORT_FORMATS
from benchmarks.support.catalogs import generate_library


def time_command(home: Path, label: str, *arguments: object) -> None:
    """Run the command line with `arguments`, and print its wall-clock and CPU time."""
    start_time, before = time.perf_counter(), os.times()
    subprocess.run(
        [sys.executable, "-m", "app.cli.main", *map(str, arguments)],
        env=os.environ | {"TAGWRIGHT_HOME": str(home)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    seconds, after = time.perf_counter() - start_time, os.times()
    cpu_seconds = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    print(f"{label:16} {seconds:6.1f} s  ({cpu_seconds:.1f} s of CPU)", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=100_000)
    parser.add_argument("--home", type=Path, help="keep the generated catalog here, and reuse it")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        home = generate_library(
            options.home or Path(temporary_directory, "home"), options.photos
        ).data
        print(f"{options.photos:,} photos")
        for file_format in EXPORT_FORMATS:
            output_path = Path(temporary_directory, file_format.key)
            time_command(
                home,
                f"export {file_format.key}",
                "export",
                output_path,
                "--format",
                file_format.key,
            )
        for key in ("csv", "jsonl", "sqlite"):
            time_command(
                home, f"reimport {key}", "import", Path(temporary_directory, key), "--format", key
            )


if __name__ == "__main__":
    main()
