import random
from concurrent.futures import Future, wait
from contextlib import closing
from functools import partial
from unittest.mock import Mock

import pytest
import torch

from engine.decoding.errors import TaskFailure
from engine.events import Notice
from engine.inference.devices import CPU
from engine.inference.operations import tag_photos
from engine.inference.runtime import Engine
from engine.nvjpeg import scheduler
from engine.nvjpeg.scheduler import BATCH_SIZE, NvjpegScheduler, get_process_count
from engine.records import DecodeFailure, PhotoRef, TagSpec
from tests.fixtures.large_jpegs import write_large_jpeg


def complete_batches_at_once(monkeypatch, nvjpeg):
    """Make the GPU always free, so that no test depends on timing."""
    submit = nvjpeg._executor.submit

    def submit_and_wait(*arguments):
        wait([future := submit(*arguments)])
        return future

    monkeypatch.setattr(nvjpeg._executor, "submit", submit_and_wait)


def run_scheduler(monkeypatch, paths, decode_batch, nvjpeg):
    """Return the notices, and each index's result."""

    def decode_on_cpu(indices):
        return ((index, "cpu") for index in indices)

    complete_batches_at_once(monkeypatch, nvjpeg)
    monkeypatch.setattr(nvjpeg, "_decode_batch", lambda photos, _: decode_batch(photos))
    photos = {index: PhotoRef(str(index), path) for index, path in enumerate(paths)}
    events = list(nvjpeg.decode_photos(photos, 64, decode_on_cpu))
    notices = [event.text for event in events if isinstance(event, Notice)]
    results = sorted(event for event in events if not isinstance(event, Notice))
    assert [index for index, _ in results] == list(photos)
    return notices, [result for _, result in results]


@pytest.mark.parametrize("seed", range(5))
def test_each_photo_is_decoded_once_by_a_decoder_that_can(monkeypatch, seed):
    rng = random.Random(seed)
    paths = rng.choices(["plain.JPG", "declined.jpg", "other.png"], k=rng.randrange(900, 1500))

    def decode_batch(photos):
        assert all(photo.path != "other.png" for photo in photos)
        return [photo.content_hash if photo.path == "plain.JPG" else None for photo in photos]

    nvjpeg = NvjpegScheduler(CPU, 1 + seed % 3)
    monkeypatch.setattr(scheduler, "MIN_JPEG_COUNT", 1)
    notices, results = run_scheduler(monkeypatch, paths, decode_batch, nvjpeg)
    gpu_indices = [index for index, result in enumerate(results) if result != "cpu"]
    assert notices == [] and nvjpeg.decoded_count == len(gpu_indices) > 0
    assert all((paths[i], results[i]) == ("plain.JPG", str(i)) for i in gpu_indices)


@pytest.mark.parametrize("starts", [False, True])
def test_a_failure_gives_one_notice_and_disables_nvjpeg(monkeypatch, starts):
    def fail(photos):
        return [] if starts and not photos else TaskFailure("no libnvjpeg")

    nvjpeg, paths = NvjpegScheduler(CPU, 2), ["photo.jpg"] * 600
    notices, results = run_scheduler(monkeypatch, paths, fail, nvjpeg)
    assert notices == [
        "JPEG decoding failed on the GPU (no libnvjpeg). Continuing on the CPU, which is slower."
    ]
    assert set(results) == {"cpu"} and not nvjpeg.is_enabled


def test_the_cpu_takes_all_photos_that_a_busy_gpu_has_not(monkeypatch):
    nvjpeg = NvjpegScheduler(CPU, 1)
    futures = [Future() for _ in range(3)]
    futures[0].set_result([])
    monkeypatch.setattr(nvjpeg._executor, "submit", Mock(side_effect=futures))

    def decode_on_cpu(indices):
        yield from ((index, "cpu") for index in indices)
        for future in futures[1:]:
            future.set_result(["gpu"] * BATCH_SIZE)

    photos = dict.fromkeys(range(600), PhotoRef("", "photo.jpg"))
    results = [result for _, result in nvjpeg.decode_photos(photos, 64, decode_on_cpu)]
    assert results == ["cpu"] * (600 - 2 * BATCH_SIZE) + ["gpu"] * (2 * BATCH_SIZE)


def test_a_small_job_starts_no_process(monkeypatch):
    batches = []
    run_scheduler(monkeypatch, ["photo.jpg"] * 20, batches.append, NvjpegScheduler(CPU, 1))
    assert batches == []


@pytest.mark.parametrize(
    ("core_count", "free_gigabytes", "expected"), [(16, 79, 3), (4, 23, 1), (16, 11, 1), (16, 4, 0)]
)
def test_process_count_fits_cores_and_memory(monkeypatch, core_count, free_gigabytes, expected):
    monkeypatch.setattr(scheduler, "get_core_count", lambda: core_count)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free_gigabytes * 2**30, 0))
    assert get_process_count(torch.device("cuda")) == expected
    assert get_process_count(CPU) == 0


def test_tagging_with_a_real_decoder_process(tiny_files, tmp_path, monkeypatch):
    photos = [write_large_jpeg(tmp_path / f"{seed}.jpg", seed) for seed in range(12)]
    photos.append(PhotoRef("0" * 32, str(tmp_path / "missing.jpg")))
    tags, scores = [TagSpec("dog", ("dog",))], []
    monkeypatch.setattr(scheduler, "MIN_JPEG_COUNT", 1)
    with closing(Engine(tiny_files / "backbones", tmp_path / "first", "cpu")) as engine:
        for _ in range(2):
            events = tag_photos(engine, tiny_files / "models" / "tiny", tags, photos, ["dog"])
            results = [item for event in events if isinstance(event, list) for item in event]
            *tagged, failure = sorted(results, key=lambda result: result.index)
            assert isinstance(failure, DecodeFailure) and all(item.thumbnail for item in tagged)
            scores.append([item.reported_confidences[0] for item in tagged])
            if engine.nvjpeg is None:
                engine.cache_directory = tmp_path / "second"
                engine.nvjpeg = NvjpegScheduler(CPU, 1)
                complete_batches_at_once(monkeypatch, engine.nvjpeg)
                map_calls = partial(engine.decoder_pool.map, prefetch_count=1)
                monkeypatch.setattr(
                    engine.decoder_pool, "map", lambda *args, run=map_calls: run(*args[:2])
                )
    assert engine.nvjpeg.decoded_count == 10
    assert scores[1] == pytest.approx(scores[0], abs=0.02)
