"""Determines which keywords each stored value stands for.

A value's meaning depends on the other fields: `Paris` in `dc:subject` is the keyword
`Places|Paris` if a path field has that, and `AC/DC` in `digiKam:TagsList` may be one name.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from app.files.keywords.fields import (
    CONFIRMED,
    HIERARCHICAL,
    IPTC_KEYWORDS,
    LONG_CARRIER,
    MAX_IPTC_KEYWORD_BYTES,
    PATH_SEPARATORS,
    PERSON_FIELDS,
    SUBJECT,
    SUGGESTED,
    SUGGESTED_SCORES,
    SUGGESTION_ROOT,
    TAGS_LIST,
    UNDECLARED_IPTC_KEYWORDS,
    WINDOWS_KEYWORDS,
    XP_KEYWORDS,
    Fields,
    Keyword,
    get_keyword_key,
    remove_duplicates,
    split_levels,
)
from engine.faces.records import PEOPLE_ROOT
from engine.records import DEFAULT_STRICTNESS


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A suggestion that Tagwright wrote: the tag path `levels`, under the levels of `root`."""

    root: Keyword
    levels: Keyword
    score: float

    @property
    def path(self) -> Keyword:
        return self.root + self.levels


@dataclass(slots=True)
class CarrierKeywords:
    """The interpretation of one carrier's fields."""

    #: By field name and stored value, the user's keywords that the value stands for. There are
    #: none for a suggestion, an ancestor in a flat field, or a lossy copy of another value.
    values: dict[str, dict[str, list[Keyword]]] = field(default_factory=dict)
    #: By field name and stored value, the path that each value of a path field spells.
    paths: dict[str, dict[str, Keyword]] = field(default_factory=dict)
    #: By the "/"-separated key of its path, since a copy may be in a field that splits at "/".
    suggestions: dict[str, Suggestion] = field(default_factory=dict)

    def get_keywords(self, *field_names: str) -> list[Keyword]:
        """Return the distinct keywords of `field_names`, or of all fields."""
        return remove_duplicates(
            keyword
            for name in field_names or self.values
            for keywords in self.values.get(name, {}).values()
            for keyword in keywords
        )

    def get_people(self) -> list[Keyword]:
        return self.get_keywords(*PERSON_FIELDS) if self.values.keys() & PERSON_FIELDS else []

    def is_partially_removed(self, path: Keyword) -> bool:
        """Return whether a path field lacks `path`, or there is no path field."""
        key = get_keyword_key(path, "/")
        return not self.paths or any(
            all(get_keyword_key(other, "/") != key for other in paths.values())
            for name, paths in self.paths.items()
            if name in (HIERARCHICAL, TAGS_LIST)
        )


def is_internal_path(path: Keyword) -> bool:
    """Return whether `path` is darktable's own state, which is not a keyword of the user's."""
    return len(path) > 1 and path[0] == "darktable"


def interpret_carriers(carriers: Mapping[str, Fields]) -> dict[str, CarrierKeywords]:
    """Interpret the fields of all `carriers` of one photo file."""
    results = {
        name: CarrierKeywords(paths=_parse_paths(fields), suggestions=_parse_suggestions(fields))
        for name, fields in carriers.items()
    }
    for name, result in results.items():
        if name.startswith(LONG_CARRIER):
            _add_copied_suggestions(result, carriers[name], results.values())
        for field_name, paths in result.paths.items():
            result.values[field_name] = {
                value: [path] if _is_user_path(path, result) else []
                for value, path in paths.items()
            }
    # A person's name is a path under People, unless another field gives it a parent.
    indexes = {name: _PathIndex(result.get_keywords()) for name, result in results.items()}
    for name, fields in carriers.items():
        for field_name in PERSON_FIELDS:
            for value in fields.get(field_name, ()):
                levels = split_levels(value)
                matches = _find_paths(value, indexes[name], indexes.values())
                keywords = [path for path in matches if len(path) > 1] or [(PEOPLE_ROOT, *levels)]
                results[name].values.setdefault(field_name, {})[value] = keywords if levels else []
                indexes[name].add_paths(keywords if levels else [])
    if people := [path for result in results.values() for path in result.get_people()]:
        _replace_flat_names(results, people)
        indexes = {name: _PathIndex(result.get_keywords()) for name, result in results.items()}
    for name, fields in carriers.items():
        _interpret_flat_fields(fields, results[name], indexes[name], list(indexes.values()))
    return results


