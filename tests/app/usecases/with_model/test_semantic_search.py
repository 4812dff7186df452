import hashlib
import shutil

import numpy as np
import pytest
from PIL import Image

from app.usecases.browsing import semantic_search
from app.usecases.browsing.queries import get_photo_ids_at, get_tag_tree
from app.usecases.editing.decisions import edit_tags
from app.usecases.scanning.scanner import scan_library
from app.usecases.tagging.heatmap import locate_tag
from app.usecases.tagging.tag_photos import tag_photos
from app.worker.protocol import EmbedText
from engine.errors import TagwrightError
from engine.events import run_job
from engine.similarity.embedding_index import EmbeddingIndex, append_embeddings
from engine.similarity.near_duplicates import find_near_duplicate_groups
from tests.fixtures.tiny_model import save_color_image


def test_similarity_search_returns_the_nearest_first(tagwright, tagged_directory, monkeypatch):
    monkeypatch.setattr("app.catalog.assignments.training_queries._PAGE_SIZE", 3)
    paths = tagwright("find", f'like:"{(tagged_directory / "green3.png").as_posix()}"').lines
    assert paths[0].endswith("green3.png")
    assert all(line[:-5].endswith("green") for line in paths[:8])


def test_preloading_embeds_a_text_but_never_downloads(
    library, tagged_directory, worker, monkeypatch
):
    assert semantic_search.preload_text_tower(library)
    assert [type(request) for request in worker.calls] == [EmbedText]
    monkeypatch.setattr(semantic_search, "find_backbone", lambda *_: None)
    assert not semantic_search.preload_text_tower(library)
    assert len(worker.calls) == 1


def test_preloading_starts_no_worker_for_an_untagged_library(library, worker):
    assert not semantic_search.preload_text_tower(library)
    assert worker.calls == []


def test_cutoff_is_reported_and_can_be_lifted(tagwright, tagged_directory):
    query = f'like:"{(tagged_directory / "green3.png").as_posix()}" NOT name:blue'
    result, all_paths = tagwright("find", query), tagwright("find", query, "--all").lines
    assert sorted(all_paths) == sorted(tagwright("find", "NOT name:blue").lines)
    assert all_paths[: len(result.lines)] == result.lines
    assert f"leaves out {len(all_paths) - len(result.lines)} weaker matches" in result.err


def test_text_search_with_no_match_reports_unindexed_photos(tagwright, library, tagged_directory):
    save_color_image(tagged_directory / "new.png", "red", seed=99)
    truncated_path = save_color_image(tagged_directory / "cut.jpg", "red", seed=98, size=(400, 300))
    truncated_path.write_bytes(truncated_path.read_bytes()[:-2000])
    assert run_job(tag_photos(library, [truncated_path])).unreadable_count == 1
    run_job(scan_library(library))
    result = tagwright("find", 'text:"a volcano"')
    assert result.lines == []
    assert "leaves out 1 photo" in result.err
    with pytest.raises(TagwrightError, match="has not seen"):
        run_job(
            semantic_search.search_by_photo(
                library, get_photo_ids_at(library, [tagged_directory / "new.png"])[0]
            )
        )


def test_near_duplicates_update_with_the_library(library, tagged_directory, find_stems):
    assert find_stems("is:duplicate") == []
    shutil.copy(tagged_directory / "red0.png", tagged_directory / "copy.png")
    Image.open(tagged_directory / "blue0.png").resize((144, 96)).save(
        tagged_directory / "larger.jpg", quality=95
    )
    run_job(tag_photos(library))
    assert find_stems("is:duplicate") == ["blue0", "copy", "larger", "red0"]
    assert [len(group) for group in run_job(semantic_search.find_near_duplicates(library))] == [
        2,
        2,
    ]


def test_hashing_finds_synthetic_bursts_among_thousands(tmp_path):
    rng, count = np.random.default_rng(0), 6000
    embeddings, gray_levels = rng.normal(size=(count, 96)), rng.normal(size=(count, 147))
    for values in (embeddings, gray_levels):
        for start in (100, 200):
            values[start : start + 100] = values[:100] + 0.2 * rng.normal(size=values[:100].shape)
    embeddings[300] = embeddings[301]
    gray_levels[302] = gray_levels[303]
    content_hashes = [hashlib.md5(b"%d" % index).hexdigest() for index in range(count)]
    append_embeddings(tmp_path / "vectors", content_hashes, (embeddings * 25).astype(np.int8))
    perceptual_hashes = [row.tobytes() for row in (128 + 25 * gray_levels).astype(np.uint8)]
    groups = find_near_duplicate_groups(
        content_hashes, perceptual_hashes, EmbeddingIndex.open(tmp_path / "vectors")
    )
    assert groups == [[index, index + 100, index + 200] for index in range(100)]


def test_heatmap_locates_a_tag(library, tmp_path):
    halves = Image.new("RGB", (64, 64), (30, 220, 30))
    halves.paste((220, 30, 30), (0, 0, 32, 64))
    halves.save(path := tmp_path / "halves.png")
    run_job(tag_photos(library, [path]))
    (photo_id,) = get_photo_ids_at(library, [path])
    dog_heatmap, cat_heatmap = (
        locate_tag(library, photo_id, get_tag_tree(library).resolve_tag(name).id)
        for name in ("Dog", "Cat")
    )
    assert dog_heatmap[:, 0].mean() > dog_heatmap[:, -1].mean()
    assert cat_heatmap[:, 0].mean() < cat_heatmap[:, -1].mean()
    edit_tags(library, [photo_id], ["Rex"])
    with pytest.raises(TagwrightError, match="does not know 'Rex'"):
        locate_tag(library, photo_id, get_tag_tree(library).resolve_tag("Rex").id)
