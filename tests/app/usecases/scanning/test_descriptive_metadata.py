import json
import shutil
import subprocess

import pytest
from PIL import PngImagePlugin
from sqlalchemy import delete, update

from app.catalog.descriptive.effective import get_photo_metadata
from app.catalog.file_errors import list_file_errors
from app.catalog.schema import file_metadata, photo_metadata, photos, stamps
from app.descriptive import PhotoMetadata, normalize_label
from app.usecases.browsing.photo_info import get_photo_info
from app.usecases.editing.history import redo_edit, undo_edit
from app.usecases.editing.metadata import edit_metadata
from app.usecases.editing.removal import remove_photos
from tests.fixtures.images import CAPTURE_TIME, save_dng, save_image

CAMERA_TIME, CORRECTED_TIME = "2024-05-17T12:00:00", "2021-06-19T11:30:00"
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")


def write_sidecar(path, **properties):
    """Write `properties` as attributes. `xmp_Rating` stands for `xmp:Rating`."""
    attributes = " ".join(
        f'{name.replace("_", ":")}="{value}"' for name, value in properties.items()
    )
    path.write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/" '
        f"{attributes}/></rdf:RDF>"
    )


def run_exiftool(*arguments):
    return subprocess.run(["exiftool", "-q", *arguments], capture_output=True, check=True).stdout


def get_metadata(workspace, name):
    return get_photo_info(workspace.library, workspace.get_photo_id(name)).metadata


def get_errors(workspace):
    with workspace.library.catalog.read() as connection:
        errors = list_file_errors(connection)
    prefix_length = len(str(workspace.directory)) + 1
    return {error.path[prefix_length:]: error.error_message for error in errors}


def save_pair(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)


def test_decision_overrides_the_file_until_it_is_undone(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    write_sidecar(workspace / "a.jpg.xmp", xmp_Rating=3, xmp_Label="Green")
    workspace.scan_paths()
    photo_id = workspace.get_photo_id("a.jpg")
    changes = edit_metadata(workspace.library, [photo_id], {"rating": 5, "taken": "1968"})
    assert (changes.photo_ids, changes.undo_label) == (
        {photo_id},
        "Set the rating and date of 1 photo",
    )
    write_sidecar(workspace / "a.jpg.xmp", xmp_Rating=-1)
    workspace.scan_paths()
    info = get_photo_info(workspace.library, photo_id)
    assert (info.row.rating, info.row.flag, info.row.label) == (5, "reject", None)
    assert (info.row.capture_time, info.camera_time) == ("1968", CAMERA_TIME)
    assert info.edited_fields == {"rating", "taken"}
    undo_edit(workspace.library)
    row = workspace.get_row("a.jpg")
    assert (row.rating, row.capture_time) == (0, CAMERA_TIME)
    redo_edit(workspace.library)
    assert workspace.get_row("a.jpg").rating == 5


def test_raw_sidecar_applies_to_the_pair_without_splitting_it(workspace):
    save_pair(workspace)
    write_sidecar(workspace / "a.xmp", xmp_Rating=4, exif_DateTimeOriginal=CORRECTED_TIME)
    workspace.scan_paths()
    [row] = workspace.get_rows()
    assert (row.rating, row.capture_time, len(row.paired_paths)) == (4, CORRECTED_TIME, 1)
    write_sidecar(workspace / "a.jpg.xmp", xmp_Rating=2)
    workspace.scan_paths()
    assert workspace.get_row("a.jpg").rating == 2


def test_time_corrected_inside_the_jpeg_does_not_split_the_pair(workspace):
    save_pair(workspace)
    workspace.scan_paths()
    save_image(workspace / "a.jpg", 1, "2021:06:19 11:30:00")
    workspace.scan_paths()
    workspace.directory.rename(moved := workspace.directory.with_name("moved"))
    workspace.scan_paths(moved)
    [row] = workspace.get_rows()
    assert (row.capture_time, len(row.paired_paths)) == (CORRECTED_TIME, 1)


@pytest.mark.parametrize("is_sidecar_late", [False, True])
def test_corrected_jpeg_pairs_with_the_raw_whose_sidecar_agrees(workspace, is_sidecar_late):
    save_image(workspace / "a.jpg", 1, "2021:06:19 11:30:00")
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)
    if is_sidecar_late:
        workspace.scan_paths()
        assert len(workspace.get_rows()) == 2
    write_sidecar(workspace / "a.xmp", exif_DateTimeOriginal=CORRECTED_TIME)
    workspace.scan_paths()
    [row] = workspace.get_rows()
    assert (row.capture_time, len(row.paired_paths)) == (CORRECTED_TIME, 1)


