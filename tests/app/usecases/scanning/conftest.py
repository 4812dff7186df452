import json

import pytest

from app.catalog.assignments.precedence import get_photo_tags
from app.catalog.photos.queries import get_photo_ids_by_path, get_photo_rows
from app.catalog.schema import photos
from app.catalog.tags.repository import load_tree
from app.usecases.editing.decisions import edit_tags
from app.usecases.library import open_library
from app.usecases.scanning import perceptual_hashes, scanner
from engine.events import run_job


class ScanFixture:
    """A library and a photo directory. `fixture / name` is a path in that directory."""

    def __init__(self, library, directory):
        self.library, self.directory = library, directory

    def __truediv__(self, name):
        return self.directory / name

    def scan_paths(self, *paths):
        """Scan `paths`, or the photo directory if there are none."""
        return run_job(scanner.scan_library(self.library, paths or [self.directory]))

    def rescan_library(self):
        return run_job(scanner.scan_library(self.library))

    def get_photo_id(self, name):
        with self.library.catalog.read() as connection:
            return get_photo_ids_by_path(connection, [self / name])[self / name]

    def edit_tags(self, name, *add, **options):
        """Edit the tags of the photo `name` and record its perceptual hash."""
        photo_ids = [self.get_photo_id(name)]
        edit_tags(self.library, photo_ids, add, **options)
        run_job(perceptual_hashes.record_perceptual_hashes(self.library, photo_ids))

    def get_rows(self):
        """Return the rows that the grid lists, which excludes paired RAW files."""
        with self.library.catalog.read() as connection:
            query = photos.select().where(photos.c.primary_id.is_(None)).order_by(photos.c.id)
            return get_photo_rows(connection, list(connection.scalars(query)))

    def get_row(self, name):
        return next(row for row in self.get_rows() if row.id == self.get_photo_id(name))

    def dump_state(self):
        """Return sorted tags by relative path, suffixed with " (missing)" or " (offline)"."""
        rows = self.get_rows()
        with self.library.catalog.read() as connection:
            tree = load_tree(connection)
            tags_by_photo = get_photo_tags(connection, [row.id for row in rows])
        state = {}
        for row in rows:
            name = row.path.replace("\\", "/").removeprefix(self.directory.as_posix() + "/")
            name = name.replace(self.directory.parent.as_posix(), "..")
            name += " (offline)" if row.offline else " (missing)" if row.missing else ""
            assert name not in state
            photo_tags = tags_by_photo[row.id]
            state[name] = sorted(
                [tree.get_path(tag.tag_id) for tag in photo_tags.tags]
                + [f"not {tree[tag_id].name}" for tag_id in photo_tags.rejected]
            )
        return state


@pytest.fixture
def workspace(tmp_path):
    (directory := tmp_path.resolve() / "photos").mkdir()
    with open_library() as library:
        yield ScanFixture(library, directory)


@pytest.fixture(scope="session")
def real_files(shared_data):
    directory = (shared_data / "real-files").resolve()
    return directory, json.loads((directory / "expected.json").read_text("utf-8"))["files"]
