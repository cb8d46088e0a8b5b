"""Comparing methods across datasets by their ranks (Demšar, 2006)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from fewlabel.evaluation.comparison import LEVEL


@dataclass(frozen=True)
class Ranking:
    mean_ranks: pd.Series  # by method, best first; 1 is best
    n_datasets: int
    p_value: float  # of Friedman's test, that all methods rank alike
    critical_difference: float  # Nemenyi's


def rank_methods(scores: pd.DataFrame) -> Ranking | None:
    """Rank the methods (columns) that have a score on every dataset (rows). None if they are too few to test."""
    scores = scores.dropna(axis=1).round(10)
    n, k = scores.shape
    if n < 2 or k < 3:
        return None
    ranks = scores.rank(axis=1, ascending=False)
    all_tied = (scores.nunique(axis=1) == 1).all()
    p_value = 1.0 if all_tied else float(stats.friedmanchisquare(*scores.to_numpy().T).pvalue)
    q = stats.studentized_range.isf(LEVEL, k, np.inf) / np.sqrt(2)
    return Ranking(ranks.mean().sort_values(kind="stable"), n, p_value, float(q * np.sqrt(k * (k + 1) / (6 * n))))
