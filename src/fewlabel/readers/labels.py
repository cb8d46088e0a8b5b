"""From a column to an outcome's labels. Only this reader knows which outcome is read; the others ask the outcome.

Labels are read in two steps. `read_labels` gives clean text, which is matched to the cases like any other column.
`encode_labels` then makes the outcome and its `y`.
"""

from collections import Counter
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.outcomes.base import UNLABELED, Labels, Outcome
from fewlabel.outcomes.classes import Classes
from fewlabel.readers.class_spelling import spell_classes
from fewlabel.readers.inferred_labels import given_labels, named_like
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import RawTable, cell_text, name_key

LABEL_NAMES = ("label", "class")


def expected_columns(label: object, *others: object) -> list[str]:
    """Return the column names that the settings lead one to expect in the header, the label's first."""
    settings = [*(LABEL_NAMES if label is None else [label]), *others]
    return [str(name) for name in settings if name is not None and not is_list_like(name)]


def label_column(raw: RawTable, label: object) -> str:
    """Return the column that the user named, or else the one with a usual name."""
    usual = raw.find(*LABEL_NAMES) if label is None else None
    return usual or raw.column(label, "dataset.label")


def read_labels(raw: RawTable, column: str, options: Options) -> list[str]:
    """Return a column's labels in one spelling each, and blanks where no person has given one."""
    _refuse_predictions(raw, column)
    return spell_classes(raw, column, given_labels(raw, column), options)


def label_texts(labels: pd.Series, options: Options) -> np.ndarray:
    """Return labels that were given in Python as a column would hold them.

    The number -1 is unlabelled, as in scikit-learn, unless the classes are -1 and 1 or it is listed as a class.
    """
    texts = np.array([cell_text(label) for label in labels], dtype=object)
    is_minus_one = np.array([isinstance(label, Real) and label == UNLABELED for label in labels], dtype=bool)
    is_a_class = set(texts[~is_minus_one]) - {""} == {"1"} or "-1" in map(cell_text, options.classes or [])
    if not is_a_class:
        texts[is_minus_one] = ""
    return texts


def encode_labels(texts: Sequence[str], name: str, options: Options) -> Labels:
    """Find the outcome in the labels of the training data, which are called `name`."""
    return Classes.read(texts, name, positive=options.positive, classes=options.classes, to_label=options.to_label)


def options_for_model(outcome: Outcome, missing: Sequence[str]) -> Options:
    """Return the options by which labels are spelled as a model with this outcome spells them."""
    return Options(classes=list(outcome.stratum_names), missing=missing, for_model=True)


def encode_for_model(texts: Sequence[str], outcome: Outcome) -> Labels:
    """Encode labels by a model's outcome. Only the cases with a label that it knows are kept."""
    y = pd.Index(outcome.stratum_names).get_indexer(pd.Index(texts))
    keep = np.flatnonzero(y >= 0)
    unknown = Counter(text for text, code in zip(texts, y, strict=True) if text and code < 0)
    listing = some(f"{text!r} ({count})" for text, count in unknown.most_common())
    if not len(keep):
        found = f"Their labels are: {listing}." if unknown else "All their labels are blank."
        raise InputError(
            f"None of the {len(y)} cases has a label that the model knows, so it cannot be scored. {found} "
            f"The model's classes are: {some(map(repr, outcome.stratum_names), 20)}."
        )
    notes = []
    if n_blank := texts.count(""):
        notes.append(f"Left out {n_blank} cases with no label.")
    if unknown:
        notes.append(f"Left out {unknown.total()} cases of classes that the model does not know: {listing}.")
    return Labels(outcome, y[keep], keep, tuple(notes))


def _refuse_predictions(raw: RawTable, column: str) -> None:
    """Refuse the predictions of predictions.csv, which stand beside a probability for each class.

    `evaluate` also writes the true labels into that file, and those are accepted.
    """
    if not (named_like(raw, "prediction_set") or named_like(raw, "unfamiliar") or name_key(column) == "prediction"):
        return
    classes = set(raw.text(column)) - {""}
    has_probabilities = bool(classes) and all(raw.find(f"p_{name}") for name in classes)
    if has_probabilities and raw.find("prediction") in (None, column):
        raise InputError(
            f"The column {column!r} of {raw.source} stands beside a model's probabilities, so it seems to hold that "
            "model's predictions, which cannot score one. Give labels that someone has checked, in a table without "
            "the columns of predictions.csv."
        )
