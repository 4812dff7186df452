"""Reads the names and areas of the faces in a region list."""

from collections.abc import Iterator
from contextlib import suppress

from lxml import etree

from app.files.keywords.fields import MICROSOFT_REGIONS, MWG_REGIONS
from app.files.regions.records import Region, format_marker
from app.files.xmp.packet import qualify_name
from engine.faces.boxes import Box

NAME_PROPERTIES = {MWG_REGIONS: "mwg-rs:Name", MICROSOFT_REGIONS: "MPReg:PersonDisplayName"}
MARKER_PROPERTY = "tagwright:Face"


def iter_named_faces(element: etree._Element, field: str) -> Iterator[tuple[etree._Element, str]]:
    """Yield (region, name) for the faces in `element`. Pets and focus points are regions too."""
    for node in element.iterdescendants(etree.Element):
        name = _get_member(node, NAME_PROPERTIES[field])
        if name and _get_member(node, "mwg-rs:Type").strip().lower() in ("", "face"):
            yield node, name


def read_region(node: etree._Element, field: str, name: str) -> Region | None:
    """Return None if the region `node` has no rectangle inside the photo."""
    try:
        box = (_read_mwg_box(node) if field == MWG_REGIONS else _read_microsoft_box(node)).pack()
    except ValueError:
        return None
    if not Box.unpack(box).area:
        return None
    marker = _find_nested_member(node, MARKER_PROPERTY)
    with suppress(ValueError):
        if marker == format_marker(name, box, written_box := int(marker.partition("-")[0], 16)):
            return Region(field, name, box, written_box)
    return Region(field, name, box)


def _read_mwg_box(node: etree._Element) -> Box:
    if _find_nested_member(node, "stArea:unit").strip().lower() not in ("", "normalized"):
        raise ValueError("the area's unit is not 'normalized'")
    x, y, width, height = (float(_find_nested_member(node, f"stArea:{name}")) for name in "xywh")
    return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)


def _read_microsoft_box(node: etree._Element) -> Box:
    left, top, width, height = map(float, _get_member(node, "MPReg:Rectangle").split(","))
    return Box(left, top, left + width, top + height)


def _get_member(node: etree._Element, name: str) -> str:
    """Return the member `name` of a structure, which may be an attribute or a child element."""
    tag = qualify_name(name)
    return node.get(tag) or node.findtext(tag) or ""


def _find_nested_member(node: etree._Element, name: str) -> str:
    return next(filter(None, (_get_member(item, name) for item in node.iter(etree.Element))), "")
