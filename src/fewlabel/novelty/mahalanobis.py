"""Distance from the centre of many rows, which allows for their spread and their correlations."""

from dataclasses import dataclass
from typing import Self

import numpy as np

MAX_STORED = 250_000  # numbers in the axes; wide rows keep only their main axes


@dataclass(frozen=True)
class Ellipsoid:
    """Ledoit and Wolf's shrunk covariance, as its main axes and one variance for all other directions.

    scikit-learn's `LedoitWolf` gives the same distances, but needs a matrix of columns x columns.
    """

    used: np.ndarray  # (columns,) bool: those that vary
    centre: np.ndarray  # (used,)
    axes: np.ndarray  # (axes, used), orthonormal
    variances: np.ndarray  # (axes,)
    other_variance: float

    @classmethod
    def around(cls, X: np.ndarray, least_shrinkage: float) -> Self:
        """Fit the rows' covariance, shrunk towards a sphere by Ledoit and Wolf's share or else the least one."""
        used = np.ptp(X, axis=0) > 0
        centre = X[:, used].mean(axis=0)
        if not used.any():
            return cls(used, centre, np.empty((0, 0)), np.empty(0), 1.0)
        X = X[:, used] - centre
        n, width = X.shape
        variances, vectors = np.linalg.eigh((X.T @ X if width <= n else X @ X.T) / n)
        variances, vectors = variances[::-1], vectors[:, ::-1]
        kept = min(np.count_nonzero(variances > 1e-9 * variances[0]), max(MAX_STORED // width, 1))
        axes = vectors[:, :kept].T if width <= n else vectors[:, :kept].T @ X / np.sqrt(n * variances[:kept, None])
        mean_variance = variances.sum() / width
        shrinkage = max(_shrinkage(X, variances), least_shrinkage)
        rest = variances[kept:].sum() / max(width - kept, 1)
        shrunk = (1 - shrinkage) * np.append(variances[:kept], rest) + shrinkage * mean_variance
        return cls(used, centre, axes.copy(), shrunk[:-1], float(shrunk[-1]))

    def contributions(self, X: np.ndarray) -> np.ndarray:
        """Return each cell's part of its row's squared distance, as (rows, columns)."""
        offsets, parts = X[:, self.used] - self.centre, np.zeros(X.shape)
        along_axes = (offsets @ self.axes.T * (1 / self.variances - 1 / self.other_variance)) @ self.axes
        parts[:, self.used] = offsets * (along_axes + offsets / self.other_variance)
        return parts

    def distances(self, X: np.ndarray) -> np.ndarray:
        """Return each row's Mahalanobis distance from the centre."""
        return np.sqrt(self.contributions(X).sum(axis=1).clip(0))


def _shrinkage(centred: np.ndarray, variances: np.ndarray) -> float:
    """Return the covariance's sampling error over its distance from a sphere, both as sums of squares."""
    n, width = centred.shape
    squares = np.square(variances).sum()
    error = (np.square(np.square(centred).sum(axis=1)).mean() - squares) / n
    from_sphere = squares - variances.sum() ** 2 / width
    return error / from_sphere if error < from_sphere else 1.0
