"""Which labels of a fold's training cases a method may see."""

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.outcomes.base import Outcome
from fewlabel.parts.base import FrozenEmbedding


def given_labels(
    dataset: Dataset, train: np.ndarray, budget: int | None, sampling: str, embedding: FrozenEmbedding | None = None
) -> np.ndarray:
    """Return the labels of the shuffled cases `train`, with all but `budget` of them hidden."""
    if sampling == "chosen" and budget is not None:
        from fewlabel.labelling.simulation import chosen_labels

        return chosen_labels(dataset, train, budget, dataset.outcome.least_per_stratum, embedding)
    return keep_labels(dataset.outcome, dataset.y[train], budget, sampling)


def keep_labels(outcome: Outcome, y: np.ndarray, budget: int | None, sampling: str) -> np.ndarray:
    """Hide all but `budget` labels of a shuffled `y`. A smaller budget keeps a subset of a larger one.

    `balanced` takes the strata in turn as far as they reach. `proportional` does so until each has enough to train on,
    and then follows their shares.
    """
    if budget is None:
        return y.copy()
    strata, least = outcome.strata(y), outcome.least_per_stratum
    is_balanced = sampling == "balanced" and outcome.is_discrete  # equally many events would distort the hazard
    turns = np.full(len(y), np.inf)
    for stratum in range(len(outcome.stratum_names)):
        members = np.flatnonzero(strata == stratum)
        ranks = np.arange(len(members))
        by_share = least + (ranks + 0.5) / len(members)
        turns[members] = ranks if is_balanced else np.where(ranks < least, ranks, by_share)
    hidden = np.ones(len(y), dtype=bool)
    hidden[np.argsort(turns, kind="stable")[:budget]] = False
    return outcome.hide(y, hidden)


def first_of_each_stratum(outcome: Outcome, y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Mark the unlabelled cases, and the first `sizes` of each stratum."""
    strata, kept = outcome.strata(y), np.ones(len(y), dtype=bool)
    for stratum, size in enumerate(sizes):
        kept[np.flatnonzero(strata == stratum)[size:]] = False
    return kept
