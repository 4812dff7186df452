import csv
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from app.usecases.browsing import semantic_search
from app.usecases.browsing.queries import get_photo_ids_at, get_photo_row, get_tag_tree
from app.usecases.browsing.video_scenes import get_video_scenes
from app.usecases.editing.decisions import edit_tags
from app.usecases.editing.history import undo_edit
from app.usecases.editing.removal import remove_photos
from app.usecases.editing.review_queue import get_review_page
from app.usecases.maintenance.cache import trim_cache
from app.usecases.maintenance.settings import change_settings
from app.usecases.tagging.heatmap import locate_tag
from app.usecases.tagging.scoring_context import build_scoring_context
from app.usecases.tagging.tag_photos import tag_photos
from app.usecases.training.examples import build_examples_from_decisions
from engine.events import run_job
from tests.fixtures.videos import create_frame, write_video

PURPLE = (150, 30, 160)


@pytest.fixture
def clip(library, photo_directory):
    """A tagged video of Dog, Cat and Car, whose last scene is purple and also scores as Car."""
    scenes = [("red", 4), ("green", 4), ("blue", 4), (create_frame(PURPLE, 77), 2)]
    path = write_video(photo_directory / "clip.mp4", scenes)
    assert run_job(tag_photos(library, [photo_directory])).tagged_count == 33
    return get_photo_row(library, *get_photo_ids_at(library, [path]))


def get_tag_id(library, name):
    return get_tag_tree(library).resolve_tag(name).id


def test_video_gets_the_tags_of_all_scenes_with_times(library, clip, find_stems):
    assert find_stems("dog cat car") == find_stems("is:video") == ["clip"]
    assert find_stems("dog is:photo") == [f"red{index}" for index in range(8)]
    tag_times = get_video_scenes(library, clip.id).tag_times
    assert [tag_times[get_tag_id(library, name)] for name in ("Dog", "Cat", "Car")] == [
        [(0, 4000)],
        [(4000, 8000)],
        [(8000, 14_000)],
    ]
    assert locate_tag(library, clip.id, get_tag_id(library, "Car"), 8000).max() == 1
    remove_photos(library, [clip.id])
    undo_edit(library)
    assert get_photo_row(library, clip.id).duration == 14
    assert get_video_scenes(library, clip.id).tag_times == tag_times


def test_exports_have_the_media_type_and_times(tagwright, clip, tmp_path):
    for extension in ("csv", "jsonl", "json", "sqlite"):
        tagwright("export", tmp_path / f"tags.{extension}")
    with (tmp_path / "tags.csv").open(encoding="utf-8-sig") as file:
        csv_rows = list(csv.DictReader(file))
    jsonl_rows = list(map(json.loads, (tmp_path / "tags.jsonl").read_text("utf-8").splitlines()))
    coco_rows = json.loads((tmp_path / "tags.json").read_text("utf-8"))["images"]
    for rows in (csv_rows, jsonl_rows, coco_rows):
        assert [row["media_type"] for row in rows] == ["photo"] * 8 + ["video"] + ["photo"] * 24
        assert float(rows[8]["duration"]) == 14
    (cat_path,) = (tag["name"] for tag in jsonl_rows[8]["tags"] if tag["name"].endswith("Cat"))
    assert jsonl_rows[8]["tag_times"][cat_path] == coco_rows[8]["tag_times"][cat_path] == [[4, 8]]
    with closing(sqlite3.connect(tmp_path / "tags.sqlite")) as connection:
        assert connection.execute(
            "SELECT media_type, duration, start_seconds, end_seconds FROM tag_times "
            "JOIN photos ON photos.id = photo_id JOIN tags ON tags.id = tag_id WHERE leaf = 'Cat'"
        ).fetchall() == [("video", 14, 4, 8)]
    for extension in ("csv", "jsonl", "sqlite"):
        tagwright("import", tmp_path / f"tags.{extension}")


def test_text_search_finds_any_scene(library, clip, photo_directory, worker, monkeypatch):
    (photo_id,) = get_photo_ids_at(library, [photo_directory / "blue0.png"])
    index = build_scoring_context(library).cache.open_embedding_index()
    (query,) = index.read_embeddings([get_photo_row(library, photo_id).content_hash])

    def embed_text(request):
        yield from ()
        return query

    monkeypatch.setattr(worker, "request_reply", embed_text)
    # The poster frame is green, so it would rank after the purple photos.
    assert clip.id in run_job(semantic_search.search_by_text(library, "blue")).photo_ids[:9]


def test_retraining_retags_a_video_from_the_cache(
    tagwright, library, clip, photo_directory, find_stems
):
    (photo_directory / "clip.mp4").write_bytes(b"")
    purple_paths = [photo_directory / f"purple{index}.png" for index in range(6)]
    tagwright("edit", *purple_paths, "--add", "Rex")
    tagwright("train")
    assert find_stems("suggested:Rex is:video") == ["clip"]
    tag_times = get_video_scenes(library, clip.id).tag_times
    assert tag_times[get_tag_id(library, "Rex")] == [(12_000, 14_000)]


def test_labels_go_to_single_frames(tagwright, library, clip, photo_directory):
    purple_paths = [photo_directory / f"purple{index}.png" for index in range(5)]
    edit_tags(library, [clip.id, *get_photo_ids_at(library, purple_paths)], ["Rex"])
    edit_tags(library, [clip.id], ["Car"], reject=["Dog"])
    context = build_scoring_context(library)
    with library.catalog.read() as connection:
        examples = build_examples_from_decisions(connection, context).examples
    assert {
        example.photo.frame.time_ms: (example.positives, example.negatives)
        for example in examples
        if example.group == clip.content_hash
    } == {
        0: ((), ("dog",)),
        8000: (("car",), ()),
        12_000: ((context.tree.resolve_tag("Rex").key,), ()),
    }
    change_settings(library, cache_gb=0)
    assert trim_cache(library) > 0
    assert context.cache.contains_video(clip.content_hash)
    shutil.rmtree(library.directories.features)
    assert "clip.mp4" not in tagwright("train").err


def test_review_and_duplicates_do_not_judge_a_video_by_one_frame(
    library, clip, photo_directory, find_stems
):
    page = get_review_page(library, "Cat", 40)
    assert len(page) == 32 and clip.path not in {item.path for item in page}
    shutil.copyfile(clip.path, photo_directory / "copy.mp4")
    write_video(photo_directory / "same_poster.mp4", [("green", 4)])
    create_frame("green").save(photo_directory / "poster.png")
    run_job(tag_photos(library))
    assert find_stems("is:duplicate is:video") == ["clip", "copy"]
