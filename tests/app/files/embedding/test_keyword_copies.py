"""After a write, every copy of the keywords agrees, as judged by Adobe's toolkit and exiftool."""

import hashlib
import struct

import pytest
from PIL import Image, PngImagePlugin

from app.files.embedding.edits import EmbeddingError
from app.files.embedding.packet_merge import parse_embedded_packet
from app.files.embedding.photo_file import EmbeddedXmp
from engine.decoding.containers import EXTENDED_XMP_SIGNATURE, XMP_SIGNATURE
from engine.decoding.header import read_header
from tests.fixtures.adobe_toolkit import read_adobe_values
from tests.fixtures.embedding import (
    embed_keywords,
    encode_segment,
    insert_segments,
    read_tags,
    write_tags,
)
from tests.fixtures.images import make_xmp, save_dng, save_image

DESCRIPTION_END = b"</rdf:Description>"


def add_properties(packet, xml):
    return packet.replace(DESCRIPTION_END, xml.encode() + DESCRIPTION_END)


def encode_xmp(packet):
    return encode_segment(0xE1, XMP_SIGNATURE + packet)


def encode_iptc(*datasets, digest=None):
    block = b"".join(
        bytes([0x1C, 2, number]) + len(value).to_bytes(2) + value for number, value in datasets
    )
    resources = b"8BIM\x04\x04\0\0" + len(block).to_bytes(4) + block + bytes(len(block) % 2)
    if digest:
        value = hashlib.md5(block if digest == "current" else b"other").digest()
        resources += b"8BIM\x04\x25\0\0\0\0\0\x10" + value
    return encode_segment(0xED, b"Photoshop 3.0\0" + resources)


def build_stale_digest():
    iptc = encode_iptc((25, b"Old"), (120, b"New caption"), digest="stale")
    return encode_xmp(make_xmp("Old", "Odile")), iptc


def build_repeated_property():
    second = "<dc:subject><rdf:Bag><rdf:li>Odile</rdf:li></rdf:Bag></dc:subject>"
    return (encode_xmp(add_properties(make_xmp("Old"), second)),)


def build_two_packets():
    return encode_xmp(make_xmp("Odile")), encode_xmp(make_xmp("Old"))


def build_extended_packet():
    depth_map = f'<d:Data xmlns:d="urn:depth/">{"x" * 70000}</d:Data>'
    extended = add_properties(make_xmp("Old"), depth_map)
    digest = hashlib.md5(extended).hexdigest().upper()
    note = f'<n:HasExtendedXMP xmlns:n="http://ns.adobe.com/xmp/note/">{digest}</n:HasExtendedXMP>'
    return encode_xmp(add_properties(make_xmp("Odile"), note)), *(
        encode_segment(
            0xE1,
            EXTENDED_XMP_SIGNATURE
            + struct.pack(">32sII", digest.encode(), len(extended), offset)
            + extended[offset : offset + 60000],
        )
        for offset in (0, 60000)
    )


def create_photo(path):
    return save_dng(path, 1) if path.suffix == ".dng" else save_image(path, 1)


HIDING_LAYOUTS = (
    build_stale_digest,
    build_repeated_property,
    build_two_packets,
    build_extended_packet,
)


@pytest.mark.parametrize("added", [[], ["Zoë 问"]])
@pytest.mark.parametrize("build_segments", HIDING_LAYOUTS)
def test_adobe_toolkit_reads_hidden_keyword_after_write(tmp_path, build_segments, added):
    path = insert_segments(save_image(tmp_path / "a.jpg", 1), *build_segments())
    assert "Odile" not in read_adobe_values(path)
    scanned_packet = parse_embedded_packet(read_header(str(path)))
    assert sorted(scanned_packet.get_values("dc:subject")) == ["Odile", "Old"]

    assert embed_keywords(path, added)

    assert sorted(read_adobe_values(path)) == ["Odile", "Old", *added]
    assert not EmbeddedXmp(path).needs_repair
    assert not embed_keywords(path)


def test_extended_packet_keeps_other_properties(tmp_path):
    path = insert_segments(save_image(tmp_path / "a.jpg", 1), *build_extended_packet())
    embed_keywords(path, removed=["Old"])
    assert read_adobe_values(path) == ["Odile"]
    assert read_tags(path)["XMP-d:Data"] == "x" * 70000


@pytest.mark.parametrize(("digest", "expected"), [("stale", "In IPTC"), ("current", "In XMP")])
def test_write_keeps_precedence_of_iptc_caption(tmp_path, digest, expected):
    caption = (
        '<dc:description><rdf:Alt><rdf:li xml:lang="x-default">In XMP</rdf:li></rdf:Alt>'
        "</dc:description>"
    )
    path = insert_segments(
        save_image(tmp_path / "a.jpg", 1),
        encode_xmp(add_properties(make_xmp("Old"), caption)),
        encode_iptc((25, b"Old"), (120, b"In IPTC"), digest=digest),
    )
    assert read_adobe_values(path, "description") == [expected]
    embed_keywords(path, ["Odile"])
    assert read_adobe_values(path, "description") == [expected]


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "dng"])
def test_first_packet_is_embedded_and_replaced(tmp_path, extension):
    path = create_photo(tmp_path / f"a.{extension}")
    original_tags = read_tags(path)
    embed_keywords(path, ["Secret"])
    first_size = path.stat().st_size
    embed_keywords(path, ["Zoë 问"], removed=["Secret"])

    assert read_adobe_values(path) == ["Zoë 问"]
    assert {
        key: value for key, value in read_tags(path).items() if "XMP" not in key
    } == original_tags
    assert b"Secret" not in path.read_bytes()
    assert 0 < abs(path.stat().st_size - first_size) < 10


