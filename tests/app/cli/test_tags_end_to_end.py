"""The tag commands, on real files and with the tiny model in the real worker."""

import json
import shutil
import unicodedata

import pytest

from tests.fixtures.tiny_model import save_color_image


@pytest.fixture
def photo_directory(tmp_path):
    for index, color in enumerate(["red"] * 6 + ["green"] * 6):
        save_color_image(tmp_path / f"{color}{index}.jpg", color, seed=index)
    return tmp_path


def test_rejection_survives_scans_model_changes_training_and_sidecars(
    tagwright, tiny_model, photo_directory
):
    rejected_path = str(photo_directory / "red0.jpg")
    tagwright("tag", photo_directory)
    assert rejected_path in tagwright("find", "dog").lines
    tagwright("edit", rejected_path, "--add", "Dog")
    tagwright("write-xmp")
    tagwright("edit", rejected_path, "--reject", "Dog")
    tagwright("edit", *photo_directory.glob("green*.jpg"), "--add", "Tom")
    tagwright("edit", photo_directory, "--clear-suggestions")
    tagwright("tag")
    tagwright("train")
    tagwright("models", "use", "tiny-tpoq")
    tagwright("tag")
    assert set(tagwright("find", "dog").lines) == {
        str(photo_directory / f"red{index}.jpg") for index in range(1, 6)
    }
    assert tagwright("find", "rejected:dog").lines == [rejected_path]


def test_renamed_and_merged_tags_are_still_suggested(tagwright, tiny_model, photo_directory):
    tagwright("scan", photo_directory)
    tagwright("edit", photo_directory / "green6.jpg", "--add", "Katze")
    tagwright("tags", "rename", "Dog", "Hund")
    tagwright("tags", "merge", "Cat", "Katze")
    shutil.copy(photo_directory / "red1.jpg", photo_directory / "copy.jpg")
    tagwright("tag")
    assert tagwright("find", "hund", "--count").lines == ["7"]
    assert tagwright("find", "suggested:katze", "--count").lines == ["5"]
    similar_paths = tagwright("find", f'like:"{photo_directory / "red1.jpg"}" NOT name:red1').lines
    assert similar_paths[0] == str(photo_directory / "copy.jpg")


def test_adding_a_tag_runs_no_backbone(tagwright, tiny_model, photo_directory):
    tagwright("scan", photo_directory)
    tagwright("tags", "add", "Rex")
    assert tagwright("find", "is:untagged", "--count").lines == ["12"]


def test_unusual_names_survive_sidecars_and_exports(
    tagwright, photo_directory, tmp_path_factory, monkeypatch
):
    names = {"问", "吻", "🐕", "a, b", 'say "hi"', "AC/DC", "Zoé"}
    tagwright("scan", photo_directory)
    for name in (*names, unicodedata.normalize("NFD", "zoé")):
        tagwright("edit", photo_directory / "red0.jpg", "--add", name)
    tagwright("write-xmp")
    monkeypatch.setenv("TAGWRIGHT_HOME", str(tmp_path_factory.mktemp("fresh")))
    tagwright("scan", photo_directory)
    tagwright(
        "export", export_path := photo_directory / "tags.jsonl", "--query", '问 "say ""hi""" AC/DC'
    )
    assert {tag["name"] for tag in json.loads(export_path.read_bytes())["tags"]} == names
