"""Picking cases to teach a model: first to mirror the data, and later where it is uncertain.

Labels enter only as the outcome's strata, which are UNLABELED for a case with no label.
"""

from collections.abc import Generator
from dataclasses import dataclass
from itertools import count

import numpy as np
from sklearn.preprocessing import normalize

from fewlabel.core.distances import squared_distances
from fewlabel.data.examples import Examples
from fewlabel.data.grouping import one_a_subject
from fewlabel.methods.rows import RowEncoder
from fewlabel.parts.base import FrozenEmbedding
from fewlabel.preprocessing.balance import class_sizes
from fewlabel.tabular.committee import Committee
from fewlabel.tabular.embedding_em import principal_axes
from fewlabel.tabular.kernels import PlainView
from fewlabel.tabular.process_blend import ProcessBlend

MAX_ROWS = 3000  # among which a batch is picked
VECTOR_AXES = 48
FIRST_LABELS = 20  # below which a model's uncertainty says little
LEAST_FOCUS, MOST_FOCUS = 0.01, 4.0  # the surest case counts e^-focus times as much as the least sure
SKILLS = (0.3, 0.7)  # of a model, from guessing at 0 to perfection at 1, between which the focus rises
MOST_TAKEN = 40  # earlier labels count as so many at most, or a batch would crowd where they are fewest
LABELS_FOR_A_STUDY = 3  # of each stratum: two to train on while one is tested
LACKING_SHARE = 0.4  # of a round, at most, goes to strata with fewer
NEAR_SHARE, LEAST_NEAR = 0.02, 5  # of the cases, which set the narrow kernel's width


