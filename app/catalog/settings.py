"""User settings and internal key-value state, stored as JSON in the `settings` table."""

import json
from dataclasses import dataclass, fields
from typing import Any

from sqlalchemy import Connection, select

from app.catalog.database.bulk_sql import insert_rows
from app.catalog.schema import settings
from engine.records import DEFAULT_STRICTNESS, DeviceName


@dataclass(frozen=True, slots=True)
class Settings:
    """The user's settings. The field names are the stored keys."""

    device: DeviceName = "auto"
    #: None until the first tagging run, which selects a model for the hardware.
    model: str | None = None
    strictness: float = DEFAULT_STRICTNESS
    #: The size limit of the feature cache. The default holds about 400,000 photos.
    cache_gb: float = 10.0
    only_own_tags: bool = False
    #: Tagging also finds faces and suggests their names.
    faces: bool = False
    #: The absolute path of the directory with the face models. None selects the published ones.
    face_models: str | None = None


SETTING_NAMES = tuple(field.name for field in fields(Settings))


def read_settings(connection: Connection) -> Settings:
    rows = connection.execute(select(settings).where(settings.c.key.in_(SETTING_NAMES)))
    return Settings(**{key: json.loads(value) for key, value in rows})


def write_settings(connection: Connection, **values: Any) -> None:
    """Store `values`. Raise TypeError if a name is not a field of `Settings`."""
    validated = Settings(**values)
    for name in values:
        write_value(connection, name, getattr(validated, name))


def read_value(connection: Connection, key: str, default: Any = None) -> Any:
    value = connection.scalar(select(settings.c.value).where(settings.c.key == key))
    return default if value is None else json.loads(value)


def write_value(connection: Connection, key: str, value: Any) -> None:
    insert_rows(connection, settings, ("key", "value"), [(key, json.dumps(value))], "REPLACE")
