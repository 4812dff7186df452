"""Reads everything that a scan stores about a photo. Call this in a `ProcessPool`."""

import contextlib
import os
import re
from collections import defaultdict
from pathlib import Path

from PIL.ExifTags import Base as ExifTag

from app.descriptive import CARRIERS, FileValues, format_time
from app.files.descriptive.header_values import IptcDatasets, read_header_values
from app.files.descriptive.takeout import TakeoutError, read_takeout
from app.files.descriptive.times import parse_name_time
from app.files.descriptive.video_values import (
    get_recorded_time,
    read_live_photo_identifier,
    read_video_values,
)
from app.files.descriptive.xmp_values import read_xmp_values
from app.files.embedding.iptc import get_block, iter_datasets
from app.files.embedding.packet_merge import parse_embedded_packet
from app.files.keywords.embedded_fields import read_embedded_fields
from app.files.keywords.fields import (
    EMBEDDED_CARRIER,
    TAKEOUT_CARRIER,
    TAKEOUT_PEOPLE,
    UNREADABLE_XMP,
    Fields,
)
from app.files.keywords.xmp_fields import read_xmp_fields
from app.files.metadata.records import FileMetadata
from app.files.xmp.packet import XmpError, XmpPacket
from app.files.xmp.sidecar_paths import get_carrier_names
from engine.decoding.errors import TaskFailure
from engine.decoding.file_types import is_cloud_placeholder
from engine.decoding.header import PhotoHeader, read_header

# (record, dataset) numbers.
_IPTC_DATE, _IPTC_TIME = (2, 55), (2, 60)
_DATETIME = re.compile(r"(\d{4})[-:/.]?(\d\d)[-:/.]?(\d\d)(?:[T ](\d\d):?(\d\d)(?::?(\d\d))?)?")


def read_file_metadata(
    path: str, sidecar_names: tuple[str, ...] = (), takeout_name: str | None = None
) -> FileMetadata:
    """Read the photo at `path`, and the `sidecar_names` and `takeout_name` in its directory.

    Raise the errors of `read_header`. Malformed metadata is reported in `warnings` instead.
    """
    header = read_header(path)
    iptc: dict[tuple[int, int], list[bytes]] = defaultdict(list)
    for dataset in iter_datasets(get_block(header.iptc)) if header.iptc else ():
        iptc[dataset.key].append(dataset.value)
    reader = _CarrierReader(path)
    packet = reader.read_photo(header, iptc)
    if sidecar_names:
        for name, carrier in get_carrier_names(sidecar_names, reader.photo_name).items():
            reader.read_sidecar(name, carrier)
    if takeout_name:
        reader.read_takeout_file(takeout_name)
    return FileMetadata(
        content_hash=header.content_hash,
        width=header.width,
        height=header.height,
        capture_time=_get_original_time(header, packet, iptc),
        keywords=reader.keywords,
        values=reader.values,
        warnings=[(name, "; ".join(errors)) for name, errors in reader.errors.items() if errors],
        decode_error=header.error_message,
        duration=header.duration,
        orientation=header.orientation,
        live_photo_identifier=read_live_photo_identifier(header),
    )


class _CarrierReader:
    """Collects the keywords and the descriptive values of each carrier of the photo at `path`."""

    def __init__(self, path: str) -> None:
        # Several times faster than pathlib.
        self._directory, self.photo_name = os.path.split(path)
        self.keywords: dict[str, Fields | None] = {}
        self.values: FileValues = {}
        #: Error messages by file name.
        self.errors: dict[str, list[str]] = defaultdict(list)

    def read_photo(self, header: PhotoHeader, iptc: IptcDatasets) -> XmpPacket | None:
        """Read the photo's header and name. Return its XMP, if it has any that is readable."""
        errors = self.errors[self.photo_name]
        self.values["header"] = (
            read_video_values(header, self.photo_name, errors)
            if header.duration
            else read_header_values(header, iptc, errors)
        )
        if name_time := parse_name_time(self.photo_name):
            self.values["name"] = {"taken/name": name_time}
        try:
            packet = parse_embedded_packet(header)
            self.keywords[EMBEDDED_CARRIER] = read_embedded_fields(packet, header)
        except XmpError as error:
            errors.append(str(error))
            fields = read_embedded_fields(None, header)
            self.keywords[EMBEDDED_CARRIER] = fields | {UNREADABLE_XMP: []}
            return None
        self.values["file"] = read_xmp_values(packet, errors) if packet else {}
        return packet

    def read_sidecar(self, name: str, carrier: str) -> None:
        self.keywords[carrier] = None
        path = Path(self._directory, name)
        try:
            if not is_cloud_placeholder(path.stat()):
                packet = XmpPacket.from_file(path)
                self.keywords[carrier] = read_xmp_fields(packet)
                if carrier in CARRIERS:
                    self.values[carrier] = read_xmp_values(packet, self.errors[name])
        except (XmpError, OSError) as error:
            self.errors[name].append(TaskFailure.from_exception(error).error_message)

    def read_takeout_file(self, name: str) -> None:
        self.keywords[TAKEOUT_CARRIER] = None
        path = Path(self._directory, name)
        # Annotation tools also write IMG.json beside IMG.jpg.
        may_be_unrelated = path.stem.lower() == Path(self.photo_name).stem.lower()
        try:
            if not is_cloud_placeholder(path.stat()):
                record = read_takeout(path, may_be_unrelated=may_be_unrelated)
                self.values["takeout"], self.errors[name] = record.values, record.errors
                self.keywords[TAKEOUT_CARRIER] = (
                    {TAKEOUT_PEOPLE: record.people} if record.people else {}
                )
        except (TakeoutError, OSError) as error:
            self.errors[name].append(TaskFailure.from_exception(error).error_message)


def _get_original_time(
    header: PhotoHeader, packet: XmpPacket | None, iptc: IptcDatasets
) -> str | None:
    """Return the time that identifies the file, to the second.

    Catalogs and exports hold this value and compare it with later readings, so its sources and
    their order must not change. `choose_capture_time` selects the time that users see.
    """
    candidates = [header.exif.get(ExifTag.DateTimeOriginal)]
    if header.video_tags:
        candidates.append(get_recorded_time(header.video_tags))
    if packet:
        candidates += packet.get_values("exif:DateTimeOriginal")
        candidates += packet.get_values("photoshop:DateCreated")
    if iptc:
        candidates.append(b" ".join(iptc.get(_IPTC_DATE, [])[:1] + iptc.get(_IPTC_TIME, [])[:1]))
    candidates.append(header.exif.get(ExifTag.DateTimeDigitized))
    for value in candidates:
        text = value.decode("latin-1") if isinstance(value, bytes) else str(value)
        if match := _DATETIME.match(text.strip()):
            # A camera whose clock was never set writes zeros.
            with contextlib.suppress(ValueError):
                return format_time(list(map(int, match.groups("0"))))
    return None
