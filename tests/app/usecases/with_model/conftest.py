"""These tests share one worker process, which takes seconds to start, and so one home directory."""

import shutil
from pathlib import Path

import pytest

from app.directories import AppDirectories
from app.usecases.library import open_library
from app.usecases.tagging.tag_photos import tag_photos
from app.worker.client import WorkerClient
from engine.events import run_job
from tests.fixtures.tiny_model import save_color_image


class RecordingWorkerClient(WorkerClient):
    """Stays alive after its library closes, and records each start and request in `calls`."""

    def __init__(self, directories):
        super().__init__(directories)
        self.calls = []

    def start(self):
        self.calls.append("start")
        super().start()

    def send_request(self, request):
        self.calls.append(request)
        return super().send_request(request)

    def close(self):
        pass


@pytest.fixture(scope="session")
def shared_home(tmp_path_factory):
    return tmp_path_factory.mktemp("shared-home")


@pytest.fixture(scope="session")
def shared_worker(shared_home):
    worker = RecordingWorkerClient(AppDirectories.from_home(shared_home))
    yield worker
    WorkerClient.close(worker)


@pytest.fixture(autouse=True)
def home(shared_home, monkeypatch):
    for entry in shared_home.iterdir():
        if entry.is_file():
            entry.unlink()
        elif entry.name not in ("backbones", "logs"):
            shutil.rmtree(entry)
    monkeypatch.setenv("TAGWRIGHT_HOME", str(shared_home))
    return shared_home


@pytest.fixture(autouse=True)
def worker(shared_worker, monkeypatch):
    shared_worker.calls.clear()
    monkeypatch.setattr("app.usecases.library.WorkerClient", lambda directories: shared_worker)
    return shared_worker


@pytest.fixture
def library(tiny_model):
    with open_library() as library:
        yield library


@pytest.fixture
def photo_directory(tmp_path):
    """Eight images each of red (Dog), green (Cat), blue (Car) and purple (no tag)."""
    colors = {"red": "red", "green": "green", "blue": "blue", "purple": (150, 30, 160)}
    directory = tmp_path / "photos"
    for color_index, (name, color) in enumerate(colors.items()):
        for index in range(8):
            save_color_image(directory / f"{name}{index}.png", color, seed=10 * color_index + index)
    return directory


@pytest.fixture
def tagged_directory(library, photo_directory, worker):
    run_job(tag_photos(library, [photo_directory]))
    worker.calls.clear()
    return photo_directory


@pytest.fixture
def find_stems(tagwright):
    """A function that returns the sorted file stems of the photos that match a query."""
    return lambda query: sorted(Path(line).stem for line in tagwright("find", query).lines)