def _replace_flat_names(results: Mapping[str, CarrierKeywords], people: list[Keyword]) -> None:
    """Make each one-level path that is the name of one of `people` stand for that person.

    Lightroom lists a named face as such a keyword.
    """
    people_by_name = {get_keyword_key(person[-1:]): person for person in people}
    for result in results.values():
        for values in result.values.values():
            for value, paths in values.items():
                values[value] = [people_by_name.get(get_keyword_key(path), path) for path in paths]


class _PathIndex:
    """One carrier's paths, by the flat values that may stand for them."""

    def __init__(self, paths: Iterable[Keyword]) -> None:
        self.paths_by_name: dict[str, list[Keyword]] = defaultdict(list)
        self.ancestor_names: set[str] = set()
        self.add_paths(paths)

    def add_paths(self, paths: Iterable[Keyword]) -> None:
        for path in paths:
            self.paths_by_name[get_keyword_key(path[-1:])].append(path)
            if len(path) > 1:
                self.paths_by_name[get_keyword_key(path, "/")].append(path)
                self.ancestor_names.update(_get_level_keys([path[:-1]]))


def _find_paths(name: str, index: _PathIndex, all_indexes: Iterable[_PathIndex]) -> list[Keyword]:
    """Return the paths that the flat `name` stands for, preferring those of its own carrier."""
    key = get_keyword_key((name,))
    if paths := index.paths_by_name.get(key):
        return paths.copy()
    paths = [path for other in all_indexes for path in other.paths_by_name.get(key, ())]
    flat_paths: list[Keyword] = [path for path in paths if len(path) == 1]
    return flat_paths[:1] or paths


def _interpret_flat_fields(
    fields: Fields, result: CarrierKeywords, index: _PathIndex, all_indexes: list[_PathIndex]
) -> None:
    # darktable and Lightroom copy every level of a path into dc:subject.
    all_paths = [path for paths in result.paths.values() for path in paths.values()]
    all_paths += [suggestion.path for suggestion in result.suggestions.values()]
    level_keys = _get_level_keys(all_paths)

    def interpret_name(name: str) -> list[Keyword]:
        key = get_keyword_key((name,))
        if key in level_keys and key not in index.paths_by_name:
            return []
        if paths := _find_paths(name, index, all_indexes):
            return paths
        if any(key in other.ancestor_names for other in all_indexes):
            return []
        path = split_levels(name)
        return [path] if _is_user_path(path, result) else []

    subjects = fields.get(SUBJECT, [])
    if subjects:
        result.values[SUBJECT] = {value: interpret_name(value) for value in subjects}
    if not fields.keys() & {IPTC_KEYWORDS, UNDECLARED_IPTC_KEYWORDS, XP_KEYWORDS}:
        return
    xmp_paths = [path for name in PATH_SEPARATORS for path in result.paths.get(name, {}).values()]
    xmp_names = [*subjects, *(level for path in xmp_paths for level in path)]
    lossy_copies = _get_lossy_copies(xmp_names)
    for name in (IPTC_KEYWORDS, UNDECLARED_IPTC_KEYWORDS, XP_KEYWORDS):
        # Beside XMP keywords, undeclared IPTC is normally a copy in an unknown code page.
        if name == UNDECLARED_IPTC_KEYWORDS and xmp_names:
            continue
        for value in fields.get(name, ()):
            parts = [value] if value in xmp_names else split_levels(value, ";")
            result.values.setdefault(name, {})[value] = [
                keyword
                for part in parts
                if get_keyword_key((part,)) not in lossy_copies
                for keyword in interpret_name(part)
            ]


