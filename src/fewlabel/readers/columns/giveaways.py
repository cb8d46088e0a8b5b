"""Columns that may be the label in another form. They are asked about or pointed out, and never left out unasked."""

import numpy as np
import pandas as pd

from fewlabel.core.errors import Question
from fewlabel.core.wording import some
from fewlabel.data.spelling import label_key
from fewlabel.readers.columns.roles import MIN_ROWS_TO_JUDGE
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import RawTable

MIN_LABELS = 10
BEYOND_ANY_MARKER = 50  # labelled rows that a real marker would not match without one error


def check_for_giveaways(raw: RawTable, features: pd.DataFrame, labels: np.ndarray, options: Options) -> None:
    """`labels` has each row's class, and is blank where it has none."""
    known = labels != ""
    y, classes = pd.factorize(labels[known])
    if len(y) < MIN_LABELS or len(classes) < 2:
        return
    kept = set(raw.columns(options.keep, "dataset.keep"))
    unasked = features.drop(columns=list(kept), errors="ignore")
    numbers = unasked.select_dtypes("float")
    labelled = numbers.to_numpy()[known]
    n_values = (np.diff(np.sort(labelled, axis=0), axis=0) != 0).sum(axis=0) + 1
    measured = numbers.columns[(n_values > 3 * len(classes)) & ~np.isnan(labelled).any(axis=0)]  # these name no class
    others = unasked.drop(columns=measured).items()
    recoded = [name for name, column in others if _is_recoded(_values(column), known, y, classes)]
    separating = list(numbers.columns[_separates(labelled, y)])
    if recoded:
        raise Question(
            f"In {raw.source}, the class of every labelled row can be read off {some(map(repr, recoded))}.",
            {
                "If that is the label in another form, or follows from it": options.adding("drop", recoded),
                "If it is known before the label is": options.adding("keep", recoded),
            },
        )
    if separating:
        raw.notes.append(f"Each of these alone parts the classes, so check where it comes from: {some(separating)}.")


def _is_recoded(values: np.ndarray, known: np.ndarray, y: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether a few values name the class, and something beyond a few labels shows that this is no marker."""
    empty = pd.isna(values)
    codes, written = pd.factorize(values[known], use_na_sentinel=False)
    if len(written) > min(len(y) / 4, 3 * len(classes)):
        codes, written = pd.factorize(empty[known])  # a date of death says by being there
    counts = np.zeros((len(written), len(classes)))
    np.add.at(counts, (codes, y), 1)
    named = counts.argmax(axis=1)
    right = (np.bincount(named, counts.max(axis=1), minlength=len(classes)) / counts.sum(axis=0)).min()
    if right < 0.98:
        return False
    filled_with_the_label = not known.all() and empty[~known].mean() >= 0.9
    keys = [(label_key(value), label_key(classes[code])) for value, code in zip(written, named, strict=True)]
    spells_the_label = all(value.startswith(label) or label.startswith(value) for value, label in keys)
    if filled_with_the_label or (spells_the_label and not all(value.isdecimal() for value, _ in keys)):
        return True
    return bool(right == 1 and (known.all() or len(y) >= BEYOND_ANY_MARKER))


def _values(column: pd.Series) -> np.ndarray:
    return column.to_numpy() if column.dtype.kind == "f" else column.to_numpy(dtype=object, na_value=None)


def _separates(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mark the columns in which no two classes' ranges overlap."""
    by_class = [values[y == code] for code in range(y.max() + 1)]
    lows, highs = (np.sort([end.reduce(rows) for rows in by_class], axis=0) for end in (np.fmin, np.fmax))
    return np.logical_and.reduce(lows[1:] > highs[:-1]) & (len(y) >= MIN_ROWS_TO_JUDGE)
