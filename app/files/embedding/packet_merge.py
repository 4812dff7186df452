"""Merges the several copies of XMP that one photo can hold into a single packet.

Adobe's toolkit ignores a property that a packet holds twice, reads only the last of two packets,
and lets a JPEG's extended XMP override the main packet. A merged packet has none of these cases.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import NamedTuple

from lxml import etree

from app.files.xmp.packet import RDF, XmpError, XmpPacket
lazy from engine.decoding.header import PhotoHeader

type Element = etree._Element

#: The namespaces that describe a photo, as opposed to its encoding or its edit history.
_DESCRIPTIVE_NAMESPACES = frozenset(
    {
        "http://creativecommons.org/ns#",
        "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
        "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
        "http://ns.acdsee.com/iptc/1.0/",
        "http://ns.adobe.com/lightroom/1.0/",
        "http://ns.adobe.com/photoshop/1.0/",
        "http://ns.adobe.com/xap/1.0/",
        "http://ns.adobe.com/xap/1.0/rights/",
        "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
        "http://ns.camerabits.com/photomechanic/1.0/",
        "http://ns.iview-multimedia.com/mediapro/1.0/",
        "http://ns.microsoft.com/expressionmedia/1.0/",
        "http://ns.microsoft.com/photo/1.0",
        "http://ns.microsoft.com/photo/1.0/",
        "http://ns.microsoft.com/photo/1.2/",
        "http://ns.useplus.org/ldf/xmp/1.0/",
        "http://purl.org/dc/elements/1.1/",
        "http://www.digikam.org/ns/1.0/",
        "http://www.metadataworkinggroup.com/schemas/collections/",
        "http://www.metadataworkinggroup.com/schemas/keywords/",
        "http://www.metadataworkinggroup.com/schemas/regions/",
        "urn:tagwright:xmp/1.0/",
    }
)
#: The exceptions inside those namespaces, by local name.
_TECHNICAL_NAMES = frozenset(
    {
        "ColorMode", "CreatorTool", "DocumentAncestors", "EmbeddedXMPDigest", "History",
        "ICCProfile", "ImageHistory", "ImageUniqueID", "LegacyIPTCDigest", "MetadataDate",
        "ModifyDate", "SidecarForExtension", "TextLayers", "Thumbnails", "format",
    }
)  # fmt: skip
_OTHER_DESCRIPTIVE_TAGS = frozenset(
    {
        "{http://darktable.sf.net/}colorlabels",
        "{http://ns.adobe.com/exif/1.0/}UserComment",
        "{http://ns.adobe.com/tiff/1.0/}Artist",
        "{http://ns.adobe.com/tiff/1.0/}Copyright",
        "{http://ns.adobe.com/tiff/1.0/}ImageDescription",
    }
)
_SYNTAX_PREFIXES = (f"{{{RDF}}}", "{http://www.w3.org/XML/1998/namespace}")
_ABOUT_TAG = f"{{{RDF}}}about"
_LIST_TAGS = (f"{{{RDF}}}Bag", f"{{{RDF}}}Seq")


class MergedXmp(NamedTuple):
    """`remainder` is the extended XMP less the properties moved to `packet`, if any were moved."""

    packet: XmpPacket
    remainder: XmpPacket | None
    was_merged: bool


def parse_embedded_packet(header: PhotoHeader) -> XmpPacket | None:
    """Return the merged XMP of a photo, or None. Raise `XmpError` if the main packet is invalid."""
    packets = [data for data in (*header.earlier_xmp, header.xmp) if data and not _is_blank(data)]
    if not packets:
        return None
    with contextlib.suppress(XmpError):
        return merge_packets(packets, header.extended_xmp).packet
    return XmpPacket(packets[-1])


def merge_packets(packets: Sequence[bytes], extended: bytes = b"") -> MergedXmp:
    """Merge `packets` and the descriptive properties of `extended`. Raise `XmpError`.

    Lists are united. For any other property, the last value wins, and `extended` comes last.
    """
    *earlier_packets, packet = [XmpPacket(data) for data in packets if not _is_blank(data)] or [
        XmpPacket()
    ]
    if not (earlier_packets or extended or _may_repeat_property(packet)):
        return MergedXmp(packet, None, was_merged=False)
    occurrences: dict[str, list[Element]] = defaultdict(list)
    for source in (*earlier_packets, packet):
        for element in get_properties(source):
            occurrences[str(element.tag)].append(element)
    own_tags = {str(element.tag) for element in get_properties(packet)}
    remainder = None
    # The extended XMP of a phone is megabytes of depth map, which need not be parsed.
    if extended and any(uri.encode() in extended for uri in _DESCRIPTIVE_NAMESPACES):
        extension = XmpPacket(extended)
        for element in remove_properties(extension, is_descriptive):
            occurrences[str(element.tag)].append(element)
            remainder = extension
    merged = {
        tag: _merge_values(elements)
        for tag, elements in occurrences.items()
        if len(elements) > 1 or tag not in own_tags
    }
    remove_properties(packet, merged.__contains__)
    for element in merged.values():
        add_property(packet, element)
    return MergedXmp(packet, remainder, was_merged=bool(merged or earlier_packets))


def _is_blank(data: bytes) -> bool:
    return not data.strip(b"\0 \r\n")


def is_descriptive(tag: str) -> bool:
    """Return whether the property `tag`, in `{namespace}name` form, describes the photo."""
    namespace, _, name = tag[1:].partition("}")
    if namespace in _DESCRIPTIVE_NAMESPACES:
        return name not in _TECHNICAL_NAMES
    return tag in _OTHER_DESCRIPTIVE_TAGS


def get_properties(packet: XmpPacket) -> list[Element]:
    """Return the top-level properties of `packet`. One in attribute form becomes a new element."""
    elements = []
    for description in packet.rdf.iterchildren(etree.Element):
        for tag, value in description.items():
            if tag.startswith("{") and not tag.startswith(_SYNTAX_PREFIXES):
                uri = etree.QName(tag).namespace
                prefixes = {key: other for key, other in description.nsmap.items() if other == uri}
                elements.append(etree.Element(tag, nsmap=prefixes))
                elements[-1].text = value
        elements += description.iterchildren(etree.Element)
    return elements


def remove_properties(packet: XmpPacket, predicate: Callable[[str], bool]) -> list[Element]:
    """Remove and return the properties of `packet` whose tag satisfies `predicate`."""
    removed = [element for element in get_properties(packet) if predicate(str(element.tag))]
    for element in removed:
        if (parent := element.getparent()) is not None:
            parent.remove(element)
        else:
            for description in packet.rdf.iterchildren(etree.Element):
                description.attrib.pop(str(element.tag), None)
    return removed


def add_property(packet: XmpPacket, element: Element) -> None:
    """Append a copy of `element` to the first description of `packet`."""
    description = next(packet.rdf.iterchildren(etree.Element), None)
    if description is None:
        description = etree.SubElement(packet.rdf, f"{{{RDF}}}Description", {f"{{{RDF}}}about": ""})
    if len(description):
        description[-1].tail = "\n   "
    else:
        description.text = "\n   "
    description.append(deepcopy(element))
    description[-1].tail = "\n  "


def serialize_without_wrapper(packet: XmpPacket) -> bytes:
    return etree.tostring(packet.rdf.getroottree().getroot(), encoding="utf-8")


def _may_repeat_property(packet: XmpPacket) -> bool:
    """A cheap test, because a scan merges the packet of every photo."""
    tags: list[object] = []
    for description in packet.rdf.iterchildren(etree.Element):
        tags += [tag for tag in description.attrib if tag != _ABOUT_TAG]
        tags += [element.tag for element in description.iterchildren(etree.Element)]
    return len(set(tags)) < len(tags)


def _merge_values(elements: list[Element]) -> Element:
    merged = deepcopy(elements[-1])
    if (container := next(merged.iterchildren(*_LIST_TAGS), None)) is not None:
        present = {item.text for item in container}
        for element in elements[:-1]:
            for item in element.iterfind(f"*/{{{RDF}}}li"):
                if (item.text or "").strip() and item.text not in present:
                    present.add(item.text)
                    container.append(deepcopy(item))
    return merged
