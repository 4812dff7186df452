"""Each test starts its own worker, because a shared one may have loaded the text tower already."""

import shutil

import pytest

from app.usecases.editing.vocabulary import add_tag
from app.usecases.library import open_library
from app.usecases.tagging.tag_photos import count_stale_photos, tag_photos
from engine.backbones.families import TOKENIZER_FILE
from engine.events import Notice, run_job
from tests.fixtures.tiny_model import save_color_image


@pytest.fixture
def tokenizer_file(tiny_model, home):
    (file,) = (home / "backbones").rglob(TOKENIZER_FILE)
    return file


def test_tagging_continues_without_a_failed_tag_and_retries_it(tokenizer_file, tmp_path, tagwright):
    photo_directory, tokenizer = tmp_path / "photos", tokenizer_file.read_bytes()
    save_color_image(photo_directory / "old.png", "green")
    tokenizer_file.write_text("{")
    with open_library() as library:
        run_job(tag_photos(library, [photo_directory]))
        add_tag(library, "Plum tart")
        (notice,) = (event for event in tag_photos(library) if isinstance(event, Notice))
        assert "'Plum tart': the text tower failed to load" in notice.text

        save_color_image(photo_directory / "new.png", "red")
        result = run_job(tag_photos(library))
        assert (result.tagged_count, result.deferred_count, result.failed_tags) == (
            1,
            0,
            ("Plum tart",),
        )
        assert "Plum tart" in result.format_summary()
        assert tagwright("find", "dog").lines == [str(photo_directory / "new.png")]
        assert run_job(tag_photos(library)).tagged_count == 0

        tokenizer_file.write_bytes(tokenizer)
        result = run_job(tag_photos(library))
        assert (result.tagged_count, result.failed_tags, count_stale_photos(library)) == (2, (), 0)

        # Photos that were scored before the failure keep their scores.
        library.worker.close()
        shutil.rmtree(library.directories.features / "labels")
        tokenizer_file.write_text("{")
        save_color_image(photo_directory / "newest.png", "blue")
        result = run_job(tag_photos(library))
        assert (result.tagged_count, result.deferred_count, count_stale_photos(library)) == (
            1,
            0,
            1,
        )


def test_doctor_names_the_failing_component(tokenizer_file, tagwright):
    tokenizer_file.write_text("{")
    (failure,) = (line for line in tagwright("doctor", code=1).lines if "FAILED" in line)
    assert failure.startswith("Text tower")
