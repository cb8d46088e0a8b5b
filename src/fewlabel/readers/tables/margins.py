"""Rows at a table's edges that are no cases. A row is left out only if its content shows that, never for one word."""

import re

import numpy as np
import pandas as pd

from fewlabel.data.spelling import NUMBER_GAPS, template
from fewlabel.readers.tables.numbers import looks_numeric, read_amounts
from fewlabel.readers.tables.raw import TEXT

MAX_EXTRA_HEADERS = 3
MAX_CLOSING_ROWS = 9
MIN_ROWS_TO_SUM = 3
COLUMNS_CHECKED, COLUMNS_SUMMED = 30, 10
STATISTICS = ["sum", "mean", "median", "std", "min", "max", "count"]
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)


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
    """Return the numbers of the rows that repeat the header, or sum up or remark on the cases above them."""
    if cells.empty:
        return []
    aside = set(cells.index[cells[0].str.fullmatch(r"(?i)sub-?totals?\b.*").to_numpy(dtype=bool)])
    if header is not None and len(again := cells[cells[len(header) - 1] == header[-1]]):
        aside |= set(again.index[(again == header).all(axis=1)])
    rest = cells.drop(index=list(aside)) if aside else cells
    table = _Table(rest)
    for end in range(max(1, len(rest) - MAX_CLOSING_ROWS), len(rest)):
        if all(table.closes(row, end) for row in range(end, len(rest))):
            return [*aside, *rest.index[end:]]
    return list(aside)


def _is_amount(cell: str) -> bool:
    return bool(read_amounts(pd.Series([cell], dtype=TEXT)).are_numbers[0])


class _Table:
    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.amounts = [read_amounts(cells[place]) for place in cells.columns[:COLUMNS_SUMMED]]

    def closes(self, position: int, end: int) -> bool:
        """Tell whether a row is a remark or a summary, if the cases are the rows above `end`."""
        row = self.cells.iloc[position, :COLUMNS_CHECKED].tolist()
        if len(row) > 1 and is_remark(self.cells.iloc[position].tolist() if is_remark(row) else row):
            # A case of which only the id is known has one cell too, but that cell is like those above it.
            return template(row[0]) not in set(map(template, self.cells[0].iloc[:end].iloc[-100:]))
        if end < MIN_ROWS_TO_SUM:
            return False
        numbers = [place for place, cell in enumerate(row[:COLUMNS_SUMMED]) if looks_numeric(cell)]
        words = [place for place, cell in enumerate(row) if cell and not looks_numeric(cell)]
        if words and (self.cells[words[0]].iloc[:end].str.lower() == row[words[0]].lower()).any():
            return False
        is_named = bool(words) and not any(row[: words[0]]) and _SUMMARY.fullmatch(row[words[0]]) is not None
        if is_named and len(words) == 1 and (self._takes_no_word(words[0], end) or not any(row[words[0] + 1 :])):
            return True
        # One number, or small whole ones, could be the mean by chance. Several are not the sums.
        named_or_next = is_named or position > end
        fine = len(words) <= 1 and "" in row and sum(not row[place].isdecimal() for place in numbers) > 1
        statistics = STATISTICS if named_or_next and len(words) == 1 else ["sum", "mean"] if fine else ["sum"]
        if not (is_named and numbers) and sum(row[place] not in ("0", "1") for place in numbers) < 2:
            return False
        return any(all(self._is_statistic(one, position, place, end) for place in numbers) for one in statistics)

    def _takes_no_word(self, place: int, end: int) -> bool:
        """Tell whether the cases have numbers or numbered ids in a column."""
        above = self.cells[place].iloc[:end]
        return bool(above.is_unique and above.str.contains(r"\d").all()) or not read_amounts(above).words.any()

    def _is_statistic(self, statistic: str, position: int, place: int, end: int) -> bool:
        cell = self.cells[place].iloc[position]
        if statistic == "count":
            return self.amounts[place].preferring(".")[position] in (end, (self.cells[place].iloc[:end] != "").sum())
        return any(
            abs(pd.Series(values[:end]).agg(statistic) - values[position]) <= 0.51 * 0.1 ** len(cell.partition(mark)[2])
            for mark, values in self.amounts[place].under.items()
            if not np.isnan(values[:end]).all()
        )
