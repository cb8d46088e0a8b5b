"""Rows at a table's edges that are no cases. A row is left out only if its content shows that, never for one word."""

import re
from collections.abc import Collection

import pandas as pd

from fewlabel.core.spelling import NUMBER_GAPS, template
from fewlabel.readers.columns.free_text import is_prose
from fewlabel.readers.tables.numbers import looks_numeric, read_amounts
from fewlabel.readers.tables.raw import TEXT

MAX_EXTRA_HEADERS = 3
MAX_CLOSING_ROWS, ROWS_COMPARED = 9, 100
MIN_ROWS_TO_SUM = 3
COLUMNS_CHECKED, COLUMNS_SUMMED = 30, 10
STATISTICS = ["sum", "mean", "median", "std", "min", "max", "count"]
_SUBTOTAL = r"(?i)sub-?totals?\b.*"
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)


def is_remark(cells: list[str]) -> bool:
    """Tell whether a row holds only a comment or some prose, in its first cell."""
    text = cells[0].strip()
    is_prose = text.startswith("#") or (" " in text and not any(mark in text for mark in ";\t"))
    return is_prose and not any(map(str.strip, cells[1:]))


def count_extra_headers(rows: list[list[str]], known: Collection[str]) -> int:
    """Count the first rows that describe the columns, as TCGA's and Qualtrics's do and a row of units does.

    Such a row has no number, and no cell like those below it. The first has words above numbers. A row of nothing but
    `known` cells, which described the columns of a model's training file, counts too.
    """
    later = (cells[:COLUMNS_CHECKED] for cells in rows[MAX_EXTRA_HEADERS:] if len(cells) > 1)
    templates = [
        {template(cell.strip()) for cell in column if not _is_gap(cell)} for column in zip(*later, strict=False)
    ]
    for count, cells in enumerate(rows[:MAX_EXTRA_HEADERS]):
        pairs = [(cell.strip(), below) for cell, below in zip(cells, templates, strict=False) if not _is_gap(cell)]
        follows = count > 0 or any(below and all(map(looks_numeric, below)) for _, below in pairs)
        is_unlike = not any(template(cell) in below or is_amount_or_gap(cell) for cell, below in pairs)
        is_known = {cell.strip() for cell in cells} - {""} <= set(known)
        if not (is_known or (pairs and follows and is_unlike)):
            return count
    return len(rows[:MAX_EXTRA_HEADERS])


def non_case_rows(cells: pd.DataFrame, header: list[str] | None) -> list[int]:
    """Return the numbers of the rows that repeat the header, or sum up or remark on the cases above them."""
    if cells.empty:
        return []
    aside: set[int] = set()
    if header is not None:
        end_alike = cells[cells[len(header) - 1] == header[-1]]  # few rows, which are quick to compare whole
        if len(end_alike):
            aside |= set(end_alike.index[(end_alike == header).all(axis=1)])
    if is_prose(cells[0]):  # then no row is a remark or a total
        return list(aside)
    aside |= set(cells.index[cells[0].str.fullmatch(_SUBTOTAL).to_numpy(dtype=bool)])
    rest = cells.iloc[:, : 2 * COLUMNS_CHECKED].drop(index=list(aside))
    last = rest.iloc[-ROWS_COMPARED:].to_numpy(dtype=object).tolist()
    templates = [[template(cell) for cell in row[:COLUMNS_CHECKED]] for row in last]
    for n_closing in range(min(MAX_CLOSING_ROWS, len(rest) - 1), 0, -1):
        forms = list(map(set, zip(*templates[:-n_closing], strict=True)))
        cases = rest.iloc[:-n_closing]
        if all(_closes_the_table(row, forms, cases) for row in last[-n_closing:]):
            return [*aside, *rest.index[-n_closing:]]
    return list(aside)


def _is_gap(cell: str) -> bool:
    return cell.strip().casefold() in NUMBER_GAPS


def is_amount_or_gap(cell: str) -> bool:
    """Tell whether a cell could stand in a column of numbers."""
    return not read_amounts(pd.Series([cell.strip()], dtype=TEXT)).words[0]


def _closes_the_table(row: list[str], forms: list[set[str]], cases: pd.DataFrame) -> bool:
    """Tell whether a row below the cases is a remark or a summary. One that is written as the cases are is a case.

    `forms` has, for each column, the templates of the cases' cells.
    """
    is_new = [template(cell) not in known and not looks_numeric(cell) for cell, known in zip(row, forms, strict=False)]
    if len(row) > 1 and is_remark(row):
        return is_new[0]
    has_numbered_id = re.search(r"\d", row[0]) and not looks_numeric(row[0])
    if len(cases) < MIN_ROWS_TO_SUM or has_numbered_id:
        return False
    # These cells are empty where the cases are filled, or words where the cases have numbers or numbered ids.
    odd = [at for at, new in enumerate(is_new) if new and (not row[at] or all("0" in one for one in forms[at] - {""}))]
    first = next((at for at, cell in enumerate(row[: len(forms)]) if cell), 0)
    is_titled = is_new[first] and _SUMMARY.fullmatch(row[first]) is not None
    if is_titled and (first in odd or not any(row[first + 1 :])):
        return True
    if not (odd or is_titled):
        return False
    numbers = [column for column, cell in enumerate(row[:COLUMNS_SUMMED]) if looks_numeric(cell)]
    # One number, or small whole ones, could be a statistic by chance.
    if sum(row[column] not in ("0", "1") for column in numbers) < (1 if is_titled else 2):
        return False
    return bool(set.intersection(*(_statistics_like(row[column], cases[column]) for column in numbers)))


def _statistics_like(cell: str, column: pd.Series) -> set[str]:
    """Return the statistics of a column that a cell equals as far as its decimals go, under either decimal mark."""
    found = set()
    for mark, values in read_amounts(pd.concat([column, pd.Series([cell], dtype=TEXT)])).under.items():
        differences = (pd.Series(values[:-1]).dropna().agg(STATISTICS) - values[-1]).abs()
        found |= set(differences.index[differences <= 0.51 * 0.1 ** len(cell.partition(mark)[2])])
    return found
