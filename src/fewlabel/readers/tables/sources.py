"""Reading a table from wherever it is: a file, a DataFrame or an array."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.readers.options import Options
from fewlabel.readers.per_case import aligned, with_values
from fewlabel.readers.pick_columns import with_picks_apart
from fewlabel.readers.tables.frames import as_frame, read_frame
from fewlabel.readers.tables.raw import RawTable
from fewlabel.readers.tables.table_files import existing, read_raw

TableSource: TypeAlias = Path | pd.DataFrame


def is_path(data: object) -> bool:
    """Tell a path from data in memory. The command line may turn a path into a number, or leave it unset."""
    return data is None or isinstance(data, str | PathLike | int | float)


def is_table(data: object) -> bool:
    """Tell a table of ids and labels from labels alone."""
    return is_path(data) or isinstance(data, pd.DataFrame)


def table_source(data: object, setting: str) -> TableSource:
    """Return what the setting with this key gives as a path that exists, or as a DataFrame."""
    return existing(data, setting) if is_path(data) else as_frame(data, setting)


def files_among(*sources: object) -> tuple[Path, ...]:
    """Return the absolute paths of the sources that are on disk."""
    return tuple(source.absolute() for source in sources if isinstance(source, Path))


def read_side_table(source: TableSource, names: Sequence[str], what: str, sheet: str | None = None) -> RawTable:
    """Read a table of labels or slides. `what` says which, for messages."""
    if isinstance(source, Path):
        return with_picks_apart(read_raw(source, names, sheet))
    return with_picks_apart(read_frame(source, f"the DataFrame of {what}")[0])


def read_main_table(data: object, names: Sequence[str], options: Options) -> tuple[RawTable, Options]:
    """Read the table of features, with the values that the options give for its rows.

    `names` are columns that it should have. In the options that are returned, every role names a column.
    """
    source, given = table_source(data, "dataset.path"), options.per_case()
    if isinstance(source, Path):
        raw = with_picks_apart(read_raw(source, names, options.sheet, options.transpose))
        values = {role: aligned(one, role, len(raw.cells), None) for role, one in given.items()}
        return raw, with_values(raw, options, values)
    if options.sheet is not None:
        raise InputError("Leave out ", Setting("dataset.sheet"), ", which would do nothing: no workbook is read.")
    is_frame = isinstance(data, pd.DataFrame)
    raw, cases = read_frame(source, "the DataFrame" if is_frame else "the array", options.transpose)
    raw = with_picks_apart(raw)
    keys = pd.Index(raw.text("id")) if raw.transposed else source.index
    values = {
        role: aligned(one, role, len(keys), keys if is_frame else None).iloc[cases] for role, one in given.items()
    }
    return raw, with_values(raw, options, values)
