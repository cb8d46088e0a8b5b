"""How a score grows with the labels: along a logistic curve in their logarithm, from guessing to perfection."""

import numpy as np
from scipy.special import expit, logit

from fewlabel.outcomes.metrics import Baseline, Metric
from fewlabel.stats.noise import NORMAL_CRITICAL_VALUE

# What doubling the labels adds to the log odds of a model's skill, as a mean and an SD over the suite's tables.
USUAL_SLOPE, SLOPE_SD = 0.32, 0.35
USUAL_LABELS = 20  # of a stratum, at which that holds
FLATTENING = 0.25  # the slope falls with this power of the labels
RELATIVE_SD = 0.8  # of the slope, between tables and learners

Limits = tuple[float, float]


def skill(score: float | np.ndarray, metric: Metric, chance: float, limits: Limits = (0, 1)) -> np.ndarray:
    """Return how far a score has come from guessing, at 0, to perfection, at 1."""
    return np.clip((score - chance) / (metric.best - chance), *limits)


def gain(
    score: float | np.ndarray, metric: Metric, chance: float, rise: float | np.ndarray, limits: Limits = (0, 1)
) -> np.ndarray:
    """Return what is added to a score if the log odds of its skill rise. Beyond the `limits` it gains as at them."""
    before = skill(score, metric, chance, limits)
    change = (metric.best - chance) * (expit(logit(before) + rise) - before)
    return np.clip(change, metric.low - score, metric.high - score)


def rise_to_all_labels(baseline: Baseline, n_trained: float, n_labels: int, n_strata: int) -> np.ndarray:
    """Return the rise from a fold's labels to all, and the ends of its 95% interval."""
    if not 0 < n_trained < n_labels:
        return np.zeros(3)
    of_a_stratum = np.sqrt(n_trained * n_labels) / n_strata
    slopes = USUAL_SLOPE * baseline.slope * (1 + RELATIVE_SD * NORMAL_CRITICAL_VALUE * np.array([0, -1, 1]))
    return slopes * (of_a_stratum / USUAL_LABELS) ** -FLATTENING * np.log2(n_labels / n_trained)
