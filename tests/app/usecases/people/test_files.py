"""Faces in real files: regions in XMP, and names that follow a photo through changes."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from app.catalog.faces.records import FaceRef
from app.files.keywords.xmp_fields import read_xmp_fields
from app.files.regions.records import get_regions
from app.files.xmp.packet import XmpPacket
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.editing.history import undo_edit
from app.usecases.editing.removal import remove_photos
from app.usecases.editing.vocabulary import change_tag, rename_tag
from app.usecases.library import open_library
from app.usecases.people import listing
from app.usecases.people.naming import name_faces
from app.usecases.scanning.perceptual_hashes import record_perceptual_hashes
from app.usecases.scanning.scanner import scan_library
from app.usecases.xmp.options import XmpOptions
from app.usecases.xmp.sync import get_unwritten_photo_ids
from app.usecases.xmp.writer import write_xmp
from engine.decoding.decoder import decode_photo
from engine.events import run_job
from engine.faces.boxes import Box
from tests.fixtures.faces import FaceFixture, create_face, get_box, get_refs

FOREIGN_XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:m="http://www.metadataworkinggroup.com/schemas/regions/"
 xmlns:a="http://ns.adobe.com/xmp/sType/Area#"><m:Regions rdf:parseType="Resource">
<m:RegionList><rdf:Bag>
<rdf:li><rdf:Description m:Name="Bob" m:Type="Face">
 <m:Area a:x="0.37" a:y="0.35" a:w="0.22" a:h="0.36" a:unit="normalized"/>
</rdf:Description></rdf:li>
<rdf:li><rdf:Description m:Name="Rex" m:Type="Pet">
 <m:Area a:x="0.8" a:y="0.8" a:w="0.1" a:h="0.1"/></rdf:Description></rdf:li>
<rdf:li><rdf:Description m:Name="Broken" m:Type="Face">
 <m:Area a:x="nan" a:y="0.8" a:w="wide"/></rdf:Description></rdf:li>
</rdf:Bag></m:RegionList></m:Regions></rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.fixture
def library(directories):
    with open_library(directories) as library:
        yield library


@pytest.fixture
def faces(library):
    return FaceFixture(library)


def save_photo(path, orientation=1, xmp=None):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    pixels = np.random.default_rng(1).integers(0, 256, (6, 8, 3), np.uint8)
    image = Image.fromarray(pixels).resize((320, 240), Image.Resampling.BICUBIC)
    image.save(path, exif=exif, xmp=xmp and xmp.encode())
    return path


def scan_photo(library, path):
    """Scan the photo's directory, hash the photo as an analyzer would, and return its id."""
    run_job(scan_library(library, [path.parent]))
    (photo_id,) = get_photo_ids_at(library, [path])
    with library.catalog.write() as connection:
        values = decode_photo(str(path), None).perceptual_hash, photo_id
        connection.exec_driver_sql("UPDATE photos SET appearance = ? WHERE id = ?", values)
    return photo_id


def write_files(library, **options):
    summary = run_job(write_xmp(library, None, XmpOptions(**options)))
    assert not summary.failed
    return summary


def read_sidecar(photo_path):
    fields = read_xmp_fields(XmpPacket.from_file(Path(f"{photo_path}.xmp")))
    return [region.name for region in get_regions(fields)], fields.get("Iptc4xmpExt:PersonInImage")


def test_regions_of_rotated_photos_name_the_upright_faces(library, faces, shared_data, tmp_path):
    directory = tmp_path
    for path in (shared_data / "faces" / "regions").iterdir():
        shutil.copyfile(path, directory / path.name)
    run_job(scan_library(library, [directory]))
    for photo_id in (photo_ids := get_photo_ids_at(library, [directory])):
        assert faces.get_labels(photo_id) == ["FILE Pierre Curie", "FILE Marie Curie"]
        marie = Box.unpack(listing.get_photo_faces(library, photo_id)[1].box)
        assert marie == pytest.approx((0.312, 0.209, 0.425, 0.407), abs=0.002)
    assert len(photo_ids) == 4
    write_files(library)
    for path in directory.glob("*_sidecar.jpg"):
        assert read_sidecar(path) == (["Marie Curie", "Pierre Curie"], None)


