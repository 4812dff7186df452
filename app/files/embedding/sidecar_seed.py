"""Builds the initial content of a new sidecar.

darktable and Immich read a sidecar instead of the photo's own metadata, so a sidecar that held only
keywords would erase the rating, title, caption and creator there.
"""

import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lxml import etree

from app.descriptive import remove_invalid_characters
from app.files.embedding import iptc
from app.files.embedding.packet_merge import (
    Element,
    add_property,
    get_properties,
    is_descriptive,
    parse_embedded_packet,
)
from app.files.xmp.packet import NAMESPACES, RDF, XML_LANGUAGE, XmpError, XmpPacket
lazy from engine.decoding.header import PhotoHeader

#: The RDF container of each property that is not a simple value.
_CONTAINERS = {
    "dc:creator": "Seq",
    "dc:description": "Alt",
    "dc:rights": "Alt",
    "dc:title": "Alt",
    "exif:UserComment": "Alt",
    "photoshop:SupplementalCategories": "Bag",
}
#: The XMP property of each dataset of IPTC record 2, as in the IPTC Photo Metadata Standard.
_IPTC_PROPERTIES = {
    5: "dc:title",
    10: "photoshop:Urgency",
    15: "photoshop:Category",
    20: "photoshop:SupplementalCategories",
    40: "photoshop:Instructions",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
#: ImageDescription, Artist and Copyright; then XPTitle, XPComment and XPAuthor, which are UTF-16.
_EXIF_TEXT_PROPERTIES = {0x010E: "dc:description", 0x013B: "dc:creator", 0x8298: "dc:rights"}
_WINDOWS_PROPERTIES = {0x9C9B: "dc:title", 0x9C9C: "exif:UserComment", 0x9C9D: "dc:creator"}
_EXIF_RATING, _EXIF_USER_COMMENT = 0x4746, 0x9286
# A copy of the photo's date or position would override a later correction of the photo itself.
_CAPTURE_TAG = re.compile(r"\{http://ns\.adobe\.com/.*\}(GPS.*|DateTime.*|DateCreated|CreateDate)")


def create_sidecar_packet(
    header: PhotoHeader | None, other_sidecars: Sequence[XmpPacket] = ()
) -> XmpPacket:
    """Return a packet with the descriptive metadata of a photo, or of `other_sidecars` if None.

    Each property comes from the first source that has it: `other_sidecars`, then the XMP, IPTC and
    EXIF in `header`. IPTC keywords and XPKeywords are not copied, since the writer merges them.
    """
    elements = [
        element
        for sidecar in other_sidecars
        for element in get_properties(sidecar)
        if is_descriptive(str(element.tag)) or _CAPTURE_TAG.fullmatch(str(element.tag))
    ]
    if header is not None:
        # The scan reports an invalid packet.
        with contextlib.suppress(XmpError):
            if embedded := parse_embedded_packet(header):
                elements += [
                    element
                    for element in get_properties(embedded)
                    if is_descriptive(str(element.tag))
                    and not _CAPTURE_TAG.fullmatch(str(element.tag))
                    and not _is_empty(element)
                ]
        for name, values in (*_iter_iptc_values(header), *_iter_exif_values(header)):
            texts = [remove_invalid_characters(value).strip() for value in values]
            if any(texts):
                elements.append(_build_property(name, list(filter(None, texts))))
    packet, added_tags = XmpPacket(), set()
    for element in elements:
        if element.tag not in added_tags:
            added_tags.add(element.tag)
            add_property(packet, element)
    return packet


def _iter_iptc_values(header: PhotoHeader) -> Iterator[tuple[str, list[str]]]:
    values = defaultdict(list)
    for (record, number), value, _ in iptc.iter_datasets(iptc.get_block(header.iptc or b"")):
        if record == 2 and number in _IPTC_PROPERTIES:
            values[_IPTC_PROPERTIES[number]].append(iptc.decode_text(value))
    yield from values.items()


def _iter_exif_values(header: PhotoHeader) -> Iterator[tuple[str, list[str]]]:
    for tag, name in _EXIF_TEXT_PROPERTIES.items():
        if isinstance(value := header.exif.get(tag), str):
            # Pillow decodes the bytes as Latin-1, although most programs write UTF-8.
            value = value.encode("latin-1", "replace")
        if isinstance(value, bytes):
            yield name, [iptc.decode_text(value.strip(b"\0 ").partition(b"\0")[0])]
    for tag, name in _WINDOWS_PROPERTIES.items():
        if isinstance(value := header.exif.get(tag), bytes):
            yield name, [value.decode("utf-16-le", "ignore").partition("\0")[0]]
    if isinstance(value := header.exif.get(_EXIF_USER_COMMENT), bytes):
        character_code, text = value[:8], value[8:]
        if character_code == b"ASCII\0\0\0":
            yield "exif:UserComment", [iptc.decode_text(text.partition(b"\0")[0])]
    if (rating := header.exif.get(_EXIF_RATING)) in range(1, 6):
        yield "xmp:Rating", [str(rating)]


def _is_empty(element: Element) -> bool:
    """Return whether `element` has no value. Cameras write such placeholders."""
    return not any(
        (node.text or "").strip() or any(not key.endswith("}lang") for key in node.keys())  # noqa: SIM118
        for node in element.iter(etree.Element)
    )


def _build_property(name: str, values: list[str]) -> Element:
    prefix, _, local_name = name.partition(":")
    uri = NAMESPACES[prefix]
    element = etree.Element(f"{{{uri}}}{local_name}", nsmap={prefix: uri})
    if (container_type := _CONTAINERS.get(name)) is None:
        element.text = values[0]
        return element
    container = etree.SubElement(element, f"{{{RDF}}}{container_type}", nsmap={"rdf": RDF})
    for value in values[:1] if container_type == "Alt" else values:
        item = etree.SubElement(container, f"{{{RDF}}}li")
        item.text = value
        if container_type == "Alt":
            item.set(XML_LANGUAGE, "x-default")
    return element
