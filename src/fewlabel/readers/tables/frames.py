"""Tables that are given in memory, as a DataFrame or an array."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some
from fewlabel.readers.tables.margins import COLUMNS_CHECKED, non_case_rows
from fewlabel.readers.tables.raw import TEXT, RawTable
from fewlabel.readers.tables.transposed import transposed


def as_frame(data: object, setting: str) -> pd.DataFrame:
    """Return a DataFrame as it is, and an array as one whose columns are numbered from 0."""
    if isinstance(data, pd.DataFrame):
        return data
    array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if array.ndim != 2:
        found = f"an array of shape {array.shape}" if array.ndim else f"a {type(data).__name__}"
        raise InputError(
            Setting(setting), f" takes a path, a DataFrame or a dense array of rows x columns, not {found}."
        )
    return pd.DataFrame(array).infer_objects()


def read_frame(frame: pd.DataFrame, source: str, transpose: bool | None = None) -> tuple[RawTable, np.ndarray]:
    """Return the table that a file of these rows would give, and the positions of the rows that are its cases.

    An index is never a feature. One of integers with no name numbers the rows, unless it is the usual 0, 1, 2: then
    they are numbered from 1, as a file's are. Any other index becomes the first column.
    """
    if frame.empty:
        raise InputError(f"There are no rows or no columns in {source}.")
    if set(frame.index.names) <= set(frame.columns):  # as after set_index(drop=False)
        frame = frame.reset_index(drop=True)
    raw = RawTable.from_frame(frame, source)
    if transpose:
        turned = transposed(list(raw.cells.columns), _as_text(raw.cells), source, [])
        return turned, np.arange(len(turned.cells))
    index_columns = set(raw.cells.columns[: raw.cells.shape[1] - frame.shape[1]])
    has_header = bool(index_columns) or not _counts_from_zero(frame.columns)
    raw = replace(raw, has_header=has_header, top=0, index_columns=index_columns)
    if not index_columns and frame.index.is_unique and not _counts_from_zero(frame.index):
        raw.cells.index = frame.index
    cases = _cases(raw) if has_header else np.arange(len(frame))
    return raw.take(cases), cases


def _counts_from_zero(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _cases(raw: RawTable) -> np.ndarray:
    """Return the positions of the rows that are neither empty, nor totals or remarks."""
    filled = np.flatnonzero((raw.cells.notna() & raw.cells.ne("")).any(axis=1))
    aside = sorted(non_case_rows(_as_text(raw.cells.iloc[filled, :COLUMNS_CHECKED]).set_axis(filled), None))
    if aside:
        raw.notes.append(f"Left out as remarks or totals: row {some(raw.cells.index[aside])}.")
    return np.setdiff1d(filled, aside)


def _as_text(cells: pd.DataFrame) -> pd.DataFrame:
    """Return the cells as a text file has them, in columns that are numbered from 0."""
    texts = (pa.array(column).cast(pa.large_string()).fill_null("") for _, column in cells.items())
    return pd.DataFrame({position: pd.array(text, dtype=TEXT) for position, text in enumerate(texts)})
