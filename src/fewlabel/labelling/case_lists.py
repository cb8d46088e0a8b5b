"""Knowing cases again in a table that has since been sorted, edited, or given other columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.labels import UNLABELED

MAX_COLUMNS = 64


@dataclass(frozen=True)
class CaseList:
    """Cases by their ids and, since a table may have none, by digests of their cells."""

    dataset: str
    ids: list[str]
    cells: dict[str, list[int]] | None  # by column; None for bags

    @classmethod
    def of(cls, dataset: Dataset, positions: np.ndarray) -> Self:
        examples, cells = dataset.examples, None
        if isinstance(examples, Table):
            frame = examples.frame.iloc[positions, : 10 * MAX_COLUMNS]
            telling = frame.nunique().sort_values(ascending=False, kind="stable").index[:MAX_COLUMNS]
            cells = {str(name): _digests(frame[name]).tolist() for name in telling}
        return cls(dataset.name, dataset.ids[positions].tolist(), cells)

    def found_in(self, dataset: Dataset) -> np.ndarray:
        """Return each case's position, or -1. Of equal rows it is a labelled one, unless an id tells."""
        by_id, examples = pd.Index(dataset.ids).get_indexer(self.ids), dataset.examples
        if not isinstance(examples, Table) or self.cells is None:
            return by_id if self.cells is None and dataset.kind == "bags" else np.full(len(by_id), -1)
        if dataset.reading.id and dataset.name == self.dataset and (by_id >= 0).all():
            return by_id
        then, now = self._intact_columns(examples.frame)
        if then.empty:
            return by_id if dataset.reading.id and dataset.name == self.dataset else np.full(len(by_id), -1)
        agreement = (now.to_numpy()[by_id] == then.to_numpy()).mean(axis=1) * (by_id >= 0)
        by_values = _equal_rows(then, now, dataset.y, must_be_alone=then.shape[1] < len(self.cells))
        are_same_data = dataset.name == self.dataset or (by_values >= 0).any()
        kept_their_order = np.median(agreement) == 1 and are_same_data  # then a row that differs was edited
        id_holds = (agreement == 1) & are_same_data | (kept_their_order & (by_values < 0) & (agreement >= 0.5))
        return np.where((by_id >= 0) & (id_holds | (bool(dataset.reading.id) and are_same_data)), by_id, by_values)

    def _intact_columns(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the digests, then and now, of the columns that still hold most of these cases' values."""
        then, known = pd.DataFrame(self.cells, dtype=np.uint32), set(self.cells or ())
        now = pd.DataFrame({str(name): _digests(frame[name]) for name in frame if str(name) in known})
        intact = [name for name in now if then[name].isin(now[name]).mean() > 0.5]
        return then[intact], now[intact]


def _equal_rows(then: pd.DataFrame, now: pd.DataFrame, y: np.ndarray, must_be_alone: bool) -> np.ndarray:
    """Where columns were lost, rows that are equal in the others may be different cases."""
    wanted, keys = (pd.util.hash_pandas_object(frame, index=False).to_numpy() for frame in (then, now))
    labelled_first = np.argsort(y == UNLABELED, kind="stable")
    rows = pd.Series(labelled_first, keys[labelled_first])
    rows = rows[~rows.index.duplicated(keep=False if must_be_alone else "first")]
    return rows.reindex(wanted, fill_value=-1).to_numpy()


def _digests(column: pd.Series) -> np.ndarray:
    """Numbers count to single precision, which survives a spreadsheet."""
    if not pd.api.types.is_numeric_dtype(column):
        return pd.util.hash_array(column.to_numpy(dtype=object, na_value="")).astype(np.uint32)
    with np.errstate(over="ignore"):
        return (np.nan_to_num(column.to_numpy(dtype=np.float32), nan=np.inf) + np.float32(0)).view(np.uint32)
