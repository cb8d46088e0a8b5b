"""Columns that may be known only after the label is. They are asked about, and never left out unasked.

A class here is a stratum of the outcome.
"""

import numpy as np
import pandas as pd

from fewlabel.core.messages import Message, Settings
from fewlabel.core.spelling import label_key
from fewlabel.core.wording import some
from fewlabel.data.column_names import names_a_duration, names_an_endpoint, names_an_event, names_follow_up
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.continuous import Continuous
from fewlabel.outcomes.numbers import Numbers
from fewlabel.outcomes.survival import Survival
from fewlabel.readers.options import Options
from fewlabel.readers.questions import Answers
from fewlabel.readers.tables.raw import MIN_ROWS_TO_JUDGE, RawTable

MIN_LABELS = 10
BEYOND_ANY_MARKER = 50  # labelled rows that a real marker would not match without one error
VALUES_A_CLASS = 3  # a column with more is a measurement, and not the label in other words
NEARLY_ALL = 0.98
FOLLOW_UP = "may be a time of follow-up, which ends with the outcome"
ENDPOINT = "may say how a case fared, which is known only after follow-up"
SAME_RANKS = 0.999  # Spearman's correlation of a column that is the label, rounded or in another unit
CHANCE = 1e-3  # that any column's gaps go with a class by accident


def check_for_giveaways(
    raw: RawTable, features: pd.DataFrame, outcome: Outcome, y: np.ndarray, label_at: str | None, options: Options
) -> None:
    """Ask about each feature whose name or values suggest that it follows from the label, in the column `label_at`."""
    known = outcome.known(y)
    strata, classes = outcome.strata(y)[known], np.array(outcome.stratum_names, dtype=object)
    unasked = features.drop(columns=raw.columns(options.keep, "dataset.keep"), errors="ignore")
    numbers = unasked.select_dtypes("float")
    # Those who have the event are followed for less time. No value shows that this is not the event's cause.
    is_event = any(map(names_an_event, filter(None, [label_at, *classes])))
    causes = {name: FOLLOW_UP for name in numbers if names_follow_up(name) or (is_event and names_a_duration(name))}
    if isinstance(outcome, Survival) or (label_at and names_an_endpoint(label_at)):
        causes = dict.fromkeys(filter(names_an_endpoint, unasked), ENDPOINT) | causes
    if len(strata) >= MIN_LABELS and len(classes) > 1:
        causes |= _empty_in_a_class(unasked[known], strata, classes)
        labelled = numbers.to_numpy()[known]
        measured = numbers.columns[_count_values(labelled) > VALUES_A_CLASS * len(classes)]
        for name, column in unasked.drop(columns=measured).items():
            if _is_recoded(_values(column), known, strata, classes):
                causes[name] = f"may be the label in another form: the label can be read off {name!r}"
        parting = [name for name in numbers.columns[_separates(labelled, strata)] if name not in causes]
        if parting and outcome.is_discrete:
            raw.notes.append(f"Check that these are known before the label, since each predicts it: {some(parting)}.")
    if isinstance(outcome, Continuous) and len(strata) >= MIN_LABELS:
        causes |= dict.fromkeys(
            _rank_alike(numbers[known], outcome.amounts(y)[known]), "may be the label in another unit"
        )
    for name, cause in causes.items():
        answers: Answers = {
            "If it is known only after the outcome, or follows from it": {"drop": [name]},
            "If it is known before": {"keep": [name]},
        }
        instead = Message()
        if cause == FOLLOW_UP and outcome.is_discrete and len(classes) == 2 and raw.own(label_at):
            survival = Settings({"dataset.label": name, "dataset.event": label_at})
            instead = Message(" To predict the time to the event instead, give ", survival, ".")
        if cause == ENDPOINT and isinstance(outcome, Numbers) and unasked[name].nunique() == 2:
            instead = Message(" If it says which times are censored, give ", Settings({"dataset.event": name}), ".")
        options.ask(f"Column {name!r} of {raw.source} {cause}." + instead, answers, name)


def _rank_alike(numbers: pd.DataFrame, amounts: np.ndarray) -> list[str]:
    """Return the columns that put the labelled cases in the order of their labels."""
    ranks = numbers.reset_index(drop=True).rank().loc[:, numbers.count().to_numpy() >= MIN_LABELS]
    with np.errstate(invalid="ignore", divide="ignore"):
        return list(ranks.columns[ranks.corrwith(pd.Series(amounts).rank()).abs() >= SAME_RANKS])


def _count_values(numbers: np.ndarray) -> np.ndarray:
    """Count the different values in each column, gaps aside."""
    return (np.diff(np.sort(numbers, axis=0), axis=0) != 0).sum(axis=0) + 1 - np.isnan(numbers).sum(axis=0)


def _empty_in_a_class(features: pd.DataFrame, y: np.ndarray, classes: np.ndarray) -> dict[str, str]:
    """Say which columns are all but never filled for some class, and far more often for the others."""
    filled = features.notna()
    filled = filled.loc[:, ~filled.all()]
    if filled.empty:
        return {}
    from scipy.stats import hypergeom

    counts = filled.groupby(y).sum().to_numpy()  # (classes, columns)
    sizes = np.bincount(y)[:, None]
    is_telling = hypergeom.cdf(counts, len(y), counts.sum(axis=0), sizes) < CHANCE / filled.shape[1]
    is_empty = is_telling & (counts <= (1 - NEARLY_ALL) * np.minimum(sizes, counts.sum(axis=0)))
    return {
        name: f"is filled for some classes, and not for {some(map(repr, classes[empty]), 3)}"
        for name, empty in zip(filled, is_empty.T, strict=True)
        if empty.any()
    }


def _is_recoded(values: np.ndarray, known: np.ndarray, y: np.ndarray, classes: np.ndarray) -> bool:
    """Tell whether a few values name the class, and something beyond a few labels shows that this is no marker."""
    codes, written = pd.factorize(values[known], use_na_sentinel=False)
    if len(written) > min(len(y) / 4, VALUES_A_CLASS * len(classes)):
        return False
    counts = np.zeros((len(written), len(classes)))
    np.add.at(counts, (codes, y), 1)
    named = counts.argmax(axis=1)
    worst_recall = (np.bincount(named, counts.max(axis=1), minlength=len(classes)) / counts.sum(axis=0)).min()
    if worst_recall < NEARLY_ALL:
        return False
    filled_with_the_label = not known.all() and pd.isna(values[~known]).mean() >= 0.9
    keys = [(label_key(value), label_key(classes[code])) for value, code in zip(written, named, strict=True)]
    spells_the_label = all(value.startswith(label) or label.startswith(value) for value, label in keys)
    if filled_with_the_label or (spells_the_label and not all(value.isdecimal() for value, _ in keys)):
        return True
    return bool(worst_recall == 1 and (known.all() or len(y) >= BEYOND_ANY_MARKER))


def _values(column: pd.Series) -> np.ndarray:
    return column.to_numpy() if column.dtype.kind == "f" else column.to_numpy(dtype=object, na_value=None)


def _separates(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mark the columns in which no two classes' ranges overlap."""
    by_class = [values[y == code] for code in range(y.max() + 1)]
    lows = np.sort([np.fmin.reduce(rows) for rows in by_class], axis=0)
    highs = np.sort([np.fmax.reduce(rows) for rows in by_class], axis=0)
    return np.logical_and.reduce(lows[1:] > highs[:-1]) & (len(y) >= MIN_ROWS_TO_JUDGE)
