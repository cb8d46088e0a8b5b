"""A supervised classifier for the vectors of a pretrained encoder: kernel ridge regression on the labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve

from fewlabel.parts.base import Part
from fewlabel.preprocessing.balance import first_of_each

BLOCK = 5000  # rows whose kernel values are held at once


@dataclass(eq=False, repr=False)
class KernelProbe(Part):
    """Regress each class's indicator on a Gaussian kernel of vectors of length 1. The classes weigh equally.

    Parameters
    ----------
    penalty : float
    max_centres : int
        With more labels than this, all train, but the kernel is centred on only so many.

    Attributes
    ----------
    centres_, weights_ : ndarray
        The weights are scaled so that the scores of new rows have a standard deviation of about 1.
    """

    penalty: float = 0.2
    max_centres: int = 2500

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit on labelled rows, whose classes count from 0."""
        sizes = np.bincount(y)
        row_weights = (sizes.mean() / sizes)[y]
        targets = np.eye(len(sizes))[y] - 1 / len(sizes)
        self.centres_ = X[first_of_each(y, self.max_centres)]
        gram = self._kernel(self.centres_).astype(np.float64)
        if len(self.centres_) == len(X):
            inverse = cho_solve(cho_factor(gram + np.diag(self.penalty / row_weights)), np.eye(len(X)))
            weights = inverse @ targets
            held_out = targets - weights / inverse.diagonal()[:, None]  # each row's scores from the others
        else:
            left, right = self.penalty * gram + 1e-3 * np.eye(len(gram)), np.zeros((len(gram), len(sizes)))
            for rows in np.array_split(np.arange(len(X)), len(X) // BLOCK + 1):
                kernel = self._kernel(X[rows]).astype(np.float64)
                left += kernel.T @ (kernel * row_weights[rows, None])
                right += kernel.T @ (targets * row_weights[:, None])[rows]
            weights = solve(left, right, assume_a="pos")
            held_out = gram @ weights  # so many labels are hardly overfitted
        self.weights_ = (weights / max(held_out.std(), 1e-6)).astype(np.float32)
        return self

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return a score for each row and class."""
        return np.concatenate([self._kernel(rows) @ self.weights_ for rows in np.array_split(X, len(X) // BLOCK + 1)])

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        return np.exp(X @ self.centres_.T - 1)
