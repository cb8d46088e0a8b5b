"""Turning cells into numbers that a learner can take, with statistics from the training examples alone."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import check_array

from fewlabel.data.examples import Bags, Table
from fewlabel.data.wild_values import extremes_of, find_fences, find_limits, is_wild, replace_beyond, summarise
from fewlabel.parts.base import Part

MAX_CATEGORIES = 50  # per column; rarer values share one indicator


class Standardiser(TransformerMixin, Part):
    """scikit-learn's `StandardScaler`, of which only the arrays `mean_` and `scale_` are kept.

    With `clip`, each column is first clipped to `limits_`, which is about its training range.
    """

    def __init__(self, clip: bool = False) -> None:
        self.clip = clip

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Find each column's mean and standard deviation."""
        if self.clip:
            self.limits_ = find_limits(np.asarray(X, dtype=np.float64))
        scaler = StandardScaler().fit(self.clipped(X))
        self.mean_, self.scale_ = scaler.mean_, scaler.scale_
        return self

    def clipped(self, X: ArrayLike) -> np.ndarray:
        """Return a copy of the rows in their own units, which is clipped if `clip` says so."""
        rows = check_array(X, dtype=(np.float64, np.float32, np.float16), copy=True, ensure_all_finite="allow-nan")
        return rows.clip(*self.limits_, out=rows) if self.clip else rows

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the rows with each column centred and scaled, in their own floating-point precision."""
        rows = self.clipped(X)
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
        """Find the values of each column of an array of texts."""
        encoder = OneHotEncoder(max_categories=MAX_CATEGORIES).fit(texts)
        self.categories_, self.indicators_ = encoder.categories_, []
        for seen, rare in zip(encoder.categories_, encoder.infrequent_categories_, strict=True):
            is_common = ~pd.Index(seen).isin([] if rare is None else rare)
            self.indicators_.append(np.where(is_common, is_common.cumsum() - 1, is_common.sum()))
        return self

    def transform(self, texts: np.ndarray) -> np.ndarray:
        """Return the indicators of all the columns, side by side."""
        starts = np.cumsum([0, *(indicators.max() + 1 for indicators in self.indicators_)])
        X = np.zeros((len(texts), starts[-1]))
        for column, (seen, indicators) in enumerate(zip(self.categories_, self.indicators_, strict=True)):
            positions = pd.Index(seen).get_indexer(texts[:, column])
            rows = np.flatnonzero(positions >= 0)
            X[rows, starts[column] + indicators[positions[rows]]] = 1
        return X


class TableEncoder(TransformerMixin, Part):
    """Standardise number columns, filling gaps with the median, and one-hot encode text columns.

    An empty text cell is a category of its own, and a value not seen in training sets no indicator.

    Parameters
    ----------
    clip : bool
        Whether numbers are clipped to about their training range. If not, a wild one counts as a gap, and the others
        stay as far out as they are, which suits a measure of how unusual a row is.

    Attributes
    ----------
    number_columns_, text_columns_ : list of str
    fences_, replacements_ : ndarray of shape (2, number columns)
        The bounds, and what a number below or above them becomes. If `fences_` is None, every number stays.
    medians_ : ndarray
    scaler_ : Standardiser
    one_hot_ : OneHot
    """

    fences_: np.ndarray | None

    def __init__(self, clip: bool = True) -> None:
        self.clip = clip

    def fit(self, table: Table, y: np.ndarray | None = None) -> Self:
        """Learn each column's encoding. The labels only serve to tell a rare class's extremes from typing errors."""
        numbers = table.frame.select_dtypes("number")
        self.number_columns_ = list(numbers.columns)
        self.text_columns_ = [name for name in table.frame.columns if name not in numbers.columns]
        if self.number_columns_:
            X = numbers.to_numpy(dtype=np.float64)
            self.fences_ = find_limits(X, y) if self.clip else find_fences(X)
            self.replacements_ = self.fences_ if self.clip else np.full_like(self.fences_, np.nan)
            self.medians_ = np.nan_to_num(pd.DataFrame(self._with_gaps(table)).median().to_numpy())
            self.scaler_ = Standardiser().fit(self._numbers(table))
        if self.text_columns_:
            self.one_hot_ = OneHot().fit(self._texts(table))
        return self

    def transform(self, table: Table) -> np.ndarray:
        """Return a row of floats for each case: the standardised numbers, and then the indicators."""
        blocks = [self.scaler_.transform(self._numbers(table))] if self.number_columns_ else []
        if self.text_columns_:
            blocks.append(self.one_hot_.transform(self._texts(table)))
        return np.hstack(blocks)

    def _numbers(self, table: Table) -> np.ndarray:
        X = self._with_gaps(table)
        return np.where(np.isnan(X), self.medians_, X)

    def _with_gaps(self, table: Table) -> np.ndarray:
        X = table.frame[self.number_columns_].to_numpy(dtype=np.float64)
        return X if self.fences_ is None else replace_beyond(X, self.fences_, self.replacements_)

    def _texts(self, table: Table) -> np.ndarray:
        return table.frame[self.text_columns_].to_numpy(dtype=object, na_value="")


class InstanceCleaner(Part):
    """Clip instances' features to about their range in the training bags. The attributes are as `TableEncoder`'s."""

    def fit(self, bags: Bags) -> Self:
        """Find the limits of each feature."""
        self.fences_ = self.replacements_ = find_limits(extremes_of(summarise(bags)))
        return self

    def transform(self, instances: np.ndarray) -> np.ndarray:
        """Return one bag's instances, clipped. They are not copied if all are within the limits."""
        if not is_wild(instances, self.fences_).any():
            return instances
        return replace_beyond(instances, self.fences_, self.replacements_).astype(np.float32)
