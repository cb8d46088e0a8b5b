"""Finding the table among a file's rows: below titles, around empty rows and columns, above totals and remarks."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.core.errors import InputError
from fewlabel.core.spelling import NUMBER_GAPS, label_key
from fewlabel.core.wording import some
from fewlabel.data.schema import Schema
from fewlabel.readers.columns.free_text import is_prose
from fewlabel.readers.tables.margins import (
    COLUMNS_CHECKED,
    count_extra_headers,
    is_amount_or_gap,
    is_remark,
    non_case_rows,
)
from fewlabel.readers.tables.numbers import looks_numeric
from fewlabel.readers.tables.raw import RawTable, distinct_names, name_key
from fewlabel.readers.tables.transposed import ask_if_transposed, transposed

Row = tuple[int, list[str]]  # its number in the file, and its cells
HEAD_ROWS, MAX_TITLE_ROWS = 100, 10
CHUNK_CELLS = 500_000
LEFT_OUT = "Left out as remarks, totals or repeated headers"


class LongRow(InputError):
    """A row has a filled cell beyond the table's last column."""

    def __init__(self, message: str, number: int = 0, position: int = 0) -> None:
        super().__init__(message)
        self.number, self.position = number, position


def to_cells(rows: Iterable[Row], width: int) -> pd.DataFrame:
    """Return the rows as stripped text, cut or padded to `width`. Few are held as Python's strings at a time."""
    rows, padding = iter(rows), [""] * width
    numbers: list[int] = []
    chunks = []
    while chunk := list(itertools.islice(rows, CHUNK_CELLS // width + 1)):
        numbers += [number for number, _ in chunk]
        fitted = (cells if len(cells) == width else (cells + padding)[:width] for _, cells in chunk)
        by_column = zip(*fitted, strict=True)
        texts = pa.array(list(itertools.chain.from_iterable(by_column)), pa.large_string())
        chunks.append((pc.utf8_trim_whitespace(texts), len(chunk)))
    columns = {
        position: pd.arrays.ArrowStringArray(pa.concat_arrays([texts.slice(position * n, n) for texts, n in chunks]))
        for position in range(width if chunks else 0)
    }
    return pd.DataFrame(columns, index=numbers, copy=False)


@dataclass(frozen=True)
class _Top:
    """How a table begins."""

    number: int  # of its first row, in the file
    header: list[str]  # that row's cells, one for each column
    has_header: bool
    extra_headers: list[int]  # the numbers of the rows that describe the columns
    data_start: int  # the position of the first case among the rows that hold something
    notes: list[str]
    starts_with_text: bool  # the first column is free text, so a short row is no remark

    @property
    def width(self) -> int:
        return len(self.header)

    @property
    def last_above_data(self) -> int:
        return max([self.number if self.has_header else self.number - 1, *self.extra_headers])


def find_table(
    rows: Iterable[Row], source: str, names: Sequence[str], transpose: bool | None = None, like: Schema | None = None
) -> RawTable:
    """Find the header and the cases among a file's rows. `names` are columns that the table should have.

    With `transpose=None`, a table whose cases seem to be its columns raises a question. A model's new file is laid out
    `like` its training file.
    """
    empty: list[int] = []
    filled = _filled(rows, empty)
    head = list(itertools.islice(filled, HEAD_ROWS))
    if not head:
        raise InputError(f"{source} is empty.")
    keys = {name_key(name) for name in names if not looks_numeric(name)}  # a number may be a column's position
    top = _find_top(head, keys, bool(transpose), like)
    cells, notes = _read_cases(itertools.chain(head[top.data_start :], filled), top, source)
    if transpose:
        return transposed(top.header, cells, source, notes)
    if transpose is None:
        ask_if_transposed(top.header, cells, source, keys)

    if top.has_header:
        used = [position for position, name in enumerate(top.header) if name or (cells[position] != "").any()]
        cells = cells if len(used) == top.width else cells[used]
        cells.columns = distinct_names(top.header[position] for position in used)
        named = [name for name in top.header if name]
        if len(set(named)) < len(named):
            notes.append("Columns whose names recur are numbered from the second on, as in x (2).")
    else:
        cells.columns = list(map(str, range(top.width)))
        notes.append("No header: columns are numbered from 0.")
    between = [number for number in empty if top.last_above_data < number < cells.index[-1]]
    raw = RawTable(source, cells, top.has_header, notes=notes, top=top.last_above_data, empty_rows=between)
    raw.below_header = sorted({cell.strip() for number, row in head if number in top.extra_headers for cell in row})
    return raw


def _find_top(head: list[Row], keys: set[str], transpose: bool, like: Schema | None) -> _Top:
    named = None if like is None or like.width is not None else _row_of_names(head, like)
    start = _first_row(head, set() if transpose else keys) if named is None else named
    number = head[start][0]
    first = [cell.strip() for cell in head[start][1]]
    below = [cells for _, cells in head[start + 1 :]]
    notes = [f"Skipped the rows above row {number}, where the table starts."] if start else []
    if _lacks_a_name_for_row_names(first, below):
        first.insert(0, "")
    if like is not None and like.width is not None:
        has_header = not _is_a_case(first, like)
    else:
        has_header = transpose or named is not None or _is_header(first, below, keys)
    is_text = bool(below) and is_prose(pd.Series([cells[0] for cells in below]))
    if not has_header:
        length = _commonest(map(len, [first, *below]))
        width = max(_extent(cells) for cells in [first, *below] if len(cells) == length)
        return _Top(number, (first + [""] * width)[:width], False, [], start, notes, is_text)
    cases_are_columns = transpose or any(_is_a_named_row(cells, keys) for cells in below[:3])
    data_start = start + 1
    if not cases_are_columns:
        data_start += count_extra_headers(below, like.below_header if like else [])
    extra_headers = [number for number, _ in head[start + 1 : data_start]]
    if extra_headers:
        notes.append(f"Left out as more header rows: row {some(extra_headers)}.")
    return _Top(number, first[: _extent(first)], True, extra_headers, data_start, notes, is_text)


def _row_of_names(head: list[Row], like: Schema) -> int | None:
    """Return the position of the first row that names all of a model's columns, be they words or numbers."""
    names = set(map(name_key, like.columns))
    full = (at for at, (_, cells) in enumerate(head[:MAX_TITLE_ROWS]) if not cells[0].startswith("#"))
    return next((at for at in full if names <= set(map(name_key, head[at][1]))), None)


def _is_a_case(cells: list[str], like: Schema) -> bool:
    """Tell whether a row could be a case of a model whose columns are known by position, and so is no header."""
    if len(cells) < (like.width or 0) and like.label_position is not None:
        cells = [*cells[: like.label_position], "", *cells[like.label_position :]]
    pairs = [(cell, like.columns[str(at)]) for at, cell in enumerate(cells) if str(at) in like.columns]
    if _numbers_the_columns(cells):
        return False
    if any(label_key(cell) in column.categories if column.is_text else looks_numeric(cell) for cell, column in pairs):
        return True
    has_word = any(not column.is_text and not is_amount_or_gap(cell) for cell, column in pairs[:COLUMNS_CHECKED])
    return not has_word and not all(column.is_text for _, column in pairs)


def _numbers_the_columns(cells: list[str]) -> bool:
    """Tell whether a row runs 0, 1, 2, as the header that pandas writes for an array does."""
    named = [cell for cell in cells if cell]
    return len(named) > 2 and np.array_equal(named, np.arange(len(named)).astype(str))


def _read_cases(rows: Iterable[Row], top: _Top, source: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the cells of the rows that are cases, and the notes so far."""
    remarks: list[int] = []
    cells = to_cells(_of_width(rows, top, remarks, source), top.width)
    notes = list(top.notes)
    if aside := sorted(remarks + non_case_rows(cells, top.header if top.has_header else None)):
        notes.append(f"{LEFT_OUT}: row {some(aside)}.")
        cells = cells.drop(index=aside, errors="ignore")
    if cells.empty:
        raise InputError(f"{source} has a header and no rows.")
    return cells, notes


def _filled(rows: Iterable[Row], empty: list[int]) -> Iterator[Row]:
    """Pass over rows that hold nothing or only rule a line, and add their numbers to `empty`.

    A - is a value in a file that also has a +.
    """
    rows = iter(rows)
    head = list(itertools.islice(rows, HEAD_ROWS))
    rule = "" if any("+" in cells for _, cells in head) else "-–—"
    for number, cells in itertools.chain(head, rows):
        if any(cell.strip().strip(rule) for cell in cells):
            yield number, cells
        elif cells:
            empty.append(number)


def _of_width(rows: Iterable[Row], top: _Top, remarks: list[int], source: str) -> Iterator[Row]:
    """Yield the rows that fit the table. Add the numbers of short remarks to `remarks`."""
    width = top.width
    usual = f"row {top.number} has" if top.has_header else "most rows have"
    for number, cells in rows:
        if len(cells) < width and not top.starts_with_text and (cells[0].startswith("#") or is_remark(cells)):
            remarks.append(number)
        elif len(cells) < width:
            raise InputError(
                f"{source}, row {number} has {len(cells)} cells, and {usual} {width}. Give every row a cell, if only "
                "an empty one, in each column."
            )
        elif len(cells) > width and (extent := _extent(cells)) > width:
            raise LongRow(
                f"{source}, row {number} has {extent} cells, and {usual} {width}. Give every column a name, and put "
                "quotes around cells that hold the separator.",
                number,
                extent - 1,
            )
        else:
            yield number, cells


def _extent(cells: list[str]) -> int:
    """Return a row's length without the empty cells at its end."""
    return next((position for position in range(len(cells), 0, -1) if cells[position - 1].strip()), 0)


def _first_row(head: list[Row], keys: set[str]) -> int:
    """Return the position of the header, or of the first row of data. A title has few cells, or starts with #."""
    rows = [cells for _, cells in head]
    counts = [sum(map(bool, map(str.strip, cells))) for cells in rows]  # of filled cells
    usual_count = _commonest(counts[len(rows) // 2 :])
    wide = [at for at, count in enumerate(counts) if 2 * count > usual_count and count >= min(2, usual_count)]

    # A row that has expected names is the header. Of several, the one with the most, and a comment last.
    n_names = {at: len(_names_among(rows[at], keys)) for at in wide[: max(CHUNK_CELLS // (2 * usual_count), 10)]}
    if named := [at for at in n_names if n_names[at] and not _is_a_named_row(rows[at], keys)]:
        return max(named, key=lambda at: (n_names[at], not rows[at][0].startswith("#")))

    # Otherwise the first full row is. One such as "#id,age" is a comment only if a header follows it.
    usual_length = _commonest(map(len, rows))
    full = [at for at in wide if len(rows[at]) >= usual_length - 1 and not rows[at][0].startswith("# ")] or wide
    plain = next((at for at in full if not rows[at][0].startswith("#")), full[0])
    return plain if plain == full[0] or _is_header(rows[plain], rows[plain + 1 :], keys) else full[0]


def _names_among(cells: list[str], keys: set[str]) -> set[str]:
    """Return the expected names in a row. Plain numbers are passed over, since a wide table has millions."""
    return keys & {name_key(cell) for cell in cells if cell.strip("0123456789.,-") or cell in keys}


def _commonest(numbers: Iterable[int]) -> int:
    return Counter(numbers).most_common(1)[0][0]


def _is_a_named_row(cells: list[str], keys: set[str]) -> bool:
    """Tell whether an expected name starts a row of values, as it does where the cases are columns."""
    values = [cell for cell in cells[1:] if cell.strip()] if name_key(cells[0]) in keys else []
    are_numbers = sum(map(looks_numeric, values)) > len(values) / 2 and any("." in cell for cell in values)
    return len(values) > 1 and (len(set(values)) <= len(values) / 2 or are_numbers)


def _lacks_a_name_for_row_names(header: list[str], below: list[list[str]]) -> bool:
    """R's write.table starts each row with its name, and leaves the header one cell short."""
    return (
        all(len(cells) == len(header) + 1 for cells in below)
        and any(cells[-1].strip() for cells in below)
        and len({cells[0] for cells in below}) == len(below)
        and not any(re.fullmatch(r"-?\d*[.,]\d\d+", cells[0]) for cells in below)
    )


def _is_header(first: list[str], below: list[list[str]], keys: set[str]) -> bool:
    """A header has an expected name, or a word above numbers, or else no cell that could be a value of its column."""
    if keys & set(map(name_key, first)) or _numbers_the_columns(first):
        return True
    could_be_data = False
    for position, cell in enumerate(first):
        if looks_numeric(cell):
            could_be_data = True
            continue
        values = [row[position].strip() for row in below if len(row) > position]
        values = [value for value in values if value.casefold() not in NUMBER_GAPS]
        if cell.casefold() not in NUMBER_GAPS and values and all(map(looks_numeric, values)):
            return True
        could_be_data |= cell in values
    return not could_be_data
