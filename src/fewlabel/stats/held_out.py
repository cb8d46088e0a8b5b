"""A cell's held-out predictions, and what each of them adds to a score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.stats.records import FoldRecord, joined_predictions, some_fold_lacks_a_class


@dataclass(frozen=True)
class Terms:
    """A score as a sum over strata of rows: each stratum's weight times the mean of its rows' values."""

    values: np.ndarray  # (n_rows,)
    strata: np.ndarray  # (n_rows,) codes
    weights: np.ndarray  # (n_strata,)
    shares: np.ndarray  # (n_rows,) how much each row counts in the score, up to a factor

    def __sub__(self, other: "Terms") -> "Terms":
        return replace(self, values=self.values - other.values)


class HeldOut:
    """The records of whole repeats, end to end. An example has a row in each repeat."""

    def __init__(self, records: Sequence[FoldRecord]) -> None:
        self.records = records
        self.y, self.probabilities = joined_predictions(records)
        self.predicted = self.probabilities.argmax(axis=1)
        self.n_classes = self.probabilities.shape[1]
        self.pooled = some_fold_lacks_a_class(records)

    @cached_property
    def examples(self) -> np.ndarray:
        """Each row's example, as a code in the order of first appearance."""
        return pd.factorize(np.concatenate([record.ids for record in self.records]))[0]

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Each example's first row."""
        return np.unique(self.examples, return_index=True)[1]

    @cached_property
    def subjects(self) -> np.ndarray:
        """Each example's group, as a code."""
        return pd.factorize(np.concatenate([record.groups for record in self.records])[self.first_rows])[0]

    def by_example(self, values: np.ndarray) -> np.ndarray:
        """Average the rows' values, so that an example counts once, however many repeats scored it."""
        return np.bincount(self.examples, values) / np.bincount(self.examples)

    @property
    def auc(self) -> float:
        """The AUC, or that of chance if some class was never tested."""
        counts = np.bincount(self.y, minlength=self.n_classes)
        return float((np.bincount(self.y, self._placements) / counts).sum() / 2) if counts.all() else 0.5

    def terms(self, metric: str) -> Terms:
        """Return the terms of a prediction metric. Those of AUC sum to twice it: both members of a pair count it."""
        hits, k = (self.predicted == self.y).astype(float), self.n_classes
        if metric == "accuracy":
            return self._unstratified(hits, np.ones(len(hits)))
        if metric == "auc":
            return self._by_class(self._placements, np.ones(k))
        if metric in ("precision", "f1"):
            return self._linearised(metric)
        return self._by_class(hits, np.array([0.0, 1.0]) if metric == "recall" and k == 2 else np.full(k, 1 / k))

    @property
    def _scored_classes(self) -> Sequence[int]:
        return [1] if self.n_classes == 2 else range(self.n_classes)

    def _unstratified(self, values: np.ndarray, shares: np.ndarray) -> Terms:
        return Terms(values, np.zeros_like(self.y), np.ones(1), shares)

    def _by_class(self, values: np.ndarray, weights: np.ndarray) -> Terms:
        return Terms(values, self.y, weights, weights[self.y] / np.bincount(self.y)[self.y])

    def _linearised(self, metric: str) -> Terms:
        """Precision and F1 are ratios of two counts for each class. Return their terms by the delta method."""
        values, shares = np.zeros(len(self.y)), np.zeros(len(self.y))
        for code in self._scored_classes:
            actual, called = (self.y == code).astype(float), (self.predicted == code).astype(float)
            numerator, denominator = actual * called, called if metric == "precision" else (actual + called) / 2
            if denominator.any():
                ratio = numerator.sum() / denominator.sum()
                values += ratio + (numerator - ratio * denominator) / denominator.mean()
                shares += denominator / denominator.sum()
        return self._unstratified(values / len(self._scored_classes), shares)

    @cached_property
    def _placements(self) -> np.ndarray:
        """DeLong's components: the share of the other side that each row is ordered rightly against.

        A row is compared with those that are scored with it: its fold's, or if the folds are pooled its repeat's.
        """
        of_record = [record.repeat if self.pooled else number for number, record in enumerate(self.records)]
        batch = np.repeat(of_record, [len(record.y_true) for record in self.records])
        class_shares = np.bincount(self.y) / len(self.y)
        total = np.zeros(len(self.y))
        for code in self._scored_classes:
            positive, score = self.y == code, pd.Series(self.probabilities[:, code])
            own_side, other_side = 2 * batch + positive, 2 * batch + ~positive
            others_below = (score.groupby(batch).rank() - score.groupby(own_side).rank()).to_numpy()
            share_below = others_below / np.bincount(own_side)[other_side]
            # The negative side is made of the other classes, each by its size.
            as_negative = (1 - share_below) * class_shares[self.y] / (1 - class_shares[code])
            total += np.where(positive, share_below, as_negative)
        return total / len(self._scored_classes)
