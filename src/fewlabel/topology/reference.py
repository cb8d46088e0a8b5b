"""The same changes by definition: build each Vietoris-Rips filtration with ripser or gudhi and compare diagrams."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

CHUNK_ROWS = 64


@dataclass(frozen=True)
class Reference:
    """The slow engines, which serve any dimension and order, and against which the fast one is tested."""

    engine: str  # "ripser" or "gudhi"
    measure: str  # "bottleneck", "wasserstein" or "radius"
    dimension: int = 0
    order: float = 1.0
    ground_norm: float = 2.0

    def changes(self, points: np.ndarray, X: np.ndarray, n_jobs: int) -> np.ndarray:
        """Return, for each row of X, how far adding it alone to `points` moves their diagram."""
        before = self.diagram(points)
        chunks = [X[start : start + CHUNK_ROWS] for start in range(0, len(X), CHUNK_ROWS)]
        parallel = Parallel(n_jobs if len(chunks) > 1 else 1)
        return np.concatenate([[], *parallel(delayed(self._chunk)(points, before, chunk) for chunk in chunks)])

    def diagram(self, points: np.ndarray) -> np.ndarray:
        """Return the finite (birth, death) pairs. Values are edge lengths, not the radii of balls."""
        distances = cdist(points, points)
        if self.engine == "gudhi":
            import gudhi

            tree = gudhi.RipsComplex(distance_matrix=distances).create_simplex_tree(max_dimension=self.dimension + 1)
            tree.compute_persistence()
            bars = tree.persistence_intervals_in_dimension(self.dimension).reshape(-1, 2)
            return bars[np.isfinite(bars[:, 1])]
        from ripser import ripser

        # ripser rounds to float32. A diagram depends only on the order of the edges, so it is given their ranks.
        lengths, ranks = np.unique(distances, return_inverse=True)
        bars = ripser(ranks.reshape(distances.shape).astype(float), self.dimension, distance_matrix=True)["dgms"][-1]
        return lengths[bars[np.isfinite(bars[:, 1])].astype(int)]

    def distance(self, P: np.ndarray, Q: np.ndarray) -> float:
        """Return how far apart two diagrams are, by `measure`."""
        if self.measure == "radius":
            return abs(P[:, 1].max(initial=0) - Q[:, 1].max(initial=0))
        if self.engine == "gudhi":
            import gudhi.wasserstein

            if self.measure == "bottleneck":
                return gudhi.bottleneck_distance(P, Q)
            return gudhi.wasserstein.wasserstein_distance(P, Q, order=self.order, internal_p=self.ground_norm)
        import persim

        if self.measure == "bottleneck":
            return persim.bottleneck(P, Q)
        if (self.order, self.ground_norm) == (1, 2):
            return persim.wasserstein(P, Q)
        return self._wasserstein(P, Q)

    def _wasserstein(self, P: np.ndarray, Q: np.ndarray) -> float:
        """Solve the matching for the orders and ground norms that persim lacks."""
        unmatched = 2 ** (1 / self.ground_norm) / 2
        cost = np.zeros((len(P) + len(Q),) * 2)  # each side is padded with copies of the diagonal
        cost[: len(P), : len(Q)] = np.linalg.norm(P[:, None] - Q[None], ord=self.ground_norm, axis=2)
        cost[: len(P), len(Q) :] = unmatched * np.diff(P)
        cost[len(P) :, : len(Q)] = unmatched * np.diff(Q).T
        cost **= self.order
        return cost[linear_sum_assignment(cost)].sum() ** (1 / self.order)

    def _chunk(self, points: np.ndarray, before: np.ndarray, X: np.ndarray) -> list[float]:
        return [self.distance(before, self.diagram(np.vstack([points, x]))) for x in X]
