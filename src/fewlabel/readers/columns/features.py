"""Deciding how each column of a training table is read: as numbers, as categories, or not at all.

No label is looked at. Where the cells leave the reading open, the user is asked.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from fewlabel.checks import check_choice
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting, Settings, joined
from fewlabel.core.spelling import case_matters, gap_keys, label_key
from fewlabel.core.wording import counted, some
from fewlabel.data.examples import Table
from fewlabel.data.schema import ENGLISH, Column, Schema
from fewlabel.readers.columns import non_features
from fewlabel.readers.columns.free_text import language_of, read_texts
from fewlabel.readers.options import Names, Options
from fewlabel.readers.questions import Answers
from fewlabel.readers.tables.numbers import OTHER_MARK, STYLES, Amounts, read_columns
from fewlabel.readers.tables.raw import TEXT, RawTable

MAX_CODES = 10  # so few numbers, among words or with leading zeros, are categories
MAX_WORDS_AS_GAPS = 10
NINES = (-99999, -9999, -999, -99, 999, 9999, 99999)  # as databases mark a gap

Values: TypeAlias = np.ndarray | pd.api.extensions.ExtensionArray


@dataclass
class Features:
    """The columns that are read, in the order of the table, and those that are not."""

    n_rows: int
    values: dict[str, Values] = field(default_factory=dict)
    columns: dict[str, Column] = field(default_factory=dict)
    texts: dict[str, Values] = field(default_factory=dict)  # of free text, in which no other check looks
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason

    def put(self, name: str, column: Column, values: Values) -> None:
        """Add a feature, or replace one in its place."""
        self.columns[name], self.values[name] = column, values

    def leave_out(self, columns: Iterable[str], reason: str, options: Options) -> None:
        """Give up any of these columns that are features so far, and the questions about them."""
        for column in filter(self.values.__contains__, columns):
            self.left_out[column] = reason
            del self.values[column], self.columns[column]
            options.questions.withdraw(column)

    @property
    def ids(self) -> list[str]:
        """The columns that were left out as ids, whose parts may name subjects."""
        return [name for name, reason in self.left_out.items() if reason in (non_features.ID, non_features.FREE_TEXT)]

    @property
    def prose(self) -> list[str]:
        """The columns that were left out as free text."""
        return [name for name, reason in self.left_out.items() if reason == non_features.PROSE]

    def frame(self) -> pd.DataFrame:
        """Return the features so far."""
        return pd.DataFrame(self.values, index=range(self.n_rows))

    def table(self) -> Table:
        """Return the features so far, with the texts."""
        values = self.values | self.texts
        return Table(pd.DataFrame({name: values[name] for name in self.columns}), tuple(self.texts))

    def finish(self, raw: RawTable) -> pd.DataFrame:
        """Return the features but for the texts, and note what was left out."""
        for reason in dict.fromkeys(self.left_out.values()):
            names = [name for name, why in self.left_out.items() if why == reason]
            raw.notes.append(f"Left out as {reason}: {some(names)}." + self._advice(reason, names))
        if not self.values and not self.texts:
            raise InputError(joined(" ", [f"No column of {raw.source} is left to learn from.", *raw.notes]))
        return self.frame()

    def read_as_texts(self, raw: RawTable, names: Iterable[str], options: Options) -> None:
        """Make these columns features of free text."""
        for name in names:
            self.left_out.pop(name, None)
            self.texts[name] = texts = read_texts(raw, name, options.missing)
            if pd.isna(texts).all():
                raise InputError(Setting("dataset.text"), f" names the column {name!r}, which is empty.")
            self.columns[name] = Column(is_text=True, language=(language := language_of(texts)))
            if language != ENGLISH:
                raw.notes.append(
                    f"{name} seems not to be English ({language}), so the default encoder is multilingual."
                )
            if n_empty := int(pd.isna(texts).sum()):
                raw.notes.append(f"{name} is empty in {counted(n_empty, 'row')}, where it counts for no class.")

    def refuse_texts(self) -> None:
        """Stop if free text is asked for where only a table of cases can have it."""
        if self.texts:
            raise InputError(f"{some(self.texts)} is free text, which is not read beside bags. Leave it out.")
        self.left_out = self.left_out | dict.fromkeys(self.prose, non_features.FREE_TEXT)

    def _advice(self, reason: str, names: list[str]) -> str:
        if reason == non_features.PROSE or (reason == non_features.FREE_TEXT and not (self.values or self.texts)):
            return Message(" To learn from it, add: ", Settings({"dataset.text": [*self.texts, *names]}))
        can_be_kept = reason in (non_features.ID, non_features.FREE_TEXT, non_features.DATES)
        return Message(" (To use one, name it in ", Setting("dataset.keep"), ".)") if can_be_kept else ""

    def schema(self, raw: RawTable, label: str | None) -> Schema:
        """Return how the table's layout and features were read."""
        schema = Schema(columns=self.columns, transposed=raw.transposed, below_header=raw.below_header)
        if raw.has_header:
            return schema
        label_position = int(label) if label is not None and label in raw.cells else None
        return replace(schema, width=raw.cells.shape[1], label_position=label_position)


