"""Finding rows and bags that are copies of each other, which a fold must not part."""

import zlib
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags
from fewlabel.data.grouping import joined

MIN_FINE_COLUMNS, MAX_NEAR_COPIES = 3, 10
CHANCE = 1e-3  # equal bags are copies if any two of the cohort would be equal less often than this
_SAMPLED_BAGS, _SAMPLED_INSTANCES, _SAMPLED_VALUES = 64, 8, 4096


def content_key(instances: np.ndarray) -> str:
    """Return what bags of the same instances, in any order, have in common."""
    checksums = np.sort([zlib.crc32(instance.data) for instance in np.ascontiguousarray(instances)])
    return digest(checksums, instances.max(axis=0))


def copied_bags(bags: Bags, keys: Sequence[str] | None = None) -> list[np.ndarray]:
    """Return the positions of each set of equal bags. Tiny bags of a few common values are equal by chance."""
    equal = list(
        pd.Series(range(len(bags)))
        .groupby(np.array(keys or [content_key(bag) for bag in bags]), sort=False)
        .indices.values()
    )
    repeated = [positions for positions in equal if len(positions) > 1]
    if not repeated:
        return []
    sampled = equal[:: -(-len(equal) // _SAMPLED_BAGS)]
    usual = np.concatenate([_thinned(bags[positions[0]][:_SAMPLED_INSTANCES]) for positions in sampled])
    limit = np.log(CHANCE / (len(bags) * (len(bags) - 1) / 2))
    return [positions for positions in repeated if _log_chance(_thinned(bags[positions[0]]), usual) < limit]


def _thinned(instances: np.ndarray) -> np.ndarray:
    """Return (instances, values), with evenly spaced values of a wide instance."""
    flat = instances.reshape(len(instances), -1)
    return flat[:, :: -(-flat.shape[1] // _SAMPLED_VALUES)].copy()


def _log_chance(instances: np.ndarray, usual: np.ndarray) -> float:
    """Return the log probability of drawing these values, each from its own column of `usual`."""
    enough = instances[: max(8, _SAMPLED_VALUES // instances.shape[1])]
    matches = (enough[:, None] == usual[None]).sum(axis=1)
    return float(np.log(np.maximum(matches, 1) / len(usual)).sum())


def copied_rows(features: pd.DataFrame) -> np.ndarray | None:
    """Return a code for each row, shared by copies. None if there are none.

    A copy may differ in a date or a source, as long as its fine measurements are those of few other rows.
    """
    numbers = features.select_dtypes("number")
    fine = numbers.loc[:, (numbers.to_numpy() % 1 > 0).any(axis=0)]
    if MIN_FINE_COLUMNS <= fine.shape[1] < features.shape[1]:
        same, whole = _copies(fine), _copies(features)
        if same is not None and np.bincount(same).max() <= MAX_NEAR_COPIES:
            return same if whole is None else joined(same, whole)
        return whole
    return _copies(features)


def _copies(features: pd.DataFrame) -> np.ndarray | None:
    """Return a code for each row, shared by equal rows unless they may be equal by chance."""
    codes, hashes = pd.factorize(pd.util.hash_pandas_object(features, index=False).to_numpy())
    if len(hashes) == len(codes):
        return None
    distinct = features.iloc[np.unique(codes, return_index=True)[1]]
    cells = np.column_stack([pd.factorize(values, use_na_sentinel=False)[0] for _, values in distinct.items()])
    repeated, n = np.bincount(codes) > 1, len(cells)
    # How many other rows would equal a row if the columns were independent. A value of its own counts as very rare.
    shares = [(np.bincount(column)[column[repeated]] - 1 + 1 / n) / n for column in cells.T]
    log_expected = np.log(n) + np.log(shares).sum(axis=0)
    # Where rows that differ in one cell are common, the columns are far from independent and equal rows are common too.
    coarse = (log_expected > np.log(1e-12)).any() and _have_near_misses(cells)[repeated].mean() > 0.25
    copied = np.zeros(n, dtype=bool)
    copied[repeated] = log_expected < np.log(1e-12 if coarse else 0.005)
    return np.where(copied[codes], codes, n + np.arange(len(codes))) if copied.any() else None


def _have_near_misses(cells: np.ndarray) -> np.ndarray:
    """Mark the rows from which another differs in just one column. All the rows differ."""
    rng = np.random.default_rng(0)
    parts = np.column_stack([rng.integers(2**63, size=column.max() + 1, dtype=np.uint64)[column] for column in cells.T])
    whole = parts.sum(axis=1)
    return np.any([pd.Series(whole - part).duplicated(keep=False) for part in parts.T], axis=0)
