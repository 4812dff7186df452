"""The entries of the People page's list: people, groups of unnamed faces, and the remainder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from app.catalog.faces.records import Face, FaceRef, Person
from app.usecases.formatting import format_count

#: The smaller groups are listed together, and move up as the larger ones get names.
MAX_GROUP_COUNT = 200

type EntryKind = Literal["person", "group", "other", "hidden"]


@dataclass(frozen=True, slots=True)
class PeopleEntry:
    kind: EntryKind
    title: str
    detail: str
    portrait: FaceRef | None = None
    #: Set for a person.
    tag_id: int = 0
    #: Empty for a person and for the hidden faces, which are read on demand.
    faces: Sequence[Face] = ()

    def is_same(self, other: PeopleEntry) -> bool:
        """Return whether `other` is a version of this entry. Groups have no id, so they overlap."""
        if self.kind == other.kind == "group":
            return not set(self.faces).isdisjoint(other.faces)
        return (self.kind, self.tag_id) == (other.kind, other.tag_id)


def build_entries(people: Sequence[Person], groups: Sequence[Sequence[Face]]) -> list[PeopleEntry]:
    """`groups` must be sorted by size, largest first."""
    entries = [
        PeopleEntry("person", person.name, _describe_person(person), person.portrait, person.tag_id)
        for person in people
    ]
    listed = [group for group in groups[:MAX_GROUP_COUNT] if len(group) > 1]
    entries += [
        PeopleEntry("group", "Unnamed", format_count(len(group), "face"), group[0].ref, faces=group)
        for group in listed
    ]
    if others := [face for group in groups[len(listed) :] for face in group]:
        entries.append(
            PeopleEntry("other", "Other faces", format_count(len(others), "face"), faces=others)
        )
    return [*entries, PeopleEntry("hidden", "Hidden faces", "Never matched or grouped")]


def _describe_person(person: Person) -> str:
    text = f"{person.named_count:,} named"
    match_count = person.suggested_count + person.uncertain_count
    return f"{text}, {match_count:,} to check" if match_count else text
