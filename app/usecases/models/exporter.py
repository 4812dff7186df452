"""Writes a trained model to one archive, without the names that are not for export."""

import zipfile
from pathlib import Path

from app.catalog.tags.repository import load_tree
from app.catalog.tags.tree import TagTree, casefold_path
from app.files.formats.output_validation import ForceRequiredError, validate_output_path
from app.usecases.library import Library
from app.usecases.models.management import replace_trained_tags
from app.usecases.models.store import open_model
from engine.errors import TagwrightError
from engine.models.archive import MODEL_SUFFIX, pack_model
from engine.models.config import CONFIG_FILE, ModelConfig, TrainedTag
from engine.models.registry import BUILT_IN_MODELS
from engine.system.atomic_write import replace_atomically
from engine.vocabulary import casefold_name


def export_model(library: Library, name: str, output_path: Path, force: bool = False) -> Path:
    """Write the model to `output_path`, a file or a directory, and return the archive's path.

    `force` is required to replace another kind of file, or if the model learned a no-export tag.
    """
    model = open_model(library, name)
    if model.name in BUILT_IN_MODELS:
        raise TagwrightError(f"'{model.name}' is built in, so every installation already has it.")
    if output_path.is_dir():
        output_path /= model.name + MODEL_SUFFIX
    with library.catalog.read() as connection:
        tree = load_tree(connection)
    tag_ids = (tree.ids_by_key.get(tag.key) for tag in model.config.tags)
    private_paths = [tree.get_path(id_) for id_ in tag_ids if id_ and not tree[id_].exported]
    reasons = []
    if private_paths and not force:
        # The weights recognize the tag's subject, so omitting only its name would not hide it.
        reasons.append(
            "The model would disclose the names, descriptions and appearance of tags that are not "
            f"for export: {'; '.join(private_paths)}."
        )
    try:
        try:
            validate_output_path(output_path, library.directories, _is_archive, force=force)
        except ForceRequiredError as error:
            reasons.append(error.reason)
        if reasons:
            raise ForceRequiredError(" ".join(reasons))
        with replace_atomically(output_path) as temporary_path:
            pack_model(model.directory, temporary_path, _omit_private_levels(model.config, tree))
    except OSError as error:
        raise TagwrightError(f"Cannot write {output_path}: {error.strerror}.") from error
    return output_path


def _omit_private_levels(config: ModelConfig, tree: TagTree) -> ModelConfig:
    """Return `config` with no-export ancestors removed from the names and keys of its tags."""
    private_names = {casefold_name(tag.name) for tag in tree if not tag.exported}
    for path, tag_id in tree.former_names.items():
        if tag_id and not tree[tag_id].exported:
            private_names.add(path.rpartition("|")[2])
    tags: list[TrainedTag] = []
    used_keys = {tag.key for tag in config.tags}
    for tag in config.tags:
        *ancestor_names, leaf_name = tag.name.split("|")
        levels = [name for name in ancestor_names if casefold_name(name) not in private_names]
        levels.append(leaf_name)
        key = tag.key
        if private_names.intersection(key.partition("||")[0].split("|")[:-1]):
            key = base_key = f"|{casefold_path(levels)}"
            if key in used_keys or key in tree.ids_by_key:
                key = f"{base_key}||exported {len(tags)}"
            used_keys.add(key)
        tags.append(tag.model_copy(update={"key": key, "name": "|".join(levels)}))
    return replace_trained_tags(config, tags)


def _is_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return CONFIG_FILE in archive.namelist()
    except zipfile.BadZipFile:
        return False
