"""Any regressor as a learner of a number or of survival, and the refusal of methods that need classes."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.continuous import Continuous
from fewlabel.outcomes.hazards import cox_coefficients, had_event, times_of
from fewlabel.outcomes.kinds import CONTINUOUS, stored_outcome
from fewlabel.outcomes.survival import Survival
from fewlabel.parts.base import Part

METHODS = (
    "auto",
    "supervised",
    "all_labels",
    "ad_mil",
    "ssmilvae",
    "ssmilvae_published",
    "contrastive_mil",
    "clam",
    "dsmil",
    "transmil",
    "dtfd",
    "acmil",
)
LEAST_RATE = 1e-3  # of events, relative to the average case's


class Unserved(InputError):
    """A method cannot learn an outcome."""


def unserved(name: str, outcome: Outcome) -> Unserved:
    """Return the error for a method that cannot learn this outcome."""
    if outcome.is_discrete:
        return Unserved(f"{name} cannot predict classes.")
    what = "a number" if outcome.kind == "number" else outcome.kind
    return Unserved(f"{name} needs classes, and the outcome is {what}. These methods work: {some(METHODS, 20)}.")


class ScoreLearner(Part, ABC):
    """Learns one score from rows, for any continuous outcome."""

    outcomes = CONTINUOUS

    @abstractmethod
    def fit(self, X: np.ndarray, y: np.ndarray, outcome: Continuous) -> Self:
        """Fit on labels of which some may be NaN. The outcome has been `fitted_to` them."""

    @abstractmethod
    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return each row's score."""


class Regression(Part):
    """Fit `learner` on rows, and turn what it gives into the outcome's predictions.

    Parameters
    ----------
    learner : estimator
        A `ScoreLearner`, or else one with `fit(X, y)` and `predict(X)`. For a number it gets the labels as they are.
        For survival, one with a Poisson loss gets each case's events over those expected, weighted by the latter, as
        relative risk trees do (LeBlanc and Crowley, 1992). Any other gets the fields `event` and `time`, as
        scikit-survival's take them, and must predict a risk.
    uses_unlabelled : bool
        Whether such a learner of a number also gets the unlabelled rows, with NaN as their label.

    Attributes
    ----------
    learner_ : estimator
    stored_outcome_ : dict
    form_ : {"scores", "labels", "rates", "risks"}
        What the learner gives.
    scale_ : ndarray
        The mean of such risks, and the factor that makes them log hazard ratios.
    """

    outcomes = CONTINUOUS

    def __init__(self, learner: BaseEstimator, uses_unlabelled: bool = False) -> None:
        self.learner = learner
        self.uses_unlabelled = uses_unlabelled

    def check_data(self, examples: Any, outcome: Outcome) -> None:
        """Refuse an estimator that is made for another outcome."""
        name, form = type(self.learner).__name__, self._form(outcome)
        if form != "scores" and (hasattr(self.learner, "predict_proba") or not hasattr(self.learner, "predict")):
            raise unserved(name, outcome)
        if form == "risks" and type(self.learner).__module__.startswith("sklearn.") and name != "Pipeline":
            raise InputError(f"{name} knows no censoring. For survival, give a regressor that has a Poisson loss.")

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit the learner."""
        outcome = self.context.outcome_of(y).fitted_to(y)
        assert isinstance(outcome, Continuous)
        known = outcome.known(y)
        self.form_, self.learner_ = self._form(outcome), self.copy_of(self.learner)
        if self.form_ == "scores":
            self.learner_.fit(X, y, outcome)
        elif self.form_ == "labels":
            self.learner_.fit(*((X, y) if self.uses_unlabelled else (X[known], y[known])))
        elif self.form_ == "rates":
            response = outcome.working_response(y[known])
            self.learner_.fit(X[known], (response.values + 1).clip(0), sample_weight=response.weights)
        else:
            self._fit_risks(X[known], y[known])
        self.stored_outcome_ = outcome.with_training_scores(y[known], self._scores(X[known], outcome)).stored()
        self.history_, self.notes_ = getattr(self.learner_, "history_", None), getattr(self.learner_, "notes_", [])
        return self

    def predictions(self, X: np.ndarray) -> np.ndarray:
        """Return the outcome's predictions for these rows."""
        outcome = stored_outcome(dict(self.stored_outcome_))
        assert isinstance(outcome, Continuous)
        return outcome.from_scores(self._scores(X, outcome))

    def _form(self, outcome: Outcome) -> str:
        if isinstance(self.learner, ScoreLearner):
            return "scores"
        if not isinstance(outcome, Survival):
            return "labels"
        losses = {str(getattr(self.learner, name, "")) for name in ("criterion", "loss", "objective")}
        return "rates" if losses & {"poisson", "count:poisson"} or "Poisson" in type(self.learner).__name__ else "risks"

    def _fit_risks(self, X: np.ndarray, y: np.ndarray) -> None:
        self.learner_.fit(
            X, np.array(list(zip(had_event(y), times_of(y), strict=True)), [("event", bool), ("time", float)])
        )
        risks = self.learner_.predict(X)
        mean, spread = risks.mean(), risks.std() or 1.0
        slope = cox_coefficients(((risks - mean) / spread)[:, None], y, penalty=1.0)[0]
        self.scale_ = np.array([mean, max(slope, LEAST_RATE) / spread])

    def _scores(self, X: np.ndarray, outcome: Continuous) -> np.ndarray:
        if self.form_ == "scores":
            return self.learner_.scores(X)
        predicted = np.asarray(self.learner_.predict(X), dtype=float).reshape(len(X))
        if self.form_ == "labels":
            return outcome.to_scores(predicted[:, None])
        return (
            np.log(predicted + LEAST_RATE) if self.form_ == "rates" else (predicted - self.scale_[0]) * self.scale_[1]
        )
