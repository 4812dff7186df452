"""The installed command, in subprocesses, with the real backbone on real photos."""

import json
import shutil
import subprocess
import sys
import time

import psutil
import pytest
from PIL import Image

from app.usecases.library import open_library
from app.usecases.tagging.tag_photos import count_stale_photos
from engine.decoding.image_opener import ORIENTATION_TRANSPOSES
from tests.fixtures.images import make_exif
from trainer.data.dataset_readers import read_dataset

COMMAND = [sys.executable, "-m", "app.cli.main"]
SUBJECTS = "giraffe", "pizza", "train"


def run_in_subprocess(*arguments):
    process = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture
def photo_directory(real_backbone, shared_data, tmp_path):
    """Four photos of each subject, named after it."""
    label_file = read_dataset(shared_data / "coco/train.csv")
    (directory := tmp_path / "photos").mkdir()
    for subject in SUBJECTS:
        rows = sorted(
            (row for row in label_file.rows if subject in row.positives),
            key=lambda row: len(row.positives),
        )
        for index, row in enumerate(rows[:4]):
            shutil.copy(row.path, directory / f"{subject}{index}.jpg")
    return directory


def test_killed_run_resumes_and_assigns_the_expected_tags(photo_directory, tagwright, tmp_path):
    def find_subjects(query):
        return [line[len(str(photo_directory)) + 1 : -5] for line in tagwright("find", query).lines]

    upright = Image.open(photo_directory / "giraffe0.jpg")
    for orientation in range(1, 9):
        # Each transpose is its own inverse, except the two 90-degree rotations.
        transpose_method = ORIENTATION_TRANSPOSES.get({6: 8, 8: 6}.get(orientation, orientation))
        stored = upright if transpose_method is None else upright.transpose(transpose_method)
        stored.save(
            photo_directory / f"turned{orientation}.png", exif=make_exif(orientation=orientation)
        )

    with (
        open_library() as library,
        subprocess.Popen([*COMMAND, "tag", photo_directory]) as tag_process,
    ):
        while tag_process.poll() is None and not 0 < count_stale_photos(library) < 20:
            time.sleep(0.1)
        children = (
            psutil.Process(tag_process.pid).children(recursive=True)
            if tag_process.poll() is None
            else []
        )
        tag_process.kill()
    assert not psutil.wait_procs(children, timeout=20)[1]
    run_in_subprocess("tag")
    assert "No photo needed tagging" in run_in_subprocess("tag")

    assert set(find_subjects("giraffe")) == {"giraffe", "turned"}
    for subject in SUBJECTS[1:]:
        assert set(find_subjects(subject)) == {subject}
    assert set(find_subjects('text:"eine Lokomotive"')) == {"train"}
    assert sorted(find_subjects("is:duplicate")) == ["giraffe"] + ["turned"] * 8

    tagwright("export", tmp_path / "turned.jsonl", "--query", "name:turned*")
    records = [json.loads(line) for line in (tmp_path / "turned.jsonl").read_text().splitlines()]
    assert len(records) == 8
    assert len({frozenset(tag["name"] for tag in photo["tags"]) for photo in records}) == 1
    assert {(photo["width"], photo["height"]) for photo in records} == {upright.size}
