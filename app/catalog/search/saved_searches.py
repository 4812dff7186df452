"""Named searches, stored as query text. Names are case-insensitive."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from app.catalog.schema import saved_searches
from app.catalog.tags.tree import normalize_name
from engine.vocabulary import casefold_name


@dataclass(frozen=True, slots=True)
class SavedSearch:
    name: str
    query: str


def list_saved_searches(connection: Connection) -> list[SavedSearch]:
    rows = connection.execute(select(saved_searches).order_by(saved_searches.c.folded_name))
    return [SavedSearch(row.name, row.query) for row in rows]


def get_saved_query(connection: Connection, name: str) -> str | None:
    has_name = saved_searches.c.folded_name == _compute_key(name)
    return connection.scalar(select(saved_searches.c.query).where(has_name))


def save_search(connection: Connection, name: str, query: str) -> None:
    """Store `query` under `name`, replacing any search with that name."""
    row = {"folded_name": _compute_key(name), "name": normalize_name(name), "query": query}
    connection.execute(insert(saved_searches).prefix_with("OR REPLACE"), row)


def delete_saved_search(connection: Connection, name: str) -> bool:
    """Delete the search called `name`, and return whether it existed."""
    has_name = saved_searches.c.folded_name == _compute_key(name)
    return connection.execute(delete(saved_searches).where(has_name)).rowcount > 0


def _compute_key(name: str) -> str:
    return casefold_name(normalize_name(name))
