"""Measure face detection, matching and grouping on the photo sets in `DATA/faces`.

The sets have no training split. The constants were chosen on the even people and photos, so the
odd half is the unbiased one.
"""

import argparse
import csv
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from engine.decoding.decoder import open_upright
from engine.faces.boxes import Box
from engine.faces.detection import find_faces
from engine.faces.face_set import FaceSet
from engine.faces.grouping import group_faces
from engine.faces.matching import FaceMatcher, MatchState
from engine.faces.model_files import FaceModels, read_custom_models
from engine.faces.person import Evidence
from engine.faces.records import DetectedFace, FaceLabel, Source
from engine.records import DEFAULT_STRICTNESS

SUBSETS = {"even (tuning)": slice(0, None, 2), "odd": slice(1, None, 2), "all": slice(None)}
NAMED_PER_PERSON = 2
MIN_FACE_FRACTION = 0.04

#: A photo's person, which is "" for a stranger, and its faces.
type Portrait = tuple[str, list[DetectedFace]]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def load_portraits(directory: Path, name: str, models: FaceModels) -> list[Portrait]:
    rows = read_rows(directory / f"{name}.csv")
    counts = Counter(row["tags"] for row in rows)
    return [
        (
            row["tags"] if counts[row["tags"]] > NAMED_PER_PERSON else "",
            find_faces(open_upright(str(directory / row["path"]), 1, models.input_size), models),
        )
        for row in rows
    ]


def select_subset(portraits: list[Portrait], subset: slice) -> list[Portrait]:
    people = set(sorted({person for person, _ in portraits if person})[subset])
    strangers = [portrait for portrait in portraits if not portrait[0]][subset]
    return [portrait for portrait in portraits if portrait[0] in people] + strangers


def build_face_set(portraits: list[Portrait]) -> FaceSet:
    """A photo's id is its index, and a face's id is its index plus 1."""
    rows = [(index, *face) for index, (_, faces) in enumerate(portraits) for face in faces]
    photo_ids, boxes, is_clear, embeddings = zip(*rows, strict=True)
    return FaceSet.from_columns(
        range(1, len(rows) + 1), photo_ids, boxes, is_clear, b"".join(embeddings)
    )


def count_matches(portraits: list[Portrait], seed: int) -> tuple[int, int, int]:
    """Name the largest face of random photos. Count correct, suggested and remaining photos."""
    faces, rng = build_face_set(portraits), np.random.default_rng(seed)
    people = dict(enumerate(sorted({person for person, _ in portraits if person}), 1))
    evidence, labels = {}, {}
    for tag_id, person in people.items():
        choices = [index for index, item in enumerate(portraits) if item[0] == person and item[1]]
        photo_ids = np.sort(rng.choice(choices, NAMED_PER_PERSON, replace=False))
        named = faces.photo_ids.searchsorted(photo_ids)
        evidence[tag_id] = Evidence(named=named, named_photo_ids=photo_ids)
        labels |= {id_: FaceLabel(id_, Source.USER, tag_id) for id_ in faces.ids[named].tolist()}
    matcher = FaceMatcher(faces, evidence, labels, MatchState())
    matcher.update_people()
    _, matches = matcher.match_changed_faces(lambda _: [], [])
    is_correct = [
        portraits[faces.photo_ids[match.face_id - 1]][0] == people[match.tag_id]
        for match in matches
        if match.confidence >= DEFAULT_STRICTNESS
    ]
    remaining_count = sum(bool(person) for person, _ in portraits) - len(labels)
    return sum(is_correct), len(is_correct), remaining_count


def report_matching(name: str, portraits: list[Portrait], seed_count: int) -> None:
    counts = np.array([count_matches(portraits, seed) for seed in range(seed_count)])
    correct, suggested, remaining = counts.sum(axis=0)
    precisions = counts[:, 0] / counts[:, 1].clip(1)
    print(
        f"{name}: precision {correct / max(suggested, 1):.3f} (lowest {precisions.min():.3f}), "
        f"recall {correct / remaining:.3f} (lowest {(counts[:, 0] / counts[:, 2]).min():.3f})"
    )


def report_grouping(name: str, portraits: list[Portrait]) -> None:
    """Judge only each photo's largest face, since nobody has labeled the others."""
    faces = build_face_set(portraits)
    groups, people_by_group = group_faces(faces), defaultdict(list)
    for photo_id, index in zip(*np.unique(faces.photo_ids, return_index=True), strict=True):
        people_by_group[groups[index]].append(portraits[photo_id][0] or photo_id)
    members = [people for people in people_by_group.values() if len(people) > 1]
    pure_count = sum(max(Counter(people).values()) for people in members)
    known_count = sum(bool(person) for person, _ in portraits)
    print(
        f"{name}: {pure_count / sum(map(len, members)):.1%} pure, {len(members)} groups with "
        f"{pure_count / known_count:.0%} of the people's photos"
    )


def report_detection(directory: Path, models: FaceModels) -> None:
    expected: dict[str, list[Box]] = defaultdict(list)
    for row in read_rows(directory / "groups.csv"):
        left, top, width, height = (float(row[key]) for key in ("x", "y", "width", "height"))
        expected[row["path"]].append(Box(left, top, left + width, top + height))
    overlaps = []
    for path, boxes in sorted(expected.items()):
        image = open_upright(str(directory / path), 1, models.input_size)
        found = [Box.unpack(face.box) for face in find_faces(image, models)]
        overlaps.append(
            [compute_best_overlaps(*pair, image.size) for pair in ((boxes, found), (found, boxes))]
        )
    for subset_name, subset in SUBSETS.items():
        for min_overlap in (0.5, 0.3):
            recall, precision = (
                np.concatenate(side) >= min_overlap for side in zip(*overlaps[subset], strict=True)
            )
            print(
                f"groups, {subset_name}, overlap {min_overlap}: recall {recall.mean():.3f} of "
                f"{len(recall)}, precision {precision.mean():.3f}"
            )


def compute_best_overlaps(
    boxes: list[Box], others: list[Box], size: tuple[int, int]
) -> list[float]:
    """Return the best overlap with `others` of each of `boxes` that is large enough to count."""
    width, height = size
    return [
        max(map(box.compute_overlap, others), default=0)
        for box in boxes
        if max(box.width * width, box.height * height) >= MIN_FACE_FRACTION * max(size)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--models", type=Path, help="By default, DATA/faces/models.")
    parser.add_argument("--seeds", type=int, default=50, help="Choices of the named faces.")
    arguments = parser.parse_args()
    directory = arguments.data / "faces"
    models = read_custom_models(arguments.models or directory / "models")
    for name in ("adults", "children"):
        portraits = load_portraits(directory, name, models)
        for subset_name, subset in SUBSETS.items():
            selected = select_subset(portraits, subset)
            report_matching(f"{name}, {subset_name}", selected, arguments.seeds)
            report_grouping(f"{name}, {subset_name}", selected)
    report_detection(directory, models)


if __name__ == "__main__":
    main()
