"""Models that release 98a85cf trained load and score as they did, in every mode and head."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from safetensors.numpy import load_file

from app.catalog.assignments.training_queries import get_last_training_time
from app.directories import AppDirectories
from app.usecases.library import open_library
from app.worker.client import WorkerClient
from engine.backbones.download import get_backbone_directory
from engine.backbones.factory import load_backbone
from engine.models.config import read_config, write_config
from engine.models.model import Model
from tests.compatibility.release_data import read_expected, read_rows, read_scores, restore_catalog
from trainer.artifacts.provenance import TrainingProvenance

MODEL_NAMES = list(read_expected("scores"))


class PersistentWorkerClient(WorkerClient):
    """Stays alive after its library closes, so that torch is imported once for all tests."""

    def close(self):
        pass


@pytest.fixture(scope="module")
def worker_home(release_files, tmp_path_factory):
    home = shutil.copytree(release_files / "home", tmp_path_factory.mktemp("models") / "home")
    worker = PersistentWorkerClient(AppDirectories.from_home(home))
    yield worker, home
    super(PersistentWorkerClient, worker).close()


@pytest.fixture
def home(worker_home, release_files, monkeypatch):
    worker, home = worker_home
    for path in home.glob("catalog.sqlite*"):
        path.unlink()
    restore_catalog(home, release_files / "photos")
    monkeypatch.setenv("TAGWRIGHT_HOME", str(home))
    monkeypatch.setattr("app.usecases.library.WorkerClient", lambda directories: worker)
    return home


def list_entries(directory):
    return {path.relative_to(directory) for path in directory.rglob("*")}


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_scores_from_the_stored_feature_cache(tagwright, release_files, home, tmp_path, model_name):
    labels_path, scores_path = release_files / "photos" / "labels.csv", tmp_path / "scores.csv"
    tagwright("evaluate", "--labels", labels_path, "--model", model_name, "--scores", scores_path)
    expected = read_expected("scores")[model_name]
    assert read_scores(scores_path) == pytest.approx(expected, rel=2e-3, abs=1e-6)
    stored_entries = list_entries(release_files / "home" / "cache" / "features")
    assert (
        stored_entries and list_entries(AppDirectories.from_home(home).features) == stored_entries
    )


def test_tagging_scores_only_the_photo_whose_suggestions_were_cleared(tagwright, home):
    columns = {"stamps": ["id", "tag_set"], "suggestions": ["photo_id", "tag_id"]}
    before = read_rows(home / "catalog.sqlite", columns)
    tagwright("tag")
    after = read_rows(home / "catalog.sqlite", columns)
    assert after == before | {"suggestions (8, 7)", "suggestions (8, 8)"}


def test_rollback_follows_the_stored_model_history(tagwright, home):
    tagwright("models", "rollback")
    assert tagwright("settings").lines[2].split() == ["model", "gatn-round-1"]
    assert tagwright("find", "suggested:Rex OR confirmed:Rex", "--count").lines == ["8"]


def test_training_times_are_read_from_their_settings_key(home):
    with closing(sqlite3.connect(home / "catalog.sqlite")) as connection:
        query = "SELECT value FROM settings WHERE key = 'trained_ms'"
        expected = json.loads(connection.execute(query).fetchone()[0])
    assert len(expected) == 2
    with open_library() as library, library.catalog.read() as connection:
        assert {
            version: get_last_training_time(connection, version) for version in expected
        } == expected


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_model_json_keys(release_files, tmp_path, model_name):
    model_directory = release_files / "home" / "models" / model_name
    write_config(tmp_path, read_config(model_directory))
    expected = json.loads((model_directory / "model.json").read_bytes())
    assert json.loads((tmp_path / "model.json").read_bytes()) == expected


@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_every_stored_tensor_is_loaded_under_its_key(release_files, model_name):
    model_directory = release_files / "home" / "models" / model_name
    model = Model.load(model_directory)
    modules = {"head": model.head}
    if (model_directory / "taught.safetensors").exists():
        modules["taught"] = model.adapters
    if (model_directory / "backbone.safetensors").exists():
        spec = model.config.backbone
        published_directory = get_backbone_directory(release_files / "home" / "backbones", spec)
        modules["backbone"] = load_backbone(spec, published_directory, model_directory)
    for stem, module in modules.items():
        state = module.state_dict()
        for key, expected in load_file(model_directory / f"{stem}.safetensors").items():
            np.testing.assert_array_equal(state[key].numpy(), expected, err_msg=f"{stem}: {key}")


def test_training_provenance_file(release_files, tmp_path):
    model_directory = release_files / "home" / "models" / "gatn-round-2"
    provenance, expected = (
        TrainingProvenance.read(model_directory),
        read_expected("provenance")["gatn-round-2"],
    )
    assert len(provenance.content_hashes) == 40
    assert sorted(provenance.content_hashes) == expected["content_hashes"]
    assert provenance.held_out_logits == expected["validation_logits"]
    provenance.write(tmp_path)
    with np.load(tmp_path / "seen.npz") as written, np.load(model_directory / "seen.npz") as stored:
        np.testing.assert_equal(dict(written), dict(stored))
