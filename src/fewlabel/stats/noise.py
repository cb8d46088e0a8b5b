"""The two sources of noise in a cross-validated score, or in the difference of two.

One is which labels were drawn, which varies between folds. The other is which subjects were collected, which no number
of repeats averages away.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fewlabel.stats.held_out import HeldOut, Terms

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
    total: float  # of the terms
    variance: float
    df: float


def error_over_folds(scores: Sequence[float] | np.ndarray, folds: int) -> StandardError:
    """Return Nadeau and Bengio's error of the mean: folds share training data, so it does not shrink as 1 / n."""
    variance = np.var(scores, ddof=1) * (1 / len(scores) + 1 / (folds - 1))
    return StandardError(float(np.sqrt(variance)), len(scores) - 1)


def over_subjects(held_out: HeldOut, terms: Terms) -> OverSubjects:
    """Return the sum of the terms, with its variance if the subjects were drawn anew and the models stayed the same."""
    values, strata = held_out.by_example(terms.values), terms.strata[held_out.first_rows]
    subjects = held_out.subjects
    total, influence = 0.0, np.zeros(len(values))
    variances, dfs = [], []  # of each stratum
    for stratum in np.flatnonzero(terms.weights):
        inside, weight = strata == stratum, terms.weights[stratum]
        n_subjects, mean = len(np.unique(subjects[inside])), values[inside].mean()
        df = max(n_subjects - 1, 1)
        total += weight * mean
        influence[inside] = weight / inside.sum() * np.sqrt(n_subjects / df) * (values[inside] - mean)
        variances.append(_clustered_variance(influence[inside], subjects[inside]))
        dfs.append(df)
    return OverSubjects(float(total), _clustered_variance(influence, subjects), _welch_df(variances, dfs))


def reuse_factor(held_out: HeldOut, folds: int, auc: float) -> float:
    """Return by how much the variance over subjects grows because each also trains the models that score the others.

    At chance, with every label used, that doubles the variance and fattens the tails: simulations keep their level at
    a factor of 3. It matters less the higher the learner's `auc` is, and the fewer labels are used.
    """
    n_training = len(held_out.first_rows) * (1 - 1 / folds)
    share_used = np.mean([record.n_labelled for record in held_out.records]) / n_training
    return float(1 + 2 * min(1.0, share_used) * min(1.0, 2 - 2 * auc))


def _clustered_variance(influence: np.ndarray, subjects: np.ndarray) -> float:
    return float(np.square(np.bincount(subjects, influence)).sum())


def _welch_df(variances: Sequence[float], dfs: Sequence[int]) -> float:
    """Return Welch and Satterthwaite's degrees of freedom for a sum of variances."""
    return float(np.sum(variances) ** 2 / (np.square(variances) / dfs).sum() if any(variances) else min(dfs))
