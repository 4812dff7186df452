"""Rectangles in an upright photo, as fractions of its sides, and their stored form."""

from typing import NamedTuple, Self

#: A packed box has its left, top, right and bottom in this many bits each, so JSON holds it.
COORDINATE_BITS = 15
COORDINATE_SCALE = (1 << COORDINATE_BITS) - 1
#: Boxes with this intersection over union are one face. Some programs include the whole head.
MIN_OVERLAP = 0.2

# For each EXIF orientation: swap the axes, then mirror horizontally, then mirror vertically.
_ORIENTATION_STEPS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def unpack(cls, packed: int) -> Self:
        shifts = range(0, 4 * COORDINATE_BITS, COORDINATE_BITS)
        return cls(*((packed >> shift & COORDINATE_SCALE) / COORDINATE_SCALE for shift in shifts))

    def pack(self) -> int:
        """Return the box, clipped to the photo, as one integer."""
        return sum(
            round(min(max(value, 0), 1) * COORDINATE_SCALE) << index * COORDINATE_BITS
            for index, value in enumerate(self)
        )

    @property
    def width(self) -> float:
        return max(self.right - self.left, 0)

    @property
    def height(self) -> float:
        return max(self.bottom - self.top, 0)

    @property
    def area(self) -> float:
        return self.width * self.height

    def compute_overlap(self, other: Box) -> float:
        """Return the intersection over union."""
        shared_area = Box(
            max(self.left, other.left),
            max(self.top, other.top),
            min(self.right, other.right),
            min(self.bottom, other.bottom),
        ).area
        return shared_area and shared_area / (self.area + other.area - shared_area)

    def apply_orientation(self, orientation: int) -> Box:
        """Map the box from the stored image to the one that EXIF `orientation` makes of it."""
        left, top, right, bottom = self
        swap_axes, mirror_x, mirror_y = _ORIENTATION_STEPS[orientation]
        if swap_axes:
            left, top, right, bottom = top, left, bottom, right
        if mirror_x:
            left, right = 1 - right, 1 - left
        if mirror_y:
            top, bottom = 1 - bottom, 1 - top
        return Box(left, top, right, bottom)

    def revert_orientation(self, orientation: int) -> Box:
        return self.apply_orientation({6: 8, 8: 6}.get(orientation, orientation))
