"""List, activate, roll back, import and delete models."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Connection

from app.catalog.change_set import ChangeSet
from app.catalog.database.location import check_not_catalog
from app.catalog.settings import read_settings
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.repository import load_tree, update_tag
from app.catalog.tags.tree import split_tag_path
from app.usecases.library import Library
from app.usecases.models.store import (
    COPY_MODE,
    StoredModel,
    find_model,
    generate_unique_name,
    get_active_model_name,
    get_model_history,
    install_model,
    list_model_directories,
    open_model,
    set_active_model,
    stage_model,
    validate_new_name,
)
from app.worker.protocol import TagPhotos
from engine.errors import TagwrightError
from engine.events import run_job
from engine.models.archive import unpack_model
from engine.models.config import ModelConfig, TrainedTag, read_config, write_config
from engine.models.registry import BUILT_IN_MODELS
from trainer.records import TargetTag


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """`trained_tags` has tag paths. With an `error_message`, only the first four fields are set."""

    name: str
    built_in: bool
    active: bool
    size_bytes: int
    head: str = ""
    backbone: str = ""
    image_size: int = 0
    mode: str | None = None
    based_on: str | None = None
    created: str | None = None
    trained_tags: tuple[str, ...] = ()
    error_message: str | None = None

    @property
    def is_copy(self) -> bool:
        """Whether training improved nothing, and saved the model `based_on` under this name."""
        return self.mode == COPY_MODE


def list_models(library: Library) -> list[ModelInfo]:
    active_name = get_active_model_name(library)
    with library.catalog.read() as connection:
        tree = load_tree(connection)
    models = []
    for name, directory in list_model_directories(library.directories).items():
        info = ModelInfo(
            name=name,
            built_in=name in BUILT_IN_MODELS,
            active=name == active_name,
            size_bytes=sum(path.stat().st_size for path in directory.glob("*")),
        )
        try:
            config = read_config(directory)
        except TagwrightError as error:
            models.append(replace(info, error_message=str(error)))
            continue
        trained_tags = tuple(
            tree.get_path(tree.ids_by_key[tag.key]) if tag.key in tree.ids_by_key else tag.name
            for tag in config.tags
        )
        models.append(
            replace(
                info,
                head=config.head.kind,
                backbone=config.backbone.source,
                image_size=config.backbone.size,
                mode=None if info.built_in else config.training.get("mode"),
                based_on=config.based_on,
                created=config.created,
                trained_tags=trained_tags,
            )
        )
    return models


def use_model(library: Library, name: str) -> ChangeSet:
    """Activate the model `name`. Photos keep their suggestions until they are retagged."""
    model = open_model(library, name)
    with library.catalog.write() as connection:
        set_active_model(connection, model.name)
        return ChangeSet(settings=True) | enable_trained_tags(connection, model)


def enable_trained_tags(connection: Connection, model: StoredModel) -> ChangeSet:
    """Mark the tags that `model` was trained on as suggestable."""
    tree = load_tree(connection)
    tag_ids = {tree.ids_by_key.get(tag.key) for tag in model.config.tags}
    disabled_ids = [tag_id for tag_id in tag_ids if tag_id and not tree[tag_id].suggestable]
    for tag_id in disabled_ids:
        update_tag(connection, tag_id, suggestable=True)
    return ChangeSet(vocabulary=bool(disabled_ids))


def can_roll_back(library: Library) -> bool:
    with library.catalog.read() as connection:
        return bool(_get_rollback_history(library, connection))


def roll_back_model(library: Library) -> str:
    """Activate the previous model and return its name. The caller must retag."""
    with library.catalog.write() as connection:
        if not (history := _get_rollback_history(library, connection)):
            raise TagwrightError("The library has no earlier model to roll back to.")
        previous_name = history.pop()
        set_active_model(connection, previous_name, history)
    return previous_name


def _get_rollback_history(library: Library, connection: Connection) -> list[str]:
    """Return the model history without deleted models, and without the active one at its end."""
    existing_names = list_model_directories(library.directories)
    active_name = read_settings(connection).model
    history = [name for name in get_model_history(connection) if name in existing_names]
    while history and history[-1] == active_name:
        history.pop()
    return history


def delete_model(library: Library, name: str) -> None:
    name, directory = find_model(library.directories, name)
    if name in BUILT_IN_MODELS:
        raise TagwrightError(f"'{name}' is built in, and cannot be deleted.")
    with stage_model(library.directories) as trash_directory, library.catalog.write() as connection:
        if name == (active_name := read_settings(connection).model):
            raise TagwrightError(
                f"'{name}' is the library's model. Select another one first, or roll back."
            )
        if active_name:
            # Otherwise a rollback could activate a later model that reuses this name.
            history = [entry for entry in get_model_history(connection) if entry != name]
            set_active_model(connection, active_name, history)
        directory.rename(trash_directory)


def import_model(library: Library, archive_path: Path, name: str | None = None) -> str:
    """Install `archive_path` without activating it, and return the model's name.

    Blocks until the worker has loaded the model, which validates its weights.
    """
    check_not_catalog(archive_path, library.catalog.path)
    directories = library.directories
    if name:
        validate_new_name(directories, name)
    else:
        name = generate_unique_name(directories, archive_path.stem)
    with stage_model(directories) as staged_directory:
        staged_directory.mkdir()
        config = unpack_model(archive_path, staged_directory)
        request = TagPhotos(staged_directory, "cpu", tags=(), photos=())
        try:
            run_job(library.worker.send_request(request))
        except TagwrightError as error:
            error_message = str(error).replace(str(staged_directory), str(archive_path))
            raise TagwrightError(error_message) from error
        with library.catalog.write() as connection:
            write_config(staged_directory, remap_tag_keys(connection, config))
            install_model(directories, staged_directory, name)
    return name


def remap_tag_keys(
    connection: Connection, config: ModelConfig, extra_tags: Iterable[TargetTag] = ()
) -> ModelConfig:
    """Return `config` with this library's tag keys.

    Each trained tag and each of `extra_tags` is matched by key, then by name, or else created. All
    are marked as user-defined.
    """
    resolver = TagNameResolver(connection)
    names_by_key = {tag.key: tag.name for tag in config.tags}
    names_by_key |= {tag.key: tag.name for tag in extra_tags}
    ids_by_key: dict[str, int] = {}
    for key, name in names_by_key.items():
        if not (tag_id := resolver.tree.ids_by_key.get(key)):
            # The same name under another parent, such as `Rex` for `Pets|Rex`, is the same tag.
            levels = split_tag_path(name)
            matches = resolver.tree.find_candidates(levels, is_keyword=True) or [
                tag for tag in resolver.tree.find_by_name(levels[-1]) if not tag.built_in
            ]
            if len(matches) == 1 and matches[0].id not in ids_by_key.values():
                tag_id = matches[0].id
            else:
                tag_id = resolver.resolve_imported_name(name, full_path=True)
        ids_by_key[key] = tag_id
    for tag_id in ids_by_key.values():
        update_tag(connection, tag_id, user_defined=True)
    remapped_tags, used_keys = [], {tag.key for tag in config.tags}
    for tag in config.tags:
        tag_id = ids_by_key[tag.key]
        local_key = resolver.tree[tag_id].key
        if local_key not in used_keys and resolver.tree.ids_by_key.get(tag.key) != tag_id:
            used_keys.add(local_key)
            tag = tag.model_copy(update={"key": local_key})
        remapped_tags.append(tag)
    return replace_trained_tags(config, remapped_tags)


def replace_trained_tags(config: ModelConfig, tags: Sequence[TrainedTag]) -> ModelConfig:
    """Return `config` with `tags`, and with a new version if they differ from its own."""
    if tuple(tags) == config.tags:
        return config
    version = hashlib.sha256(repr((config.version, tags)).encode()).hexdigest()[:16]
    return config.model_copy(update={"tags": tuple(tags), "version": version})
