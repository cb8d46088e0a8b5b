"""How common the classes are, where the labelled cases do not show it because some class was sought out or chosen."""

import numpy as np
from scipy.special import chdtrc, ndtr, stdtrit

from fewlabel.preprocessing.balance import with_prevalence

CLEAR = 3.0  # standard errors from which a difference is clear, if those were known exactly
LEAST_POOL, LEAST_TESTED = 20, 3  # unlabelled cases, and tested cases of each class
LEAST_CHANGE = 0.02  # in some class's share, for the unlabelled cases' mix to count
STEPS = 200  # of each fixed-point iteration
LEAST_FIT = 0.05  # the p-value below which the unlabelled cases are not taken for a mixture of the classes
MOVED = 2.0  # standard errors between the two means, from which the unlabelled cases may be the labelled ones shifted
FARTHEST = 3.0  # standard deviations of the unlabelled cases, at which positions are clipped


def shares_with_pool(held_out: np.ndarray, y: np.ndarray, counts: np.ndarray, of_pool: np.ndarray) -> np.ndarray | None:
    """Return the classes' shares among all cases, or None unless the unlabelled ones clearly have another mix.

    `held_out` and `of_pool` are the tested and the unlabelled cases' probabilities for equally common classes, and
    `counts` the labels of each class. The shares are those of greatest likelihood, by EM (Saerens et al., 2002).
    """
    tested = np.bincount(y, minlength=len(counts))
    if len(of_pool) < LEAST_POOL or tested.min() < LEAST_TESTED:
        return None
    shares = counts / counts.sum()
    class_means = _class_means(held_out, y)
    within = (held_out - class_means[y]).var(axis=0, ddof=len(counts))
    variance = within * (shares**2 / tested).sum() + of_pool.var(axis=0) / len(of_pool)
    critical_t = stdtrit(len(y) - len(counts), ndtr(CLEAR))
    if (np.square(of_pool.mean(axis=0) - shares @ class_means) <= critical_t**2 * variance).all():
        return None
    for _ in range(STEPS):
        shares = (with_prevalence(of_pool, shares).sum(axis=0) + counts) / (len(of_pool) + counts.sum())
    return shares if np.abs(shares - counts / counts.sum()).max() > LEAST_CHANGE else None


def is_mixture(labelled: np.ndarray, y: np.ndarray, pool: np.ndarray, shares: np.ndarray) -> bool:
    """Tell whether the unlabelled rows look like the labelled rows' classes, mixed so that all rows have these shares.

    Another device or an unknown class changes the probabilities too. So the rows are placed on the line through both
    means, where the mixture must explain the pool's mean and spread. It must also fit better than the labelled rows
    do if they are merely shifted, since few labels would let almost any shift pass for a mixture.
    """
    sizes = np.bincount(y)
    positions, of_pool = _positions(labelled, pool)
    in_pool = (shares * (len(y) + len(pool)) - sizes).clip(0) / len(pool)
    p_mixture = _p_value(np.c_[positions, positions**2], y, np.c_[of_pool, of_pool**2], in_pool)
    p_same_mean = _p_value(positions[:, None], y, of_pool[:, None], sizes / len(y))
    if p_same_mean > 2 * ndtr(-MOVED):
        return p_mixture > LEAST_FIT
    spreads = [np.square(one - one.mean())[:, None] for one in (positions, of_pool)]
    p_shifted = _p_value(spreads[0], y, spreads[1], sizes / len(y))
    return p_mixture > max(LEAST_FIT, p_shifted)


def _positions(labelled: np.ndarray, pool: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where the labelled and the unlabelled rows lie on the line through their two means.

    A labelled row is left out of the mean towards which it is placed.
    """
    labelled, pool = labelled - pool.mean(axis=0), pool - pool.mean(axis=0)
    total = labelled.sum(axis=0)
    positions = ((total - labelled) * labelled).sum(axis=1) / (len(labelled) - 1)
    of_pool = pool @ total / len(labelled)
    scale = of_pool.std() or 1
    return (positions / scale).clip(-FARTHEST, FARTHEST), (of_pool / scale).clip(-FARTHEST, FARTHEST)


def _class_means(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    sizes = np.bincount(y)
    return np.eye(len(sizes))[y].T @ values / sizes[:, None]


def _p_value(values: np.ndarray, y: np.ndarray, of_pool: np.ndarray, shares: np.ndarray) -> float:
    """Test by chi-squared that the pool's mean of each column of values is the classes' means, mixed in these shares.

    A class's few labels may understate its covariance, and the pool's overstates it. The test takes their mean.
    """
    sizes = np.bincount(y)
    means = _class_means(values, y)
    errors = (values - means[y]) * (shares / np.sqrt(sizes * (sizes - 1)))[y, None]
    in_pool = np.atleast_2d(np.cov(of_pool.T))
    covariance = (errors.T @ errors + (shares**2 / sizes).sum() * in_pool) / 2 + in_pool / len(of_pool)
    misfit = of_pool.mean(axis=0) - shares @ means
    return float(chdtrc(len(misfit), misfit @ np.linalg.pinv(covariance) @ misfit))


def prior_that_gives(shares: np.ndarray, balanced: np.ndarray) -> np.ndarray:
    """Return the prior under which these cases' probabilities have the mean `shares`: a logistic fit's intercepts.

    >>> prior_that_gives(np.array([0.5, 0.5]), np.array([[0.8, 0.2]])).round(2)
    array([0.2, 0.8])
    """
    prior = shares
    for _ in range(STEPS):
        prior = prior * shares / with_prevalence(balanced, prior).mean(axis=0)
        prior /= prior.sum()
    return prior
