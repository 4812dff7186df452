"""Stratified group splits: the photos of one group always stay in one fold."""

import numpy as np
from numpy.typing import NDArray


def assign_folds(
    groups: NDArray, positive_mask: NDArray[np.bool_], fold_count: int, rng: np.random.Generator
) -> NDArray[np.intp]:
    """Return each photo's fold, from 0 to `fold_count` - 1. `positive_mask` is [photos, tags].

    Groups are assigned in order of their rarest tag, each to the fold with the fewest positives of
    that tag, so that a rare tag reaches as many folds as possible.
    """
    _, groups = np.unique(groups, return_inverse=True)
    group_sizes = np.bincount(groups)
    group_counts = np.zeros((len(group_sizes), positive_mask.shape[1] + 1), np.int32)
    np.add.at(group_counts[:, :-1], groups, positive_mask)
    group_counts[:, -1] = group_sizes
    totals = group_counts.sum(0)
    rarest_tags = np.where(group_counts > 0, totals, np.inf).argmin(1)
    fold_totals = np.zeros((fold_count, group_counts.shape[1]), np.int64)
    folds = np.empty(len(group_sizes), np.intp)
    for group in np.lexsort((rng.random(len(group_sizes)), -group_sizes, totals[rarest_tags])):
        folds[group] = np.lexsort((fold_totals[:, -1], fold_totals[:, rarest_tags[group]]))[0]
        fold_totals[folds[group]] += group_counts[group]
    return folds[groups]


def select_validation_mask(
    groups: NDArray, positive_mask: NDArray[np.bool_], fold_count: int, seed: int
) -> NDArray[np.bool_]:
    """Return the mask of the last of `fold_count` folds. The first fold gets the largest group."""
    return (
        assign_folds(groups, positive_mask, fold_count, np.random.default_rng(seed))
        == fold_count - 1
    )
