"""Whether two methods that were run on the same folds differ."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from fewlabel.outcomes.metrics import Metric
from fewlabel.records.held_out import HeldOut
from fewlabel.stats.learning_curve import skill
from fewlabel.stats.noise import LEVEL, StandardError, effective_count, model_variance, over_units

POWER = 0.8
ROUNDING = 1e-12  # a smaller gain is none
# What training on the tested subjects adds to a gain's variance at most, as a multiple of it. A score that counts hits
# rounds each prediction, and the noise of that is not shared between folds, so it needs less than one that ranks pairs.
MOST_REUSE, MOST_REUSE_OF_PAIRS = 1.7, 2.5


@dataclass(frozen=True)
class Comparison:
    """By how much one cell is better than another, and how sure that is."""

    gain: float  # negative if it is worse
    error: StandardError
    pooled: bool  # some test fold could not be scored alone, so each repeat's predictions were scored together

    @property
    def p_value(self) -> float:
        """That of a two-sided t-test of no gain."""
        return float(2 * stats.t.sf(abs(self.gain) / self.error.size, self.error.df)) if self.gain else 1.0

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.error.margin

    def detectable(self, n_comparisons: int = 1) -> float:
        """Return the true gain that would be found 80% of the time, as the first of so many under Holm's rule."""
        size, df = self.error
        return size * (stats.t.isf(LEVEL / 2 / n_comparisons, df) + stats.t.ppf(POWER, df))


def verdict_word(gain: float, p_value: float) -> str:
    """Return "helps", "hurts" or "unclear"."""
    if p_value >= LEVEL:
        return "unclear"
    return "helps" if gain > 0 else "hurts"


class Paired:
    """The predictions of two cells for the same whole repeats, in the same order."""

    def __init__(self, first: HeldOut, second: HeldOut) -> None:
        self.first, self.second = first, second

    def compare(self, key: str) -> Comparison:
        """Test the first cell's mean gain against the noise of the subjects, or sites, and that of the models."""
        first, metric = self.first, self.first.outcome.metrics[key]
        differences = first.terms(metric) - self.second.terms(metric)
        noises = [over_units(differences, units) for units in first.row_units]
        by_fold = [] if first.pooled else np.subtract(_scores(first, key), _scores(self.second, key)).tolist()
        gain = metric.sign * (float(np.mean(by_fold)) if by_fold else noises[0].score)
        if abs(gain) <= ROUNDING:
            gain = 0.0
        # A few cases may happen to move alike. One more that moved otherwise would give the gain this variance.
        least = 0.0
        if gain or noises[0].variance:
            reach = metric.span if np.isfinite(metric.span) else metric.best - np.nanmean(first.terms(metric).values)
            least = effective_count(np.bincount(first.examples, differences.shares)) ** -2 * reach**2
        reuse = self._reuse(metric, noises[0].variance)
        added = model_variance(first, differences, by_fold).size / len(first.records)
        errors = [StandardError(float(np.sqrt(reuse * max(one.variance, least) + added)), one.df) for one in noises]
        return Comparison(gain, max(errors, key=lambda error: error.margin), first.pooled)

    def _reuse(self, metric: Metric, variance: float) -> float:
        """Return the factor on a gain's variance over subjects, for their also training the models.

        It is greatest for weak learners that err on different cases. It is greater than a single score's, because a
        verdict is about the methods, and the subjects at hand may happen to teach one of them more.
        """
        sides, subjects = (self.first, self.second), self.first.row_units[0]
        apart = sum(over_units(side.terms(metric), subjects).variance for side in sides)
        unlike = min(1.0, variance / apart) if variance and apart else 1.0
        baseline = self.first.outcome.baseline(metric)
        scores = np.array([over_units(side.terms(baseline.metric), subjects).score for side in sides])
        weaker = skill(scores, baseline.metric, baseline.chance).min()
        most = MOST_REUSE_OF_PAIRS if self.first.terms(baseline.metric).counted == 2 else MOST_REUSE
        return float(1 + most * np.sqrt(self.first.share_reused) * unlike * (1 - weaker**2))


def _scores(held_out: HeldOut, key: str) -> np.ndarray:
    return np.array([record.scores[key] for record in held_out.records])
