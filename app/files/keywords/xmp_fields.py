"""Reads the keyword fields of an XMP packet, and writes them back."""

import json

from lxml import etree

from app.files.keywords.fields import (
    CATEGORIES,
    FACE_AREAS,
    REGION_FIELDS,
    SUGGESTION_FIELDS,
    SUGGESTION_ROOT,
    TAGS_LIST,
    WRITTEN_FIELDS,
    Fields,
    split_levels,
)
from app.files.regions.reader import iter_named_faces, read_region
from app.files.xmp.packet import (
    XmpPacket,
    get_item_texts,
    get_qualified_names,
    parse_xml,
)

_FIELD_BY_TAG = {
    tag: name for name in (*WRITTEN_FIELDS, *REGION_FIELDS) for tag in get_qualified_names(name)
}


def read_xmp_fields(packet: XmpPacket) -> Fields:
    """Return the non-blank values of each keyword field of `packet`."""
    fields: Fields = {}

    def add_values(name: str, values: list[str]) -> None:
        if name == CATEGORIES:
            values = [path for document in values for path in _parse_categories(document)]
        if values := [value for value in values if value.strip()]:
            fields.setdefault(name, []).extend(values)

    for description in packet.get_descriptions():
        for tag, text in description.items():
            if (name := _FIELD_BY_TAG.get(tag)) and name not in REGION_FIELDS:
                add_values(name, [text])
        for element in description.iterchildren(*_FIELD_BY_TAG):
            name = _FIELD_BY_TAG[str(element.tag)]
            if name in REGION_FIELDS:
                faces = [face for face in iter_named_faces(element, name) if face[1].strip()]
                regions = (read_region(node, name, person) for node, person in faces)
                add_values(name, [person for _, person in faces])
                add_values(FACE_AREAS, [json.dumps(region) for region in regions if region])
            else:
                add_values(name, get_item_texts(element))
    return fields


def write_xmp_fields(packet: XmpPacket, fields: Fields) -> None:
    """Set each of `WRITTEN_FIELDS` in `packet` to its values in `fields`."""
    current_fields = read_xmp_fields(packet)
    for name in WRITTEN_FIELDS:
        values = fields.get(name, [])
        if values == current_fields.get(name, []):
            continue
        if not values:
            packet.delete_property(name)
        elif name == CATEGORIES:
            packet.set_text(name, _format_categories(values))
        elif name == SUGGESTION_ROOT:
            packet.set_text(name, values[0])
        else:
            is_ordered = name == TAGS_LIST or name in SUGGESTION_FIELDS
            packet.set_list(name, values, "Seq" if is_ordered else "Bag")


def _parse_categories(document: str) -> list[str]:
    """Return the assigned paths of ACDSee's category tree, or none if it is malformed."""
    try:
        root = parse_xml(document.encode())
    except etree.XMLSyntaxError:
        return []
    return [
        "|".join(
            (node.text or "").strip()
            for node in reversed([category, *category.iterancestors("Category")])
        )
        for category in root.iter("Category")
        if category.get("Assigned") == "1"
    ]


def _format_categories(paths: list[str]) -> str:
    nodes: dict[tuple[str, ...], etree._Element] = {(): etree.Element("Categories")}
    for levels in map(split_levels, paths):
        for depth in range(1, len(levels) + 1):
            if levels[:depth] not in nodes:
                node = etree.SubElement(nodes[levels[: depth - 1]], "Category", Assigned="0")
                node.text = levels[depth - 1]
                nodes[levels[:depth]] = node
        nodes[levels].set("Assigned", "1")
    return etree.tostring(nodes[()], encoding="unicode")
