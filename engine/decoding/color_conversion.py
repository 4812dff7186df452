"""Converts images in any Pillow mode and color profile to 8-bit sRGB."""

import functools
from io import BytesIO

from PIL import Image, ImageChops, ImageCms
lazy import numpy as np

from engine.decoding.color_spaces import ColorSpace, build_srgb_lookup_table

#: Transparency is composited over white, which cut-outs and diagrams are designed for.
BACKGROUND = (255, 255, 255)

# A profile that changes no channel by more than this is treated as sRGB, and is skipped.
_IDENTITY_TOLERANCE = 2


def convert_to_eight_bits(image: Image.Image) -> Image.Image:
    """Return `image` in a mode that Pillow resamples correctly: L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        return _rescale_grayscale(image)
    if image.mode in ("LA", "RGBA", "CMYK"):
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    if image.mode in ("L", "RGB"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def convert_to_srgb(image: Image.Image, profile: bytes | ColorSpace | None) -> Image.Image:
    """Convert the result of `convert_to_eight_bits` to RGB. An invalid `profile` is ignored."""
    alpha = None
    if image.mode in ("LA", "RGBA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode[:-1])
    if isinstance(profile, bytes) and (transform := _build_transform(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    elif isinstance(profile, ColorSpace):
        image = image.filter(build_srgb_lookup_table(profile))
    if alpha:
        image = Image.composite(image, Image.new("RGB", image.size, BACKGROUND), alpha)
    return image


def _rescale_grayscale(image: Image.Image) -> Image.Image:
    """Rescale a high-bit-depth `image` to mode L. Pillow's conversion clips it to mostly white."""
    values = np.asarray(image)
    if image.mode == "F":
        values = np.nan_to_num(values, posinf=0, neginf=0)
    max_value = float(values.max())
    # Instruments store 12 or 14 bits in 16-bit files, and float images mostly range up to 1.
    white_levels = (1, 255, 65535) if image.mode == "F" else (255, 4095, 16383, 65535)
    white_level = next((level for level in white_levels if max_value <= level), max_value)
    scaled = values * np.float32(255 / white_level)
    scaled += 0.5
    return Image.fromarray(scaled.clip(0, 255, out=scaled).astype(np.uint8))


@functools.lru_cache(maxsize=16)
def _build_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return the transform from `profile` to sRGB, or None if it is invalid or the identity."""
    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(BytesIO(profile)), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except OSError, ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        levels = range(0, 256, 51)
        cube = bytes(v for r in levels for g in levels for b in levels for v in (r, g, b))
        probe = Image.frombytes("RGB", (len(cube) // 3, 1), cube)
        if (
            max(ImageChops.difference(probe, transform.apply(probe)).tobytes())
            <= _IDENTITY_TOLERANCE
        ):
            return None
    return transform
