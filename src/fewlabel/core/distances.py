"""Distances between rows by one matrix product, which is many times as fast as taking their differences."""

import numpy as np


def squared_distances(X: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distance from each row of X to each of `others`, of shape (len(X), len(others)).

    Equal rows may be a rounding error apart. Where ties must be exact, use SciPy's `cdist`.

    >>> squared_distances(np.array([[1e9, 0.0]]), np.array([[1e9 + 3, 4.0], [1e9, 0.0]]))
    array([[25.,  0.]])
    """
    centre = others.mean(axis=0)  # far from 0, the product would lose the differences to rounding
    X, others = X - centre, others - centre
    squared = X @ (-2 * others.T)
    squared += np.einsum("ij,ij->i", X, X)[:, None]
    squared += np.einsum("ij,ij->i", others, others)
    return np.maximum(squared, 0, out=squared)
