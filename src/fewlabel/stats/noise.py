"""The two sources of noise in a cross-validated score, or in the difference of two.

One is which labels were drawn, which varies between folds. The other is which subjects were collected, which no number
of repeats averages away.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fewlabel.stats.held_out import HeldOut, Terms
from fewlabel.stats.records import Splitting

LEVEL = 0.05


class StandardError(NamedTuple):
    size: float
    df: float  # degrees of freedom

    @property
    def critical_value(self) -> float:
        """How many standard errors a 95% interval reaches to each side."""
        return float(-stdtrit(self.df, LEVEL / 2))

    @property
    def margin(self) -> float:
        return self.size * self.critical_value


class OverSubjects(NamedTuple):
    score: float
    influence: np.ndarray  # (n_subjects,) how far each moves the score
    df: float

    @property
    def variance(self) -> float:
        return float(np.square(self.influence).sum())

    @property
    def error(self) -> StandardError:
        return StandardError(float(np.sqrt(self.variance)), self.df)


def error_over_folds(scores: Sequence[float] | np.ndarray, splitting: Splitting) -> StandardError:
    """Return Nadeau and Bengio's error of the mean: folds share training data, so it does not shrink as 1 / n."""
    variance = np.var(scores, ddof=1) * (1 / len(scores) + splitting.test_ratio)
    return StandardError(float(np.sqrt(variance)), len(scores) - 1)


def over_subjects(held_out: HeldOut, terms: Terms) -> OverSubjects:
    """Return the score, with its noise if the subjects were drawn anew and the models stayed the same.

    Where sites were left out, whole sites are drawn anew, if that gives the wider interval.
    """
    return max((over_units(held_out, terms, units) for units in held_out.units), key=lambda one: one.error.margin)


def over_units(held_out: HeldOut, terms: Terms, units: np.ndarray) -> OverSubjects:
    values, strata = held_out.by_example(terms.values), terms.strata[held_out.first_rows]
    total, influence = 0.0, np.zeros(units.max() + 1)
    variances, dfs = [], []  # of each stratum
    for stratum in np.flatnonzero(terms.weights):
        inside, weight = strata == stratum, terms.weights[stratum]
        n_units, mean = int(np.count_nonzero(np.bincount(units[inside]))), values[inside].mean()
        df = max(n_units - 1, 1)
        total += weight * mean
        moves = weight / inside.sum() * np.sqrt(n_units / df) * (values[inside] - mean)
        of_units = np.bincount(units[inside], moves, len(influence))
        influence += of_units
        variances.append(float(np.square(of_units).sum()))
        dfs.append(df)
    return OverSubjects(float(total / terms.counted), influence, min(_welch_df(variances, dfs), max(units.max(), 1)))


def reuse_factor(held_out: HeldOut, auc: float) -> float:
    """Return by how much the variance over subjects grows because each also trains the models that score the others.

    At chance, with every label used, that doubles the variance and fattens the tails: simulations keep their level at
    a factor of 3. It matters less the higher the learner's `auc` is, and the fewer labels are used.
    """
    splitting = held_out.splitting
    if splitting.folds == 1:
        return 1.0
    if splitting.given_ratio:
        n_training = np.mean([len(record.y_true) for record in held_out.records]) / splitting.given_ratio
    else:
        n_training = len(held_out.first_rows) * (1 - 1 / splitting.folds)
    share_used = np.mean([record.n_labelled for record in held_out.records]) / n_training
    return float(1 + 2 * min(1.0, share_used) * min(1.0, 2 - 2 * auc))


def _welch_df(variances: Sequence[float], dfs: Sequence[int]) -> float:
    """Return Welch and Satterthwaite's degrees of freedom for a sum of variances."""
    return float(np.sum(variances) ** 2 / (np.square(variances) / dfs).sum() if any(variances) else min(dfs))
