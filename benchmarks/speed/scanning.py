"""Times scans: `python -m benchmarks.speed.scanning`.

The photos are small JPEGs, all different, with capture times; one in ten has a sidecar. The times
include start-up, with the files in the page cache. The target for a rescan is 5 s for 100,000.
"""

import argparse
import io
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from PIL import ExifTags, Image

from app.files.keywords.fields import SUBJECT
from app.files.xmp.packet import XmpPacket
from benchmarks.speed.export import time_command

PHOTOS_PER_DIRECTORY = 200
FIRST_CAPTURE_TIME = datetime(2010, 1, 1)


def generate_photos(directory: Path, count: int) -> None:
    """Write `count` copies of one JPEG, each with a unique capture time and trailing bytes."""
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.DateTimeOriginal: format_exif_time(FIRST_CAPTURE_TIME).decode()
    }
    Image.radial_gradient("L").resize((64, 48)).save(jpeg := io.BytesIO(), "JPEG", exif=exif)
    for index in range(count):
        path = directory / f"{index // 10_000}/{index // PHOTOS_PER_DIRECTORY}/IMG_{index}.jpg"
        if index % PHOTOS_PER_DIRECTORY == 0:
            path.parent.mkdir(parents=True)
        exif_time = format_exif_time(FIRST_CAPTURE_TIME + timedelta(minutes=index))
        path.write_bytes(
            jpeg.getvalue().replace(format_exif_time(FIRST_CAPTURE_TIME), exif_time)
            + index.to_bytes(4)
        )
        if index % 10 == 0:
            packet = XmpPacket()
            packet.set_list(SUBJECT, [f"Trip {index // 1000}", f"Relative {index % 170}"])
            path.with_suffix(".jpg.xmp").write_bytes(packet.to_bytes())


def format_exif_time(capture_time: datetime) -> bytes:
    return f"{capture_time:%Y:%m:%d %H:%M:%S}".encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=100_000)
    count = parser.parse_args().photos
    with tempfile.TemporaryDirectory() as temporary_directory:
        home, directory = Path(temporary_directory, "home"), Path(temporary_directory, "photos")
        generate_photos(directory, count)
        print(f"{count:,} photos")
        time_command(home, "first scan", "scan", directory)
        time_command(home, "rescan", "scan", directory)
        time_command(home, "first edit of all", "edit", directory, "--add", "Archive")
        time_command(home, "rescan that hashes them", "scan", directory)
        time_command(home, "undo", "undo")
        (directory / "0").rename(directory / "moved")
        time_command(home, f"{min(count, 10_000):,} moved", "scan", directory)


if __name__ == "__main__":
    main()
