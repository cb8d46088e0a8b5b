"""The sparse neighbour graph that the graph methods share."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors


def edge_weights(distances: np.ndarray) -> np.ndarray:
    """Weigh each row's neighbours by exp(−4 d² / d_k²), where d_k is its last one's distance, so no scale is set."""
    reach = np.maximum(distances[:, -1:], np.finfo(float).tiny ** 0.25)
    return np.exp(-4 * (distances / reach) ** 2)


def neighbour_graph(X: np.ndarray, n_neighbors: int) -> sparse.csr_array:
    """Return the symmetric weights of the k-nearest-neighbour graph. Memory grows with rows x k."""
    k = min(n_neighbors, len(X) - 1)
    distances, neighbours = NearestNeighbors(n_neighbors=k).fit(X - X.mean(axis=0)).kneighbors()
    starts = np.arange(len(X) + 1) * k
    directed = sparse.csr_array((edge_weights(distances).ravel(), neighbours.ravel(), starts), shape=(len(X),) * 2)
    return (directed + directed.T).tocsr() / 2
