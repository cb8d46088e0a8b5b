"""The one rule by which cases are picked to teach a model: first to cover the data, and then where it is unsure."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from fewlabel.data.examples import Examples
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.rows import RowEncoder
from fewlabel.tabular.auto import AutoRows

MAX_ROWS = 3000  # that the model learns from, and that a batch is made diverse among
FIRST_LABELS, FIRST_A_CLASS = 20, 2  # below which a model's doubts say little
FOCUS = 3.0  # the surest case counts e^-FOCUS times as much as the least sure
LEAST_NEIGHBOURS = 5


@dataclass(frozen=True)
class Pool:
    """Cases as rows, with the subject of each."""

    X: np.ndarray
    subjects: np.ndarray  # codes

    @classmethod
    def of(cls, examples: Examples, groups: np.ndarray | None) -> "Pool":
        subjects = np.arange(len(examples)) if groups is None else np.unique(groups, return_inverse=True)[1]
        return cls(RowEncoder().fit_transform(examples), subjects)

    def margins(self, y: np.ndarray) -> np.ndarray | None:
        """Return how far `auto`'s two most probable classes lie apart in each case, or None if it knows too little."""
        sizes = np.bincount(y[y != UNLABELED], minlength=2)
        learnable = np.flatnonzero(sizes >= 2)
        if len(learnable) < 2 or sizes.sum() < max(FIRST_LABELS, FIRST_A_CLASS * np.count_nonzero(sizes)):
            return None
        given = np.where(np.isin(y, learnable), y, UNLABELED)
        rows = np.union1d(np.flatnonzero(given != UNLABELED), _sample(np.flatnonzero(given == UNLABELED), MAX_ROWS))
        ordered = np.sort(AutoRows().fit(self.X[rows], given[rows]).predict_proba(self.X), axis=1)
        return ordered[:, -1] - ordered[:, -2]

    def batch(self, n: int, taken: np.ndarray, allowed: np.ndarray, margins: np.ndarray | None) -> np.ndarray:
        """Return up to `n` of the `allowed` cases, best first, and one a subject. A smaller batch starts a larger one.

        Each pick is the case that most raises the likeness of all cases to their nearest that is `taken` or picked, with
        the unsure ones counting more (uncertainty herding; Bae, Oliveira and Sutherland, 2025). A subject of whom a case
        is taken gets another only when no other subject is left.
        """
        rows = _sample(np.flatnonzero(allowed), MAX_ROWS)
        if not len(rows):
            return rows
        weights = (
            np.ones(len(rows)) if margins is None else np.exp(-FOCUS * margins[rows].argsort().argsort() / len(rows))
        )
        likeness, cover = self._likeness(rows, _sample(np.flatnonzero(taken), MAX_ROWS))
        subjects, picks = self.subjects[rows], list[int]()
        is_open, is_new = np.ones(len(rows), dtype=bool), ~np.isin(subjects, self.subjects[taken])
        while len(picks) < n and is_open.any():
            gains = weights * (np.maximum(likeness - cover, 0) @ weights.astype(np.float32))
            best = int(np.where(is_open & is_new if (is_open & is_new).any() else is_open, gains, -1).argmax())
            picks.append(best)
            cover, is_open = np.maximum(cover, likeness[best]), is_open & (subjects != subjects[best])
        return rows[picks]

    def _likeness(self, rows: np.ndarray, taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a Gaussian kernel among `rows`, and each one's greatest value with a taken case.

        Its width follows the local density, or every pick would lie in the densest part.
        """
        squared = cdist(self.X[np.r_[rows, taken]], self.X[rows], "sqeuclidean").astype(np.float32)
        kth = min(max(LEAST_NEIGHBOURS, len(rows) // 50), len(rows) - 1)
        widths = np.sqrt(np.partition(squared, kth, axis=1)[:, kth]) + np.float32(1e-6)
        likeness = np.exp(-squared / widths[:, None] / widths[: len(rows)])
        return likeness[: len(rows)], likeness[len(rows) :].max(axis=0, initial=0)


def _sample(positions: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(positions)[:most])
