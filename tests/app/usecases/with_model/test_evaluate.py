import csv

import pytest
from sklearn.metrics import average_precision_score, precision_score, recall_score

from app.usecases.browsing.queries import count_photos, get_tag_tree
from app.usecases.training.evaluate import evaluate_model
from engine.events import run_job

TAGS = {"red": "DOG", "green": "cat;Animals", "blue": "Car;=odd", "purple": ""}


def write_labels(photo_directory, tags=TAGS):
    files = sorted(photo_directory.glob("*.png"))
    lines = [f"{file.name},{tags[file.stem[:-1]]}" for file in files]
    (photo_directory / "labels.csv").write_text("\n".join(["path,tags", *lines]))
    return photo_directory / "labels.csv"


@pytest.fixture
def run_evaluation(tagwright, tiny_model, tmp_path):
    def evaluate_labels(labels_path):
        result = tagwright("evaluate", "--labels", labels_path, "--scores", tmp_path / "scores.csv")
        with (tmp_path / "scores.csv").open(newline="") as file:
            return result, {(row["path"], row["tag"]): row for row in csv.DictReader(file)}

    return evaluate_labels


def test_metrics_match_the_scores_and_the_library_is_unchanged(
    library, photo_directory, run_evaluation
):
    tags = list(get_tag_tree(library))
    result, rows = run_evaluation(write_labels(photo_directory))
    assert (count_photos(library), list(get_tag_tree(library))) == (0, tags)

    names, paths = ["DOG", "cat", "Animals", "Car", "'=odd"], sorted({path for path, _ in rows})
    assert set(rows) == {(path, name) for path in paths for name in names} and len(paths) == 32
    labels = [[name.lstrip("'") in TAGS[path[:-5]].split(";") for name in names] for path in paths]
    scores, assigned = (
        [[float(rows[path, name][column]) for name in names] for path in paths]
        for column in ("score", "assigned")
    )
    printed = {name: float(value) for name, value in map(str.split, result.lines)}
    assert list(printed) == ["mAP", "CP", "CR", "CF1", "OP", "OR", "OF1"]
    expected = {
        "mAP": average_precision_score(labels, scores),
        "CP": precision_score(labels, assigned, average="macro", zero_division=0),
        "OR": recall_score(labels, assigned, average="micro"),
    }
    assert {name: printed[name] / 100 for name in expected} == pytest.approx(expected, abs=1e-4)


def test_assigned_column_matches_the_tag_command(
    tagwright, tagged_directory, run_evaluation, find_stems
):
    tagwright("settings", "--strictness", "0.8")
    _, rows = run_evaluation(write_labels(tagged_directory, TAGS | {"red": "DOG;Animals"}))
    for name in ("DOG", "Animals"):
        assigned = [
            path[:-4] for (path, tag), row in rows.items() if (tag, row["assigned"]) == (name, "1")
        ]
        assert sorted(assigned) == find_stems(name) != []


def test_scores_are_independent_of_labels_and_hidden_tags(
    tagwright, photo_directory, run_evaluation
):
    _, first = run_evaluation(write_labels(photo_directory))
    tagwright("settings", "--only-own-tags")
    tagwright("tags", "delete", "Car")
    swapped = dict(zip(TAGS, reversed(TAGS.values()), strict=True))
    _, second = run_evaluation(write_labels(photo_directory, swapped))
    for key, row in first.items():
        assert second[key]["assigned"] == row["assigned"]
        assert float(second[key]["score"]) == pytest.approx(float(row["score"]), abs=1e-5)


def test_unreadable_photos_are_reported_and_skipped(photo_directory, run_evaluation):
    labels_path = write_labels(photo_directory)
    (photo_directory / "red0.png").unlink()
    result, rows = run_evaluation(labels_path)
    assert "red0.png" in result.err
    assert len(rows) == 31 * 5


def test_the_label_file_is_never_overwritten(tagwright, tiny_model, photo_directory):
    labels_path = write_labels(photo_directory)
    assert (
        "is not a scores file"
        in tagwright("evaluate", "--labels", labels_path, "--scores", labels_path, code=1).err
    )
    assert labels_path.read_text().startswith("path,tags")


def test_label_file_with_no_readable_photos_fails(tagwright, tiny_model, photo_directory, tmp_path):
    moved_path = write_labels(photo_directory).rename(tmp_path / "labels.csv")
    assert "relative to the file" in tagwright("evaluate", "--labels", moved_path, code=1).err


@pytest.mark.parametrize("red_tags", ["dog;animals", "dog"])
def test_a_child_counts_for_its_parent_only_if_the_labels_nest_them(
    library, photo_directory, red_tags
):
    labels_path = photo_directory / "labels.csv"
    labels_path.write_text(f"path,tags\nred0.png,{red_tags}\ngreen0.png,animals\nblue0.png,\n")
    evaluation = run_job(evaluate_model(library, labels_path))
    assert {tag.name: tag.f1 for tag in evaluation.tags} == {"dog": 1, "animals": 1}
