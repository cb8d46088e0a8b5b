"""How common the classes are, where the labelled cases do not show it because some class was sought out."""

import numpy as np

from fewlabel.stats.calibration import with_prevalence

CLEAR = 3.0  # standard errors
LEAST_POOL = 20
STEPS = 200


def shares_with_pool(held_out: np.ndarray, y: np.ndarray, of_pool: np.ndarray) -> np.ndarray | None:
    """Return the classes' shares among all cases, or None unless the unlabelled ones clearly have another mix.

    `held_out` and `of_pool` are the labelled and the unlabelled cases' probabilities for equally common classes. The
    shares are those of greatest likelihood, by the EM steps of Saerens, Latinne and Decaestecker (2002).
    """
    if len(of_pool) < LEAST_POOL:
        return None
    counts = np.bincount(y, minlength=held_out.shape[1])
    class_means = np.eye(len(counts))[y].T @ held_out / counts.clip(1)[:, None]
    variance = (held_out - class_means[y]).var(axis=0) / len(y) + of_pool.var(axis=0) / len(of_pool)
    if (np.square(of_pool.mean(axis=0) - held_out.mean(axis=0)) <= CLEAR**2 * variance).all():
        return None
    shares = counts.clip(0.5) / len(y)
    for _ in range(STEPS):
        shares = (with_prevalence(of_pool, shares).sum(axis=0) + counts) / (len(of_pool) + len(y))
    return shares
