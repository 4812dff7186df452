"""The bundled table of places, and lookup by name. resources/places/build.py has the format."""

import json
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from app.catalog.places.records import Place, get_country_keys
from app.query.words import fold_words
from resources import GAZETTEER, GAZETTEER_UNITS_PER_DEGREE


class Gazetteer:
    """Arrays indexed by settlement, and lists of regions and countries."""

    def __init__(self) -> None:
        with np.load(GAZETTEER) as arrays:
            #: [settlements, 2]: latitude and longitude in degrees.
            self.positions: NDArray[np.float64] = arrays["positions"].T / GAZETTEER_UNITS_PER_DEGREE
            self.populations: NDArray[np.int32] = arrays["populations"]
            self.region_indices: NDArray[np.uint16] = arrays["region_indices"]
            self._country_grid: NDArray[np.uint8] = arrays["country_grid"]
            self._names: bytes = b"\n" + arrays["names"].tobytes() + b"\n"
            divisions = json.loads(arrays["divisions"].tobytes())
        # Offsets into one buffer take a fifth of the memory of a list of strings.
        self._name_offsets = np.flatnonzero(np.frombuffer(self._names, np.uint8) == ord("\n"))
        self.countries = [
            Place(country=name.removeprefix("The "), country_code=code)
            for code, name in divisions["countries"]
        ]
        self.regions = [
            self.countries[country_index]._replace(region=name)
            for name, country_index in divisions["regions"]
        ]

    def get_name(self, index: int) -> str:
        return self._names[self._name_offsets[index] + 1 : self._name_offsets[index + 1]].decode()

    def get_settlement(self, index: int) -> Place:
        return self.regions[self.region_indices[index]]._replace(city=self.get_name(index))

    def get_country_at(self, latitude: float, longitude: float) -> Place | None:
        """Return the country at a position, to within about 10 km, or None at sea."""
        row_count, column_count = self._country_grid.shape
        row = min(int((90 - latitude) / 180 * row_count), row_count - 1)
        value = self._country_grid[row, int((longitude + 180) / 360 * column_count) % column_count]
        return self.countries[value - 1] if value else None

    def find_country(self, name_or_code: str) -> Place | None:
        return self._countries_by_key.get(fold_words(name_or_code))

    @cached_property
    def _countries_by_key(self) -> dict[str, Place]:
        return {
            key: country
            for country in self.countries
            for key in (country.country_code.lower(), *get_country_keys(country))
        }

    @cached_property
    def _folded_names(self) -> str:
        """Every settlement's `fold_words` key, each between newlines."""
        return "\n".join(map(fold_words, self._names.decode().split("\n")))

    def find_by_name(self, name: str) -> list[tuple[Place, int]]:
        """Return each settlement, region and country called `name`, with its population."""
        key, names = fold_words(name), self._folded_names
        matches, index, offset = [], 0, 0
        while key and (start := names.find(f"\n{key}\n", offset)) >= 0:
            index += names.count("\n", offset, start + 1)
            offset = start + 1
            matches.append((self.get_settlement(index - 1), int(self.populations[index - 1])))
        populations = np.bincount(self.region_indices, self.populations).astype(int).tolist()
        # A region that is named after its city, such as Berlin, adds nothing to that city.
        matched_regions = {place._replace(city="") for place, _ in matches}
        regions = list(zip(self.regions, populations, strict=True))
        matches += [
            (region, population)
            for region, population in regions
            if key and fold_words(region.region) == key and region not in matched_regions
        ]
        return matches + [
            (country, sum(count for region, count in regions if region.country == country.country))
            for country in self.countries
            if key in get_country_keys(country)
        ]


@cache
def load_gazetteer() -> Gazetteer:
    return Gazetteer()
