"""How common the classes are, where the labelled cases do not show it because some class was sought out."""

import numpy as np
from scipy.special import ndtr, stdtrit

from fewlabel.methods.balance import with_prevalence

CLEAR = 3.0  # standard errors, if those were known exactly
LEAST_POOL, LEAST_TESTED, LEAST_CHANGE = 20, 3, 0.02
STEPS = 200


def shares_with_pool(held_out: np.ndarray, y: np.ndarray, counts: np.ndarray, of_pool: np.ndarray) -> np.ndarray | None:
    """Return the classes' shares among all cases, or None unless the unlabelled ones clearly have another mix.

    `held_out` and `of_pool` are the tested and the unlabelled cases' probabilities for equally common classes, and
    `counts` the labels of each class. The shares are those of greatest likelihood, by EM (Saerens et al., 2002).
    """
    tested, shares = np.bincount(y, minlength=len(counts)), counts / counts.sum()
    if len(of_pool) < LEAST_POOL or tested.min() < LEAST_TESTED:
        return None
    class_means = np.eye(len(counts))[y].T @ held_out / tested[:, None]
    within, freedom = (held_out - class_means[y]).var(axis=0, ddof=len(counts)), len(y) - len(counts)
    variance = within * (shares**2 / tested).sum() + of_pool.var(axis=0) / len(of_pool)
    if (np.square(of_pool.mean(axis=0) - shares @ class_means) <= stdtrit(freedom, ndtr(CLEAR)) ** 2 * variance).all():
        return None
    for _ in range(STEPS):
        shares = (with_prevalence(of_pool, shares).sum(axis=0) + counts) / (len(of_pool) + counts.sum())
    return shares if np.abs(shares - counts / counts.sum()).max() > LEAST_CHANGE else None
