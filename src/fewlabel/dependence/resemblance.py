"""Whether rows are too alike to be independent: those with one code, or those that are next to each other in time."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from fewlabel.core.distances import squared_distances

MAX_COLUMNS = 64
MAX_PAIRS, PAIRS_A_GROUP = 2000, 5
MIN_AUC = 0.75  # the chance that two rows of one group are nearer than two of neighbouring groups
MAX_P, LENIENT_P = 1e-5, 0.01
MAX_ROWS_TRIED = 200  # whose nearest neighbours are looked for
MIN_SHARE, TIMES_CHANCE = 0.35, 3  # of the rows whose nearest neighbour is also near in time


class Resemblance:
    """Compares rows by the ranks of their numbers and by whether their categories agree.

    Rows of one `known` group, such as copies, are never compared: they would be alike under any code.
    """

    def __init__(self, features: pd.DataFrame) -> None:
        self.features = features.iloc[:, :: features.shape[1] // MAX_COLUMNS + 1]

    def follows(self, codes: np.ndarray, name: str, known: np.ndarray, lenient: bool = False) -> bool:
        """Tell whether rows with one code are much more alike than rows with neighbouring codes.

        Rows of one age are alike too, but hardly more than those a year apart. `name` is the codes' own column.
        `lenient` asks for less evidence, where a wrong yes costs little.
        """
        from scipy.stats import mannwhitneyu

        compared = self.features.columns != name
        if compared.sum() < 2:
            return False
        same, apart = (self._differences(*pairs)[:, compared] for pairs in _pairs(codes, known))
        same = same[same.any(axis=1)]  # equal rows show nothing about this column
        if not len(same) or not len(apart):
            return False
        # One column that agrees may only say the same in other words, as a code and its name do.
        others = np.argsort(apart.mean(axis=0) - same.mean(axis=0))[:-1]
        test = mannwhitneyu(apart[:, others].mean(axis=1), same[:, others].mean(axis=1), alternative="greater")
        auc = test.statistic / (len(same) * len(apart))
        return bool(auc >= MIN_AUC and test.pvalue < (LENIENT_P if lenient else MAX_P))

    def nearest(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return some rows, and for each the nearest that differs from it. All the columns must hold numbers."""
        ranks = self._ranks
        rows = np.random.default_rng(0).permutation(len(ranks))[:MAX_ROWS_TRIED]
        equal = pd.factorize(ranks @ np.random.default_rng(0).random(ranks.shape[1]))[0]  # a code for equal rows
        found = []
        for block in np.array_split(rows, len(ranks) // 20_000 + 1):
            distances = squared_distances(ranks[block], ranks)
            distances[(known[block, None] == known) | (equal[block, None] == equal)] = np.inf
            found.append(np.where(np.isfinite(distances.min(axis=1)), distances.argmin(axis=1), -1))
        nearest = np.concatenate(found)
        return rows[nearest >= 0], nearest[nearest >= 0]

    @cached_property
    def _ranks(self) -> np.ndarray:
        ranks = [
            _quantiles(values.to_numpy()) if values.dtype.kind == "f" else pd.factorize(values)[0]
            for _, values in self.features.items()
        ]
        return np.array(ranks, dtype=np.float32).reshape(-1, len(self.features)).T

    def _differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.minimum(np.abs(self._ranks[first] - self._ranks[second]), 0.5)


def share_near_in_time(pairs: tuple[np.ndarray, np.ndarray], places: np.ndarray, strata: np.ndarray, gap: int) -> float:
    """Return the share of pairs of rows that lie within `gap` places, or 0 if that is small or may be chance.

    Chance is what the places give when they are shuffled within `strata`, so sorting by class counts for nothing.
    """
    shuffled = np.empty_like(places)
    lots = np.random.default_rng(0).random(len(places))
    shuffled[np.argsort(strata, kind="stable")] = places[np.lexsort((lots, strata))]
    n_near, by_chance = (np.count_nonzero(np.abs(at[pairs[0]] - at[pairs[1]]) <= gap) for at in (places, shuffled))
    n_pairs = max(len(pairs[0]), 1)
    chance = min(max(by_chance / n_pairs, 2 * gap / len(places)), 1)
    # Two rows are often each other's nearest, so the pairs count half.
    is_clear = bdtrc(n_near // 2 - 1, n_pairs // 2, chance) < 10 * MAX_P
    return n_near / n_pairs if is_clear and n_near / n_pairs >= max(MIN_SHARE, TIMES_CHANCE * chance) else 0


def _quantiles(values: np.ndarray) -> np.ndarray:
    """Return ranks from 0 to 1, by a sample of the values, which is quicker than sorting all. A gap gets 0.5."""
    sample = values[:: len(values) // MAX_PAIRS + 1]
    steps, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    if not len(steps):
        return np.full(len(values), 0.5)
    return np.nan_to_num(np.interp(values, steps, (np.cumsum(counts) - counts / 2) / counts.sum()), nan=0.5)


def _pairs(codes: np.ndarray, known: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return some pairs of rows with one code, and some with neighbouring codes."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    shuffled = shuffled[~pd.Series(codes[shuffled] * (known.max() + 1) + known[shuffled]).duplicated()]
    rows = shuffled[np.argsort(codes[shuffled], kind="stable")]
    sizes = np.bincount(codes[rows])
    starts = (np.cumsum(sizes) - sizes)[:, None]  # of each group in `rows`
    turn = np.arange(max(PAIRS_A_GROUP, 100 // len(sizes)))  # the places in a group that are tried
    within = (starts + turn)[turn + 1 < sizes[:, None]][:MAX_PAIRS]
    both = turn < np.minimum(sizes[:-1], sizes[1:])[:, None]
    left, right = (rows[(side + turn)[both][:MAX_PAIRS]] for side in (starts[:-1], starts[1:]))
    differ = known[left] != known[right]
    return [(rows[within], rows[within + 1]), (left[differ], right[differ])]
