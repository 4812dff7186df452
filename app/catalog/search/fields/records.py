"""The records that define a search field and an `is:` state."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select

#: Photo ids: a query with one column, or a list.
type PhotoIds = Select[Any] | list[int]


class FieldValue(NamedTuple):
    """A value that the library has for a field, offered as a completion."""

    text: str
    photo_count: int | None = None


def parse_text(operator: str, text: str) -> str:
    return text


@dataclass(frozen=True, slots=True)
class SearchField:
    """The term `name:value`. A `ValueError` from `parse` or `bind` is reported to the user.

    `parse` and `bind` return either a value, which reaches `compile` through a `Filter`, or a
    `Node`, which replaces the term.
    """

    name: str
    help: str
    #: Takes the comparison operator ("" if there is none) and the unquoted text.
    parse: Callable[[str, str], Hashable] = parse_text
    #: Resolves the parsed value against the catalog.
    bind: Callable[[Connection, Any], Hashable] | None = None
    #: Returns the sets of photo ids whose union matches the value. None if the term is replaced
    #: by a node, or if the use case evaluates it with the model.
    compile: Callable[[Connection, Any], Iterable[PhotoIds]] | None = None
    #: Returns the values that complete a prefix.
    complete: Callable[[Connection, str], Iterable[FieldValue]] | None = None
    #: Accepts `<`, `<=`, `>` and `>=`.
    is_comparable: bool = False
    #: Whether the field wins over a tag that is named `name:value`. A new field must not, or it
    #: would change the meaning of existing saved searches.
    is_reserved: bool = False


@dataclass(frozen=True, slots=True)
class SearchState:
    """The term `is:name`. `compile` is as in `SearchField`, without a value."""

    name: str
    help: str
    compile: Callable[[Connection], Iterable[PhotoIds]] | None = None
