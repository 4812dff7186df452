import math

import numpy as np
import pytest
import torch

from trainer.mixup import apply_mixup, union_targets

UNKNOWN = math.nan


def mix_identity_batch(kind, count, epoch=0):
    """Mix a batch in which photo i is unit vector i with only tag i, so rows show their sources."""
    (photos,), targets = apply_mixup(
        kind, [torch.eye(count)], torch.eye(count), epoch, np.random.default_rng(0)
    )
    return photos, targets


def test_restricted_mixup_is_the_papers_example():
    photos, targets = mix_identity_batch("restricted", 4)
    assert photos.tolist() == [[0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert targets.tolist() == [[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]]


@pytest.mark.parametrize("count", [1, 2, 3, 7])
@pytest.mark.parametrize("epoch", [0, 1])
def test_restricted_mixup_mixes_half_of_any_batch_in_every_epoch(count, epoch):
    photos, targets = mix_identity_batch("restricted", count, epoch)
    assert targets.sum(1).tolist() == [2] * (count // 2) + [1] * (count - count // 2)
    assert torch.equal(photos, targets / targets.sum(1, keepdim=True))


def test_hard_mixup_mixes_every_photo_in_alternate_epochs():
    photos, targets = mix_identity_batch("hard", 5, epoch=0)
    assert targets.sum(1).tolist() == [2] * 5
    assert torch.equal(photos, targets / 2)
    assert torch.equal(mix_identity_batch("hard", 5, epoch=1)[0], torch.eye(5))


def test_soft_mixup_blends_photos_and_labels_with_beta_weights():
    photos, targets = mix_identity_batch("soft", 1500)
    assert torch.equal(photos, targets)
    assert torch.allclose(photos.sum(1), torch.ones(1500))
    assert photos.diagonal().var() == pytest.approx(1 / (4 * (2 * 0.4 + 1)), abs=0.01)


def test_no_mixup_changes_nothing():
    assert all(torch.equal(x, torch.eye(4)) for x in mix_identity_batch("none", 4))


def test_the_union_is_three_valued():
    values = torch.tensor([1, 0, UNKNOWN])
    expected = torch.tensor([[1, 1, 1], [1, 0, UNKNOWN], [1, UNKNOWN, UNKNOWN]])
    torch.testing.assert_close(
        union_targets(values[:, None], values[None]), expected, equal_nan=True
    )
