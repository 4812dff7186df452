"""The content hashes by which a semantic search reads the embeddings of particular photos."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from app.catalog.database.bulk_sql import fetch_mapping, is_in
from app.catalog.schema import photos


def sample_content_hashes(connection: Connection, count: int) -> list[str]:
    """Return the `count` lowest content hashes, which are a stable random sample of the photos."""
    query = select(photos.c.content).distinct().order_by(photos.c.content)
    return list(connection.scalars(query.limit(count)))


def get_content_hashes(connection: Connection, photo_ids: Sequence[int]) -> list[str]:
    """Return the content hash of each of `photo_ids`, or "" for a photo that has been removed."""
    query = select(photos.c.id, photos.c.content).where(is_in(photos.c.id, photo_ids))
    hashes_by_id = fetch_mapping(connection, query)
    return [hashes_by_id.get(photo_id, "") for photo_id in photo_ids]
