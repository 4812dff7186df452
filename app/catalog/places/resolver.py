"""Resolve the text of a place correction, such as "Lyon, France", with the gazetteer."""

from app.catalog.places.gazetteer import load_gazetteer
from app.catalog.places.records import Place, get_country_keys
from app.descriptive import normalize_text
from app.query.words import fold_words
from engine.errors import TagwrightError

MAX_PLACE_LENGTH = 500
#: A name means its largest place if that has this many times the people of the next: Paris.
_DOMINANT_POPULATION_RATIO = 5
_MAX_LISTED_COUNT = 6


def find_places(names: list[str]) -> list[tuple[Place, int]]:
    """Return the places called `names[0]` within all the other `names`, most populous first."""
    qualifiers = set(map(fold_words, names[1:]))
    populations: dict[Place, int] = {}
    for place, population in load_gazetteer().find_by_name(names[0]):
        keys = {*map(fold_words, (place.region, place.country_code)), *get_country_keys(place)}
        if qualifiers <= keys:
            populations[place] = max(population, populations.get(place, 0))
    return sorted(populations.items(), key=lambda item: -item[1])


def resolve_place(text: str) -> Place | None:
    """Return the place that `text` names, from the most to the least specific, between commas.

    Leading names that the gazetteer does not have there become the location, as in "Our garden,
    Lyon". "" and "none" give None. Raise `TagwrightError` if `text` is invalid or ambiguous.
    """
    if text.strip().casefold() in ("", "none"):
        return None
    if len(text) > MAX_PLACE_LENGTH:
        raise TagwrightError(f"A place can be at most {MAX_PLACE_LENGTH} characters long.")
    names = [" ".join(name.split()) for name in normalize_text(text).split(",") if fold_words(name)]
    if not names:
        raise TagwrightError(f"'{text}' is not a place. Write a name, such as 'Lyon, France'.")
    for start in range(len(names)):
        if matches := find_places(names[start:]):
            place = _select_match(", ".join(names[start:]), matches)
            return place._replace(location=", ".join(names[:start]))
    return Place(location=", ".join(names))


def _select_match(text: str, matches: list[tuple[Place, int]]) -> Place:
    (place, population), *others = matches
    is_complete = fold_words(text) == fold_words(place.label) and len(place.names) > 1
    if not others or is_complete or population > _DOMINANT_POPULATION_RATIO * others[0][1]:
        return place
    # A country's name, such as Mexico or Luxembourg, means the country unless it is qualified.
    countries = [match for match, _ in matches if len(match.levels) == 1]
    if countries and "," not in text:
        return countries[0]
    labels = "; ".join(f"'{match.label}'" for match, _ in matches[:_MAX_LISTED_COUNT])
    raise TagwrightError(f"'{text}' could be any of {labels}. Add the region or the country.")
