"""Fitted scikit-learn classifiers as plain arrays, which predict the same under every version of scikit-learn."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax

from fewlabel.core.distances import squared_distances
from fewlabel.parts.base import Part

CHUNK_VALUES = 2**20  # kernel values that are held at once
KERNELS = ("linear", "poly", "rbf", "sigmoid")
FORESTS = ("ExtraTreesClassifier", "RandomForestClassifier")
ALWAYS_FROZEN = ("LogisticRegression", *FORESTS)


@dataclass(eq=False, repr=False)
class FrozenLogistic(Part):
    """What a `LogisticRegression` predicts with. Two classes have one row of weights."""

    weights: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def of(cls, fitted: Any) -> Self:
        return cls(fitted.coef_, fitted.intercept_)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        logits = X @ self.weights.T + self.intercepts
        return expit(np.hstack([-logits, logits])) if len(self.weights) == 1 else softmax(logits, axis=1)


@dataclass(eq=False, repr=False)
class FrozenSVC(Part):
    """What an `SVC` decides with: a machine for each pair of classes, in libsvm's layout."""

    kernel: str
    gamma: float
    degree: int
    coef0: float
    vectors: np.ndarray  # (n_vectors, n_features), class by class
    class_sizes: np.ndarray  # how many of the vectors each class has
    duals: np.ndarray  # (n_classes - 1, n_vectors): each vector's weight against each of the other classes
    intercepts: np.ndarray  # (n_pairs,)

    @classmethod
    def of(cls, fitted: Any) -> Self:
        kernel = fitted.kernel, float(fitted._gamma), fitted.degree, fitted.coef0
        return cls(*kernel, fitted.support_vectors_, fitted._n_support, fitted.dual_coef_, fitted.intercept_)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return a value for each row, or of more than two classes each class's votes, with ties broken by margin."""
        width = max(len(self.vectors), len(self.class_sizes) ** 2)
        return np.concatenate([self._decide(rows) for rows in np.array_split(X, len(X) * width // CHUNK_VALUES + 1)])

    def _decide(self, X: np.ndarray) -> np.ndarray:
        K, n_classes = self._kernel(X), len(self.class_sizes)
        if n_classes == 2:
            return K @ self.duals[0] + self.intercepts[0]
        ends = np.cumsum(self.class_sizes)[:-1]
        blocks = zip(np.split(K, ends, axis=1), np.split(self.duals, ends, axis=1), strict=True)
        pulls = np.stack([values @ duals.T for values, duals in blocks], axis=1)  # (rows, class, other class)
        first, second = np.triu_indices(n_classes, 1)
        for_first = pulls[:, first, second - 1] + pulls[:, second, first] + self.intercepts
        margins, wins = np.zeros((2, len(X), n_classes, n_classes))
        margins[:, first, second], margins[:, second, first] = for_first, -for_first
        wins[:, first, second], wins[:, second, first] = for_first >= 0, for_first < 0
        margin = margins.sum(axis=2)
        return wins.sum(axis=2) + margin / (3 * (np.abs(margin) + 1))

    def _kernel(self, X: np.ndarray) -> np.ndarray:
        if self.kernel == "rbf":
            return np.exp(-self.gamma * squared_distances(X, self.vectors))
        products = X @ self.vectors.T
        if self.kernel == "linear":
            return products
        shifted = self.gamma * products + self.coef0
        return shifted**self.degree if self.kernel == "poly" else np.tanh(shifted)


def frozen(class_name: str, fitted: Any) -> Part | None:
    """Return the arrays that stand for a scikit-learn classifier of this name, or None if there are none.

    Only the attributes of `fitted` are read.
    """
    if class_name == "LogisticRegression":
        return FrozenLogistic.of(fitted)
    if class_name == "SVC" and fitted.kernel in KERNELS and getattr(fitted, "probability", None) is not True:
        return FrozenSVC.of(fitted)
    if class_name in FORESTS and getattr(fitted, "categorical_features", None) is None:
        from fewlabel.tabular.forest import FrozenForest  # which imports numba

        return FrozenForest.of(fitted)
    if class_name == "HistGradientBoostingClassifier" and fitted.is_categorical_ is None:
        from fewlabel.tabular.forest import FrozenBoosting

        return FrozenBoosting.of(fitted)
    return None
