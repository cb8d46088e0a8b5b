"""What a metric is, and the form in which the statistics take any metric apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

Scores = dict[str, float | None]  # by the metric's key. A score that is undefined is None, never 0.


@dataclass(frozen=True)
class Metric:
    """A way of scoring predictions, with its direction and its range.

    >>> error = Metric("error", "error rate", higher_is_better=False)
    >>> error.best, error.gain(0.25, over=0.75)
    (0.0, 0.5)
    """

    key: str  # as in the columns of results.csv
    name: str  # for people
    low: float = 0.0
    high: float = 1.0
    higher_is_better: bool = True
    has_unit: bool = False  # that of the labels, so it is never written in percent

    @property
    def sign(self) -> int:
        """The factor on a score that makes more of it better."""
        return 1 if self.higher_is_better else -1

    @property
    def best(self) -> float:
        """The score of perfect predictions."""
        return self.high if self.higher_is_better else self.low

    @property
    def span(self) -> float:
        """The most by which two scores can differ."""
        return self.high - self.low

    def gain(self, score: float, over: float) -> float:
        """Return by how much one score is better than another."""
        return self.sign * (score - over)

    def clip(self, scores: np.ndarray | list[float]) -> np.ndarray:
        """Return the scores, cut to the metric's range."""
        return np.clip(scores, self.low, self.high)


@dataclass(frozen=True)
class Baseline:
    """What guessing scores by a metric. A model's *skill* is how far it has come from there to perfection."""

    metric: Metric
    chance: float
    slope: float = 1.0  # of its learning curve, relative to that of balanced accuracy


@dataclass(frozen=True)
class ScoredRows:
    """Held-out predictions, with a row for each case in each repeat that tested it."""

    y: np.ndarray  # (n_rows,)
    predictions: np.ndarray  # (n_rows, n_outputs)
    decided: np.ndarray  # (n_rows,) the one label that each prediction stands for
    batches: np.ndarray  # (n_rows,) codes of the rows that make one score: a fold, or a repeat if folds are pooled
    folds: np.ndarray | None  # (n_rows,) the same codes if the score is a mean over several folds, else None


@dataclass(frozen=True)
class Terms:
    """A score as a sum over strata of rows: each stratum's weight times the weighted mean of its rows' values.

    Intervals and verdicts need nothing else of a metric.
    """

    values: np.ndarray  # (n_rows,)
    strata: np.ndarray  # (n_rows,) codes
    weights: np.ndarray  # (n_strata,)
    row_weights: np.ndarray  # (n_rows,) within a stratum, up to a factor
    shares: np.ndarray  # (n_rows,) how much each row counts in the score, up to a factor
    counted: int = 1  # how often the sum holds the score. Both members of a pair count it, so the AUC's does twice.
    paired_within: np.ndarray | None = None  # (n_rows,) the folds, for an AUC that pairs only the rows of one

    @classmethod
    def of_mean(cls, values: np.ndarray, row_weights: np.ndarray) -> "Terms":
        """Return the terms of a weighted mean."""
        return cls(values, np.zeros(len(values), dtype=int), np.ones(1), row_weights, row_weights)

    @classmethod
    def stratified(
        cls, values: np.ndarray, strata: np.ndarray, weights: np.ndarray, row_weights: np.ndarray, counted: int = 1
    ) -> "Terms":
        """Return the terms of a weighted sum of the strata's means."""
        shares = weights[strata] * row_weights / np.bincount(strata, row_weights)[strata]
        return cls(values, strata, weights, row_weights, shares, counted)

    def __sub__(self, other: "Terms") -> "Terms":
        return replace(self, values=self.values - other.values)


def equal_shares(codes: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1 over the rows of each code."""
    return 1 / np.bincount(codes)[codes]


def by_batch(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray], y: np.ndarray, other: np.ndarray, batches: np.ndarray
) -> np.ndarray:
    """Return a value for each row, from a function of each batch's labels and its rows of `other`."""
    values = np.zeros(len(y))
    for batch in np.unique(batches):
        values[batches == batch] = function(y[batches == batch], other[batches == batch])
    return values


def ratio_terms(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Return, by the delta method, a value for each row whose mean is the ratio of the two sums."""
    ratio = above.sum() / below.sum()
    return ratio + (above - ratio * below) / below.mean()


def binary_auc(positive: np.ndarray, score: np.ndarray) -> float:
    """Return the chance that a positive outscores a negative, ties counting half. Both must be present."""
    negatives = np.sort(score[~positive])
    below = np.searchsorted(negatives, score[positive], "left") + np.searchsorted(negatives, score[positive], "right")
    return float(below.mean() / (2 * len(negatives)))


def mean_or_none(values: np.ndarray | list[float]) -> float | None:
    """Return the mean as a score, which is undefined if there are no values."""
    return float(np.mean(values)) if len(values) else None
