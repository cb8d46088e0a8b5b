"""From a classifier's raw scores to probabilities."""

import numpy as np
from scipy.special import expit, log_softmax, softmax


def from_logits(logits: np.ndarray) -> np.ndarray:
    """Return probabilities, as (rows, classes). Two classes may have one logit, which is that of the second."""
    return expit(np.hstack([-logits, logits])) if logits.shape[1] == 1 else softmax(logits, axis=1)


def fit_temperature(scores: np.ndarray, y: np.ndarray, balanced: bool = False) -> float:
    """Return the T under which softmax(scores / T) best predicts y. If `balanced`, each class counts as the rarest.

    Targets are smoothed as Platt's are, so that a few scores that are all right do not mean certainty.
    """
    n_classes = scores.shape[1]
    sizes = np.bincount(y)[y, None]
    counted = sizes.min() if balanced else sizes
    smoothing = 1 / (counted + 2)
    is_own_class = np.eye(n_classes, dtype=bool)[y]
    targets = np.where(is_own_class, 1 - smoothing, smoothing / (n_classes - 1)) * (counted / sizes)
    grid = np.geomspace(0.1, 10, 41)
    log_likelihoods = (targets * log_softmax(scores / grid[:, None, None], axis=2)).sum(axis=(1, 2))
    return float(grid[log_likelihoods.argmax()])
