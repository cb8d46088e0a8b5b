"""An SVM that gives probabilities from two labels a class."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.svm import SVC

from fewlabel.preprocessing.balance import is_imbalanced
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.frozen import frozen

CALIBRATION_FOLDS = 3
CALIBRATION_ROWS = 1000
MIN_TO_CALIBRATE = 6  # given labels a class
MAX_INFERRED = 10_000  # an SVM's fit is at least quadratic in the rows


def fit_temperature(scores: np.ndarray, y: np.ndarray, balanced: bool = False) -> float:
    """Return the T under which softmax(scores / T) best predicts y. If `balanced`, each class counts as the rarest.

    Targets are smoothed as Platt's are, so that a few scores that are all right do not mean certainty.
    """
    n_classes = scores.shape[1]
    sizes = np.bincount(y)[y, None]
    counted = sizes.min() if balanced else sizes
    doubt = 1 / (counted + 2)
    targets = np.where(np.eye(n_classes, dtype=bool)[y], 1 - doubt, doubt / (n_classes - 1)) * (counted / sizes)
    grid = np.geomspace(0.1, 10, 41)
    return float(grid[(targets * log_softmax(scores / grid[:, None, None], axis=2)).sum(axis=(1, 2)).argmax()])


class SoftmaxSVC(RowClassifier):
    """Probabilities are a softmax of the decision values, with a temperature cross-validated on the given labels.

    Parameters
    ----------
    kernel, C, gamma, class_weight
        As scikit-learn's `SVC` takes them.

    Attributes
    ----------
    svc_ : SVC
    temperature_ : float
        1 if a class has too few given labels to fit it.
    """

    def __init__(
        self, kernel: str = "rbf", C: float = 1.0, gamma: float | str = "scale", class_weight: str | None = None
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight

    def check(self) -> None:
        self._fit_svc(np.eye(2), np.arange(2))

    def fit(self, X: ArrayLike, y: ArrayLike, given: np.ndarray | None = None) -> Self:
        """`given` marks the rows whose labels are not inferred; by default all."""
        rows, codes = self._prepare(X, y)
        given = np.ones(len(codes), dtype=bool) if given is None else given
        inferred = np.flatnonzero(~given)
        used = given.copy()
        used[inferred[:: len(inferred) // MAX_INFERRED + 1]] = True
        self.svc_ = self._fit_svc(rows[used], codes[used])
        self.temperature_ = self._temperature(rows[given][:CALIBRATION_ROWS], codes[given][:CALIBRATION_ROWS])
        return self

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return softmax(_scores(self.svc_, X) / self.temperature_, axis=1)

    def _fit_svc(self, X: np.ndarray, y: np.ndarray) -> SVC:
        return SVC(**self.get_params()).fit(X, y)

    def _temperature(self, X: np.ndarray, y: np.ndarray) -> float:
        if np.bincount(y, minlength=len(self.classes_)).min() < MIN_TO_CALIBRATE:
            return 1.0
        folds = np.argsort(np.argsort(y, kind="stable")) % CALIBRATION_FOLDS
        scores = np.empty((len(y), len(self.classes_)))
        for fold in range(CALIBRATION_FOLDS):
            scores[folds == fold] = _scores(self._fit_svc(X[folds != fold], y[folds != fold]), X[folds == fold])
        return fit_temperature(scores, y, balanced=self.class_weight == "balanced" and is_imbalanced(y))


def _scores(svc: SVC, X: np.ndarray) -> np.ndarray:
    quickest: Any = frozen(type(svc).__name__, svc) or svc
    values = quickest.decision_function(X)
    return np.column_stack([-values, values]) if values.ndim == 1 else values
