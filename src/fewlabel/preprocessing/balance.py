"""Weighing classes equally when the labels hold more of one than of another."""

import numpy as np

from fewlabel.outcomes.base import UNLABELED


def class_sizes(y: np.ndarray) -> np.ndarray:
    return np.bincount(y[y != UNLABELED])


def is_imbalanced(y: np.ndarray) -> bool:
    """Classes that shared a budget equally may still differ by one label."""
    return bool(np.ptp(class_sizes(y)) > 1)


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
