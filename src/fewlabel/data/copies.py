"""Finding rows and bags that are copies of each other, which a fold must not part."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fewlabel.data.examples import Examples
from fewlabel.data.identity import Values, beyond_chance

MAX_PARTIAL_COPIES = 10  # if more rows share their measurements, these describe something else, such as a site


def find_copies(examples: Examples) -> np.ndarray | None:
    """Return a code for each example, shared by copies. None if there are none.

    A copy may be rounded, and a bag's instances may be in another order. A row's copy may differ in a date or a source,
    as long as its measurements are those of few other rows.
    """
    values, n = Values.of(examples), len(examples)
    links, least_chances, codes_so_far = [], np.full(n, np.inf), np.arange(n)
    for view in values.views():
        # Cases that are merely close have more digits than the view, both of them.
        if not (are_rounded := values.are_rounded(view)).any():
            continue
        cases, digests = values.digests(view)
        codes, distinct = pd.factorize(digests)
        originals = np.full(len(distinct), -1)
        originals[codes[are_rounded[cases]]] = cases[are_rounded[cases]]
        sizes = np.bincount(codes)[codes]
        is_linked = (originals[codes] >= 0) & (sizes > 1) & ((sizes <= MAX_PARTIAL_COPIES) | (not view.is_partial))
        cases, others = cases[is_linked], originals[codes[is_linked]]
        if (codes_so_far[cases] != codes_so_far[others]).any():
            chances = values.chances(view, others, n - 1)
            np.minimum.at(least_chances, cases, chances)
            links.append((cases, others, chances))
            codes_so_far = _linked(cases, others, codes_so_far)
    limit, codes = least_chances[beyond_chance(least_chances)].max(initial=-1), np.arange(n)
    for cases, others, chances in links:
        codes = _linked(cases[chances <= limit], others[chances <= limit], codes)
    return codes if len(np.unique(codes)) < n else None


def _linked(cases: np.ndarray, others: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return new codes in which each of `cases` is also together with its one of `others`."""
    links = coo_array((np.ones(len(cases)), (codes[cases], codes[others])), shape=(len(codes), len(codes)))
    return connected_components(links, directed=False)[1][codes]
