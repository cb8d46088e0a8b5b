"""Columns that a model must not learn from: ids, counters, dates and free text. Only their values can show that."""

import re

import numpy as np
import pandas as pd

from fewlabel.core.spelling import DATE, GAPS, is_date, label_key, spell_dates
from fewlabel.data.column_names import names_a_numbering, names_dates, names_ids, names_names
from fewlabel.readers.columns.free_text import is_prose
from fewlabel.readers.options import Options
from fewlabel.readers.questions import Answers
from fewlabel.readers.tables.numbers import Amounts
from fewlabel.readers.tables.raw import MIN_ROWS_TO_JUDGE, TEXT, RawTable

EMPTY, DATES, ID, FREE_TEXT, PROSE = "empty", "dates or times", "an id", "an id or free text", "free text"
RECENT_DAYS = (36_526, 51_136)  # 2000 to 2040, as spreadsheets number days
CLOCK = r"\d\d?:[0-5]\d(:[0-5]\d([.,]\d+)?)?( ?[ap]m)?"
ROW_NAMES = r"(?i)unnamed:? 0(\.\d+)?"  # a first column with no name, as pandas and R save the names of rows
NEIGHBOURS_OF_A_COUNTER = 17  # a measurement has so many values 1 apart and no tie in one table of a thousand
FEW_CATEGORIES, MANY_CATEGORIES = 10, 50


def reason_to_leave_out(raw: RawTable, name: str, amounts: Amounts) -> str | None:
    """Return why a column is no feature, or None if it is one."""
    if name in raw.index_columns or re.fullmatch(ROW_NAMES, name):
        return ID
    values = _numbers(amounts)
    if amounts.words.any() and (reason := _reason_against_text(raw, name, amounts, _are_whole(values))):
        return reason
    if not len(values):  # "none" and "unknown" differ
        return None if amounts.words.any() or len(set(map(label_key, raw.text(name))) - GAPS) > 1 else EMPTY
    if not _are_whole(values) or amounts.units is not None:
        return None
    if spell_dates(values):
        return DATES
    # A count, such as of platelets, can be as large and as various as an id. It takes a place or padding to tell.
    leads_the_table = not raw.has_header and name == raw.cells.columns[0] and values.min() >= 1000
    are_codes = (leads_the_table or padded_width(raw, name, amounts)) and _mostly_differ(values)
    return ID if are_codes or _count_rows(values, len(raw.cells)) else None


def ask_if_unclear(raw: RawTable, name: str, amounts: Amounts, options: Options) -> None:
    """Ask about a feature whose values or name suggest ids, dates or people's names."""
    values = _numbers(amounts)
    if len(values) < amounts.words.sum():
        n_words = raw.cells[name].nunique()
        is_many = n_words >= max(MANY_CATEGORIES, len(raw.cells) / 10)
        may_be_names = names_names(name) and n_words > FEW_CATEGORIES
        what = f"{n_words} different words" if is_many or may_be_names else None
    else:
        what = _doubt_about_numbers(name, values)
    if what:
        answers: Answers = {"To leave it out": {"drop": [name]}, "If it is a feature": {"keep": [name]}}
        if names_ids(name) and options.id is None and len(set(raw.text(name)) - {""}) == len(raw.cells):
            answers = {f"If {name!r} names the cases": {"id": name}} | answers
        options.ask(f"Column {name!r} of {raw.source} may be no feature: it holds {what}.", answers, name)


def padded_width(raw: RawTable, name: str, amounts: Amounts) -> int:
    """Return the width to which a column's digits are padded with zeros, as in 007, or 0 if they are not."""
    values = amounts.under["."]
    if (values > np.floor(values)).any() or raw.cells[name].dtype != TEXT:
        return 0
    smallest = raw.cells[name].array[int(np.nanargmin(values))] if (values >= 0).any() else ""
    return len(smallest) if re.fullmatch(r"0\d+", smallest) else 0


def _numbers(amounts: Amounts) -> np.ndarray:
    values = amounts.preferring(".")
    return values[~np.isnan(values)]


def _are_whole(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).all()) and not (values % 1).any()


def _mostly_differ(values: np.ndarray) -> bool:
    return len(values) >= MIN_ROWS_TO_JUDGE and len(np.unique(values)) >= 0.9 * len(values)


def _count_rows(values: np.ndarray, n_rows: int) -> bool:
    """Tell whether whole numbers were issued in turn. Those that were measured have half as many ties as neighbours."""
    steps = np.diff(np.sort(values))
    is_one_run = len(values) > 3 and (np.diff(values) == 1).all()
    is_dense = is_one_run or (steps == 1).sum() >= NEIGHBOURS_OF_A_COUNTER
    return bool(len(values) >= 0.9 * n_rows and steps.all() and is_dense)


def _reason_against_text(raw: RawTable, name: str, amounts: Amounts, whole: bool) -> str | None:
    filled = amounts.words | amounts.are_numbers
    distinct = pd.Series(raw.cells[name][filled].unique())
    if is_date(distinct[0]) and distinct.str.fullmatch(DATE, case=False).all():
        return DATES
    if len(distinct) > FEW_CATEGORIES and ":" in distinct[0] and distinct.str.fullmatch(CLOCK, case=False).all():
        return DATES  # a few, such as 1:20 and 1:40, may be titres
    # A column of measurements with a few stray words is asked about, however many of its values differ.
    n_words = raw.cells[name][amounts.words].nunique()
    are_mixed_codes = whole and amounts.units is None and n_words >= max(5, len(distinct) / 10)
    is_text = n_words >= len(distinct) / 2 or are_mixed_codes
    is_various = len(distinct) > max(filled.sum() / 2, min(FEW_CATEGORIES, len(filled) - 1))
    if is_text and (is_various or len(distinct) > MANY_CATEGORIES) and is_prose(distinct):
        return PROSE
    return FREE_TEXT if is_text and is_various else None


def _doubt_about_numbers(name: str, values: np.ndarray) -> str | None:
    if not len(values):
        return None
    whole = _are_whole(values)
    span = f"numbers from {values.min():.0f} to {values.max():.0f}"
    are_long = values.min() >= 10_000
    if are_long and names_dates(name):
        return f"{span}, under a name for dates"
    if (names_ids(name) or (whole and are_long and names_a_numbering(name))) and 2 * len(set(values)) > len(values):
        return f"{span} that seldom repeat, under a name for ids"
    if not whole or len(values) < MIN_ROWS_TO_JUDGE:
        return None
    if RECENT_DAYS[0] <= values.min() and values.max() <= RECENT_DAYS[1] and (values % 10).any():
        return f"{span}, as a spreadsheet stores dates"
    return "whole numbers that rise from each row to the next, as ids do" if (np.diff(values) > 0).all() else None
