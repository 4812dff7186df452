"""The one-time repair of tag names in a catalog of release 0.1.0, and of the models that use it."""

import logging

from sqlalchemy import Connection

from app.catalog.tags.name_repair import separate_user_tags
from app.catalog.tags.repository import load_tree, update_tag
from app.directories import AppDirectories
from engine.errors import TagwrightError
from engine.vocabulary import VocabularyEntry
lazy from app.usecases.models.management import replace_trained_tags
lazy from app.usecases.models.store import list_model_directories
lazy from engine.models.config import read_config, write_config
lazy from engine.models.registry import BUILT_IN_MODELS

logger = logging.getLogger(__name__)


def repair_tag_names(
    connection: Connection, directories: AppDirectories, entries: list[VocabularyEntry]
) -> None:
    """Run `separate_user_tags`, and give the user's tags what the user's models learned."""
    if not (user_tags := separate_user_tags(connection, entries)):
        return
    # The new keys are deterministic, so a model rekeyed before a crash stays valid for the retry.
    trained_keys: set[str] = set()
    for name, directory in list_model_directories(directories).items():
        if name in BUILT_IN_MODELS:
            continue
        try:
            config = read_config(directory)
        except TagwrightError:
            continue  # `models list` reports a damaged model.
        trained_tags = [
            tag.model_copy(update={"key": user_tags[tag.key].key}) if tag.key in user_tags else tag
            for tag in config.tags
        ]
        trained_keys.update(tag.key for tag in trained_tags)
        if (rekeyed_config := replace_trained_tags(config, trained_tags)) is not config:
            write_config(directory, rekeyed_config)
    for tag in user_tags.values():
        if tag.key in trained_keys:
            update_tag(connection, tag.id, suggestable=True)
    tree = load_tree(connection)
    logger.warning(
        "These tags are now separate from the built-in tags that they had replaced: %s. To join "
        "two again, merge the built-in tag into yours.",
        "; ".join(sorted(tree.get_path(tag.id) for tag in user_tags.values())),
        extra={"tell_user": True},
    )
