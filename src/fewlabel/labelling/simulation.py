"""`protocol.sampling=chosen`: spending a budget of labels as rounds of `suggest` would."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.labelling.selector import FIRST_LABELS, Pool
from fewlabel.outcomes.base import UNLABELED

LEAST_ROUND, GROWTH = 10, 0.25  # a later round adds so many labels, or this share of those so far


def chosen_labels(dataset: Dataset, train: np.ndarray, budget: int, least_a_class: int) -> np.ndarray:
    """Return the labels of the cases `train`, with all hidden but those that the rounds asked for."""
    return with_every_class(dataset.y[train], _picks(dataset, train.tobytes(), budget), least_a_class)


def with_every_class(y: np.ndarray, picked: Sequence[int], least_a_class: int) -> np.ndarray:
    """Keep the picks' labels. A class that they have too little of gets its first in place of the last picks."""
    picks = list(picked)
    for code in range(y.max() + 1):
        lacking = max(least_a_class - np.count_nonzero(y[picks] == code), 0)
        for case in np.setdiff1d(np.flatnonzero(y == code), picks)[:lacking]:
            picks.pop(np.flatnonzero(np.bincount(y[picks])[y[picks]] > least_a_class)[-1])
            picks.append(case)
    return np.where(np.isin(np.arange(len(y)), picks), y, UNLABELED)


def round_size(n_so_far: int) -> int:
    """It ignores the budget, so that a smaller one picks a part of what a larger one does."""
    return max(LEAST_ROUND, round(GROWTH * n_so_far)) if n_so_far else FIRST_LABELS


@lru_cache(maxsize=256)  # each method of a fold asks again
def _picks(dataset: Dataset, packed_train: bytes, budget: int) -> tuple[int, ...]:
    train = np.frombuffer(packed_train, dtype=int)
    pool = Pool.of(dataset.examples.take(train), None if dataset.subjects is None else dataset.subjects[train])
    y, taken, picks = dataset.y[train], np.zeros(len(train), dtype=bool), list[int]()
    while len(picks) < budget and (allowed := ~taken & (y != UNLABELED)).any():
        seen = np.where(taken, y, UNLABELED)
        picks += list(pool.round(round_size(len(picks)), seen, taken, allowed, pool.worth(seen)))
        taken[picks] = True
    return tuple(picks[:budget])
