"""How common the classes are, where the labelled cases do not show it because some class was sought out."""

import numpy as np

from fewlabel.methods.balance import with_prevalence

CLEAR = 3.0  # standard errors
LEAST_POOL, LEAST_CHANGE = 20, 0.02
STEPS = 200


def shares_with_pool(held_out: np.ndarray, y: np.ndarray, counts: np.ndarray, of_pool: np.ndarray) -> np.ndarray | None:
    """Return the classes' shares among all cases, or None unless the unlabelled ones clearly have another mix.

    `held_out` and `of_pool` are the tested and the unlabelled cases' probabilities for equally common classes, and
    `counts` the labels of each class. The shares are those of greatest likelihood, by EM (Saerens et al., 2002).
    """
    tested, shares = np.bincount(y, minlength=len(counts)), counts / counts.sum()
    if len(of_pool) < LEAST_POOL or not tested.all():
        return None
    class_means = np.eye(len(counts))[y].T @ held_out / tested[:, None]
    variance = (held_out - class_means[y]).var(axis=0) * (shares**2 / tested).sum() + of_pool.var(axis=0) / len(of_pool)
    if (np.square(of_pool.mean(axis=0) - shares @ class_means) <= CLEAR**2 * variance).all():
        return None
    for _ in range(STEPS):
        shares = (with_prevalence(of_pool, shares).sum(axis=0) + counts) / (len(of_pool) + counts.sum())
    return shares if np.abs(shares - counts / counts.sum()).max() > LEAST_CHANGE else None
