"""Finding rows and bags that are copies of each other, which a fold must not part."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fewlabel.data.examples import Bags, Examples
from fewlabel.data.grouping import linked
from fewlabel.data.identity import Values, beyond_chance
from fewlabel.data.near_copies import near_pairs, picture_hashes

MAX_PARTIAL_COPIES = 10  # if more rows share their measurements, these describe something else, such as a site


def find_copies(examples: Examples) -> np.ndarray | None:
    """Return a code for each example, shared by copies. None if there are none.

    A copy may be rounded, and a bag's instances may be in another order. A row's copy may differ in a date or a source,
    as long as its measurements are those of few other rows. An image may have been compressed or scaled.
    """
    n = len(examples)
    candidates = list(_equal_pairs(Values.of(examples)))
    least_chances = np.full(n, np.inf)
    for cases, _, chances in candidates:
        np.minimum.at(least_chances, cases, chances)
    limit = least_chances[beyond_chance(least_chances)].max(initial=-1)
    codes = np.arange(n)
    for cases, originals, chances in candidates:
        codes = linked(codes, cases[chances <= limit], originals[chances <= limit])
    if isinstance(examples, Bags) and examples.are_whole_images:
        hashes = picture_hashes(examples)
        codes = linked(codes, *near_pairs(hashes, hashes))
    return codes if len(np.unique(codes)) < n else None


def _equal_pairs(values: Values) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each view that shows new copies, yield the cases, the one that each equals, and the chance of that."""
    codes_so_far = np.arange(len(values))
    for view in values.views():
        # One of a pair must have no more digits than the view. If both have more, they are merely close.
        are_rounded = values.are_rounded(view)
        if not are_rounded.any():
            continue
        cases, digests = values.digests(view)
        codes, distinct = pd.factorize(digests)
        original_of_code = np.full(len(distinct), -1)
        original_of_code[codes[are_rounded[cases]]] = cases[are_rounded[cases]]
        sizes = np.bincount(codes)[codes]
        is_copy = (original_of_code[codes] >= 0) & (sizes > 1)
        if view.is_partial:
            is_copy &= sizes <= MAX_PARTIAL_COPIES
        cases, originals = cases[is_copy], original_of_code[codes[is_copy]]
        if (codes_so_far[cases] != codes_so_far[originals]).any():
            yield cases, originals, values.chances(view, originals, len(values) - 1)
            codes_so_far = linked(codes_so_far, cases, originals)
