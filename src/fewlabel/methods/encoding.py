"""Turning cells into numbers that a learner can take, with statistics from the training examples alone."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fewlabel.data.examples import Bags, Table
from fewlabel.data.wild_values import find_bag_fences, find_fences, is_wild, summarise

MAX_CATEGORIES = 50  # per column; rarer values share one indicator


class TableEncoder(TransformerMixin, BaseEstimator):
    """Standardise number columns, filling gaps with the median, and one-hot encode text columns.

    A wild number counts as a gap. An empty text cell is a category of its own, and a value not seen in training sets
    no indicator.
    """

    fences_: np.ndarray | None = None  # a format 1 model has none

    def fit(self, table: Table, y: None = None) -> Self:
        numbers = table.frame.select_dtypes("number")
        self.number_columns_ = list(numbers.columns)
        self.text_columns_ = [name for name in table.frame.columns if name not in numbers.columns]
        if self.number_columns_:
            self.fences_ = find_fences(numbers.to_numpy(dtype=np.float64))
            self.medians_ = _medians(self._with_gaps(table))
            self.scaler_ = StandardScaler().fit(self._numbers(table))
        if self.text_columns_:
            encoder = OneHotEncoder(handle_unknown="ignore", max_categories=MAX_CATEGORIES, sparse_output=False)
            self.one_hot_ = encoder.fit(self._texts(table))
        return self

    def transform(self, table: Table) -> np.ndarray:
        blocks = [self.scaler_.transform(self._numbers(table), copy=False)] if self.number_columns_ else []
        if self.text_columns_:
            blocks.append(self.one_hot_.transform(self._texts(table)))
        return np.hstack(blocks)

    def _numbers(self, table: Table) -> np.ndarray:
        X = self._with_gaps(table)
        return np.where(np.isnan(X), self.medians_, X)

    def _with_gaps(self, table: Table) -> np.ndarray:
        X = table.frame[self.number_columns_].to_numpy(dtype=np.float64)
        return X if self.fences_ is None else np.where(is_wild(X, self.fences_), np.nan, X)

    def _texts(self, table: Table) -> np.ndarray:
        return table.frame[self.text_columns_].to_numpy(dtype=object, na_value="")


class InstanceCleaner(BaseEstimator):
    """Replace a wild value in an instance's features with the median of the training bags' means."""

    def fit(self, bags: Bags) -> Self:
        summary = summarise(bags)
        self.fences_ = find_bag_fences(summary)
        spoilt = is_wild(summary.least, self.fences_) | is_wild(summary.greatest, self.fences_)
        self.medians_ = _medians(np.where(spoilt, np.nan, summary.mean)).astype(np.float32)
        return self

    def transform(self, instances: np.ndarray) -> np.ndarray:
        wild = is_wild(instances, self.fences_)
        return np.where(wild, self.medians_, instances) if wild.any() else instances


def _medians(X: np.ndarray) -> np.ndarray:
    return np.nan_to_num(pd.DataFrame(X).median().to_numpy())
