"""Joining columns to any method: the clinical columns of bags, or those beside free text."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight

from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.data.folds import inner_folds
from fewlabel.methods.base import Method, Prediction, held_out_prediction
from fewlabel.preprocessing.encoding import TableEncoder

COLUMN_FOLDS = 10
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
        a and b. None if the columns are not used.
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
        """Fit the method on the bags, test whether the columns add to it, and say so in `notes_`."""
        bags, columns = apart(examples)
        self.method_ = self.copy_of(self.method).fit(bags, y, groups)
        self.adopt(self.method_)
        self.weights_: np.ndarray | None = None
        note = self._join(bags, columns, y, groups)
        self.notes_ = [*self.notes_, note]
        return self

    def infer(self, examples: Examples) -> Prediction:
        """Return the method's prediction, joined with that of the columns if they are used."""
        bags, columns = apart(examples)
        prediction = self.method_.infer(bags)
        if not hasattr(self, "encoder_"):  # older models kept no regression that they did not use
            return prediction
        scores = _scores(self.encoder_.transform(columns), self.coefficients_)
        prediction = replace(prediction, of_columns=softmax(scores, axis=1))
        if self.weights_ is None:
            return prediction
        logits = np.stack([self._logarithm(prediction), scores], axis=-1) @ self.weights_
        return replace(prediction, probabilities=softmax(logits, axis=1))

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return the method's redrawn images, if it has a decoder."""
        return self.method_.reconstruct(instances)

    def _join(self, bags: Examples, columns: Table, y: np.ndarray, groups: np.ndarray | None) -> str:
        """Fit the weights and the regression if the columns help, and return a note that says whether they do."""
        outcome = self.context.outcome_of(y)
        known = np.flatnonzero(outcome.known(y))
        labels = y[known]
        self.encoder_ = TableEncoder().fit(columns.take(known), labels)
        X = self.encoder_.transform(columns.take(known))
        self.coefficients_ = self._regression(X, labels)

        column_folds = inner_folds(outcome.strata(y), groups, COLUMN_FOLDS, self.random_state)
        bag_folds = inner_folds(outcome.strata(y), groups, self.folds, self.random_state)
        if not all(outcome.can_train_on(y[fold.train]) for fold in column_folds + bag_folds):
            return f"{columns_are(bags)} not used: the labels are too few to test them."

        of_columns = np.zeros((len(known), outcome.n_outputs))
        for fold in column_folds:
            held = np.isin(known, fold.test)
            of_columns[held] = _scores(X[held], self._regression(X[~held], labels[~held]))
        over_chance = _log_loss(np.zeros_like(of_columns), labels) - _log_loss(of_columns, labels)
        if over_chance < LEAST_GAIN:
            return f"{columns_are(bags)} not used: they do not predict the training labels."

        of_bags = np.zeros((len(y), outcome.n_outputs))
        for fold in bag_folds:
            of_bags[fold.test] = self._logarithm(held_out_prediction(self.copy_of(self.method), bags, y, groups, fold))
        both = np.stack([of_bags[known], of_columns], axis=-1)  # (labels, classes, 2)
        _, loss_alone = _best_weights(both, labels, most_for_columns=0)
        weights, loss = _best_weights(both, labels, MAX_COLUMN_WEIGHT)
        over_bags = loss_alone - loss
        if over_bags < LEAST_GAIN:
            return (
                f"{columns_are(bags)} not used: they add nothing to the {'bags' if isinstance(bags, Bags) else 'text'}."
            )

        belief = expit(min(over_chance, over_bags) - EVEN_GAIN)
        self.weights_ = belief * weights + (1 - belief) * np.array([1.0, 0.0])
        return f"{columns_are(bags)} used."

    def _regression(self, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        fitted = LogisticRegression(C=self.C, class_weight="balanced", max_iter=1000).fit(X, y)
        coefficients = np.vstack([fitted.intercept_, fitted.coef_.T])
        return np.hstack([-coefficients, coefficients]) / 2 if len(fitted.classes_) == 2 else coefficients

    def _logarithm(self, prediction: Prediction) -> np.ndarray:
        """Return the log-probabilities. `floor` is added and not clipped to, which keeps the order of tiny ones."""
        return np.log(prediction.probabilities.astype(np.float64) + self.floor)


def has_columns(examples: Examples) -> bool:
    """Tell whether these are bags with clinical columns, or texts beside other columns."""
    if isinstance(examples, Bags):
        return examples.clinical is not None
    return bool(examples.texts) and examples.beside_texts is not None


def apart(examples: Examples) -> tuple[Examples, Table]:
    """Return the bags or the texts, and the columns beside them."""
    if isinstance(examples, Bags):
        assert examples.clinical is not None
        return replace(examples, clinical=None), examples.clinical
    assert examples.beside_texts is not None
    return Table(examples.frame[list(examples.texts)], examples.texts), examples.beside_texts


def columns_are(examples: Examples) -> str:
    """Return the start of a note on the columns beside these bags or texts."""
    return "The clinical columns are" if isinstance(examples, Bags) else "The other columns are"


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
