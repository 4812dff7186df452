"""A write preserves everything else about a photo file, or is refused with the cause."""

import os
import random
import struct
import sys
from io import BytesIO

import pytest
from PIL import Image, PngImagePlugin
from PIL.ExifTags import IFD

from app.files.embedding.edits import EmbeddingError
from app.files.embedding.photo_file import EmbeddedXmp
from app.files.xmp.packet import XmpError
from engine.decoding.containers import XMP_SIGNATURE
from tests.fixtures.embedding import embed_keywords, encode_segment, insert_segments
from tests.fixtures.images import make_image, make_xmp, save_dng, save_image


def assert_refused(path, message, names=("Odile",)):
    original = path.read_bytes()
    for dry_run in (True, False):
        with pytest.raises(EmbeddingError, match=message):
            embed_keywords(path, names, dry_run=dry_run)
    assert path.read_bytes() == original


def encode_jpeg(seed):
    file = BytesIO()
    make_image(seed).save(file, "JPEG")
    return file.getvalue()


def save_with_preview(path, entry_header, byte_order, header_size=0):
    """Save a JPEG whose maker note has `entry_header`, then the offset of a trailing preview."""
    exif = Image.Exif()
    exif.get_ifd(IFD.Exif)[IFD.MakerNote] = b"MAKER\0\0\0" + entry_header + b"PTR!" + bytes(4)
    data = save_image(path, 1, exif=exif.tobytes()).read_bytes()
    pointer = struct.pack(byte_order + "I", len(data) - data.index(b"Exif\0\0") - 6)
    path.write_bytes(data.replace(b"PTR!", pointer) + bytes(header_size) + encode_jpeg(2))
    return data.index(b"PTR!")


@pytest.mark.parametrize("is_xmp_after_index", [False, True])
def test_mpf_index_locates_both_images(tmp_path, is_xmp_after_index):
    path = save_image(tmp_path / "a.mpo", 1, save_all=True, append_images=[make_image(2)])
    if is_xmp_after_index:
        data, segment = path.read_bytes(), encode_segment(0xE1, XMP_SIGNATURE + make_xmp("Old"))
        with Image.open(path) as image:
            entries = image.mpinfo[0xB002]
        for index, entry in enumerate(entries):
            size, offset = entry["Size"], entry["DataOffset"]
            shifted = (size, offset + len(segment)) if index else (size + len(segment), 0)
            data = data.replace(struct.pack("<II", size, offset), struct.pack("<II", *shifted))
        path.write_bytes(data.replace(b"\xff\xdb", segment + b"\xff\xdb", 1))

    embed_keywords(path, ["Odile"])

    data = path.read_bytes()
    with Image.open(path) as image:
        first, second = image.mpinfo[0xB002]
    second_start = data.index(b"MPF\0") + 4 + second["DataOffset"]
    assert first["Size"] == second_start == data.index(b"\xff\xd9\xff\xd8") + 2
    assert second_start + second["Size"] == len(data)


@pytest.mark.parametrize(
    ("entry", "byte_order", "header_size"),
    [((0x0101, 4, 1), "<", 0), ((0x0004, 4, 1), ">", 0), ((0x2001, 7, 600), "<", 32)],
    ids=["olympus", "pentax", "sony"],
)
def test_maker_note_locates_preview(tmp_path, entry, byte_order, header_size):
    path = tmp_path / "a.jpg"
    entry_header = struct.pack(byte_order + "HHI", *entry)
    pointer_offset = save_with_preview(path, entry_header, byte_order, header_size)
    embed_keywords(path, ["Odile"])
    data = path.read_bytes()
    (pointer,) = struct.unpack_from(byte_order + "I", data, pointer_offset)
    assert data[data.index(b"Exif\0\0") + 6 + pointer + header_size :] == encode_jpeg(2)


def test_maker_note_offset_of_unknown_layout_is_refused(tmp_path):
    save_with_preview(tmp_path / "a.jpg", struct.pack("<II", 640, 480), "<")
    assert_refused(tmp_path / "a.jpg", "maker note")


