"""Columns that a model must not learn from: ids, counters, dates and free text."""

import re

import numpy as np
import pandas as pd

from fewlabel.core.errors import Question
from fewlabel.data.spelling import DATE, GAPS, is_date, label_key
from fewlabel.readers.columns.column_names import names_a_numbering, names_dates, names_ids
from fewlabel.readers.columns.roles import MIN_ROWS_TO_JUDGE
from fewlabel.readers.options import Options
from fewlabel.readers.tables.numbers import Amounts
from fewlabel.readers.tables.raw import TEXT, RawTable, name_key

EMPTY, DATES, ID, FREE_TEXT, COUNTER = "empty", "dates", "an id", "an id or free text", "an id or counter"
ID_LIKE = (ID, FREE_TEXT, COUNTER)
RECENT_DAYS = (36_526, 51_136)  # 2000 to 2040, as spreadsheets number days


def why_not(raw: RawTable, name: str, amounts: Amounts, options: Options, categorical: bool) -> str | None:
    """Return why a column is no feature, or None if it is one."""
    if name in raw.index_columns:
        return ID
    values = amounts.preferring(".")
    values = values[~np.isnan(values)]
    whole = bool(np.isfinite(values).all()) and not (values % 1).any()
    if not len(values) and not amounts.words.any():
        return EMPTY if len(set(map(label_key, raw.text(name))) - GAPS) < 2 else None  # "none" and "unknown" differ
    if names_ids(name) and (whole or amounts.words.any() or not name_key(name).endswith("index")):
        return ID
    if amounts.words.any():
        return _why_not_text(raw, name, amounts, whole)
    if not whole or amounts.units is not None:
        return DATES if names_dates(name) and values.min() >= 10_000 else None
    if reason := _why_not_whole_numbers(raw, name, values, amounts):
        return reason
    if not categorical:
        _ask_if_unclear(raw, name, values, options)
    return None


def padded_width(raw: RawTable, name: str, amounts: Amounts) -> int:
    """Return the width to which a column's digits are padded with zeros, as in 007, or 0 if they are not."""
    values = amounts.under["."]
    if (values > np.floor(values)).any() or raw.cells[name].dtype != TEXT:
        return 0
    smallest = raw.cells[name].array[int(np.nanargmin(values))] if (values >= 0).any() else ""
    return len(smallest) if re.fullmatch(r"0\d+", smallest) else 0


def _why_not_text(raw: RawTable, name: str, amounts: Amounts, whole: bool) -> str | None:
    filled = amounts.words | amounts.are_numbers
    distinct = pd.Series(raw.cells[name][filled].unique())
    if is_date(distinct[0]) and distinct.str.fullmatch(DATE, case=False).all():
        return DATES
    # A column of measurements with a few stray words is asked about, however many of its values differ.
    n_words = raw.cells[name][amounts.words].nunique()
    is_text = n_words >= len(distinct) / 2 or (
        whole and amounts.units is None and n_words >= max(5, len(distinct) / 10)
    )
    return FREE_TEXT if is_text and len(distinct) > max(filled.sum() / 2, min(10, len(filled) - 1)) else None


def _why_not_whole_numbers(raw: RawTable, name: str, values: np.ndarray, amounts: Amounts) -> str | None:
    if values.min() >= 10_000 and (names_dates(name) or _spell_dates(values)):
        return DATES
    if len(values) < MIN_ROWS_TO_JUDGE:
        return None
    n_distinct = len(np.unique(values))
    counts_rows = n_distinct == len(raw.cells) and np.ptp(values) < 2 * n_distinct
    if counts_rows or (names_a_numbering(name) and np.mean(np.diff(values) == 1) >= 0.5):
        return COUNTER
    # A count, such as of platelets, can be as large and as various. It takes a name, a place or padding to tell.
    leads = not raw.has_header and name == raw.cells.columns[0]
    is_long = values.min() >= 1000 and (leads or (names_a_numbering(name) and values.min() >= 10_000))
    return ID if n_distinct >= 0.9 * len(values) and (is_long or padded_width(raw, name, amounts)) else None


def _spell_dates(values: np.ndarray) -> bool:
    """Tell whether all are days written as 20240131."""
    year, month, day = values // 10_000, values // 100 % 100, values % 100
    return bool(((year >= 1900) & (year <= 2100) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def _ask_if_unclear(raw: RawTable, name: str, values: np.ndarray, options: Options) -> None:
    if len(values) < MIN_ROWS_TO_JUDGE:
        return
    if RECENT_DAYS[0] <= values.min() and values.max() <= RECENT_DAYS[1] and (values % 10).any():
        what = f"numbers from {values.min():.0f} to {values.max():.0f}, as a spreadsheet stores dates"
    elif (np.diff(values) > 0).all():
        what = "whole numbers that rise from each row to the next, as ids do"
    else:
        return
    raise Question(
        f"Column {name!r} of {raw.source} holds {what}.",
        {"To leave it out": options.adding("drop", [name]), "If it is a measurement": options.adding("keep", [name])},
    )
