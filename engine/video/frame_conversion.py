"""Converts a decoded frame to an upright sRGB image with square pixels."""

import struct

from av import VideoFrame, VideoStream
from av.video.reformatter import Colorspace
from PIL import Image

from engine.decoding.decoder import load_normalized

#: The EXIF orientation, by the signs of the display matrix's a, b, c and d.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}
_UNSPECIFIED_COLORSPACE = 2
_MIN_HD_SIDE = 720
#: Anamorphic formats reach 2.7. A ratio beyond this one is corrupt, and is ignored.
_MAX_PIXEL_ASPECT_RATIO = 4


def get_display_size(stream: VideoStream, frame: VideoFrame) -> tuple[int, int]:
    """Return the width and height of `frame` as displayed."""
    width, height = _get_unrotated_size(stream, frame)
    return (width, height) if _get_orientation(frame) < 5 else (height, width)


def convert_frame(
    stream: VideoStream, frame: VideoFrame, min_short_side: int, min_long_side: int
) -> Image.Image:
    """Convert `frame`, scaled down as far as `min_short_side` and `min_long_side` allow."""
    size = _get_unrotated_size(stream, frame)
    scale = min(1, max(min_short_side / min(size), min_long_side / max(size)))
    width, height = (max(1, round(side * scale)) for side in size)
    # Players assume BT.709 for HD video that declares no matrix. FFmpeg assumes BT.601.
    is_untagged_hd = frame.colorspace == _UNSPECIFIED_COLORSPACE and min(size) >= _MIN_HD_SIDE
    image = frame.to_image(
        width=width,
        height=height,
        interpolation="AREA",
        src_colorspace=Colorspace.ITU709 if is_untagged_hd else None,
        threads=1,
    )
    image.info["nclx_profile"] = {
        "color_primaries": frame.color_primaries,
        "transfer_characteristics": frame.color_trc,
        "is_video": True,
    }
    return load_normalized(image, _get_orientation(frame), min(image.size), max(image.size))


def _get_unrotated_size(stream: VideoStream, frame: VideoFrame) -> tuple[int, int]:
    ratio = float(stream.sample_aspect_ratio or stream.cctx.sample_aspect_ratio or 1)
    if not 1 / _MAX_PIXEL_ASPECT_RATIO <= ratio <= _MAX_PIXEL_ASPECT_RATIO:
        ratio = 1
    return max(1, round(frame.width * ratio)), frame.height


def _get_orientation(frame: VideoFrame) -> int:
    """Return the EXIF orientation. `frame.rotation` would omit a reflection."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    threshold = max(map(abs, (a, b, c, d))) / 4
    a, b, c, d = ((value > threshold) - (value < -threshold) for value in (a, b, c, d))
    return _ORIENTATIONS.get((a, b, c, d), 1)
