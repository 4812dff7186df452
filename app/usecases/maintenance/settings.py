"""Reading, validating and changing the settings."""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from app.catalog.change_set import ChangeSet
from app.catalog.settings import Settings, read_settings, write_settings
from app.usecases.library import Library
from engine.errors import TagwrightError
from engine.records import MIN_STRICTNESS, DeviceName
lazy from app.catalog.faces.labeling import clear_labels, update_labels
lazy from app.usecases.people.face_analyzer import check_face_models
lazy from engine.faces.model_files import read_custom_models

_MAX_CACHE_GB = 1e6


def get_settings(library: Library) -> Settings:
    with library.catalog.read() as connection:
        return read_settings(connection)


def change_settings(library: Library, **values: Any) -> ChangeSet:
    """Validate and store `values`, which are fields of `Settings`. `use_model` sets the model."""
    if directory := values.get("face_models"):
        values["face_models"] = str(Path(directory).expanduser().absolute())
        check_face_models(read_custom_models(Path(values["face_models"])))
    with library.catalog.write() as connection:
        old = read_settings(connection)
        new = replace(old, **values)
        if new.device not in get_args(DeviceName):
            raise TagwrightError(f"The device must be one of {', '.join(get_args(DeviceName))}.")
        validate_confidence("strictness", new.strictness)
        if not 0 <= new.cache_gb <= _MAX_CACHE_GB:
            raise TagwrightError("The cache size must be a number of gigabytes, 0 or more.")
        write_settings(connection, **values)
        changes = ChangeSet()
        if old.faces != new.faces:
            changes = update_labels(connection) if new.faces else clear_labels(connection)
    affects_tags = (old.strictness, old.only_own_tags) != (new.strictness, new.only_own_tags)
    return changes | ChangeSet(settings=new != old, all_photos=affects_tags)


def validate_confidence(name: str, value: float) -> None:
    """Raise unless `value`, of the option `name`, is in the range of stored scores."""
    if not MIN_STRICTNESS <= value <= 1:
        raise TagwrightError(
            f"The {name} must be from {MIN_STRICTNESS} to 1, not {value:g}. "
            "Suggestions with a lower confidence are not stored."
        )
