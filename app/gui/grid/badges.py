"""The badges over a thumbnail. To add one, append a function to `BADGE_FACTORIES`."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from app.gui.grid.metadata_loader import GridItem
from app.usecases.browsing.video_scenes import format_duration
from app.usecases.formatting import format_count
from engine.decoding.file_types import is_raw

type Corner = Literal["top_left", "top_right", "bottom_left", "bottom_right"]

#: Badges lie on photos, so their colors do not follow the theme.
BADGE_COLOR, STAR_COLOR, REJECT_COLOR = "#ffffff", "#ffd25e", "#ff8d82"
LABEL_COLORS = {
    "red": "#f0524a",
    "yellow": "#f2c94c",
    "green": "#4fc26b",
    "blue": "#4f95f5",
    "purple": "#b078f0",
    "orange": "#f59442",
    "gray": "#9ea5ae",
    "black": "#000000",
}


class Badge(NamedTuple):
    """`icon`, drawn `icon_count` times, followed by `text`. A tooltip shows `description`."""

    corner: Corner
    description: str
    text: str = ""
    icon: str = ""
    icon_count: int = 1
    color: str = BADGE_COLOR


def _create_flag_badge(item: GridItem) -> Badge | None:
    match item.photo.flag:
        case "pick":
            return Badge("bottom_left", "Pick", icon="flag-fill")
        case "reject":
            return Badge("bottom_left", "Rejected", icon="x-bold", color=REJECT_COLOR)
    return None


def _create_rating_badge(item: GridItem) -> Badge | None:
    if not (rating := item.photo.rating):
        return None
    description = format_count(rating, "star")
    return Badge("bottom_left", description, icon="star-fill", icon_count=rating, color=STAR_COLOR)


def _create_label_badge(item: GridItem) -> Badge | None:
    if not (label := item.photo.label):
        return None
    color = LABEL_COLORS.get(label, BADGE_COLOR)
    return Badge("bottom_left", f"Label: {label}", icon="circle-fill", color=color)


def _create_video_badge(item: GridItem) -> Badge | None:
    if (duration := item.photo.duration) is not None:
        text = format_duration(max(1, round(duration)))
        return Badge("bottom_right", f"Video, {text}", text, icon="play-fill")
    return Badge("bottom_right", "Live Photo", "LIVE") if item.photo.live_clip_path else None


def _create_place_badge(item: GridItem) -> Badge | None:
    return Badge("bottom_right", item.place, icon="map-pin-fill") if item.place else None


def _create_file_badge(item: GridItem) -> Badge | None:
    if item.status_text:
        return Badge("top_right", item.status_text, item.status_text)
    return Badge("top_right", "RAW", "RAW") if is_raw(item.name) else None


def _create_reviewed_badge(item: GridItem) -> Badge | None:
    return Badge("top_right", "Tags checked", icon="checks") if item.photo.reviewed else None


#: Within a corner, earlier badges are nearer to the edge.
BADGE_FACTORIES: list[Callable[[GridItem], Badge | None]] = [
    _create_flag_badge,
    _create_rating_badge,
    _create_label_badge,
    _create_video_badge,
    _create_place_badge,
    _create_file_badge,
    _create_reviewed_badge,
]


def create_badges(item: GridItem) -> list[Badge]:
    return [badge for create_badge in BADGE_FACTORIES if (badge := create_badge(item))]
