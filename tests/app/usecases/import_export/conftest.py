import json

import pytest

from app.catalog.schema import suggestions
from app.catalog.tags.repository import load_tree
from app.usecases.browsing.queries import get_photo_ids_at
from app.usecases.library import open_library
from tests.fixtures.tiny_model import save_color_image


@pytest.fixture
def photos(tmp_path, tagwright):
    """Return a scanned directory in which one file name occurs in several subdirectories."""
    directory = tmp_path / "photos"
    for seed, name in enumerate(["a.jpg", "b.png", "Genève/a.jpg", "图片/a.jpg"]):
        save_color_image(directory / name, "red", seed)
    tagwright("scan", directory)
    return directory


@pytest.fixture
def add_suggestion():
    """Return a function that inserts a suggestion directly, without starting the worker."""

    def insert_suggestion(photo_path, tag_name, score=0.9):
        with open_library() as library:
            [photo_id] = get_photo_ids_at(library, [photo_path])
            with library.catalog.write() as connection:
                tag_id = load_tree(connection).resolve_tag(tag_name).id
                row = {"photo_id": photo_id, "tag_id": tag_id, "score": score}
                connection.execute(suggestions.insert(), row)

    return insert_suggestion


@pytest.fixture
def reset_library(tmp_path_factory, monkeypatch):
    return lambda: monkeypatch.setenv("TAGWRIGHT_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def read_assignments(tagwright, tmp_path):
    """Return a function that gives {relative path: {tag: source or "rejected"}}, from an export."""

    def export_assignments(directory, full_paths=False):
        export_path = tmp_path / "assignments.jsonl"
        tagwright("export", export_path)
        assignments = {}
        for line in export_path.read_bytes().splitlines():
            photo = json.loads(line)
            tags = {tag["name"]: tag["source"] for tag in photo["tags"]}
            tags |= dict.fromkeys(photo["rejected"], "rejected")
            if not full_paths:
                tags = {name.rpartition("|")[2]: source for name, source in tags.items()}
            if tags:
                relative_path = photo["path"].removeprefix(str(directory))[1:].replace("\\", "/")
                assignments[relative_path] = tags
        return assignments

    return export_assignments
