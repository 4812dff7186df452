from io import BytesIO

import pytest
from PIL import Image

from app.gui.grid.jpeg_decoding import decode_jpeg


def test_image_has_the_size_and_colors_of_the_jpeg():
    Image.new("RGB", (33, 17), (200, 40, 10)).save(buffer := BytesIO(), "JPEG", quality=95)
    image = decode_jpeg(buffer.getvalue())
    assert image.size().toTuple() == (33, 17)
    assert image.pixelColor(32, 16).getRgb()[:3] == pytest.approx((200, 40, 10), abs=4)


@pytest.mark.parametrize("data", [None, b"", b"\xff\xd8\xff damaged"])
def test_missing_or_damaged_data_gives_a_null_image(data):
    assert decode_jpeg(data).isNull()
