"""Model directories and names, and the library's active model."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from sqlalchemy import Connection

from app.catalog.settings import read_settings, read_value, write_settings, write_value
from app.directories import AppDirectories
from app.usecases.library import Library
from engine.errors import TagwrightError
from engine.models.config import ModelConfig, read_config, write_config
from engine.models.registry import BUILT_IN_MODELS, DEFAULT_MODEL, get_built_in_directory
from engine.system.temporary_files import create_staging_directory, remove_stale_temporary_files
from engine.vocabulary import casefold_name

MAX_NAME_LENGTH = 60
#: The training mode of a model that was saved without improving on its base model.
COPY_MODE = "copy"
# A model name must be a valid directory name on every operating system.
_NAME_PATTERN = re.compile(r"\w([\w .+-]*\w)?")
_RESERVED_NAME_PATTERN = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_MAX_TRAINING_HOURS = 30 * 24
_HISTORY_KEY = "earlier_models"


@dataclass(frozen=True, slots=True)
class StoredModel:
    name: str
    directory: Path
    config: ModelConfig


def list_model_directories(directories: AppDirectories) -> dict[str, Path]:
    """Return each model's directory by name, with the built-in models first."""
    built_in = {name: get_built_in_directory(name) for name in BUILT_IN_MODELS}
    user_directories = sorted(path for path in directories.models.glob("[!.]*") if path.is_dir())
    return built_in | {path.name: path for path in user_directories}


def find_model(directories: AppDirectories, name: str) -> tuple[str, Path]:
    """Look up `name` case-insensitively, and return the model's stored name and directory."""
    model_directories = list_model_directories(directories)
    for stored_name, directory in model_directories.items():
        if casefold_name(stored_name) == casefold_name(name):
            return stored_name, directory
    raise TagwrightError(
        f"There is no model '{name}'. The models are {', '.join(model_directories)}. "
        "Select one with 'tagwright models use NAME'."
    )


def get_active_model_name(library: Library) -> str:
    with library.catalog.read() as connection:
        return read_settings(connection).model or DEFAULT_MODEL


def open_model(library: Library, name: str | None = None) -> StoredModel:
    """Read the config of the model `name`, or of the active model. Load no weights."""
    name, directory = find_model(library.directories, name or get_active_model_name(library))
    return StoredModel(name, directory, read_config(directory))


def get_model_history(connection: Connection) -> list[str]:
    """Return the names of the previously active models, most recent last."""
    return read_value(connection, _HISTORY_KEY, [])


def set_active_model(connection: Connection, name: str, history: list[str] | None = None) -> None:
    """Activate `name` and store `history`. By default, append the outgoing model to the history."""
    if history is None:
        history = get_model_history(connection)
        if (active_name := read_settings(connection).model or DEFAULT_MODEL) != name:
            history = [*history, active_name]
    write_value(connection, _HISTORY_KEY, history)
    write_settings(connection, model=name)


def validate_new_name(directories: AppDirectories, name: str) -> str:
    """Return `name`. Raise `TagwrightError` if it is invalid or already in use."""
    if (
        len(name) > MAX_NAME_LENGTH
        or not _NAME_PATTERN.fullmatch(name)
        or _RESERVED_NAME_PATTERN.fullmatch(name)
    ):
        raise TagwrightError(
            f"'{name}' is not a valid model name. Use up to {MAX_NAME_LENGTH} letters and digits, "
            "with spaces, dots or dashes between them."
        )
    if casefold_name(name) in map(casefold_name, list_model_directories(directories)):
        is_built_in = casefold_name(name) in BUILT_IN_MODELS
        alternative = "" if is_built_in else ", or remove it with 'tagwright models delete'"
        raise TagwrightError(
            f"There is already a model '{name}'. Choose another name{alternative}."
        )
    return name


def generate_unique_name(directories: AppDirectories, stem: str, numbered: bool = False) -> str:
    """Return a valid, unused name based on `stem`.

    If `numbered` is set or `stem` is unavailable, append a number above the highest one in use.
    """
    stem = "-".join(re.findall(r"\w+", stem))[: MAX_NAME_LENGTH - 10].strip("-") or "model"
    used_names = set(map(casefold_name, list_model_directories(directories)))
    folded_stem = casefold_name(stem)
    if not (numbered or folded_stem in used_names or _RESERVED_NAME_PATTERN.fullmatch(stem)):
        return stem
    suffixes = (name.removeprefix(f"{folded_stem}-") for name in used_names)
    numbers = (int(suffix) for suffix in suffixes if suffix.isdecimal())
    max_number = max(numbers, default=0 if numbered else 1)
    candidates = (f"{stem}-{number}" for number in count(max_number + 1))
    return next(name for name in candidates if casefold_name(name) not in used_names)


@contextmanager
def stage_model(directories: AppDirectories) -> Iterator[Path]:
    """Yield an unused path for a model directory. On exit, delete it unless it was installed."""
    try:
        directories.models.mkdir(parents=True, exist_ok=True)
        remove_stale_temporary_files(directories.models, _MAX_TRAINING_HOURS)
        with create_staging_directory(directories.models) as staging_directory:
            yield staging_directory / "model"
    except OSError as error:
        raise TagwrightError(
            f"Cannot write to {directories.models}: {error.strerror or error}. "
            "Check that the disk is not full. The library's model is unchanged."
        ) from error


def copy_model(model: StoredModel, output_directory: Path) -> None:
    """Copy `model` to `output_directory`, with a new creation time and the mode `COPY_MODE`."""
    output_directory.mkdir()
    for path in model.directory.iterdir():
        # Permissions are not copied, since an installed package may be read-only.
        shutil.copyfile(path, output_directory / path.name)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    update = {"created": now, "training": {"mode": COPY_MODE}}
    write_config(output_directory, model.config.model_copy(update=update))


def install_model(directories: AppDirectories, staged_directory: Path, name: str) -> None:
    """Sync `staged_directory` to disk and rename it atomically, before the catalog refers to it."""
    for path in staged_directory.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    staged_directory.rename(directories.models / validate_new_name(directories, name))
