"""Cleaning a column of labels that are numbers or times, and telling such a column from one of classes."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.outcomes.continuous import as_written
from fewlabel.readers.class_spelling import MAX_CLASSES
from fewlabel.readers.columns.features import code_for_gaps, decimal_mark
from fewlabel.readers.options import Names, Options
from fewlabel.readers.tables.numbers import Amounts, read_amounts
from fewlabel.readers.tables.raw import TEXT, RawTable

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
    if amounts.units is not None and len(units := set(amounts.units[amounts.are_numbers]) - {""}) > 1:
        raise InputError(f"Column {column!r} of {raw.source} has several units: {some(sorted(units))}. Use one.")
    if amounts.n_limits:
        raw.notes.append(f"Read a value such as <5 as half of its limit, and >5 as the limit, in: {column}.")
    numbers = amounts.under[decimal_mark(raw, column, amounts, options.decimal, options)]
    if not (options.label_is_numeric or options.for_model) and (code := _code_for_no_label(numbers)):
        cause = f"Column {column!r} of {raw.source} holds {code} several times, apart from its other values."
        options.ask(
            cause, {"For unlabelled": {"missing": [code]}, "If it is a value": {"numeric": [options.label_name]}}
        )
        return np.where(numbers == code, np.nan, numbers)
    return numbers


def spelled(numbers: np.ndarray) -> list[str]:
    """Return numbers as an outcome reads them."""
    return list(map(as_written, numbers))


def _amounts(labels: Iterable[str], missing: Names) -> Amounts:
    return read_amounts(pd.Series(labels, dtype=TEXT), missing)


def _code_for_no_label(numbers: np.ndarray) -> int | None:
    """Return a code such as -999, or a -1 that recurs as the only negative value, as scikit-learn's users write."""
    negative = numbers[numbers < 0]
    return -1 if len(negative) > 1 and (negative == -1).all() else code_for_gaps(numbers)
