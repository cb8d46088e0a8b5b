"""Dealing examples into folds."""

import numpy as np

from fewlabel.data.labels import UNLABELED


def assign_folds(y: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """Return each example's fold, stratified by label with groups kept whole.

    An unlabelled example takes its group's fold. If its group has no label it gets -1, and always trains.
    """
    rng = np.random.default_rng(seed)
    labelled = rng.permutation(np.flatnonzero(y != UNLABELED))
    numbers = np.full(len(y), -1)
    if groups is None:
        numbers[labelled[np.argsort(y[labelled], kind="stable")]] = np.arange(len(labelled)) % folds
        return numbers
    names, codes = np.unique(groups, return_inverse=True)
    codes = rng.permutation(len(names))[codes]
    counts = np.zeros((len(names), y.max() + 1))
    np.add.at(counts, (codes[labelled], y[labelled]), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    filled = np.zeros((folds, shares.shape[1]))
    fold_of_group = np.full(len(names), -1)
    # Largest groups first, each to the fold that has least of its classes. Empty folds are filled first.
    for group in np.argsort(-shares.sum(axis=1), kind="stable")[: np.count_nonzero(counts.any(axis=1))]:
        fold_of_group[group] = fold = np.lexsort((filled.sum(axis=1), filled @ shares[group]))[0]
        filled[fold] += shares[group]
    return fold_of_group[codes]
