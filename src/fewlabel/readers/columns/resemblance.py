"""Rows that are too alike to be independent: the rows of one subject."""

from functools import cached_property

import numpy as np
import pandas as pd

MAX_COLUMNS = 64
MAX_PAIRS = 2000
PAIRS_A_GROUP = 5
MIN_AUC = 0.75  # the chance that two rows of one group are nearer than two of neighbouring groups
MAX_P = 1e-5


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
