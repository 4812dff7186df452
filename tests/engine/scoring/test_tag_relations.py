import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.overrides import TorchFunctionMode

from engine.records import TagSpec
from engine.scoring.tag_relations import TagRelations

TAGS = [
    TagSpec("dog", ("",), rarity=1, one_of=True),
    TagSpec("pug", ("",), "dog", 3),
    TagSpec("poodle", ("",), "dog", 3),
    TagSpec("toy poodle", ("",), "poodle", 4),
    TagSpec("person", ("",), rarity=0),
    TagSpec("primate", ("",), rarity=3, unless="person"),
    TagSpec("gorilla", ("",), "primate", 4),
    TagSpec("rex", ("",)),
]
KEYS = [tag.key for tag in TAGS]
RELATIONS = TagRelations(TAGS, torch.eye(len(TAGS)))


def apply_constraints(confidences):
    logits = torch.tensor([[confidences.get(key, 1e-4) for key in KEYS]]).logit()
    return dict(zip(KEYS, RELATIONS.enforce_constraints(logits).sigmoid()[0].tolist(), strict=True))


def test_uncertain_breed_falls_back_to_its_parent():
    actual = apply_constraints({"pug": 0.9, "poodle": 0.9})
    assert actual["dog"] == pytest.approx(0.9)
    assert max(actual["pug"], actual["poodle"]) <= 0.5


def test_confident_breed_keeps_its_confidence():
    assert apply_constraints({"pug": 0.9})["pug"] == pytest.approx(0.9)


def test_unless_constraint_suppresses_descendants():
    assert apply_constraints({"gorilla": 0.99})["gorilla"] == pytest.approx(0.99)
    assert apply_constraints({"gorilla": 0.99, "person": 0.9})["gorilla"] == pytest.approx(0.1)


@given(st.lists(st.floats(1e-6, 1 - 1e-6), min_size=len(TAGS), max_size=len(TAGS)))
def test_constraints_hold_for_all_scores(confidences):
    actual = apply_constraints(dict(zip(KEYS, confidences, strict=True)))
    assert all(actual[tag.parent] >= actual[tag.key] for tag in TAGS if tag.parent)
    assert actual["pug"] + actual["poodle"] <= 1.001
    assert actual["person"] + actual["gorilla"] <= 1.001


@given(st.floats(-30, 30, width=32), st.floats(-30, 30, width=32))
def test_an_exclusive_tag_is_capped_by_its_margin_over_its_sibling(pug, poodle):
    logits = torch.full((1, len(TAGS)), -40.0)
    logits[0, 1:3] = torch.tensor([pug, poodle])
    expected = [min(pug, pug - poodle), min(poodle, poodle - pug)]
    assert RELATIONS.enforce_constraints(logits)[0, 1:3].tolist() == pytest.approx(
        expected, abs=1e-4
    )


def test_a_dominant_tag_has_the_gradient_of_its_margin():
    logits = torch.tensor([[0.0, 25, 2, -9, 0, 0, 0, 0]], requires_grad=True)
    RELATIONS.enforce_constraints(logits)[0, 1].backward()
    assert logits.grad[0].tolist() == pytest.approx([0, 1, -1, 0, 0, 0, 0, 0], abs=1e-5)


def test_constraints_create_no_float64_tensor():
    dtypes = set()

    class RecordDtypes(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            dtypes.add(getattr(result, "dtype", None))
            return result

    with RecordDtypes():
        RELATIONS.enforce_constraints(torch.zeros(2, len(TAGS)))
    assert torch.float32 in dtypes and torch.float64 not in dtypes


def test_nearest_tags_exclude_relatives_and_user_defined_tags():
    weights = RELATIONS.average_nearest_tags(torch.eye(len(TAGS))).T
    nearest_tags = {
        key: {KEYS[i] for i in row.nonzero()[:, 0]} for key, row in zip(KEYS, weights, strict=True)
    }
    assert nearest_tags["poodle"] == {"pug", "person", "primate", "gorilla"}
    assert nearest_tags["rex"] == set(KEYS) - {"rex"}