def _parse_paths(fields: Fields) -> dict[str, dict[str, Keyword]]:
    """Parse the path fields. A "/" is a separator, unless another field shows it in a name."""
    paths = {
        name: {value: split_levels(value) for value in fields[name]}
        for name, separator in PATH_SEPARATORS.items()
        if separator == "|" and name in fields
    }
    known_paths = {
        get_keyword_key(path, "/"): path for values in paths.values() for path in values.values()
    }
    names_with_slash = [name.strip() for name in fields.get(SUBJECT, ()) if "/" in name]

    def parse_path(value: str, field_name: str) -> Keyword:
        levels = split_levels(value, "/")
        for key in (get_keyword_key((value,)), get_keyword_key(levels, "/")):
            if key in known_paths:
                return known_paths[key]
        text = value.strip()
        # Windows repeats a whole path in dc:subject, and digiKam only its last name.
        searched = f"/{text}" if field_name == TAGS_LIST else text
        leaf = next((name for name in names_with_slash if searched.endswith(f"/{name}")), "")
        path = split_levels("|".join(split_levels(text.removesuffix(leaf), "/")) + "|" + leaf)
        return known_paths.setdefault(get_keyword_key(path, "/"), path)

    for name in (TAGS_LIST, WINDOWS_KEYWORDS):
        if name in fields:
            paths[name] = {value: parse_path(value, name) for value in fields[name]}
    if xp_paths := [value for value in fields.get(XP_KEYWORDS, ()) if "/" in value]:
        leaf_keys = {get_keyword_key(path[-1:]) for path in known_paths.values()}
        paths[XP_KEYWORDS] = {
            value: parse_path(value, XP_KEYWORDS)
            for value in xp_paths
            if get_keyword_key((value,)) not in leaf_keys
        }
    return paths


def _parse_suggestions(fields: Fields) -> dict[str, Suggestion]:
    names, scores = fields.get(SUGGESTED, []), fields.get(SUGGESTED_SCORES, [])
    if len(scores) != len(names):
        scores = [""] * len(names)
    root = split_levels(fields.get(SUGGESTION_ROOT, [""])[0])
    suggestions = {}
    for path, score in zip(map(split_levels, names), scores, strict=True):
        depth = len(root) if path[: len(root)] == root != path else 0
        if path:
            suggestion = Suggestion(path[:depth], path[depth:], _parse_score(score))
            suggestions[get_keyword_key(path, "/")] = suggestion
    return suggestions


def _add_copied_suggestions(
    result: CarrierKeywords, fields: Fields, all_results: Iterable[CarrierKeywords]
) -> None:
    """Add to `result` the other carriers' suggestions that it has and does not confirm.

    darktable and Immich create photo.jpg.xmp from the keywords in the photo or in photo.xmp, and
    drop Tagwright's properties.
    """
    suggestions = [item for other in all_results for item in other.suggestions.items()]
    if not suggestions:
        return
    stored_keys = {
        get_keyword_key(path, "/")
        for name in (HIERARCHICAL, TAGS_LIST)
        for path in result.paths.get(name, {}).values()
    }
    confirmed_keys = {
        get_keyword_key(split_levels(name), "/") for name in fields.get(CONFIRMED, ())
    }
    for key, suggestion in suggestions:
        if key in stored_keys and key not in confirmed_keys:
            result.suggestions.setdefault(key, suggestion)


def _is_user_path(path: Keyword, result: CarrierKeywords) -> bool:
    if not path or is_internal_path(path):
        return False
    return get_keyword_key(path, "/") not in result.suggestions


def _get_level_keys(paths: Iterable[Keyword]) -> set[str]:
    return {get_keyword_key((level,)) for path in paths for level in path}


def _get_lossy_copies(names: list[str]) -> set[str]:
    """Return the keys of `names` as IPTC and XPKeywords damage them: split, cut, or with "?"."""
    copies = [part for name in names for part in name.split(";")]
    for name in names:
        for encoded in (name.encode(), name.encode("ascii", "replace")):
            copies.append(encoded[:MAX_IPTC_KEYWORD_BYTES].decode(errors="ignore"))
    return _get_level_keys([tuple(copies)]) - _get_level_keys([tuple(names)])


def _parse_score(text: str) -> float:
    """Return `text` as a score in [0, 1], or the default threshold if it is invalid."""
    try:
        score = float(text)
    except ValueError:
        return DEFAULT_STRICTNESS
    return score if 0 <= score <= 1 else DEFAULT_STRICTNESS