def test_content_credentials_are_refused(tmp_path):
    manifest = b"JP\0\x01\0\0\0\x01\0\0\0\x26jumb\0\0\0\x1ejumdc2pa" + bytes(18)
    png_chunks = PngImagePlugin.PngInfo()
    png_chunks.add(b"caBX", manifest[8:])
    provenance = b'<t:provenance xmlns:t="http://purl.org/dc/terms/">x</t:provenance></rdf:Desc'
    (tmp_path / "external.c2pa").write_bytes(manifest[8:])
    for path in (
        insert_segments(save_image(tmp_path / "a.jpg", 1), encode_segment(0xEB, manifest)),
        save_image(tmp_path / "a.png", 1, pnginfo=png_chunks),
        save_image(tmp_path / "a.tif", 1, tiffinfo={0xCD41: manifest[8:]}),
        save_image(tmp_path / "remote.jpg", 1, xmp=make_xmp().replace(b"</rdf:Desc", provenance)),
        save_image(tmp_path / "external.jpg", 1),
    ):
        assert_refused(path, "Content Credentials")


def test_hard_link_is_refused(tmp_path):
    path = save_image(tmp_path / "a.jpg", 1)
    (tmp_path / "link.jpg").hardlink_to(path)
    assert_refused(path, "hard links")
    assert path.samefile(tmp_path / "link.jpg")


def test_read_only_file_oversized_packet_and_other_format_are_refused(tmp_path):
    path = save_image(tmp_path / "a.jpg", 1)
    assert_refused(path, "64 KB", ["x" * 70000])
    path.chmod(0o444)
    assert_refused(path, "read-only")
    assert_refused(save_image(tmp_path / "webp.jpg", 1, format="WEBP"), "not JPEG")
    assert_refused(save_image(tmp_path / "big.tif", 1, big_tiff=True), "32-bit")


@pytest.mark.skipif(
    sys.platform == "win32" or os.geteuid() != 0, reason="changing group needs root"
)
@pytest.mark.parametrize("is_member", [True, False])
def test_group_is_preserved_for_non_owner_or_refused(tmp_path, monkeypatch, is_member):
    path = save_image(tmp_path / "a.jpg", 1)
    os.chown(path, 4321, 1234)
    chown = os.chown

    def chown_unprivileged(path, owner_id, group_id):
        if owner_id != -1 or not is_member:
            raise PermissionError
        chown(path, owner_id, group_id)

    monkeypatch.setattr(os, "chown", chown_unprivileged)
    if is_member:
        assert embed_keywords(path, ["Odile"])
    else:
        with pytest.raises(EmbeddingError, match="group"):
            embed_keywords(path, ["Odile"])
    assert (path.stat().st_gid, os.listdir(tmp_path)) == (1234, ["a.jpg"])  # noqa: PTH208


def test_size_changes_when_keyword_length_does_not(tmp_path):
    path = save_image(tmp_path / "a.jpg", 1)
    embed_keywords(path, ["Cat"])
    size = path.stat().st_size
    embed_keywords(path, ["Dog"], removed=["Cat"])
    assert path.stat().st_size != size


def test_concurrent_change_is_not_overwritten(tmp_path):
    path = save_image(tmp_path / "a.jpg", 1)
    embedded = EmbeddedXmp(path)
    embedded.packet.set_list("dc:subject", ["Odile"])
    replacement = save_image(path, 2).read_bytes()
    with pytest.raises(XmpError, match="another program"):
        embedded.write()
    assert path.read_bytes() == replacement


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "dng"])
def test_corrupt_header_is_written_or_refused(tmp_path, extension):
    path = tmp_path / f"a.{extension}"
    if extension == "dng":
        save_dng(path, 1, packet=make_xmp("Old"))
    else:
        save_image(path, 1, "2024:05:17 12:00:00")
        embed_keywords(path, ["Old"])
    original, generator, outcomes = path.read_bytes(), random.Random(0), set()
    for _ in range(60):
        data = bytearray(original)
        data[generator.randrange(generator.choice([300, len(data)]))] = generator.randrange(256)
        path.write_bytes(data)
        try:
            embedded = EmbeddedXmp(path)
            embedded.packet.set_list("dc:subject", ["Odile"])
            outcomes.add(embedded.write([("Old",)]))
        except EmbeddingError:
            assert path.read_bytes() == data

        else:
            assert EmbeddedXmp(path).packet.get_values("dc:subject") == ["Odile"]
    assert True in outcomes
