"""Decode the cache's JPEGs on pool threads.

Qt's image readers cannot be used there. PySide holds the GIL while they run, and their format
detection takes Qt's connection lock, which the main thread holds while it waits for the GIL.
"""

from io import BytesIO

from PySide6.QtGui import QImage
lazy from PIL import Image


def decode_jpeg(data: bytes | None) -> QImage:
    """Return `data` as an image, which is null if `data` is None or damaged."""
    try:
        image = Image.open(BytesIO(data or b""), formats=["JPEG"]).convert("RGB")
    except OSError:
        return QImage()
    pixels = image.tobytes()  # The QImage refers to this buffer until it is converted.
    borrowed = QImage(pixels, *image.size, 3 * image.width, QImage.Format.Format_RGB888)
    return borrowed.convertToFormat(QImage.Format.Format_RGB32)
