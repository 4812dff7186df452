import zipfile

import pytest

from engine.errors import TagwrightError
from engine.models import archive
from engine.models.config import read_config
from engine.models.registry import DEFAULT_MODEL, get_built_in_directory

MODEL_DIRECTORY = get_built_in_directory(DEFAULT_MODEL)


@pytest.fixture
def archive_path(tmp_path):
    (tmp_path / "in").mkdir()
    archive.pack_model(MODEL_DIRECTORY, tmp_path / "a.tagwright-model")
    return tmp_path / "a.tagwright-model"


def get_unpack_error(archive_path):
    with pytest.raises(TagwrightError) as caught:
        archive.unpack_model(archive_path, archive_path.parent / "in")
    assert sorted(path.name for path in archive_path.parent.iterdir()) == [archive_path.name, "in"]
    assert str(archive_path) in str(caught.value)
    return str(caught.value)


def test_round_trip(archive_path):
    assert archive.unpack_model(archive_path, archive_path.parent / "in") == read_config(
        MODEL_DIRECTORY
    )
    assert (archive_path.parent / "in/head.safetensors").read_bytes() == (
        MODEL_DIRECTORY / "head.safetensors"
    ).read_bytes()


@pytest.mark.parametrize("name", ["../out.txt", "sub/model.json", "head.pickle"])
def test_unexpected_member_is_rejected(archive_path, name):
    with zipfile.ZipFile(archive_path, "a") as zip_file:
        zip_file.writestr(name, "text")
    assert "unexpected file" in get_unpack_error(archive_path)


@pytest.mark.parametrize("corruption", ["truncated", "flipped", "text"])
def test_corrupt_archive_is_rejected(archive_path, corruption):
    data = bytearray(archive_path.read_bytes())
    data[len(data) // 2] ^= 1
    archive_path.write_bytes(
        {"truncated": data[:-100], "flipped": data, "text": b"words"}[corruption]
    )
    assert "damaged or is not a Tagwright model" in get_unpack_error(archive_path)


@pytest.mark.parametrize(
    ("members", "error_message"),
    [
        ({"model.json": '{"format": 999}'}, "newer Tagwright"),
        ({"model.json": "[]"}, "damaged"),
        ({"model.json": "{}", "head.safetensors": "not tensors"}, "damaged"),
        ({"head.safetensors": ""}, "no model.json"),
    ],
)
def test_invalid_member_content_is_rejected(archive_path, members, error_message):
    with zipfile.ZipFile(archive_path, "w") as zip_file:
        for name, text in members.items():
            zip_file.writestr(name, text)
    assert error_message in get_unpack_error(archive_path)


def test_oversized_archive_is_not_extracted(archive_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_MODEL_BYTES", 1000)
    assert "exceeds the limit" in get_unpack_error(archive_path)
    assert not list((archive_path.parent / "in").iterdir())
