"""From a column to an outcome's labels. Only this reader knows which outcome is read; the others ask the outcome.

Labels are read in two steps. `read_labels` gives clean text, which is matched to the cases like any other column.
`encode_labels` then makes the outcome and its `y`.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from fewlabel.checks import check_choice
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option, Setting, Settings
from fewlabel.core.wording import counted, some
from fewlabel.outcomes.base import UNLABELED, Labels, Outcome
from fewlabel.outcomes.classes import Classes
from fewlabel.outcomes.continuous import Continuous, rounded
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.outcomes.numbers import Numbers
from fewlabel.outcomes.survival import Survival
from fewlabel.readers.class_spelling import spell_classes
from fewlabel.readers.inferred_labels import given_labels, named_like
from fewlabel.readers.number_labels import FEW_VALUES, are_measured, are_numbers, read_numbers, spelled
from fewlabel.readers.options import Options
from fewlabel.readers.survival_labels import read_survival
from fewlabel.readers.tables.raw import RawTable, cell_text, name_key

LABEL_NAMES = ("label", "class")
OTHER_UNIT = 6  # times as large. A week has 7 days, and a year 12 months.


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
    labels = given_labels(raw, column)
    kind = _outcome_of(labels, options, is_nominal=column in raw.nominal)
    if kind is Survival:
        return read_survival(raw, column, labels, options)
    if kind is Numbers:
        if options.outcome is None and not options.label_is_numeric:
            advice = Settings({"dataset.outcome": Classes.kind})
            raw.notes.append(Message("The label is read as a number. If its values are classes, add: ", advice))
        return spelled(read_numbers(raw, column, labels, options))
    classes = spell_classes(raw, column, labels, options)
    names = set(classes) - {""}
    if options.outcome is None and len(names) > FEW_VALUES and are_numbers(names):
        advice = Settings({"dataset.outcome": Numbers.kind})
        raw.notes.append(Message(f"The label is read as {len(names)} classes. To predict a number, add: ", advice))
    return classes


def label_texts(labels: pd.Series, options: Options) -> np.ndarray:
    """Return labels that were given in Python as a column would hold them.

    The number -1 is unlabelled, as in scikit-learn, unless the classes are -1 and 1 or it is listed as a class.
    Among measurements it stays, for `read_numbers` to judge.
    """
    texts = np.array([cell_text(label) for label in labels], dtype=object)
    is_minus_one = np.array([isinstance(label, Real) and label == UNLABELED for label in labels], dtype=bool)
    is_a_class = set(texts[~is_minus_one]) - {""} == {"1"} or "-1" in map(cell_text, options.classes or [])
    if not is_a_class and _outcome_of(texts[~is_minus_one], options) is Classes:
        texts[is_minus_one] = ""
    return texts


def encode_labels(texts: Sequence[str], name: str, options: Options) -> Labels:
    """Find the outcome in the labels of the training data, which are called `name`."""
    settings = {"positive": options.positive, "classes": options.classes, "to_label": options.to_label}
    return _outcome_of_clean(texts, options).read(texts, name, **settings)


def reads_classes(texts: Sequence[str], options: Options) -> bool:
    """Tell whether `encode_labels` will find classes in these labels."""
    return _outcome_of_clean(texts, options) is Classes


def options_for_model(outcome: Outcome, missing: Sequence[str]) -> Options:
    """Return the options by which labels are spelled as a model with this outcome spells them."""
    classes = list(outcome.stratum_names) if outcome.is_discrete else None
    return Options(outcome=outcome.kind, classes=classes, missing=missing, for_model=True)


def encode_for_model(texts: Sequence[str], outcome: Outcome) -> Labels:
    """Encode labels by a model's outcome. Only the cases with a label that it knows are kept."""
    if isinstance(outcome, Continuous):
        y = outcome.parsed(list(texts))
        if not len(keep := np.flatnonzero(outcome.known(y))):
            raise InputError(f"None of the {len(y)} cases has a label, so the model cannot be scored.")
        left_out = f"Left out {counted(len(y) - len(keep), 'case')} with no label."
        return Labels(outcome, y[keep], keep, (left_out,) if len(keep) < len(y) else ())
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


def check_unit(y: np.ndarray, outcome: Outcome, accepting: Option) -> None:
    """Refuse numbers or times that are many times as large or as small as those that the model learnt."""
    if not isinstance(outcome, Continuous) or len(y) < FEW_VALUES:
        return
    ours, theirs = outcome.usual_size(), outcome.usual_size(y)
    if ours and not 1 / OTHER_UNIT < theirs / ours < OTHER_UNIT:
        raise InputError(
            f"These labels are typically {rounded(theirs, 2)}, and the model's were {rounded(ours, 2)}, so they seem "
            "to have another unit. Convert them. If the unit is the same, add: ",
            accepting,
        )


def _outcome_of(labels: Iterable[str], options: Options, is_nominal: bool = False) -> type[Outcome]:
    """Return the kind of outcome that the settings name, or else that the labels show."""
    check_choice("dataset.outcome", options.outcome, (None, *OUTCOMES))
    named = options.outcome or (Survival.kind if options.event is not None else None)
    named = named or (Numbers.kind if options.label_is_numeric else None)
    of_classes = {"classes": options.classes, "merge": options.merge, "positive": options.positive}
    for_survival = {"event": options.event, "follow_up": options.follow_up}
    idle: dict[str, dict[str, Any]] = {
        Classes.kind: for_survival,
        Numbers.kind: of_classes | for_survival,
        Survival.kind: {"classes": options.classes},
    }
    for key, value in idle.get(named or "", {}).items():
        if value is not None:
            raise InputError("Leave out ", Setting(f"dataset.{key}"), f", which does nothing for the outcome {named}.")
    if named:
        return OUTCOMES[named]
    names_classes = is_nominal or any(value is not None for value in of_classes.values())
    return Numbers if not names_classes and are_measured(labels, options.missing) else Classes


def _outcome_of_clean(texts: Sequence[str], options: Options) -> type[Outcome]:
    """`read_labels` leaves numbers in this plain form."""
    are_plain = all(re.fullmatch(r"(-?\d+(\.\d+)?(e[-+]\d+)?)?", text) for text in set(texts))
    return _outcome_of(texts, options, is_nominal=not are_plain)


def _refuse_predictions(raw: RawTable, column: str) -> None:
    """Refuse the predictions of predictions.csv, which stand beside a probability for each class.

    `evaluate` also writes the true labels into that file, and those are accepted.
    """
    if not (named_like(raw, "prediction_set") or named_like(raw, "unfamiliar") or name_key(column) == "prediction"):
        return
    classes = set(raw.text(column)) - {""}
    has_probabilities = bool(classes) and all(raw.find(f"p_{name}") for name in classes)
    is_of_numbers = name_key(column) == "prediction" and raw.find("low") and raw.find("high")
    beside = "intervals" if is_of_numbers else "probabilities"
    if is_of_numbers or (has_probabilities and raw.find("prediction") in (None, column)):
        raise InputError(
            f"The column {column!r} of {raw.source} stands beside a model's {beside}, "
            "so it seems to hold that model's predictions, which cannot score one. Give labels that someone has "
            "checked, in a table without the columns of predictions.csv."
        )
