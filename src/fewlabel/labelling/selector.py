"""The one rule by which cases are picked to teach a model: first to mirror the data, and then where it is unsure."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from fewlabel.data.examples import Examples
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.rows import RowEncoder
from fewlabel.tabular.committee import Committee

MAX_ROWS = 3000  # among which a batch is picked
FIRST_LABELS = 20  # below which a model's doubts say little
FOCUS = 3.0  # the surest case counts e^-FOCUS times as much as the least sure
EVENNESS = 0.7  # the power by which the predicted classes' weights are evened out
MOST_TAKEN = 40  # earlier labels count as so many at most, or a batch would crowd where they are fewest
NEAR_SHARE, LEAST_NEAR = 0.02, 5  # of the cases, which set the narrow kernel's width


@dataclass(frozen=True)
class Pool:
    """Cases as rows, with the subject of each."""

    X: np.ndarray
    subjects: np.ndarray  # codes

    @classmethod
    def of(cls, examples: Examples, groups: np.ndarray | None) -> Self:
        subjects = np.arange(len(examples)) if groups is None else np.unique(groups, return_inverse=True)[1]
        return cls(RowEncoder().fit_transform(examples), subjects)

    def worth(self, y: np.ndarray) -> np.ndarray:
        """Weigh each case by how unsure the supervised committee is of it, and how little weight its class has."""
        sizes = np.bincount(y[y != UNLABELED], minlength=2)
        known = np.isin(y, np.flatnonzero(sizes >= 2))
        if np.count_nonzero(sizes >= 2) < 2 or sizes.sum() < FIRST_LABELS:
            return np.ones(len(y))
        probabilities = Committee(rounds=0).fit(self.X[known], y[known]).predict_proba(self.X)
        ordered, predicted = np.sort(probabilities, axis=1), probabilities.argmax(axis=1)
        doubts = np.exp(-FOCUS * (ordered[:, -1] - ordered[:, -2]).argsort(kind="stable").argsort() / len(y))
        return doubts / np.bincount(predicted, doubts)[predicted] ** EVENNESS

    def batch(self, n: int, taken: np.ndarray, allowed: np.ndarray, worth: np.ndarray) -> np.ndarray:
        """Return up to `n` of the `allowed` cases, best first, and one a subject. A smaller batch starts a larger one.

        This is kernel herding (Chen, Welling and Smola, 2010): each pick brings the `taken` and picked cases closest
        to the weighted distribution of all. A subject with a taken case is picked only when no other is left.
        """
        rows, earlier = (_sample(np.flatnonzero(marks)) for marks in (allowed, taken))
        if not len(rows):
            return rows
        likeness, weights = self._likeness(np.r_[rows, earlier], len(rows)), worth[np.r_[rows, earlier]]
        weights[: len(rows)] *= allowed.sum() / len(rows)
        wanted, n_earlier = weights / weights.sum() @ likeness, min(len(earlier), MOST_TAKEN)
        reached = likeness[len(rows) :].sum(axis=0) * n_earlier / max(len(earlier), 1)
        subjects, picks = self.subjects[rows], list[int]()
        is_open, is_new = np.ones(len(rows), dtype=bool), ~np.isin(subjects, self.subjects[taken])
        while len(picks) < n and is_open.any():
            lack = wanted - reached / (n_earlier + len(picks) + 1)
            best = int(np.where(is_open & is_new if (is_open & is_new).any() else is_open, lack, -np.inf).argmax())
            picks.append(best)
            reached, is_open = reached + likeness[best], is_open & (subjects != subjects[best])
        return rows[picks]

    def _likeness(self, rows: np.ndarray, n_columns: int) -> np.ndarray:
        """Return the mean of a wide and a narrow Gaussian kernel, between these rows and the first of them."""
        squared = euclidean_distances(self.X[rows], self.X[rows[:n_columns]], squared=True).astype(np.float32)
        kth = min(max(LEAST_NEAR, int(NEAR_SHARE * n_columns)), n_columns - 1)
        widths = np.median(squared) / 2, np.median(np.partition(squared, kth, axis=1)[:, kth])
        wide, narrow = (np.exp(-squared / (width + np.float32(1e-6))) for width in widths)
        return (wide + narrow) / 2


def _sample(positions: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(positions)[:MAX_ROWS])