def test_microsoft_region_is_read(library, faces, tmp_path):
    xmp = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description
    xmlns:MP="http://ns.microsoft.com/photo/1.2/"
    xmlns:R="http://ns.microsoft.com/photo/1.2/t/Region#"
    xmlns:I="http://ns.microsoft.com/photo/1.2/t/RegionInfo#">
    <MP:RegionInfo rdf:parseType="Resource">
    <I:Regions><rdf:Bag><rdf:li R:PersonDisplayName="Ann" R:Rectangle="0.04, 0.2, 0.2, 0.3"/>
    </rdf:Bag></I:Regions></MP:RegionInfo></rdf:Description></rdf:RDF>"""
    photo_id = scan_photo(library, save_photo(tmp_path / "a.jpg", 6, xmp))
    faces.store_faces({photo_id: "ann bob"})
    assert faces.get_labels(photo_id) == ["FILE Ann", "-"]


def test_write_adds_and_removes_only_its_own_regions(library, faces, tmp_path):
    photo_id = scan_photo(library, path := save_photo(tmp_path / "a.jpg", xmp=FOREIGN_XMP))
    faces.store_faces({photo_id: "ann bob"})
    assert faces.get_labels(photo_id) == ["-", "FILE Bob"]
    name_faces(library, get_refs(photo_id), "Ann & <Co>")
    write_files(library)
    assert read_sidecar(path) == (["Bob", "Ann & <Co>"], ["Ann & <Co>"])
    assert 'm:Name="Rex"' in Path(f"{path}.xmp").read_text().replace("mwg-rs:", "m:")
    scan_photo(library, path)
    assert not write_files(library).changed
    rename_tag(library, "Ann & <Co>", "Ann")
    write_files(library)
    assert read_sidecar(path) == (["Bob", "Ann"], ["Ann"])
    undo_edit(library)
    undo_edit(library)
    write_files(library)
    assert read_sidecar(path) == (["Bob"], None)
    scan_photo(library, path)
    assert faces.get_labels(photo_id) == ["-", "FILE Bob"]


def test_decision_overrides_a_region(library, faces, tmp_path):
    photo_id = scan_photo(library, path := save_photo(tmp_path / "a.jpg", xmp=FOREIGN_XMP))
    faces.store_faces({photo_id: "ann bob"})
    name_faces(library, get_refs(photo_id), "Bob")
    assert faces.get_labels(photo_id) == ["USER Bob", "-"]
    assert get_unwritten_photo_ids(library) == [photo_id]
    write_files(library)
    assert get_unwritten_photo_ids(library) == []
    assert read_sidecar(path) == (["Bob", "Bob"], ["Bob"])


def test_name_that_is_not_for_export_is_not_written(library, faces, tmp_path):
    photo_id = scan_photo(library, path := save_photo(tmp_path / "a.jpg", xmp=FOREIGN_XMP))
    faces.store_faces({photo_id: "ann bob eve"})
    name_faces(library, get_refs(photo_id), "Ann")
    name_faces(library, get_refs(photo_id, index=2), "Eve")
    write_files(library)
    for name in ("Ann", "Bob"):
        change_tag(library, name, exported=False)
    write_files(library)
    assert read_sidecar(path) == (["Eve"], ["Eve"])


@pytest.mark.parametrize("embed", [False, True])
def test_written_faces_return_in_a_new_catalog(library, faces, tmp_path, tmp_path_factory, embed):
    photo_id = scan_photo(library, path := save_photo(tmp_path / "a.jpg", orientation=6))
    faces.store_faces({photo_id: "ann"})
    name_faces(library, get_refs(photo_id), "Ann")
    write_files(library, embed=embed)
    if shutil.which("exiftool"):
        command = [
            "exiftool",
            "-j",
            "-struct",
            "-validate",
            path if embed else f"{path}.xmp",
            "-xmp:all",
        ]
        (tags,) = json.loads(subprocess.check_output(command))
        assert tags["PersonInImage"] == ["Ann"]
        assert tags["RegionInfo"]["AppliedToDimensions"] == {"W": 320, "H": 240, "Unit": "pixel"}
        area = tags["RegionInfo"]["RegionList"][0]["Area"]
        assert [area[key] for key in "XYWH"] == pytest.approx([0.35, 0.86, 0.3, 0.2], abs=1e-3)
    with open_library(type(library.directories).from_home(tmp_path_factory.mktemp("new"))) as other:
        other_faces, other_id = FaceFixture(other), scan_photo(other, path)
        assert other_faces.get_labels(other_id) == ["FILE Ann"]
        assert listing.get_photo_faces(other, other_id)[0].box == get_box(0)
        assert not write_files(other, embed=embed).changed


@pytest.mark.parametrize("orientation", [2, 6, 8])
def test_names_survive_a_rotation(library, faces, tmp_path, orientation):
    photo_id = scan_photo(library, path := save_photo(tmp_path / "a.jpg"))
    faces.store_faces({photo_id: "ann bob"})
    name_faces(library, get_refs(photo_id, index=1), "Bob")
    name_faces(library, [FaceRef(photo_id, (drawn := Box(0.6, 0.7, 0.7, 0.8)).pack())], "Eve")
    run_job(record_perceptual_hashes(library))
    photo_id = scan_photo(library, save_photo(path, orientation))
    rng = np.random.default_rng(0)
    rotated = [
        face._replace(box=Box.unpack(face.box).apply_orientation(orientation).pack())
        for face in (create_face("ann", 0, rng), create_face("bob", 1, rng))
    ]
    faces.store_faces({photo_id: rotated})
    assert faces.get_labels(photo_id) == ["-", "USER Bob", "USER Eve"]
    eve = Box.unpack(listing.get_photo_faces(library, photo_id)[2].box)
    assert eve == pytest.approx(drawn.apply_orientation(orientation), abs=1e-3)


def test_names_survive_a_move_and_a_removal(library, faces, tmp_path):
    photo_id = scan_photo(library, path := save_photo(tmp_path / "a.jpg"))
    faces.store_faces({photo_id: "ann bob"})
    name_faces(library, get_refs(photo_id, index=1), "Bob")
    photo_id = scan_photo(library, path := path.rename(tmp_path / "b.jpg"))
    assert faces.get_labels(photo_id) == ["-", "USER Bob"]
    remove_photos(library, [photo_id])
    new_id = scan_photo(library, path.rename(tmp_path / "c.jpg"))
    faces.store_faces({new_id: "ann bob"})
    assert new_id != photo_id
    assert faces.get_labels(new_id) == ["-", "USER Bob"]
