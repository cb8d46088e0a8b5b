"""The one rule by which cases are picked to teach a model: first to mirror the data, and then where it is unsure."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from fewlabel.data.examples import Examples
from fewlabel.data.grouping import one_a_subject
from fewlabel.methods.rows import RowEncoder
from fewlabel.outcomes.base import UNLABELED
from fewlabel.tabular.committee import Committee
from fewlabel.tabular.kernels import PlainView
from fewlabel.tabular.process_blend import ProcessBlend

MAX_ROWS = 3000  # among which a batch is picked
FIRST_LABELS = 20  # below which a model's doubts say little
LEAST_FOCUS, MOST_FOCUS = 0.01, 4.0  # the surest case counts e^-focus times as much as the least sure
SKILLS = (0.3, 0.7)  # of a model, from guessing at 0 to perfection at 1, between which the focus rises
MOST_TAKEN = 40  # earlier labels count as so many at most, or a batch would crowd where they are fewest
LABELS_FOR_A_STUDY = 3  # of each class: two to train on while one is tested
LACKING_SHARE = 0.4  # of a round, at most, goes to classes with fewer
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
        """Weigh each case by how unsure supervised learners are of it.

        Where they are poor, their doubt marks noise and not a border, so all cases count about alike.
        """
        sizes = np.bincount(y[y != UNLABELED], minlength=2)
        known, n_classes = np.isin(y, np.flatnonzero(sizes >= 2)), np.count_nonzero(sizes >= 2)
        if n_classes < 2 or sizes.sum() < FIRST_LABELS:
            return np.ones(len(y))
        rows, codes = self.X[known], np.unique(y[known], return_inverse=True)[1]
        calibrated = ProcessBlend({"features": PlainView()}).fit(rows, codes).predict_proba(self.X)
        skill = (n_classes * calibrated.max(axis=1).mean() - 1) / (n_classes - 1) * known.sum() / sizes.sum()
        ordered = np.sort(calibrated + Committee(rounds=0).fit(rows, codes).predict_proba(self.X), axis=1)
        sureness = (ordered[:, -1] - ordered[:, -2]).argsort(kind="stable").argsort() / len(y)
        return np.exp(-np.interp(skill, SKILLS, (LEAST_FOCUS, MOST_FOCUS)) * sureness)

    def round(self, n: int, y: np.ndarray, taken: np.ndarray, allowed: np.ndarray, worth: np.ndarray) -> np.ndarray:
        """Return up to `n` of the `allowed` cases, one a subject: those near classes that lack labels, and a batch."""
        near = self._near_lacking(y, allowed, n)
        others = allowed & ~np.isin(self.subjects, self.subjects[near])
        taken = taken | np.isin(np.arange(len(y)), near)
        return np.r_[near, self.batch(n - len(near), taken, others, worth)].astype(int)

    def _near_lacking(self, y: np.ndarray, allowed: np.ndarray, n: int) -> list[int]:
        """A class with too few labels stops a study. Where a round could not mend that, it does not try."""
        lacking, picks = lacking_labels(y), list[int]()
        for code in np.flatnonzero(lacking) if 0 < lacking.sum() <= n * LACKING_SHARE else ():
            distances = euclidean_distances(self.X[y == code], self.X).min(axis=0)
            is_open = allowed & ~np.isin(self.subjects, self.subjects[[*picks, *np.flatnonzero(y == code)]])
            nearest = np.flatnonzero(is_open)[np.argsort(distances[is_open], kind="stable")]
            picks += one_a_subject(nearest, self.subjects)[: lacking[code]].tolist()
        return picks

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


def lacking_labels(y: np.ndarray) -> np.ndarray:
    """Return how many more labels each class that has been seen needs for a study."""
    sizes = np.bincount(y[y != UNLABELED])
    return np.where(sizes, LABELS_FOR_A_STUDY - sizes, 0).clip(0)


def _sample(positions: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(positions)[:MAX_ROWS])
