"""Parses, edits and serializes the top-level properties of an XMP packet."""

import stat
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Self

from lxml import etree

from app.descriptive import remove_invalid_characters
from engine.errors import TagwrightError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
NAMESPACES = {
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpDM": "http://ns.adobe.com/xmp/1.0/DynamicMedia/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "aux": "http://ns.adobe.com/exif/1.0/aux/",
    "exifEX": "http://cipa.jp/exif/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0/",
    "MP": "http://ns.microsoft.com/photo/1.2/",
    "MPReg": "http://ns.microsoft.com/photo/1.2/t/Region#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "mediapro": "http://ns.iview-multimedia.com/mediapro/1.0/",
    "acdsee": "http://ns.acdsee.com/iptc/1.0/",
    "darktable": "http://darktable.sf.net/",
    "tagwright": "urn:tagwright:xmp/1.0/",
}
#: Sidecars that contain painted masks reach a few megabytes.
MAX_PACKET_BYTES = 64 * 2**20

# Windows omits the final slash of this namespace, and other programs do not.
_ALTERNATIVE_NAMESPACES = {"MicrosoftPhoto": "http://ns.microsoft.com/photo/1.0"}
XML_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_PACKET_END_MARKERS = [
    marker.encode(encoding)
    for marker in ("</x:xmpmeta>", "</x:xapmeta>", "</rdf:RDF>")
    for encoding in ("utf-8", "utf-16-le", "utf-16-be")
]
_PACKET_HEADER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'.encode()
_PACKET_TRAILER = b'<?xpacket end="w"?>'
_EMPTY_PACKET = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="Tagwright">
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>""".encode()


class XmpError(TagwrightError):
    """XMP cannot be read or written safely. The message gives the cause, without a file name."""


class XmpPacket:
    """Parsed XMP. Properties are named `prefix:name`, with a prefix from `NAMESPACES`."""

    def __init__(self, data: bytes = _EMPTY_PACKET) -> None:
        # Cameras pad the packet with zero bytes, which in UTF-16 are half of a character.
        if b"\0" not in data[:4]:
            data = data.rstrip(b"\0 \t\r\n").lstrip()
        try:
            self._tree = _parse_packet(data).getroottree()
        except etree.XMLSyntaxError as error:
            raise XmpError(f"its XMP is not well-formed XML ({error.msg})") from None
        if self._tree.docinfo.doctype:
            raise XmpError("its XMP has a document type declaration, which XMP does not allow")
        rdf = next(self._tree.iter(f"{{{RDF}}}RDF"), None)
        if rdf is None:
            raise XmpError("it is XML but not XMP: it has no rdf:RDF element")
        self.rdf = rdf

    @classmethod
    def from_file(cls, path: Path) -> Self:
        """Parse the sidecar at `path`. Raise `XmpError` or `OSError`."""
        stat_result = path.stat()
        # Opening a named pipe would block indefinitely.
        if not stat.S_ISREG(stat_result.st_mode):
            raise XmpError("it is not a regular file")
        if stat_result.st_size > MAX_PACKET_BYTES:
            raise XmpError(f"it exceeds the XMP size limit of {MAX_PACKET_BYTES // 2**20} MB")
        return cls(path.read_bytes())

    def get_values(self, name: str) -> list[str]:
        """Return the non-blank items of property `name`. A simple value is one item."""
        tags = get_qualified_names(name)
        texts = []
        for description in self.get_descriptions():
            texts += [description.get(tag, "") for tag in tags]
            for element in description.iterchildren(*tags):
                texts += get_item_texts(element)
        return [text for text in texts if text.strip()]

    def set_list(self, name: str, items: Sequence[str], container_type: str = "Bag") -> None:
        """Set property `name` to `items`, in place if it exists. Remove it if `items` is empty.

        `container_type` is the RDF container to create. An existing container keeps its type.
        """
        if list(items) == self.get_values(name):
            return
        if not items:
            self.delete_property(name)
            return
        element = self._get_single_element(name)
        old_container = next(element.iterchildren(etree.Element), None)
        element.clear(keep_tail=True)
        container_tag = f"{{{RDF}}}{container_type}" if old_container is None else old_container.tag
        container = etree.SubElement(element, container_tag)
        for item in items:
            etree.SubElement(container, f"{{{RDF}}}li").text = remove_invalid_characters(item)
        etree.indent(element, space=" ", level=3)

    def set_text(self, name: str, text: str) -> None:
        """Set the simple property `name` to `text`."""
        if self.get_values(name) != [text]:
            element = self._get_single_element(name)
            element.clear(keep_tail=True)
            element.text = remove_invalid_characters(text)

    def set_localized_text(self, name: str, text: str) -> None:
        """Set the default-language item of `name`, and its copies. Translations are preserved."""
        element = self._get_single_element(name)
        if not (items := element.findall(f"*/{{{RDF}}}li")):
            element.clear(keep_tail=True)
            container = etree.SubElement(element, f"{{{RDF}}}Alt")
            items = [etree.SubElement(container, f"{{{RDF}}}li", {XML_LANGUAGE: "x-default"})]
            etree.indent(element, space=" ", level=3)
        default = next((item for item in items if item.get(XML_LANGUAGE) == "x-default"), items[0])
        for item in [item for item in items if item.text == default.text]:
            item.text = remove_invalid_characters(text)

    def create_structure(self, name: str, *member_prefixes: str) -> etree._Element:
        """Replace property `name` with an empty structure that declares `member_prefixes`."""
        self.delete_property(name)
        element = self._create_property(name, *member_prefixes)
        element.set(f"{{{RDF}}}parseType", "Resource")
        return element

    def delete_property(self, name: str) -> None:
        for element in self._pop_attributes_and_get_elements(name):
            remove_element(element)

    def to_bytes(self, padding: int = 0) -> bytes:
        """Serialize as UTF-8, the only encoding that every program reads, plus `padding` spaces."""
        root = self._tree.getroot()
        nodes = [*reversed([*root.itersiblings(preceding=True)]), root, *root.itersiblings()]
        parts = [etree.tostring(node, encoding="utf-8", with_tail=False) for node in nodes]
        # The xpacket wrapper declares the encoding, so the original one may now be wrong.
        body = b"\n".join(part for part in parts if not part.startswith(b"<?xpacket"))
        return b"\n".join([_PACKET_HEADER, body, b" " * padding + _PACKET_TRAILER])

    def get_descriptions(self) -> list[etree._Element]:
        """Return the top-level nodes. Regions and histories nest properties of the same names."""
        return list(self.rdf.iterchildren(etree.Element))

    def _pop_attributes_and_get_elements(self, name: str) -> list[etree._Element]:
        """Delete the attribute forms of property `name`, and return its element forms."""
        tags = get_qualified_names(name)
        elements: list[etree._Element] = []
        for description in self.get_descriptions():
            for tag in tags:
                description.attrib.pop(tag, None)
            elements += description.iterchildren(*tags)
        return elements

    def _get_single_element(self, name: str) -> etree._Element:
        """Return the element of property `name`, creating it or deleting its duplicates."""
        elements = self._pop_attributes_and_get_elements(name)
        for duplicate in elements[1:]:
            remove_element(duplicate)
        return elements[0] if elements else self._create_property(name)

    def _create_property(self, name: str, *other_prefixes: str) -> etree._Element:
        if not self.get_descriptions():
            etree.SubElement(self.rdf, f"{{{RDF}}}Description", {f"{{{RDF}}}about": ""})
        description = self.get_descriptions()[0]
        if len(description):
            description[-1].tail = "\n   "
        else:
            description.text = "\n   "
        new_namespaces = {
            prefix: NAMESPACES[prefix]
            for prefix in (name.partition(":")[0], *other_prefixes)
            if NAMESPACES[prefix] not in description.nsmap.values()
        }
        element = etree.SubElement(description, qualify_name(name), nsmap=new_namespaces)
        element.tail = "\n  "
        return element


@cache
def qualify_name(name: str) -> str:
    """Return `prefix:name` in lxml's `{namespace}name` notation."""
    prefix, _, local_name = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local_name}"


