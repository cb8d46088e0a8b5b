"""A cell's held-out predictions, and what each of them adds to a score."""

from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.outcomes.metrics import Metric, ScoredRows, Terms
from fewlabel.records.schema import CellResult, joined_predictions


class HeldOut:
    """The records of whole repeats, end to end. An example has a row in each repeat that tests it."""

    def __init__(self, result: CellResult) -> None:
        self.cell, self.outcome = result.cell, result.cell.outcome
        self.records, self.pooled = result.records, result.pooled
        self.y, self.predictions = joined_predictions(self.records)
        self.decided = result.decide(self.predictions)
        sizes = [len(record.y_true) for record in self.records]
        self.folds = np.repeat(np.arange(len(sizes)), sizes)  # each row's, numbered through all the repeats
        self.repeats = np.repeat([record.repeat for record in self.records], sizes)
        self._terms: dict[Metric, Terms] = {}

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
        by_site = [pd.factorize(self.of_examples("sites"))[0]] if self.cell.design == "sites" else []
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
        if self.cell.test_ratio:
            return len(self.y) / len(self.records) / self.cell.test_ratio
        return len(self.first_rows) * (1 - 1 / self.cell.folds)

    @property
    def share_reused(self) -> float:
        """The share of the labels, outside its own fold, that a model trains on. With one fold no test case trains."""
        return min(1.0, self.n_trained / self._n_trainable) if self.cell.folds > 1 else 0.0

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

    def terms(self, metric: Metric) -> Terms:
        """Return the terms of the metric's mean over the folds."""
        if metric not in self._terms:
            batches = self.repeats if self.pooled else self.folds
            folds = None if self.pooled or len(self.records) == 1 else self.folds
            rows = ScoredRows(self.y, self.predictions, self.decided, batches, folds)
            self._terms[metric] = self.outcome.terms(metric, rows)
        return self._terms[metric]
