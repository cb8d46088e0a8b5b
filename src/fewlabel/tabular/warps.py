"""Changes of coordinates that are learnt from rows without their labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from fewlabel.parts.base import Part


def leading_axes(X: np.ndarray, most: int) -> np.ndarray:
    """Return at most so many principal axes of the rows, as columns."""
    if X.shape[1] > max(10 * len(X), 1000):  # then they come far quicker from the rows' products with each other
        centred = X - X.mean(axis=0)
        variances, mixes = np.linalg.eigh(centred @ centred.T)
        variances, mixes = variances[::-1][:most], mixes[:, ::-1][:, :most]
        return centred.T @ (mixes / np.sqrt(np.where(variances > 1e-10 * variances[0], variances, np.inf)))
    with np.errstate(invalid="ignore"):  # constant rows have no variance to share out
        return PCA(min(most, *X.shape), iterated_power=10, random_state=0).fit(X).components_.T


@dataclass(eq=False, repr=False)
class NormalScores(Part):
    """Make each column's distribution normal, with the spread that it had. A column of two values stays as it is."""

    quantiles: int = 200

    def fit(self, X: np.ndarray) -> Self:
        """Find each column's quantiles, and the normal score of each."""
        levels = (np.arange(self.quantiles) + 0.5) / self.quantiles
        knots = np.sort(X, axis=0)[(levels * len(X)).astype(int)].T  # (columns, quantiles)
        self.columns_ = np.flatnonzero((np.diff(knots) > 0).sum(axis=1) > 1)
        self.knots_ = knots[self.columns_]
        normal = ndtri((rankdata(self.knots_, axis=1) - 0.5) / self.quantiles)  # equal knots share their mean rank
        self.scores_ = normal * (self.knots_.std(axis=1) / normal.std(axis=1))[:, None]
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the rows' normal scores, interpolated between the quantiles."""
        columns = X.T.copy()
        for column, knots, scores in zip(self.columns_, self.knots_, self.scores_, strict=True):
            columns[column] = np.interp(columns[column], knots, scores)
        return columns.T.copy()


@dataclass(eq=False, repr=False)
class LocalWhitening(Part):
    """Shrink the directions in which neighbours differ. Neighbours mostly share a class, so those say little of it."""

    floor: float = 0.1  # added to each direction's variance, relative to the mean one
    neighbours: int = 5
    max_axes: int = 256
    max_rows: int = 3000  # the first so many are searched for neighbours

    def fit(self, X: np.ndarray) -> Self:
        """Find the axes that whiten the differences between neighbours."""
        axes = leading_axes(X[: self.max_rows], self.max_axes)
        rows = X[: self.max_rows] @ axes
        nearest = NearestNeighbors(n_neighbors=min(self.neighbours, len(rows) - 1)).fit(rows).kneighbors()[1]
        steps = (rows[:, None] - rows[nearest]).reshape(-1, rows.shape[1])
        variances, directions = np.linalg.eigh(steps.T @ steps)
        self.axes_ = axes @ directions / np.sqrt(variances.clip(0) / (variances.mean() or 1) + self.floor)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the rows' coordinates on those axes."""
        return X @ self.axes_
