"""Whether two methods that were run on the same folds differ."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from fewlabel.stats.held_out import HeldOut
from fewlabel.stats.learning_curve import skill
from fewlabel.stats.noise import LEVEL, StandardError, effective_count, model_variance, over_units

POWER = 0.8
COMPARED_METRICS = ("balanced_accuracy", "accuracy", "auc", "recall")
ROUNDING = 1e-12  # a smaller gain is none
# What training on the tested subjects adds to a gain's variance at most, as a multiple of it. Hits are rounded, and the
# noise of that is not shared between folds, so they need less.
MOST_REUSE = {"balanced_accuracy": 1.7, "auc": 2.5}


@dataclass(frozen=True)
class Comparison:
    gain: float
    error: StandardError
    pooled: bool  # some test fold lacked a class, so each repeat's predictions were scored together

    @property
    def p_value(self) -> float:
        return float(2 * stats.t.sf(abs(self.gain) / self.error.size, self.error.df)) if self.gain else 1.0

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.error.margin

    def detectable(self, n_comparisons: int = 1) -> float:
        """Return the true gain that would be found 80% of the time, as the first of so many under Holm's rule."""
        size, df = self.error
        return size * (stats.t.isf(LEVEL / 2 / n_comparisons, df) + stats.t.ppf(POWER, df))


class Paired:
    """The predictions of two cells for the same whole repeats, in the same order."""

    def __init__(self, first: HeldOut, second: HeldOut) -> None:
        self.first, self.second = first, second

    def compare(self, metric: str) -> Comparison:
        """Test the first cell's mean gain against the noise of the subjects, or sites, and that of the models."""
        first, differences = self.first, self.first.terms(metric) - self.second.terms(metric)
        noises = [over_units(differences, units) for units in first.row_units]
        pairs = zip(first.records, self.second.records, strict=True)
        gains = [] if first.pooled else [ours.scores[metric] - theirs.scores[metric] for ours, theirs in pairs]  # type: ignore[operator]
        gain = float(np.mean(gains)) if gains else noises[0].score
        gain, variance = gain if abs(gain) > ROUNDING else 0.0, noises[0].variance
        # A few cases may happen to move alike. One more that moved otherwise would give the gain this variance.
        least = effective_count(np.bincount(first.examples, differences.shares)) ** -2 if gain or variance else 0.0
        reuse = self._reuse(metric, variance)
        added = model_variance(first, differences, gains).size / len(first.records)
        errors = [StandardError(float(np.sqrt(reuse * max(one.variance, least) + added)), one.df) for one in noises]
        return Comparison(gain, max(errors, key=lambda error: error.margin), first.pooled)

    def _reuse(self, metric: str, variance: float) -> float:
        """Return the factor on a gain's variance over subjects, for their also training the models.

        It is greatest for weak learners that err on different cases. It is greater than a single score's, because a
        verdict is about the methods, and the subjects at hand may happen to teach one of them more.
        """
        sides, subjects = (self.first, self.second), self.first.row_units[0]
        apart = sum(over_units(side.terms(metric), subjects).variance for side in sides)
        unlike = min(1.0, variance / apart) if variance and apart else 1.0
        telling, chance = self.first.skill_metric(metric)
        weaker = min(skill(over_units(side.terms(telling), subjects).score, chance) for side in sides)
        return float(1 + MOST_REUSE[telling] * np.sqrt(self.first.share_reused) * unlike * (1 - weaker**2))
