import shutil
from pathlib import Path

import pytest

from app.usecases.browsing.queries import get_photo_ids_at, get_photo_rows
from app.usecases.browsing.search import find_photo_ids
from app.usecases.culling.trash import plan_trash, trash_photos
from app.usecases.editing.decisions import edit_tags
from app.usecases.editing.metadata import edit_metadata
from app.usecases.library import open_library
from app.usecases.scanning.scanner import scan_library
from engine.events import run_job
from tests.fixtures.images import make_xmp, save_dng, save_image


class TrashFixture:
    """A photo directory, and a trash beside it that refuses the files in `refused_names`."""

    def __init__(self, library, directory):
        self.library, self.refused_names = library, set()
        self.photos, self.trash = directory / "photos", directory / "trash"
        self.trash.mkdir()

    def scan_photos(self):
        run_job(scan_library(self.library, [self.photos]))

    def get_ids(self, *names):
        return get_photo_ids_at(self.library, [self.photos / name for name in names])

    def move_file(self, path):
        if Path(path).name in self.refused_names:
            raise PermissionError(13, "Permission denied")
        shutil.move(path, self.trash)

    def start_job(self, *names):
        plan = plan_trash(self.library, self.get_ids(*names))
        return trash_photos(self.library, plan, self.move_file)

    @property
    def trashed_names(self):
        return sorted(path.name for path in self.trash.iterdir())

    @property
    def listed_names(self):
        rows = get_photo_rows(self.library, find_photo_ids(self.library))
        return sorted(Path(row.path).name for row in rows)


@pytest.fixture
def files(tmp_path):
    with open_library() as library:
        yield TrashFixture(library, tmp_path)


def test_shared_sidecar_goes_with_its_last_photo(files):
    save_image(files.photos / "a.jpg", 1)
    save_image(files.photos / "a.png", 2)
    (files.photos / "a.xmp").write_bytes(make_xmp("Rex"))
    (files.photos / "a.jpg.json").write_text('{"photoTakenTime": {"timestamp": "1500000000"}}')
    files.scan_photos()
    run_job(files.start_job("a.jpg"))
    assert files.trashed_names == ["a.jpg", "a.jpg.json"]
    run_job(files.start_job("a.png"))
    assert files.trashed_names == ["a.jpg", "a.jpg.json", "a.png", "a.xmp"]


def test_refused_file_keeps_its_pair_sidecar_and_row(files):
    save_image(files.photos / "a.jpg", 1, "2024:05:04 12:00:00")
    save_dng(files.photos / "a.dng", 1, "2024:05:04 12:00:00")
    (files.photos / "a.jpg.xmp").write_bytes(make_xmp("Rex"))
    save_image(files.photos / "b.jpg", 2)
    files.scan_photos()
    files.refused_names = {"a.jpg"}
    result = run_job(files.start_job("a.jpg", "b.jpg"))
    assert result.failures == [f"{files.photos / 'a.jpg'}: Permission denied"]
    assert (result.photo_count, files.trashed_names, files.listed_names) == (
        1,
        ["b.jpg"],
        ["a.jpg"],
    )


def test_file_replaced_or_deleted_since_scan_is_skipped(files):
    for seed, name in enumerate(("a.jpg", "b.jpg")):
        save_image(files.photos / name, seed)
    files.scan_photos()
    photo_ids = files.get_ids("a.jpg", "b.jpg")
    save_image(files.photos / "a.jpg", 9, quality=30)
    (files.photos / "b.jpg").unlink()
    plan = plan_trash(files.library, photo_ids)
    assert plan.paths == [] and sorted(line.rpartition(": ")[2] for line in plan.skipped) == [
        "the file has changed since the last scan",
        "the file is missing",
    ]


def test_cancelled_job_removes_only_moved_photos(files):
    for seed, name in enumerate(("a.jpg", "b.jpg")):
        save_image(files.photos / name, seed)
    files.scan_photos()
    job = files.start_job("a.jpg", "b.jpg")
    next(job), next(job)
    job.close()
    assert len(files.trashed_names) == 1
    assert sorted(files.trashed_names + files.listed_names) == ["a.jpg", "b.jpg"]


def test_restored_file_regains_tags_and_rating(files):
    save_image(files.photos / "a.jpg", 1)
    save_image(files.photos / "b.jpg", 2)
    files.scan_photos()
    edit_tags(files.library, files.get_ids("a.jpg"), add=["Rex"])
    edit_metadata(files.library, files.get_ids("a.jpg"), {"rating": 4})
    run_job(files.start_job("a.jpg"))
    files.scan_photos()
    assert find_photo_ids(files.library, "Rex") == []
    shutil.move(files.trash / "a.jpg", files.photos)
    files.scan_photos()
    assert find_photo_ids(files.library, "Rex rating:4") == files.get_ids("a.jpg")