@dataclass(frozen=True)
class Pool:
    """The cases to pick from: a row for each, and its subject."""

    X: np.ndarray
    subjects: np.ndarray  # codes

    @staticmethod
    def of(examples: Examples, groups: np.ndarray | None, embedding: FrozenEmbedding | None = None) -> "Pool":
        """Make a pool of standardised rows, of bags' means, or of the main axes of an `embedding`'s vectors.

        Without `groups`, each case is its own subject.
        """
        subjects = np.arange(len(examples)) if groups is None else np.unique(groups, return_inverse=True)[1]
        if embedding is None:
            return Pool(RowEncoder().fit_transform(examples), subjects)
        return VectorPool.of_vectors(RowEncoder(embedding).fit_transform(examples), subjects)

    def uncertainty_weights(self, strata: np.ndarray) -> np.ndarray:
        """Weigh each case by how narrow its margin is, to classifiers that learn the strata as classes.

        Where those are poor, a narrow margin marks noise and not a border, so all cases count about alike.
        """
        sizes = class_sizes(strata)
        learnable = np.flatnonzero(sizes >= 2)
        n_classes = len(learnable)
        if n_classes < 2 or sizes.sum() < FIRST_LABELS:
            return np.ones(len(strata))
        known = np.isin(strata, learnable)
        rows, codes = self.X[known], np.searchsorted(learnable, strata[known])
        calibrated = ProcessBlend({"features": PlainView()}).fit(rows, codes).predict_proba(self.X)
        skill = (n_classes * calibrated.max(axis=1).mean() - 1) / (n_classes - 1) * known.sum() / sizes.sum()
        ordered = np.sort(calibrated + Committee(rounds=0).fit(rows, codes).predict_proba(self.X), axis=1)
        margins = ordered[:, -1] - ordered[:, -2]
        ranks = margins.argsort(kind="stable").argsort() / len(strata)
        return np.exp(-np.interp(skill, SKILLS, (LEAST_FOCUS, MOST_FOCUS)) * ranks)

    def pick(
        self, n: int, strata: np.ndarray, taken: np.ndarray, allowed: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return up to `n` `allowed` cases, one a subject: those near strata that lack labels, then `herd`'s."""
        near = self._near_lacking(strata, allowed, n)
        others = allowed & ~np.isin(self.subjects, self.subjects[near])
        taken = taken | np.isin(np.arange(len(strata)), near)
        return np.r_[near, self.herd(n - len(near), taken, others, weights)].astype(int)

    def herd(self, n: int, taken: np.ndarray, allowed: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return up to `n` of the `allowed` cases, best first, and one a subject. A smaller batch starts a larger one.

        A subject with a `taken` case is picked only when no other is left.
        """
        rows, earlier = _sample(allowed), _sample(taken)
        if not len(rows):
            return rows
        weights = np.r_[weights[rows] * (allowed.sum() / len(rows)), weights[earlier]]
        merits = self._merits(rows, earlier, weights)
        merit = next(merits)
        subjects = self.subjects[rows]
        is_new = ~np.isin(subjects, self.subjects[taken])
        is_open = np.ones(len(rows), dtype=bool)
        picks: list[int] = []
        while len(picks) < n and is_open.any():
            candidates = np.flatnonzero(is_open & is_new if is_new[is_open].any() else is_open)
            best = candidates[merit[candidates].argmax()]
            picks.append(best)
            merit = merits.send(best)
            is_open &= subjects != subjects[best]
        return rows[picks]

    def _merits(self, rows: np.ndarray, earlier: np.ndarray, weights: np.ndarray) -> Generator[np.ndarray, int, None]:
        """Yield how good a pick each of `rows` would be, and again after each pick that is sent.

        This is kernel herding (Chen, Welling and Smola, 2010): each pick brings the `earlier` and picked cases closest
        to the weighted distribution of all.
        """
        kernel = self._kernel(np.r_[rows, earlier], rows)
        wanted = weights / weights.sum() @ kernel
        n_earlier = min(len(earlier), MOST_TAKEN)
        reached = kernel[len(rows) :].sum(axis=0) * n_earlier / max(len(earlier), 1)
        for n_taken in count(n_earlier + 1):
            picked = yield wanted - reached / n_taken
            reached += kernel[picked]

    def _near_lacking(self, strata: np.ndarray, allowed: np.ndarray, n: int) -> list[int]:
        """Return the cases nearest to strata with too few labels for a study, unless a round could not mend that."""
        lacking = lacking_labels(strata)
        if lacking.sum() > n * LACKING_SHARE:
            return []
        picks: list[int] = []
        for stratum in np.flatnonzero(lacking):
            members = np.flatnonzero(strata == stratum)
            distances = squared_distances(self.X, self.X[members]).min(axis=1)
            is_open = allowed & ~np.isin(self.subjects, self.subjects[[*picks, *members]])
            nearest = np.flatnonzero(is_open)[np.argsort(distances[is_open], kind="stable")]
            picks += one_a_subject(nearest, self.subjects)[: lacking[stratum]].tolist()
        return picks

    def _kernel(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the mean of a wide and a narrow Gaussian kernel between two lists of cases."""
        squared = squared_distances(self.X[rows], self.X[columns]).astype(np.float32)
        kth = min(max(LEAST_NEAR, int(NEAR_SHARE * len(columns))), len(columns) - 1)
        wide = np.median(squared) / 2 + np.float32(1e-6)
        narrow = np.median(np.partition(squared, kth, axis=1)[:, kth]) + np.float32(1e-6)
        return (np.exp(-squared / wide) + np.exp(-squared / narrow)) / 2


class VectorPool(Pool):
    """The vectors of a pretrained encoder. Of these, the centres of clusters teach more than a mirror of the data."""

    @classmethod
    def of_vectors(cls, vectors: np.ndarray, subjects: np.ndarray) -> "VectorPool":
        """Keep the main axes of centred vectors, with a variance of 1 in the average one."""
        vectors = normalize(vectors, copy=False)
        rows = normalize(vectors @ principal_axes(vectors, VECTOR_AXES))
        return cls(rows.astype(float) * np.sqrt(rows.shape[1]), subjects)

    def _merits(self, rows: np.ndarray, earlier: np.ndarray, weights: np.ndarray) -> Generator[np.ndarray, int, None]:
        """Greedy facility location: each pick adds most to the weighted cosine of each case with its nearest pick."""
        vectors = self.X[rows].astype(np.float32)
        likeness, weights = vectors @ vectors.T, weights[: len(rows)].astype(np.float32)
        nearest = (vectors @ self.X[earlier].T.astype(np.float32)).max(axis=1, initial=0)

        def gains(cases: np.ndarray | slice) -> np.ndarray:
            return weights[cases] @ (likeness[cases] - nearest[cases, None]).clip(0)

        merit = gains(slice(None)).astype(float)
        while True:
            picked = yield merit
            nearer = np.flatnonzero(likeness[picked] > nearest)
            merit -= gains(nearer)
            nearest[nearer] = likeness[picked, nearer]
            merit += gains(nearer)


def lacking_labels(strata: np.ndarray) -> np.ndarray:
    """Return how many more labels each stratum that has been seen needs for a study."""
    sizes = class_sizes(strata)
    return np.where(sizes, LABELS_FOR_A_STUDY - sizes, 0).clip(0)


def _sample(marks: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(np.flatnonzero(marks))[:MAX_ROWS])
