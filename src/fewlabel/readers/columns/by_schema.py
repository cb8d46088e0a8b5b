"""Reading a new table's columns as the training table's were read.

What a cell means follows from the cell and the schema. The other rows can only get the file refused.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option
from fewlabel.core.spelling import NO, YES, gap_keys, label_key
from fewlabel.core.wording import some
from fewlabel.data.schema import ENGLISH, Column, Schema, relative_spread
from fewlabel.readers.columns.features import refuse_infinite, words_in
from fewlabel.readers.columns.free_text import language_of, read_texts
from fewlabel.readers.tables.numbers import OTHER_MARK, Amounts, read_amounts, read_columns
from fewlabel.readers.tables.raw import TEXT, RawTable

CHANCE = 1e-3  # what is less likely than this in data like the training data is no accident
MANY_UNSEEN, FEW_UNSEEN = 0.2, 3  # a share of the rows, and a number of rows
MOSTLY, MOSTLY_OUTSIDE = 0.9, 0.75  # shares of the rows that are empty, and outside the training range
OTHER_SCALE = 8  # a value outside the range is far off if it is this many times larger or smaller than is usual
LEAST_UNIT_FACTOR = 1.5
ALIKE = 1.6  # relative spreads, or values, that differ by a smaller factor
FAR_SMALLER, FAR_BEYOND = 40, 20  # times the usual size, and widths of the range: too far for a sicker patient
OTHER_MARK_SCALE = 30  # a number that is off by this factor may have been read under the wrong decimal mark
JUST_OUTSIDE = 0.5  # of the range's nearer end, which in a skewed column is itself far from the usual size
MIN_ROWS_FOR_SCALE = 5


class SchemaReader:
    """Reads a model's columns from a new table, and collects how they differ from the training data.

    `accept` names columns to take as they come. `decimal` is the file's mark, if it is not the training file's.
    """

    def __init__(self, raw: RawTable, schema: Schema, accept: Collection[str] = (), decimal: str | None = None) -> None:
        self.raw, self.schema, self.accept, self.decimal = raw, schema, list(accept), decimal
        self.unlike: dict[str, str] = {}  # the columns that are unlike those of the training data, and how
        self.doubts: list[str] = []  # what is unlike them, and too little to refuse the file

    def read(self) -> pd.DataFrame:
        """Return the model's columns in its order. Refuse the table if it lacks some or they are unlike the model's."""
        raw, columns = self.raw, self.schema.columns
        found = {name: raw.find(name) or "" for name in columns}
        if absent := [name for name, place in found.items() if not place]:
            has = f"It has: {some(raw.cells.columns, 20)}." if raw.has_header else "It has no header."
            raise InputError(f"{raw.source} lacks columns that the model needs: {some(absent, 20)}. {has}")
        if raw.cells.empty:
            raise InputError(f"{raw.source} has no rows.")
        numbers = [name for name, column in columns.items() if not column.is_text]
        read = read_columns(raw.cells, [found[name] for name in numbers], self.schema.missing)
        amounts = {
            name: self._checked(found[name], columns[name], one) for name, one in zip(numbers, read, strict=True)
        }
        has_other_mark = any(one.only_under(OTHER_MARK[columns[name].decimal]).any() for name, one in amounts.items())
        values = {}
        for name, column in columns.items():
            if column.language:
                values[name] = self._texts(found[name], column)
            elif column.is_text:
                values[name] = self._categories(found[name], column)
            else:
                values[name] = self._numbers(found[name], column, amounts[name], has_other_mark)
        for name, column in columns.items():
            self._check_gaps(found[name], column, pd.isna(values[name]))
        self._refuse_unlike_columns()
        return pd.DataFrame(values)

    def _checked(self, name: str, column: Column, amounts: Amounts) -> Amounts:
        may_be_yes_or_no = {column.low, column.high} <= {0, 1, None}
        if amounts.words.any() and may_be_yes_or_no:
            as_digits = {word: str(int(word in YES)) for word in YES | NO}
            cells = self.raw.cells[name]
            amounts = read_amounts(cells.str.lower().map(as_digits).fillna(cells).astype(TEXT), self.schema.missing)
        refuse_infinite(self.raw, name, amounts)
        if amounts.words.any():
            row = self.raw.cells.index[amounts.words.argmax()]
            words = some(map(repr, words_in(self.raw, name, amounts)), 3)
            self.unlike[name] = f"holds {words} among its numbers, first in row {row}; a word can only count as a gap"
        units = set() if amounts.units is None else set(amounts.units[amounts.are_numbers])
        if column.unit is not None and (others := sorted(units - {"", column.unit})):
            self.unlike[name] = f"has the unit {some(others)}, and had {column.unit or 'none'} in training"
        return amounts

    def _numbers(self, name: str, column: Column, amounts: Amounts, file_has_other_mark: bool) -> np.ndarray:
        values = amounts.preferring(self.decimal or column.decimal)
        if self.decimal is None and (ambiguous := amounts.are_ambiguous).any():
            other = amounts.under[OTHER_MARK[column.decimal]]
            fits_other = ambiguous & _is_far_off(values, column, OTHER_MARK_SCALE)
            fits_other &= _distance(other, column) < _distance(values, column)
            # The size of the number and the rest of the file must agree on the mark.
            if (doubtful := ambiguous & (fits_other != file_has_other_mark)).any():
                raise InputError(
                    f"{self.raw.first_cell(name, doubtful)}. The model was trained on the decimal mark "
                    f"{column.decimal!r}, and this file may have the other.",
                    Message("\n  For a decimal comma, add: ", Option("decimal", ",")),
                    Message("\n  For a decimal point, add: ", Option("decimal", ".")),
                )
            values = np.where(fits_other, other, values)
        self._check_range(name, column, values[~np.isnan(values)])
        return values

    def _check_range(self, name: str, column: Column, values: np.ndarray) -> None:
        if column.low is None or column.high is None or not len(values):
            return
        beyond = np.maximum(column.low - values, values - column.high)
        just_outside = beyond < JUST_OUTSIDE * np.abs(values.clip(column.low, column.high))
        far = (beyond > column.high - column.low) | (_is_far_off(values, column, OTHER_SCALE) & ~just_outside)
        n_rows = len(values)
        n_outside, n_far = int((beyond > 0).sum()), int(far.sum())
        shifted = n_outside > MANY_UNSEEN * n_rows and _is_no_accident(n_outside, n_rows, column.novelty_rate)
        moved = values if n_outside >= MOSTLY_OUTSIDE * n_rows else values[far]
        rescaled = shifted and _are_many(len(moved), n_rows) and _is_in_another_unit(moved, column)
        shrank = 0 < FAR_SMALLER * np.abs(values).max() < (column.magnitude or 0)
        usual = f"its usual range in training, {column.low:.4g} to {column.high:.4g}"
        outside = f"lies outside {usual}, in {n_outside} of {n_rows} rows"
        if n_rows >= MIN_ROWS_FOR_SCALE and rescaled:
            self.unlike.setdefault(name, f"{outside}, as it would in another unit")
        elif n_rows >= MIN_ROWS_FOR_SCALE and shrank:
            self.unlike.setdefault(name, f"is far smaller than {usual}, as it would be in another unit")
        elif shifted or n_far:
            how = outside if shifted else f"lies far outside {usual}, in {n_far} of {n_rows} rows"
            self.doubts.append(f"{name} {how}. Check its unit, and any code for a missing value.")

    def _texts(self, name: str, column: Column) -> pd.api.extensions.ExtensionArray:
        texts = read_texts(self.raw, name, self.schema.missing)
        if column.language == ENGLISH != (language := language_of(texts)):
            self.doubts.append(f"{name} seems not to be English ({language}), and the model was trained on English.")
        return texts

    def _categories(self, name: str, column: Column) -> pd.api.extensions.ExtensionArray:
        codes, written = pd.factorize(self.raw.text(name))
        key, gaps = column.key, gap_keys(self.schema.missing)
        known = _synonyms(column.categories) | {key(one): one for one in column.categories}
        unseen = np.array([key(text) not in known and label_key(text) not in gaps for text in written])
        read = [key(text) if is_new else known.get(key(text)) for text, is_new in zip(written, unseen, strict=True)]
        if count := int(unseen[codes].sum()):
            words = f"{count} of {len(codes)} rows: {some(map(repr, written[unseen]), 4)}"
            if _are_many(count, len(codes)) and _is_no_accident(count, len(codes), column.novelty_rate):
                categories = some(map(repr, column.categories))
                self.unlike[name] = f"has unknown words in {words}. The model knows: {categories}"
            else:
                self.doubts.append(f"{name} has values that the model has not seen, and ignores, in {words}.")
        return pd.array(read, dtype=TEXT)[codes]

    def _check_gaps(self, name: str, column: Column, gaps: np.ndarray) -> None:
        n_gaps, n_rows = int(gaps.sum()), len(gaps)
        if not n_gaps or not column.varies:
            return
        became_empty = n_gaps >= MOSTLY * n_rows and column.gap_rate < MOSTLY
        if became_empty and _is_no_accident(n_gaps, n_rows, column.gap_rate):
            self.unlike.setdefault(name, "is empty" if n_gaps == n_rows else f"is empty in {n_gaps} of {n_rows} rows")
        elif n_gaps > (column.gap_rate + MANY_UNSEEN) * n_rows:
            self.doubts.append(f"{name} is empty in {n_gaps} of {n_rows} rows, more often than in training.")

    def _refuse_unlike_columns(self) -> None:
        accepted = {self.raw.find(name) for name in self.accept}
        relied_on = {self.raw.find(name) for name, column in self.schema.columns.items() if column.varies}
        refused = [name for name in self.unlike if name in relied_on - accepted]
        if refused:
            lines = [f"  {name!r} {self.unlike[name]}." for name in refused[:10]]
            raise InputError(
                "\n".join([f"The model relies on columns of {self.raw.source} that are unlike its own:", *lines]),
                "\n  Correct the file. To predict all the same, add: ",
                Option("accept", [*self.accept, *refused]),
            )
        self.doubts += [f"{name} {how}." for name, how in self.unlike.items()]


def _synonyms(categories: list[str]) -> dict[str, str]:
    """Map other words for yes and no to a column's own, if those are all that it holds."""
    yes = [one for one in categories if label_key(one) in YES]
    no = [one for one in categories if label_key(one) in NO]
    if len(yes) == len(no) == 1 and all(one in (*yes, *no) or len(one) > 1 for one in categories):
        return dict.fromkeys(YES, yes[0]) | dict.fromkeys(NO, no[0])
    return {}


