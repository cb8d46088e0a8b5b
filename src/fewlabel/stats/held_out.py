"""A cell's held-out predictions, and what each of them adds to a score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.stats.records import FoldRecord, Splitting, joined_predictions, some_fold_lacks_a_class


@dataclass(frozen=True)
class Terms:
    """A score as a sum over strata of rows: each stratum's weight times the weighted mean of its rows' values."""

    values: np.ndarray  # (n_rows,)
    strata: np.ndarray  # (n_rows,) codes
    weights: np.ndarray  # (n_strata,)
    row_weights: np.ndarray  # (n_rows,) within a stratum, up to a factor
    shares: np.ndarray  # (n_rows,) how much each row counts in the score, up to a factor
    counted: int = 1  # how often the sum holds the score. Both members of a pair count it, so the AUC's does twice.
    paired_within: np.ndarray | None = None  # (n_rows,) the folds, for an AUC that pairs only the rows of one

    def __sub__(self, other: "Terms") -> "Terms":
        return replace(self, values=self.values - other.values)


class HeldOut:
    """The records of whole repeats, end to end. An example has a row in each repeat that tests it."""

    def __init__(self, records: Sequence[FoldRecord], splitting: Splitting) -> None:
        self.records, self.splitting = records, splitting
        self.y, self.probabilities, self.predicted = joined_predictions(records)
        self.n_classes = self.probabilities.shape[1]
        self.pooled = some_fold_lacks_a_class(records)
        sizes = [len(record.y_true) for record in records]
        self.folds = np.repeat(np.arange(len(records)), sizes)  # each row's, numbered through all the repeats
        self.repeats = np.repeat([record.repeat for record in records], sizes)
        self._batches = self.repeats if self.pooled else self.folds  # the rows that make one score
        self._terms: dict[str, Terms] = {}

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

    @cached_property
    def row_units(self) -> list[np.ndarray]:
        """The same as each row's code."""
        return [units[self.examples] for units in self.units]

    @cached_property
    def subjects_by_fold(self) -> np.ndarray:
        """Each row's code, which is another in each fold that tests its subject."""
        return pd.factorize(self.row_units[0] * len(self.records) + self.folds)[0]

    @cached_property
    def n_trained(self) -> float:
        """The labels that a fold trained on."""
        return float(np.mean([record.n_labelled for record in self.records]))

    @cached_property
    def _n_trainable(self) -> float:
        """The labels of a fold's training part, before any budget."""
        if self.splitting.given_ratio:
            return len(self.y) / len(self.records) / self.splitting.given_ratio
        return len(self.first_rows) * (1 - 1 / self.splitting.folds)

    @property
    def share_reused(self) -> float:
        """The share of the labels, outside its own fold, that a model trains on. With one fold no test case trains."""
        return min(1.0, self.n_trained / self._n_trainable) if self.splitting.folds > 1 else 0.0

    @property
    def redrawn(self) -> float:
        """How much a mean over a fold's labels varies between folds, in variances of a mean of all the examples."""
        n_labels = self._n_trainable + len(self.y) / len(self.records)
        return len(self.first_rows) * (1 / self.n_trained - 1 / n_labels) if self.n_trained else 0.0

    def of_examples(self, name: str) -> np.ndarray:
        """Return a field of the records, such as `ids`, for each example."""
        return np.concatenate([getattr(record, name) for record in self.records])[self.first_rows]

    def by_example(self, values: np.ndarray) -> np.ndarray:
        """Average the rows' values, so that an example counts once, however many repeats scored it."""
        if values.ndim == 2:
            return np.column_stack([self.by_example(column) for column in values.T])
        return np.bincount(self.examples, values) / np.bincount(self.examples)

    def skill_metric(self, metric: str) -> tuple[str, float]:
        """Return the metric that tells how far a score of `metric` is above guessing, and what guessing scores."""
        return ("auc", 0.5) if metric == "auc" else ("balanced_accuracy", 1 / self.n_classes)

    def terms(self, metric: str) -> Terms:
        """Return the terms of a prediction metric's mean. With two classes, it is the second's where they differ."""
        if metric not in self._terms:
            self._terms[metric] = self._terms_of(metric)
        return self._terms[metric]

    def _terms_of(self, metric: str) -> Terms:
        hits, k = (self.predicted == self.y).astype(float), self.n_classes
        in_batch = 1 / np.bincount(self._batches)[self._batches]
        if metric == "accuracy":
            return _mean(hits, in_batch)
        if metric in ("precision", "f1"):
            return self._linearised(metric, self._scored_classes, in_batch)
        places = self._batches * k + self.y
        in_class = 1 / np.bincount(places)[places]
        if metric == "auc":
            terms = _stratified(self._macro_placements(), self.y, np.ones(k), in_class, counted=2)
            return terms if self.pooled or len(self.records) == 1 else replace(terms, paired_within=self.folds)
        weights = np.array([0.0, 1.0]) if metric == "recall" and k == 2 else np.full(k, 1 / k)
        return _stratified(hits, self.y, weights, in_class)

    def class_terms(self, metric: str, code: int, probabilities: np.ndarray) -> Terms | None:
        """Return the terms of one class against the rest, with all cases counted together. None if it is undefined.

        The AUC is the mean of each repeat's, by these probabilities.
        """
        actual, called = self.y == code, self.predicted == code
        if metric in ("precision", "f1"):
            is_defined = (called | (actual & (metric == "f1"))).any()
            return self._linearised(metric, [code], self.row_weights) if is_defined else None
        weights = np.array({"recall": [0, 1], "specificity": [1, 0], "auc": [1, 1]}[metric], dtype=float)
        if (weights[0] and actual.all()) or (weights[1] and not actual.any()):
            return None
        values = _placements(actual, probabilities[:, code], self.repeats) if metric == "auc" else actual == called
        return _stratified(values.astype(float), actual.astype(int), weights, self.row_weights, int(weights.sum()))

    def mean_of(self, values: np.ndarray) -> Terms:
        """Return the terms of a mean in which each example counts once."""
        return _mean(values, self.row_weights)

    @property
    def _scored_classes(self) -> Sequence[int]:
        return [1] if self.n_classes == 2 else range(self.n_classes)

    def _linearised(self, metric: str, codes: Sequence[int], row_weights: np.ndarray) -> Terms:
        """Precision and F1 are ratios of two counts for each class. Return their terms by the delta method."""
        values, shares = np.zeros(len(self.y)), np.zeros(len(self.y))
        for code in codes:
            actual, called = (self.y == code).astype(float), (self.predicted == code).astype(float)
            numerator, denominator = actual * called, called if metric == "precision" else (actual + called) / 2
            if denominator.any():
                ratio = numerator.sum() / denominator.sum()
                values += ratio + (numerator - ratio * denominator) / denominator.mean()
                shares += denominator / denominator.sum()
        return replace(_mean(values / len(codes), row_weights), shares=shares)

    def _macro_placements(self) -> np.ndarray:
        """Return the components of the macro AUC. A class's negative side is made of the others, each by its size."""
        shares, total = np.bincount(self.y) / len(self.y), np.zeros(len(self.y))
        for code in self._scored_classes:
            placements = _placements(self.y == code, self.probabilities[:, code], self._batches)
            total += placements * np.where(self.y == code, 1, shares[self.y] / (1 - shares[code]))
        return total / len(self._scored_classes)


def _placements(positive: np.ndarray, scores: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """Return DeLong's components: the share of its batch's other side that each row is ordered rightly against."""
    score, own_side, other_side = pd.Series(scores), 2 * batches + positive, 2 * batches + ~positive
    others_below = (score.groupby(batches).rank() - score.groupby(own_side).rank()).to_numpy()
    share_below = others_below / np.bincount(own_side, minlength=other_side.max() + 1)[other_side].clip(1)
    return np.where(positive, share_below, 1 - share_below)


def _mean(values: np.ndarray, row_weights: np.ndarray) -> Terms:
    return Terms(values, np.zeros(len(values), dtype=int), np.ones(1), row_weights, row_weights)


def _stratified(
    values: np.ndarray, strata: np.ndarray, weights: np.ndarray, row_weights: np.ndarray, counted: int = 1
) -> Terms:
    shares = weights[strata] * row_weights / np.bincount(strata, row_weights)[strata]
    return Terms(values, strata, weights, row_weights, shares, counted)
