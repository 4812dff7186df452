import torch
from torch.nn import functional

from engine.heads.adapter_head import AdapterHead
from engine.records import MIN_STRICTNESS
from engine.scoring.tag_adapter import UNSCORED_LOGIT, Adapter, calibrate_logits, suppress_logits
from trainer.adapters.calibration import HeldOutScores, calibrate_adapter, fit_calibration
from trainer.adapters.supervision import Supervision, find_exclusions
from trainer.metrics import UNKNOWN
from trainer.recipes import ADAPTER_HEADS


def make_scores(head_logits, targets, from_review=False):
    """Return the scores and supervision of one tag that the starting model lacks."""
    head_logits, targets = head_logits[:, None], targets[:, None]
    previous_logits = torch.full_like(targets, UNSCORED_LOGIT)
    review_mask = torch.full(targets.shape, from_review)
    supervision = Supervision.from_labels(
        targets.nan_to_num(UNKNOWN),
        previous_logits,
        review_mask,
        torch.zeros(len(targets), dtype=torch.bool),
        torch.tensor([False]),
    )
    weights, views = torch.ones_like(targets), torch.ones(len(targets), 2, 1)
    scores = HeldOutScores(previous_logits, head_logits, targets, review_mask, weights, views)
    return scores, supervision


def is_suppressed(positives, others, other_target=torch.nan, from_review=False):
    targets = torch.cat([torch.ones_like(positives), torch.full_like(others, other_target)])
    scores = make_scores(torch.cat([positives, others]), targets, from_review)
    return bool(fit_calibration(*scores).is_suppressed)


def test_a_separate_cluster_is_suggested_and_the_top_of_a_continuum_is_not():
    positives, background = torch.linspace(7, 9, 7), torch.linspace(-3, 1, 400)
    assert not is_suppressed(positives, torch.cat([background, torch.linspace(7, 9, 20)]))
    assert is_suppressed(
        positives, torch.cat([background, 2 - 1.8 * torch.linspace(0.01, 1, 300).log()])
    )


def test_many_suggestions_from_few_examples_need_answers_from_review():
    others = torch.cat([torch.linspace(-3, 1, 600), torch.linspace(7, 9, 100)])
    assert is_suppressed(torch.linspace(7, 9, 6), others)
    assert not is_suppressed(torch.linspace(7, 9, 6), others, from_review=True)


def test_the_same_separation_suffices_for_a_common_tag_but_not_for_a_rare_one():
    torch.manual_seed(0)
    negatives = torch.cat([torch.randn(1000) - 4, torch.randn(60) * 0.3 + 2])
    assert not is_suppressed(torch.linspace(1.5, 2.3, 300), negatives, other_target=0)
    assert is_suppressed(torch.linspace(1.5, 2.3, 10), negatives, other_target=0)


def test_a_reported_fold_does_not_depend_on_its_own_labels():
    torch.manual_seed(0)
    logits, folds = torch.randn(90) * 3, torch.arange(90) % 3
    targets = (logits + torch.randn(90) > 0).float()
    adapter = Adapter(AdapterHead(ADAPTER_HEADS["gatn"], 1, 1, 1))
    first, second = (
        calibrate_adapter(adapter, *make_scores(logits, each), folds)[:, 0]
        for each in (targets, torch.where(folds == 0, 0.0, targets))
    )
    torch.testing.assert_close(first[folds == 0], second[folds == 0])
    assert (first[folds == 1] - second[folds == 1]).abs().max() > 0.3


def test_only_similar_tags_that_share_no_photo_are_exclusive():
    # Tags 0, 1 and 2 look alike, and tag 3 does not. One photo has both 0 and 2.
    targets = functional.one_hot(torch.arange(16) // 4).float()
    targets[0, 2] = 1
    views = functional.one_hot(torch.arange(16) // 12).float()[:, None]
    is_new = torch.zeros(4, dtype=torch.bool)
    assert find_exclusions(views, targets, targets, is_new).nonzero().tolist() == [
        [0, 1],
        [1, 0],
        [1, 2],
        [2, 1],
    ]


def test_competition_keeps_the_winner_and_leaves_other_tags_alone():
    logits, exclusions = torch.tensor([[5.0, 1.0, 1.0]]), torch.zeros(3, 3)
    exclusions[0, 1] = exclusions[1, 0] = 1
    coefficients = torch.tensor([[0.0], [1.0], [0.0]])
    winner, loser, other = calibrate_logits(logits, logits, coefficients, exclusions)[0]
    assert winner > 4.9 and loser < 0 and other == 1


def test_suppressed_logits_are_never_stored_and_keep_their_order():
    suppressed = suppress_logits(torch.linspace(-20, 20, 41))
    assert suppressed.sigmoid().max() < MIN_STRICTNESS
    assert (suppressed.diff() > 0).all()
