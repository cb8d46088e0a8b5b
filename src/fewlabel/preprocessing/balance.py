"""Weighing classes equally when the labels hold more of one than of another."""

import numpy as np

from fewlabel.outcomes.base import UNLABELED


def class_sizes(y: np.ndarray) -> np.ndarray:
    """Count the labels of each class, up to the last class that has any."""
    return np.bincount(y[y != UNLABELED])


def is_imbalanced(y: np.ndarray) -> bool:
    """Tell whether classes differ by over one label. Those that shared a budget equally may still differ by one."""
    return bool(np.ptp(class_sizes(y)) > 1)


def size_ratio(y: np.ndarray) -> float:
    """Return the size of the smallest class over that of the largest."""
    sizes = class_sizes(y)
    return sizes.min() / sizes.max()


def first_of_each(y: np.ndarray, n: int) -> np.ndarray:
    """Mark all the labelled rows, or if there are over `n`, the first of each class up to an equal part of `n`."""
    marks = y != UNLABELED
    if marks.sum() > n:
        n_classes = y.max() + 1
        for code in range(n_classes):
            marks[np.flatnonzero(y == code)[n // n_classes :]] = False
    return marks


def with_equal_priors(probabilities: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Turn probabilities that were learnt from classes of these sizes into those for classes of equal size.

    >>> with_equal_priors(np.array([[0.9, 0.1]]), np.array([90, 10]))
    array([[0.5, 0.5]])
    """
    return with_prevalence(probabilities, 1 / sizes)


def with_prevalence(balanced: np.ndarray, prevalence: np.ndarray) -> np.ndarray:
    """Turn probabilities for classes of equal size into those for classes that are so common.

    >>> with_prevalence(np.array([[0.1, 0.9]]), np.array([0.9, 0.1]))
    array([[0.5, 0.5]])
    """
    weighed = balanced * prevalence
    return weighed / weighed.sum(axis=1, keepdims=True)
