"""What each training column held, and how the cells and whole columns of a new table differ from that."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fewlabel.core.wording import counted, some
from fewlabel.data.wild_values import LARGEST, find_fences, is_wild
from fewlabel.novelty.shift import ShiftTest, differences_from_deciles
from fewlabel.novelty.tails import upper_bounds

RANGE_SHARE, CATEGORY_SHARE = 0.2, 0.05  # of the false alarms, for all the columns together
MAX_CATEGORIES = 200  # that are kept of a column
FAR = 1.5  # the least factor between a fence and the greatest or least size in training
TAIL_MARGIN = 0.05  # in logarithms
FINER = 3  # a size this many times below the step between a column's values is in another unit
RARE = 2  # a category of so few subjects suggests that others have not been seen yet


class Anomaly(NamedTuple):
    """How a column of new cases differs from training: in words, and by the rows that are unfamiliar for it."""

    column: str
    text: str
    rows: np.ndarray | None = None  # (n,) bool, or None if the column has only shifted


@dataclass(frozen=True)
class NumberProfile:
    """The columns of numbers. A value's size is its absolute value, and 0 has none: it is 0 in every unit."""

    names: list[str]
    deciles: np.ndarray  # (11, columns), from the least value to the greatest
    counts: np.ndarray
    size_deciles: np.ndarray  # (11, columns)
    size_counts: np.ndarray
    fences: np.ndarray  # (2, columns): beyond these, a value is wild
    size_fences: np.ndarray  # (2, columns)

    @classmethod
    def of(cls, numbers: pd.DataFrame, false_alarms: float, rows_a_subject: float) -> Self:
        """Describe the training columns. `false_alarms` is the share of ordinary cases that all rules may mark."""
        X = numbers.to_numpy(dtype=np.float64)
        fences = find_fences(X)
        wild = is_wild(X, fences)
        X = np.where(wild, np.nan, X)
        if wild.any(axis=1).sum() > 1 + false_alarms * len(X):  # as among thousands of skewed columns
            fences = np.full_like(fences, LARGEST) * [[-1], [1]]
        sizes = _sizes(X)
        size_fences = _size_fences(X, RANGE_SHARE * false_alarms / max(2 * X.shape[1], 1), rows_a_subject)
        return cls(list(numbers), _deciles(X), _counts(X), _deciles(sizes), _counts(sizes), fences, size_fences)

    @property
    def varies(self) -> np.ndarray:
        """Marks the columns that varied in training. No model relies on the others, so they make no case unfamiliar."""
        return self.deciles[0] < self.deciles[-1]

    def anomalies(
        self, frame: pd.DataFrame, test: ShiftTest, unit_factors: tuple[float, float] | None
    ) -> list[Anomaly]:
        """Find the columns in another unit, and among the rest those with outlying cells and those that have shifted.

        Without `unit_factors`, no column is taken to be in another unit.
        """
        X = frame[self.names].to_numpy(dtype=np.float64)
        far = self.varies & (is_wild(_sizes(X), self.size_fences) | is_wild(X, self.fences))
        shifted = test.finds_shift(differences_from_deciles(X, self.deciles), self.counts, _counts(X))
        rescaled = {} if unit_factors is None else self._in_other_units(X, shifted, test, unit_factors)
        in_same_unit = ~np.isin(np.arange(len(self.names)), list(rescaled))
        found = [self._rescaled(X[:, at], at, factor, far[:, at]) for at, factor in rescaled.items()]
        found += [self._far(X[:, at], at, far[:, at]) for at in np.flatnonzero(far.any(axis=0) & in_same_unit).tolist()]
        moved = np.flatnonzero(shifted & in_same_unit).tolist()
        return found + list(map(self._shifted, _deciles(X[:, moved]).T, moved))

    def _in_other_units(
        self, X: np.ndarray, shifted: np.ndarray, test: ShiftTest, unit_factors: tuple[float, float]
    ) -> dict[int, float]:
        """Return the factor of each column whose sizes have changed, and would be as in training if divided by it.

        Sicker patients can double a column too. But then other columns move as well, and it stays in its range.
        """
        sizes = _sizes(X)
        least_factor, least_over_others = unit_factors
        before = differences_from_deciles(sizes, self.size_deciles)
        changed = self.varies & test.finds_shift(before, self.size_counts, _counts(sizes))
        if not changed.any():
            return {}
        log_ratios = np.log(_deciles(sizes)) - np.log(self.size_deciles)
        log_factors = np.nan_to_num(log_ratios[2:-2].mean(axis=0))
        factors = np.exp(log_factors)
        times = np.exp(np.abs(log_factors))  # larger or smaller
        left_range = is_wild(sizes, self.size_deciles[[0, -1]]).sum(axis=0) > _counts(sizes) / 2
        is_explained = differences_from_deciles(sizes / factors, self.size_deciles) < before * 2 / 3
        is_alone = (np.count_nonzero(shifted | changed) == 1) & (before > 3 * _usual(before, 0))
        stands_out = times >= least_over_others * _usual(times, 1)
        rescaled = changed & (times >= least_factor) & (left_range | (is_explained & (is_alone | stands_out)))
        return {int(at): float(factors[at]) for at in np.flatnonzero(rescaled)}

    def _rescaled(self, values: np.ndarray, at: int, factor: float, far: np.ndarray) -> Anomaly:
        sizes, usual = _sizes(values), self.size_deciles[[0, -1], at]
        fits_only_as_it_is = ~is_wild(sizes, usual) & is_wild(sizes / factor, usual * [1 / FINER, FINER])
        rows = far | ~(np.isnan(sizes) | fits_only_as_it_is)
        times = f"{_rounded(max(factor, 1 / factor), 2)} times {'larger' if factor > 1 else 'smaller'}"
        span = _span(np.array([np.nanmin(values), np.nanmax(values)]))
        text = f"is about {times} than in training, as in another unit: {span}, against {_span(self.deciles[:, at])}."
        return Anomaly(self.names[at], f"{text} That marks {cases(rows.sum())}.", rows)

    def _far(self, values: np.ndarray, at: int, far: np.ndarray) -> Anomaly:
        usual = self.deciles[:, at]
        examples = some(map(_rounded, pd.unique(values[far])), 3)
        how = "far outside" if is_wild(values[far], usual[[0, -1]]).any() else "far nearer to 0 than any other value in"
        text = f"is {how} its training range, {_span(usual)}, in {cases(far.sum())}: {examples}."
        return Anomaly(self.names[at], text, far)

    def _shifted(self, deciles: np.ndarray, at: int) -> Anomaly:
        now, then = (f"{_rounded(np.median(one))} ({_span(one[1:-1])})" for one in (deciles, self.deciles[:, at]))
        text = f"has shifted: its median (and middle 80%) is {now}, against {then} in training."
        return Anomaly(self.names[at], text)


