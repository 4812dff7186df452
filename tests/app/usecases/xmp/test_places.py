"""`write-xmp --places`, and the derived names that it leaves in files."""

import json

import pytest
from PIL import ExifTags, Image

from app.catalog.places.repository import get_photo_places
from app.files.xmp.packet import XmpPacket
from app.usecases.editing.history import undo_edit
from app.usecases.editing.metadata import edit_metadata
from app.usecases.editing.removal import remove_photos
from tests.fixtures.images import save_image
from tests.fixtures.xmp import read_field, run_exiftool

SYDNEY = {1: "S", 2: (33.0, 51.0, 24.48), 3: "E", 4: (151.0, 12.0, 55.08)}
PARIS = {1: "N", 2: (48.0, 51.0, 30.0), 3: "E", 4: (2.0, 17.0, 42.0)}


def save_located_image(path, position):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = position
    with Image.open(save_image(path, 1)) as image:
        image.copy().save(path, exif=exif)
    return path


def set_texts(sidecar, texts):
    packet = XmpPacket.from_file(sidecar) if sidecar.exists() else XmpPacket()
    for name, text in texts.items():
        packet.set_text(name, text)
    sidecar.write_bytes(packet.to_bytes())


def scan_place(workspace):
    """Scan, and return the source, the city and the country of a.jpg."""
    workspace.scan_paths()
    with workspace.library.catalog.read() as connection:
        [item] = get_photo_places(connection, [workspace.get_photo_id("a.jpg")]).values()
    return item.source, item.place.city, item.place.country


def test_places_are_written_only_on_request(tagwright, tmp_path):
    def read_properties():
        [properties] = json.loads(run_exiftool(tmp_path / "a.jpg.xmp", "-j", "-n", "-XMP:all"))
        names = "City", "Country", "CountryCode", "GPSLatitude", "GPSLongitude"
        return [properties.get(name) for name in names]

    photo = save_located_image(tmp_path / "a.jpg", SYDNEY)
    tagwright("scan", tmp_path)
    tagwright("edit", photo, "--add", "Mine")
    tagwright("write-xmp")
    assert read_properties() == [None] * 5
    tagwright("write-xmp", "--places")
    assert read_properties() == ["Sydney", "Australia", "AU", -33.8568, 151.2153]
    assert "Wrote 0 files" in tagwright("write-xmp", "--places").out
    tagwright("export", path := tmp_path / "export.jsonl")
    assert "Sydney" not in path.read_text("utf-8")


@pytest.mark.parametrize("options", [{}, {"embed": True}, {"naming": "short"}])
def test_written_names_stay_derived_after_a_first_read(workspace, options):
    save_located_image(workspace / "a.jpg", SYDNEY)
    workspace.scan_paths()
    assert workspace.write_xmp(include_places=True, **options).changed
    remove_photos(workspace.library, [workspace.get_photo_id("a.jpg")])
    workspace.scan_paths()
    # Another program copies one name to its own sidecar, and then corrects the position.
    sidecar = workspace / "a.jpg.xmp"
    set_texts(sidecar, {"photoshop:City": "Sydney"})
    assert scan_place(workspace) == ("gps", "Sydney", "Australia")
    set_texts(sidecar, {"exif:GPSLatitude": "48,51.5N", "exif:GPSLongitude": "2,17.7E"})
    assert scan_place(workspace) == ("gps", "Paris", "France")
    workspace.write_xmp(include_places=True, **options)
    assert read_field(sidecar, "photoshop:City") == ["Paris"]


def test_name_edited_in_another_program_is_the_files_own(workspace):
    save_located_image(workspace / "a.jpg", PARIS)
    workspace.scan_paths()
    workspace.write_xmp(include_places=True)
    set_texts(workspace / "a.jpg.xmp", {"photoshop:City": "Lutetia"})
    assert scan_place(workspace) == ("file", "Lutetia", "France")
    workspace.write_xmp(include_places=True)
    remove_photos(workspace.library, [workspace.get_photo_id("a.jpg")])
    assert scan_place(workspace) == ("file", "Lutetia", "France")


def test_undone_correction_leaves_the_sidecar(workspace):
    save_image(workspace / "a.jpg", 1)
    workspace.scan_paths()
    edit_metadata(workspace.library, [workspace.get_photo_id("a.jpg")], {"place": "Lyon, France"})
    workspace.write_xmp(include_places=True)
    assert read_field(workspace / "a.jpg.xmp", "photoshop:City") == ["Lyon"]
    undo_edit(workspace.library)
    workspace.write_xmp(include_places=True)
    assert read_field(workspace / "a.jpg.xmp", "photoshop:City") == []
