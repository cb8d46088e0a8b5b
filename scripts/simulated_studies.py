"""Populations with a known truth, and quick learners that go through the real splitter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

import fewlabel
from fewlabel.core.conf import tuned_values
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.datasets.suite import COHORTS, IMAGES, LONG_TABLES, NUMBERS, SLIDES, TEXTS
from fewlabel.outcomes.base import UNLABELED
from fewlabel.preprocessing.encoding import TableEncoder
from fewlabel.records.schema import Cell, CellResult, FoldRecord
from fewlabel.study.designs import sites_in_turn
from fewlabel.study.splits import Protocol, make_split, whole_split

NO_TABLES_OF_CLASSES = (*LONG_TABLES, *SLIDES, *IMAGES, *TEXTS, *NUMBERS, *COHORTS)
TABLES = [task for task in tuned_values("dataset", "suite")["labels"] if task not in NO_TABLES_OF_CLASSES]
SUITE_TABLES = [f"suite/{task}" for task in TABLES]
FRESH_ROWS = 8000
KERNEL_FEATURES = 96


class Sample(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None
    sites: np.ndarray | None = None
    more_of_its_groups: Callable[[], "Sample"] | None = None

    def dataset(self, unlabelled=()):
        X, y = np.vstack([self.X, *unlabelled]), np.r_[self.y, np.full(len(unlabelled), UNLABELED)]
        groups, sites = (None if codes is None else codes.astype(str) for codes in (self.groups, self.sites))
        classes, ids = tuple(map(str, range(y.max() + 1))), np.arange(len(y)).astype(str)
        return Dataset("simulated", Table.from_array(X), y, classes, ids, groups, sites=sites)


@cache
def real_table(name):
    """Return a built-in table, or a task of the suite as `suite/<task>`, as standardised numbers."""
    source, _, task = name.partition("/")
    data = fewlabel.load_dataset(source, **({"task": task} if task else {}))
    return Sample(TableEncoder().fit_transform(data.examples), data.y)


@dataclass(frozen=True)
class Rows:
    """A real table as the population. Cases are drawn with replacement, so the whole table gives the exact truth."""

    name: str

    @property
    def n_classes(self):
        return real_table(self.name).y.max() + 1

    def draw(self, sizes, rng):
        X, y, *_ = real_table(self.name)
        rows = np.concatenate([rng.choice(np.flatnonzero(y == code), size) for code, size in enumerate(sizes)])
        return Sample(X[rows], y[rows])

    def fresh(self):
        return real_table(self.name)


@dataclass(frozen=True)
class Normal:
    """Two normal classes. Rows may come in groups, which share an offset and the strength of their signal."""

    width: int
    signal: float  # the distance between the classes' means, in SDs
    grouping: str = ""  # "patients" have one class; "blocks" and "sites" have both
    n_groups: int = 0
    shared: float = 0.0  # the share of a row's variance that is its group's
    n_classes = 2

    def draw(self, sizes, rng):
        y = np.arange(2).repeat(sizes)
        if not self.grouping:
            return Sample(rng.normal(size=(len(y), self.width)) + self._means(y, 1.0), y)
        groups = self._groups(y, rng)
        offsets, strengths = self._effects(self.n_groups, rng)
        X = self._rows(y, offsets[groups], strengths[groups], rng)
        if self.grouping != "sites":
            return Sample(X, y, groups)

        def more():
            sites, y = np.divmod(np.arange(FRESH_ROWS) % (2 * self.n_groups), 2)
            return Sample(self._rows(y, offsets[sites], strengths[sites], rng), y, sites=sites)

        return Sample(X, y, None, groups, more)

    def fresh(self, rows_a_site=1):
        """Return new rows, each of a new group unless sites are scored one by one."""
        return replace(self, grouping="", n_groups=0)._fresh(rows_a_site)

    @cache  # noqa: B019
    def _fresh(self, rows_a_site):
        rng, y, sites = np.random.default_rng(0), np.arange(FRESH_ROWS) % 2, np.arange(FRESH_ROWS) // rows_a_site
        offsets, strengths = self._effects(sites.max() + 1, rng)
        return Sample(self._rows(y, offsets[sites], strengths[sites], rng), y, sites=sites)

    def _groups(self, y, rng):
        """Groups differ in size, and those with both classes differ in their mix."""
        groups = np.empty(len(y), dtype=int)
        sizes = rng.gamma(4, size=self.n_groups)
        for code in range(2):
            own = np.arange(self.n_groups)[code::2] if self.grouping == "patients" else np.arange(self.n_groups)
            chances = sizes[own] * rng.gamma(8, size=len(own))
            groups[y == code] = np.r_[own, rng.choice(own, np.sum(y == code) - len(own), p=chances / chances.sum())]
        return groups

    def _effects(self, n, rng):
        return rng.normal(size=(n, self.width)), 1 + self.shared * rng.normal(size=n)

    def _rows(self, y, offsets, strengths, rng):
        noise = np.sqrt(self.shared) * offsets + np.sqrt(1 - self.shared) * rng.normal(size=offsets.shape)
        return noise + self._means(y, strengths)

    def _means(self, y, strengths):
        return ((y - 0.5) * strengths * self.signal / np.sqrt(self.width))[:, None]


@dataclass(frozen=True)
class Ridge:
    """Least squares on the labels, of the columns or of random Fourier features of a Gaussian kernel."""

    penalty: float = 1.0
    sharpness: float = 0.0  # of the kernel; 0 for none
    seed: int = 0

    def features(self, X):
        if not self.sharpness:
            return X / np.sqrt(X.shape[1])
        weights = np.random.default_rng(self.seed).normal(size=(X.shape[1], KERNEL_FEATURES // 2))
        angles = (X @ weights * np.sqrt(self.sharpness / X.shape[1])).astype(np.float32)
        return np.hstack([np.cos(angles), np.sin(angles)], dtype=float) / np.sqrt(KERNEL_FEATURES / 2)

    def predict(self, X, targets, new):
        centre, shares = X.mean(axis=0), targets.mean(axis=0)
        X, targets = X - centre, targets - shares
        if len(X) < X.shape[1]:
            weights = X.T @ np.linalg.solve(X @ X.T + self.penalty * np.eye(len(X)), targets)
        else:
            weights = np.linalg.solve(X.T @ X + self.penalty * np.eye(X.shape[1]), X.T @ targets)
        return softmax(4 * (new @ weights - centre @ weights + shares), axis=1)


@dataclass(frozen=True)
class Neighbours:
    """A vote that the nearest few rows decide, which makes it the least stable."""

    sharpness: float = 8.0

    def features(self, X):
        return (X / np.sqrt(X.shape[1])).astype(np.float32)

    def predict(self, X, targets, new):
        nearness = self.sharpness * (2 * new @ X.T - np.square(X).sum(axis=1))
        votes = np.exp((nearness - nearness.max(axis=1, keepdims=True)).clip(-30)) @ targets.astype(np.float32)
        return votes.astype(float) / votes.sum(axis=1, keepdims=True)


LEARNERS = (Ridge(), Ridge(0.3, sharpness=1), Neighbours())


def fold_record(split, repeat, fold, probabilities):
    data, test = split.dataset, split.test
    groups, sites = data.ids if data.groups is None else data.groups, None if data.sites is None else data.sites[test]
    cases = data.ids[test], groups[test], data.y[test], probabilities
    scores = data.outcome.scores(data.y[test], probabilities)
    return FoldRecord(repeat, fold, int(np.sum(split.y_train != UNLABELED)), 0, *cases, scores, 0, sites=sites)


class Study:
    """One sample and its folds."""

    def __init__(self, data, seed, folds=10, repeats=5, budget=None):
        self.data, design = data, None if data.sites is None else sites_in_turn(data)
        self.protocol = Protocol(len(design.test) if design else folds, seed, budget, design=design)
        folds, repeats = self.protocol.folds, self.protocol.useful_repeats(repeats)
        self.splits = {place: make_split(data, self.protocol, *place) for place in np.ndindex(repeats, folds)}
        cell = Cell.of_one_test("table", data.outcome, dataset=data.name, method="", labels=budget)
        cell = replace(cell, folds=folds, repeats=repeats, n_labels=int(np.sum(data.y != UNLABELED)), design="random")
        self.cell = replace(cell, design="sites", test_ratio=design.test_ratio(data.labelled)) if design else cell

    def cross_validate(self, learner, X):
        X, records = learner.features(X), []
        for place, split in self.splits.items():
            records.append(fold_record(split, *place, self._predict(learner, X, split, X[split.test])))
        return CellResult(self.cell, records)

    def fit_and_predict(self, learner, X, new):
        """Return the probabilities of the model that `fit` would train."""
        split = whole_split(self.data, self.protocol)
        return self._predict(learner, learner.features(X), split, learner.features(new))

    def scores_at_left_out_sites(self, learner, X, new):
        for split in self.splits.values():
            there = new.sites == int(self.data.sites[split.test[0]])
            probabilities = self._predict(learner, learner.features(X), split, learner.features(new.X[there]))
            yield self.data.outcome.scores(new.y[there], probabilities)

    def _predict(self, learner, X, split, new):
        train = split.train[split.y_train != UNLABELED]
        return learner.predict(X[train], np.eye(len(self.data.classes))[self.data.y[train]], new)
