"""Files from real cameras and programs, compared with exiftool's output."""

import importlib.util
import re
from pathlib import Path

from app.catalog.assignments.precedence import get_photo_labels
from app.catalog.tags.repository import load_tree
from app.usecases.browsing.previews import PreviewLoader

WITHOUT_PIXELS = {"CanonRaw.cr2", "Nikon.nef", "FujiFilm.raf", "ultrahdr.jpg"}
# exiftool's XMP CreateDate, PNG CreationTime or sidecar date, which expected.json leaves out.
CREATION_DATES = {
    "BlueSquare.jpg": "2005:09:07 15:07:40",
    "density_plot.png": "2007:02:13 06:34:38",
    "flatxmp.jpg": "1980:06:02 18:19:58",
    "pil_sample_cmyk.jpg": "2009:03:06 22:15:00",
}
# The notes in expected.json explain these.
SIZE_OVERRIDES = {"RAW_KODAK_DC50_é.KDC": (768, 512)}
MISDECODED_KEYWORDS = {"VÃ½let"}


def get_expected_tags(*entries):
    paths = {path for entry in entries for path in entry["hierarchical"]}
    levels = {level for path in paths for level in path.split("|")}
    flat = {part for entry in entries for word in entry["keywords"] for part in word.split(" ; ")}
    return paths, flat - levels - MISDECODED_KEYWORDS


def test_real_files_have_expected_size_date_and_keywords(workspace, real_files):
    directory, expected = real_files
    names = {name for name, entry in expected.items() if entry["type"] != "XMP"}
    if not importlib.util.find_spec("pillow_jxl"):
        names.remove("Reagan.jxl")
    workspace.scan_paths(directory)
    rows = {Path(row.path).name: row for row in workspace.get_rows()}
    assert rows.keys() == names
    with workspace.library.catalog.read() as connection:
        tree, labels = load_tree(connection), get_photo_labels(connection)
    with PreviewLoader(workspace.library) as loader:
        assert {name for name in names if not loader.load_thumbnail(rows[name])} == WITHOUT_PIXELS

    for name, row in rows.items():
        expected_entry = expected[name]
        if name not in WITHOUT_PIXELS:
            assert (row.width, row.height) == SIZE_OVERRIDES.get(
                name, (expected_entry["width"], expected_entry["height"])
            )
        capture_date = expected_entry["capture_date"] or CREATION_DATES.get(name, "")
        digits = re.sub(r"\D", "", capture_date)[:14]
        # IPTC keeps the time of day in another field, which expected.json leaves out.
        assert re.sub(r"\D", "", row.capture_time or "")[: len(digits) or None] == digits, name

        sidecar = [expected[expected_entry["sidecar"]]] if expected_entry.get("sidecar") else []
        paths, flat = get_expected_tags(expected_entry, *sidecar)
        positives = labels[row.id].positives if row.id in labels else set()
        actual_paths = {tree.get_path(tag_id) for tag_id in positives}
        assert {path for path in paths if "|" in path} <= actual_paths, name
        # A keyword that names a built-in tag, or a synonym of one, is that tag.
        expected_ids = {tree.resolve_tag(name).id for name in paths | flat}
        assert positives == expected_ids.union(
            *(tree.get_ancestor_ids(tag_id) for tag_id in expected_ids)
        ), name
