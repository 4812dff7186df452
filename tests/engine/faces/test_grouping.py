from collections import Counter

import numpy as np

from engine.faces import grouping
from engine.faces.calibration import calibrate
from engine.faces.face_set import FaceSet
from tests.fixtures.faces import create_face


def build_face_set(photos):
    rng = np.random.default_rng(0)
    rows = [
        (photo_id, *create_face(identity, index, rng))
        for photo_id, identities in enumerate(photos)
        for index, identity in enumerate(identities.split())
    ]
    photo_ids, boxes, is_clear, embeddings = zip(*rows, strict=True)
    return FaceSet.from_columns(range(len(rows)), photo_ids, boxes, is_clear, b"".join(embeddings))


def test_groups_are_pure_and_whole_across_cells(monkeypatch):
    monkeypatch.setattr(grouping, "CELL_SIZE", 60)
    identities = [f"person{n % 20}" for n in range(600)] + [f"stranger{n}" for n in range(50)]
    groups = grouping.group_faces(build_face_set(identities))
    assert len(set(zip(identities, groups, strict=True))) == len(set(groups)) == 70


def test_faces_of_one_photo_stay_apart():
    groups = grouping.group_faces(build_face_set(["twin twin", "twin", "twin", "x", "y"]))
    assert groups[0] != groups[1]
    assert max(Counter(groups).values()) >= 2


def test_similar_faces_in_one_photo_raise_the_threshold():
    strangers = build_face_set([f"a{n} b{n}" for n in range(24)])
    siblings = build_face_set([f"a{n}+kin{n} b{n}+kin{n}" for n in range(24)])
    assert calibrate(strangers, []).threshold < 0.45 < 0.65 < calibrate(siblings, []).threshold
