"""An SVM that gives probabilities from two labels a class."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.svm import SVC

from fewlabel.preprocessing.balance import is_imbalanced
from fewlabel.tabular.base import RowClassifier
from fewlabel.tabular.frozen import KERNELS, FrozenSVC
from fewlabel.tabular.logits import fit_temperature

CALIBRATION_FOLDS = 3
CALIBRATION_ROWS = 1000
MIN_TO_CALIBRATE = 6  # given labels a class
MAX_INFERRED = 10_000  # an SVM's fit is at least quadratic in the rows


@dataclass(eq=False, repr=False)
class SoftmaxSVC(RowClassifier):
    """Probabilities are a softmax of the decision values, with a temperature cross-validated on the given labels.

    Parameters
    ----------
    kernel, C, gamma, class_weight
        As scikit-learn's `SVC` takes them.

    Attributes
    ----------
    svc_ : FrozenSVC
        Or the `SVC` itself, if the kernel is a function.
    temperature_ : float
        1 if a class has too few given labels to fit it.
    """

    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | str = "scale"
    class_weight: str | None = None

    def check(self) -> None:
        """Have scikit-learn refuse a setting that it cannot use, by a fit on two rows."""
        self._fit_svc(np.eye(2), np.arange(2))

    def fit(self, X: ArrayLike, y: ArrayLike, given: np.ndarray | None = None) -> Self:
        """Fit the SVM and its temperature. `given` marks the rows whose labels are not inferred: by default all."""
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

    def _fit_svc(self, X: np.ndarray, y: np.ndarray) -> FrozenSVC | SVC:
        gamma = _gamma_as_number(self.gamma, X)
        svc = SVC(**self.get_params() | {"gamma": gamma}).fit(X, y)
        return FrozenSVC.of(svc, gamma, svc.n_support_) if self.kernel in KERNELS else svc

    def _temperature(self, X: np.ndarray, y: np.ndarray) -> float:
        if np.bincount(y, minlength=len(self.classes_)).min() < MIN_TO_CALIBRATE:
            return 1.0
        folds = np.argsort(np.argsort(y, kind="stable")) % CALIBRATION_FOLDS
        scores = np.empty((len(y), len(self.classes_)))
        for fold in range(CALIBRATION_FOLDS):
            scores[folds == fold] = _scores(self._fit_svc(X[folds != fold], y[folds != fold]), X[folds == fold])
        return fit_temperature(scores, y, balanced=self.class_weight == "balanced" and is_imbalanced(y))


def _gamma_as_number(gamma: Any, X: np.ndarray) -> float:
    """Resolve "scale" and "auto" as `SVC` does, which keeps the result private. It checks any other value."""
    if gamma == "scale":
        variance = np.ascontiguousarray(X).var()
        return 1.0 / (X.shape[1] * variance) if variance else 1.0
    return 1.0 / X.shape[1] if gamma == "auto" else gamma


def _scores(svc: FrozenSVC | SVC, X: np.ndarray) -> np.ndarray:
    values = svc.decision_function(X)
    return np.column_stack([-values, values]) if values.ndim == 1 else values
