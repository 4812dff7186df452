import pytest

from app.files.keywords.fields import SUBJECT
from app.files.xmp.packet import RDF, XmpError, XmpPacket
from app.files.xmp.sidecar_paths import SidecarIndex
from engine.decoding.file_types import is_raw


def make_xmp(body, attributes=""):
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{RDF}">'
        f'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" {attributes}>'
        f"{body}</rdf:Description></rdf:RDF></x:xmpmeta>"
    )


def make_subject(*items):
    elements = "".join(f"<rdf:li>{item}</rdf:li>" for item in items)
    return f"<dc:subject><rdf:Bag>{elements}</rdf:Bag></dc:subject>"


@pytest.mark.parametrize(
    "data",
    [
        make_xmp(make_subject("é", " ")).encode(),
        make_xmp(make_subject("é")).encode("utf-8-sig"),
        make_xmp(make_subject("é")).encode("utf-16"),
        b"\n" + make_xmp(make_subject("é")).encode() + b"  \0\0",
        make_xmp(make_subject("é")).encode() + b'<?xpacket end="w"?>ag></x:xmpmeta>\xff',
        (make_xmp(make_subject("é")) + "</rdf:RDF></x:xmpmeta>").encode("utf-16"),
        make_xmp("", 'dc:subject="é"').encode(),
        make_xmp("<dc:subject>é</dc:subject>").encode(),
        make_xmp(make_subject("<![CDATA[é]]><!-- note -->")).encode(),
        make_xmp(make_subject("é") + f"<dc:other>{make_subject('nested')}</dc:other>").encode(),
        b'<?xml version="1.0" encoding="ISO-8859-1"?>'
        + make_xmp(make_subject("é")).encode("latin-1"),
    ],
)
def test_every_keyword_serialization_is_read_and_merged(data):
    packet = XmpPacket(data)
    assert packet.get_values(SUBJECT) == ["é"]
    packet.set_list(SUBJECT, ["é", "B"])
    assert XmpPacket(packet.to_bytes()).get_values(SUBJECT) == ["é", "B"]


def test_entities_are_never_expanded(tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("diary")
    for entity in ('"text"', f'SYSTEM "{private.as_uri()}"'):
        with pytest.raises(XmpError, match="document type"):
            XmpPacket(
                f"<!DOCTYPE x [<!ENTITY e {entity}>]>{make_xmp(make_subject('&e;'))}".encode()
            )


@pytest.mark.parametrize(
    "data", [b"", b"text", b"<html/>", make_xmp(make_subject("a")).encode()[:-9]]
)
def test_invalid_xmp_is_rejected(data):
    with pytest.raises(XmpError):
        XmpPacket(data)


def test_oversized_sidecar_is_rejected_before_reading(tmp_path):
    with (tmp_path / "a.xmp").open("wb") as file:
        file.truncate(65 * 2**20)
    with pytest.raises(XmpError, match="64 MB"):
        XmpPacket.from_file(tmp_path / "a.xmp")


@pytest.mark.parametrize(
    ("files", "photo", "naming", "expected_sidecars", "expected_targets"),
    [
        ("a.jpg", "a.jpg", "auto", "", "a.jpg.xmp"),
        ("a.NEF", "a.NEF", "auto", "", "a.xmp"),
        ("a.jpg", "a.jpg", "short", "", "a.xmp"),
        ("a.NEF a.xmp", "a.NEF", "long", "a.xmp", "a.NEF.xmp a.xmp"),
        ("a.jpg a.XMP", "a.jpg", "auto", "a.XMP", "a.XMP"),
        ("a.JPG a.jpg.xmp a.xmp", "a.JPG", "auto", "a.jpg.xmp a.xmp", "a.jpg.xmp a.xmp"),
        ("a.jpg a.nef a.xmp", "a.jpg", "short", "", "a.jpg.xmp"),
        ("a.jpg a.nef a.xmp", "a.nef", "auto", "a.xmp", "a.xmp"),
        ("a.jpg a.png a.xmp", "a.png", "auto", "a.xmp", "a.png.xmp"),
        ("a.cr2 a.dng", "a.dng", "auto", "", "a.dng.xmp"),
        ("a.NEF a.dng a.xmp", "a.NEF", "auto", "a.xmp", "a.xmp"),
        ("a.NEF a.dng a.xmp", "a.dng", "auto", "", "a.dng.xmp"),
        ("a.jpg A.jpg A.jpg.xmp", "a.jpg", "auto", "", "a.jpg.xmp"),
        ("a.jpg a.jpg.dng a.jpg.xmp", "a.jpg.dng", "auto", "", "a.jpg.dng.xmp"),
    ],
)
def test_sidecars_and_write_targets_are_matched_by_name(
    files, photo, naming, expected_sidecars, expected_targets
):
    sidecars = [name for name in files.split() if name.lower().endswith(".xmp")]
    index = SidecarIndex(set(files.split()) - set(sidecars), sidecars, is_raw)
    assert index.get_sidecars(photo) == tuple(expected_sidecars.split())
    assert index.get_write_targets(photo, naming) == tuple(expected_targets.split())
