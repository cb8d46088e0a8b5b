"""Views: families of kernels between rows. All but the plain one are shaped by the unlabelled rows.

A view has three methods. `fit(X, n_labelled)` takes rows of which the first `n_labelled` are the labelled ones.
`kernels(X)` returns a list of matrices of shape (rows, n_labelled), and `among_labelled()` those of the labelled rows.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.neighbors import NearestNeighbors

from fewlabel.core.distances import squared_distances
from fewlabel.parts.base import Part
from fewlabel.tabular.graph import DECAY, adjacency, edge_weights, inverse_powers, neighbour_graph
from fewlabel.tabular.warps import leading_axes


@dataclass(eq=False, repr=False)
class PlainView(Part):
    """Linear and Gaussian kernels on the features."""

    sharpness: tuple[float, ...] = (0.25, 1.0, 4.0)  # of a Gaussian, relative to the labelled rows' squared distances

    def fit(self, X: np.ndarray, n_labelled: int) -> Self:
        """Keep the labelled rows, which come first."""
        self.labelled_ = X[:n_labelled].copy()
        return self

    def among_labelled(self) -> list[np.ndarray]:
        """Return each kernel's matrix among the labelled rows."""
        return self.kernels(self.labelled_)

    def kernels(self, X: np.ndarray) -> list[np.ndarray]:
        """Return the linear kernel and each Gaussian one, between these rows and the labelled ones."""
        centre = self.labelled_.mean(axis=0)
        return [(X - centre) @ (self.labelled_ - centre).T, *self._gaussians(X, self.labelled_)]

    def _gaussians(self, X: np.ndarray, labelled: np.ndarray) -> list[np.ndarray]:
        squared = squared_distances(X, labelled) / (2 * labelled.var(axis=0).sum() or 1)
        return [np.exp(-sharpness * squared) for sharpness in self.sharpness]


@dataclass(eq=False, repr=False)
class ComponentView(PlainView):
    """Gaussian kernels on the leading principal components of all the rows."""

    components: tuple[int, ...] = (1, 2, 4, 8, 16, 32)  # how many of them each kernel sees, ascending

    def fit(self, X: np.ndarray, n_labelled: int) -> Self:
        """Find the principal axes of all the rows, and keep the labelled ones."""
        self.axes_ = leading_axes(X, self.components[-1])
        return super().fit(X, n_labelled)

    def kernels(self, X: np.ndarray) -> list[np.ndarray]:
        """Return the Gaussian kernels for each number of components that is below that of the features."""
        rows, labelled = X @ self.axes_, self.labelled_ @ self.axes_
        sizes = [size for size in self.components if size < max(X.shape[1], 2)]
        return [kernel for size in sizes for kernel in self._gaussians(rows[:, :size], labelled[:, :size])]


@dataclass(eq=False, repr=False)
class GraphView(Part):
    """D^−½ (L + εI)^−p D^−½ for p = 1 and 2, where L is the normalised Laplacian of a neighbour graph of the rows.

    The first `max_nodes` are its nodes. A new row takes the weighted mean of its neighbours' values.
    """

    neighbours: tuple[int, ...] = (5, 15)  # of each graph, ascending
    damping: tuple[float, ...] = (0.01, 0.1)  # ε: the smaller, the farther a label carries along the graph
    decay: float = DECAY  # of an edge's weight with its length
    max_nodes: int = 3000

    def fit(self, X: np.ndarray, n_labelled: int) -> Self:
        """Build each graph, and keep its kernels' columns for the labelled rows."""
        X = X[: self.max_nodes].copy()
        self.nodes_, self.n_labelled_ = X, n_labelled
        self.columns_: list[list[np.ndarray]] = []
        for k in self.neighbours:
            W = neighbour_graph(X, k, self.decay)
            scale = W.sum(axis=1)[:, None] ** -0.5
            walk = W.multiply(scale).multiply(scale.T).tocsr()
            inverses = inverse_powers(walk, np.eye(len(X), n_labelled) * scale, [1 + one for one in self.damping])
            self.columns_.append(list(inverses * scale))
        return self

    def among_labelled(self) -> list[np.ndarray]:
        """Return each kernel's matrix among the labelled rows."""
        return [columns[: self.n_labelled_] for same_graph in self.columns_ for columns in same_graph]

    def kernels(self, X: np.ndarray) -> list[np.ndarray]:
        """Return each graph's kernels between these rows and the labelled ones."""
        index = NearestNeighbors(n_neighbors=min(self.neighbours[-1], len(self.nodes_))).fit(self.nodes_)
        distances, nearest = index.kneighbors(X)
        found = []
        for k, same_graph in zip(self.neighbours, self.columns_, strict=True):
            weights = edge_weights(distances[:, :k], self.decay)
            weights /= weights.sum(axis=1, keepdims=True)
            mean = adjacency(nearest[:, :k], weights, len(self.nodes_))
            found += [mean @ columns for columns in same_graph]
        return found


@dataclass(eq=False, repr=False)
class WarpedView(Part):
    """Another view, of the rows after some changes of coordinates."""

    warps: tuple[Any, ...]
    view: Any

    def fit(self, X: np.ndarray, n_labelled: int) -> Self:
        """Fit each warp on the rows that the one before gives, and the view on those of the last."""
        self.warps_ = []
        for warp in self.warps:
            self.warps_.append(self.copy_of(warp).fit(X))
            X = self.warps_[-1].transform(X)
        self.view_ = self.copy_of(self.view).fit(X, n_labelled)
        return self

    def among_labelled(self) -> list[np.ndarray]:
        """Return each kernel's matrix among the labelled rows."""
        return self.view_.among_labelled()

    def kernels(self, X: np.ndarray) -> list[np.ndarray]:
        """Return the view's kernels between these rows, once they are warped, and the labelled ones."""
        for warp in self.warps_:
            X = warp.transform(X)
        return self.view_.kernels(X)
