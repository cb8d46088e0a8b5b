"""`protocol.sampling=chosen`: spending a budget of labels as rounds of `suggest` would."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.labelling.selector import FIRST_LABELS, Pool
from fewlabel.outcomes.base import Outcome
from fewlabel.parts.base import FrozenEmbedding

LEAST_ROUND, GROWTH = 10, 0.25  # a later round adds so many labels, or this share of those so far


def chosen_labels(
    dataset: Dataset, train: np.ndarray, budget: int, least: int, embedding: FrozenEmbedding | None = None
) -> np.ndarray:
    """Return the labels of the cases `train`, with all hidden but those that the rounds asked for."""
    picks = _picks(dataset, train.tobytes(), budget, embedding)
    return with_every_stratum(dataset.outcome, dataset.y[train], picks, least)


def with_every_stratum(outcome: Outcome, y: np.ndarray, picked: Sequence[int], least: int) -> np.ndarray:
    """Hide all labels but the picks'. A stratum with under `least` gets its first cases in place of the last picks."""
    strata, picks = outcome.strata(y), list(picked)
    for stratum in range(strata.max() + 1):
        lacking = max(least - np.count_nonzero(strata[picks] == stratum), 0)
        for case in np.setdiff1d(np.flatnonzero(strata == stratum), picks)[:lacking]:
            can_be_spared = np.bincount(strata[picks])[strata[picks]] > least
            picks.pop(np.flatnonzero(can_be_spared)[-1])
            picks.append(case)
    return outcome.hide(y, ~np.isin(np.arange(len(y)), picks))


def round_size(n_so_far: int) -> int:
    """Return the next round's size. It ignores the budget, so a small one picks a part of what a large one does."""
    return max(LEAST_ROUND, round(GROWTH * n_so_far)) if n_so_far else FIRST_LABELS


@lru_cache(maxsize=256)  # each method of a fold asks again
def _picks(dataset: Dataset, packed_train: bytes, budget: int, embedding: FrozenEmbedding | None) -> tuple[int, ...]:
    train = np.frombuffer(packed_train, dtype=int)
    subjects = None if dataset.subjects is None else dataset.subjects[train]
    pool = Pool.of(dataset.examples.take(train), subjects, embedding)
    outcome, y = dataset.outcome, dataset.y[train]
    taken = np.zeros(len(train), dtype=bool)
    picks: list[int] = []
    while len(picks) < budget and (allowed := ~taken & outcome.known(y)).any():
        strata = outcome.strata(outcome.hide(y, ~taken))
        picks.extend(pool.pick(round_size(len(picks)), strata, taken, allowed, pool.uncertainty_weights(strata)))
        taken[picks] = True
    return tuple(picks[:budget])
