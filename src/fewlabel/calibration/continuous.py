"""What the rules of a number and of survival share."""

from dataclasses import dataclass

import numpy as np

from fewlabel.calibration.base import Rule
from fewlabel.outcomes.continuous import Continuous

IMPORTANCE = (
    "It is the mean change of the {} when the column is shuffled among training cases. That shows what the model "
    "uses, and not what causes the outcome. Columns that say the same thing share their importance."
)
UNFAMILIAR = "Do not rely on a case that is marked unfamiliar."


@dataclass(frozen=True)
class ScoreRule(Rule):
    """A rule for an outcome of which each case gets one score."""

    outcome: Continuous

    def decide(self, calibrated: np.ndarray) -> np.ndarray:
        """Return the predicted number, or the risk."""
        return self.outcome.decide(calibrated)

    def confidence(self, calibrated: np.ndarray, y: np.ndarray) -> np.ndarray:
        """No single value has a probability."""
        return np.full(len(y), np.nan)

    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return how far each score has moved."""
        scores = self.outcome.to_scores(after.reshape(-1, after.shape[-1])).reshape(after.shape[:-1])
        return np.abs(scores - self.outcome.to_scores(before))
