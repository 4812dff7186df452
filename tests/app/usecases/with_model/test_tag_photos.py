import shutil
from pathlib import Path

import pytest

from app.catalog.change_set import ChangeSet
from app.catalog.settings import write_settings
from app.files.thumbnail_cache import ThumbnailCache
from app.usecases.browsing.queries import get_photo_ids_at, get_photo_rows
from app.usecases.editing.decisions import edit_tags
from app.usecases.editing.vocabulary import add_tag, move_tag, rename_tag
from app.usecases.models.management import use_model
from app.usecases.models.store import get_active_model_name
from app.usecases.scanning.scanner import scan_library
from app.usecases.tagging import batch_runner
from app.usecases.tagging import tag_photos as tag_photos_module
from app.usecases.tagging.scoring_context import build_scoring_context
from app.usecases.tagging.tag_photos import count_stale_photos, tag_photos
from app.worker.protocol import TagPhotos
from engine.events import Phase, Progress, run_job
from tests.fixtures.tiny_model import save_color_image

RED_STEMS = [f"red{index}" for index in range(8)]


def get_tag_requests(worker):
    return [call for call in worker.calls if isinstance(call, TagPhotos)]


def test_second_run_does_not_use_the_worker(
    tagwright, tiny_model, photo_directory, worker, find_stems
):
    assert "Tagged 32 photos with tiny" in tagwright("tag", photo_directory).out
    assert worker.calls[0] == "start"
    assert set(RED_STEMS) <= set(find_stems("dog"))
    assert not {"green0", "blue0"} & set(find_stems("dog"))

    worker.calls.clear()
    assert "No photo needed tagging" in tagwright("tag", photo_directory).out
    tagwright("tag")
    assert worker.calls == []


def test_tagging_caches_the_thumbnail(library, tagged_directory):
    (row,) = get_photo_rows(library, get_photo_ids_at(library, [tagged_directory / "red0.png"]))
    assert (
        ThumbnailCache(library.directories.thumbnails).get(row.content_hash).startswith(b"\xff\xd8")
    )


def test_path_limits_the_run(library, photo_directory):
    run_job(scan_library(library, [photo_directory]))
    assert run_job(tag_photos(library, [photo_directory / "red0.png"])).tagged_count == 1
    assert count_stale_photos(library) == 31


