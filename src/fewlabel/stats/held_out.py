"""A cell's held-out predictions, and what each of them adds to a score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.stats.records import FoldRecord, Splitting, joined_predictions, some_fold_lacks_a_class


@dataclass(frozen=True)
class Terms:
    """A score as a sum over strata of rows: each stratum's weight times the mean of its rows' values."""

    values: np.ndarray  # (n_rows,)
    strata: np.ndarray  # (n_rows,) codes
    weights: np.ndarray  # (n_strata,)
    shares: np.ndarray  # (n_rows,) how much each row counts in the score, up to a factor
    counted: int = 1  # how often the sum holds the score. Both members of a pair count it, so the AUC's does twice.

    def __sub__(self, other: "Terms") -> "Terms":
        return replace(self, values=self.values - other.values)


class HeldOut:
    """The records of whole repeats, end to end. An example has a row in each repeat that tests it."""

    def __init__(self, records: Sequence[FoldRecord], splitting: Splitting) -> None:
        self.records, self.splitting = records, splitting
        self.y, self.probabilities, self.predicted = joined_predictions(records)
        self.n_classes = self.probabilities.shape[1]
        self.pooled = some_fold_lacks_a_class(records)
        self._placements_of: dict[int, np.ndarray] = {}

    @cached_property
    def examples(self) -> np.ndarray:
        """Each row's example, as a code in the order of first appearance."""
        return pd.factorize(np.concatenate([record.ids for record in self.records]))[0]

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Each example's first row."""
        return np.unique(self.examples, return_index=True)[1]

    @cached_property
    def row_weights(self) -> np.ndarray:
        """Those of an example's rows sum to 1."""
        return 1 / np.bincount(self.examples)[self.examples]

    @cached_property
    def subjects(self) -> np.ndarray:
        """Each example's group, as a code."""
        return pd.factorize(self.of_examples("groups"))[0]

    @cached_property
    def units(self) -> list[np.ndarray]:
        """The ways in which examples were drawn together, as each one's code: by subject, and by site if left out."""
        by_site = [pd.factorize(self.of_examples("sites"))[0]] if self.splitting.kind == "sites" else []
        return [self.subjects, *by_site]

    def of_examples(self, name: str) -> np.ndarray:
        """Return a field of the records, such as `ids`, for each example."""
        return np.concatenate([getattr(record, name) for record in self.records])[self.first_rows]

    def by_example(self, values: np.ndarray) -> np.ndarray:
        """Average the rows' values, so that an example counts once, however many repeats scored it."""
        if values.ndim == 2:
            return np.column_stack([self.by_example(column) for column in values.T])
        return np.bincount(self.examples, values) / np.bincount(self.examples)

    @cached_property
    def auc(self) -> float:
        """The AUC, or that of chance if some class was never tested."""
        counts = np.bincount(self.y, minlength=self.n_classes)
        return float((np.bincount(self.y, self._placements()) / counts).sum() / 2) if counts.all() else 0.5

    def terms(self, metric: str) -> Terms:
        """Return the terms of a prediction metric. With two classes, it is that of the second where they differ."""
        hits, k = (self.predicted == self.y).astype(float), self.n_classes
        if metric == "accuracy":
            return self.mean_of(hits)
        if metric == "auc":
            return _stratified(self._placements(), self.y, np.ones(k), counted=2)
        if metric in ("precision", "f1"):
            return self._linearised(metric, self._scored_classes)
        return _stratified(hits, self.y, np.array([0.0, 1.0]) if metric == "recall" and k == 2 else np.full(k, 1 / k))

    def class_terms(self, metric: str, code: int) -> Terms | None:
        """Return the terms of a metric of one class against the rest, or None where it is undefined."""
        actual, called = self.y == code, self.predicted == code
        if metric in ("precision", "f1"):
            return self._linearised(metric, [code]) if (called | (actual & (metric == "f1"))).any() else None
        weights = np.array({"recall": [0, 1], "specificity": [1, 0], "auc": [1, 1]}[metric], dtype=float)
        if (weights[0] and actual.all()) or (weights[1] and not actual.any()):
            return None
        values = self._class_placements(code) if metric == "auc" else (actual == called).astype(float)
        return _stratified(values, actual.astype(int), weights, counted=int(weights.sum()))

    def mean_of(self, values: np.ndarray) -> Terms:
        return Terms(values, np.zeros_like(self.y), np.ones(1), np.ones(len(values)))

    @property
    def _scored_classes(self) -> Sequence[int]:
        return [1] if self.n_classes == 2 else range(self.n_classes)

    def _linearised(self, metric: str, codes: Sequence[int]) -> Terms:
        """Precision and F1 are ratios of two counts for each class. Return their terms by the delta method."""
        values, shares = np.zeros(len(self.y)), np.zeros(len(self.y))
        for code in codes:
            actual, called = (self.y == code).astype(float), (self.predicted == code).astype(float)
            numerator, denominator = actual * called, called if metric == "precision" else (actual + called) / 2
            if denominator.any():
                ratio = numerator.sum() / denominator.sum()
                values += ratio + (numerator - ratio * denominator) / denominator.mean()
                shares += denominator / denominator.sum()
        return replace(self.mean_of(values / len(codes)), shares=shares)

    def _placements(self) -> np.ndarray:
        """Return the components of the macro AUC. A class's negative side is made of the others, each by its size."""
        shares, total = np.bincount(self.y) / len(self.y), np.zeros(len(self.y))
        for code in self._scored_classes:
            total += self._class_placements(code) * np.where(self.y == code, 1, shares[self.y] / (1 - shares[code]))
        return total / len(self._scored_classes)

    def _class_placements(self, code: int) -> np.ndarray:
        """Return DeLong's components: the share of the other side that each row is ordered rightly against.

        A row is compared with those that are scored with it: its fold's, or if the folds are pooled its repeat's.
        """
        code = 1 if self.n_classes == 2 else code
        if code not in self._placements_of:
            of_record = [record.repeat if self.pooled else number for number, record in enumerate(self.records)]
            batch = np.repeat(of_record, [len(record.y_true) for record in self.records])
            positive, score = self.y == code, pd.Series(self.probabilities[:, code])
            own_side, other_side = 2 * batch + positive, 2 * batch + ~positive
            others_below = (score.groupby(batch).rank() - score.groupby(own_side).rank()).to_numpy()
            share_below = others_below / np.bincount(own_side, minlength=other_side.max() + 1)[other_side].clip(1)
            self._placements_of[code] = np.where(positive, share_below, 1 - share_below)
        return self._placements_of[code]


def _stratified(values: np.ndarray, strata: np.ndarray, weights: np.ndarray, counted: int = 1) -> Terms:
    return Terms(values, strata, weights, weights[strata] / np.bincount(strata)[strata], counted)
