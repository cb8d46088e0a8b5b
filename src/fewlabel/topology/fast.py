"""How a new point changes a class's dimension-0 diagram, exactly and in O(n), with no complex built.

The deaths are the heights of the class's single-linkage tree. Walking its merges upward with each cluster's least
distance m from the new point, a merge of A and B at height h now happens at min(h, max(m_A, m_B)), and the point
adds one death, the root's m. All births are 0, so the distances between diagrams are one-dimensional problems.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import pdist

BOTTLENECK, WASSERSTEIN, RADIUS = range(3)
MEASURES = {"bottleneck": BOTTLENECK, "wasserstein": WASSERSTEIN, "radius": RADIUS}
CHUNK_ROWS = 4096


def single_linkage(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each merge's two clusters (n - 1, 2) and its height (n - 1,), ascending. A repeated point dies at 0.

    >>> single_linkage(np.array([[0.0], [1.0], [4.0]]))[1]
    array([1., 3.])
    """
    tree = linkage(pdist(points), "single") if len(points) > 1 else np.empty((0, 4))
    return np.ascontiguousarray(tree[:, :2], dtype=np.uint32), tree[:, 2].copy()


def fast_changes(points: np.ndarray, X: np.ndarray, measure: str, ground_norm: float, n_jobs: int) -> np.ndarray:
    """Return, for each row of X, how far adding it alone to `points` moves their diagram.

    `wasserstein` is of order 1. `radius` is the change in the last death, at which the class becomes connected.
    """
    merges, heights = single_linkage(points)
    columns = np.array(points.T, order="C")
    unmatched = 2 ** (1 / ground_norm) / 2  # a bar's distance from the diagonal, per unit of its length
    changes = np.empty(len(X))

    def fill(start: int) -> None:
        rows = slice(start, start + CHUNK_ROWS)
        chunk = np.array(X[rows], order="C")  # one memory layout, so one compilation
        _changes(chunk, columns, merges, heights, MEASURES[measure], unmatched, changes[rows])

    starts = range(0, len(X), CHUNK_ROWS)
    with ThreadPoolExecutor(n_jobs) as pool:
        apply = pool.map if n_jobs > 1 and len(starts) > 1 else map
        list(apply(fill, starts))
    return changes


@njit(cache=True, nogil=True)
def _changes(
    X: np.ndarray,
    columns: np.ndarray,
    merges: np.ndarray,
    heights: np.ndarray,
    measure: int,
    unmatched: float,
    out: np.ndarray,
) -> None:
    n = columns.shape[1]
    m = np.empty(2 * n - 1)  # each cluster's least distance from the new point
    changed = np.empty(n, dtype=np.int64)  # the merges that now happen earlier, ascending, then a sentinel
    fresh = np.empty(n)  # their new heights and the point's own death, ascending
    scratch = np.empty(n + 1)
    for row in range(len(X)):
        _distances(X[row], columns, m)
        k = 0
        for j in range(n - 1):
            a, b = m[merges[j, 0]], m[merges[j, 1]]
            m[n + j] = min(a, b)
            changed[k], fresh[k] = j, max(a, b)
            k += max(a, b) < heights[j]  # keep that entry only if the merge moves. This has no branch.
        changed[k], fresh[k] = n - 1, m[2 * n - 2]
        for i in range(1, k + 1):  # insertion sort: few bars change
            value, place = fresh[i], i
            while place and fresh[place - 1] > value:
                fresh[place] = fresh[place - 1]
                place -= 1
            fresh[place] = value
        if measure == WASSERSTEIN:
            out[row] = _wasserstein(heights, changed, fresh, k, unmatched, scratch)
        else:
            out[row] = _bottleneck_or_radius(heights, changed, fresh, k, measure == RADIUS)


@njit(cache=True, inline="always")
def _distances(x: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """Sum squared differences, which unlike dot products stay exact under a huge offset, across all points at once."""
    n_features, n = columns.shape
    for i in range(n):
        out[i] = 0.0
    for f in range(0, n_features - 3, 4):
        a, b, c, d = x[f], x[f + 1], x[f + 2], x[f + 3]
        for i in range(n):
            total = out[i] + (columns[f, i] - a) ** 2 + (columns[f + 1, i] - b) ** 2
            out[i] = total + (columns[f + 2, i] - c) ** 2 + (columns[f + 3, i] - d) ** 2
    for f in range(n_features - n_features % 4, n_features):
        a = x[f]
        for i in range(n):
            out[i] += (columns[f, i] - a) ** 2
    for i in range(n):
        out[i] = np.sqrt(out[i])


@njit(cache=True, inline="always")
def _wasserstein(
    heights: np.ndarray, changed: np.ndarray, fresh: np.ndarray, k: int, unmatched: float, cost: np.ndarray
) -> float:
    """Unchanged bars cancel at order 1. Align the k old bars with the k + 1 new ones, as in edit distance."""
    cost[0] = 0.0
    for j in range(k + 1):
        cost[j + 1] = cost[j] + unmatched * fresh[j]
    for i in range(k):
        old = heights[changed[i]]
        diagonal = cost[0]
        cost[0] += unmatched * old
        for j in range(k + 1):
            best = min(diagonal + abs(old - fresh[j]), cost[j + 1] + unmatched * old, cost[j] + unmatched * fresh[j])
            diagonal, cost[j + 1] = cost[j + 1], best
    return cost[k + 1]


@njit(cache=True, inline="always")
def _bottleneck_or_radius(heights: np.ndarray, changed: np.ndarray, fresh: np.ndarray, k: int, radius: bool) -> float:
    """Match the longest bars of both diagrams in order, send the rest to the diagonal, and find the best cut."""
    kept, skip, top = len(heights) - 1, k - 1, k  # cursors that merge the unchanged and the fresh bars, descending
    best, matched = np.inf, 0.0
    for rank in range(len(heights), -1, -1):
        while skip >= 0 and changed[skip] == kept:
            skip -= 1
            kept -= 1
        if top >= 0 and (kept < 0 or fresh[top] >= heights[kept]):
            new = fresh[top]
            top -= 1
        else:
            new = heights[kept]
            kept -= 1
        old = heights[rank - 1] if rank else 0.0
        if radius:
            return abs(new - old)
        best = min(best, max(matched, max(old, new) / 2))
        matched = max(matched, abs(new - old))
        if matched >= best:
            break
    return min(best, matched)
