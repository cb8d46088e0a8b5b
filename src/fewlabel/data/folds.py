"""Dealing examples into folds: those of a study, and the inner folds within a method's training examples."""

from fractions import Fraction
from functools import reduce
from itertools import compress
from typing import NamedTuple

import numpy as np

from fewlabel.outcomes.base import UNLABELED

MOST_INNER_FOLDS = 50
LEAST_KEPT = 0.75  # of a stratum's labels in the average fold, so that one large group does not starve every fold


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
    n_labelled_groups = np.count_nonzero(counts.any(axis=1))
    for group in np.argsort(-shares.sum(axis=1), kind="stable")[:n_labelled_groups]:
        fold = np.lexsort((filled.sum(axis=1), filled @ shares[group]))[0]
        fold_of_group[group] = fold
        filled[fold] += shares[group]
    return fold_of_group[codes]


class InnerFold(NamedTuple):
    """Positions among the examples that a method was given."""

    train: np.ndarray  # labelled or not
    test: np.ndarray  # all labelled


def inner_folds(strata: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> list[InnerFold]:
    """Split a method's training examples for cross-validation. With too few labels or groups there are fewer folds.

    Only the labelled examples are dealt, so a method and its twin test the same ones. An unlabelled example trains in
    every fold but one that tests its group.

    >>> [fold.train for fold in inner_folds(np.array([0, 1, -1, -1]), np.array(["a", "b", "a", "c"]), 5, seed=0)]
    [array([1, 3]), array([0, 2, 3])]
    """
    labelled = np.flatnonzero(strata != UNLABELED)
    numbers = assign_folds(strata[labelled], None if groups is None else groups[labelled], folds, seed)
    units = np.arange(len(strata)) if groups is None else groups
    tests = [labelled[numbers == number] for number in np.unique(numbers)]
    return [InnerFold(np.flatnonzero(~np.isin(units, units[test])), test) for test in tests]


def held_out_share(strata: np.ndarray, groups: np.ndarray | None, share: float, seed: int) -> InnerFold:
    """Hold out about this share of the labelled examples, as some of the inner folds joined.

    >>> len(held_out_share(np.arange(30) % 2, None, 0.3, seed=0).test)
    9
    """
    folds = inner_folds(strata, groups, Fraction(share).limit_denominator(MOST_INNER_FOLDS).denominator, seed)
    n_taken = np.floor(share * np.arange(len(folds) + 1) + 0.5)
    taken = list(compress(folds, np.diff(n_taken)))
    train = reduce(np.intersect1d, [fold.train for fold in taken], np.arange(len(strata)))
    return InnerFold(train, np.concatenate([np.empty(0, dtype=int), *(fold.test for fold in taken)]))


def common_sizes(strata: np.ndarray, n_strata: int, numbers: np.ndarray, folds: int) -> np.ndarray:
    """Return the labels of each stratum that every fold has left to train on, given each example's fold.

    No fold trains on more. Otherwise a class is rarest in training just when it is tested, and a learner that favours
    the commoner class scores far too low: with four labels a class, an SVM that is right in 70% of new cases is right
    in 43% of these.
    """
    known = strata != UNLABELED
    held_out = np.zeros((folds + 1, n_strata), dtype=int)  # the last row is for those that always train
    np.add.at(held_out, (numbers[known], strata[known]), 1)
    left = held_out.sum(axis=0) - held_out[:folds]
    return np.maximum(left.min(axis=0), (LEAST_KEPT * left.mean(axis=0)).astype(int))
