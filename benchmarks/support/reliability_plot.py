"""Draws a reliability diagram: precision against confidence."""

from collections.abc import Mapping, Sequence

SIDE, MARGIN = 320, 50
STYLES = ("#1f6feb", "none"), ("#d1661a", "7 3"), ("#2a8a4a", "2 3")


def render_reliability_svg(curves: Mapping[str, Sequence[tuple[float, float]]]) -> str:
    def to_pixels(confidence: float, precision: float) -> tuple[int, int]:
        return round(MARGIN + SIDE * confidence), round(20 + SIDE * (1 - precision))

    def draw_line(
        points: Sequence[tuple[float, float]], color: str, dashes: str, width: int
    ) -> str:
        path = " ".join("{},{}".format(*to_pixels(*point)) for point in points)
        style = f'stroke="{color}" stroke-dasharray="{dashes}" stroke-width="{width}"'
        return f'<polyline points="{path}" fill="none" {style}/>'

    def draw_text(
        label: str, position: tuple[float, float], attributes: str = 'text-anchor="middle"'
    ) -> str:
        x, y = to_pixels(*position)
        return f'<text x="{x}" y="{y}" {attributes}>{label}</text>'

    shapes = [draw_line([(0, 1), (0, 0), (1, 0)], "#444", "none", 1)]
    shapes.append(draw_line([(0, 0), (1, 1)], "#bbb", "none", 1))
    for tick in (0, 0.25, 0.5, 0.75, 1):
        shapes += [
            draw_text(f"{tick:g}", (tick, -0.05)),
            draw_text(f"{tick:.0%}", (-0.07, tick - 0.01)),
        ]
    shapes += [draw_text("Confidence", (0.5, -0.11)), draw_text("Right", (0.08, 1))]
    for index, ((title, points), style) in enumerate(zip(curves.items(), STYLES, strict=True)):
        height = 0.22 - 0.07 * index
        shapes += [
            draw_line(points, *style, 2),
            draw_line([(0.55, height), (0.65, height)], *style, 2),
        ]
        shapes.append(draw_text(title, (0.68, height - 0.012), ""))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="390" height="390" font-size="12" '
        'font-family="sans-serif">\n<rect width="390" height="390" fill="white"/>\n'
        + "\n".join(shapes)
        + "\n</svg>\n"
    )