def read_features(raw: RawTable, names: Sequence[str], options: Options) -> Features:
    """Read the columns `names`, but for those that `dataset.drop` names or whose values show them to be no features."""
    check_choice("dataset.decimal", options.decimal, (None, *STYLES))
    numeric = set(raw.columns(options.numeric, "dataset.numeric"))
    categorical = set(raw.columns(options.categorical, "dataset.categorical")) - numeric
    kept = {*raw.columns(options.keep, "dataset.keep"), *numeric, *categorical}
    dropped = raw.columns(options.drop, "dataset.drop")
    if dropped:
        raw.notes.append(Message("Left out by ", Setting("dataset.drop"), f": {some(dropped)}."))
    features, numbers = Features(len(raw.cells)), {}
    texts = raw.columns(options.text, "dataset.text")
    if taken := [name for name in texts if name not in names or name in dropped]:
        raise InputError(Setting("dataset.text"), f" names {taken[0]!r}, which has another role or is dropped.")
    features.read_as_texts(raw, texts, options)
    names = [name for name in names if name not in dropped and name not in texts]
    for name, amounts in zip(names, read_columns(raw.cells, names, options.missing), strict=True):
        reason = None if name in numeric | categorical else non_features.reason_to_leave_out(raw, name, amounts)
        if name in kept and reason == non_features.PROSE:
            features.read_as_texts(raw, [name], options)
            continue
        if name not in kept:
            if reason:
                features.left_out[name] = reason
                continue
            non_features.ask_if_unclear(raw, name, amounts, options)
        if name in categorical or (name not in numeric and _holds_categories(raw, name, amounts, options)):
            column = Column(is_text=True, exact_case=case_matters(raw.cells[name].unique()))
            features.put(name, column, _read_categories(raw, name, column, options.missing))
            continue
        refuse_infinite(raw, name, amounts)
        if name not in numeric:
            _ask_about_gaps(raw, name, amounts, options)
        elif amounts.words.any():
            raw.notes.append(f"Read as gaps in {name}: {some(map(repr, words_in(raw, name, amounts)))}.")
        features.put(name, Column(), np.empty(0))  # holds its place until the file's decimal mark is known
        numbers[name] = amounts
    _read_numbers(raw, numbers, options, features)
    return features


def _read_numbers(raw: RawTable, numbers: dict[str, Amounts], options: Options, features: Features) -> None:
    shown = [mark for mark in STYLES if any(amounts.only_under(mark).any() for amounts in numbers.values())]
    mark_of_file = options.decimal or (shown[0] if len(shown) == 1 else None)
    for name, amounts in numbers.items():
        mark = decimal_mark(raw, name, amounts, mark_of_file, options)
        features.put(name, Column(decimal=mark, unit=_unit(raw, name, amounts, options)), amounts.under[mark])
    if limited := [name for name, amounts in numbers.items() if amounts.n_limits]:
        raw.notes.append(f"Read a value such as <5 as half of its limit, and >5 as the limit, in: {some(limited)}.")


def _read_categories(raw: RawTable, name: str, column: Column, missing: Names) -> pd.api.extensions.ExtensionArray:
    """Return a column as text in which spacing, and mostly letter case, do not count, and gaps are missing."""
    codes, written = pd.factorize(raw.text(name))
    gaps = gap_keys(missing)
    return pd.array([None if label_key(value) in gaps else column.key(value) for value in written], dtype=TEXT)[codes]


def words_in(raw: RawTable, name: str, amounts: Amounts) -> list[str]:
    """Return the different cells of a column that are neither numbers nor gaps, in their order."""
    return list(dict.fromkeys(raw.text(name)[amounts.words]))


def refuse_infinite(raw: RawTable, name: str, amounts: Amounts) -> None:
    """Stop at a number that is infinite, which no method can use."""
    if (infinite := np.isinf(amounts.under["."])).any():
        raise InputError(f"{raw.place(name, int(infinite.argmax()))} is infinite. Correct the cell or empty it.")


