"""Cuts a face out of its photo, for display. Run it in a `ProcessPool`."""

from io import BytesIO

from PIL import Image

from engine.decoding.decoder import open_upright
from engine.faces.boxes import Box

CROP_SIDE = 160
#: The crop's side, relative to the box's longer one. It takes in the hair and the chin.
CONTEXT_FACTOR = 1.4
#: A smaller face is enlarged, because decoding a full photo for it takes too long.
MAX_SOURCE_SIDE = 1920


def decode_face_crop(path: str, packed_box: int) -> bytes:
    """Return a square JPEG of the face, shifted to stay inside the photo."""
    box = Box.unpack(packed_box)
    fraction = CONTEXT_FACTOR * max(min(box.width, box.height), 0.001)
    image = open_upright(path, 1, min(round(CROP_SIDE / fraction), MAX_SOURCE_SIDE))
    width, height = image.size
    side = min(max(CONTEXT_FACTOR * max(box.width * width, box.height * height), 1), width, height)
    left = min(max((box.left + box.right) / 2 * width - side / 2, 0), width - side)
    top = min(max((box.top + box.bottom) / 2 * height - side / 2, 0), height - side)
    region = left, top, min(left + side, width), min(top + side, height)
    encoded = BytesIO()
    crop = image.resize((CROP_SIDE, CROP_SIDE), Image.Resampling.BICUBIC, region)
    crop.save(encoded, "JPEG", quality=85)
    return encoded.getvalue()
