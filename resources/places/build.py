"""Build `gazetteer.npz` from GeoNames and Natural Earth. README.md names the input files.

The arrays are:
- `positions` [2, places]: latitude and longitude in units of 1 / `GAZETTEER_UNITS_PER_DEGREE`.
- `populations`, `region_indices` [places], and `names`, joined by newlines as UTF-8.
- `divisions`: JSON with `regions`, each [name, country index], and `countries`, each [code, name].
- `country_grid` [latitude from 90 down, longitude from -180 up]: 1 + country index, 0 at sea.
"""

import argparse
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from resources import GAZETTEER, GAZETTEER_UNITS_PER_DEGREE

CELLS_PER_DEGREE = 10
#: Natural Earth gives these areas no ISO number. The values are GeoNames' codes for them.
_CODE_BY_UNNUMBERED_AREA = {"Kosovo": "XK", "Somaliland": "SO", "N. Cyprus": "CY"}


class Settlement(NamedTuple):
    """The field order sorts neighbors together, which compresses better."""

    country_code: str
    region_code: str
    latitude: float
    longitude: float
    name: str
    population: int


class Country(NamedTuple):
    code: str
    name: str
    number: int


def _read_dump(path: Path) -> list[list[str]]:
    lines = path.read_text(encoding="utf-8-sig").split("\n")
    return [line.split("\t") for line in lines if line and not line.startswith("#")]


def read_settlements(path: Path) -> list[Settlement]:
    if path.suffix == ".json":
        keys = ("countrycode", "admin1code", "latitude", "longitude", "name", "population")
        rows = json.loads(path.read_bytes()).values()
        return [Settlement._make(row[key] for key in keys) for row in rows]
    return [
        Settlement(row[8], row[10], float(row[4]), float(row[5]), row[1], int(row[14]))
        for row in _read_dump(path)
    ]


def read_region_names(path: Path) -> dict[str, str]:
    """Return names by code, such as "FR.11"."""
    if path.suffix == ".json":
        return {row["code"]: row["name"] for row in json.loads(path.read_bytes())}
    return {row[0]: row[1] for row in _read_dump(path)}


def read_countries(path: Path) -> list[Country]:
    if path.suffix == ".json":
        rows = json.loads(path.read_bytes()).values()
        return [Country(row["iso"], row["name"].strip(), row["isonumeric"]) for row in rows]
    return [Country(row[0], row[4].strip(), int(row[2])) for row in _read_dump(path)]


def rasterize_countries(topology: dict[str, Any], countries: list[Country]) -> NDArray[np.uint8]:
    """Return `country_grid` for the TopoJSON `topology`."""
    scale, translation = topology["transform"]["scale"], topology["transform"]["translate"]
    arcs = [np.cumsum(arc, axis=0) * scale + translation for arc in topology["arcs"]]
    value_by_code = {country.code: index + 1 for index, country in enumerate(countries)}
    code_by_number = {country.number: country.code for country in countries}
    outlines = []
    for geometry in topology["objects"]["countries"]["geometries"]:
        if "id" in geometry:
            code = code_by_number.get(int(geometry["id"]))
        else:
            code = _CODE_BY_UNNUMBERED_AREA.get(geometry["properties"]["name"])
        if code not in value_by_code:
            continue
        polygons = geometry["arcs"] if geometry["type"] == "MultiPolygon" else [geometry["arcs"]]
        for ring in (ring for polygon in polygons for ring in polygon[: 2 if code == "AQ" else 1]):
            points = np.concatenate([arcs[i] if i >= 0 else arcs[~i][::-1] for i in ring])
            points[:, 0] = np.unwrap(points[:, 0], period=360)
            if abs(points[0, 0] - points[-1, 0]) > 180:  # Antarctica's coast circles the pole.
                points = np.vstack([points, [points[-1, 0], -90], [points[0, 0], -90]])
            outlines.append((points, value_by_code[code]))
    image = Image.new("L", (360 * CELLS_PER_DEGREE, 180 * CELLS_PER_DEGREE))
    draw = ImageDraw.Draw(image)
    # Holes are ignored, so an enclave must be drawn after the larger country around it.
    for points, value in sorted(outlines, key=lambda item: -np.ptp(item[0], axis=0).prod()):
        for longitude_shift in (-180, 180, 540):
            cells = (points * [1, -1] + [longitude_shift, 90]) * CELLS_PER_DEGREE
            draw.polygon(np.floor(cells).ravel().tolist(), fill=value, outline=value)
    return np.asarray(image)


def write_gazetteer(
    path: Path,
    settlements: list[Settlement],
    region_names: dict[str, str],
    countries: list[Country],
    topology: dict[str, Any],
) -> None:
    settlements = sorted(settlements)
    country_indices = {country.code: index for index, country in enumerate(countries)}
    regions = [
        (
            region_names.get(f"{row.country_code}.{row.region_code}", ""),
            country_indices[row.country_code],
        )
        for row in settlements
    ]
    region_indices = {region: index for index, region in enumerate(dict.fromkeys(regions))}
    divisions = {
        "regions": list(region_indices),
        "countries": [(country.code, country.name) for country in countries],
    }
    degrees = np.array([(row.latitude, row.longitude) for row in settlements]).T
    np.savez_compressed(
        path,
        positions=np.ascontiguousarray(np.rint(degrees * GAZETTEER_UNITS_PER_DEGREE), np.int32),
        populations=np.array([row.population for row in settlements], np.int32),
        region_indices=np.array([region_indices[region] for region in regions], np.uint16),
        names=np.frombuffer("\n".join(row.name for row in settlements).encode(), np.uint8),
        divisions=np.frombuffer(json.dumps(divisions).encode(), np.uint8),
        country_grid=rasterize_countries(topology, countries),
    )


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Build the gazetteer.")
    for name in ("cities", "regions", "countries", "outlines"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--output", type=Path, default=GAZETTEER)
    paths = parser.parse_args(arguments)
    write_gazetteer(
        paths.output,
        read_settlements(paths.cities),
        read_region_names(paths.regions),
        read_countries(paths.countries),
        json.loads(paths.outlines.read_bytes()),
    )


if __name__ == "__main__":
    main()
