"""Color spaces that a file declares without an ICC profile: Adobe RGB, Display P3 and HDR."""

import contextlib
import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from PIL import ExifTags, Image, ImageFilter

from engine.decoding.image_opener import read_exif


class ColorSpace(NamedTuple):
    """Code points of ITU-T H.273, as HEIC and AVIF store them."""

    primaries: int
    transfer: int
    #: Selects the tone curve of HDR video.
    is_video: bool = False


# H.273 has no code point for Adobe RGB's primaries. Transfer 4 is gamma 2.2.
ADOBE_RGB = ColorSpace(-1, 4)
_UNCALIBRATED = 0xFFFF

# Matrices to linear sRGB from linear Adobe RGB, BT.2020 and Display P3, by `primaries`.
_TO_SRGB_MATRICES = {
    -1: ((1.3984, -0.3984, 0.0), (0.0, 1.0, 0.0), (0.0, -0.0429, 1.0429)),
    9: ((1.6605, -0.5876, -0.0728), (-0.1246, 1.1329, -0.0083), (-0.0182, -0.1006, 1.1187)),
    12: ((1.2249, -0.2249, 0.0), (-0.0421, 1.0421, 0.0), (-0.0196, -0.0786, 1.0983)),
}
_IDENTITY_MATRIX = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
# HDR values above this fraction of reference white are compressed into the output range.
_KNEE = 0.6
# Phones expose HDR video up to the peak of 1,000 cd/m², where the knee would clip most highlights.
_VIDEO_GAIN = 1.6
_VIDEO_PEAK = _VIDEO_GAIN * 1000 / 203


def detect_color_space(image: Image.Image) -> ColorSpace | None:
    """Return the color space that `image` declares, or None if it is sRGB or unsupported."""
    if nclx := image.info.get("nclx_profile"):
        space = ColorSpace(
            nclx["color_primaries"], nclx["transfer_characteristics"], "is_video" in nclx
        )
        return (
            space
            if space.primaries in _TO_SRGB_MATRICES or space.transfer in _HDR_TRANSFERS
            else None
        )
    # Cameras declare Adobe RGB only through this pair of tags.
    with contextlib.suppress(Exception):
        exif = read_exif(image)
        if exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ColorSpace) == _UNCALIBRATED:
            index = exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)
            return ADOBE_RGB if index == "R03" else None
    return None


@functools.cache
def build_srgb_lookup_table(space: ColorSpace) -> ImageFilter.Color3DLUT:
    """Return a 3D lookup table from `space` to sRGB, with tone mapping for HDR."""
    linearize = _HDR_TRANSFERS.get(space.transfer) or (
        _decode_gamma if space.transfer == 4 else _decode_srgb
    )
    matrix = _TO_SRGB_MATRICES.get(space.primaries, _IDENTITY_MATRIX)

    def convert_color(red: float, green: float, blue: float) -> tuple[float, ...]:
        r, g, b = linearize(red), linearize(green), linearize(blue)
        channels = [max(0.0, x * r + y * g + z * b) for x, y, z in matrix]
        if space.transfer in _HDR_TRANSFERS and space.is_video:
            channels = _apply_reinhard_curve(channels)
        elif space.transfer in _HDR_TRANSFERS:
            channels = [_compress_highlights(linear) for linear in channels]
        return tuple(_encode_srgb(min(linear, 1)) for linear in channels)

    return ImageFilter.Color3DLUT.generate(25, convert_color)


def _decode_gamma(signal: float) -> float:
    return signal**2.2


def _decode_srgb(signal: float) -> float:
    return signal / 12.92 if signal <= 0.04045 else ((signal + 0.055) / 1.055) ** 2.4


def _encode_srgb(linear: float) -> float:
    return 12.92 * linear if linear <= 0.0031308 else 1.055 * linear ** (1 / 2.4) - 0.055


def _decode_pq(signal: float) -> float:
    """Decode SMPTE ST 2084 to a fraction of reference white, which is 203 cd/m²."""
    power = signal ** (1 / 78.84375)
    ratio = max(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
    return ratio ** (1 / 0.1593017578125) * 10_000 / 203


def _decode_hlg(signal: float) -> float:
    """Decode ITU-R BT.2100 HLG on a 1,000 cd/m² display to a fraction of reference white."""
    if signal <= 0.5:
        scene = signal**2 / 3
    else:
        scene = (math.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return scene**1.2 * 1000 / 203


def _compress_highlights(linear: float) -> float:
    if linear <= _KNEE:
        return linear
    return _KNEE + (1 - _KNEE) * math.tanh((linear - _KNEE) / (1 - _KNEE))


def _apply_reinhard_curve(channels: list[float]) -> list[float]:
    """Map `_VIDEO_PEAK` to white. All `channels` get the scale of the largest, to keep the hue."""
    level = _VIDEO_GAIN * max(channels)
    scale = _VIDEO_GAIN * (1 + level / _VIDEO_PEAK**2) / (1 + level)
    return [scale * linear for linear in channels]


_HDR_TRANSFERS: dict[int, Callable[[float], float]] = {16: _decode_pq, 18: _decode_hlg}
