"""Subgroups, such as the sexes, in which a model is also scored. They change no training."""

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some, suggestion
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.outcomes.continuous import as_written
from fewlabel.readers.columns.sites import site_names
from fewlabel.readers.tables.numbers import read_amounts
from fewlabel.readers.tables.raw import TEXT, cell_text, name_key

UNFAMILIAR = "unfamiliar"  # the subgroup of the cases that are unlike all that a model trained on
NO_VALUE = "not given"
MAX_NUMBERS, MAX_WORDS = 6, 30  # different values that are each a subgroup


def subgroups_of(cells: pd.Series, column: str, missing: list[str]) -> np.ndarray:
    """Return each case's subgroup: its value, or in a column of measurements the third that it lies in.

    >>> subgroups_of(pd.Series([1.5, 2, 3, 4, 5, 6, 7, 8, 9, None]), "age", [])[[0, 4, 8, 9]].tolist()
    ['1.5 to 3', '4 to 6', '7 to 9', 'not given']
    """
    texts = pd.Series([cell_text(cell) for cell in cells.astype(object)], dtype=TEXT)
    amounts = read_amounts(texts, missing)
    values = pd.Series(amounts.preferring("," if amounts.only_under(",").any() else "."))
    if not amounts.words.any() and values.nunique() > MAX_NUMBERS:
        thirds = values.groupby(pd.qcut(values, 3, labels=False, duplicates="drop"))
        spans = thirds.transform(lambda own: f"{as_written(own.min())} to {as_written(own.max())}")
        return spans.fillna(NO_VALUE).to_numpy(dtype=str)
    names = site_names(texts.tolist(), missing)
    if (n_values := len(set(names))) > MAX_WORDS:
        raise InputError(
            Setting("by"), f": {column!r} has {n_values} different values, and at most {MAX_WORDS} can be scored apart."
        )
    return np.where(names == "", NO_VALUE, names)


def subgroups_in(dataset: Dataset, name: str) -> tuple[str, np.ndarray]:
    """Return the column of a dataset that has this name, and each labelled case's subgroup by it."""
    examples = dataset.examples
    features = examples if isinstance(examples, Table) else examples.clinical
    tables = [] if features is None else [features.frame]
    if dataset.other_columns is not None:
        tables.append(dataset.other_columns.reindex(dataset.ids))
    known = {name_key(column): (column, table) for table in tables for column in table}
    if name_key(name) not in known:
        columns = [column for column, _ in known.values()]
        choices = f"Its columns are: {some(columns, 30)}." if columns else "It has no table of columns."
        raise InputError(
            Setting("by"), f": {dataset.name} has no column {name!r}.{suggestion(name, columns)} {choices}"
        )
    column, table = known[name_key(name)]
    return column, subgroups_of(table[column][dataset.labelled], column, dataset.reading.missing)