def test_pairing_names_the_conflicting_date_and_place(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    save_dng(workspace / "raw.dng", 1, CAPTURE_TIME)
    workspace.scan_paths()
    for name, time, place in (("raw.dng", "1968", "France"), ("a.jpg", "1969", "")):
        values = {"taken": time, "place": place}
        edit_metadata(workspace.library, [workspace.get_photo_id(name)], values)
    (workspace / "raw.dng").rename(workspace / "a.dng")
    workspace.scan_paths()
    assert set(get_errors(workspace)["a.jpg"].partition("kept: ")[2].split("; ")) == {
        "date is '1969' (not '1968')",
        "place is 'none' (not 'France')",
    }


def test_decisions_follow_pairing_separation_and_undo(workspace):
    save_dng(workspace / "a.dng", 1, CAPTURE_TIME)
    workspace.scan_paths()
    edit_metadata(workspace.library, [workspace.get_photo_id("a.dng")], {"rating": 4})
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    assert [row.rating for row in workspace.get_rows()] == [4]
    (workspace / "a.dng").rename(workspace / "b.dng")
    workspace.scan_paths()
    assert [row.rating for row in workspace.get_rows()] == [4, 4]
    undo_edit(workspace.library)
    assert [row.rating for row in workspace.get_rows()] == [0, 0]


def test_photo_with_a_corrected_date_survives_an_edit_of_its_pixels(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    photo_id = workspace.get_photo_id("a.jpg")
    edit_metadata(workspace.library, [photo_id], {"taken": "1968"})
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME, quality=40)
    workspace.scan_paths()
    assert [(row.id, row.capture_time) for row in workspace.get_rows()] == [(photo_id, "1968")]


def test_copy_inherits_the_sidecar_values_of_its_deleted_original(workspace):
    save_image(workspace / "old/a.jpg", 1, CAPTURE_TIME)
    write_sidecar(workspace / "old/a.jpg.xmp", xmp_Rating=4, exif_DateTimeOriginal=CORRECTED_TIME)
    workspace.scan_paths()
    save_image(workspace / "new/a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    shutil.rmtree(workspace / "old")
    workspace.scan_paths()
    assert [(row.rating, row.capture_time) for row in workspace.get_rows()] == [(4, CORRECTED_TIME)]


def test_another_picture_does_not_inherit_an_orphaned_sidecar(workspace):
    save_image(workspace / "a.jpg", 1, "2019:01:01 10:00:00")
    write_sidecar(workspace / "a.jpg.xmp", xmp_Rating=4, exif_DateTimeOriginal=CORRECTED_TIME)
    workspace.scan_paths()
    for quality in (90, 80):
        save_image(workspace / "a.jpg", 2, CAPTURE_TIME, quality=quality)
        workspace.scan_paths()
        row = workspace.get_row("a.jpg")
        assert (row.rating, row.capture_time) == (0, CAMERA_TIME)


def test_values_return_when_a_removal_is_undone(workspace):
    save_pair(workspace)
    write_sidecar(workspace / "a.xmp", xmp_Rating=4)
    workspace.scan_paths()
    photo_id = workspace.get_photo_id("a.jpg")
    edit_metadata(workspace.library, [photo_id], {"flag": "pick", "taken": "1968"})
    before = workspace.get_rows()
    remove_photos(workspace.library, [photo_id])
    undo_edit(workspace.library)
    assert workspace.get_rows() == before
    undo_edit(workspace.library)
    assert workspace.get_rows() == [before[0]._replace(flag=None, capture_time=CAMERA_TIME)]


def test_rescan_fills_in_the_fields_of_an_older_reader_version(workspace):
    save_pair(workspace)
    write_sidecar(workspace / "a.xmp", xmp_Rating=4, exif_DateTimeOriginal=CORRECTED_TIME)
    workspace.scan_paths()
    with workspace.library.catalog.write() as connection:
        stamp_id = connection.execute(
            stamps.insert(), {"model_version": "", "tag_set": ""}
        ).lastrowid
        connection.execute(
            update(photos).values(reader_version=0, taken=CAMERA_TIME, stamp_id=stamp_id)
        )
        for table in (file_metadata, photo_metadata):
            connection.execute(delete(table))
    [before] = workspace.get_rows()
    summary = workspace.scan_paths()
    assert (summary.added_count, summary.changed_count, summary.moved_count) == (0, 0, 0)
    assert before.tagged
    assert workspace.get_rows() == [before._replace(rating=4, capture_time=CORRECTED_TIME)]


def test_takeout_json_that_arrives_later_is_read(workspace):
    save_image(workspace / "a.jpg", 1, CAPTURE_TIME)
    workspace.scan_paths()
    document = {
        "title": "a.jpg",
        "description": "Picnic",
        # The camera's time, in UTC.
        "photoTakenTime": {"timestamp": "1715940000"},
        "geoData": {"latitude": 0.0, "longitude": 0.0},
        "geoDataExif": {"latitude": -33.5, "longitude": 151.25},
        "people": [{"name": "Odile Marsh"}],
    }
    (workspace / "a.jpg.supplemental-metadata.json").write_text(json.dumps(document), "utf-8-sig")
    assert workspace.scan_paths().other_count == 0
    expected = PhotoMetadata(caption="Picnic", latitude=-33.5, longitude=151.25)
    assert get_metadata(workspace, "a.jpg") == expected
    assert workspace.get_row("a.jpg").capture_time == CAMERA_TIME
    assert workspace.dump_state() == {"a.jpg": ["People|Odile Marsh"]}
    place = get_photo_info(workspace.library, workspace.get_photo_id("a.jpg")).place
    assert (place.source, place.place.country) == ("gps", "Australia")


def test_malformed_carrier_is_reported_and_costs_nothing_else(workspace):
    for seed, name in enumerate("abcd"):
        save_image(workspace / f"{name}.jpg", seed, CAPTURE_TIME)
        write_sidecar(workspace / f"{name}.jpg.xmp", xmp_Rating=2)
    workspace.scan_paths()
    (workspace / "a.jpg.xmp").write_text("<rdf:RDF")
    (workspace / "b.jpg.json").write_text('{"description": ')
    write_sidecar(
        workspace / "c.jpg.xmp", xmp_Rating=2, exif_GPSLatitude="95,0N", exif_GPSLongitude="2,0E"
    )
    (workspace / "d.jpg.json").write_text(
        '{"description": "Kept", "photoTakenTime": {"timestamp": "x"}}'
    )
    (workspace / "a.json").write_text("[1]")
    workspace.scan_paths()
    errors = get_errors(workspace)
    assert list(errors) == ["a.jpg.xmp", "b.jpg.json", "c.jpg.xmp", "d.jpg.json"]
    assert "not valid JSON" in errors["b.jpg.json"]
    assert "latitude is 95" in errors["c.jpg.xmp"]
    assert [(row.rating, row.capture_time) for row in workspace.get_rows()] == [
        (2, CAMERA_TIME)
    ] * 4
    assert get_metadata(workspace, "d.jpg").caption == "Kept"
    (workspace / "b.jpg.json").unlink()
    workspace.scan_paths()
    assert "b.jpg.json" not in get_errors(workspace)


def test_dates_are_read_from_png_text_and_file_names(workspace):
    png_info = PngImagePlugin.PngInfo()
    png_info.add_text("Creation Time", "Tue, 13 Feb 2007 06:34:38 GMT")
    save_image(workspace / "20190316.png", 1, pnginfo=png_info)
    save_image(workspace / "IMG-20190316-WA0012.jpg", 2)
    workspace.scan_paths()
    assert [row.capture_time for row in workspace.get_rows()] == [
        "2007-02-13T06:34:38",
        "2019-03-16",
    ]


@needs_exiftool
def test_values_that_exiftool_writes_are_read(workspace):
    cases = {
        "-EXIF:Rating=4 -EXIF:XPTitle=Žofie -EXIF:ImageDescription=Výlet -Make=Apple -Model=iPhone "
        "-GPSLatitude=33.5 -GPSLatitudeRef=S -GPSLongitude=70 -GPSLongitudeRef=W":
            PhotoMetadata(4, None, None, "Žofie", "Výlet", "Apple iPhone", None, -33.5, -70),
        "-IPTC:ObjectName=Été -IPTC:Caption-Abstract=Sea -IPTC:City=Genève":
            PhotoMetadata(title="Été", caption="Sea", city="Genève"),
        "-XMP-microsoft:RatingPercent=75 -XMP-digiKam:PickLabel=3 -XMP-digiKam:ColorLabel=6":
            PhotoMetadata(4, "pick", "purple"),
        "-XMP-dc:Title-de=Meer -XMP-dc:Title=Sea -LocationCreatedCity=Lyon -XMP-aux:Lens=50mm":
            PhotoMetadata(title="Sea", city="Lyon", lens="50mm"),
    }  # fmt: skip
    arguments = []
    for index, assignments in enumerate(cases):
        arguments += [
            *assignments.split(),
            save_image(workspace / f"{index}.jpg", index),
            "-execute",
        ]
    run_exiftool(*arguments[:-1], "-common_args", "-overwrite_original")
    workspace.scan_paths()
    actual = [get_metadata(workspace, f"{index}.jpg") for index in range(len(cases))]
    assert actual == list(cases.values())


@needs_exiftool
def test_real_files_agree_with_exiftool(workspace, real_files):
    directory, _ = real_files
    workspace.scan_paths(directory)
    rows = {row.path: row for row in workspace.get_rows()}
    with workspace.library.catalog.read() as connection:
        metadata = get_photo_metadata(connection, [row.id for row in rows.values()])
    time_tags = ("DateTimeOriginal", "DateCreated", "CreationTime", "CreateDate")
    tags_by_field = {
        "rating": ("Rating",),
        "label": ("Label",),
        "title": ("Title", "ObjectName"),
        "caption": ("Description", "Caption-Abstract"),
        "lens": ("LensModel",),
        "city": ("City",),
        "latitude": ("GPSLatitude",),
        "longitude": ("GPSLongitude",),
    }
    tags = [*time_tags, *(tag for tags in tags_by_field.values() for tag in tags), "EXIF:Model"]
    # IPTC truncates its copy of a city's name.
    tags[tags.index("City")] = "MWG:City"
    # -fast2 skips maker notes.
    output = run_exiftool("-use", "MWG", "-j", "-n", "-fast2", *(f"-{tag}" for tag in tags), *rows)
    actual, expected = {}, {}
    for entry in json.loads(output):
        row, name = rows[entry["SourceFile"]], entry["SourceFile"].rpartition("/")[2]
        values = metadata[row.id]
        if time := next(filter(None, map(entry.get, time_tags)), None):
            expected[name, "taken"] = time[:10].replace(":", "-")
            actual[name, "taken"] = (row.capture_time or "")[:10]
        if model := entry.get("Model"):
            expected[name, "camera"], actual[name, "camera"] = True, model in (values.camera or "")
        for field, field_tags in tags_by_field.items():
            value = next(filter(None, map(entry.get, field_tags)), "")
            if str(value).strip() not in ("", "default", "KODAK Digital Still Camera"):
                if isinstance(value, str):
                    value = (
                        normalize_label(value)
                        if field == "label"
                        else value.replace("\r", "\n").strip()
                    )
                expected[name, field] = pytest.approx(value) if isinstance(value, float) else value
                actual[name, field] = getattr(values, field)
    assert len(expected) > 100
    assert actual == expected
