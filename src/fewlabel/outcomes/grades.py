"""Classes that have an order, such as grades, and the weighted kappa that scores them."""

import re
from collections.abc import Sequence

import numpy as np

from fewlabel.outcomes.metrics import Metric, ratio_terms

KAPPA = Metric("weighted_kappa", "weighted kappa", low=-1.0)
SCALES = (
    ("0", "i", "ii", "iii", "iv", "v"),
    ("none", "very low", "low", "medium", "intermediate", "moderate", "high", "very high"),
    ("none", "normal", "minimal", "mild", "moderate", "severe"),
    ("very negative", "negative", "neutral", "positive", "very positive"),
)
_WORDS_AROUND = re.compile(r"^(grade|stage|score|gleason|isup|level|g|p?t(?=\d)) ?|( grade| risk|\+)$")


def grades_of(names: Sequence[str]) -> list[int] | None:
    """Return each class's place in their order, if there are three or more and their names show one.

    >>> grades_of(["10", "2", "3"]), grades_of(["High", "Low", "Medium"]), grades_of(["cat", "cow", "dog"])
    ([2, 0, 1], [2, 0, 1], None)
    """
    keys = [_WORDS_AROUND.sub("", name.casefold().replace("_", " ")) for name in names]
    if all(re.fullmatch(r"[-+]?\d+(\.\d+)?", key) for key in keys):
        values = list(map(float, keys))
    else:
        values = next(([scale.index(key) for key in keys] for scale in SCALES if set(keys) <= set(scale)), [])
    return np.argsort(values).argsort().tolist() if len(set(values)) == len(names) > 2 else None


def kappa_terms(actual: np.ndarray, called: np.ndarray) -> np.ndarray:
    """Return a value for each case, whose mean is Cohen's kappa with quadratic weights."""
    # By chance, each label meets every prediction, and each prediction every label.
    of_label = (actual - called.mean()) ** 2 + called.var()
    of_prediction = (called - actual.mean()) ** 2 + actual.var()
    by_chance = of_label + of_prediction - of_label.mean()
    return 1 - ratio_terms((actual - called) ** 2.0, by_chance) if by_chance.any() else np.zeros(len(actual))
