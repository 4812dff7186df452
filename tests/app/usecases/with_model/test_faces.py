"""Tagging with faces on, through the command line, with the real detector."""

import csv
import shutil
import sys

import pytest

from app.catalog.settings import write_settings
from app.usecases.maintenance.settings import change_settings
from app.usecases.people import face_analyzer
from app.usecases.tagging.tag_photos import tag_photos
from engine.events import Notice, run_job
from tests.fixtures.tiny_model import save_color_image


@pytest.fixture
def portraits(shared_data, tmp_path):
    """A directory with `a0.jpg` to `a4.jpg` of one adult, and `b0.jpg` to `b2.jpg` of another."""
    with (shared_data / "faces" / "adults.csv").open() as file:
        rows = list(csv.DictReader(file))
    (directory := tmp_path / "portraits").mkdir()
    for prefix, person, count in (("a", "person-024", 5), ("b", "person-006", 3)):
        paths = [row["path"] for row in rows if row["tags"] == person]
        for index, path in enumerate(paths[:count]):
            shutil.copyfile(shared_data / "faces" / path, directory / f"{prefix}{index}.jpg")
    return directory


def test_faces_share_the_decode_and_two_names_find_the_rest(
    tagwright, tiny_model, shared_data, portraits, tmp_path, monkeypatch
):
    assert "settings --faces" in tagwright("people", "list", code=1).err
    tagwright("settings", "--faces", "--face-models", shared_data / "faces" / "models")
    with monkeypatch.context() as patch:
        patch.delattr(face_analyzer.FaceAnalyzer, "analyze_batch")
        assert "faces in 8 photos" in tagwright("tag", portraits).out
    for name in ("a0.jpg", "a1.jpg"):
        tagwright("people", "name", portraits / name, "Ann")
    assert sorted(tagwright("find", "Ann").lines) == [
        str(portraits / f"a{n}.jpg") for n in range(5)
    ]
    assert tagwright("people", "list").lines[1].split() == ["People|Ann", "2", "3", "0"]
    assert "suggested" in tagwright("people", "faces", portraits / "a2.jpg").lines[1]
    tagwright("people", "reject", portraits / "a2.jpg")
    assert str(portraits / "a2.jpg") not in tagwright("find", "Ann").lines
    tagwright("people", "ignore", portraits / "b0.jpg")
    assert "ignored" in tagwright("people", "faces", portraits / "b0.jpg").lines[1]
    error = tagwright("people", "name", portraits / "b0.jpg", "Bob", "--face", "9", code=1).err
    assert "there is no face 9" in error
    assert "--yes" in tagwright("people", "delete-data", code=1).err
    tagwright("people", "delete-data", "--yes")
    assert len(tagwright("find", "Ann").lines) == 2
    assert "cv2" not in sys.modules


def test_tagged_library_gets_faces_without_the_worker(library, worker, shared_data, portraits):
    assert run_job(tag_photos(library, [portraits])).face_photo_count == 0
    change_settings(library, faces=True, face_models=str(shared_data / "faces" / "models"))
    worker.calls.clear()
    summary = run_job(tag_photos(library))
    assert (summary.tagged_count, summary.face_photo_count, worker.calls) == (0, 8, [])
    assert summary.face_count >= 8
    assert run_job(tag_photos(library)).face_photo_count == 0


@pytest.mark.parametrize(
    ("content", "expected"), [(None, "is missing"), (b"text", "is not a usable face detector")]
)
def test_bad_models_are_refused_and_tagging_goes_on(
    tagwright, library, tmp_path, content, expected
):
    (models := tmp_path / "models").mkdir()
    for name in ("detector.onnx", "embedder.onnx") if content else ():
        (models / name).write_bytes(content)
    expected = f"{models / 'detector.onnx'} {expected}"
    assert expected in tagwright("settings", "--face-models", models, code=1).err
    # The same files, had they been damaged after they were chosen.
    with library.catalog.write() as connection:
        write_settings(connection, faces=True, face_models=str(models))
    save_color_image(tmp_path / "photos" / "red.png", "red", seed=0)
    events = []
    summary = run_job(tag_photos(library, [tmp_path / "photos"]), events.append)
    (notice,) = [event for event in events if isinstance(event, Notice)]
    assert expected in notice.text
    assert (summary.tagged_count, summary.face_photo_count) == (1, 0)
