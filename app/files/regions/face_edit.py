"""Writes named faces as MWG regions and `PersonInImage`. Other programs' regions stay."""

from copy import deepcopy
from dataclasses import dataclass

from lxml import etree

from app.files.keywords.fields import MWG_REGIONS, PERSON_IN_IMAGE
from app.files.regions.reader import MARKER_PROPERTY, iter_named_faces, read_region
from app.files.regions.records import format_marker
from app.files.xmp.packet import (
    NAMESPACES,
    RDF,
    XmpError,
    XmpPacket,
    qualify_name,
    remove_element,
)
from engine.decoding.errors import UnreadablePhotoError
from engine.faces.boxes import Box
lazy from app.files.embedding.packet_merge import parse_embedded_packet
lazy from engine.decoding.header import PhotoHeader, read_header

_RESOURCE = {f"{{{RDF}}}parseType": "Resource"}
_ITEM_TAG = f"{{{RDF}}}li"


@dataclass(frozen=True, slots=True)
class FaceEdit:
    """A `PacketEdit`. It opens the photo, for its orientation and its size."""

    photo_path: str
    #: (name, packed upright box) of each region that Tagwright is to have in the packet.
    regions: tuple[tuple[str, int], ...]
    #: The names that `PersonInImage` must include.
    people: tuple[str, ...]

    def apply(self, packet: XmpPacket) -> list[str]:
        old_people = packet.get_values(PERSON_IN_IMAGE)
        new_people = [name for name in self.people if name not in old_people]
        packet.set_list(PERSON_IN_IMAGE, old_people + new_people)
        old_regions = _find_own_regions(packet)
        added = [region for region in self.regions if region not in old_regions.values()]
        removed = [region for region in old_regions.values() if region not in self.regions]
        if added:
            self._add_regions(packet, added)
        for item, region in _find_own_regions(packet).items():
            if region not in self.regions:
                remove_element(item)
        if removed and packet.rdf.find(f"*/{qualify_name(MWG_REGIONS)}//{_ITEM_TAG}") is None:
            packet.delete_property(MWG_REGIONS)
        added_names = [name for name, _ in added]
        return [
            *(f"face of {name}" for name in dict.fromkeys(added_names + new_people)),
            *(f"no face of {name}" for name, _ in removed if name not in added_names),
        ]

    def _add_regions(self, packet: XmpPacket, regions: list[tuple[str, int]]) -> None:
        try:
            header = read_header(self.photo_path)
        except UnreadablePhotoError as error:
            raise XmpError(f"its faces need the photo's orientation, and {error}") from None
        container = _find_container(packet)
        if container is None:
            container = self._create_container(packet, header)
        present = _find_own_regions(packet).values()
        for name, box in regions:
            if (name, box) not in present:
                _append_region(container, name, box, header.orientation)
        etree.indent(container, space=" ", level=5)

    def _create_container(self, packet: XmpPacket, header: PhotoHeader) -> etree._Element:
        """Start from the photo's own regions, which a sidecar's list hides from other programs."""
        regions = packet.create_structure(MWG_REGIONS, "stArea", "stDim", "tagwright")
        width, height = header.width, header.height
        if header.orientation > 4:
            width, height = height, width
        _append_structure(
            regions, "mwg-rs:AppliedToDimensions", "stDim", w=width, h=height, unit="pixel"
        )
        region_list = etree.SubElement(regions, qualify_name("mwg-rs:RegionList"))
        container = etree.SubElement(region_list, f"{{{RDF}}}Bag")
        try:
            embedded = parse_embedded_packet(header)
        except XmpError:  # The scan has reported it, and no program can read those regions.
            embedded = None
        if embedded and (source := _find_container(embedded)) is not None:
            container.extend(map(deepcopy, source))
        etree.indent(regions, space=" ", level=3)
        return container


def _find_container(packet: XmpPacket) -> etree._Element | None:
    return packet.rdf.find(f"*/{qualify_name(MWG_REGIONS)}//{qualify_name('mwg-rs:RegionList')}/*")


def _get_item(node: etree._Element) -> etree._Element:
    """Return the list item of a region, whose members may be in a nested `rdf:Description`."""
    return node if node.tag == _ITEM_TAG else next(node.iterancestors(_ITEM_TAG), node)


def _find_own_regions(packet: XmpPacket) -> dict[etree._Element, tuple[str, int]]:
    return {
        _get_item(node): (name, region.written_box)
        for element in packet.rdf.iterfind(f"*/{qualify_name(MWG_REGIONS)}")
        for node, name in iter_named_faces(element, MWG_REGIONS)
        if (region := read_region(node, MWG_REGIONS, name)) and region.written_box
    }


def _append_region(
    container: etree._Element, name: str, upright_box: int, orientation: int
) -> None:
    namespaces = {
        prefix: NAMESPACES[prefix]
        for prefix in ("stArea", "tagwright")
        if NAMESPACES[prefix] not in container.nsmap.values()
    }
    item = etree.SubElement(container, _ITEM_TAG, _RESOURCE, nsmap=namespaces)
    etree.SubElement(item, qualify_name("mwg-rs:Name")).text = name
    etree.SubElement(item, qualify_name("mwg-rs:Type")).text = "Face"
    box = Box.unpack(upright_box).revert_orientation(orientation)
    values = box.left + box.width / 2, box.top + box.height / 2, box.width, box.height
    members = {key: f"{value:.6f}" for key, value in zip("xywh", values, strict=True)}
    _append_structure(item, "mwg-rs:Area", "stArea", **members, unit="normalized")
    extensions = etree.SubElement(item, qualify_name("mwg-rs:Extensions"), _RESOURCE)
    marker = format_marker(name, box.pack(), upright_box)
    etree.SubElement(extensions, qualify_name(MARKER_PROPERTY)).text = marker


def _append_structure(parent: etree._Element, name: str, prefix: str, **members: object) -> None:
    structure = etree.SubElement(parent, qualify_name(name), _RESOURCE)
    for key, value in members.items():
        etree.SubElement(structure, qualify_name(f"{prefix}:{key}")).text = str(value)
