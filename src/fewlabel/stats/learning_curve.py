"""How a score grows with the labels: along a logistic curve in their logarithm, from guessing to perfection."""

import numpy as np
from scipy.special import expit, logit

from fewlabel.stats.noise import NORMAL_CRITICAL_VALUE

# What doubling the labels adds to the log odds of a model's skill, as a mean and an SD over the suite's tables.
USUAL_SLOPE, SLOPE_SD = 0.32, 0.35
USUAL_LABELS = 20  # of a class, at which that holds
FLATTENING = 0.25  # the slope falls with this power of the labels
OF_AUC = 1.25  # the slope of an AUC over that of the balanced accuracy, as for normal classes at an AUC of 0.8
RELATIVE_SD = 0.8  # of the slope, between tables and learners


def skill(score: float | np.ndarray, chance: float, limits: tuple[float, float] = (0, 1)) -> np.ndarray:
    """Return how far a score has come from guessing, at 0, to perfection, at 1."""
    return np.clip((score - chance) / (1 - chance), *limits)


def gain(
    score: float | np.ndarray, chance: float, rise: float | np.ndarray, limits: tuple[float, float] = (0, 1)
) -> np.ndarray:
    """Return what a score gains if the log odds of its skill rise. Beyond the `limits` of skill it gains as at them."""
    before = skill(score, chance, limits)
    return np.minimum((1 - chance) * (expit(logit(before) + rise) - before), 1 - score)


def rise_to_all_labels(metric: str, n_trained: float, n_labels: int, n_classes: int) -> np.ndarray:
    """Return the rise from a fold's labels to all, and the ends of its 95% interval."""
    if not 0 < n_trained < n_labels:
        return np.zeros(3)
    of_a_class = np.sqrt(n_trained * n_labels) / n_classes
    slope = USUAL_SLOPE * (OF_AUC if metric == "auc" else 1)
    slopes = slope * (1 + RELATIVE_SD * NORMAL_CRITICAL_VALUE * np.array([0, -1, 1]))
    return slopes * (of_a_class / USUAL_LABELS) ** -FLATTENING * np.log2(n_labels / n_trained)
