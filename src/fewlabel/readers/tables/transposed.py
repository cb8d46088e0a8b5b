"""Tables with a column for each case, as expression matrices are."""

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Message, Setting
from fewlabel.core.wording import some
from fewlabel.readers.tables.numbers import looks_numeric, read_amounts
from fewlabel.readers.tables.raw import TEXT, RawTable, distinct_names, name_key

ROWS_CHECKED = 200
ANSWER = {"To read a case from each column": {"transpose": True}}


class Transposed(Question):
    """The cases seem to be the columns."""


def ask_if_transposed(header: list[str], cells: pd.DataFrame, source: str, keys: set[str]) -> None:
    """Stop if no expected name is in the header, and one is in the first column or the header numbers cases."""
    if not keys or keys & set(map(name_key, header)) or not cells[0].is_unique:
        return
    cause = f"The cases of {source} seem to be its columns, not its rows"
    if found := next((name for name in cells[0] if name_key(name) in keys), None):
        raise Transposed(f"{cause}: {found!r} names a row.", ANSWER)
    numbered = [name for name in header[1:] if name.isdecimal()]
    names_rows = not looks_numeric(header[0]) and read_amounts(cells[0]).words.all()
    if names_rows and len(set(numbered)) == len(numbered) >= max(2, len(header) // 3) and "0" not in numbered:
        cause += f": its header numbers them {some(numbered, 3)}. If no row holds their labels, also give a table "
        raise Transposed(Message(cause, "with each case's id and label as ", Setting("dataset.labels"), "."), ANSWER)


def transposed(header: list[str], cells: pd.DataFrame, source: str, notes: list[str]) -> RawTable:
    """Make a row of each column that holds mostly numbers. The first column names the features."""
    columns = range(1, len(header))
    cases = [position for position in columns if _is_mostly_numbers(cells[position])]
    cases = cases or list(columns)  # then all hold categories
    if not cases:
        raise InputError(f"{source} has one column, so it cannot be read with ", Setting("dataset.transpose"), ".")
    if others := dict.fromkeys(header[position] for position in np.setdiff1d(columns, cases)):
        notes.append(f"Left out as columns that describe the rows and are no cases: {some(others)}.")
    rows = [[header[position] for position in cases], *cells[cases].to_numpy(dtype=object)]
    names = distinct_names(["id", *cells[0]])
    turned = {name: pd.array(row, dtype=TEXT) for name, row in zip(names, rows, strict=True)}
    frame = pd.DataFrame(turned, index=np.add(cases, 1))
    return RawTable(source, frame, notes=notes, transposed=True, index_columns={"id"})


def _is_mostly_numbers(cells: pd.Series) -> bool:
    amounts = read_amounts(cells[:ROWS_CHECKED])
    return amounts.words.sum() <= amounts.are_numbers.sum()
