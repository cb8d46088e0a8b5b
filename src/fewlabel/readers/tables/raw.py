"""A table's cells under its column names, whatever file they came from."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some, suggestion

TEXT = "string[pyarrow]"
MIN_ROWS_TO_JUDGE = 20  # with fewer, distinct values or a perfect match may be chance
GIVEN = "(the given "  # starts the name of values that are given in Python


def name_key(name: object) -> str:
    """Return what two spellings of a column's name have in common.

    >>> name_key(" Patient  ID") == name_key("patient_id")
    True
    """
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFC", str(name)).strip().casefold())


@dataclass
class RawTable:
    """A table before any column is given a role or a type. The readers add their `notes` to it as they go."""

    source: str  # for messages
    cells: pd.DataFrame  # stripped text with "" for an empty cell, or numbers; the index is the row in the file
    has_header: bool = True  # if not, the columns are named by position, from 0
    nominal: set[str] = field(default_factory=set)  # columns that the file declares to be categories
    notes: list[str] = field(default_factory=list)
    top: int | None = None  # the file's last row above the data, where empty rows count as rows
    empty_rows: list[int] = field(default_factory=list)  # between the others, and written with their separators
    derived: dict[str, np.ndarray] = field(default_factory=dict)  # text that is beside the columns, given or made
    transposed: bool = False  # the file has a column for each case, and `cells` has a row
    index_columns: set[str] = field(default_factory=set)  # those that were a DataFrame's index
    subject_columns: set[str] = field(default_factory=set)  # that joined a table of patients to this one
    below_header: list[str] = field(default_factory=list)  # the cells of the rows that describe the columns

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str) -> "RawTable":
        """Take a table whose columns have types. A named index becomes a column."""
        frame = frame.reset_index(drop=not any(frame.index.names) and frame.index.dtype.kind in "iu")
        cells = {}
        for name, (_, column) in zip(distinct_names(frame.columns), frame.items(), strict=True):
            if column.dtype.kind in "iuf":
                cells[name] = column.array
            else:
                cells[name] = pd.array([cell_text(cell) for cell in column.tolist()], dtype=TEXT)
        nominal = {str(name).strip() for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)}
        return cls(source, pd.DataFrame(cells, index=frame.index + 1), nominal=nominal)

    def find(self, *names: object) -> str | None:
        """Return the column, or derived text, that has the first of these names. Letter case and spacing may differ."""
        for name in (str(name) for name in names if name is not None):
            if name in self.derived or name in self.cells.columns:
                return name
            if column := self._by_key.get(name_key(name)):
                return column
        return None

    def own(self, column: str | None) -> str | None:
        """Return a column's name if another such file could have it: not if its values were given beside the table."""
        return None if column is None or column.startswith(GIVEN) else column

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {name_key(column): column for column in self.cells.columns}

    def column(self, name: object, setting: str) -> str:
        """Return the column with this name or, failing that, at this position, counted from 0 or back from -1.

        `setting` is the key that gave the name, for the error if there is no such column.
        """
        if found := self.find(name):
            return found
        columns = list(self.cells.columns)
        if re.fullmatch(r"-?\d+", str(name)) and -len(columns) <= int(str(name)) < len(columns):
            return columns[int(str(name))]
        choices = f"Its columns are: {some(columns, 30)}."
        if not self.has_header:
            choices = f"It has no header, so give a position from 0 to {len(columns) - 1}, or -1 for the last column."
        if len(columns) == 1 and re.search(r"[,;\t]", columns[0]):
            choices = (
                "Each of its rows is one cell, as when Excel opens a CSV file in one column and saves each row in "
                "quotes. Use the original file, or split the column with Data > Text to Columns."
            )
        if name is None:
            raise InputError("Set ", Setting(setting), f" to a column of {self.source}. {choices}")
        raise InputError(
            Setting(setting), f": {self.source} has no column {name!r}.{suggestion(name, columns)} {choices}"
        )

    def columns(self, names: Sequence[object] | None, setting: str) -> list[str]:
        """Return the columns that a setting lists, all of which must exist."""
        return [self.column(name, setting) for name in names or []]

    def present(self, names: Iterable[object] | None) -> list[str]:
        """Return the columns of those names that the table has."""
        return list(filter(None, map(self.find, names or [])))

    def take(self, positions: np.ndarray) -> "RawTable":
        """Return some of the rows. Notes on them are notes on this table."""
        if len(positions) == len(self.cells):
            return self
        derived = {name: text[positions] for name, text in self.derived.items()}
        return replace(self, cells=self.cells.iloc[positions], derived=derived)

    def with_empty_rows(self) -> "RawTable":
        """Put back the empty rows that lay between the others."""
        if not self.empty_rows:
            return self
        rows = self.cells.index.union(self.empty_rows)
        derived = {
            name: pd.Series(text, self.cells.index).reindex(rows, fill_value="").to_numpy(dtype=object)
            for name, text in self.derived.items()
        }
        return replace(self, cells=self.cells.reindex(rows, fill_value=""), derived=derived)

    def row_numbers(self) -> np.ndarray:
        """Number the rows from 1, as text. An empty row takes a number, so that those below it keep theirs."""
        numbers = np.arange(len(self.cells)) + 1 if self.top is None else self.cells.index.to_numpy() - self.top
        return numbers.astype(str)

    def text(self, column: str) -> np.ndarray:
        """Return a column's cells as an array of strings, with blanks for the empty ones."""
        if column in self.derived:
            return self.derived[column]
        cells = self.cells[column]
        return (cells if cells.dtype == TEXT else cells.astype(object).map(cell_text)).to_numpy(dtype=object)

    def series(self, column: str) -> pd.Series:
        """Return a column in its own type, which is text or numbers."""
        return pd.Series(self.derived[column], dtype=TEXT) if column in self.derived else self.cells[column]

    def place(self, column: str, position: int) -> str:
        """Say where a cell is in the user's file, for a message."""
        if self.transposed:
            return f"{self.source}, row {column!r}, column {self.cells.iloc[position, 0]!r}"
        return f"{self.source}, row {self.cells.index[position]}, column {column!r}"

    def first_cell(self, column: str, marked: np.ndarray) -> str:
        """Say where the first of the marked cells is, and what it holds."""
        position = int(marked.argmax())
        return f"{self.place(column, position)} holds {self.text(column)[position]!r}"


def cell_text(value: object) -> str:
    """Write a typed cell as a spreadsheet shows it.

    >>> [cell_text(value) for value in (7.0, 0.25, None, " 007 ")]
    ['7', '0.25', '', '007']
    """
    if type(value) is str:  # as most cells are, of which a table may have millions
        return value.strip()
    if pd.isna(value) is True:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value).strip()


def distinct_names(names: Iterable[object]) -> list[str]:
    """Return a name for each column. One that recurs is numbered, as when several probes measure one gene.

    >>> distinct_names(["Q5", "", "Q5"])
    ['Q5', 'unnamed 1', 'Q5 (2)']
    """
    seen: Counter[str] = Counter()
    distinct = []
    for position, name in enumerate(names):
        text = " ".join(cell_text(name).split()) or f"unnamed {position}"
        seen[text] += 1
        distinct.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return distinct
