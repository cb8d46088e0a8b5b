"""Cleaning a column of labels that are numbers or times, and telling such a column from one of classes."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.data.wild_values import find_fences
from fewlabel.outcomes.continuous import as_written
from fewlabel.readers.class_spelling import MAX_CLASSES
from fewlabel.readers.columns.features import code_for_gaps, decimal_mark
from fewlabel.readers.options import Names, Options
from fewlabel.readers.tables.numbers import Amounts, read_amounts
from fewlabel.readers.tables.raw import TEXT, RawTable

ANY_LABEL = "label"  # as a column that `evaluate` is to accept
FEW_VALUES, MANY_VALUES = 10, 20
MOST_WORDS = 0.2  # of the filled cells, in a column of numbers


def are_measured(labels: Iterable[str], missing: Names = None) -> bool:
    """Tell whether labels are numbers with fractions, or whole ones so varied that they cannot be classes.

    >>> [are_measured(labels) for labels in (["0.5", "1", "2"], ["1", "2", "3"], map(str, range(30)), ["a", "1.5"])]
    [True, False, True, False]
    """
    amounts = _amounts(list(labels), missing)
    if amounts.words.sum() > MOST_WORDS * amounts.are_numbers.sum() or amounts.n_limits == amounts.are_numbers.sum():
        return False
    counts = Counter(filter(np.isfinite, amounts.preferring(".").tolist()))
    n_alone = list(counts.values()).count(1)  # a class needs two labels
    if len(counts) > 2 and any(value % 1 for value in counts):
        return True
    is_varied = n_alone > 0 if len(counts) > MANY_VALUES else len(counts) > FEW_VALUES and 2 * n_alone >= len(counts)
    return is_varied or len(counts) > MAX_CLASSES


def are_numbers(labels: Iterable[str]) -> bool:
    """Tell whether each label is a number, with or without a unit."""
    return bool(_amounts(list(labels), None).are_numbers.all())


def read_numbers(raw: RawTable, column: str, labels: np.ndarray, options: Options) -> np.ndarray:
    """Return a column's numbers, with NaN for each mark that means no label. Ask about doubtful ones."""
    amounts = _amounts(labels, options.missing)
    if (infinite := np.isinf(amounts.under["."])).any():
        raise InputError(f"{raw.first_cell(column, infinite)}, which is infinite. Correct the cell or empty it.")
    if amounts.words.sum() > amounts.are_numbers.sum():
        raise InputError(f"{raw.first_cell(column, amounts.words)}, and the labels must be numbers.")
    if words := list(dict.fromkeys(labels[amounts.words])):
        others = f", and also {some(map(repr, words[1:]), 3)}" if words[1:] else ""
        cause = f"{raw.first_cell(column, amounts.words)} among numbers{others}. Correct it, or leave it unlabelled."
        options.ask(cause, {"For unlabelled": {"missing": words}})
    numbers = amounts.under[decimal_mark(raw, column, amounts, options.decimal, options)]
    if amounts.units is not None:
        _check_units(raw, column, numbers[amounts.are_numbers], amounts.units[amounts.are_numbers])
    if amounts.n_limits:
        raw.notes.append(f"Read a value such as <5 as half of its limit, and >5 as the limit, in: {column}.")
    if options.label_is_numeric or not (odd := _odd_values(numbers)).any():
        return numbers
    cause = f"{raw.first_cell(column, odd)}, which lies apart from its other values."
    if options.for_model:
        options.ask(f"{cause} Correct it or empty it.", {"If it is a value": {"accept": [ANY_LABEL]}})
    else:
        marks = list(dict.fromkeys(labels[odd]))
        options.ask(
            cause, {"For unlabelled": {"missing": marks}, "If it is a value": {"numeric": [options.label_name]}}
        )
    return np.where(odd, np.nan, numbers)


def spelled(numbers: np.ndarray) -> list[str]:
    """Return numbers as an outcome reads them."""
    return list(map(as_written, numbers))


def _amounts(labels: Iterable[str], missing: Names) -> Amounts:
    return read_amounts(pd.Series(labels, dtype=TEXT), missing)


def _check_units(raw: RawTable, column: str, numbers: np.ndarray, units: np.ndarray) -> None:
    found = set(units) - {""}
    if "%" in found and (units == "").any() and 0 < numbers[units == ""].max() < 1:
        found.add("fractions")  # as a spreadsheet saves the cells that it does not show as percentages
    if len(found) > 1:
        raise InputError(f"Column {column!r} of {raw.source} has several units: {some(sorted(found))}. Use one.")


def _odd_values(numbers: np.ndarray) -> np.ndarray:
    """Mark a wild value, a code such as -999, or a -1 that recurs as the only negative value, as in scikit-learn."""
    negative = numbers[numbers < 0]
    code = -1 if len(negative) > 1 and (negative == -1).all() else code_for_gaps(numbers)
    low, high = find_fences(numbers[:, None])[:, 0]
    return (numbers == code) | (numbers < low) | (numbers > high)
