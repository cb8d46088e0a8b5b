"""The calibration slope: 1 if predictions mean what they say, below 1 if they are too extreme.

It is the coefficient of the held-out predictions in a regression of the labels on them: multinomial logistic on the log
probabilities, linear, or Cox's. Its interval is from the sandwich variance, clustered by subject.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import log_softmax

from fewlabel.outcomes.hazards import RiskSets, cox_coefficients, had_event
from fewlabel.preprocessing.balance import with_prevalence
from fewlabel.records.held_out import HeldOut
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.noise import LEVEL

OWN, CALIBRATED = "method", "calibrated"
NEWTON_STEPS = 50
MAX_SLOPE = 50.0  # beyond which the predictions part the classes so well that no slope is found


class Regression(NamedTuple):
    """A fitted regression whose first coefficient is the slope."""

    slope: float
    gradients: np.ndarray  # (rows, coefficients) of each row's log likelihood
    information: np.ndarray  # (coefficients, coefficients)


def calibration_slopes(assessment: Assessment) -> dict[str, Estimate]:
    """Return the slope of the method's own predictions, and of calibrated ones where there are any.

    A case's calibration is fitted without its subject. On the cases that fitted it, the slope would be near 1 anyway.
    """
    held_out = assessment.held_out
    if not assessment.is_scorable:
        return {}
    name = CALIBRATED if assessment.result.rule else OWN
    if not isinstance(assessment, ClassAssessment):
        return {name: _slope(_cox if assessment.outcome.kind == "survival" else _linear, held_out.decided, held_out)}
    predictions = {name: held_out.predictions}
    if name == OWN:
        predictions[CALIBRATED] = with_prevalence(assessment.calibrator.cross_fitted(), assessment.calibrator.shares)
    return {key: _slope(_logistic, np.log(one.astype(float).clip(1e-12)), held_out) for key, one in predictions.items()}


def _slope(fit: Callable[[np.ndarray, np.ndarray], Regression | None], x: np.ndarray, held_out: HeldOut) -> Estimate:
    subjects = held_out.row_units[0]
    n = subjects.max() + 1
    found = fit(x, held_out.y) if n > 2 and np.ptp(x, axis=0).max() > 1e-9 else None
    if found is None or abs(found.slope) > MAX_SLOPE:
        return Estimate()
    influences = np.bincount(subjects, found.gradients @ np.linalg.pinv(found.information)[0])
    margin = float(stats.t.isf(LEVEL / 2, n - 1) * np.sqrt(n / (n - 1) * influences @ influences))
    return Estimate(found.slope, found.slope - margin, found.slope + margin)


def _linear(x: np.ndarray, y: np.ndarray) -> Regression:
    design = np.column_stack([x - x.mean(), np.ones(len(x))])
    coefficients = np.linalg.lstsq(design, y)[0]
    return Regression(float(coefficients[0]), design * (y - design @ coefficients)[:, None], design.T @ design)


def _cox(x: np.ndarray, y: np.ndarray) -> Regression:
    x, sets, events = x - x.mean(), RiskSets(y), had_event(y)
    slope = float(cox_coefficients(x[:, None], y, penalty=0.0)[0])
    ratios = np.exp(slope * x - (slope * x).max()).clip(1e-200)
    totals = sets.sums(ratios)
    means, squares = sets.sums(ratios * x) / totals, sets.sums(ratios * x**2) / totals
    steps = sets.n_events / totals
    hazard, of_means = (np.r_[0, np.cumsum(one)][sets.n_passed] for one in (steps, steps * means))
    gradients = events * (x - np.r_[0, means][sets.n_passed]) - ratios * (x * hazard - of_means)
    return Regression(slope, gradients[:, None], np.array([[sets.n_events @ (squares - means**2)]]))


def _logistic(logs: np.ndarray, y: np.ndarray) -> Regression | None:
    """Fit one slope, and an intercept for each class but the first. Return None if Newton's method finds no end."""
    truth, coefficients = np.eye(logs.shape[1])[y], np.zeros(logs.shape[1])
    for _ in range(NEWTON_STEPS):
        fitted = np.exp(log_softmax(coefficients[0] * logs + np.r_[0, coefficients[1:]], axis=1))
        centred = logs - (fitted * logs).sum(axis=1, keepdims=True)
        gradients = np.column_stack([(truth * centred).sum(axis=1), (truth - fitted)[:, 1:]])
        information = np.diag(fitted.sum(axis=0)) - fitted.T @ fitted
        information[0] = information[:, 0] = (fitted * centred).sum(axis=0)
        information[0, 0] = (fitted * centred**2).sum()
        step = np.linalg.lstsq(information, gradients.sum(axis=0))[0]
        if np.abs(step).max() < 1e-8:
            is_separated = (fitted * truth).sum(axis=1).min() > 1 - 1e-6
            return None if is_separated else Regression(float(coefficients[0]), gradients, information)
        coefficients += step / max(1.0, np.abs(step).max())
    return None
