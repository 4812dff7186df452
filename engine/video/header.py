"""Reads a video's dimensions, duration and metadata into a `PhotoHeader`."""

import re

from engine.decoding.header import PhotoHeader
from engine.video.frame_conversion import get_display_size
from engine.video.reader import VideoReader, open_video
from engine.video.structure import compute_video_hash

#: The key of `PhotoHeader.video_tags` that has an AVCHD camcorder's local time.
CAMCORDER_TIME_KEY = "mdpm_time"
# AVCHD's metadata in the first frame: a count, then 5-byte records. Records 0x18 and 0x19 have the
# time zone and the time, in binary-coded decimal.
_CAMCORDER_TIME = re.compile(rb"MDPM.(?:.{5})*?\x18.(.{3})\x19(.{4})", re.DOTALL)
_CAMCORDER_SEARCH_BYTES = 4096


def read_video_header(path: str) -> PhotoHeader:
    """Read the container's header, and decode one frame. Raise as `open_video` does."""
    with open_video(path) as reader:
        width, height = get_display_size(reader.stream, reader.decode_frame(0))
        tags = {key.lower(): value for key, value in reader.container.metadata.items()}
        if reader.container.format.name == "mpegts":
            tags |= _read_camcorder_time(reader)
        xmp = tags.pop("xmp", "").encode(errors="surrogateescape")
        return PhotoHeader(
            width=width,
            height=height,
            xmp=xmp or None,
            duration=reader.duration_ms / 1000,
            video_tags=tags,
            # Last, because it moves the file position that FFmpeg reads from.
            content_hash=compute_video_hash(reader.file),
        )


def _read_camcorder_time(reader: VideoReader) -> dict[str, str]:
    data = bytes(next(reader.iter_packets(0)))[:_CAMCORDER_SEARCH_BYTES]
    # H.264 inserts a 3 after two zero bytes.
    if match := _CAMCORDER_TIME.search(data.replace(b"\0\0\3", b"\0\0")):
        digits = (match[1] + match[2]).hex()
        return {CAMCORDER_TIME_KEY: f"{digits[:8]}T{digits[8:]}"}
    return {}
