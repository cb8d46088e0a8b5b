"""Topological labelling in rounds, in which a class grows along its manifold."""

import numpy as np

from fewlabel.checks import check_number
from fewlabel.outcomes.base import UNLABELED
from fewlabel.topology.labelers import TopologicalLabeler

MAX_JOINING = 200  # points a class and round: a class's tree costs the square of its size


class GrowingLabeler(TopologicalLabeler):
    """In each round the surest points of each class join it, so that later points are compared with more of it.

    Parameters
    ----------
    rounds : int
    growth : float
        The greatest share of the unlabelled points that join in a round, in equal numbers for each class. Those
        that never join stay unlabelled.
    distance, threshold, max_distance, engine, n_jobs
        As in `TopologicalLabeler`.
    """

    def __init__(
        self,
        distance: str = "wasserstein",
        threshold: float | None = 0.7,
        rounds: int = 10,
        growth: float = 0.07,
        max_distance: float | None = None,
        engine: str = "fast",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(distance, threshold, max_distance, engine=engine, n_jobs=n_jobs)
        self.rounds = rounds
        self.growth = growth

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        super().check()
        check_number("method.rounds", self.rounds, 1, whole=True)
        check_number("method.growth", self.growth, 0, 1)

    def _label(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        codes = y.copy()
        classes = range(len(self.classes_))
        quota = np.clip(int(self.growth * np.count_nonzero(y == UNLABELED) / len(classes)), 1, MAX_JOINING)
        for _ in range(self.rounds):
            self.class_points_ = [X[codes == code] for code in classes]
            pool = np.flatnonzero(codes == UNLABELED)
            distances = self._distances(X[pool])
            votes = self._decide(distances)
            if (votes == UNLABELED).all():
                break
            for code in classes:
                rows = np.flatnonzero(votes == code)
                least, second = np.sort(distances[rows], axis=1)[:, :2].T
                surest = rows[np.argsort(least / second, kind="stable")]
                codes[pool[surest[:quota]]] = code
        return codes
