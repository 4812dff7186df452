"""The outcome of each tag and its sentence for the user, derived from the reported figures."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trainer.metrics import NEGATIVE, POSITIVE, UNKNOWN, compute_metrics
from trainer.records import MIN_POSITIVES, Outcome, Quality

#: With fewer held-out positives or negatives, one photo changes a tag's AP by tens of points.
MIN_RELIABLE_LABELS = 5


class Verdict(NamedTuple):
    outcome: Outcome
    message: str


TOO_FEW = Verdict(
    "too-few", f"Add it to at least {MIN_POSITIVES} photos that are not copies or one burst."
)
NO_NEGATIVES = Verdict("too-few", "Every photo has it, so add some photos that do not.")
ALREADY_RIGHT = Verdict("unchanged", "The model already agrees with your answers.")
WORSE = Verdict(
    "worse", "It scored worse on the validation photos and keeps its old scores: check its labels."
)
REJECTED = Verdict("rejected", "The whole run was rejected, so it keeps its old scores.")


def compute_quality(labels: NDArray[np.int8], logits: NDArray) -> Quality | None:
    """Measure one tag [photos] or several [photos, tags]. Skip tags without both classes."""
    if labels.ndim == 1:
        labels, logits = labels[:, None], logits[:, None]
    usable = (labels == POSITIVE).any(axis=0) & (labels == NEGATIVE).any(axis=0)
    if not usable.any():
        return None
    metrics = compute_metrics(labels[:, usable], logits[:, usable], logits[:, usable] >= 0)
    return Quality(100 * metrics.mAP, 100 * metrics.OF1)


def is_clearly_worse(labels: NDArray[np.int8], before: NDArray, after: NDArray) -> bool:
    """Return whether one tag's AP and F1 both fell, on enough labels to tell."""
    if min((labels == POSITIVE).sum(), (labels == NEGATIVE).sum()) < MIN_RELIABLE_LABELS:
        return False
    old, new = compute_quality(labels, before), compute_quality(labels, after)
    return bool(old and new and new.ap < old.ap and new.f1 < old.f1)


def describe_trained_tag(labels: NDArray[np.int8], before: NDArray, after: NDArray) -> Verdict:
    """Describe a tag that the new model suggests, from its held-out `labels` and logits [photos].

    It is "learned" only if none of its reported figures fell.
    """
    is_labeled, positives = labels != UNKNOWN, labels == POSITIVE
    if not (label_count := int(is_labeled.sum())):
        return Verdict("adjusted", "It was trained, but no held-out photo can test it.")
    old_right, new_right = (
        int(((logits >= 0) == positives)[is_labeled].sum()) for logits in (before, after)
    )
    old, new = compute_quality(labels, before), compute_quality(labels, after)
    if old and new:
        found, wrong = (int((after[labels == each] >= 0).sum()) for each in (POSITIVE, NEGATIVE))
        facts = (
            f"It finds {found:,} of {positives.sum():,} held-out examples, "
            f"and is wrong on {wrong:,} of {label_count - positives.sum():,} other photos"
        )
        has_gained = new.ap >= old.ap and new.f1 >= old.f1 and new.f1 > 0
    else:
        facts = (
            f"It finds {new_right:,} of {label_count:,} held-out examples"
            if positives.any()
            else f"It avoids {new_right:,} of {label_count:,} held-out photos that you rejected"
        ) + f", against {old_right:,} before"
        has_gained = new_right > old_right or new_right == label_count
    if has_gained:
        return Verdict("learned", f"{facts}.")
    return Verdict(
        "adjusted", f"{facts}, which is no clear gain: more answers in Review would help."
    )


def describe_unreliable_tag(labels: NDArray[np.int8], logits: NDArray) -> Verdict:
    """Describe a suppressed tag, from its training `labels` and held-out `logits` [photos]."""
    positives = labels == POSITIVE
    if (logits[positives] >= 0).mean() < 0.5 or (logits[~positives] >= 0).mean() > 0.5:
        reason = (
            "its examples have too little in common: add it to more photos that show it clearly"
        )
    else:
        reason = "too many other photos look like its examples: answer about it in Review"
    return Verdict("unreliable", f"It is not suggested, because {reason}.")
