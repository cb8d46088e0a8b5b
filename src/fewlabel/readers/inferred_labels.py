"""Labels that a model inferred, which come back in a fit's labels.csv or in predictions.csv and are no truth."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import counted
from fewlabel.readers.tables.raw import TEXT, RawTable

INFERRED = "(inferred)"  # among a table's derived text: blank, or the name of the column that says so
SOURCES = ("given", "inferred", "abstained")


def with_sources_apart(raw: RawTable) -> RawTable:
    """Take out the columns of labels.csv that describe its labels, whatever ending a merge has given their names."""
    ranks, confidences = named_like(raw, "label_next"), named_like(raw, "confidence")
    candidates = raw.cells.columns if ranks or confidences else named_like(raw, "source")
    sources = [name for name in candidates if _holds_sources(raw.cells[name])]
    signs = sources or ranks
    if not signs:
        return raw
    texts = np.char.lower(np.array([raw.text(name) for name in signs], dtype=str))
    marks = texts == "inferred" if sources else texts != ""  # only a case with no label has a rank
    of_the_model = [name for name in confidences if _is_models_confidence(raw, name, texts)]
    inferred = np.where(np.any(marks, axis=0), signs[0], "").astype(object)
    cells = raw.cells.drop(columns=[*sources, *ranks, *of_the_model])
    return replace(raw, cells=cells, derived=raw.derived | {INFERRED: inferred})


def given_labels(raw: RawTable, column: str) -> np.ndarray:
    """Return the labels in a column. Those that a model inferred are made blank, also in the table."""
    labels = raw.text(column)
    if INFERRED not in raw.derived:
        return labels
    marked = raw.derived[INFERRED] != ""
    inferred = marked & (labels != "")
    if not inferred.any():
        return labels
    sign = raw.derived[INFERRED][inferred][0]
    # After a merge with labels.csv, the model's labels may have a column of their own.
    beside = (raw.text(name) for name in named_like(raw, "label") if name != column)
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


def named_like(raw: RawTable, name: str) -> list[str]:
    """Return the columns of this name, and those that a merge or a spreadsheet has made of it, such as label_y."""
    pattern = re.compile(rf"{name}([_.]\w+)?", re.IGNORECASE)
    return [column for column in raw.cells if pattern.fullmatch(column)]


def _is_models_confidence(raw: RawTable, column: str, sources: np.ndarray) -> bool:
    """Tell the model's confidence, which is 1 for each given label, from a column of the user's."""
    given = np.isin(sources, ("given", "")).all(axis=0)
    return bool(pd.Series(raw.text(column)[given]).str.fullmatch(r"(1([.,]0*)?)?").all())


def _holds_sources(cells: pd.Series) -> bool:
    values = {value.casefold() for value in cells.unique()} - {""} if cells.dtype == TEXT else set()
    return bool(values) and values <= set(SOURCES)
