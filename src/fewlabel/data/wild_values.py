"""Telling a wild value, such as a stray 9999 or a slipped decimal point, from a column's honest extremes.

One such value would set its column's scale, and so flatten the column in every other row.
"""

from typing import NamedTuple

import numpy as np

from fewlabel.data.examples import Bags

MAX_WILD = 3  # at each end of a column; more far values than this are a part of its distribution
VALUES_PER_WILD = 200  # a short column has room for only one
LEAST_REACH, GREATEST_REACH = 3, 100  # in ranges of the other values, for a light tail and for a heavy one
FEW_VALUES = 100  # so many show little of a tail, and double the reach
LARGEST = 1e150  # beyond this, a variance overflows
LARGEST_AMOUNT = 1e15  # that a column may hold whose other values are all equal, and so give no scale


class BagSummary(NamedTuple):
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


def is_wild(X: np.ndarray, fences: np.ndarray) -> np.ndarray:
    return (fences[0] > X) | (fences[1] < X)


def summarise(bags: Bags) -> BagSummary:
    with np.errstate(over="ignore", invalid="ignore"):
        each = [(bag.min(axis=0), bag.max(axis=0), bag.mean(axis=0)) for bag in bags]
    return BagSummary(*np.array(each, dtype=np.float64).swapaxes(0, 1))


def find_bag_fences(summary: BagSummary) -> np.ndarray:
    """Return the fences for instances' features. They rest on each bag's extremes, so no two bags are held at once."""
    counted_once = np.where(summary.least < summary.greatest, summary.least, np.nan)
    return find_fences(np.concatenate([counted_once, summary.greatest]))
