"""Knowing a case again by its values, after its table was sorted, renumbered, rounded or renamed.

A case has a digest for each of several views: some of its columns, rounded in some way. Two cases are the same if they
share a digest that cases like them are unlikely to share by chance. Picks, `evaluate` and copies all use this.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fewlabel.core.hashing import text_digest
from fewlabel.data.bag_summaries import CHECKSUMS, summary_frame
from fewlabel.data.examples import Examples, Table

TEXT_PARTS = (" (digest 1)", " (digest 2)", " (digest 3)")
FALSE_MATCHES = 0.01  # the share of the matches that may be chance
CERTAIN = 1e-12  # so few chance matches are expected that dependent columns cannot explain an exact one
# (decimals, significant digits), finest first. A view also recognises any finer rounding than its own.
ROUNDINGS = ((None, None), (6, None), (4, None), (None, 4), (3, None), (None, 3), (2, None), (None, 2), (2, 2), (1, 2))
MOST_DIGITS, NOISE = 5, 2e-7  # what single precision rounds safely, and its relative error
ROUNDED_CELLS, MAX_ROUNDED_COLUMNS = 12, 200  # a rounded view has enough columns for so many cells other than 0
MAX_TIES, MIN_MEASURED_COLUMNS = 6, 3
COMMON_NEAR_MISSES = 0.05  # of the rows, from which the columns are not taken to be independent
MAX_SAMPLED_ROWS, MAX_WEIGHED_COLUMNS = 20_000, 512
COMMONLY_MERGED = 0.05  # of the cases, from which some of the columns do not tell them apart
SAME_MEANS = 0.2  # standard errors. The means of another cohort lie about 1.4 away.


class View(NamedTuple):
    """Some columns, as they are or with their numbers rounded."""

    columns: np.ndarray
    rounding: tuple[int | None, int | None] | None = None
    is_partial: bool = False  # it leaves out the text and whole numbers, such as a source or a date


@dataclass(frozen=True, eq=False)
class Values:
    """Cases as rows of single-precision numbers, which survive a spreadsheet. A number stands for each text."""

    names: pd.Index
    cells: np.ndarray  # (cases, columns), with infinity for a gap
    is_text: np.ndarray  # (columns,)

    @classmethod
    def of(cls, examples: Examples) -> Self:
        """Take a table's rows, or a summary of each bag."""
        frame = _with_text_digests(examples) if isinstance(examples, Table) else summary_frame(examples)
        is_text = np.array([dtype.kind not in "biuf" for dtype in frame.dtypes], dtype=bool)
        cells = np.empty(frame.shape, dtype=np.float32)
        with np.errstate(over="ignore"):
            cells[:, ~is_text] = frame.loc[:, ~is_text].to_numpy(dtype=np.float32)
        for at in np.flatnonzero(is_text):
            cells[:, at] = pd.util.hash_array(frame.iloc[:, at].to_numpy(dtype=object, na_value="")) % 2**24
        cells[np.isnan(cells)] = np.inf
        return cls(frame.columns.astype(str), cells + np.float32(0), is_text)  # adding turns -0 into 0

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, positions: np.ndarray) -> Self:
        """Return the cases at these positions."""
        return replace(self, cells=self.cells[positions])

    def select(self, columns: Sequence[int] | np.ndarray) -> Self:
        """Return the columns at these positions."""
        return type(self)(self.names[columns], self.cells[:, columns], self.is_text[columns])

    def by_variety(self) -> np.ndarray:
        """Return the columns, those with the most different values first."""
        ordered = np.sort(self.cells[_sample(len(self), 1000)], axis=0)
        return np.argsort(-(ordered[1:] != ordered[:-1]).sum(axis=0), kind="stable")

    def views(self) -> list[View]:
        """Return the views in which these cases are compared, the most telling first."""
        columns = self.by_variety()
        if (is_checksum := self.names[columns].isin(CHECKSUMS)).any():
            others = columns[~is_checksum]
            return [View(columns[is_checksum]), *(View(others, rounding) for rounding in ROUNDINGS if len(others))]
        finite = np.where(np.isfinite(self.cells), self.cells, 0)
        is_measured = ((finite != np.rint(finite)).any(axis=0) & ~self.is_text)[columns]
        can_change = is_measured | ((np.abs(finite) > 100).any(axis=0) & ~self.is_text)[columns]
        # A rounded view takes only as many of the columns that rounding can change as it needs to tell cases apart.
        filled = np.maximum((finite != 0).mean(axis=0), ROUNDED_CELLS / MAX_ROUNDED_COLUMNS)[columns]
        whole = columns[~can_change | (np.cumsum(np.where(can_change, filled, 0)) <= ROUNDED_CELLS)]
        measured = columns[is_measured][np.cumsum(filled[is_measured]) <= ROUNDED_CELLS]
        views = [View(columns)]
        if (is_of_text := self.names[columns].str.endswith(TEXT_PARTS)).any() and not is_of_text.all():
            views.append(View(columns[is_of_text], is_partial=True))
        if can_change.any():
            views += [View(whole, rounding) for rounding in ROUNDINGS]
        if len(measured) >= MIN_MEASURED_COLUMNS and len(measured) < len(whole):
            views += [View(measured, rounding, is_partial=True) for rounding in ROUNDINGS]
        return views

    def rounded(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """Return the view's cells, rounded to the nearest and then to the other side where they lie halfway.

        Programs round 0.125 differently, and it may itself be a rounded 0.1248 or 0.1252.
        """
        nearest = self.cells[:, view.columns]
        if view.rounding is None:
            return nearest, nearest
        other = nearest.copy()
        are_numbers = ~self.is_text[view.columns]
        numbers = nearest[:, are_numbers].astype(float)
        decimals, digits = view.rounding
        step = _last_place(numbers, decimals, digits or MOST_DIGITS)
        with np.errstate(invalid="ignore", over="ignore"):
            steps = numbers / step
            whole = np.rint(steps)
            is_tie = np.abs(steps - whole) >= 0.5 - NOISE * np.abs(steps)
            nearest[:, are_numbers] = whole * step + 0.0
            other[:, are_numbers] = np.where(is_tie, whole + np.sign(steps - whole), whole) * step + 0.0
        return nearest, other

    def are_rounded(self, view: View) -> np.ndarray:
        """Mark the cases that have no more digits than the view."""
        are_rounded = np.ones(len(self), dtype=bool)
        if view.rounding is None or view.rounding == ROUNDINGS[0]:
            return are_rounded
        # The first column rules out most cases of a large table, which spares looking at their others.
        for columns in np.split(view.columns[~self.is_text[view.columns]], [1]):
            numbers = self.cells[np.ix_(are_rounded, columns)].astype(float)
            steps = np.nan_to_num(numbers, posinf=0, neginf=0) / _last_place(numbers, *view.rounding)
            are_rounded[are_rounded.copy()] = (np.abs(steps - np.rint(steps)) <= NOISE * np.abs(steps)).all(axis=1)
            if not are_rounded.any():
                break
        return are_rounded

    def digests(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """Return positions of cases and their digests. A case has one for each way to round its cells."""
        nearest, other = self.rounded(view)
        cases = np.arange(len(self))
        digests = _cell_digests(nearest).sum(axis=1)
        is_tie = nearest != other
        n_ties = np.zeros(len(self), dtype=int)
        for at in np.flatnonzero(is_tie.any(axis=0)).tolist():
            # Each digest of a case with a tie here gets a twin, in which this cell is rounded the other way.
            n_ties += is_tie[:, at]
            again = np.flatnonzero((is_tie[:, at] & (n_ties <= MAX_TIES))[cases])
            before, after = (_cell_digests(side[cases[again], at, None], at)[:, 0] for side in (nearest, other))
            cases, digests = np.r_[cases, cases[again]], np.r_[digests, digests[again] - before + after]
        return cases, digests

    def chances(self, view: View, cases: np.ndarray, n_others: int) -> np.ndarray:
        """Return for each of these cases how many of `n_others` different cases would equal it in the view."""
        rows = np.union1d(cases, _sample(len(self), MAX_SAMPLED_ROWS))
        sample = self.take(rows)
        positions, digests = sample.digests(view)
        first_equal = pd.Series(positions).groupby(digests, sort=False).transform("min").groupby(positions).min()
        distinct, kinds = np.unique(first_equal, return_inverse=True)  # copies count once
        cells = _cell_digests(sample.take(distinct).rounded(view)[0][:, :MAX_WEIGHED_COLUMNS])
        log_shares = np.log(np.column_stack([_shares(column) for column in cells.T]))
        chances = np.exp(log_shares.sum(axis=1))
        near_misses = _near_misses(cells)
        if np.count_nonzero(near_misses.any(axis=1)) >= max(COMMON_NEAR_MISSES * len(cells), 4):
            chances = _if_dependent(log_shares, near_misses / (len(cells) - 1), view.rounding in (None, ROUNDINGS[0]))
        return n_others * chances[kinds[np.searchsorted(rows, cases)]]

    def means(self) -> np.ndarray:
        """Return each column's mean, in which a gap counts as 0."""
        return np.nan_to_num(self.cells, posinf=0, neginf=0).mean(axis=0, dtype=float)

    def have_means(self, means: np.ndarray) -> bool:
        """Tell whether these are, as a whole, the cases that had these means. It is all that coarse tables show."""
        spreads = np.nan_to_num(self.cells, posinf=0, neginf=0).std(axis=0, dtype=float)
        gaps = (self.means() - means)[spreads > 0] / spreads[spreads > 0] * np.sqrt(len(self))
        return len(gaps) > 1 and bool(np.sqrt(np.mean(gaps**2)) < SAME_MEANS)


class Digests(NamedTuple):
    """What is kept of some cases in one view. It holds none of their values."""

    view: View
    cases: np.ndarray  # their positions, one for each digest
    digests: np.ndarray
    chances: np.ndarray  # how many of the cases another case would equal by chance
    merged: float  # the share of the cases that only this view makes equal to another


def digests_of(values: Values, cases: np.ndarray, sought: Values | None = None) -> Iterator[Digests]:
    """Yield each view's digests of the `cases` among `values`, or just those digests that the `sought` cases have."""
    own = values.take(cases)
    exact = _cell_digests(own.cells).sum(axis=1)
    for view in values.views():
        positions, digests = own.digests(view)
        is_kept = np.ones(len(digests), dtype=bool) if sought is None else np.isin(digests, sought.digests(view)[1])
        chances, merged = np.zeros(0), 0.0
        if is_kept.any():
            nearest, kept = digests[: len(cases)], positions[is_kept]
            # Where no two cases are equal, equality is rare, however coarse their columns.
            chances = np.minimum(values.chances(view, cases[kept], len(cases)), len(cases) * _shares(nearest)[kept])
            merged = 2 * (1 - len(pd.unique(nearest)) / len(pd.unique(exact)))
            if view.is_partial and merged > COMMONLY_MERGED:  # these measurements describe a site or the like
                continue
        yield Digests(view, positions[is_kept].astype(np.int32), digests[is_kept], chances.astype(np.float32), merged)


@dataclass(frozen=True)
class Matches:
    """How some cases were found among known ones."""

    known: list[Digests]
    views: np.ndarray  # (cases,) the first of `known` in which each equals some case, or -1
    digests: np.ndarray  # (cases,) its digest there
    by_id: np.ndarray  # (cases,) it equals the case that has its id, and such agreement is too common to be chance
    found: np.ndarray  # (cases,) by id or by values, beyond chance

    def equal_to(self, case: int) -> np.ndarray:
        """Return the positions of the known cases that this one equals."""
        known = self.known[self.views[case]]
        return known.cases[known.digests == self.digests[case]]


def match(values: Values, known: Iterable[Digests], namesakes: np.ndarray, are_same_table: bool = False) -> Matches:
    """Look for cases among known ones. `namesakes` has the position of the known case with each one's id, or -1.

    With `are_same_table`, the two are known to be the same as a whole, so a case need not be rare to be found.
    """
    n, used = len(values), []
    views = np.full(n, -1)
    digests = np.zeros(n, dtype=np.uint64)
    chances = np.full(n, np.inf)
    by_id = np.zeros(n, dtype=bool)
    are_finer = np.zeros(n, dtype=bool)
    crowds = np.zeros(n)  # the share of the known cases that each equals
    for number, one in enumerate(known):
        used.append(one)
        left = np.flatnonzero(views < 0)
        positions, theirs = values.take(left).digests(one.view)
        by_digest = pd.Series(one.chances).groupby(one.digests).agg(["max", "size"])
        at = by_digest.index.get_indexer(theirs)
        cases, theirs, at = left[positions[at >= 0]], theirs[at >= 0], at[at >= 0]
        views[cases], digests[cases] = number, theirs
        chances[cases] = by_digest["max"].to_numpy()[at]
        if len(cases):  # a case with more digits than the view may only be close
            finer = cases[~values.take(cases).are_rounded(one.view)]
            chances[finer], are_finer[finer] = np.maximum(chances[finer], one.merged), True
        crowds[cases] = by_digest["size"].to_numpy()[at] / (one.cases.max(initial=0) + 1)
        # A digest plus a position stands for both, so one look-up tells whether a case equals its namesake.
        with_ids = pd.Index(theirs + namesakes[cases].astype(np.uint64))
        by_id[cases[with_ids.isin(one.digests + one.cases.astype(np.uint64)) & (namesakes[cases] >= 0)]] = True
        if (views >= 0).all():
            break
    chance_to_agree = 0 if are_same_table or not by_id.any() else crowds[by_id].mean()
    if not _is_mostly(by_id[namesakes >= 0], chance_to_agree):
        by_id[:] = False
    found = np.zeros(n, dtype=bool)
    found[~by_id] = beyond_chance(chances[~by_id])
    if found.sum() == 1 and not by_id.any():  # correlated columns make a lone close case far likelier than it seems
        found &= beyond_chance(np.where(are_finer, np.sqrt(chances), chances))
    if (views >= 0).any() and (are_same_table or (found.mean() > 0.5 and (views >= 0).mean() > 0.95)):
        # Then the others are there too, if they agree as closely as most do.
        found |= (views >= 0) & (views <= np.quantile(views[views >= 0], 0.8, method="higher"))
    return Matches(used, views, digests, by_id, found | by_id)


def positions_of(ids: Sequence[str] | np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return where each id first occurs, or -1."""
    positions = pd.Series(np.arange(len(among)), pd.Index(among))
    return positions[~positions.index.duplicated()].reindex(ids, fill_value=-1).to_numpy()


def beyond_chance(chances: np.ndarray) -> np.ndarray:
    """Mark the matches that count, by Benjamini and Hochberg's rule. A case with no match has an infinite chance."""
    ordered = np.sort(chances)
    passing = ordered[ordered <= FALSE_MATCHES * np.arange(1, len(chances) + 1) / len(chances)]
    return chances <= passing.max(initial=0)


def _with_text_digests(table: Table) -> pd.DataFrame:
    """Put three digests in the place of each free text, which tells as much as several cells of a category."""
    parts = {}
    for name in table.texts:
        texts = table.frame[name]
        if table.beside_texts is not None and texts.isna().any():  # two cases are not the same for having no text
            texts = texts.fillna(pd.util.hash_pandas_object(table.beside_texts.frame, index=False).astype(str))
        digests = texts.map(lambda text: text_digest(" ".join(text.casefold().split())), na_action="ignore")
        for at, part in enumerate(TEXT_PARTS):
            parts[name + part] = digests.astype(texts.dtype).str[8 * at : 8 * at + 8]
    return table.frame.drop(columns=list(table.texts)).assign(**parts) if parts else table.frame


def _is_mostly(agree: np.ndarray, chance: float) -> bool:
    """Tell whether nearly all agree, and more than would if each did by this chance."""
    from scipy.special import bdtrc

    if not len(agree) or agree.mean() < 0.8:
        return False
    return bool(bdtrc(agree.sum() - 1, len(agree), chance) < FALSE_MATCHES / 10)


def _last_place(numbers: np.ndarray, decimals: int | None, digits: int | None) -> np.ndarray:
    """Return the place value of the last digit that each number keeps."""
    with np.errstate(divide="ignore"):
        leading = np.floor(np.log10(np.abs(numbers))).clip(-50, 50).astype(int)
    by_digits = leading + 1 - (digits or 50)
    return (10.0 ** np.arange(-100, 51))[np.maximum(by_digits, -(decimals or 100)) + 100]


def _cell_digests(cells: np.ndarray, first_column: int = 0) -> np.ndarray:
    """Return a digest of each cell and its column, whose sum is a digest of the row. It mixes as SplitMix64 does."""
    columns = np.arange(first_column + 1, first_column + 1 + cells.shape[1], dtype=np.uint64)
    mixed = cells.view(np.uint32) + (columns << np.uint64(32))
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def _shares(column: np.ndarray) -> np.ndarray:
    """Return the share of other cases that have each case's value. For a value of its own it is Good and Turing's."""
    counts = _counts(column)
    n_alone, n_in_pairs = np.bincount(counts, minlength=3)[1:3].tolist()
    of_own = min((n_in_pairs + 1) / max(n_alone, 1), 1)
    return np.maximum(counts - 1, of_own) / max(len(column) - 1, 1)


def _near_misses(cells: np.ndarray) -> np.ndarray:
    """Return for each cell how many rows differ from its own in that column alone."""
    whole = cells.sum(axis=1)
    return np.column_stack([_counts(whole - column) for column in cells.T]) - _counts(whole)[:, None]


def _counts(digests: np.ndarray) -> np.ndarray:
    codes = pd.factorize(digests)[0]
    return np.bincount(codes)[codes]


def _if_dependent(log_shares: np.ndarray, near_misses: np.ndarray, is_exact: bool) -> np.ndarray:
    """Return each row's chance to equal another, given the shares of rows that differ from it in one column.

    Where those are more common than independent columns would make them, equal rows are more common too.
    """
    log_chances = log_shares.sum(axis=1)
    predicted = (np.exp(log_chances[:, None] - log_shares) * -np.expm1(log_shares)).sum(axis=1).mean()
    observed = near_misses.sum(axis=1).mean()
    power = np.log(observed) / np.log(max(predicted, 1e-300)) if observed > predicted else 1.0
    is_certain = is_exact & (log_chances < np.log(CERTAIN / len(log_shares)))
    by_neighbours = (near_misses * np.exp(log_shares)).mean(axis=1)
    return np.maximum(np.exp(np.where(is_certain, log_chances, power * log_chances)), by_neighbours)


def _sample(n: int, size: int) -> np.ndarray:
    return np.arange(n) if n <= size else np.random.default_rng(0).choice(n, size, replace=False)
