import numpy as np

from trainer.artifacts.verdicts import compute_quality, describe_trained_tag


def test_a_tag_is_learned_only_if_no_reported_figure_fell():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(200):
        labels = rng.permutation(np.arange(30) % 3 - 1).astype(np.int8)
        before, after = 2 * labels - 1 + rng.normal(0, 2, (2, 30))
        old, new = compute_quality(labels, before), compute_quality(labels, after)
        outcomes.add(outcome := describe_trained_tag(labels, before, after).outcome)
        assert (outcome == "learned") == (new.ap >= old.ap and new.f1 >= old.f1)
    assert outcomes == {"learned", "adjusted"}


def test_rejections_alone_are_counted():
    verdict = describe_trained_tag(np.zeros(3, np.int8), np.ones(3), np.array([-1, -1, 1]))
    assert verdict == (
        "learned",
        "It avoids 2 of 3 held-out photos that you rejected, against 0 before.",
    )
