"""What unlabelled vectors tell about the classes: their neighbours, and Gaussians that are fitted to them by EM."""

import numpy as np
from scipy.sparse import diags_array
from scipy.special import gammaln, softmax
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

DAMPING, DIFFUSION_STEPS = 0.9, 10
SCALING_STEPS = 20
CONCENTRATIONS = np.array([1.0, 2, 4, 8, 16, 64, 256])  # of the priors on the classes' shares


def principal_axes(X: np.ndarray, n_axes: int) -> np.ndarray:
    """Return the directions in which centred rows vary most, as (columns, axes)."""
    return np.linalg.eigh((X.T @ X).astype(np.float64))[1][:, ::-1][:, :n_axes].astype(X.dtype)


def diffused(X: np.ndarray, n_neighbours: int, n_columns: int) -> np.ndarray:
    """Return the first columns of each row, averaged along random walks among its neighbours, with length 1."""
    graph = kneighbors_graph(normalize(X), min(n_neighbours, len(X) - 1)).astype(X.dtype)
    graph = graph + graph.T
    walk = diags_array(1 / np.asarray(graph.sum(axis=1)).ravel()) @ graph
    rows = own = X[:, :n_columns]
    for _ in range(DIFFUSION_STEPS):
        rows = DAMPING * (walk @ rows) + (1 - DAMPING) * own
    return normalize(rows - rows.mean(axis=0))


def discriminant(X: np.ndarray, members: np.ndarray, moments: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return the log likelihood of Gaussians with one covariance as a linear function, with its intercepts last.

    `members` has each row's weight in each class, and `moments` is the weighted sum of the rows' outer products.
    """
    sizes = members.sum(axis=0)
    means = (members.T @ X / sizes[:, None]).astype(np.float64)
    covariance = (moments - (means.T * sizes) @ means) / sizes.sum()
    sphere = max(np.trace(covariance) / len(covariance), 1e-6) * np.eye(len(covariance))
    slopes = np.linalg.solve((1 - shrinkage) * covariance + shrinkage * sphere, means.T)
    return np.vstack([slopes, -(means.T * slopes).sum(axis=0) / 2]).astype(X.dtype)


def likely_shares(counts: np.ndarray) -> np.ndarray:
    """Return the classes' shares, given their labels. They are near equal unless the counts differ beyond chance.

    This is the posterior mean under symmetric Dirichlet priors, each weighed by its evidence.

    >>> likely_shares(np.array([6, 2, 4, 4])).round(2), likely_shares(np.array([60, 20, 40, 40])).round(2)
    (array([0.28, 0.22, 0.25, 0.25]), array([0.36, 0.14, 0.25, 0.25]))
    """
    each, total = CONCENTRATIONS[:, None], CONCENTRATIONS * len(counts)
    evidence = gammaln(total) - gammaln(total + counts.sum()) + (gammaln(each + counts) - gammaln(each)).sum(axis=1)
    return softmax(evidence) @ ((each + counts) / (total + counts.sum())[:, None])


def class_offsets(logits: np.ndarray, shares: np.ndarray, strength: float) -> np.ndarray:
    """Return what to add to each class's logit, to pull the classes' shares of the rows towards `shares`.

    This is Sinkhorn's scaling with a soft constraint. A `strength` of 1 reaches the shares, and 0 adds nothing.
    """
    probabilities, factors = softmax(logits, axis=1) + 1e-12, np.ones(len(shares))
    for _ in range(SCALING_STEPS if strength else 0):
        reached = (1 / (probabilities @ factors)) @ probabilities / len(logits)
        factors = (shares / reached) ** strength
    return np.log(factors)
