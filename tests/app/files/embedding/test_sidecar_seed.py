"""A new sidecar has the photo's descriptive metadata, as judged by exiftool and darktable."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from app.files.embedding.sidecar_seed import create_sidecar_packet
from app.files.xmp.packet import XmpPacket
from engine.decoding.header import read_header
from tests.fixtures.embedding import read_tags, write_tags
from tests.fixtures.images import save_image

ASSIGNMENTS = {
    "xmp": [
        "-XMP:Rating=5", "-XMP:Label=Red", "-XMP:Title=Régate", "-XMP:Description=Départ",
        "-XMP:Creator=Zoë", "-XMP:Rights=© Zoë",
    ],
    "iptc": [
        "-EXIF:Rating=5", "-IPTC:ObjectName=Régate", "-IPTC:Caption-Abstract=Départ",
        "-IPTC:By-line=Zoë", "-IPTC:CopyrightNotice=© Zoë", "-IPTC:CodedCharacterSet=UTF8",
    ],
    "exif": [
        "-EXIF:Rating=5", "-EXIF:XPTitle=Régate", "-EXIF:ImageDescription=Départ",
        "-EXIF:Artist=Zoë", "-EXIF:Copyright=© Zoë",
    ],
}  # fmt: skip
EXPECTED_TAGS = {
    "XMP-xmp:Rating": 5,
    "XMP-dc:Title": "Régate",
    "XMP-dc:Description": "Départ",
    "XMP-dc:Creator": "Zoë",
    "XMP-dc:Rights": "© Zoë",
}


def create_sidecar(photo_path, other_paths=()):
    others = [XmpPacket(path.read_bytes()) for path in other_paths]
    packet = create_sidecar_packet(read_header(str(photo_path)), others)
    sidecar_path = photo_path.with_name(photo_path.name + ".xmp")
    sidecar_path.write_bytes(packet.to_bytes())
    return sidecar_path


def read_xmp_tags(path):
    tags = read_tags(path)
    return {key: tags[key] for key in tags if key.startswith("XMP-") and "XMP-x:" not in key}


@pytest.mark.parametrize("source", ASSIGNMENTS)
def test_sidecar_has_metadata_from_each_source(tmp_path, source):
    path = write_tags(save_image(tmp_path / "a.jpg", 1), *ASSIGNMENTS[source])
    label = {"XMP-xmp:Label": "Red"} if source == "xmp" else {}
    assert read_xmp_tags(create_sidecar(path)) == EXPECTED_TAGS | label


def test_sources_are_ranked_and_history_date_and_position_are_omitted(tmp_path):
    path = write_tags(
        save_image(tmp_path / "a.jpg", 1),
        *("-XMP:Rating=1", "-XMP:Title=XMP", "-IPTC:ObjectName=IPTC", "-IPTC:By-line=IP\x01TC"),
        *("-EXIF:Artist=EXIF", "-EXIF:Copyright=EXIF", "-EXIF:ImageDescription=   "),
        *("-XMP-crs:Exposure2012=1", "-XMP:GPSLatitude=48.8", "-XMP:DateCreated=2020:01:02"),
    )
    other_path = tmp_path / "a.xmp"
    write_tags(other_path, "-XMP:Rating=4", "-XMP:GPSLongitude=2.5", "-XMP-crs:Exposure2012=2")
    assert read_xmp_tags(create_sidecar(path, [other_path])) == {
        "XMP-xmp:Rating": 4,
        "XMP-exif:GPSLongitude": 2.5,
        "XMP-dc:Title": "XMP",
        "XMP-dc:Creator": "IPTC",
        "XMP-dc:Rights": "EXIF",
    }


@pytest.mark.skipif(not shutil.which("darktable-cli"), reason="darktable is not installed")
def test_darktable_imports_same_metadata_with_new_sidecar(tmp_path):
    photo_directory = tmp_path / "photos"
    common = [
        "-EXIF:DateTimeOriginal=2020:01:02 03:04:05",
        "-GPSLatitude*=48.5",
        "-GPSLongitude*=2",
    ]
    for source, assignments in ASSIGNMENTS.items():
        path = write_tags(save_image(photo_directory / f"{source}.jpg", 1), *assignments, *common)
        create_sidecar(shutil.copy(path, photo_directory / f"{source}-seeded.jpg"))
    control_path = shutil.copy(photo_directory / "xmp.jpg", photo_directory / "empty.jpg")
    control_path.with_suffix(".jpg.xmp").write_bytes(XmpPacket().to_bytes())
    library_path = tmp_path / "library.db"
    command = [
        "darktable-cli", photo_directory, tmp_path / "$(FILE_NAME).jpg", "--core",
        "--disable-opencl", "--configdir", tmp_path / "config", "--cachedir", tmp_path / "cache",
        "--library", library_path,
    ]  # fmt: skip
    subprocess.run(command, check=True, capture_output=True, timeout=120)

    query = """
        SELECT filename, flags & 7, datetime_taken, latitude,
            (SELECT group_concat(color) FROM color_labels WHERE imgid = images.id)
        FROM images
    """
    text_query = "SELECT value FROM meta_data JOIN images USING (id) WHERE filename = ?"
    with closing(sqlite3.connect(library_path)) as connection:
        rows = {name: values for name, *values in connection.execute(query)}
        texts = {
            name: {text for (text,) in connection.execute(text_query, (name,))} for name in rows
        }
    for source in ASSIGNMENTS:
        assert rows[f"{source}-seeded.jpg"] == rows[f"{source}.jpg"]
        assert texts[f"{source}-seeded.jpg"] >= {"Régate", "Départ", "Zoë", "© Zoë"}
    assert rows["xmp-seeded.jpg"][0::3] == [5, "0"]
    assert rows["empty.jpg"] != rows["xmp.jpg"]
    assert "Régate" not in texts["empty.jpg"]