def test_unreadable_photo_is_reported_once(tagwright, tiny_model, photo_directory, worker):
    jpeg_bytes = save_color_image(photo_directory / "cut.jpg", "red", size=(600, 400)).read_bytes()
    (photo_directory / "cut.jpg").write_bytes(jpeg_bytes[: len(jpeg_bytes) // 2])
    (photo_directory / "text.jpg").write_text("words")
    result = tagwright("tag", photo_directory)
    assert [result.err.count(name) for name in ("cut.jpg", "text.jpg")] == [1, 1]
    assert "Tagged 32 photos" in result.out

    worker.calls.clear()
    assert ".jpg" not in tagwright("tag").err
    assert worker.calls == []


def test_canceled_run_keeps_its_results_and_the_next_resumes(library, photo_directory, monkeypatch):
    monkeypatch.setattr(batch_runner, "PAGE_SIZE", 10)
    job = tag_photos(library, [photo_directory])
    next(
        event
        for event in job
        if isinstance(event, Progress) and event.phase is Phase.TAGGING and event.completed
    )
    job.close()
    stale_count = count_stale_photos(library)
    assert 22 <= stale_count < 32
    assert run_job(tag_photos(library)).tagged_count == stale_count
    assert count_stale_photos(library) == 0


def test_only_a_changed_tag_set_makes_photos_stale(library, tagged_directory):
    rename_tag(library, "Dog", "Hund")
    move_tag(library, "Hund", None)
    edit_tags(library, get_photo_ids_at(library, [tagged_directory / "red0.png"]), add=["Grandma"])
    assert count_stale_photos(library) == 0
    add_tag(library, "Plum tart")
    assert count_stale_photos(library) == 32


def test_offline_photos_are_retagged_from_the_cache(library, tagged_directory, find_stems, worker):
    save_color_image(tagged_directory / "unseen.png", "red", seed=99)
    run_job(scan_library(library))
    tagged_directory.rename(tagged_directory.with_name("unplugged"))
    use_model(library, "tiny-tpoq")
    result = run_job(tag_photos(library))
    assert (result.tagged_count, result.deferred_count, result.unreadable_count) == (32, 1, 0)
    assert {photo.path for request in get_tag_requests(worker) for photo in request.photos} == {
        None
    }

    worker.calls.clear()
    run_job(tag_photos(library))
    assert worker.calls == []


def test_cached_only_opens_no_photo(library, photo_directory, worker):
    run_job(scan_library(library, [photo_directory]))
    assert run_job(tag_photos(library, scan=False, cached_only=True)).deferred_count == 32
    assert worker.calls == []


def test_visible_photos_are_tagged_first_also_after_scrolling(
    library, tagged_directory, monkeypatch
):
    monkeypatch.setattr(batch_runner, "PAGE_SIZE", 4)
    photo_ids = sorted(get_photo_ids_at(library, [tagged_directory]))
    use_model(library, "tiny-tpoq")
    visible_ids, commits = photo_ids[-2:], []
    for event in tag_photos(library, scan=False, get_visible_ids=visible_ids.copy):
        if isinstance(event, ChangeSet) and event.photo_ids:
            commits.append(sorted(event.photo_ids))
            if len(commits) == 2:
                visible_ids[:] = photo_ids[20:22]
    assert commits[:3] == [photo_ids[-2:], photo_ids[:4], photo_ids[20:22]]
    assert sorted(id for commit in commits for id in commit) == photo_ids


def test_run_restarts_when_the_model_changes(library, photo_directory, monkeypatch):
    monkeypatch.setattr(batch_runner, "PAGE_SIZE", 10)
    job = tag_photos(library, [photo_directory])
    next(
        event
        for event in job
        if isinstance(event, Progress) and event.phase is Phase.TAGGING and event.completed
    )
    use_model(library, "tiny-tpoq")
    assert run_job(job).model_name == "tiny-tpoq"
    assert count_stale_photos(library) == 0


def test_photo_replaced_during_a_run_gets_no_stale_tags(library, tagged_directory, find_stems):
    use_model(library, "tiny-tpoq")
    job = tag_photos(library, scan=False)
    next(event for event in job if isinstance(event, Progress) and event.phase is Phase.TAGGING)
    save_color_image(tagged_directory / "red0.png", "green", seed=77)
    run_job(scan_library(library))
    run_job(job)
    assert "red0" not in find_stems("dog")


def test_model_option_applies_to_one_run(tagwright, library, tagged_directory):
    assert "still tiny" in tagwright("tag", "--model", "TINY-tpoq").err
    assert get_active_model_name(library) == "tiny"
    assert "no model 'nope'" in tagwright("tag", "--model", "nope", code=1).err
    tagwright("tag", "--device", "tpu", code=2)


@pytest.mark.parametrize(("has_cuda", "expected"), [(True, "tiny-tpoq"), (False, "tiny")])
def test_new_library_selects_its_model_by_device(
    library, photo_directory, monkeypatch, has_cuda, expected
):
    with library.catalog.write() as connection:
        write_settings(connection, model=None)
    monkeypatch.setattr(tag_photos_module, "DEFAULT_MODEL", "tiny")
    monkeypatch.setattr(tag_photos_module, "DEFAULT_CUDA_MODEL", "tiny-tpoq")
    monkeypatch.setattr(tag_photos_module, "_has_cuda", lambda *_: has_cuda)
    assert run_job(tag_photos(library, [photo_directory])).model_name == expected
    assert get_active_model_name(library) == expected


def test_eviction_keeps_labeled_and_missing_photos(library, tagged_directory):
    rows = {
        Path(row.path).stem: row
        for row in get_photo_rows(library, get_photo_ids_at(library, [tagged_directory]))
    }
    edit_tags(library, [rows["red0"].id], reject=["Dog"])
    edit_tags(library, [rows["red1"].id], reviewed=True)
    (tagged_directory / "blue0.png").unlink()
    save_color_image(tagged_directory / "new.png", "red", seed=99)
    with library.catalog.write() as connection:
        write_settings(connection, cache_gb=0)
    run_job(tag_photos(library))
    cache = build_scoring_context(library).cache
    assert {name for name, row in rows.items() if cache.contains(row.content_hash)} == {
        "red0",
        "red1",
        "blue0",
    }
    assert run_job(tag_photos(library)).tagged_count == 0


def test_lower_cache_limit_evicts_immediately(library, tagged_directory, tagwright):
    tagwright("edit", tagged_directory / "red0.png", "--add", "Rex")
    assert "Freed" in tagwright("settings", "--cache-gb", "0").err
    assert len(list(library.directories.features.glob("*/??/*"))) == 1


def test_deleted_features_are_rebuilt(library, tagged_directory):
    shutil.rmtree(library.directories.cache)
    assert run_job(tag_photos(library)).tagged_count == 0
    shutil.rmtree(library.directories.features)
    assert run_job(tag_photos(library)).tagged_count == 32
    assert len(build_scoring_context(library).cache.open_embedding_index()) == 32


def test_moved_photos_do_not_use_the_worker(tagwright, tagged_directory, worker, find_stems):
    (tagged_directory / "sub").mkdir()
    (tagged_directory / "red0.png").rename(tagged_directory / "sub/renamed.png")
    tagwright("tag")
    assert worker.calls == []
    assert "renamed" in find_stems("dog")
