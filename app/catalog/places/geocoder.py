"""Reverse geocoding: from positions to place names, with the bundled gazetteer.

The nearest settlement alone puts the Eiffel Tower in a suburb, and the covering city alone
swallows Versailles, so a result has both.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from app.catalog.places.gazetteer import load_gazetteer
from app.catalog.places.records import Place

EARTH_RADIUS_KM = 6371.0
#: A settlement covers the disk that its population would fill at this density.
PEOPLE_PER_KM2 = 1500
#: A settlement this near names a position on land or water. Territorial waters are 22 km wide.
MAX_NEAR_KM = 25
#: On land, a settlement of the same country this near is the location.
MAX_REMOTE_KM = 100
#: A remote position has a region only if this many of the nearest settlements are all in it.
_REGION_VOTE_COUNT = 3
#: The smallest population of each size class. A class has its own tree and search radius, so that
#: the villages around a position cannot crowd out the city that covers it.
_CLASS_POPULATIONS = (2_000_000, 300_000, 40_000, 5_000)
_CANDIDATES_PER_CLASS = 4


def _convert_to_points(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert degrees [n, 2] to kilometers [n, 3], which have no seam at the date line or poles."""
    latitude, longitude = np.radians(positions).T
    directions = [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude)]
    return EARTH_RADIUS_KM * np.stack([*directions, np.sin(latitude)], axis=1)


class _Geocoder:
    def __init__(self) -> None:
        self._gazetteer = gazetteer = load_gazetteer()
        points, populations = _convert_to_points(gazetteer.positions), gazetteer.populations
        self._radii = np.sqrt(populations / (PEOPLE_PER_KM2 * math.pi))
        self._tree = KDTree(points, balanced_tree=False)
        self._classes = []
        for low, high in zip(_CLASS_POPULATIONS, (math.inf, *_CLASS_POPULATIONS), strict=False):
            indices = np.flatnonzero((populations >= low) & (populations < high))
            self._classes.append((indices, KDTree(points[indices], balanced_tree=False)))

    def geocode(self, positions: Sequence[tuple[float, float]]) -> list[Place | None]:
        points = _convert_to_points(np.array(positions, np.float64))
        distances, nearest_indices = self._tree.query(points)
        city_indices = self._find_covering_cities(points, nearest_indices)
        name_settlement = cache(self._name_settlement)
        return [
            name_settlement(nearest_index, city_index)
            if distance <= MAX_NEAR_KM
            else self._name_remote_position(position, nearest_index, distance)
            for position, distance, nearest_index, city_index in zip(
                positions,
                distances.tolist(),
                nearest_indices.tolist(),
                city_indices.tolist(),
                strict=True,
            )
        ]

    def _find_covering_cities(
        self, points: NDArray[np.float64], nearest_indices: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        """Return for each point the largest settlement that covers it, else the nearest one.

        Only the nearest settlement's region counts, so that Yokohama does not become Tokyo.
        """
        regions = self._gazetteer.region_indices
        city_indices, pending = nearest_indices.copy(), np.arange(len(points))
        for indices, tree in self._classes:
            distances, neighbors = tree.query(
                points[pending],
                _CANDIDATES_PER_CLASS,
                distance_upper_bound=self._radii[indices].max(),
            )
            # An absent neighbor has an infinite distance and an index past the end.
            candidates = indices.take(neighbors, mode="clip")
            covers = distances <= self._radii[candidates]
            covers &= regions[candidates] == regions[nearest_indices[pending], None]
            largest = np.where(covers, self._radii[candidates], -1).argmax(axis=1)
            is_covered = covers.any(axis=1)
            city_indices[pending[is_covered]] = candidates[is_covered, largest[is_covered]]
            pending = pending[~is_covered]
        return city_indices

    def _name_settlement(self, nearest_index: int, city_index: int) -> Place:
        city = self._gazetteer.get_settlement(city_index)
        location = self._gazetteer.get_name(nearest_index)
        return city if location == city.city else city._replace(location=location)

    def _name_remote_position(
        self, position: tuple[float, float], nearest_index: int, distance: float
    ) -> Place | None:
        country = self._gazetteer.get_country_at(*position)
        nearest = self._gazetteer.get_settlement(nearest_index)
        if not country or country.country_code != nearest.country_code or distance > MAX_REMOTE_KM:
            return country
        _, indices = self._tree.query(_convert_to_points(np.array([position])), _REGION_VOTE_COUNT)
        is_unanimous = np.ptp(self._gazetteer.region_indices[indices]) == 0
        return country._replace(
            location=nearest.city, region=nearest.region if is_unanimous else ""
        )


_load_geocoder = cache(_Geocoder)


def geocode_positions(positions: Sequence[tuple[float, float]]) -> list[Place | None]:
    """Return the place at each (latitude, longitude), or None on the open sea."""
    return _load_geocoder().geocode(positions)