@dataclass(frozen=True)
class TextProfile:
    """A column of text."""

    name: str
    categories: list[str]  # the commonest first
    shares: np.ndarray
    count: int
    is_closed: bool  # whether a new category would be a surprise

    @classmethod
    def of(cls, values: pd.Series, subjects: np.ndarray, false_alarms: float) -> Self:
        """Describe a training column, in which a new category may mark this share of ordinary cases."""
        shares = values.value_counts(normalize=True)
        n_subjects = pd.Series(subjects).groupby(values.to_numpy()).nunique()
        are_rare = shares[n_subjects.index[n_subjects <= RARE]].sum() > false_alarms
        is_closed = 1 < len(shares) <= MAX_CATEGORIES and not are_rare
        kept = shares.iloc[:MAX_CATEGORIES]
        return cls(str(values.name), list(kept.index), kept.to_numpy(dtype=float), int(values.count()), is_closed)

    def anomalies(self, frame: pd.DataFrame, test: ShiftTest) -> list[Anomaly]:
        """Find the cells with a new category, and whether the share of some category has shifted."""
        values, found = frame[self.name], []
        unseen = (values.notna() & ~values.isin(self.categories)).to_numpy()
        if self.is_closed and unseen.any():
            words = some(map(repr, values[unseen].unique()), 3)
            text = f"has a value not seen in training in {cases(unseen.sum())}: {words}."
            found.append(Anomaly(self.name, text, unseen))
        if not self.categories:
            return found
        shares = values.value_counts(normalize=True).reindex(self.categories, fill_value=0).to_numpy(dtype=float)
        differences = np.abs(shares - self.shares)
        at = int(differences.argmax())
        if test.finds_shift(differences[at], self.count, int(values.count()), tries=len(shares)):
            now = f"{self.categories[at]!r} in {shares[at]:.0%} of the cases"
            found.append(Anomaly(self.name, f"has shifted: it is {now}, against {self.shares[at]:.0%} in training."))
        return found


