"""Finding, from a few bags' labels, the kind of instance that each class's bags hold and the others lack."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import logsumexp
from sklearn.preprocessing import normalize

N_EIGENVECTORS = 60
DAMPING = 1.005  # an eigenvector counts 1 / (DAMPING − its eigenvalue), so the smoothest count most
CUTS = np.array([0.05, 0.15, 0.3, 0.5])  # the cosines at which a region may end
MISSES = np.array(
    [0.05, 0.25]
)  # the chances that a class's bag has no instance in a part, if it is the only one or not
STRAY = 0.05  # that another class's bag has one
UNEXPLAINED = 0.3  # that a bag which the earlier parts miss is of no further part
MAX_PROPOSALS, MAX_PARTS = 1000, 3


def graph_embedding(neighbours: np.ndarray) -> np.ndarray:
    """Embed the nodes of a neighbour graph so that those of one cluster, however it is shaped, point the same way."""
    n, k = neighbours.shape
    directed = sparse.csr_array((np.ones(n * k), neighbours.ravel(), np.arange(n + 1) * k), shape=(n, n))
    weights = directed + directed.T
    roots = np.sqrt(weights.sum(axis=1))
    walk = weights.multiply(1 / roots[:, None]).multiply(1 / roots).tocsr()
    constant = roots / np.linalg.norm(roots)
    # The leading eigenvector tells nothing, and is moved to the end of the spectrum.
    operator = LinearOperator((n, n), lambda v: walk @ v - 2 * constant * (constant @ v), dtype=float)
    n_vectors = min(N_EIGENVECTORS, max(n // 10, 2), n - 1)
    values, vectors = eigsh(operator, n_vectors, which="LA", v0=np.random.default_rng(0).normal(size=n), tol=1e-4)
    return normalize(vectors / (DAMPING - values)).astype(np.float32)


@dataclass(frozen=True)
class RegionPart:
    """One kind of instance that marks a class, as a weighted set of balls in the embedding.

    Each instance of the class's bags proposes a ball around itself at each of `CUTS`. A ball's weight is its posterior
    probability, given the bags' labels.
    """

    centres: np.ndarray  # (proposals, dimensions)
    weights: np.ndarray  # (proposals, cuts), summing to at most 1
    log_evidence: float  # over that of labels that have nothing to do with the instances
    found: np.ndarray  # (bags,) whether each holds an instance of the part, as found without that bag

    def probabilities(self, embedded: np.ndarray) -> np.ndarray:
        """Return the chance that each instance lies in this part."""
        cosines = embedded @ self.centres.T
        return np.sum([(cosines > cut) @ weights for cut, weights in zip(CUTS, self.weights.T, strict=True)], axis=0)


@dataclass(frozen=True)
class Region:
    """A class's instances may be of several kinds. Each further part explains bags that the earlier ones miss."""

    parts: list[RegionPart]
    left_out_accuracy: float  # balanced, in telling the class's bags from the others

    @property
    def log_evidence(self) -> float:
        """How well the first part explains the labels, as a log Bayes factor against chance."""
        return self.parts[0].log_evidence

    def probabilities(self, embedded: np.ndarray) -> np.ndarray:
        """Return the chance that each instance lies in the region."""
        return np.max([part.probabilities(embedded) for part in self.parts], axis=0)


def find_region(embedded: np.ndarray, bag: np.ndarray, in_class: np.ndarray, rng: np.random.Generator) -> Region:
    """Find the instances that the bags marked by `in_class` hold and the others lack.

    `embedded` are the labelled bags' instances, and `bag` gives the bag of each, ascending from 0.
    """
    parts: list[RegionPart] = []
    found = np.zeros(len(in_class), dtype=bool)
    while len(parts) < MAX_PARTS and not found[in_class].all():
        wanted = in_class & ~found
        parts.append(_find_part(embedded, bag, wanted, ~in_class, rng, is_first=not parts))
        found |= parts[-1].found
        if not found[wanted].any():
            break
    return Region(parts, _balanced_accuracy(found, in_class))


def _find_part(
    embedded: np.ndarray,
    bag: np.ndarray,
    wanted: np.ndarray,
    others: np.ndarray,
    rng: np.random.Generator,
    is_first: bool,
) -> RegionPart:
    proposers = rng.permutation(np.flatnonzero(wanted[bag]))[:MAX_PROPOSALS]
    centres = embedded[proposers]
    closest = np.maximum.reduceat(embedded @ centres.T, np.flatnonzero(np.diff(bag, prepend=-1)))
    holds = (closest[:, :, None] > CUTS)[..., None]  # (bags, proposals, cuts, 1)
    each = np.zeros((*holds.shape[:3], len(MISSES)))  # log-likelihoods
    each[wanted] = np.log(np.where(holds[wanted], 1 - MISSES, MISSES))
    each[others] = np.log(np.where(holds[others], STRAY, 1 - STRAY))
    # A proposal explains its own bag by construction, which is no evidence.
    own = bag[proposers], np.arange(len(proposers))
    each[own] = np.log(0.5)
    fit = each.sum(axis=0) - np.log(each[0].size)
    each_without_part = np.select([wanted, others], np.log([UNEXPLAINED, 1 - STRAY]).tolist(), 0.0)
    without_part = -1e9 if is_first else each_without_part.sum()
    evidence = np.logaddexp(logsumexp(fit), without_part)

    left_out = fit - each
    left_out[own] = -np.inf
    totals = np.logaddexp(logsumexp(left_out, axis=(1, 2, 3)), without_part - each_without_part)
    chances = np.where(holds, np.exp(left_out - totals[:, None, None, None]), 0).sum(axis=(1, 2, 3))
    by_chance = np.count_nonzero(wanted | others) * np.log(0.5)
    return RegionPart(centres, np.exp(fit - evidence).sum(axis=2), float(evidence - by_chance), chances > 0.5)


def whole_bag_accuracy(means: np.ndarray, in_class: np.ndarray) -> float:
    """Return how well the bags' mean codes tell a class's bags from the others, each left out in turn."""
    centred = means - means.mean(axis=0)
    kernel = centred @ centred.T
    inverse = np.linalg.inv(kernel / max(kernel.diagonal().mean(), 1e-12) + 1 + 0.3 * np.eye(len(means)))
    targets = np.where(in_class, 1 / in_class.mean(), -1 / (1 - in_class.mean()))
    return _balanced_accuracy(targets - inverse @ targets / inverse.diagonal() > 0, in_class)


def _balanced_accuracy(said: np.ndarray, truth: np.ndarray) -> float:
    return float(said[truth].mean() + (~said[~truth]).mean()) / 2
