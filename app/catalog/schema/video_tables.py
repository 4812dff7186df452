"""The tables of videos and Live Photos."""

from sqlalchemy import JSON, Column, Float, Integer, Table, Text

from app.catalog.schema.columns import define_owner_key, metadata

# One row per video file, the clips of Live Photos included. `duration` is in seconds.
videos = Table(
    "videos",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("duration", Float, nullable=False),
)

# The content identifier that the still and the clip of a Live Photo share.
live_photo_identifiers = Table(
    "live_photo_identifiers",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("identifier", Text, nullable=False, index=True),
)

# The scenes that a video's suggestions were pooled from. `confidences` is keyed by tag key, so it
# needs no update when tags are merged or deleted. `frame_hash` is the key in the feature cache.
video_scenes = Table(
    "video_scenes",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("start_ms", Integer, primary_key=True),
    Column("end_ms", Integer, nullable=False),
    Column("frame_hash", Text, nullable=False),
    Column("confidences", JSON, nullable=False),
)
