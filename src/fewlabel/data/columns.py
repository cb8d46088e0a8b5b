"""The roles of a table's columns: label, id, group, feature, or left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel.data.classes import label_key
from fewlabel.data.found_bags import some
from fewlabel.data.grid import TEXT, Grid, name_key
from fewlabel.data.numbers import NumberReader, looks_numeric
from fewlabel.data.options import Names, Options
from fewlabel.errors import InputError
from fewlabel.labels import UNLABELED

LABEL_NAMES = ("label", "class")
MAX_CLASSES = 100
MIN_ROWS_TO_JUDGE = 20  # with fewer, distinct values or a perfect match may be chance
_ID_NAME = re.compile(r"(.*[_.-])?(id|uid|uuid)|id_.*|index|row|row_?(no|num|number)|unnamed:?_\d+|#")
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([ T].*)?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d(\d\d)?( .*)?"
_NEVER_A_CLASS = {"?", "nan", "#n/a", "<na>"}
_MAYBE_A_CLASS = {"na", "n/a", "null"}


def label_column(grid: Grid, label: object) -> str:
    return (label is None and grid.find(LABEL_NAMES)) or grid.column(label, "dataset.label")


def read_labels(grid: Grid, column: str, options: Options) -> list[str]:
    """Return the labels as written, with the marks for "no label" made blank."""
    labels, missing, classes = grid.text(column), options.missing, options.classes
    keys = {label: label_key(label) for label in set(labels)}
    present = set(keys.values())
    if len(present) > MAX_CLASSES or (
        len(labels) >= MIN_ROWS_TO_JUDGE and len(present) > len(labels) / 2 and not classes
    ):
        raise InputError(
            f"Column {column!r} of {grid.source} has {len(present)} different values, such as {some(labels[:3])}, so "
            f"it cannot be the label: at most {MAX_CLASSES} classes are taken, and at most half as many as rows. "
            "Check dataset.label; positions count from 0."
        )
    named = {label_key(name) for name in classes or []}
    blanks = (_NEVER_A_CLASS | {label_key(word) for word in missing or []}) - named
    others = present - blanks - _MAYBE_A_CLASS - {""}
    if doubtful := present & _MAYBE_A_CLASS - blanks - named:
        if all(map(looks_numeric, others)):
            blanks |= doubtful
        elif "" not in present and len(others) > 1:  # R writes NA for a gap; beside real blanks it is a name
            row = next(row for row, label in enumerate(labels) if keys[label] in doubtful)
            raise InputError(
                f"{grid.place(column, row)} holds {labels[row]!r}, which may be a class or mean unlabelled. For "
                f"unlabelled add dataset.missing=[{labels[row]}]; for a class, list every class in dataset.classes."
            )
    if found := sorted(label for label, key in keys.items() if key in blanks):
        grid.notes.append(f"Read the label {some(map(repr, found))} as unlabelled.")
    return ["" if keys[label] in blanks else label for label in labels]


def check_ids(grid: Grid, column: str) -> np.ndarray:
    ids = grid.text(column)
    if (bad := (ids == "") | pd.Series(ids).duplicated().to_numpy()).any():
        row = int(bad.argmax())
        what = f"repeats the id {ids[row]!r}" if ids[row] else "has no id"
        raise InputError(f"{grid.place(column, row)} {what}. Ids must differ; a patient's column is dataset.group.")
    return ids


def is_named_as_id(column: str) -> bool:
    return bool(_ID_NAME.fullmatch(name_key(column)) or re.search(r"[a-z](ID|Id)$", column))


def read_categories(grid: Grid, column: str) -> pd.Series:
    """Return a column as text in which spacing and letter case do not count, and an empty cell is missing."""
    codes, written = pd.factorize(grid.text(column))
    return pd.Series(np.array([label_key(value) or None for value in written], dtype=object)[codes], dtype=TEXT)


@dataclass
class Features:
    frame: pd.DataFrame
    id_like: list[str]  # columns that were left out as ids


def select_features(
    grid: Grid, numbers: NumberReader, taken: Sequence[str | None], y: np.ndarray, keep: Names, categorical: Names
) -> Features:
    """Read the columns that are not `taken`, leaving out with a note those that a model must not learn from."""
    kept = grid.columns(keep, "dataset.keep")
    categories = {*grid.columns(categorical, "dataset.categorical"), *grid.nominal}
    features, left_out = {}, {}
    for column in grid.cells.columns.drop([name for name in taken if name is not None]):
        if is_named_as_id(column) and column not in kept:
            left_out[column] = "an id"
            continue
        values = None if column in categories or _is_code(grid, column) else numbers.read(column)
        series = read_categories(grid, column) if values is None else pd.Series(values)
        if reason := column not in kept and _why_not(series, y):
            left_out[column] = reason
            continue
        features[column] = series
        if values is not None and _separates(values, y):
            grid.notes.append(f"{column} alone separates the classes. If it derives from the label, use dataset.drop.")
    for reason in dict.fromkeys(left_out.values()):
        names = some(name for name, why in left_out.items() if why == reason)
        grid.notes.append(f"Left out as {reason}: {names}." + " (dataset.keep keeps a column.)" * (reason != "empty"))
    if not features:
        raise InputError(" ".join([f"No column of {grid.source} is left to learn from.", *grid.notes]))
    return Features(pd.DataFrame(features), [name for name, why in left_out.items() if why.startswith("an id")])


def _is_code(grid: Grid, column: str) -> bool:
    """Tell whether a column holds digits with leading zeros, such as 007, which are names and not amounts."""
    cells = grid.cells[column]
    return cells.dtype == TEXT and cells.str.fullmatch(r"0\d+").any() and cells.str.fullmatch(r"\d*").all()


def _why_not(column: pd.Series, y: np.ndarray) -> str | None:
    present = column.dropna()
    if present.empty:
        return "empty"
    if column.dtype == TEXT and present.str.fullmatch(_DATE, case=False).all():
        return "dates"
    distinct = present.nunique()
    if column.dtype == TEXT and distinct > max(len(present) / 2, min(10, len(column) - 1)):
        return "an id or free text"
    if column.dtype != TEXT and distinct == len(column) >= MIN_ROWS_TO_JUDGE and not (present % 1).any():
        counts_rows = present.max() - present.min() < 2 * distinct or present.is_monotonic_increasing
        if counts_rows or (present.min() >= 1000 and present.median() >= 100_000):
            return "an id or row number"
    return "giving away the label" if _gives_away(column, y) else None


def _gives_away(column: pd.Series, y: np.ndarray) -> bool:
    """Tell whether a few values, one of which may be the empty cell, name the class of nearly every labelled row."""
    known = y != UNLABELED
    codes, values = pd.factorize(column[known], use_na_sentinel=False)
    if known.sum() < 10 or len(values) > min(known.sum() / 4, 3 * (y.max() + 1)):
        return False
    counts = pd.crosstab(codes, y[known]).to_numpy()
    named = np.bincount(counts.argmax(axis=1), counts.max(axis=1), minlength=counts.shape[1])
    return bool((named >= 0.98 * counts.sum(axis=0)).all())


def _separates(values: np.ndarray, y: np.ndarray) -> bool:
    known = (y != UNLABELED) & ~np.isnan(values)
    by_class = (values[known & (y == code)] for code in np.unique(y[known]))
    spans = np.array(sorted((part.min(), part.max()) for part in by_class))
    return bool(known.sum() >= MIN_ROWS_TO_JUDGE and len(spans) > 1 and (spans[1:, 0] > spans[:-1, 1]).all())


def expected(label: object, *others: object) -> list[str]:
    """Return the column names that the settings lead one to expect in the header."""
    return [str(name) for name in (*(LABEL_NAMES if label is None else [label]), *others) if name is not None]


def dropped(grid: Grid, drop: Names) -> list[str]:
    names = grid.columns(drop, "dataset.drop")
    if names:
        grid.notes.append(f"Left out by dataset.drop: {some(names)}.")
    return names


def positions(grid: Grid, label: str) -> dict[str, int]:
    """Return what it takes to match new files to one without a header, which they may follow with or without labels."""
    return {} if grid.has_header else {"width": grid.cells.shape[1], "label_position": int(label)}
