"""What more labels would give, and what the earlier rounds of labelling gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logit, ndtri

from fewlabel.outcomes.metrics import Metric
from fewlabel.stats.answer import Answer
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.learning_curve import SLOPE_SD, USUAL_SLOPE, gain, skill
from fewlabel.stats.noise import NORMAL_CRITICAL_VALUE

FACTORS = (1.5, 2.0, 4.0)
BAND = 0.9
SKILLS = (0.15, 0.995)  # beyond which a model gains as at these

_Z_BAND = ndtri((1 + BAND) / 2)


class Projection(NamedTuple):
    """The score that is expected with `factor` times the labels."""

    factor: float
    n_labels: int
    score: Estimate
    gain: Estimate  # over today's labels. It is surer than the score, whose band holds the doubt about today's.


@dataclass(frozen=True)
class Forecast:
    """An answer, with what more labels would give and what fewer gave."""

    answer: Answer
    steps: list[Projection]
    earlier: list[Answer]  # as they were in the earlier rounds, with ever more labels
    has_own_curve: bool  # the same learner's smaller budgets had a say in the slope

    @property
    def rounds(self) -> list[Answer]:
        """The answer of each round of labelling so far."""
        return [*self.earlier, self.answer]


def forecast_of(answer: Answer, chance: float, smaller: Sequence[Assessment], earlier: list[Answer]) -> Forecast:
    """Extend the answer's score along a logistic curve in the log of the labels, from guessing to perfection."""
    best, (score, *interval) = answer.best, answer.estimate
    metric = best.metric(answer.metric)
    slope, slope_sd = _slope([*smaller, best], metric, chance, best.outcome.curve_slope * USUAL_SLOPE)
    slopes = (slope + _Z_BAND * slope_sd * np.array([0, -1, 1])).clip(0)  # at worst, more labels add nothing
    steps = []
    for factor in FACTORS:
        usual, *extremes = gain(score, metric, chance, slopes * np.log2(factor), SKILLS)
        least, most = np.sort(extremes)
        later = score + usual
        ends = interval + gain(np.array(interval), metric, chance, slope * np.log2(factor), SKILLS)
        below, above = np.hypot((ends - later) * _Z_BAND / NORMAL_CRITICAL_VALUE, [least - usual, most - usual])
        band = Estimate(*metric.clip([later, max(later - below, interval[0]), later + above]).tolist())
        change = Estimate(float(usual), float(least), float(most))
        steps.append(Projection(factor, round(factor * best.n_labels), band, change))
    return Forecast(answer, steps, earlier, bool(smaller))


def _slope(curve: Sequence[Assessment], metric: Metric, chance: float, usual: float) -> tuple[float, float]:
    """Return the slope and its SD: the usual one, moved towards the curve's own as far as that is sure.

    A slope changes along a curve, so half of the usual variance stays, however sure the past is.
    """
    estimates = np.array([one.of_these_models(metric.key) for one in curve])
    heights, lows, highs = logit(skill(estimates, metric, chance, SKILLS)).T
    errors = np.abs(highs - lows) / (2 * NORMAL_CRITICAL_VALUE)
    weights = np.where(errors > 0, 1 / np.maximum(errors, 1e-3) ** 2, 1e-9)
    doublings = np.log2([one.n_trained for one in curve])
    doublings -= np.average(doublings, weights=weights)
    half = SLOPE_SD**2 / 2
    precision = 1 / half + weights @ doublings**2
    slope = (usual / half + weights @ (doublings * heights)) / precision
    return max(float(slope), 0.0), float(np.sqrt(half + 1 / precision))
