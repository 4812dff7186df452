"""Computes the values that a carrier's XMP fields need in order to hold given keywords."""

from collections.abc import Sequence

from app.files.keywords.fields import (
    PATH_SEPARATORS,
    PRIMARY_FIELDS,
    SUBJECT,
    SUGGESTED,
    SUGGESTED_SCORES,
    SUGGESTION_ROOT,
    Fields,
    Keyword,
    get_keyword_key,
    split_levels,
)
from app.files.keywords.interpretation import CarrierKeywords, Suggestion, is_internal_path


def build_fields(
    old_fields: Fields,
    old: CarrierKeywords,
    keywords: Sequence[Keyword],
    suggestions: Sequence[Suggestion] = (),
) -> Fields:
    """Return path, subject and suggestion fields that hold exactly `keywords` and `suggestions`.

    `old` is the interpretation of `old_fields`. The values that stay keep their order and spelling,
    and darktable's internal paths stay.
    """
    paths = [*keywords, *(suggestion.path for suggestion in suggestions)]
    path_keys = set(map(get_keyword_key, paths))
    internal_paths: list[Keyword] = []
    fields: Fields = {}
    for name, separator in PATH_SEPARATORS.items():
        if name not in old_fields and name not in PRIMARY_FIELDS:
            continue
        old_paths = old.paths.get(name, {})
        internal_paths += filter(is_internal_path, old_paths.values())
        # A value may stand for a longer path than it spells, as a face's name does.
        meanings = {
            value: (old.values[name][value] or [path])[0] for value, path in old_paths.items()
        }
        retained = {
            value: path
            for value, path in meanings.items()
            if get_keyword_key(path) in path_keys or is_internal_path(path)
        }
        present_keys = {get_keyword_key(path, separator) for path in retained.values()}
        fields[name] = [value for value in old_fields.get(name, ()) if value in retained]
        for path in paths:
            if (key := get_keyword_key(path, separator)) not in present_keys:
                present_keys.add(key)
                fields[name].append(separator.join(path))
    fields[SUBJECT] = _build_subject(old_fields.get(SUBJECT, []), paths, internal_paths)
    fields[SUGGESTED] = ["|".join(suggestion.path) for suggestion in suggestions]
    fields[SUGGESTED_SCORES] = [f"{suggestion.score:.3f}" for suggestion in suggestions]
    fields[SUGGESTION_ROOT] = ["|".join(item.root) for item in suggestions if item.root][:1]
    return {name: values for name, values in fields.items() if values}


def _build_subject(
    old_values: list[str], paths: list[Keyword], internal_paths: list[Keyword]
) -> list[str]:
    """Return the `old_values` that spell a level of a path or a whole one, plus missing leaves."""

    def get_spellings(path: Keyword) -> set[str]:
        return {get_keyword_key(path[-1:]), get_keyword_key(path), get_keyword_key(path, "/")}

    values = []
    if old_values:
        all_paths = paths + internal_paths
        allowed_keys = {get_keyword_key((level,)) for path in all_paths for level in path}
        allowed_keys.update(*map(get_spellings, all_paths))
        values = [
            value
            for value in old_values
            if get_keyword_key(levels := split_levels(value)) in allowed_keys
            or is_internal_path(levels)
        ]
    present_keys = {get_keyword_key(split_levels(value)) for value in values}
    for path in paths:
        if present_keys.isdisjoint(get_spellings(path)):
            present_keys.add(get_keyword_key(path[-1:]))
            values.append(path[-1])
    return values
