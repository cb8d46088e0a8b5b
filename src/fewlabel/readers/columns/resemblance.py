"""Rows that are too alike to be independent: copies, and the rows of one subject."""

from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.data.grouping import joined

MAX_COLUMNS = 64
MAX_PAIRS = 2000
PAIRS_A_GROUP = 5
MIN_AUC = 0.75  # the chance that two rows of one group are nearer than two of neighbouring groups
MAX_P = 1e-5
MIN_FINE_COLUMNS, MAX_NEAR_COPIES = 3, 10


class Resemblance:
    """Compares rows by the ranks of their numbers and by whether their categories agree."""

    def __init__(self, features: pd.DataFrame) -> None:
        self.features = features.iloc[:, :: features.shape[1] // MAX_COLUMNS + 1]

    def follows(self, codes: np.ndarray, name: str) -> bool:
        """Tell whether rows with one code are much more alike than rows with neighbouring codes.

        Rows of one age are alike too, but hardly more than those a year apart. `name` is the codes' own column.
        """
        from scipy.stats import mannwhitneyu

        compared = self.features.columns != name
        if compared.sum() < 2:
            return False
        same, apart = (self._differences(*pairs)[:, compared] for pairs in _pairs(codes))
        same = same[same.any(axis=1)]  # exact copies show nothing about this column
        if not len(same) or not len(apart):
            return False
        # One column that agrees may only say the same in other words, as a code and its name do.
        others = np.argsort(apart.mean(axis=0) - same.mean(axis=0))[:-1]
        test = mannwhitneyu(apart[:, others].mean(axis=1), same[:, others].mean(axis=1), alternative="greater")
        return bool(test.statistic >= MIN_AUC * len(same) * len(apart) and test.pvalue < MAX_P)

    @cached_property
    def _ranks(self) -> np.ndarray:
        ranks = [
            values.rank(pct=True).fillna(0.5) if values.dtype.kind == "f" else pd.factorize(values)[0]
            for _, values in self.features.items()
        ]
        return np.array(ranks, dtype=np.float32).reshape(-1, len(self.features)).T

    def _differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.minimum(np.abs(self._ranks[first] - self._ranks[second]), 0.5)


def _pairs(codes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return some pairs of rows with one code, and some with neighbouring codes."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    rows = shuffled[np.argsort(codes[shuffled], kind="stable")]
    sizes = np.bincount(codes[rows])
    starts, turn = (np.cumsum(sizes) - sizes)[:, None], np.arange(PAIRS_A_GROUP)
    within = (starts + turn)[turn + 1 < sizes[:, None]][:MAX_PAIRS]
    both = turn < np.minimum(sizes[:-1], sizes[1:])[:, None]
    left, right = ((side + turn)[both][:MAX_PAIRS] for side in (starts[:-1], starts[1:]))
    return [(rows[within], rows[within + 1]), (rows[left], rows[right])]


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