def _holds_categories(raw: RawTable, name: str, amounts: Amounts, options: Options) -> bool:
    are_numbers = amounts.are_numbers
    if name in raw.nominal or not are_numbers.any():
        return True
    if amounts.n_limits == are_numbers.sum():  # such as <50 and >=50
        return True
    if amounts.units is not None:  # such as 1. Single and 2. Married, in which each number has its own word
        n_written = len(set(raw.text(name)[are_numbers]))
        if 1 < n_written <= MAX_CODES and len(set(amounts.units[are_numbers])) == n_written < are_numbers.sum() / 2:
            return True
    if amounts.words.any():
        n_numbers, n_words = (len(set(raw.text(name)[rows])) for rows in (are_numbers, amounts.words))
        first_word = raw.text(name)[amounts.words.argmax()]
        is_open_ended = n_words == 1 and re.fullmatch(r"\d+\+", first_word) is not None  # 1, 2, 3+
        is_mostly_words = bool(are_numbers.sum() < amounts.words.sum())
        return n_numbers <= n_words or (n_numbers <= MAX_CODES and (is_open_ended or is_mostly_words))
    if not (width := non_features.padded_width(raw, name, amounts)):
        return False
    if len(np.unique(amounts.under["."][are_numbers])) <= MAX_CODES:
        return True
    if width > 3:
        cause = f"Column {name!r} of {raw.source} holds digits with leading zeros, which may be codes or amounts."
        options.ask(cause, {"For codes": {"categorical": [name]}, "For amounts": {"numeric": [name]}}, name)
    return False


def _ask_about_gaps(raw: RawTable, name: str, amounts: Amounts, options: Options) -> None:
    if amounts.words.any():
        words = words_in(raw, name, amounts)
        others = f", and also {some(map(repr, words[1:]), 3)}" if words[1:] else ""
        as_gaps = {"missing": words} if len(words) <= MAX_WORDS_AS_GAPS else {"numeric": [name]}
        cause = f"{raw.first_cell(name, amounts.words)} in a column of numbers{others}."
        options.ask(cause, {"To read such words as empty cells": as_gaps} | _other_readings(name), name)
    if code := code_for_gaps(amounts.preferring(".")):
        cause = f"Column {name!r} of {raw.source} holds {code} several times, far from its other values."
        options.ask(cause, {"If it marks a gap": {"missing": [code]}, "If it is a value": {"numeric": [name]}}, name)


def _other_readings(name: str) -> Answers:
    return {"To read such a column as categories": {"categorical": [name]}, "To leave it out": {"drop": [name]}}


def code_for_gaps(values: np.ndarray) -> int | None:
    """Return a number such as -999 that recurs, and lies farther from the other values than they span."""
    for code in {np.fmin.reduce(values), np.fmax.reduce(values)} & set(NINES):
        others = values[(values != code) & ~np.isnan(values)]
        if (values == code).sum() > 1 and len(others) and np.abs(others - code).min() > np.ptp(others) > 0:
            return int(code)
    return None


def decimal_mark(raw: RawTable, name: str, amounts: Amounts, usual: str | None, options: Options) -> str:
    """Return the mark that the column's cells show, or else the `usual` one of the file."""
    needs = {mark: amounts.only_under(mark) for mark in STYLES}
    mark = max(needs, key=lambda mark: needs[mark].sum())
    if (odd := needs[OTHER_MARK[mark]]).any():
        raise InputError(f"{raw.first_cell(name, odd)}, but the column's decimal mark is {mark!r}. Correct the cell.")
    if needs[mark].any():
        return mark
    if usual:
        return usual
    if (commas := amounts.under["."] > amounts.under[","]).any():
        answers: Answers = {"If its comma marks decimals": {"decimal": ","}, "If it marks thousands": {"decimal": "."}}
        options.ask(f"{raw.first_cell(name, commas)}.", answers, name)
    return "."


def _unit(raw: RawTable, name: str, amounts: Amounts, options: Options) -> str:
    if amounts.units is None:
        return ""
    usual = pd.Series(amounts.units[amounts.are_numbers]).mode().get(0, "")
    if (odd := amounts.are_numbers & (amounts.units != usual)).any():
        unit = f"the unit {usual}" if usual else "no unit"
        cause = f"{raw.first_cell(name, odd)}, and most of the column has {unit}. Write all its cells in one unit."
        options.ask(cause, _other_readings(name), name)
    return usual
