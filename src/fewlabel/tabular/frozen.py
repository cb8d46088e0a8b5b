"""Fitted scikit-learn classifiers as plain arrays, which predict the same under every version of scikit-learn.

`frozen` is the only step that reads private attributes of scikit-learn, and it tests its copy against the original.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.core.distances import squared_distances
from fewlabel.parts.base import Part
from fewlabel.tabular.forest import FrozenBoosting, FrozenForest
from fewlabel.tabular.logits import from_logits

CHUNK_VALUES = 2**20  # kernel values that are held at once
TEST_ROWS = 16  # on which a copy must agree with the original
KERNELS = ("linear", "poly", "rbf", "sigmoid")
FORESTS = ("ExtraTreesClassifier", "RandomForestClassifier", "ExtraTreesRegressor", "RandomForestRegressor")
ALWAYS_FROZEN = ("LogisticRegression", *FORESTS)


@dataclass(eq=False, repr=False)
class FrozenLogistic(Part):
    """What a `LogisticRegression` predicts with. Two classes have one row of weights."""

    weights: np.ndarray
    intercepts: np.ndarray

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return each row's probabilities, as (rows, classes)."""
        return from_logits(X @ self.weights.T + self.intercepts)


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
    def of(cls, svc: Any, gamma: float, class_sizes: np.ndarray) -> Self:
        """Copy a fitted `SVC`, given the number that its `gamma` stood for and its `n_support_`."""
        kernel = svc.kernel, float(gamma), svc.degree, svc.coef0
        return cls(*kernel, svc.support_vectors_, class_sizes, svc.dual_coef_, svc.intercept_)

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
        sums = np.stack([values @ duals.T for values, duals in blocks], axis=1)  # (rows, class, other class)
        first, second = np.triu_indices(n_classes, 1)
        for_first = sums[:, first, second - 1] + sums[:, second, first] + self.intercepts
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
    """Return the arrays that stand for a fitted scikit-learn classifier, or None if it must be kept as it is.

    That is so for other classifiers, and if a version of scikit-learn keeps its state in another form than the one
    that is expected. `fitted` may also be just the attributes that a file holds, which cannot be tested.
    """
    if not isinstance(fitted, BaseEstimator):
        return _copy(class_name, fitted)
    try:
        copy = _copy(class_name, fitted)
        return copy if copy and _predicts_alike(copy, fitted) else None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _copy(class_name: str, fitted: Any) -> Part | None:
    if class_name == "LogisticRegression":
        return FrozenLogistic(fitted.coef_, fitted.intercept_)
    if class_name == "SVC" and fitted.kernel in KERNELS and getattr(fitted, "probability", None) is not True:
        return FrozenSVC.of(fitted, fitted._gamma, fitted._n_support)  # as models of format 1 hold them
    if class_name in FORESTS and getattr(fitted, "categorical_features", None) is None:
        return FrozenForest.of(fitted)
    if class_name.startswith("HistGradientBoosting") and fitted.is_categorical_ is None:
        return FrozenBoosting.of(fitted)
    return None


def _predicts_alike(copy: Any, fitted: Any) -> bool:
    if isinstance(copy, FrozenSVC):
        rows = copy.vectors[:TEST_ROWS]
        return np.allclose(copy.decision_function(rows), fitted.decision_function(rows), atol=1e-6)
    rows = np.random.default_rng(0).normal(size=(TEST_ROWS, fitted.n_features_in_))  # classifiers get standardised rows
    if not hasattr(fitted, "classes_"):
        return np.allclose(copy.predict(rows), fitted.predict(rows))
    return np.allclose(copy.predict_proba(rows), fitted.predict_proba(rows), atol=1e-6)
