"""Joining the clinical columns of bags to any method."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.data.folds import assign_folds
from fewlabel.methods.base import Method, Prediction
from fewlabel.outcomes.base import UNLABELED
from fewlabel.preprocessing.encoding import TableEncoder

COLUMN_FOLDS = 10
MIN_PER_CLASS = 2  # labels that each inner fit has
LEAST_GAIN = 1.0  # in held-out log likelihood: what Akaike's criterion asks of one more weight
EVEN_GAIN = 3.0  # at which the columns are as likely to help as not, and get half of their weight
WEIGHT_SPREAD = 1.0  # the prior standard deviation of the logarithm of the method's weight
MAX_COLUMN_WEIGHT = 1.5


class WithClinical(Method):
    """Predict softmax(a log p + b s): p from `method` on the bags, s from a logistic regression on their columns.

    The weights a and b are fitted to held-out predictions of the training labels, with the classes weighing equally.
    Unless the columns predict those labels, and add to what the bags do, the result is exactly that of `method`.
    Where the evidence for that is slight, the weights stay near 1 and 0.

    Parameters
    ----------
    method : Method
        Never sees the columns. It is fitted as `method_`.
    folds : int
        How many more times it is fitted for its held-out predictions, if the columns predict the labels.
    C : float
        The inverse of the regression's penalty.
    floor : float
        The least probability that `method` is taken to give.

    Attributes
    ----------
    weights_ : ndarray or None
        a and b. None if the columns are not used, and then the attributes below are not set.
    encoder_ : TableEncoder
    coefficients_ : ndarray of shape (1 + encoded columns, classes)
        The intercepts come first.
    """

    def __init__(
        self, method: Method, folds: int = 3, C: float = 0.5, floor: float = 1e-4, random_state: int = 0
    ) -> None:
        self.method = method
        self.folds = folds
        self.C = C
        self.floor = floor
        self.random_state = random_state

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        bags, columns = _apart(examples)
        self.method_ = self.copy_of(self.method).fit(bags, y, groups)
        self.adopt(self.method_)
        self.weights_: np.ndarray | None = None
        note = self._join(bags, columns, y, groups)
        self.notes_ = [*self.notes_, note]
        return self

    def infer(self, examples: Examples) -> Prediction:
        bags, columns = _apart(examples)
        prediction = self.method_.infer(bags)
        if self.weights_ is None:
            return prediction
        scores = _scores(self.encoder_.transform(columns), self.coefficients_)
        logits = np.stack([self._logarithm(prediction), scores], axis=-1) @ self.weights_
        return replace(prediction, probabilities=softmax(logits, axis=1))

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        return self.method_.reconstruct(instances)

    def _join(self, bags: Bags, columns: Table, y: np.ndarray, groups: np.ndarray | None) -> str:
        """Fit the columns' part if it earns its place, and return what was decided."""
        known = np.flatnonzero(y != UNLABELED)
        column_folds, bag_folds = (self._folds(y, groups, n) for n in (COLUMN_FOLDS, self.folds))
        if not (_leave_enough(column_folds, y) and _leave_enough(bag_folds, y)):
            return "The clinical columns are not used: the labels are too few to test them."
        labels, encoder = y[known], TableEncoder().fit(columns.take(known), y[known])
        X = encoder.transform(columns.take(known))
        of_columns = np.zeros((len(known), y.max() + 1))
        for held in _each(column_folds[known]):
            of_columns[held] = _scores(X[held], self._regression(X[~held], labels[~held]))
        over_chance = _log_loss(np.zeros_like(of_columns), labels) - _log_loss(of_columns, labels)
        if over_chance < LEAST_GAIN:
            return "The clinical columns are not used: they do not predict the training labels."
        of_bags = np.zeros((len(y), y.max() + 1))
        for held in _each(bag_folds):
            rest, tested = np.flatnonzero(~held), np.flatnonzero(held & (y != UNLABELED))
            fitted = self.copy_of(self.method).fit(bags.take(rest), y[rest], None if groups is None else groups[rest])
            of_bags[tested] = self._logarithm(fitted.infer(bags.take(tested)))
        both = np.stack([of_bags[known], of_columns], axis=-1)  # (labels, classes, 2)
        (_, loss_alone), (weights, loss) = (_best_weights(both, labels, most) for most in (0, MAX_COLUMN_WEIGHT))
        if (over_bags := loss_alone - loss) < LEAST_GAIN:
            return "The clinical columns are not used: they add nothing to the bags."
        belief = expit(min(over_chance, over_bags) - EVEN_GAIN)
        self.weights_ = belief * weights + (1 - belief) * np.array([1.0, 0.0])
        self.encoder_, self.coefficients_ = encoder, self._regression(X, labels)
        return "The clinical columns are used."

    def _folds(self, y: np.ndarray, groups: np.ndarray | None, n_folds: int) -> np.ndarray:
        """Deal the labelled examples alone, so that a method and its twin hold out the same. -1 always trains."""
        known = y != UNLABELED
        numbers = np.full(len(y), -1)
        numbers[known] = assign_folds(y[known], None if groups is None else groups[known], n_folds, self.random_state)
        if groups is None:
            return numbers
        fold_of = dict(zip(groups[known], numbers[known], strict=True))
        return np.array([fold_of.get(group, -1) for group in groups])

    def _regression(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        fitted = LogisticRegression(C=self.C, class_weight="balanced", max_iter=1000).fit(X, y)
        coefficients = np.vstack([fitted.intercept_, fitted.coef_.T])
        return np.hstack([-coefficients, coefficients]) / 2 if len(fitted.classes_) == 2 else coefficients

    def _logarithm(self, prediction: Prediction) -> np.ndarray:
        """The floor is added, not clipped to, so that it keeps the order of the cases below it."""
        return np.log(prediction.probabilities.astype(np.float64) + self.floor)


def _apart(examples: Examples) -> tuple[Bags, Table]:
    assert isinstance(examples, Bags) and examples.clinical is not None
    return replace(examples, clinical=None), examples.clinical


def _each(folds: np.ndarray) -> list[np.ndarray]:
    return [folds == fold for fold in np.unique(folds[folds >= 0])]


def _leave_enough(folds: np.ndarray, y: np.ndarray) -> bool:
    left = (np.bincount(y[~held & (y != UNLABELED)], minlength=y.max() + 1) for held in _each(folds))
    return all(counts.min() >= MIN_PER_CLASS for counts in left)


def _scores(X: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return coefficients[0] + X @ coefficients[1:]


def _log_loss(logits: np.ndarray, y: np.ndarray) -> float:
    """Return the sum over the labels, in which each class weighs the same."""
    return float(-compute_sample_weight("balanced", y) @ log_softmax(logits, axis=1)[np.arange(len(y)), y])


def _best_weights(logits: np.ndarray, y: np.ndarray, most_for_columns: float) -> tuple[np.ndarray, float]:
    """Return the most probable weights of the bags and the columns, and their penalised loss."""

    def weights(point: np.ndarray) -> np.ndarray:
        return np.array([np.exp(point[0]), point[1]])

    def loss(point: np.ndarray) -> float:
        return _log_loss(logits @ weights(point), y) + (point[0] / WEIGHT_SPREAD) ** 2 / 2

    best = minimize(loss, np.zeros(2), bounds=[(-10, 10), (0, most_for_columns)])
    return weights(best.x), float(best.fun)
