"""The names of a place, and their source."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from app.query.words import fold_words

#: In order of precedence: a correction, the location names in the file, the file's position.
type PlaceSource = Literal["user", "file", "gps"]

#: Common English names that differ from GeoNames', by country code.
_COUNTRY_ALIASES = {
    "AE": ("uae",),
    "CZ": ("czech republic",),
    "GB": ("uk", "britain", "great britain"),
    "NL": ("holland",),
    "TR": ("turkey", "turkiye"),
    "US": ("usa", "united states of america"),
    "VA": ("vatican", "vatican city"),
}


class Place(NamedTuple):
    """Names from the most to the least specific. An unknown level is ""."""

    #: The nearest named place, if that is not `city`, or a sublocation from a file or the user.
    location: str = ""
    city: str = ""
    region: str = ""
    country: str = ""
    #: ISO 3166-1.
    country_code: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        """The distinct known names, most specific first."""
        return tuple(dict.fromkeys(reversed(self.levels)))

    @property
    def levels(self) -> tuple[str, ...]:
        """The known names from the country down: the path in the places tree."""
        return tuple(filter(fold_words, (self.country, self.region, self.city, self.location)))

    @property
    def label(self) -> str:
        return ", ".join(self.names)


@dataclass(frozen=True, slots=True)
class PhotoPlace:
    #: None if the user removed the place, or if the position is on the open sea.
    place: Place | None
    source: PlaceSource
    #: Latitude and longitude in degrees.
    position: tuple[float, float] | None


def get_country_keys(place: Place) -> set[str]:
    """Return the `fold_words` keys of the names that the country of `place` goes by."""
    return {fold_words(place.country), *_COUNTRY_ALIASES.get(place.country_code, ())} - {""}
