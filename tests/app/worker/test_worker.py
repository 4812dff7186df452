import shutil
import time

import psutil
import pytest
from PIL import Image

from app.directories import AppDirectories
from app.worker.client import WorkerClient, WorkerCrashedError
from app.worker.protocol import MAX_PENDING_REPLIES, DescribeDevice, EmbedText, LocateTag, TagPhotos
from engine.decoding.header import compute_content_hash
from engine.errors import TagwrightError
from engine.records import DecodeFailure, PhotoRef, TaggingResult
from engine.vocabulary import get_scored_tags, read_vocabulary
from tests.fixtures.tiny_model import save_color_image

TAGS = get_scored_tags(read_vocabulary())


@pytest.fixture(scope="module")
def directories(tiny_files, tmp_path_factory):
    return AppDirectories.from_home(
        shutil.copytree(tiny_files, tmp_path_factory.mktemp("worker") / "home")
    )


@pytest.fixture(scope="module")
def worker(directories):
    worker = WorkerClient(directories)
    yield worker
    worker.close()


def make_photo_ref(path):
    return PhotoRef(compute_content_hash(str(path)), str(path))


def make_tag_request(directories, photos, model_name="tiny"):
    return TagPhotos(directories.models / model_name, "cpu", TAGS, tuple(photos))


def collect_results(worker, request):
    return sorted(
        (result for batch in worker.send_request(request) for result in batch),
        key=lambda result: result.index,
    )


@pytest.mark.parametrize("model_name", ["tiny", "tiny-tpoq"])
def test_each_photo_has_exactly_one_result(worker, directories, tmp_path, model_name):
    red = make_photo_ref(save_color_image(tmp_path / "red.jpg", "red", len(model_name)))
    (tmp_path / "text.jpg").write_text("no picture")
    broken = PhotoRef("a" * 32, str(tmp_path / "text.jpg"))
    photos = [red, broken, PhotoRef("b" * 32, None), red, broken, PhotoRef(red.content_hash, None)]
    results = collect_results(worker, make_tag_request(directories, photos, model_name))
    assert [result.index for result in results] == list(range(6))
    assert [type(result) for result in results] == [
        TaggingResult,
        DecodeFailure,
        DecodeFailure,
        TaggingResult,
        DecodeFailure,
        TaggingResult,
    ]
    assert list(results[0].suggestions) == list(results[5].suggestions) == ["dog"]
    assert results[0].thumbnail and not results[3].thumbnail
    assert results[1].permanent and not results[2].permanent


def test_cached_photo_is_not_opened_and_corrupt_entry_is_recomputed(worker, directories, tmp_path):
    photo = make_photo_ref(path := save_color_image(tmp_path / "blue.jpg", "blue"))
    (first,) = collect_results(worker, make_tag_request(directories, [photo]))
    next(directories.features.rglob(photo.content_hash)).write_bytes(b"damaged")
    assert collect_results(worker, make_tag_request(directories, [photo])) == [first]
    path.unlink()
    assert (
        collect_results(worker, make_tag_request(directories, [photo]))[0].suggestions
        == first.suggestions
    )


def test_paused_request_does_not_block_others_and_can_be_canceled(worker, directories):
    photos = [PhotoRef(f"{index:032x}", None) for index in range(20 * MAX_PENDING_REPLIES)]
    paused = worker.send_request(make_tag_request(directories, photos))
    next(paused)
    (embedding,) = worker.send_request(EmbedText(directories.models / "tiny", "a dog"))
    assert embedding @ embedding == pytest.approx(1)
    paused.close()
    assert next(worker.send_request(DescribeDevice("cpu"))).kind == "cpu"


def test_locate_tag_returns_a_heatmap(worker, directories, tmp_path):
    image = Image.new("RGB", (128, 128), (30, 220, 30))
    image.paste((220, 30, 30), (64, 0, 128, 64))
    image.save(tmp_path / "corner.png")
    request = LocateTag(
        directories.models / "tiny", "cpu", TAGS, make_photo_ref(tmp_path / "corner.png"), "dog"
    )
    (heatmap,) = worker.send_request(request)
    assert heatmap[0, -1] == 1
    assert heatmap[-1, 0] < 0.1


def test_worker_survives_a_corrupt_model(worker, directories):
    model_directory = shutil.copytree(directories.models / "tiny", directories.models / "damaged")
    shutil.copyfile(
        directories.models / "tiny-tpoq" / "head.safetensors", model_directory / "head.safetensors"
    )
    worker.start()
    pid = worker.pid
    with pytest.raises(TagwrightError, match="does not fit"):
        collect_results(worker, make_tag_request(directories, [], "damaged"))
    assert worker.pid == pid


def test_killed_worker_is_reported_leaves_no_decoders_and_restarts(worker, directories, tmp_path):
    collect_results(
        worker,
        make_tag_request(
            directories, [make_photo_ref(save_color_image(tmp_path / "green.jpg", "green"))]
        ),
    )
    request = worker.send_request(
        make_tag_request(directories, [PhotoRef(f"{index:032x}", None) for index in range(500)])
    )
    next(request)
    process = psutil.Process(worker.pid)
    decoders = process.children()
    process.kill()
    with pytest.raises(WorkerCrashedError, match="Nothing is lost"):
        list(request)
    assert next(worker.send_request(DescribeDevice("cpu"))).kind == "cpu"
    deadline = time.monotonic() + 20
    while (
        alive := [
            decoder
            for decoder in decoders
            if decoder.is_running() and decoder.status() != psutil.STATUS_ZOMBIE
        ]
    ) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert decoders and not alive