@cache
def get_qualified_names(name: str) -> tuple[str, ...]:
    """Return `qualify_name(name)`, then the same in any alternative spelling of its namespace."""
    prefix, _, local_name = name.partition(":")
    if alternative := _ALTERNATIVE_NAMESPACES.get(prefix):
        return qualify_name(name), f"{{{alternative}}}{local_name}"
    return (qualify_name(name),)


def get_item_texts(element: etree._Element) -> list[str]:
    """Return the text of each array item of the property `element`, or its own text."""
    items = [item for child in element for item in child.iterchildren(f"{{{RDF}}}li")] or [element]
    return [
        "".join(item.itertext(etree.Element)) if len(item) else item.text or "" for item in items
    ]


def remove_element(element: etree._Element) -> None:
    """Detach `element`, preserving the indentation of what follows it."""
    if (previous := element.getprevious()) is not None:
        previous.tail = element.tail
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def parse_xml(data: bytes) -> etree._Element:
    """Parse `data` without expanding entities. Raise `etree.XMLSyntaxError`."""
    # An lxml parser is not thread-safe, so each call creates its own.
    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, strip_cdata=False
    )
    return etree.fromstring(data, parser)


def _parse_packet(data: bytes) -> etree._Element:
    try:
        return parse_xml(data)
    except etree.XMLSyntaxError:
        # A program that overwrites a packet with a shorter one may leave the end of the old one.
        for marker in _PACKET_END_MARKERS:
            offset = data.find(marker)
            if offset >= 0 and (b"\0" not in marker or offset % 2 == 0):
                return parse_xml(data[: offset + len(marker)])
        raise
