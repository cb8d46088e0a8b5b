"""The sparse neighbour graph that the graph methods share."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

DECAY = 4.0


def edge_weights(distances: np.ndarray, decay: float) -> np.ndarray:
    """Weigh each row's neighbours by exp(−decay d² / d_k²), where d_k is the last one's distance: no scale is set."""
    reach = np.maximum(distances[:, -1:], np.finfo(float).tiny ** 0.25)
    return np.exp(-decay * (distances / reach) ** 2)


def neighbour_graph(X: np.ndarray, n_neighbors: int, decay: float = DECAY) -> sparse.csr_array:
    """Return the symmetric weights of the k-nearest-neighbour graph. Memory grows with rows x k."""
    k = min(n_neighbors, len(X) - 1)
    distances, neighbours = NearestNeighbors(n_neighbors=k).fit(X - X.mean(axis=0)).kneighbors()
    starts = np.arange(len(X) + 1) * k
    weights = edge_weights(distances, decay)
    directed = sparse.csr_array((weights.ravel(), neighbours.ravel(), starts), shape=(len(X),) * 2)
    return (directed + directed.T).tocsr() / 2
