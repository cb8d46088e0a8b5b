"""Turning cells into numbers that a learner can take, with statistics from the training examples alone."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import check_array

from fewlabel.data.examples import Bags, Table
from fewlabel.data.wild_values import find_bag_fences, find_fences, is_wild, summarise
from fewlabel.methods.part import Part

MAX_CATEGORIES = 50  # per column; rarer values share one indicator


class Standardiser(TransformerMixin, Part):
    """scikit-learn's `StandardScaler`, of which only the arrays `mean_` and `scale_` are kept."""

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        scaler = StandardScaler().fit(X)
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        rows = check_array(X, dtype=(np.float64, np.float32, np.float16), copy=True, ensure_all_finite="allow-nan")
        rows -= self.mean_.astype(rows.dtype)
        rows /= self.scale_.astype(rows.dtype)
        return rows


class OneHot(TransformerMixin, Part):
    """scikit-learn's `OneHotEncoder`, of which only arrays are kept. An unseen value sets no indicator.

    Attributes
    ----------
    categories_, indicators_ : list of ndarray
        For each column, the values seen and the indicator that each sets. The rare ones share the last.
    """

    def fit(self, texts: np.ndarray, y: None = None) -> Self:
        encoder = OneHotEncoder(max_categories=MAX_CATEGORIES).fit(texts)
        self.categories_, self.indicators_ = encoder.categories_, []
        for seen, rare in zip(encoder.categories_, encoder.infrequent_categories_, strict=True):
            is_common = ~pd.Index(seen).isin([] if rare is None else rare)
            self.indicators_.append(np.where(is_common, is_common.cumsum() - 1, is_common.sum()))
        return self

    def transform(self, texts: np.ndarray) -> np.ndarray:
        starts = np.cumsum([0, *(indicators.max() + 1 for indicators in self.indicators_)])
        X = np.zeros((len(texts), starts[-1]))
        for column, (seen, indicators) in enumerate(zip(self.categories_, self.indicators_, strict=True)):
            positions = pd.Index(seen).get_indexer(texts[:, column])
            rows = np.flatnonzero(positions >= 0)
            X[rows, starts[column] + indicators[positions[rows]]] = 1
        return X


class TableEncoder(TransformerMixin, Part):
    """Standardise number columns, filling gaps with the median, and one-hot encode text columns.

    A wild number counts as a gap. An empty text cell is a category of its own, and a value not seen in training sets
    no indicator.

    Attributes
    ----------
    number_columns_, text_columns_ : list of str
    fences_ : ndarray or None
        The bounds beyond which a number is wild. With None, none is.
    medians_ : ndarray
    scaler_ : Standardiser
    one_hot_ : OneHot
    """

    fences_: np.ndarray | None

    def fit(self, table: Table, y: None = None) -> Self:
        numbers = table.frame.select_dtypes("number")
        self.number_columns_ = list(numbers.columns)
        self.text_columns_ = [name for name in table.frame.columns if name not in numbers.columns]
        if self.number_columns_:
            self.fences_ = find_fences(numbers.to_numpy(dtype=np.float64))
            self.medians_ = _medians(self._with_gaps(table))
            self.scaler_ = Standardiser().fit(self._numbers(table))
        if self.text_columns_:
            self.one_hot_ = OneHot().fit(self._texts(table))
        return self

    def transform(self, table: Table) -> np.ndarray:
        blocks = [self.scaler_.transform(self._numbers(table))] if self.number_columns_ else []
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


class InstanceCleaner(Part):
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
