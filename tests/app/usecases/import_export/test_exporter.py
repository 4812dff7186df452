import os
import sqlite3
import sys
from contextlib import closing

import pytest

from app.files.formats.caption_format import MANIFEST_NAME
from app.usecases.editing.vocabulary import change_tag
from app.usecases.import_export.exporter import export_tags
from app.usecases.library import open_library
from tests.fixtures.tiny_model import save_color_image

FORMATS = ["csv", "jsonl", "sqlite", "coco", "txt"]


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_captions(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_text("utf-8")
        for path in directory.rglob("*.txt")
    }


@pytest.fixture
def output_directory(tmp_path):
    (tmp_path / "output").mkdir()
    return tmp_path / "output"


@pytest.mark.parametrize("format_key", FORMATS)
def test_selection_export_contains_no_other_data_after_a_full_export(
    tagwright, photos, output_directory, format_key
):
    tagwright(
        "edit", photos / "b.png", "--add", "Shared", "--add", "Hidden|Child", "--reject", "Ex"
    )
    tagwright("edit", photos / "Genève/a.jpg", "--add", "Diary")
    with open_library() as library:
        change_tag(library, "Hidden", exported=False)
        change_tag(library, "Ex", exported=False)
    tagwright("edit", photos / "b.png", "--add", "Hidden")
    tagwright("export", output_directory / "tags", "--format", format_key)
    assert b"Diary" in b"".join(read_all_files(output_directory).values())
    tagwright("export", output_directory / "tags", "--format", format_key, "--query", "Shared")
    exported_bytes = b"".join(
        [*read_all_files(output_directory).values(), *map(os.fsencode, output_directory.rglob("*"))]
    )
    assert b"Shared" in exported_bytes and b"Child" in exported_bytes
    for secret in (b"Diary", b"Hidden", b"Gen", b"a.jpg", b"a.txt", b'"Ex"'):
        assert secret not in exported_bytes


@pytest.mark.parametrize("format_key", FORMATS)
def test_cancelled_export_preserves_the_previous_one(
    tagwright, photos, output_directory, format_key, monkeypatch
):
    monkeypatch.setattr("app.usecases.import_export.exporter._BATCH_SIZE", 1)
    tagwright("export", output_directory / "tags", "--format", format_key)
    before = read_all_files(output_directory)
    tagwright("edit", photos / "a.jpg", "--add", "New")
    with open_library() as library:
        for target in ("tags", "other"):
            with closing(
                export_tags(library, output_directory / target, format_key=format_key)
            ) as job:
                assert [next(job).completed for _ in range(3)] == [0, 1, 2]
    assert read_all_files(output_directory) == before
    assert [path.name for path in output_directory.iterdir()] == ["tags"]


def test_export_never_overwrites_a_non_export(tagwright, photos, directories, output_directory):
    for name in ("a.txt", "a.caption", "metadata.jsonl", "a.jpg.xmp"):
        (photos / name).write_text("mine")
    with closing(sqlite3.connect(photos / "digikam4.db")) as other:
        other.execute("CREATE TABLE images (id)")
    targets = [*(path for path in photos.iterdir() if path.is_file()), directories.catalog]
    targets += [directories.data / "catalog.sqlite-wal", directories.vocabulary, photos / "new.jpg"]
    if sys.platform != "win32":
        (output_directory / "photo.csv").symlink_to(photos / "a.jpg")
        (output_directory / "link.sqlite").symlink_to(directories.catalog)
        os.mkfifo(output_directory / "pipe.csv")
        targets += output_directory.iterdir()
    before = read_all_files(photos)
    for target in targets:
        for format_key in ("csv", "jsonl", "sqlite"):
            assert (
                "Nothing was exported"
                in tagwright("export", target, "--format", format_key, code=1).err
            )
    assert read_all_files(photos) == before
    assert len(tagwright("find", "").lines) == 4


def test_invalid_output_path_is_reported(tagwright, photos, output_directory):
    assert "--format" in tagwright("export", output_directory / "tags.xlsx", code=2).err
    assert "does not exist" in tagwright("export", output_directory / "no" / "tags.csv", code=1).err


def test_caption_export_preserves_user_files(tagwright, photos):
    save_color_image(photos / "b.jpg", "blue")
    tagwright("scan")
    (photos / "a.txt").write_text("mine")
    tagwright("edit", photos / "b.jpg", photos / "图片/a.jpg", "--add", "Places|Paris, France")
    tagwright("edit", photos / "b.png", "--add", "One", "--add", "Two")
    assert "a.txt" in tagwright("export", photos, "--format", "txt").err
    assert read_captions(photos) == {
        "a.txt": "mine",
        "b.txt": '"Paris, France"\n',
        "b.png.txt": "One, Two\n",
        "Genève/a.txt": "\n",
        "图片/a.txt": '"Paris, France"\n',
    }

    (photos / "图片/a.txt").write_text("edited")
    tagwright("edit", photos / "Genève/a.jpg", photos / "图片/a.jpg", "--add", "Later")
    tagwright("export", photos, "--format", "txt")
    assert read_captions(photos)["Genève/a.txt"] == "Later\n"
    assert read_captions(photos)["图片/a.txt"] == "edited"

    tagwright("export", photos, "--format", "txt", "--query", "One and not Two")
    assert len(read_captions(photos)) == 5

    (photos / MANIFEST_NAME).write_text("[damaged")
    tagwright("edit", photos / "Genève/a.jpg", "--add", "Last")
    tagwright("export", photos, "--format", "txt")
    assert read_captions(photos)["Genève/a.txt"] == "Later\n"


def test_missing_photo_is_exported_unless_its_path_is_reused(tagwright, photos, read_assignments):
    tagwright("edit", photos / "a.jpg", photos / "b.png", "--add", "Old")
    tagwright("edit", photos / "图片/a.jpg", "--add", "Here")
    (photos / "b.png").unlink()
    save_color_image(photos / "a.jpg", "blue", seed=9, size=(50, 90))
    tagwright("scan")
    assert read_assignments(photos) == {"b.png": {"Old": "user"}, "图片/a.jpg": {"Here": "user"}}
