"""Reads the keyword fields inside a photo: XMP, IPTC and XPKeywords."""

from app.descriptive import remove_invalid_characters
from app.files.embedding import iptc
from app.files.keywords.fields import (
    IPTC_KEYWORDS,
    MAX_IPTC_KEYWORD_BYTES,
    UNDECLARED_IPTC_KEYWORDS,
    XP_KEYWORDS,
    Fields,
)
from app.files.keywords.xmp_fields import read_xmp_fields
from app.files.xmp.packet import XmpPacket
lazy from engine.decoding.header import PhotoHeader

_XP_KEYWORDS_TAG = 0x9C9E


def read_embedded_fields(packet: XmpPacket | None, header: PhotoHeader) -> Fields:
    """Return the keyword fields of a photo's XMP `packet`, and of the IPTC and EXIF in `header`."""
    fields = read_xmp_fields(packet) if packet else {}

    def add_value(name: str, text: str) -> None:
        if text := remove_invalid_characters(text).strip():
            fields.setdefault(name, []).append(text)

    if header.iptc:
        datasets = [dataset[:2] for dataset in iptc.iter_datasets(iptc.get_block(header.iptc))]
        is_utf8 = (iptc.CHARACTER_SET, iptc.UTF8_ESCAPE) in datasets
        for raw in (value for key, value in datasets if key == iptc.KEYWORDS):
            # IPTC's length limit may cut the last character.
            is_cut = is_utf8 and len(raw) == MAX_IPTC_KEYWORD_BYTES
            text = raw.decode(errors="ignore") if is_cut else iptc.decode_text(raw)
            add_value(IPTC_KEYWORDS if is_utf8 or raw.isascii() else UNDECLARED_IPTC_KEYWORDS, text)
    if isinstance(xp_keywords := header.exif.get(_XP_KEYWORDS_TAG), bytes):
        for keyword in xp_keywords.decode("utf-16-le", "ignore").partition("\0")[0].split(";"):
            add_value(XP_KEYWORDS, keyword)
    return fields
