"""Groups of examples that belong together: numbering, comparing and merging them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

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
    groups = np.arange(len(groupings[0]))
    for grouping in groupings:
        groups = linked(groups, np.arange(len(groups)), _first_alike(grouping))
    return np.asarray(groupings[0])[_first_alike(groups)]


def linked(codes: np.ndarray, cases: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return new codes of groups, in which the group of each of `cases` is merged with that of its one of `others`."""
    links = coo_array((np.ones(len(cases)), (codes[cases], codes[others])), shape=(len(codes), len(codes)))
    return connected_components(links, directed=False)[1][codes]


def grouped_by(key: Callable[[str], str], texts: Iterable[str]) -> defaultdict[str, list[str]]:
    """Return the texts that have each key, in their order. Blanks are passed over."""
    groups = defaultdict(list)
    for text in filter(None, texts):
        groups[key(text)].append(text)
    return groups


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
