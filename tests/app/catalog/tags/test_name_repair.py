import pytest

from app.catalog.settings import write_value
from app.catalog.tags.name_resolver import TagNameResolver
from app.catalog.tags.repository import update_tag
from app.usecases.editing import decisions, history, vocabulary
from app.usecases.library import open_library
from engine.models.config import TrainedTag, read_config, write_config
from engine.models.registry import BUILT_IN_MODELS, get_built_in_directory
from tests.fixtures.catalog import open_catalog_fixture

catalog = pytest.fixture(open_catalog_fixture)


def adopt_keyword(catalog, name, parent=None, **fields):
    """Change the built-in tag `name` as release 0.1.0 did for a keyword."""
    tag_id = catalog.get_tag_id(name)
    with catalog.library.catalog.write() as connection:
        if parent:
            parent_id = TagNameResolver(connection).resolve_typed_name(parent)
            fields |= {"parent_id": parent_id, "parent_pinned": True}
        update_tag(connection, tag_id, name_pinned=True, user_defined=True, **fields)


def run_repair(catalog, directories):
    with catalog.library.catalog.write() as connection:
        write_value(connection, "name_repair_due", True)
        write_value(connection, "vocabulary", None)
    open_library(directories).close()


def test_moved_built_in_tag_is_separated(catalog, directories, caplog):
    catalog.add_photo("animal", {"Dog": 0.9})
    adopt_keyword(catalog, "Dog", parent="Bands")
    catalog.add_photo("keyword", keywords=["Bands|Dog"])
    decisions.edit_tags(catalog.library, [catalog.add_photo("decided")], add=["Bands|Dog"])
    run_repair(catalog, directories)
    assert sorted(catalog.find_names("Bands").split()) == ["decided", "keyword"]
    assert catalog.find_names("Animals|Dog") == "animal"
    assert catalog.get_tag_path("Poodle") == catalog.get_tag_path("Pooch") + "|Poodle"
    assert not catalog.tree.resolve_tag("Bands|Dog").suggestable
    assert "Bands|Dog" in caplog.text
    history.undo_edit(catalog.library)
    assert catalog.find_names("Bands") == "keyword"


def test_respelled_built_in_tag_is_separated(catalog, directories):
    catalog.add_photo("suggested", {"Beach": 0.9})
    adopt_keyword(catalog, "Beach", synonyms=["Beach"])
    with catalog.library.catalog.write() as connection:
        update_tag(connection, catalog.get_tag_id("Beach"), name="Seaside")
    catalog.add_photo("keyword", keywords=["Seaside"])
    run_repair(catalog, directories)
    assert (catalog.find_names("Beach"), catalog.find_names("Seaside")) == ("suggested", "keyword")


def test_deliberate_and_compatible_changes_are_kept(catalog, directories):
    vocabulary.rename_tag(catalog.library, "Cat", "Bands|Cat")
    vocabulary.rename_tag(catalog.library, "Beach", "Seaside")
    adopt_keyword(catalog, "Poodle", parent="Dogs")
    tags_before = set(catalog.tree)
    run_repair(catalog, directories)
    assert set(catalog.tree) == tags_before


def test_trained_model_follows_user_tag(catalog, directories):
    adopt_keyword(catalog, "Cat", parent="People")
    config = read_config(get_built_in_directory(next(iter(BUILT_IN_MODELS))))
    (model_directory := directories.models / "family").mkdir(parents=True)
    trained_tags = (TrainedTag(key="cat", name="People|Cat"), *config.tags[1:])
    write_config(model_directory, config.model_copy(update={"tags": trained_tags}))
    run_repair(catalog, directories)
    user_tag = catalog.tree.resolve_tag("People|Cat")
    assert read_config(model_directory).tags[0].key == user_tag.key == "|people|cat"
    assert user_tag.suggestable
