"""Joining columns to any method of a number or of survival."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import nnls

from fewlabel.data.examples import Examples
from fewlabel.data.folds import inner_folds
from fewlabel.methods.base import Method, Prediction, held_out_prediction
from fewlabel.methods.clinical import apart, columns_are
from fewlabel.methods.continuous import Regression, ScoreLearner
from fewlabel.methods.rows import RowLearning
from fewlabel.outcomes.continuous import Continuous
from fewlabel.outcomes.kinds import CONTINUOUS, stored_outcome

USUAL_WEIGHT, WEIGHT_SPREAD = 0.7, 0.4  # the prior of each weight. Two scores that overlap add up to too much at 1.


@dataclass(eq=False, repr=False)
class ScoresWithClinical(Method):
    """Predict from a s + b t: s is the score of `method` on the bags or texts, and t that of `learner` on the columns.

    The weights a and b are at least 0, and are fitted to held-out scores of the training labels.

    Parameters
    ----------
    method : Method
        Never sees the columns. It is fitted as `method_`.
    learner : ScoreLearner
        It is fitted in `columns_`.
    folds : int
        How many more times both are fitted, for their held-out scores.
    random_state : int
    """

    outcomes = CONTINUOUS

    method: Method
    learner: ScoreLearner
    folds: int = 3
    random_state: int = 0

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Fit both, weigh them, and say in `notes_` whether the columns count."""
        outcome = self.context.outcome_of(y).fitted_to(y)
        assert isinstance(outcome, Continuous)
        sides, methods = apart(examples), (self.method, RowLearning(Regression(self.learner)))
        self.method_, self.columns_ = (
            self.copy_of(one).fit(side, y, groups) for one, side in zip(methods, sides, strict=True)
        )
        self.adopt(self.method_)
        self.weights_, known = np.full(2, USUAL_WEIGHT), np.flatnonzero(outcome.known(y))
        folds = inner_folds(outcome.strata(y), groups, self.folds, self.random_state)
        if all(outcome.can_train_on(y[fold.train]) for fold in folds):
            held_out = np.zeros((len(y), 2))
            for at, (method, side) in enumerate(zip(methods, sides, strict=True)):
                for fold in folds:
                    prediction = held_out_prediction(self.copy_of(method), side, y, groups, fold)
                    held_out[fold.test, at] = outcome.to_scores(prediction.values)
            self.weights_ = _weights(held_out[known], y[known], outcome)
        scores = self._joined(examples.take(known), outcome)[0]
        self.stored_outcome_ = outcome.with_training_scores(y[known], scores).stored()
        use = "used" if self.weights_[1] else "not used: they add nothing"
        self.notes_ = [*self.notes_, f"{columns_are(examples)} {use}."]
        return self

    def infer(self, examples: Examples) -> Prediction:
        """Return the joint prediction, with the method's attention."""
        outcome = stored_outcome(dict(self.stored_outcome_))
        assert isinstance(outcome, Continuous)
        scores, prediction = self._joined(examples, outcome)
        return replace(prediction, probabilities=outcome.from_scores(scores))

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return the method's redrawn images, if it has a decoder."""
        return self.method_.reconstruct(instances)

    def _joined(self, examples: Examples, outcome: Continuous) -> tuple[np.ndarray, Prediction]:
        bags, columns = apart(examples)
        prediction, of_columns = self.method_.infer(bags), self.columns_.infer(columns).values
        scores = np.column_stack([outcome.to_scores(prediction.values), outcome.to_scores(of_columns)])
        return scores @ self.weights_, replace(prediction, of_columns=of_columns)


def _weights(scores: np.ndarray, y: np.ndarray, outcome: Continuous) -> np.ndarray:
    """Return the most probable weights, by least squares on the working response with a normal prior."""
    values, weights = outcome.working_response(y)
    roots = np.sqrt(weights)
    design = (scores - np.average(scores, axis=0, weights=weights)) * roots[:, None]
    noise = 1.0 if outcome.has_known_noise else nnls(design, values * roots)[1] / np.sqrt(len(y))
    prior = noise / WEIGHT_SPREAD * np.eye(2)
    return nnls(np.vstack([design, prior]), np.r_[values * roots, prior @ np.full(2, USUAL_WEIGHT)])[0]
