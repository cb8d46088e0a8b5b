"""Reading a sheet of a workbook."""

import itertools
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fewlabel.core.errors import InputError, Question
from fewlabel.data.schema import Schema
from fewlabel.readers.tables.layout import HEAD_ROWS, LongRow, Row, find_table
from fewlabel.readers.tables.raw import RawTable, cell_text, name_key

FREE_AREA = 2_000_000  # cells of a sheet's rectangle that may be empty
MAX_EMPTY_PER_FILLED = 20
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_workbook(
    path: Path, names: Sequence[str], sheet: str | None, transpose: bool | None, like: Schema | None
) -> RawTable:
    """Read the sheet that the user named, or else the only one with cells or with any of the expected `names`."""
    from python_calamine import CalamineWorkbook

    if path.suffix.lower() in (".xlsx", ".xlsm"):
        _refuse_far_cells(path)
    with CalamineWorkbook.from_path(str(path)) as book:
        merges = path.suffix.lower() != ".ods"  # which calamine does not read from that format
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in book.sheet_names}
    filled = {name: found for name, found in sheets.items() if found.height}
    if not filled:
        raise InputError(f"{path.name} is empty.")
    keys = set(map(name_key, names))
    if sheet:
        choices = [name for name in filled if name_key(name) == name_key(sheet)]
    else:
        choices = [name for name in filled if len(filled) > 1 and keys & _head_keys(filled[name])] or list(filled)
    if len(choices) != 1:
        cause = f"{path.name} has no sheet {sheet!r} with cells." if sheet else f"{path.name} has several sheets."
        raise Question(cause, {f"To read {name!r}": {"sheet": name} for name in choices or filled})
    chosen: Any = filled[choices[0]]
    try:
        raw = find_table(_rows(chosen), path.name, names, transpose, like)
    except LongRow as row:
        cell = f"{_letters(chosen.start[1] + row.position)}{row.number}"
        raise InputError(
            f"Cell {cell} of {path.name} lies beside the table. Empty it, or give its column a name."
        ) from None
    if len(filled) > 1:
        raw.notes.append(f"Read the sheet {choices[0]!r}.")
    return raw


def _rows(sheet: Any) -> Iterator[Row]:
    rows = sheet.to_python(skip_empty_area=True)
    top, left = sheet.start
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or []:
        if column == last_column and first >= top and 0 <= column - left < sheet.width:  # one value for several rows
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return enumerate(([cell_text(cell) for cell in row] for row in rows), start=top + 1)


def _letters(position: int) -> str:
    """Return a column's name in a spreadsheet.

    >>> _letters(0), _letters(26)
    ('A', 'AA')
    """
    return (_letters(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def _head_keys(sheet: Any) -> set[str]:
    return {name_key(cell) for _, row in itertools.islice(_rows(sheet), HEAD_ROWS) for cell in row}


def _refuse_far_cells(path: Path) -> None:
    """A sheet is read as a full rectangle, so one stray cell far from the table could take all the memory."""
    with zipfile.ZipFile(path) as archive:
        for member in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            cells = _FILLED_CELL.findall(archive.read(member))
            if not cells:
                continue
            rightmost = max(cells, key=lambda cell: (len(cell[0]), cell[0]))
            lowest = cells[-1]
            width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(rightmost[0][::-1]))
            if width * int(lowest[1]) > FREE_AREA + MAX_EMPTY_PER_FILLED * len(cells):
                far = " and ".join(dict.fromkeys(b"".join(cell).decode() for cell in (rightmost, lowest)))
                raise InputError(
                    f"A sheet of {path.name} has {len(cells)} filled cells, and reaches as far as {far}. Delete what "
                    "lies far from the table, or copy the table to a new workbook."
                )
