"""The sparse neighbour graph that the graph methods share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

DECAY = 4.0
MOST_EXACT, FEW_COLUMNS = 50_000, 8  # beyond both, exact neighbours take time quadratic in the rows
CELLS_SEARCHED, CANDIDATES = 96, 8  # for each row, and for each neighbour
TOLERANCE = 1e-6  # of the series for an inverse, relative to its greatest eigenvalue
BLOCK_COLUMNS = 32


def edge_weights(distances: np.ndarray, decay: float) -> np.ndarray:
    """Weigh each row's neighbours by exp(−decay d² / d_k²), where d_k is the last one's distance: no scale is set."""
    reach = np.maximum(distances[:, -1:], np.finfo(float).tiny ** 0.25)
    return np.exp(-decay * (distances / reach) ** 2)


def adjacency(neighbours: np.ndarray, weights: np.ndarray, n_nodes: int) -> sparse.csr_array:
    """Return the (rows, n_nodes) matrix that has each row's weights at its neighbours. Both are given as (rows, k)."""
    n_rows, k = neighbours.shape
    return sparse.csr_array((weights.ravel(), neighbours.ravel(), np.arange(n_rows + 1) * k), shape=(n_rows, n_nodes))


def neighbour_graph(X: np.ndarray, n_neighbors: int, decay: float = DECAY) -> sparse.csr_array:
    """Return the symmetric weights of the k-nearest-neighbour graph. Memory grows with rows x k."""
    k = min(n_neighbors, len(X) - 1)
    if len(X) <= MOST_EXACT or X.shape[1] <= FEW_COLUMNS:
        distances, neighbours = NearestNeighbors(n_neighbors=k).fit(X - X.mean(axis=0)).kneighbors()
    else:
        distances, neighbours = approximate_neighbours(X, k)
    directed = adjacency(neighbours, edge_weights(distances, decay), len(X))
    return (directed + directed.T).tocsr() / 2


def approximate_neighbours(X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances and positions of about the k nearest other rows, whatever the number of threads.

    The nearest k-means cells are searched by compressed rows, and those candidates are ranked exactly.
    """
    import faiss

    rows = np.zeros((len(X), X.shape[1] + X.shape[1] % 2), dtype=np.float32)  # columns are compressed in pairs
    np.subtract(X, X.mean(axis=0), out=rows[:, : X.shape[1]], casting="same_kind")
    index: Any = faiss.index_factory(rows.shape[1], f"IVF{int(len(X) ** 0.5)},PQ{rows.shape[1] // 2}x4fs,RFlat")
    index.k_factor = CANDIDATES
    cells = faiss.extract_index_ivf(index)
    cells.nprobe = CELLS_SEARCHED
    cells.cp.max_points_per_centroid = 64
    index.train(rows)
    index.add(rows)
    found = [index.search(part, k + 1) for part in np.array_split(rows, len(rows) // MOST_EXACT + 1)]
    squared, neighbours = (np.concatenate(parts) for parts in zip(*found, strict=True))
    others = np.argsort(neighbours == np.arange(len(X))[:, None], axis=1, kind="stable")[:, :k]
    squared, neighbours = (np.take_along_axis(values, others, axis=1) for values in (squared, neighbours))
    lacking = neighbours < 0  # where the cells held too few rows, the nearest stands in
    squared, neighbours = (np.where(lacking, values[:, :1], values) for values in (squared, neighbours))
    return np.sqrt(squared, dtype=float), neighbours


def inverse_powers(S: sparse.csr_array, B: np.ndarray, shifts: Sequence[float]) -> np.ndarray:
    """Return (shift I − S)^−p B for each shift above 1, and p = 1 and 2. S is symmetric, with eigenvalues in [−1, 1].

    All are Chebyshev series in S, so they share their sparse products.
    """
    degree = int(np.ceil(1.2 * -np.log(TOLERANCE) / np.arccosh(min(shifts))))
    series = np.array([chebinterpolate(_power, degree, (shift, -p)) for shift in shifts for p in (1, 2)])
    twice = (2 * S).astype(np.float32)
    blocks = []
    for block in np.array_split(B, -(-B.shape[1] // BLOCK_COLUMNS), axis=1):
        terms = np.empty((degree + 1, *block.shape), dtype=np.float32)
        terms[0], terms[1] = block, S @ block
        for n in range(2, degree + 1):
            np.subtract(twice @ terms[n - 1], terms[n - 2], out=terms[n])
        blocks.append(np.tensordot(series.astype(np.float32), terms, 1))
    return np.concatenate(blocks, axis=2, dtype=float)


def _power(x: Any, shift: float, exponent: int) -> Any:
    return (shift - x) ** exponent
