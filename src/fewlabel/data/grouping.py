"""Merging several ways of saying which examples belong together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def merge_groups(*groupings: np.ndarray) -> np.ndarray:
    """Return groups in which examples are together if any grouping, or a chain of them, has them together.

    Each grouping has a value for each example. A merged group takes the name that its first example has in the first.

    >>> merge_groups(np.array(["a", "b", "b", "c"]), np.array([1, 1, 2, 3])).tolist()
    ['a', 'a', 'a', 'c']
    """
    n = len(groupings[0])
    examples, leaders = np.tile(np.arange(n), len(groupings)), np.concatenate(list(map(_first_alike, groupings)))
    links = coo_array((np.ones(len(examples)), (examples, leaders)), shape=(n, n))
    return np.asarray(groupings[0])[_first_alike(connected_components(links, directed=False)[1])]


def _first_alike(values: np.ndarray) -> np.ndarray:
    """Return, for each value, the position at which it first occurs."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return first[codes]


def codes_of(names: Sequence[str] | np.ndarray) -> np.ndarray:
    """Number the names in the order in which they come, with -1 for a blank."""
    return pd.factorize(np.array([name or None for name in names], dtype=object))[0]


def lies_within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Tell whether no group of `inner` is split between groups of `outer`. Both are codes, and negative for none.

    >>> lies_within(np.array([0, 0, 1, 2]), np.array([5, 5, 5, -1]))
    True
    """
    both = (inner >= 0) & (outer >= 0)
    return bool(both.any() and (outer[both][_first_alike(inner[both])] == outer[both]).all())


def one_a_subject(positions: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Keep the first of each subject's positions, in their order.

    >>> one_a_subject(np.array([2, 1, 0]), np.array(["a", "b", "b"])).tolist()
    [2, 0]
    """
    return positions[np.sort(np.unique(subjects[positions], return_index=True)[1])]
