"""Finding, from a few bags' labels, the kind of instance that each class's bags hold and the others lack."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import logsumexp, softmax
from sklearn.preprocessing import normalize

N_EIGENVECTORS = 60
DAMPING = 1.005  # an eigenvector counts 1 / (DAMPING − its eigenvalue), so the smoothest count most
CUTS = np.array([0.1, 0.3, 0.5, 0.7])  # the cosines at which a region may end
MISS, STRAY = 0.05, 0.02  # the chances that a class's bag has no instance in its region, and that another's has one
MAX_PROPOSALS = 1000


def graph_embedding(neighbours: np.ndarray) -> np.ndarray:
    """Embed the nodes of a neighbour graph so that those of one cluster, however it is shaped, point the same way."""
    n, k = neighbours.shape
    directed = sparse.csr_array((np.ones(n * k), neighbours.ravel(), np.arange(n + 1) * k), shape=(n, n))
    weights = directed + directed.T
    roots = np.sqrt(weights.sum(axis=1))
    walk, constant = weights.multiply(1 / roots[:, None]).multiply(1 / roots).tocsr(), roots / np.linalg.norm(roots)
    # The leading eigenvector tells nothing, and is moved to the end of the spectrum.
    operator = LinearOperator((n, n), lambda v: walk @ v - 2 * constant * (constant @ v), dtype=float)
    n_vectors = min(N_EIGENVECTORS, max(n // 10, 2), n - 1)
    values, vectors = eigsh(operator, n_vectors, which="LA", v0=np.random.default_rng(0).normal(size=n), tol=1e-4)
    return normalize(vectors / (DAMPING - values)).astype(np.float32)


@dataclass(frozen=True)
class Region:
    """Each instance of a class's bags proposes the instances near it, at each cut. The labels weigh the proposals."""

    centres: np.ndarray  # (proposals, dimensions)
    weights: np.ndarray  # (proposals, cuts), summing to 1
    log_evidence: float  # over that of labels that have nothing to do with the instances
    left_out_accuracy: float  # balanced, in telling the class's bags from the others

    def probabilities(self, embedded: np.ndarray) -> np.ndarray:
        """Return the chance that each instance lies in the region."""
        cosines = embedded @ self.centres.T
        return np.sum([(cosines > cut) @ weights for cut, weights in zip(CUTS, self.weights.T, strict=True)], axis=0)


def find_region(embedded: np.ndarray, bag: np.ndarray, in_class: np.ndarray, rng: np.random.Generator) -> Region:
    """`embedded` are the labelled bags' instances, `bag` their ascending bags from 0, and `in_class` marks bags."""
    proposers = rng.permutation(np.flatnonzero(in_class[bag]))[:MAX_PROPOSALS]
    centres = embedded[proposers]
    closest = np.maximum.reduceat(embedded @ centres.T, np.flatnonzero(np.diff(bag, prepend=-1)))
    holds = closest[:, :, None] > CUTS  # (bags, proposals, cuts)
    if_in_class, if_not = np.where(holds, 1 - MISS, MISS), np.where(holds, STRAY, 1 - STRAY)
    each = np.log(np.where(in_class[:, None, None], if_in_class, if_not))
    # A proposal explains its own bag by construction, which is no evidence.
    each[bag[proposers], np.arange(len(proposers))] = np.log(0.5)
    fit = each.sum(axis=0)

    is_own = (bag[proposers] == np.arange(len(in_class))[:, None])[:, :, None]
    without = softmax(np.where(is_own, -1e9, fit - each), axis=(1, 2))
    said = (without * holds).sum(axis=(1, 2)) > 0.5
    evidence = logsumexp(fit) - np.log(fit.size) - len(in_class) * np.log(0.5)
    return Region(centres, softmax(fit), float(evidence), _balanced_accuracy(said, in_class))


def whole_bag_accuracy(means: np.ndarray, in_class: np.ndarray) -> float:
    """Return how well the bags' mean codes tell a class's bags from the others, each left out in turn."""
    centred = means - means.mean(axis=0)
    kernel = centred @ centred.T
    inverse = np.linalg.inv(kernel / max(kernel.diagonal().mean(), 1e-12) + 1 + 0.3 * np.eye(len(means)))
    targets = np.where(in_class, 1 / in_class.mean(), -1 / (1 - in_class.mean()))
    return _balanced_accuracy(targets - inverse @ targets / inverse.diagonal() > 0, in_class)


def _balanced_accuracy(said: np.ndarray, truth: np.ndarray) -> float:
    return float(said[truth].mean() + (~said[~truth]).mean()) / 2
