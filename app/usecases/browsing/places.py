"""The places of the library's photos, for views."""

from collections.abc import Collection
from dataclasses import dataclass, field

from app.catalog.places import repository
from app.catalog.places.records import PhotoPlace
from app.catalog.search.fields.places import count_photos_by_place
from app.query.nodes import quote_term
from app.query.words import fold_words
from app.usecases.library import Library


@dataclass(slots=True)
class PlaceNode:
    name: str
    #: The search that finds exactly the `photo_count` photos at or under this node.
    query: str
    photo_count: int = 0
    children: list[PlaceNode] = field(default_factory=list)


def get_photo_places(library: Library, photo_ids: Collection[int]) -> dict[int, PhotoPlace]:
    """Return the places of those of `photo_ids` that have a position, names or a correction."""
    with library.catalog.read() as connection:
        return repository.get_photo_places(connection, photo_ids)


def get_place_tree(library: Library) -> list[PlaceNode]:
    """Return the countries, with their regions, cities and locations, each sorted by name."""
    with library.catalog.read() as connection:
        counts = count_photos_by_place(connection)
    root = PlaceNode("", "")
    nodes: dict[tuple[str, ...], PlaceNode] = {(): root}
    rows = [(tuple(map(fold_words, place.levels)), place.levels, count) for place, count in counts]
    for keys, levels, count in sorted(rows):
        for depth, name in enumerate(levels, start=1):
            if keys[:depth] not in nodes:
                path = "".join(level.replace("|", " ") + "|" for level in levels[:depth])
                nodes[keys[:depth]] = PlaceNode(name, f"place:{quote_term(path)}")
                nodes[keys[: depth - 1]].children.append(nodes[keys[:depth]])
            nodes[keys[:depth]].photo_count += count
    return root.children
