"""Verifies the written XMP with two independent readers, exiftool and darktable."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.fixtures.tiny_model import save_color_image

ADDED_KEYWORDS = {
    "XMP-dc:Subject": ["Zoë & <问>", "AC/DC"],
    "XMP-lr:HierarchicalSubject": ["Kin|Zoë & <问>", "AC/DC"],
    "XMP-digiKam:TagsList": ["Kin/Zoë & <问>", "AC/DC"],
}
EDIT_ARGUMENTS = ["--add", "Kin|Zoë & <问>", "--add", "AC/DC"]
# File offsets and lengths of blocks, which may change. The blocks themselves are compared.
OFFSET_TAGS = (
    "ThumbnailOffset",
    "PreviewImageStart",
    "MPImageStart",
    "MPImageLength",
    "OtherImageStart",
)
# Copies of the keywords. They must gain the added ones where they exist, and never be created.
KEYWORD_COPY_TAGS = ("XMP-acdsee:Categories", "CatalogSets", "LastKeywordXMP", "IPTC:Keywords")
# These follow from a change to the IPTC keywords.
IPTC_STATE_TAGS = ("IPTCDigest", "CodedCharacterSet", "EnvelopeRecordVersion")


def require_program(program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")


def run_exiftool(files):
    require_program("exiftool")
    command = ["exiftool", "-j", "-a", "-u", "-b", "-n", "-G1:4", "-struct", "--System:all", *files]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return json.loads(output, parse_int=str, parse_float=str)


def assert_only_keywords_changed(before, after):
    name = after["SourceFile"]
    for field, added in ADDED_KEYWORDS.items():
        key = next(key for key in after if key.split(":")[0] + ":" + key.split(":")[-1] == field)
        old = [keyword for keyword in before.get(key, []) if keyword]
        assert after[key][: len(old)] == old, name
        assert set(added) <= set(after[key]), name
        before.pop(key, None)
        del after[key]
    if not any(key.endswith("XMPToolkit") for key in before):
        after = {key: value for key, value in after.items() if not key.endswith("XMPToolkit")}
    changed = {key for key in before | after if before.get(key) != after.get(key)}
    # A repeated XMP property is written once.
    remaining = [(key.rpartition(":")[2], value) for key, value in after.items()]
    changed -= {
        key
        for key in before.keys() - after.keys()
        if key.startswith("XMP-") and ":Copy" in key
        if (key.rpartition(":")[2], before[key]) in remaining
    }
    for key in filter(lambda key: key.endswith(KEYWORD_COPY_TAGS), changed):
        assert key in before and "AC/DC" in str(after[key]), (name, key)
    allowed_tags = OFFSET_TAGS + KEYWORD_COPY_TAGS + IPTC_STATE_TAGS
    assert not [key for key in changed if not key.endswith(allowed_tags)], name


def test_only_keywords_change_in_real_sidecars(tagwright, shared_data, tmp_path):
    sidecars = []
    for seed, original in enumerate(sorted((shared_data / "real-files").glob("*.xmp"))):
        photo = save_color_image(tmp_path / "photos" / f"{seed}.jpg", "red", seed)
        sidecars.append(photo.with_suffix(".xmp"))
        sidecars[-1].write_bytes(original.read_bytes())
    assert len(sidecars) >= 9
    # exiftool cannot read UTF-16, so it is given the same text in UTF-8.
    utf16_sidecars = {
        path: data for path in sidecars if (data := path.read_bytes()).startswith(b"\xff\xfe")
    }
    for path, data in utf16_sidecars.items():
        text = data.decode("utf-16")
        path.write_text(text[text.index("<x:xmpmeta") : text.index("</x:xmpmeta>") + 12], "utf-8")
    before = run_exiftool(sidecars)
    for path, data in utf16_sidecars.items():
        path.write_bytes(data)
    tagwright("scan", tmp_path / "photos")
    tagwright("edit", *(path.with_suffix(".jpg") for path in sidecars), *EDIT_ARGUMENTS)
    tagwright("write-xmp")
    for old, new in zip(before, run_exiftool(sidecars), strict=True):
        assert_only_keywords_changed(old, new)


def strip_xmp_segment(jpeg):
    """Remove the XMP segment, located by search so as not to depend on the segment parser."""
    start = jpeg.find(b"http://ns.adobe.com/xap/1.0/\0") - 4
    if start < 0:
        return jpeg
    return jpeg[:start] + jpeg[start + 2 + int.from_bytes(jpeg[start + 2 : start + 4]) :]


def test_only_keywords_change_in_real_jpegs(tagwright, shared_data, tmp_path):
    originals = {}
    for original in sorted((shared_data / "real-files").iterdir()):
        if original.suffix.lower() in (".jpg", ".jpeg", ".mpo"):
            originals[tmp_path / original.name] = original.read_bytes()
            shutil.copyfile(original, tmp_path / original.name)
    assert len(originals) >= 40
    before = run_exiftool(originals)
    tagwright("scan", tmp_path)
    tagwright("edit", *originals, *EDIT_ARGUMENTS)
    tagwright("write-xmp", "--embed")
    for (path, original), old, new in zip(
        originals.items(), before, run_exiftool(originals), strict=True
    ):
        written = path.read_bytes()
        if path.with_name(f"{path.name}.xmp").exists():
            assert written == original, path.name
            continue
        if any(key.startswith(("IPTC:Keywords", "MPImage")) for key in old):
            last_scan = original[original.rindex(b"\xff\xda") :]
            assert written.endswith(last_scan), path.name
        else:
            assert strip_xmp_segment(written) == strip_xmp_segment(original), path.name
        assert_only_keywords_changed(old, new)
    assert [path.name for path in tmp_path.glob("*.xmp")] == ["ultrahdr.jpg.xmp"]
    assert (
        len(tagwright("find", "").lines)
        == len(tagwright("find", '"AC/DC"').lines)
        == len(originals)
    )


def test_darktable_imports_the_written_tags(tagwright, tmp_path):
    require_program("darktable-cli")
    sidecar_photo, embedded_photo = (
        save_color_image(tmp_path / "photos" / f"{seed}.jpg", "red", seed) for seed in range(2)
    )
    tagwright("scan", sidecar_photo.parent)
    tagwright("edit", sidecar_photo, embedded_photo, *EDIT_ARGUMENTS)
    tagwright("write-xmp", sidecar_photo)
    tagwright("write-xmp", embedded_photo, "--embed")
    config = tmp_path / "darktable"
    directory_options = [
        "--configdir",
        config,
        "--cachedir",
        config,
        "--library",
        config / "library.db",
    ]
    command = [
        "darktable-cli",
        sidecar_photo.parent,
        tmp_path / "out.jpg",
        "--core",
        "--disable-opencl",
    ]
    subprocess.run([*command, *directory_options], capture_output=True, check=True, timeout=120)
    with closing(sqlite3.connect(config / "library.db")) as library:
        library.execute("ATTACH ? AS data", [str(config / "data.db")])
        rows = library.execute(
            "SELECT filename, tags.name FROM images JOIN tagged_images ON imgid = images.id "
            "JOIN data.tags ON tags.id = tagid WHERE tags.name NOT LIKE 'darktable|%'"
        )
        assert set(rows) == {
            (photo.name, tag)
            for photo in (sidecar_photo, embedded_photo)
            for tag in EDIT_ARGUMENTS[1::2]
        }
