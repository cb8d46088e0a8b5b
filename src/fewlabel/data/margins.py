"""Rows at a table's edges that are no cases. A row is left out only if its content shows that, never for one word."""

import re

import numpy as np
import pandas as pd

from fewlabel.data.grid import TEXT
from fewlabel.data.numbers import STYLES, looks_numeric, read_amounts
from fewlabel.data.spelling import NUMBER_GAPS, template

MAX_EXTRA_HEADERS = 3
MAX_CLOSING_ROWS = 9
MIN_ROWS_TO_SUM = 3
COLUMNS_CHECKED = 30
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median|sd|min|max|count):?", re.IGNORECASE)


def is_remark(cells: list[str]) -> bool:
    text = cells[0].strip()
    is_prose = text.startswith("#") or (" " in text and not any(mark in text for mark in ";\t"))
    return is_prose and not any(map(str.strip, cells[1:]))


def count_extra_headers(rows: list[list[str]]) -> int:
    """Count the first rows that describe the columns, as TCGA's and Qualtrics's do and a row of units does.

    Such a row has words above numbers, and no cell like those below it.
    """
    later = rows[MAX_EXTRA_HEADERS:]
    columns = [
        {template(cell.strip()) for cell in cells if cell.strip().casefold() not in NUMBER_GAPS}
        for cells in list(zip(*(cells[:COLUMNS_CHECKED] for cells in later if len(cells) > 1), strict=False))
    ]
    for count, cells in enumerate(rows[:MAX_EXTRA_HEADERS]):
        pairs = [(cell.strip(), column) for cell, column in zip(cells, columns, strict=False)]
        pairs = [(cell, column) for cell, column in pairs if cell.casefold() not in NUMBER_GAPS]
        above_numbers = [cell for cell, column in pairs if column and all(map(looks_numeric, column))]
        if not above_numbers or any(template(cell) in column or _is_amount(cell) for cell, column in pairs):
            return count
    return min(len(rows), MAX_EXTRA_HEADERS)


def rows_aside(cells: pd.DataFrame, header: list[str] | None) -> list[int]:
    """Return the numbers of the rows that repeat the header, or close the table with a summary or a remark."""
    if cells.empty:
        return []
    aside = set()
    if header is not None and len(again := cells[cells[len(header) - 1] == header[-1]]):
        aside = set(again.index[(again == header).all(axis=1)])
    checked = cells.iloc[:, :COLUMNS_CHECKED].drop(index=list(aside))
    last_rows = checked.iloc[: -MAX_CLOSING_ROWS - 1 : -1].to_numpy(dtype=object).tolist()
    # The words only say where the closing rows may start, so that a summary is checked against the cases alone.
    n_closing = next((n for n, row in enumerate(last_rows) if not (_summary_at(row) or is_remark(row))), len(last_rows))
    above = checked.iloc[: len(checked) - n_closing]
    for number, row in zip(checked.index[::-1], last_rows[: n_closing if len(above) else 0], strict=False):
        if not (_sums_up(row, above) if _summary_at(row) else _is_closing_remark(cells.loc[number].tolist(), above)):
            break
        aside.add(number)
    return list(aside)


def _is_amount(cell: str) -> bool:
    return bool(read_amounts(pd.Series([cell], dtype=TEXT)).are_numbers[0])


def _summary_at(row: list[str]) -> list[int]:
    """Return the position of the row's first filled cell, in a list, if it is a word such as `total`."""
    first = [position for position, cell in enumerate(row) if cell][:1]
    return [position for position in first if _SUMMARY.fullmatch(row[position])]


def _sums_up(row: list[str], above: pd.DataFrame) -> bool:
    """A summary's word stands where a number or an id belongs, or its numbers are those of the columns above."""
    (position,) = _summary_at(row)
    column = above[position]
    if len(above) < MIN_ROWS_TO_SUM or (column.str.lower() == row[position].lower()).any():
        return False
    if (column.is_unique and column.str.contains(r"\d").all()) or not read_amounts(column).words.any():
        return True
    numbers = [(cell, above[place]) for place, cell in enumerate(row) if looks_numeric(cell)]
    return all(_is_statistic(*pair) for pair in numbers) and (bool(numbers) or not any(row[position + 1 :]))


def _is_statistic(cell: str, column: pd.Series) -> bool:
    own, amounts = read_amounts(pd.Series([cell], dtype=TEXT)), read_amounts(column)
    for mark in STYLES:
        values = pd.Series(amounts.under[mark]).dropna()
        statistics = np.array(values.agg(["sum", "mean", "median", "std", "min", "max", "count"]))
        if np.isclose(statistics, own.under[mark][0], atol=0.51 * 0.1 ** len(cell.partition(mark)[2])).any():
            return True
    return False


def _is_closing_remark(row: list[str], above: pd.DataFrame) -> bool:
    """A case of which only the id is known has one cell too, but that cell is like those above it."""
    like_those_above = template(row[0]) in set(map(template, above[0][-100:]))
    return len(row) > 1 and is_remark(row) and not like_those_above
