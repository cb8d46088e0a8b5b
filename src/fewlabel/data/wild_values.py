"""Telling a wild value, such as a stray 9999 or a slipped decimal point, from a column's honest extremes.

One such value would set its column's scale, and so flatten the column in every other row. It may also be true, so
learners get it clipped, and it keeps its direction.
"""

from typing import NamedTuple

import numpy as np

from fewlabel.data.examples import Bags
from fewlabel.outcomes.base import UNLABELED

MAX_WILD = 3  # at each end of a column; more far values than this are a part of its distribution
VALUES_PER_WILD = 200  # a short column has room for only one
LEAST_REACH, GREATEST_REACH = 3, 100  # in ranges of the other values, for a light tail and for a heavy one
FEW_VALUES = 100  # so many show little of a tail, and double the reach
LARGEST = 1e150  # beyond this, a variance overflows
LARGEST_AMOUNT = 1e15  # that a column may hold whose other values are all equal, and so give no scale
SHARE_OF_CLASS = 0.2  # of its labels, from which wild values are a sign of it and no typing errors
UNSEEN_RANGE = 2  # divided by the number of values: about the share of the range that a sample misses at each end


class FeatureRanges(NamedTuple):
    """Each feature's least, greatest and mean value in each bag, as (bags, features)."""

    least: np.ndarray
    greatest: np.ndarray
    mean: np.ndarray


def find_fences(X: np.ndarray) -> np.ndarray:
    """Return (2, columns): the values below and above which a cell is wild. `X` may have gaps.

    Each column's few outermost values are set aside, and taken back if they are within reach of the rest. The reach is
    a multiple of the rest's range, which grows with the weight of the tails.

    >>> X = np.array([[*range(99), 9999.0], 2.0 ** np.arange(100)]).T
    >>> np.argwhere(is_wild(X, find_fences(X))).tolist()
    [[99, 0]]
    """
    X = X if len(X) else np.full((1, X.shape[1]), np.nan)
    ordered = np.sort(np.where(np.abs(X) > LARGEST, np.nan, X).astype(np.float64), axis=0)  # gaps come last
    counts = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0), 1)

    def ends(depth: np.ndarray) -> np.ndarray:
        """Return the values that are `depth` places in from each end."""
        return np.nan_to_num(np.take_along_axis(ordered, np.stack([depth, counts - 1 - depth]), axis=0))

    def around(low: np.ndarray, high: np.ndarray, reach_if_constant: float) -> np.ndarray:
        """Return the fences for values that range from `low` to `high`."""
        span = high - low
        tail_weight = span / np.maximum(middle_half, span / GREATEST_REACH + np.finfo(float).tiny)
        reach = span * np.maximum(tail_weight, LEAST_REACH) * (1 + FEW_VALUES / counts)
        reach = np.where(span > 0, reach, reach_if_constant * np.maximum(np.abs(high), 1))
        return np.stack([low - reach, high + reach]).clip(-LARGEST, LARGEST)

    doubted = np.minimum(np.minimum(1 + counts // VALUES_PER_WILD, MAX_WILD), (counts - 1) // 2)
    middle_half = np.ptp(ends(counts // 4), axis=0)
    outermost = np.concatenate([ends(np.minimum(depth, doubted)) for depth in range(MAX_WILD + 1)])
    low, high = ends(doubted)
    for _ in range(2 * MAX_WILD):
        within_reach = np.where(is_wild(outermost, around(low, high, LARGEST_AMOUNT)), low, outermost)
        low, high = within_reach.min(axis=0), within_reach.max(axis=0)
    return around(low, high, GREATEST_REACH)


def find_limits(X: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
    """Return (2, columns): the values to which cells are clipped. `X` may have gaps. `y` has each row's stratum.

    They lie just outside the range of the values that are not wild, since a kernel or a graph knows nothing of a place
    far from every training row. Where the wild values at one end may be a rare class, the limit is one more width of
    the range away, so that they stay apart from the rest.

    >>> X = np.tile(np.linspace(0, 100, 400), (2, 1)).T
    >>> X[[1, 2], 0] = X[[3, 4], 1] = 9999
    >>> find_limits(X, y=np.isin(np.arange(400), [3, 4, 5]).astype(int))[1].round()
    array([101., 200.])
    """
    fences = find_fences(X)
    below, above = fences[0] > X, fences[1] < X
    tame = np.where(below | above, np.nan, X) if below.any() or above.any() else X
    low = np.nan_to_num(np.fmin.reduce(tame, initial=np.nan))
    high = np.nan_to_num(np.fmax.reduce(tame, initial=np.nan))
    usual = UNSEEN_RANGE / np.maximum(np.count_nonzero(~np.isnan(tame), axis=0), UNSEEN_RANGE)
    under, over = (np.where(_may_be_a_class(X, wild, y), 1, usual) * (high - low) for wild in (below, above))
    return np.stack([low - under, high + over])


def _may_be_a_class(X: np.ndarray, wild: np.ndarray, y: np.ndarray | None) -> np.ndarray:
    """Mark the columns in which a good part of some class is wild. With no labels, those whose wild values differ."""
    marks = np.zeros(X.shape[1], dtype=bool)
    if not wild.any():
        return marks
    if y is None or y.dtype.kind == "f":  # the labels of a continuous outcome
        return X.min(axis=0, where=wild, initial=np.inf) < X.max(axis=0, where=wild, initial=-np.inf)
    for code in np.unique(y[y != UNLABELED]):
        marks |= wild[y == code].sum(axis=0) >= max(2, SHARE_OF_CLASS * np.count_nonzero(y == code))
    return marks


def is_wild(X: np.ndarray, fences: np.ndarray) -> np.ndarray:
    """Mark the cells that lie beyond their column's fences."""
    return (fences[0] > X) | (fences[1] < X)


def replace_beyond(X: np.ndarray, fences: np.ndarray, replacements: np.ndarray) -> np.ndarray:
    """Give the cells below and above the fences their column's two replacements. If those are the fences, it clips."""
    return np.where(fences[0] > X, replacements[0], np.where(fences[1] < X, replacements[1], X))


def summarise(bags: Bags) -> FeatureRanges:
    """Return the range and mean of each feature in each bag. Bags on disk have kept them, and are not read."""
    return FeatureRanges(*np.array(bags.each(feature_ranges, "ranges")).swapaxes(0, 1))


def feature_ranges(bag: np.ndarray) -> np.ndarray:
    """Return the least, the greatest and the mean value of each feature in one bag."""
    return np.stack([bag.min(axis=0), bag.max(axis=0), bag.mean(axis=0, dtype=float)])


def extremes_of(summary: FeatureRanges) -> np.ndarray:
    """Return the rows that stand for all instances in `find_fences` and `find_limits`, so that no two bags are held."""
    counted_once = np.where(summary.least < summary.greatest, summary.least, np.nan)
    return np.concatenate([counted_once, summary.greatest])
