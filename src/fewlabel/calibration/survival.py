"""Making a model's survival curves true, and reading them at the times that a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fewlabel.calibration.base import Calibration, CardSentences
from fewlabel.calibration.continuous import IMPORTANCE, UNFAMILIAR, ScoreRule
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option
from fewlabel.data.dataset import Dataset
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.continuous import as_written, rounded
from fewlabel.outcomes.hazards import cox_coefficients, had_event, share_surviving
from fewlabel.outcomes.survival import Survival
from fewlabel.records.held_out import HeldOut

SLOPE_SPREAD, LEAST_SLOPE = 0.5, 0.05  # of the prior around 1; and the least, which keeps the order of the risks
FEW_EVENTS = 20
UNCALIBRATED = "This model was not cross-validated, so its curves are not calibrated. Refit it for that."


@dataclass(frozen=True)
class SurvivalRule(ScoreRule):
    """Centres and scales the risks, and makes the curves anew from the outcome's hazard. No `slope` leaves both."""

    outcome: Survival
    slope: float | None
    times: tuple[float, ...]
    centre: float = 0.0

    def calibrated(self, predictions: np.ndarray) -> np.ndarray:
        """Return the calibrated risks and curves. A risk's rank among the training cases stays."""
        if self.slope is None:
            return predictions
        risks = self.slope * (predictions[:, 0] - self.centre)
        return np.column_stack([risks, predictions[:, 1], self.outcome.curves(risks)])

    def columns(self, calibrated: np.ndarray) -> dict[str, np.ndarray]:
        """Return the risk, the median time, and the chance to be without the event at each of `times`."""
        chances = {f"survival_{as_written(time)}": self.outcome.survival_at(calibrated, time) for time in self.times}
        return {"risk": calibrated[:, 0], "median_time": self.outcome.median_times(calibrated), **chances}

    def uncertainty_columns(self, calibrated: np.ndarray) -> dict[str, Any]:
        """The chances say how sure it is."""
        return {}

    def summary(self, calibrated: np.ndarray) -> tuple[list[str], str]:
        """Explain the columns, and count the cases in each third of the training cases' risks."""
        sentences = ["A risk is the log hazard ratio to an average training case."]
        if n_blank := int(np.isnan(self.outcome.median_times(calibrated)).sum()):
            sentences.append(
                f"{n_blank:,} have no median time, since it lies beyond {rounded(self.outcome.times[-1])}."
            )
        if not self.times:
            example = Option("times", self.outcome.horizon)
            sentences.append(Message("For the chance to be without the event at a time, add: ", example))
        low, middle, high = np.bincount(self.outcome.risk_groups(calibrated), minlength=3)
        return sentences, f"low risk {low}, middle {middle}, high {high}"

    def on_cohort(self, calibrated: np.ndarray, y: np.ndarray, scores: Mapping[str, str]) -> list[str]:
        """Set the predicted share that survives each of `times` beside the observed one."""
        lines = []
        for time in self.times:
            said, seen = self.outcome.survival_at(calibrated, time).mean(), share_surviving(y, time)
            truth = "No case was followed so long." if np.isnan(seen) else f"By Kaplan-Meier, {seen:.0%} are."
            lines.append(f"It expects {said:.0%} to be without the event at time {as_written(time)}. {truth}")
        return lines


@dataclass(eq=False, repr=False)
class SurvivalCalibration(Calibration):
    """Fits a Cox model to the held-out risks, whose slope and hazard then take the place of the method's own.

    Attributes
    ----------
    slope_ : float or None
    centre_ : float
        The mean of the held-out risks.
    hazards_ : list of float
        The cumulative hazard at the outcome's times, for a risk of 0.
    """

    options = ("times",)
    slope_ = None

    def fit(self, held_out: HeldOut, *_: Any) -> Self:  # type: ignore[override]
        """A case counts once, however many repeats scored it."""
        outcome, risks, y = held_out.outcome, held_out.decided, held_out.y
        assert isinstance(outcome, Survival)
        penalty = len(y) / len(held_out.first_rows) / SLOPE_SPREAD**2
        self.slope_ = max(float(cox_coefficients(risks[:, None], y, penalty, prior=1.0)[0]), LEAST_SLOPE)
        self.centre_ = float(risks.mean())
        self.hazards_ = list(outcome.with_training_scores(y, self.slope_ * (risks - self.centre_)).hazards)
        return self

    def rule(self, outcome: Outcome, times: float | Sequence[float] = ()) -> SurvivalRule:
        """`times` are those at which the curves are read, in the labels' unit."""
        assert isinstance(outcome, Survival)
        asked = _checked_times(times, outcome.times[-1])
        if self.slope_ is None:
            return SurvivalRule(outcome, None, asked, notes=(UNCALIBRATED,))
        return SurvivalRule(replace(outcome, hazards=tuple(self.hazards_)), self.slope_, asked, self.centre_)

    def card_sentences(self, dataset: Dataset) -> CardSentences:
        """Say what the curves mean, and whether the events are few."""
        about = [
            "Its survival curves are calibrated on held-out cases, by a Cox model of their risks.",
            "They assume proportional hazards, and that being censored says nothing of a case's risk.",
        ]
        n_events = np.count_nonzero(had_event(dataset.y))
        cautions = [f"It learnt from only {n_events} events, so its curves are rough."] if n_events < FEW_EVENTS else []
        limit = f"Its curves end at time {rounded(np.nanmax(np.abs(dataset.y)))}, in the labels' unit. {UNFAMILIAR}"
        return CardSentences(
            "Survival curves", about if self.slope_ else [], cautions, [limit], IMPORTANCE.format("risk")
        )


def _checked_times(times: float | Sequence[float], longest: float) -> tuple[float, ...]:
    try:
        asked = tuple(dict.fromkeys(np.atleast_1d(np.asarray(times, dtype=float)).tolist()))
    except (TypeError, ValueError):
        raise InputError(Option("times"), f" takes numbers, in the unit of the labels, and not {times!r}.") from None
    if beyond := [time for time in asked if not 0 <= time <= longest]:
        raise InputError(
            Option("times"),
            f" must lie from 0 to {as_written(longest)}, the longest follow-up in training, "
            f"and {beyond[0]:g} does not.",
        )
    return asked