def _is_in_another_unit(values: np.ndarray, column: Column) -> bool:
    """Tell whether values outside the training range are in another unit, or are a mark for gaps.

    Years move on, and very sick patients lie beyond the others. A unit differs from both in that it multiplies the
    values' spread as much as their size.
    """
    assert column.low is not None and column.high is not None and column.magnitude
    if not values.any():
        return True
    typical = np.quantile(values[values != 0], 0.5, method="lower")
    factor = np.median(np.abs(values[values != 0])) / column.magnitude
    seen_alike = sum(1 / ALIKE < one / typical < ALIKE for one in column.outliers)  # as a rare class may have been
    if seen_alike > 1 or (1 / LEAST_UNIT_FACTOR < factor < LEAST_UNIT_FACTOR and typical * column.high > 0):
        return False
    beyond = max(column.low - typical, typical - column.high)
    width = column.high - column.low
    is_impossible = beyond > FAR_BEYOND * width or factor < 1 / FAR_SMALLER or (typical < -width and column.low >= 0)
    if is_impossible or column.relative_spread is None:
        return True
    return column.relative_spread / ALIKE <= relative_spread(values) <= column.relative_spread * ALIKE


def _are_many(count: int, n_rows: int) -> bool:
    return count == n_rows or count > max(FEW_UNSEEN, MANY_UNSEEN * n_rows)


def _is_no_accident(count: int, n_rows: int, rate: float) -> bool:
    """Tell whether so many rows or more would be rare, if each row had this chance."""
    return bool(bdtrc(count - 1, n_rows, rate) < CHANCE)


def _distance(values: np.ndarray, column: Column) -> np.ndarray:
    """Return the logarithm of the factor between each value's size and the usual one."""
    with np.errstate(divide="ignore"):
        return np.abs(np.log(np.abs(values) / (column.magnitude or np.nan)))


def _is_far_off(values: np.ndarray, column: Column, factor: float) -> np.ndarray:
    """Mark the values outside the training range that are also `factor` times larger or smaller than is usual."""
    if column.low is None or column.high is None:
        return np.zeros(len(values), dtype=bool)
    return ((values < column.low) | (values > column.high)) & (_distance(values, column) > np.log(factor))
