"""Turning a table's cells into numbers, with statistics from the training rows alone."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fewlabel.data.examples import Table

MAX_CATEGORIES = 50  # per column; rarer values share one indicator


class TableEncoder(TransformerMixin, BaseEstimator):
    """Standardise number columns, filling gaps with the median, and one-hot encode text columns.

    An empty text cell is a category of its own, and a value not seen in training sets no indicator.
    """

    def fit(self, table: Table, y: None = None) -> Self:
        numbers = table.frame.select_dtypes("number")
        self.number_columns_ = list(numbers.columns)
        self.text_columns_ = [name for name in table.frame.columns if name not in numbers.columns]
        if self.number_columns_:
            self.medians_ = np.nan_to_num(numbers.median().to_numpy(dtype=np.float64))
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
        X = table.frame[self.number_columns_].to_numpy(dtype=np.float64)
        return np.where(np.isnan(X), self.medians_, X)

    def _texts(self, table: Table) -> np.ndarray:
        return table.frame[self.text_columns_].to_numpy(dtype=object, na_value="")
