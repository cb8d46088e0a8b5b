"""Labels that a model inferred, which come back in a fit's labels.csv or in predictions.csv and are no truth."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import counted
from fewlabel.readers.tables.raw import TEXT, RawTable, name_key

INFERRED = "(inferred)"  # among a table's derived text: blank, or the name of the column that says so
SOURCES = ("given", "inferred", "abstained")


def with_sources_apart(raw: RawTable) -> RawTable:
    """Take out the columns of labels.csv that describe its labels, whatever ending a merge has given their names."""
    ranks, confidences = _named(raw, "label_next"), _named(raw, "confidence")
    candidates = raw.cells.columns if ranks or confidences else _named(raw, "source")
    sources = [name for name in candidates if raw.cells[name].dtype == TEXT and _holds_sources(raw, name)]
    if not (sources or ranks):
        return raw
    signs = sources or ranks
    texts = np.char.lower(np.array([raw.text(name) for name in signs], dtype=str))
    marks = texts == "inferred" if sources else texts != ""  # only a case with no label has a rank
    cells = raw.cells.drop(columns=[*sources, *ranks, *(name for name in confidences if _is_sure(raw, name, texts))])
    inferred = np.where(np.any(marks, axis=0), signs[0], "").astype(object)
    return replace(raw, cells=cells, derived=raw.derived | {INFERRED: inferred})


def given_labels(raw: RawTable, column: str) -> np.ndarray:
    """Return the labels in a column. Those that a model inferred are made blank, also in the table."""
    labels = raw.text(column)
    _refuse_predictions(raw, column, labels)
    if INFERRED not in raw.derived or not (inferred := (raw.derived[INFERRED] != "") & (labels != "")).any():
        return labels
    marked, sign = raw.derived[INFERRED] != "", raw.derived[INFERRED][inferred][0]
    beside = (raw.text(name) for name in _named(raw, "label") if name != column)
    guesses = next((one for one in beside if (one[marked] != "").all() and set(one[marked]) & set(labels)), None)
    if guesses is not None and (labels != guesses)[inferred].any():
        if (labels[marked] == "").any():
            return labels  # the user's own, beside the model's
        raise InputError(
            f"{raw.source} has a label in {column!r} for each of the {marked.sum()} cases that {sign!r} marks as "
            "inferred by a model, and such labels cannot score one. Blank those that nobody checked, and remove the "
            "columns that came from labels.csv."
        )
    raw.notes.append(
        f"{counted(inferred.sum(), 'case')} of {raw.source} are read as unlabelled, since its column {sign!r} says "
        f"that a model inferred their labels. For any that you have checked, make {sign!r} blank."
    )
    labels = np.where(inferred, "", labels)
    if column in raw.cells:  # so that they do not reach to_label.csv either
        raw.cells = raw.cells.assign(**{column: labels}).astype({column: TEXT})
    return labels


def _refuse_predictions(raw: RawTable, column: str, labels: np.ndarray) -> None:
    """They stand beside a probability for each class. `evaluate` also writes the true labels there."""
    if not any(_named(raw, name) for name in ("prediction_set", "unfamiliar")) and name_key(column) != "prediction":
        return
    classes = set(labels) - {""}
    has_probabilities = bool(classes) and all(raw.find([f"p_{name}"]) for name in classes)
    if has_probabilities and raw.find(["prediction"]) in (None, column):
        raise InputError(
            f"The column {column!r} of {raw.source} stands beside a model's probabilities, so it seems to hold that "
            "model's predictions, which cannot score one. Give labels that someone has checked, in a table without "
            "the columns of predictions.csv."
        )


def _named(raw: RawTable, name: str) -> list[str]:
    """Return the columns of this name, and those that a merge or a spreadsheet has made of it, such as label_y."""
    pattern = re.compile(rf"{name}([_.]\w+)?", re.IGNORECASE)
    return [column for column in raw.cells if pattern.fullmatch(column)]


def _is_sure(raw: RawTable, column: str, sources: np.ndarray) -> bool:
    """Tell the model's confidence, which is 1 for each given label, from a column of the user's."""
    given = np.isin(sources, ("given", "")).all(axis=0)
    return bool(pd.Series(raw.text(column)[given]).str.fullmatch(r"(1([.,]0*)?)?").all())


def _holds_sources(raw: RawTable, column: str) -> bool:
    values = {value.casefold() for value in raw.cells[column].unique()} - {""}
    return bool(values) and values <= set(SOURCES)