@pytest.mark.parametrize("extension", ["jpg", "png", "tif", "dng"])
def test_removed_keyword_leaves_iptc_and_xp_keywords(tmp_path, extension):
    path = write_tags(
        create_photo(tmp_path / f"a.{extension}"),
        *(
            f"-{field}={name}"
            for field in ("XMP:Subject", "IPTC:Keywords")
            for name in ("Kept", "Tobias")
        ),
        "-XPKeywords=Tobias;Kept",
        "-IPTC:Caption-Abstract=Regatta",
        "-IPTCDigest=new",
    )
    embed_keywords(path, ["Zoë"], removed=["Tobias"])

    tags = read_tags(path)
    assert [key for key, value in tags.items() if "Tobias" in str(value) or "Warning" in key] == []
    assert tags["IPTC:Keywords"] == tags["XMP-dc:Subject"] == ["Kept", "Zoë"]
    assert (tags["IFD0:XPKeywords"], tags["IPTC:Caption-Abstract"]) == ("Kept", "Regatta")
    assert read_adobe_values(path) == ["Kept", "Zoë"]


def test_keyword_only_in_iptc_is_removed_once(tmp_path):
    path = insert_segments(save_image(tmp_path / "a.jpg", 1), encode_iptc((25, b"Kept;Tobias")))
    assert embed_keywords(path, removed=["Tobias"])
    assert read_tags(path)["IPTC:Keywords"] == "Kept"
    assert not embed_keywords(path, removed=["Tobias"])


def test_iptc_in_legacy_code_page_is_not_garbled(tmp_path):
    path = insert_segments(
        save_image(tmp_path / "a.jpg", 1),
        encode_xmp(make_xmp("Řeka", "Kept")),
        encode_iptc((25, "Řeka".encode("cp1250")), (25, b"Kept"), (120, "Café".encode("cp1252"))),
    )
    embed_keywords(path, ["Zoë", "Odile"], removed=["Řeka"])
    tags = read_tags(path)
    assert (tags["IPTC:Keywords"], tags["IPTC:Caption-Abstract"]) == (["Kept", "Odile"], "Café")
    assert read_adobe_values(path) == ["Kept", "Zoë", "Odile"]


def test_stale_iptc_that_cannot_hold_keyword_is_refused(tmp_path):
    iptc = encode_iptc((25, b"Kept"), (120, "Café".encode("cp1252")), digest="stale")
    path = insert_segments(save_image(tmp_path / "a.jpg", 1), iptc)
    with pytest.raises(EmbeddingError, match="code page"):
        embed_keywords(path, ["问"])


def test_older_packet_in_exif_is_ignored_and_loses_removed_keyword(tmp_path):
    exif = Image.Exif()
    exif[700] = make_xmp("Tobias")
    path = save_image(tmp_path / "a.jpg", 1, exif=exif.tobytes(), xmp=make_xmp("Kept", "Tobias"))
    assert b"Kept" in read_header(str(path)).xmp
    embed_keywords(path, removed=["Tobias"])
    assert b"Tobias" not in path.read_bytes()
    assert read_adobe_values(path) == ["Kept"]


def test_png_packets_are_merged_for_scan_and_write(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", make_xmp("Odile").decode(), zip=True)
    chunks.add_text("XML:com.adobe.xmp", make_xmp("Old").decode())
    chunks.add_text("Raw profile type xmp", f"\nxmp\n0\n{make_xmp('Imre').hex()}\n", zip=True)
    path = save_image(tmp_path / "a.png", 1, pnginfo=chunks)
    scanned_names = parse_embedded_packet(read_header(str(path))).get_values("dc:subject")
    assert embed_keywords(path)
    assert read_adobe_values(path) == scanned_names == ["Old", "Imre", "Odile"]


def test_command_repairs_files_that_already_have_their_tags(tagwright, tmp_path):
    paths = []
    for seed, build_segments in enumerate(HIDING_LAYOUTS):
        path = save_image(tmp_path / f"{seed}.jpg", seed)
        paths.append(insert_segments(path, *build_segments()))
    tagwright("scan", tmp_path)
    tagwright("write-xmp", "--embed")
    assert [sorted(read_adobe_values(path)) for path in paths] == [["Odile", "Old"]] * 4
    assert "Wrote 0 files" in tagwright("write-xmp", "--embed").out


def test_command_embeds_each_format_and_explains_sidecars(tagwright, tmp_path):
    paths = [
        save_image(tmp_path / f"{seed}.{name}", seed)
        for seed, name in enumerate(["jpg", "png", "tif"])
    ]
    paths.append(save_dng(tmp_path / "raw.dng", 4))
    for path in paths:
        write_tags(path, "-IPTC:Keywords=Tobias", "-XPKeywords=Tobias")
    linked_path = save_image(tmp_path / "linked.jpg", 5)
    (tmp_path / "linked.backup").hardlink_to(linked_path)
    tagwright("scan", tmp_path)
    tagwright("edit", *paths, linked_path, "--add", "Odile", "--reject", "Tobias")

    result = tagwright("write-xmp", "--embed")

    assert [read_adobe_values(path) for path in paths] == [["Odile"]] * 4
    assert not any(
        "Tobias" in str(read_tags(path).values()).replace(str(path), "") for path in paths
    )
    assert [path.name for path in tmp_path.glob("*.xmp")] == ["linked.jpg.xmp"]
    assert "hard links" in result.err
    assert "Wrote 0 files" in tagwright("write-xmp", "--embed").out
