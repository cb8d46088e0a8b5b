"""Finding picked cases in a table that has since been sorted, edited, rounded or given other columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fewlabel.data.bag_summaries import SIZE
from fewlabel.data.dataset import Dataset
from fewlabel.data.identity import ROUNDINGS, Matches, Values, View, digests_of, match, positions_of
from fewlabel.readers.tables.raw import name_key

MAX_COLUMNS = 64
COUNTED_ID = r"\D*\d{1,4}\D*"  # such as case12, which another cohort may use too
LEAST_CORRELATION, LEAST_CORRELATED = 0.9, 8  # of so many cases' values then and now, to show that their ids hold


class Places(NamedTuple):
    """Where a list's cases are in a dataset."""

    positions: np.ndarray  # -1 for a case that is not found
    n_guessed: int = 0  # cases that equal several rows, of which one was taken

    @property
    def found(self) -> np.ndarray:
        """Marks the cases of the list that are there."""
        return self.positions >= 0


@dataclass(frozen=True)
class CaseList:
    """Cases by their ids and values."""

    dataset: str
    ids: list[str]
    cells: dict[str, list[int]] | None  # by column: a number's bits, or a text's digest. Format 1 has none of bags.
    means: list[float] | None = None  # of those columns in the whole table. Format 1 has none.

    @classmethod
    def of(cls, dataset: Dataset, positions: np.ndarray) -> Self:
        """List these cases, with their values in the most varied columns."""
        values = dataset.values.select(dataset.values.by_variety()[:MAX_COLUMNS])
        cells = {
            name: (column.astype(np.uint32) if is_text else column.view(np.uint32)).tolist()
            for name, is_text, column in zip(values.names, values.is_text, values.cells[positions].T, strict=True)
        }
        return cls(dataset.name, dataset.ids[positions].tolist(), cells, values.means().tolist())

    def found_in(self, dataset: Dataset, taken: np.ndarray | None = None) -> Places:
        """Find the cases by their values, or by their ids where the values have changed.

        Among equal rows, one that is not `taken` is preferred.
        """
        same_id = positions_of(self.ids, dataset.ids)
        then, now, means = self._shared_columns(dataset.values)
        places = Places(np.full(len(self.ids), -1))
        for columns in _column_choices(then, now):
            sought, table = then.select(columns), now.select(columns)
            are_same = dataset.name == self.dataset if means is None else table.have_means(means[columns])
            both = replace(table, cells=np.vstack([table.cells, sought.cells]))  # a small table shows no value as rare
            matches = match(sought, digests_of(both, np.arange(len(table)), sought), same_id, are_same)
            if matches.found.sum() > places.found.sum():
                places = _one_row_each(matches, sought, table, same_id, dataset.labelled, taken)
            if matches.found.mean() > 0.5:
                break
        by_id = ~places.found & self._ids_hold(dataset, then, now, same_id, places)
        return Places(np.where(by_id, same_id, places.positions), places.n_guessed)

    def _shared_columns(self, values: Values) -> tuple[Values, Values, np.ndarray | None]:
        """Return the values then and now, and the means then, of the columns that are still there."""
        stored = pd.DataFrame(self.cells, index=range(len(self.ids)), dtype=np.uint32)
        columns = values.names.get_indexer(stored.columns)
        if (columns < 0).any():  # a header may have been respelled
            respelled = positions_of(list(map(name_key, stored)), values.names.map(name_key).to_numpy())
            columns = np.where(columns < 0, respelled, columns)
        are_shared = columns >= 0
        now = values.select(columns[are_shared])
        bits = stored.to_numpy(dtype=np.uint32)[:, are_shared]
        cells = np.where(now.is_text, (bits % 2**24).astype(np.float32), bits.view(np.float32))
        then = replace(now, cells=np.where(np.isnan(cells), np.inf, cells))
        return then, now, None if self.means is None else np.array(self.means)[are_shared]

    def _ids_hold(self, dataset: Dataset, then: Values, now: Values, same_id: np.ndarray, places: Places) -> np.ndarray:
        """Mark the cases that are the rows with their ids, whatever has become of their values."""
        has_id, is_found = same_id >= 0, places.found
        if not has_id.any() or (is_found.any() and (places.positions == same_id)[is_found].mean() < 0.5):
            return np.zeros(len(self.ids), dtype=bool)
        ids, theirs = pd.Series(self.ids), now.take(same_id)
        if self.cells is None:
            is_named = dataset.name == self.dataset
            return has_id & (dataset.kind != "table") & (is_named | ~ids.str.isdecimal().to_numpy())
        if not is_found.any() and _are_correlated(then.take(has_id), theirs.take(has_id)):
            return has_id
        are_same_data = dataset.name == self.dataset or is_found.any()
        common = r"\d{1,6}" if are_same_data else COUNTED_ID
        holds = ~ids.str.fullmatch(common).to_numpy(dtype=bool)
        if is_found.any():  # a row that differs in a cell or two was corrected
            view = View(np.arange(len(now.names)), ROUNDINGS[-1])
            holds |= (then.rounded(view)[0] == theirs.rounded(view)[0]).mean(axis=1) >= 0.5
        return has_id & holds


def _column_choices(then: Values, now: Values) -> Iterator[np.ndarray]:
    """Yield all the columns, and then those that still hold most of these cases' values, rounded or not."""
    columns = np.arange(len(now.names))
    if not len(columns):
        return
    yield columns
    forms = np.array([then.rounded(View(columns, rounding))[0] for rounding in (None, *ROUNDINGS)])
    is_intact = np.array([np.isin(forms[..., at], now.cells[:, at]).mean(axis=1).max() > 0.5 for at in columns])
    if is_intact.any() and not is_intact.all():
        yield columns[is_intact]


def _are_correlated(then: Values, now: Values) -> bool:
    """Tell whether the same cases were given in other units, or are bags of the same sizes with other features."""
    columns = then.names == SIZE if SIZE in then.names else ~then.is_text
    before, after = (pd.DataFrame(values.cells[:, columns]).rank() for values in (then, now))
    before, after = before - before.mean(), after - after.mean()
    correlations = ((before * after).sum() / np.sqrt((before**2).sum() * (after**2).sum())).dropna()
    return len(then) >= LEAST_CORRELATED and len(correlations) > 0 and correlations.median() > LEAST_CORRELATION


def _one_row_each(
    matches: Matches, sought: Values, table: Values, same_id: np.ndarray, known: np.ndarray, taken: np.ndarray | None
) -> Places:
    """Of several equal rows, take the one with the case's id, or else a labelled one at random, whatever its label."""
    positions, n_guessed = np.where(matches.by_id, same_id, -1), 0
    taken = np.zeros(len(known), dtype=bool) if taken is None else taken.copy()
    taken[positions[positions >= 0]] = True
    rng = np.random.default_rng(0)
    for case in np.flatnonzero(matches.found & ~matches.by_id).tolist():
        rows = matches.equal_to(case)
        with np.errstate(invalid="ignore"):
            distances = np.nansum(np.abs(table.cells[rows] - sought.cells[case])[:, ~table.is_text], axis=1)
        rows = rng.permutation(rows[distances == distances.min()])
        positions[case] = rows[np.lexsort([~known[rows], taken[rows]])[0]]
        taken[positions[case]] = True
        if known[rows].sum() > 1:
            n_guessed += 1
    return Places(positions, n_guessed)
