import hashlib
import os

import pytest
from huggingface_hub import constants

from engine.events import run_job
from engine.faces import model_files
from engine.hub.transfer import DownloadError
from engine.hub.verification import Checksum
from tests.fixtures.mock_hub import HubHandler, Reply, run_server

BODY = b"network" * 100


@pytest.fixture
def hub(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "HF_TOKEN":
            monkeypatch.delenv(name)
    checksum = Checksum(hashlib.sha256(BODY).hexdigest(), len(BODY))
    files = [file._replace(checksum=checksum) for file in model_files.PUBLISHED_FILES]
    monkeypatch.setattr(model_files, "PUBLISHED_FILES", files)
    with run_server(HubHandler, BODY) as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server


def test_models_are_downloaded_once_and_a_damaged_one_again(hub, tmp_path):
    models = model_files.locate_published_models(tmp_path)
    run_job(model_files.fetch_published_models(tmp_path))
    run_job(model_files.fetch_published_models(tmp_path))
    assert [path for path, _ in hub.requests] == [
        "/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar.onnx",
        "/opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec.onnx",
    ]
    models.embedder.write_bytes(b"damaged")
    run_job(model_files.fetch_published_models(tmp_path))
    assert len(hub.requests) == 3
    assert models.detector.read_bytes() == models.embedder.read_bytes() == BODY


def test_file_with_another_digest_is_refused(hub, tmp_path):
    hub.replies = [Reply(body=BODY[::-1])]
    with pytest.raises(DownloadError, match="arrived damaged"):
        run_job(model_files.fetch_published_models(tmp_path))
    assert not model_files.locate_published_models(tmp_path).detector.exists()


def test_published_detector_is_the_one_in_the_shared_data(shared_data):
    data = (shared_data / "faces" / "models" / "detector.onnx").read_bytes()
    assert model_files.PUBLISHED_FILES[0].checksum == Checksum(
        hashlib.sha256(data).hexdigest(), len(data)
    )
