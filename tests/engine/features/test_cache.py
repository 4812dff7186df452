import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from engine.features.cache import FeatureCache, evict_features
from engine.features.extractor import dequantize_features, quantize_features
from engine.models.config import BackboneSpec

SPEC = BackboneSpec(kind="siglip", source="a/b", size=64, windows=((2, 2),))
CONTENT_HASHES = [f"{number:02x}" * 16 for number in range(6)]
FEATURES = torch.nn.functional.normalize(
    torch.randn(6, 5, 48, generator=torch.Generator().manual_seed(0)), dim=2
)


@pytest.fixture
def cache(tmp_path):
    cache = FeatureCache(tmp_path, SPEC)
    cache.write(CONTENT_HASHES[:4], quantize_features(FEATURES[:4]))
    return cache


def test_features_round_trip_within_int8_precision(cache):
    actual = dequantize_features([cache.read(key) for key in CONTENT_HASHES[:4]])
    torch.testing.assert_close(actual, FEATURES[:4], atol=0.003, rtol=0)
    assert cache.read(CONTENT_HASHES[4]) is None


@pytest.mark.parametrize(
    "change", [{"size": 128}, {"source": "a/c"}, {"tuned": "ab"}, {"windows": ()}]
)
def test_entries_are_separate_per_backbone(cache, tmp_path, change):
    assert cache.contains(CONTENT_HASHES[0])
    assert not FeatureCache(tmp_path, SPEC.model_copy(update=change)).contains(CONTENT_HASHES[0])


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:-1], lambda data: data[:20] + data[20:][::-1]]
)
def test_corrupt_entry_is_a_cache_miss(cache, corrupt):
    path = next(cache.directory.glob(f"*/{CONTENT_HASHES[0]}"))
    path.write_bytes(corrupt(path.read_bytes()))
    assert cache.read(CONTENT_HASHES[0]) is None


def test_index_returns_nan_for_absent_hashes(cache):
    requested, query = (
        [CONTENT_HASHES[2], CONTENT_HASHES[5], CONTENT_HASHES[0]],
        FEATURES[2, 0].numpy(),
    )
    expected = FEATURES[[2, 5, 0], 0].numpy()
    expected[1] = np.nan
    np.testing.assert_allclose(
        cache.open_embedding_index().read_embeddings(requested), expected, atol=0.003
    )
    np.testing.assert_allclose(
        cache.open_embedding_index().compute_similarities(query, requested),
        expected @ query,
        atol=0.01,
    )


def test_truncated_last_embedding_is_dropped(cache):
    path = cache.directory / "vectors"
    path.write_bytes(path.read_bytes()[:-7])
    cache.write(CONTENT_HASHES[4:], quantize_features(FEATURES[4:]))
    assert [key in cache.open_embedding_index() for key in CONTENT_HASHES] == [True] * 3 + [
        False
    ] + [True] * 2


def test_index_detects_deleted_cache(cache):
    before = cache.open_embedding_index()
    shutil.rmtree(cache.directory)
    assert np.isnan(before.compute_similarities(FEATURES[0, 0].numpy(), CONTENT_HASHES)).all()
    assert np.isnan(before.read_embeddings(CONTENT_HASHES)).all()
    cache.write(CONTENT_HASHES[5:], quantize_features(FEATURES[5:]))
    assert [key for key in CONTENT_HASHES if key in cache.open_embedding_index()] == CONTENT_HASHES[
        5:
    ]


def test_concurrent_writes_are_all_stored(cache):
    keys = [f"{number:032x}"[::-1] for number in range(1, 201)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda key: cache.write([key], quantize_features(FEATURES[:1])), keys))
    assert all(key in cache.open_embedding_index() and cache.read(key) for key in keys)


def test_eviction_deletes_oldest_unprotected_entries_only(cache, tmp_path):
    for age, key in enumerate(CONTENT_HASHES[:4]):
        os.utime(path := next(cache.directory.glob(f"*/{key}")), (age, age))
    size = path.stat().st_size
    assert evict_features(tmp_path, 2 * size, protected_hashes={CONTENT_HASHES[0]}) == 2 * size
    assert [cache.contains(key) for key in CONTENT_HASHES[:4]] == [True, False, False, True]
    assert len(cache.open_embedding_index()) == 4
