"""Whether two cells on the same folds differ. A difference must stand out from both sources of noise."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from fewlabel.stats.held_out import HeldOut, Terms
from fewlabel.stats.noise import LEVEL, StandardError, error_over_folds, over_subjects, reuse_factor

POWER = 0.8
COMPARED_METRICS = ("balanced_accuracy", "accuracy", "auc", "recall")
ROUNDING = 1e-12  # a smaller gain is none


@dataclass(frozen=True)
class Comparison:
    gain: float
    errors: tuple[tuple[float, float], ...]  # the standard error and degrees of freedom of each test
    pooled: bool  # some test fold lacked a class, so each repeat's predictions were scored together

    @property
    def p_value(self) -> float:
        if not self.gain:
            return 1.0
        return max(2 * stats.t.sf(abs(self.gain) / error, df) if error else 0.0 for error, df in self.errors)

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return max(StandardError(*error).margin for error in self.errors)

    def detectable(self, n_comparisons: int = 1) -> float:
        """Return the true gain that would be found 80% of the time, as the first of so many under Holm's rule."""
        level = LEVEL / 2 / n_comparisons
        return max(error * (stats.t.isf(level, df) + stats.t.ppf(POWER, df)) for error, df in self.errors)


class Paired:
    """The predictions of two cells for the same whole repeats, in the same order."""

    def __init__(self, first: HeldOut, second: HeldOut) -> None:
        self.first, self.second = first, second

    def compare(self, metric: str) -> Comparison:
        """Test the first cell's gain over subjects and, if there are folds and they are not pooled, over those."""
        gain, error = self.gain_over_subjects(metric)
        errors = [error]
        if not self.first.pooled and len(self.first.records) > 1:
            ours, theirs = ([r.scores[metric] for r in side.records] for side in (self.first, self.second))
            gains = np.array(ours, dtype=float) - np.array(theirs, dtype=float)
            gain, errors = float(gains.mean()), [error_over_folds(gains, self.first.splitting), error]
        return Comparison(gain if abs(gain) > ROUNDING else 0.0, tuple(errors), self.first.pooled)

    def gain_over_subjects(self, metric: str) -> tuple[float, StandardError]:
        differences = self.first.terms(metric) - self.second.terms(metric)
        gain = over_subjects(self.first, differences)
        variance = gain.variance
        if gain.score and not variance:  # every example moved alike
            variance = self._largest_step(differences) ** 2
        variance *= reuse_factor(self.first, min(self.first.auc, self.second.auc))
        return gain.score, StandardError(float(np.sqrt(variance)), gain.df)

    def _largest_step(self, terms: Terms) -> float:
        """Return the most that one example can change the sum of the terms."""
        sizes = np.bincount(terms.strata[self.first.first_rows], minlength=len(terms.weights))
        return float((terms.weights / np.maximum(sizes, 1)).max())
