"""Renders a tag's heatmap as an overlay that dims the regions with a low score."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage

from app.usecases.library import Library
lazy from app.usecases.tagging.heatmap import locate_tag

MAX_ALPHA = 195
#: The heatmap has only a few cells per side. Upscaling it in steps smooths their edges.
UPSCALE_WIDTHS = (24, 96, 384)


def render_heatmap_overlay(
    library: Library, photo_id: int, tag_id: int, time_ms: int | None = None
) -> QImage:
    """Return a square, translucent image to stretch over the photo.

    Call it on a pool thread, because it waits for the worker process.
    """
    heatmap = locate_tag(library, photo_id, tag_id, time_ms)
    peak = float(heatmap.max())
    # A tag that fills the photo has a flat heatmap. The lower bound avoids amplifying its noise.
    value_range = max(peak - float(heatmap.min()), 0.5 * peak, 1e-6)
    alpha = MAX_ALPHA * ((peak - heatmap) / value_range) ** 2
    side, pixels = len(alpha), alpha.clip(0, MAX_ALPHA).astype("uint8").tobytes()
    image = QImage(pixels, side, side, side, QImage.Format.Format_Alpha8)
    image = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
    for width in UPSCALE_WIDTHS:
        if width > image.width():
            image = image.scaledToWidth(width, Qt.TransformationMode.SmoothTransformation)
    return image
