"""Labellers that spread labels over a neighbour graph. A row that no label can reach abstains.

Each is the solution of a sparse linear system. scikit-learn iterates towards the first two instead, and stops
before labels have reached the far rows of a large or thin graph.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from fewlabel.checks import check_number
from fewlabel.methods.labeler import Labeler
from fewlabel.outcomes.base import UNLABELED
from fewlabel.tabular.graph import neighbour_graph


def solve(A: sparse.csr_array, B: np.ndarray) -> np.ndarray:
    """Solve A U = B for a positive semi-definite A by conjugate gradients."""
    preconditioner = sparse.diags_array(1 / A.diagonal())
    return np.column_stack([cg(A, b, rtol=1e-10, maxiter=5000, M=preconditioner)[0] for b in B.T])


@dataclass(eq=False, repr=False)
class GraphLabeler(Labeler):
    """Labels each connected part of the graph that joins every row to its `n_neighbors` nearest."""

    n_neighbors: int = 10

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_number("method.n_neighbors", self.n_neighbors, 1, whole=True)

    def _label(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        W = neighbour_graph(X, self.n_neighbors)
        _, component = connected_components(W)
        codes = y.copy()
        for number in np.intersect1d(component[y != UNLABELED], component[y == UNLABELED]):
            rows = np.flatnonzero(component == number)
            present = np.setdiff1d(y[rows], [UNLABELED])
            if len(present) == 1:
                codes[rows] = present[0]
                continue
            scores = self.scores(W[rows][:, rows], (y[rows, None] == present).astype(float))
            codes[rows] = np.where(np.ptp(scores, axis=1) > 0, present[scores.argmax(axis=1)], UNLABELED)
        return codes

    @abstractmethod
    def scores(self, W: sparse.csr_array, Y: np.ndarray) -> np.ndarray:
        """Score (rows, classes) on a connected graph W, from one-hot labels Y whose unlabelled rows are zero."""


def laplacian(W: sparse.csr_array) -> sparse.csr_array:
    """Return D − W, where D is the diagonal matrix of the nodes' degrees."""
    return (sparse.diags_array(W.sum(axis=1)) - W).tocsr()


class LabelPropagation(GraphLabeler):
    """Zhu and Ghahramani: labelled rows are fixed, and every other row is the weighted mean of its neighbours."""

    def scores(self, W: sparse.csr_array, Y: np.ndarray) -> np.ndarray:
        """Return the harmonic function that equals Y on the labelled rows."""
        free = np.flatnonzero(~Y.any(axis=1))
        U = Y.copy()
        U[free] = solve(laplacian(W)[free][:, free], W[free] @ Y)
        return U


@dataclass(eq=False, repr=False)
class LabelSpreading(GraphLabeler):
    """Zhou et al.: U = (I − α D^−½ W D^−½)⁻¹ Y."""

    alpha: float = 0.9

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        super().check()
        check_number("method.alpha", self.alpha, 0.001, 0.9999)

    def scores(self, W: sparse.csr_array, Y: np.ndarray) -> np.ndarray:
        """Solve for U with the symmetrically normalised graph."""
        scale = sparse.diags_array(W.sum(axis=1) ** -0.5)
        return solve(sparse.eye_array(len(Y)) - self.alpha * (scale @ W @ scale), Y)


class PoissonLabeler(GraphLabeler):
    """Calder, Cook, Thorpe and Slepčev: L U = Y − Ȳ on the labelled rows and 0 elsewhere, with Σ_i d_i U_i = 0.

    Labels are sources rather than fixed values, so the solution does not flatten when they are very few.
    """

    def scores(self, W: sparse.csr_array, Y: np.ndarray) -> np.ndarray:
        """Solve the Poisson equation, and centre U by the nodes' degrees."""
        known = Y.sum(axis=1) > 0
        sources = np.where(known[:, None], Y - Y[known].mean(axis=0), 0)
        U = solve(laplacian(W), sources)
        return U - np.average(U, axis=0, weights=W.sum(axis=1))
