"""Changes the names of existing face regions. Their areas stay."""

from collections.abc import Mapping
from dataclasses import dataclass

from lxml import etree

from app.files.regions.reader import NAME_PROPERTIES, iter_named_faces, read_region
from app.files.regions.records import Region
from app.files.xmp.packet import XmpPacket, qualify_name, remove_element

_AREA_PROPERTIES = "mwg-rs:Area", "MPReg:Rectangle"


@dataclass(frozen=True, slots=True)
class RegionNameEdit:
    """A `PacketEdit`. It describes no change, since the keyword diff lists the same names."""

    #: The new name by old name. "" removes the name.
    new_names: Mapping[str, str]
    #: Each gives its name to the unnamed region that has its field and box.
    restored_regions: tuple[Region, ...] = ()

    def apply(self, packet: XmpPacket) -> list[str]:
        for field in NAME_PROPERTIES:
            for element in list(packet.rdf.iterfind(f"*/{qualify_name(field)}")):
                for node, name in list(iter_named_faces(element, field)):
                    if name in self.new_names:
                        _set_name(node, field, self.new_names[name])
                self._restore_names(element, field)
        return []

    def _restore_names(self, element: etree._Element, field: str) -> None:
        names = {item.box: item.name for item in self.restored_regions if item.field == field}
        for node in list(element.iterdescendants(etree.Element)) if names else ():
            is_unnamed_region = not _has_member(node, NAME_PROPERTIES[field]) and any(
                _has_member(node, name) for name in _AREA_PROPERTIES
            )
            region = read_region(node, field, "") if is_unnamed_region else None
            if region and region.box in names:
                _set_name(node, field, names.pop(region.box))


def _has_member(node: etree._Element, name: str) -> bool:
    tag = qualify_name(name)
    return tag in node.attrib or node.find(tag) is not None


def _set_name(node: etree._Element, field: str, name: str) -> None:
    tag = qualify_name(NAME_PROPERTIES[field])
    node.attrib.pop(tag, None)
    for name_element in node.findall(tag):
        remove_element(name_element)
    # RDF allows no child elements in a list item that has its members as attributes.
    if name and etree.QName(tag).namespace in {etree.QName(key).namespace for key in node.attrib}:
        node.set(tag, name)
    elif name:
        etree.SubElement(node, tag).text = name
