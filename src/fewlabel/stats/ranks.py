"""Comparing methods across datasets by their ranks (Demšar, 2006)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from fewlabel.outcomes.metrics import Metric
from fewlabel.stats.noise import LEVEL


@dataclass(frozen=True)
class MeanRanks:
    """How methods rank across datasets, and which differences in rank are real."""

    mean_ranks: pd.Series  # by method, best first; 1 is best
    n_datasets: int
    p_value: float  # of Friedman's test, that all methods rank alike
    critical_difference: float  # Nemenyi's


def mean_by_dataset(scores: pd.DataFrame) -> pd.DataFrame:
    """Reduce rows indexed by (dataset, variant) to one a dataset, however many groupings or seeds it was run with.

    Methods (columns) are averaged over the same variants: those of the dataset on which most methods have a score.
    """
    n_methods = scores.count(axis=1)
    fullest = scores[n_methods == n_methods.groupby(level=0).transform("max")]
    return fullest.groupby(level=0, sort=False).mean().mask(fullest.isna().groupby(level=0, sort=False).any())


def rank_methods(scores: pd.DataFrame, metric: Metric) -> MeanRanks | None:
    """Rank the methods (columns) that have a score on every dataset (rows). None if they are too few to test."""
    scores = scores.dropna(axis=1).round(10)
    n, k = scores.shape
    if n < 2 or k < 3:
        return None
    ranks = scores.rank(axis=1, ascending=not metric.higher_is_better)
    all_tied = (scores.nunique(axis=1) == 1).all()
    p_value = 1.0 if all_tied else float(stats.friedmanchisquare(*scores.to_numpy().T).pvalue)
    q = stats.studentized_range.isf(LEVEL, k, np.inf) / np.sqrt(2)
    return MeanRanks(ranks.mean().sort_values(kind="stable"), n, p_value, float(q * np.sqrt(k * (k + 1) / (6 * n))))
