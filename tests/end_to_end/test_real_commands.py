"""The commands that need both towers of the real backbone, on a few real photos."""

import csv
import shutil
from pathlib import Path

import pytest

from engine.backbones.quantization import get_max_weight_code
from engine.inference.devices import select_device
from trainer.data.dataset_readers import read_dataset

SUBJECTS = "giraffe", "pizza"
PHOTOS_PER_SUBJECT = 4


@pytest.fixture
def photo_directory(real_backbone, shared_data, tmp_path):
    """Photos named `<subject><index>.jpg`, chosen for having few other labels."""
    rows = sorted(
        read_dataset(shared_data / "coco/train.csv").rows, key=lambda row: len(row.positives)
    )
    (directory := tmp_path / "photos").mkdir()
    for subject in SUBJECTS:
        paths = [row.path for row in rows if subject in row.positives]
        for index, path in enumerate(paths[:PHOTOS_PER_SUBJECT]):
            shutil.copy(path, directory / f"{subject}{index}.jpg")
    return directory


def find_stems(tagwright, query):
    return {Path(line).stem for line in tagwright("find", query).lines}


def get_expected_stems(subject):
    return {f"{subject}{index}" for index in range(PHOTOS_PER_SUBJECT)}


@pytest.mark.skipif(not get_max_weight_code(), reason="int8 needs an x86 processor with AVX2")
@pytest.mark.parametrize("model", ["gatn", "tpoq"])
def test_head_tags_photos_in_int8(photo_directory, tagwright, model):
    assert select_device("cpu").int8
    tagwright("tag", photo_directory, "--model", model, "--device", "cpu")
    for subject in SUBJECTS:
        assert find_stems(tagwright, subject) == get_expected_stems(subject)
    assert f"* {model} " in " ".join(tagwright("models", "list").out.split()) + " "


def test_new_tag_is_suggested_from_its_description(photo_directory, tagwright):
    tagwright("tag", photo_directory)
    tagwright("tags", "add", "Safari star", "--description", "a giraffe with a long neck")
    assert find_stems(tagwright, '"Safari star"') == get_expected_stems("giraffe")


def test_text_search_finds_photos_by_meaning(photo_directory, tagwright):
    tagwright("tag", photo_directory)
    matches = find_stems(tagwright, 'text:"a baked Italian dish with cheese"')
    assert matches and matches <= get_expected_stems("pizza")


def test_training_generalizes_a_tag_with_a_meaningless_name(
    photo_directory, shared_data, tagwright
):
    """A new tag is suggested from about five examples, among enough other photos to test it."""
    rows = read_dataset(shared_data / "coco/extra.csv").rows
    examples = [row.path for row in rows if set(row.positives) == {"giraffe"}][:6]
    other_paths = [row.path for row in rows if "giraffe" not in row.positives][:12]
    for path in (*examples, *other_paths):
        shutil.copy(path, photo_directory)
    example_paths = [photo_directory / Path(path).name for path in examples]
    example_stems = {path.stem for path in example_paths}
    tagwright("tag", photo_directory)
    tagwright("edit", *example_paths, "--add", "Qx7")
    assert find_stems(tagwright, "Qx7") == example_stems
    tagwright("train")
    assert find_stems(tagwright, "Qx7") == example_stems | get_expected_stems("giraffe")


def test_evaluate_scores_built_in_and_unknown_tags(photo_directory, tagwright, tmp_path):
    tag_names = {"giraffe": "giraffe", "pizza": "freshly baked pizza"}
    with (labels_file := tmp_path / "labels.csv").open("w", newline="") as file:
        rows = [(path, tag_names[path.stem[:-1]]) for path in photo_directory.iterdir()]
        csv.writer(file).writerows([("path", "tags"), *rows])
    result = tagwright("evaluate", "--labels", labels_file)
    assert "8 photos and 2 tags" in result.err
    metrics = {name: float(value) for name, value in map(str.split, result.lines)}
    assert metrics["mAP"] == 100
    assert metrics["OF1"] > 80
