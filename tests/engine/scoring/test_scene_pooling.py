import pytest
import torch

from engine.scoring.scene_pooling import pool_scene_confidences


def pool_one_tag(confidences):
    return pool_scene_confidences(torch.tensor(confidences)[:, None]).item()


@pytest.mark.parametrize(
    "confidences", [[0.6], [0.01, 0.6, 0.01, 0.01], [0.6] * 96, [0.6] * 24 + [0.01] * 72]
)
def test_tag_in_a_quarter_of_the_scenes_keeps_its_confidence(confidences):
    assert pool_one_tag(confidences) == pytest.approx(0.6)


def test_tag_in_one_of_many_scenes_needs_stronger_evidence():
    # The odds are divided by 40 / 4.
    assert pool_one_tag([0.8] + [0.001] * 39) == pytest.approx(0.4 / 1.4)
    assert pool_one_tag([0.99] + [0.001] * 39) == pytest.approx(9.9 / 10.9)


def test_pooling_keeps_a_parent_above_its_child():
    generator = torch.Generator().manual_seed(0)
    child, other = torch.rand(2, 50, 200, generator=generator) ** 8
    assert (pool_scene_confidences(child.maximum(other)) >= pool_scene_confidences(child)).all()
