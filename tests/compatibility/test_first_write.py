"""The first scan and the first `write-xmp` after an upgrade from release 98a85cf."""

import json


def read_assignments(tagwright, export_path):
    tagwright("export", export_path)
    photos = map(json.loads, export_path.read_bytes().splitlines())
    return {photo["path"]: (photo["tags"], photo["rejected"]) for photo in photos}


def test_scan_and_write_change_no_assignment(tagwright, library_root, tmp_path):
    export_path = tmp_path / "export.jsonl"
    expected = read_assignments(tagwright, export_path)
    tagwright("scan")
    assert read_assignments(tagwright, export_path) == expected
    (library_root / "blue/blue2.jpg.xmp").unlink()  # It is malformed.
    assert "Wrote 0 files" not in tagwright("write-xmp").out
    assert "Wrote 0 files" in tagwright("write-xmp").out
    assert tagwright("find", "is:unwritten", "--count").lines == ["0"]
    assert read_assignments(tagwright, export_path) == expected
