"""What more labels would give, and what the earlier rounds of labelling gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri

from fewlabel.stats.answer import Answer
from fewlabel.stats.assessment import Assessment, Estimate
from fewlabel.stats.noise import LEVEL

FACTORS = (1.5, 2.0, 4.0)
BAND = 0.9
# What doubling the labels adds to the log odds of a model's skill, as a mean and an SD over the suite's tables.
USUAL_SLOPE, SLOPE_SD = 0.32, 0.35
SKILLS = (0.15, 0.995)  # beyond which a model gains as at these

_Z_BAND, _Z_INTERVAL = ndtri((1 + BAND) / 2), ndtri(1 - LEVEL / 2)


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
        doublings = np.log2(factor * best.n_labels / best.n_trained)
        gains = _gain(score, best.chance, slopes * doublings)
        ends = np.array([low, high]) + _gain(np.array([low, high]), best.chance, slope * doublings)
        later = score + gains[0]
        below, above = np.hypot((ends - later) * _Z_BAND / _Z_INTERVAL, gains[1:] - gains[0])
        band = Estimate(*np.clip([later, later - below, later + above], 0, 1).tolist())
        gain = Estimate(*_gain(score, best.chance, slopes * np.log2(factor)).tolist())
        steps.append(Step(factor, round(factor * best.n_labels), band, gain))
    return Outlook(answer, steps, earlier, bool(smaller))


def _skill(score: float | np.ndarray, chance: float) -> np.ndarray:
    return np.clip((score - chance) / (1 - chance), *SKILLS)


def _gain(score: float | np.ndarray, chance: float, rise: np.ndarray) -> np.ndarray:
    skill = _skill(score, chance)
    return np.minimum((1 - chance) * (expit(logit(skill) + rise) - skill), 1 - score)


def _slope(curve: Sequence[Assessment], metric: str, chance: float) -> tuple[float, float]:
    """Return the slope and its SD: the usual one, moved towards the curve's own as far as that is sure.

    A slope changes along a curve, so half of the usual variance stays, however sure the past is.
    """
    heights, lows, highs = logit(_skill(np.array([one.estimate(metric) for one in curve]), chance)).T
    weights = np.where(highs > lows, 1 / np.maximum((highs - lows) / (2 * _Z_INTERVAL), 1e-3) ** 2, 1e-9)
    doublings = np.log2([one.n_trained for one in curve])
    doublings -= np.average(doublings, weights=weights)
    half = SLOPE_SD**2 / 2
    precision = 1 / half + weights @ doublings**2
    slope = (USUAL_SLOPE / half + weights @ (doublings * heights)) / precision
    return max(float(slope), 0.0), float(np.sqrt(half + 1 / precision))
