"""Rows at a table's edges that are no cases. A row is left out only if its content shows that, never for one word."""

import re
from itertools import takewhile

import pandas as pd

from fewlabel.data.spelling import NUMBER_GAPS, template
from fewlabel.readers.tables.numbers import looks_numeric, read_amounts
from fewlabel.readers.tables.raw import TEXT

MAX_EXTRA_HEADERS = 3
MAX_CLOSING_ROWS = 9
MIN_ROWS_TO_SUM = 3
COLUMNS_CHECKED, COLUMNS_SUMMED = 30, 10
STATISTICS = ["sum", "mean", "median", "std", "min", "max", "count"]
_SUBTOTAL = r"(?i)sub-?totals?\b.*"
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)


def is_remark(cells: list[str]) -> bool:
    text = cells[0].strip()
    is_prose = text.startswith("#") or (" " in text and not any(mark in text for mark in ";\t"))
    return is_prose and not any(map(str.strip, cells[1:]))


def count_extra_headers(rows: list[list[str]]) -> int:
    """Count the first rows that describe the columns, as TCGA's and Qualtrics's do and a row of units does.

    Such a row has words above numbers, and no cell like those below it.
    """
    later = (cells[:COLUMNS_CHECKED] for cells in rows[MAX_EXTRA_HEADERS:] if len(cells) > 1)
    templates = [
        {template(cell.strip()) for cell in column if not _is_gap(cell)} for column in zip(*later, strict=False)
    ]
    return sum(1 for _ in takewhile(lambda cells: _describes_columns(cells, templates), rows[:MAX_EXTRA_HEADERS]))


def rows_aside(cells: pd.DataFrame, header: list[str] | None) -> list[int]:
    """Return the numbers of the rows that repeat the header, or sum up or remark on the cases above them."""
    if cells.empty:
        return []
    aside = set(cells.index[cells[0].str.fullmatch(_SUBTOTAL).to_numpy(dtype=bool)])
    if header is not None:
        end_alike = cells[cells[len(header) - 1] == header[-1]]  # few rows, which are quick to compare whole
        if len(end_alike):
            aside |= set(end_alike.index[(end_alike == header).all(axis=1)])
    rest = cells.drop(index=list(aside)) if aside else cells
    footer = _Footer(rest)
    for n_cases in range(max(1, len(rest) - MAX_CLOSING_ROWS), len(rest)):
        if all(footer.holds(position, n_cases) for position in range(n_cases, len(rest))):
            return [*aside, *rest.index[n_cases:]]
    return list(aside)


def _describes_columns(cells: list[str], templates: list[set[str]]) -> bool:
    """`templates` has, for each column, the forms of the cells further down."""
    pairs = [(cell.strip(), below) for cell, below in zip(cells, templates, strict=False) if not _is_gap(cell)]
    stands_above_numbers = any(below and all(map(looks_numeric, below)) for _, below in pairs)
    return stands_above_numbers and not any(template(cell) in below or _is_amount(cell) for cell, below in pairs)


def _is_gap(cell: str) -> bool:
    return cell.strip().casefold() in NUMBER_GAPS


def _is_amount(cell: str) -> bool:
    return bool(read_amounts(pd.Series([cell], dtype=TEXT)).are_numbers[0])


class _Footer:
    """Judges a table's last rows, supposing that its first `n_cases` rows are the cases."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.amounts = [read_amounts(cells[column]) for column in cells.columns[:COLUMNS_SUMMED]]

    def holds(self, position: int, n_cases: int) -> bool:
        """Tell whether a row is a remark or a summary."""
        row = self.cells.iloc[position, :COLUMNS_CHECKED].tolist()
        if len(row) > 1 and is_remark(row) and is_remark(self.cells.iloc[position].tolist()):
            # A case of which only the id is known has one cell too, but that cell is like those above it.
            return template(row[0]) not in set(map(template, self._above(0, n_cases).iloc[-100:]))
        return n_cases >= MIN_ROWS_TO_SUM and self._is_summary(row, position, n_cases)

    def _is_summary(self, row: list[str], position: int, n_cases: int) -> bool:
        numbers = [column for column, cell in enumerate(row[:COLUMNS_SUMMED]) if looks_numeric(cell)]
        words = [column for column, cell in enumerate(row) if cell and not looks_numeric(cell)]
        is_titled = False  # it starts with a word such as Total
        if words:
            first = words[0]
            if (self._above(first, n_cases).str.lower() == row[first].lower()).any():  # a category of the cases
                return False
            is_titled = not any(row[:first]) and _SUMMARY.fullmatch(row[first]) is not None
            if is_titled and len(words) == 1 and (self._takes_no_word(first, n_cases) or not any(row[first + 1 :])):
                return True
        # One number, or small whole ones, could be the mean by chance. Several are not the sums.
        n_telling = sum(row[column] not in ("0", "1") for column in numbers)
        if n_telling < 2 and not (is_titled and numbers):
            return False
        n_fractions = sum(not row[column].isdecimal() for column in numbers)
        follows_a_summary = position > n_cases
        if len(words) == 1 and (is_titled or follows_a_summary):
            statistics = STATISTICS
        elif len(words) <= 1 and "" in row and n_fractions > 1:
            statistics = ["sum", "mean"]
        else:
            statistics = ["sum"]
        return any(all(self._is_statistic(one, position, column, n_cases) for column in numbers) for one in statistics)

    def _above(self, column: int, n_cases: int) -> pd.Series:
        return self.cells[column].iloc[:n_cases]

    def _takes_no_word(self, column: int, n_cases: int) -> bool:
        """Tell whether the cases have numbers or numbered ids in a column."""
        above = self._above(column, n_cases)
        return bool(above.is_unique and above.str.contains(r"\d").all()) or not read_amounts(above).words.any()

    def _is_statistic(self, statistic: str, position: int, column: int, n_cases: int) -> bool:
        """Tell whether a cell is this statistic of the cases, as far as its decimals go, under either decimal mark."""
        cell, amounts = self.cells[column].iloc[position], self.amounts[column]
        if statistic == "count":
            return amounts.preferring(".")[position] in (n_cases, (self._above(column, n_cases) != "").sum())
        for mark, values in amounts.under.items():
            above, rounding = pd.Series(values[:n_cases]), 0.51 * 0.1 ** len(cell.partition(mark)[2])
            if above.notna().any() and abs(above.agg(statistic) - values[position]) <= rounding:
                return True
        return False
