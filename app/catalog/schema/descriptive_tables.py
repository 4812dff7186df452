"""The tables of ratings, captions, places and other descriptive metadata."""

from sqlalchemy import (
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
    text,
)

from app.catalog.schema.columns import define_owner_key, metadata

# The state of each file's three-way merge, as JSON. `descriptive.merge` documents the columns.
file_metadata = Table(
    "file_metadata",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("base", Text, nullable=False),
    Column("merged", Text, nullable=False),
)

# The user's ratings, captions and so on. A `value` of "" hides the value in the file.
metadata_decisions = Table(
    "metadata_decisions",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("field", Text, primary_key=True),
    Column("value", Text, nullable=False),
    Column("made_ms", Integer, nullable=False),
    sqlite_with_rowid=False,
)

# The effective values of each primary photo that has any, derived from the two tables above.
photo_metadata = Table(
    "photo_metadata",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("rating", Integer),
    *(Column(name, Text) for name in ("flag", "label", "title", "caption", "camera", "lens")),
    Column("latitude", Float),
    Column("longitude", Float),
    *(Column(name, Text) for name in ("sublocation", "city", "region", "country", "country_code")),
    *(
        Index(f"photo_metadata_by_{name}", name, sqlite_where=text(f"{name} IS NOT NULL"))
        for name in ("rating", "flag", "label", "camera", "lens")
    ),
)

# The distinct places that photos have had. Rows are never deleted, so an undo can refer to them.
# `places.repository` documents `search_key`.
places = Table(
    "places",
    metadata,
    Column("id", Integer, primary_key=True),
    *(
        Column(name, Text, nullable=False)
        for name in ("location", "city", "region", "country", "country_code", "search_key")
    ),
    UniqueConstraint("search_key", "location", "city", "region", "country", "country_code"),
)

# Derived from `photo_metadata` and `metadata_decisions`. `source` is a `PlaceSource`.
photo_places = Table(
    "photo_places",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("place_id", Integer, ForeignKey("places.id")),
    Column("source", Text, nullable=False),
    Index("photo_places_by_place", "place_id"),
)

# The folded words of the title and caption in `photo_metadata`, each between spaces.
caption_words = Table(
    "caption_words",
    metadata,
    define_owner_key("photo_id", "photos.id", primary_key=True),
    Column("words", Text, nullable=False),
)
