"""The labellers of Inés, Domínguez, Heras, Mata and Rubio: a point joins the class whose shape it changes least."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist
from sklearn.utils.validation import check_is_fitted, validate_data

from fewlabel.checks import check_choice, check_number
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Phrase, Settings
from fewlabel.methods.labeler import Labeler, decode_labels
from fewlabel.outcomes.base import UNLABELED
from fewlabel.topology.fast import CHUNK_ROWS, fast_changes
from fewlabel.topology.reference import Reference

TIE = 1e-9  # changes are tied if they differ by less than this share of the labelled points' extent
UNCHANGED = 1e-5  # the authors' tolerance in connectivity1
USE_RIPSER = Settings({"method.engine": "ripser"})
IN_A_CONSTRUCTOR = Phrase("", " A labeller that you construct yourself takes engine='ripser'.")


@cache
def _run_once(engine: str) -> None:
    points, new = np.eye(2), np.zeros((1, 2))
    if engine == "fast":
        fast_changes(points, new, "wasserstein", 2.0, n_jobs=1)
    else:
        Reference(engine, "wasserstein").changes(points, new, n_jobs=1)


class ShapeLabeler(Labeler):
    """Compares each point on its own with the labelled classes, which do not grow. A tie abstains."""

    engine: str
    n_jobs: int | None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep each class's labelled points, and label the rows that are marked -1."""
        self.tie_, self.unchanged_ = TIE, UNCHANGED
        return super().fit(X, y)

    def class_distances(self, X: ArrayLike) -> np.ndarray:
        """Return how much adding each row changes each class, as (rows, classes) in the order of `classes_`."""
        check_is_fitted(self)
        return self._distances(validate_data(self, X, dtype=np.float64, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return each row's class, or -1 where the labeller abstains."""
        distances = self.class_distances(X)  # first, as it checks that the labeller is fitted
        return decode_labels(self.classes_, self._decide(distances))

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        check_choice("method.engine", self.engine, ("fast", "ripser", "gudhi"))
        if self.engine == "gudhi" and not (find_spec("gudhi") and find_spec("ot")):
            asked = Settings({"method.engine": "gudhi"})
            raise InputError(asked, " needs `pip install gudhi pot`. ", USE_RIPSER, " does not.", IN_A_CONSTRUCTOR)

    def warm_up(self) -> None:
        """Compile the fast engine or import another, so that no fold's time includes that."""
        _run_once(self.engine)

    def _label(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        self.class_points_ = [X[y == code] for code in range(len(self.classes_))]
        pool = np.flatnonzero(y == UNLABELED)
        codes = y.copy()
        for part in np.array_split(pool, len(pool) // (32 * CHUNK_ROWS) + 1):  # never a second copy of all of X
            codes[part] = self._decide(self._distances(X[part]))
        return codes

    def _distances(self, X: np.ndarray) -> np.ndarray:
        n_jobs = effective_n_jobs(self.n_jobs or self.context.threads or -1)
        return np.column_stack([self._changes(points, X, n_jobs) for points in self.class_points_])

    def _decide(self, distances: np.ndarray) -> np.ndarray:
        least, second = np.sort(distances, axis=1)[:, :2].T
        extent = np.linalg.norm(np.ptp(np.vstack(self.class_points_), axis=0))
        accepted = (second - least > self.tie_ * extent) & self._accepts(least, second)
        return np.where(accepted, distances.argmin(axis=1), UNLABELED)

    @abstractmethod
    def _changes(self, points: np.ndarray, X: np.ndarray, n_jobs: int) -> np.ndarray:
        """Return, for each row of X, how much adding it alone changes the shape of one class's points."""

    @abstractmethod
    def _accepts(self, least: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Mark the rows that may be labelled, given each one's two smallest changes."""


@dataclass(eq=False, repr=False)
class TopologicalLabeler(ShapeLabeler):
    """Label each point with the class whose persistence diagram it moves least.

    Parameters
    ----------
    distance : {"bottleneck", "wasserstein"}
    threshold : float, optional
        With d₁ ≤ d₂ the two smallest distances, abstain if d₂ / (d₁ + d₂) is less. 0.5 or less changes nothing.
    max_distance : float, optional
        Abstain if d₁ is greater.
    dimension : int
        Of the homology.
    order, ground_norm : float
        Those of the Wasserstein distance.
    engine : {"fast", "ripser", "gudhi"}
        `fast` serves dimension 0 and order 1, and the others any.
    n_jobs : int, optional

    Attributes
    ----------
    classes_ : ndarray
    class_points_ : list of ndarray
        The labelled points of each class.
    transduction_ : ndarray
        `y` with the inferred labels filled in, and -1 where it abstains.

    Examples
    --------
    >>> X = np.array([[0.0], [1.0], [10.0], [11.0], [1.5], [5.5]])
    >>> TopologicalLabeler().fit(X, [0, 0, 1, 1, -1, -1]).transduction_
    array([ 0,  0,  1,  1,  0, -1])
    """

    distance: str = "bottleneck"
    threshold: float | None = None
    max_distance: float | None = None
    dimension: int = 0
    order: float = 1.0
    ground_norm: float = 2.0
    engine: str = "fast"
    n_jobs: int | None = None

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        super().check()
        check_choice("method.distance", self.distance, ("bottleneck", "wasserstein"))
        check_number("method.threshold", self.threshold, 0, 1, optional=True)
        check_number("method.max_distance", self.max_distance, optional=True)
        check_number("method.dimension", self.dimension, 0, 2, whole=True)
        check_number("method.order", self.order, 1, 100)
        check_number("method.ground_norm", self.ground_norm, 1)
        if self.engine == "fast" and (self.dimension or (self.distance == "wasserstein" and self.order != 1)):
            cause = "The fast engine serves dimension 0 and order 1."
            raise InputError(cause, " Add ", USE_RIPSER, " or gudhi.", IN_A_CONSTRUCTOR)

    def _changes(self, points: np.ndarray, X: np.ndarray, n_jobs: int) -> np.ndarray:
        if self.engine == "fast":
            return fast_changes(points, X, self.distance, self.ground_norm, n_jobs)
        reference = Reference(self.engine, self.distance, self.dimension, self.order, self.ground_norm)
        return reference.changes(points, X, n_jobs)

    def _accepts(self, least: np.ndarray, second: np.ndarray) -> np.ndarray:
        near = least <= (np.inf if self.max_distance is None else self.max_distance)
        return near & (second >= (self.threshold or 0) * (least + second))


@dataclass(eq=False, repr=False)
class ConnectivityLabeler(ShapeLabeler):
    """Label each point with the class whose radius it changes least.

    Parameters
    ----------
    radius : {"connected", "diameter"}
        The least radius at which the class is connected, or that at which its complex is complete.
    rule : {"least", "unchanged"}
        With `unchanged`, a point is labelled only if exactly one class's radius stays as it was.
    engine : {"fast", "ripser", "gudhi"}
    n_jobs : int, optional

    Attributes
    ----------
    classes_, class_points_, transduction_
        As in `TopologicalLabeler`.
    """

    radius: str = "connected"
    rule: str = "least"
    engine: str = "fast"
    n_jobs: int | None = None

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""
        super().check()
        check_choice("method.radius", self.radius, ("connected", "diameter"))
        check_choice("method.rule", self.rule, ("least", "unchanged"))

    def _changes(self, points: np.ndarray, X: np.ndarray, n_jobs: int) -> np.ndarray:
        if self.radius == "diameter":
            farthest = [cdist(chunk, points).max(axis=1) for chunk in np.array_split(X, len(X) // CHUNK_ROWS + 1)]
            return np.maximum(np.concatenate(farthest) - pdist(points).max(initial=0), 0)
        if self.engine == "fast":
            return fast_changes(points, X, "radius", 2.0, n_jobs)
        return Reference(self.engine, "radius").changes(points, X, n_jobs)

    def _accepts(self, least: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (self.rule == "least") | ((least <= self.unchanged_) & (second > self.unchanged_))
