"""Conformal intervals around a predicted number."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewlabel.calibration.base import Calibration, CardSentences
from fewlabel.calibration.continuous import IMPORTANCE, UNFAMILIAR, ScoreRule
from fewlabel.data.dataset import Dataset
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.continuous import Continuous, rounded
from fewlabel.records.held_out import HeldOut

COVERAGE = 0.9
NO_INTERVALS = "This model has no intervals, which need cross-validation on at least 9 labelled subjects."


def conformal_margin(held_out: HeldOut, coverage: float = COVERAGE) -> float:
    """Return the error that a new case stays within so often, or NaN if the subjects are too few to tell.

    Of n subjects' held-out errors, that is the one at rank ⌈coverage (n + 1)⌉. A subject's rows share its weight.
    """
    errors, subjects = np.abs(held_out.decided - held_out.y), held_out.row_units[0]
    n_subjects = subjects.max() + 1
    if (rank := math.ceil(round(coverage * (n_subjects + 1), 9))) > n_subjects:
        return np.nan
    weights = 1 / np.bincount(subjects)[subjects]
    return float(np.quantile(errors, rank / n_subjects - 1e-12, weights=weights, method="inverted_cdf"))


@dataclass(frozen=True)
class NumberRule(ScoreRule):
    """Gives each predicted number an interval of one width."""

    margin: float
    coverage: float
    least: float  # that a value can be

    def calibrated(self, predictions: np.ndarray) -> np.ndarray:
        """Return the method's predictions, with none below the least value."""
        return predictions.clip(self.least)

    def uncertainty_columns(self, calibrated: np.ndarray) -> dict[str, Any]:
        """Return the ends of each interval."""
        return {"low": (calibrated[:, 0] - self.margin).clip(self.least), "high": calibrated[:, 0] + self.margin}

    def summary(self, calibrated: np.ndarray) -> tuple[list[str], str]:
        """Say how wide the intervals are, and give the range of the predictions."""
        sure = f"Each {self.coverage:.0%} interval reaches {rounded(self.margin, 3)} to either side."
        low, high = rounded(calibrated.min()), rounded(calibrated.max())
        return [] if np.isnan(self.margin) else [sure], f"{len(calibrated):,} from {low} to {high}"

    def on_cohort(self, calibrated: np.ndarray, y: np.ndarray, scores: Mapping[str, str]) -> list[str]:
        """Say how often the intervals hold, and whether the predictions lie too high or too low."""
        errors = calibrated[:, 0] - y
        side = "high" if errors.mean() > 0 else "low"
        lines = [f"On average, the predictions are {rounded(abs(errors.mean()), 2)} too {side}."]
        if not np.isnan(self.margin):
            held = np.mean(np.abs(errors) <= self.margin)
            is_short = held < self.coverage - 2 * np.sqrt(self.coverage * (1 - self.coverage) / len(y))
            ending = ", so they are too narrow here" if is_short else ""
            lines.append(f"The {self.coverage:.0%} intervals hold the true value in {held:.0%} of these cases{ending}.")
        return lines


@dataclass(eq=False, repr=False)
class NumberCalibration(Calibration):
    """Finds how far a prediction may lie from the truth.

    Parameters
    ----------
    coverage : float
        How often an interval holds the true value.
    """

    coverage: float = COVERAGE
    margin_ = np.nan
    least_ = -np.inf

    def fit(self, held_out: HeldOut, *_: Any) -> Self:  # type: ignore[override]
        """Take the margin from the held-out errors. If no label is negative, neither will a prediction be."""
        self.least_ = 0.0 if held_out.y.min() >= 0 else -np.inf
        self.margin_ = conformal_margin(held_out, self.coverage)
        return self

    def rule(self, outcome: Outcome) -> NumberRule:
        """Return how to treat the method's predictions."""
        assert isinstance(outcome, Continuous)
        notes = (NO_INTERVALS,) if np.isnan(self.margin_) else ()
        return NumberRule(outcome, self.margin_, self.coverage, self.least_, notes=notes)

    def card_sentences(self, dataset: Dataset) -> CardSentences:
        """Say what the intervals mean, and in what range the labels lay."""
        about = [
            f"An interval reaches {rounded(self.margin_, 3)} to either side, and holds the true value in "
            f"{self.coverage:.0%} of cases like these.",
            "That is an average over all cases. Intervals hold less often for the highest and the lowest values.",
        ]
        low, high = rounded(np.nanmin(dataset.y)), rounded(np.nanmax(dataset.y))
        limit = f"Its labels ran from {low} to {high}, and it knows nothing of values beyond. {UNFAMILIAR}"
        importance = IMPORTANCE.format("prediction, in standard deviations of the labels,")
        return CardSentences("Intervals", [NO_INTERVALS] if np.isnan(self.margin_) else about, [], [limit], importance)
