"""The vocabulary's definition of each built-in tag, which the user's edits do not change."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from engine.vocabulary import VocabularyEntry, casefold_name

#: The key in the `settings` table under which `sync_vocabulary` stores the concepts.
CONCEPTS_KEY = "concepts"


class Concept(NamedTuple):
    """One vocabulary entry. All names are casefolded."""

    parent_key: str | None
    synonyms: Sequence[str]
    other_parents: Sequence[str]


type Concepts = Mapping[str, Concept]


def build_concepts(entries: Iterable[VocabularyEntry]) -> Concepts:
    """Return the concept of each of `entries`, by tag key."""
    return {
        entry.spec.key: Concept(
            parent_key=casefold_name(entry.path[-2]) if len(entry.path) > 1 else None,
            synonyms=[casefold_name(name) for name in entry.synonyms],
            other_parents=[casefold_name(name) for name in entry.other_parents],
        )
        for entry in entries
    }


def get_compatible_parent_names(concepts: Concepts, key: str) -> set[str]:
    """Return the casefolded names under which a tag called `key` means that concept."""
    names: set[str] = set()
    concept = concepts.get(key)
    while concept:
        names.update(concept.other_parents)
        if (parent_key := concept.parent_key) is None:
            break
        concept = concepts[parent_key]
        names.update((parent_key, f"{parent_key}s", *concept.synonyms))
    return names


def are_parents_compatible(concepts: Concepts, key: str, parent_names: Iterable[str]) -> bool:
    """Return whether each of `parent_names` contains the concept `key`. True if there is none."""
    return get_compatible_parent_names(concepts, key).issuperset(map(casefold_name, parent_names))
