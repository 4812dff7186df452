"""The stored place of each photo, derived from its decision, location names and position."""

import json
from collections.abc import Collection, Mapping

from sqlalchemy import Connection, delete, select

from app.catalog.database.bulk_sql import fetch_integers, insert_rows, is_in
from app.catalog.places.records import PhotoPlace, Place, PlaceSource, get_country_keys
from app.catalog.schema import photo_metadata, photo_places, places
from app.descriptive import PhotoMetadata
from app.query.words import fold_words
lazy from app.catalog.places.gazetteer import load_gazetteer
lazy from app.catalog.places.geocoder import geocode_positions

#: The `metadata_decisions.field` of a correction. The value comes from `encode_decision`.
PLACE_FIELD = "place"
_NO_METADATA = PhotoMetadata()

#: A place, and the place at the photo's position, by which a search finds the photo too.
type _PlacePair = tuple[Place, Place | None]


def encode_decision(place: Place | None) -> str:
    return json.dumps(place, ensure_ascii=False) if place else ""


def get_photo_places(connection: Connection, photo_ids: Collection[int]) -> dict[int, PhotoPlace]:
    """Return the places of those of `photo_ids` that have a position, names or a correction."""
    query = (
        select(*photo_places.c["photo_id", "source"], *photo_metadata.c["latitude", "longitude"])
        .add_columns(*places.c[Place._fields])
        .outerjoin_from(photo_places, places)
        .outerjoin(photo_metadata, photo_metadata.c.photo_id == photo_places.c.photo_id)
        .where(is_in(photo_places.c.photo_id, photo_ids))
    )
    return {
        photo_id: PhotoPlace(
            None if names[0] is None else Place._make(names),
            source,
            None if latitude is None else (latitude, longitude),
        )
        for photo_id, source, latitude, longitude, *names in connection.execute(query)
    }


def refresh_places(
    connection: Connection,
    rows: Mapping[int, PhotoMetadata],
    previous_rows: Mapping[int, PhotoMetadata],
    decisions: Mapping[int, Mapping[str, str]],
) -> None:
    """Store the places of the photos in `rows`, each with its `decisions` by field.

    Geocoding loads the gazetteer, so it is skipped for a photo whose location is as in
    `previous_rows`. A photo that is absent from `previous_rows` is new.
    """
    corrections = {
        photo_id: values[PLACE_FIELD]
        for photo_id, values in decisions.items()
        if PLACE_FIELD in values
    }
    was_corrected = select(photo_places.c.photo_id).where(
        is_in(photo_places.c.photo_id, previous_rows), photo_places.c.source == "user"
    )
    outdated_ids = {*corrections, *fetch_integers(connection, was_corrected)} | {
        photo_id
        for photo_id, row in rows.items()
        if _get_location(row) != _get_location(previous_rows.get(photo_id, _NO_METADATA))
    }
    if not outdated_ids:
        return
    results = _derive_places(
        {photo_id: rows[photo_id] for photo_id in outdated_ids - {*corrections}}
    )
    for photo_id, value in corrections.items():
        results[photo_id] = "user", (Place(*json.loads(value)), None) if value else None
    place_ids = _intern_places(connection, {pair for _, pair in results.values() if pair})
    connection.execute(delete(photo_places).where(is_in(photo_places.c.photo_id, outdated_ids)))
    insert_rows(
        connection,
        photo_places,
        ("photo_id", "place_id", "source"),
        (
            (photo_id, place_ids[pair] if pair else None, source)
            for photo_id, (source, pair) in results.items()
        ),
    )


def _get_location(row: PhotoMetadata) -> tuple[object, ...]:
    return row.latitude, row.longitude, *_get_names(row)


def _get_names(row: PhotoMetadata) -> tuple[str | None, ...]:
    return row.sublocation, row.city, row.region, row.country, row.country_code


def _derive_places(
    rows: Mapping[int, PhotoMetadata],
) -> dict[int, tuple[PlaceSource, _PlacePair | None]]:
    """Return the source and the places of each of `rows` that has a position or names."""
    positions = {
        photo_id: (row.latitude, row.longitude)
        for photo_id, row in rows.items()
        if row.latitude is not None and row.longitude is not None
    }
    geocoded_places = geocode_positions(list(positions.values())) if positions else []
    geocoded_by_id = dict(zip(positions, geocoded_places, strict=True))
    results: dict[int, tuple[PlaceSource, _PlacePair | None]] = {}
    for photo_id, row in rows.items():
        geocoded = place = geocoded_by_id.get(photo_id)
        if any(names := _get_names(row)):
            place = _complete_names(Place._make(name or "" for name in names), geocoded)
        if place or photo_id in positions:
            pair = (place, geocoded) if place and (place == geocoded or place.levels) else None
            results[photo_id] = "gps" if place == geocoded else "file", pair
    return results


def _complete_names(names: Place, geocoded: Place | None) -> Place:
    """Fill in the levels that a file's `names` omit, unless `geocoded` is in another country."""
    country = load_gazetteer().find_country(names.country or names.country_code)
    if country:
        names = names._replace(
            country=names.country or country.country,
            country_code=names.country_code or country.country_code,
        )
    if not geocoded or (country and country.country_code != geocoded.country_code):
        return names
    if names.city and names.city != geocoded.city:
        geocoded = geocoded._replace(location="")
    return Place._make(name or fallback for name, fallback in zip(names, geocoded, strict=True))


def _intern_places(connection: Connection, pairs: set[_PlacePair]) -> dict[_PlacePair, int]:
    """Return the row id of each of `pairs`, inserting the new ones."""
    rows = {pair: (*pair[0], _build_search_key(*pair)) for pair in pairs}
    columns = (*Place._fields, "search_key")
    insert_rows(connection, places, columns, rows.values(), "IGNORE")
    query = select(places.c.id, *places.c[columns])
    query = query.where(is_in(places.c.search_key, [row[-1] for row in rows.values()]))
    ids_by_row = {tuple(row): place_id for place_id, *row in connection.execute(query)}
    return {pair: ids_by_row[row] for pair, row in rows.items()}


def _build_search_key(place: Place, geocoded: Place | None) -> str:
    """Return "|level|level|...|#|other name|...|#country code|", with every name folded."""
    levels = [fold_words(name) for name in place.levels]
    other_names = get_country_keys(load_gazetteer().find_country(place.country_code) or place)
    if geocoded:
        other_names |= {*map(fold_words, geocoded.names), *get_country_keys(geocoded)}
    code = fold_words(place.country_code)
    return "|".join(["", *levels, "#", *sorted(other_names - {*levels}), f"#{code}", ""])
