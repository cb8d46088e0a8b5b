"""What more labels would give, and what the earlier rounds of labelling gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from fewlabel.stats.answer import Answer
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.learning_curve import SLOPE_SD, USUAL_SLOPE, gain, skill
from fewlabel.stats.noise import NORMAL_CRITICAL_VALUE

FACTORS = (1.5, 2.0, 4.0)
BAND = 0.9
SKILLS = (0.15, 0.995)  # beyond which a model gains as at these

_Z_BAND = ndtri((1 + BAND) / 2)


class Step(NamedTuple):
    factor: float
    n_labels: int
    score: Estimate
    gain: Estimate  # over today's labels. It is surer than the score, whose band holds the doubt about today's.


@dataclass(frozen=True)
class Outlook:
    answer: Answer
    steps: list[Step]
    earlier: list[Answer]  # as they were in the earlier rounds, with ever more labels
    has_own_curve: bool  # the same learner's smaller budgets had a say in the slope

    @property
    def rounds(self) -> list[Answer]:
        return [*self.earlier, self.answer]


def outlook(answer: Answer, smaller: Sequence[Assessment], earlier: list[Answer]) -> Outlook:
    """Extend the answer's score along a logistic curve in the log of the labels, from guessing to perfection."""
    best, (score, low, high) = answer.best, answer.estimate
    slope, doubt = _slope([*smaller, best], answer.metric, best.chance)
    slopes, steps = slope + _Z_BAND * doubt * np.array([0, -1, 1]), []
    for factor in FACTORS:
        gains = gain(score, best.chance, slopes * np.log2(factor), SKILLS)
        ends = np.array([low, high]) + gain(np.array([low, high]), best.chance, slope * np.log2(factor), SKILLS)
        later = score + gains[0]
        below, above = np.hypot((ends - later) * _Z_BAND / NORMAL_CRITICAL_VALUE, gains[1:] - gains[0])
        band = Estimate(*np.clip([later, later - below, later + above], 0, 1).tolist())
        steps.append(Step(factor, round(factor * best.n_labels), band, Estimate(*gains.tolist())))
    return Outlook(answer, steps, earlier, bool(smaller))


def _slope(curve: Sequence[Assessment], metric: str, chance: float) -> tuple[float, float]:
    """Return the slope and its SD: the usual one, moved towards the curve's own as far as that is sure.

    A slope changes along a curve, so half of the usual variance stays, however sure the past is.
    """
    heights, lows, highs = logit(skill(np.array([one.of_these_models(metric) for one in curve]), chance, SKILLS)).T
    weights = np.where(highs > lows, 1 / np.maximum((highs - lows) / (2 * NORMAL_CRITICAL_VALUE), 1e-3) ** 2, 1e-9)
    doublings = np.log2([one.n_trained for one in curve])
    doublings -= np.average(doublings, weights=weights)
    half = SLOPE_SD**2 / 2
    precision = 1 / half + weights @ doublings**2
    slope = (USUAL_SLOPE / half + weights @ (doublings * heights)) / precision
    return max(float(slope), 0.0), float(np.sqrt(half + 1 / precision))