def text_profiles(texts: pd.DataFrame, subjects: np.ndarray, false_alarms: float) -> list[TextProfile]:
    """Describe each column of text.

    If many columns have rare categories and there are few subjects, the other columns probably have some that were
    not seen. Then no new category counts as a surprise.
    """
    each = CATEGORY_SHARE * false_alarms / max(texts.shape[1], 1)
    profiles = [TextProfile.of(values, subjects, each) for _, values in texts.items()]
    closed = [one.is_closed for one in profiles if len(one.categories) > 1]
    if closed and sum(closed) * (1 - np.mean(closed)) / len(np.unique(subjects)) > false_alarms:
        return [replace(one, is_closed=False) for one in profiles]
    return profiles


def cases(count: int) -> str:
    """Write a number of cases, such as "1 case"."""
    return counted(count, "case")


def _sizes(X: np.ndarray) -> np.ndarray:
    return np.where(X == 0, np.nan, np.abs(X))


def _counts(X: np.ndarray) -> np.ndarray:
    return np.count_nonzero(~np.isnan(X), axis=0)


def _usual(values: np.ndarray, if_alone: float) -> float:
    """Return the median over the columns, without the greatest."""
    return float(np.median(np.sort(values)[:-1])) if len(values) > 1 else if_alone


def _size_fences(X: np.ndarray, chance: float, rows_a_subject: float) -> np.ndarray:
    """Return (2, columns): the sizes below and above which a new value lies with this chance, or less."""
    sizes = _sizes(X)
    with np.errstate(over="ignore"):
        low = np.exp(-upper_bounds(-np.log(sizes), chance, rows_a_subject, TAIL_MARGIN))
        high = np.exp(upper_bounds(np.log(sizes), chance, rows_a_subject, TAIL_MARGIN))
    crosses_zero = (X < 0).any(axis=0) & (X > 0).any(axis=0)
    low = np.where(crosses_zero, 0, np.fmin(low, np.fmin.reduce(sizes) / FAR))
    return np.stack([np.maximum(low, _steps(sizes) / FINER), np.fmax(high, np.fmax.reduce(sizes) * FAR)])


def _steps(sizes: np.ndarray) -> np.ndarray:
    """Return the least step between each column's sizes, such as 1 for counts. 0 unless many sizes are repeated."""
    steps = np.diff(np.sort(sizes, axis=0), axis=0, prepend=0)
    is_coarse = (steps == 0).sum(axis=0) > np.maximum(_counts(sizes) / 10, FINER)
    return np.where(is_coarse, np.min(steps, axis=0, where=steps > 0, initial=np.inf), 0)


def _deciles(X: np.ndarray) -> np.ndarray:
    """Return each column's least value, deciles and greatest value. NumPy's `nanquantile` loops over the columns."""
    counts = _counts(X)
    places = np.minimum(np.arange(11)[:, None] * counts // 10, np.maximum(counts - 1, 0))
    return np.take_along_axis(np.sort(X, axis=0), places, axis=0)


def _rounded(value: float, digits: int = 4) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


def _span(ordered: np.ndarray) -> str:
    return f"{_rounded(ordered[0])} to {_rounded(ordered[-1])}"
