"""A table's columns of labels and ids."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from fewlabel.core.checks import some
from fewlabel.core.errors import InputError, Question, as_typed
from fewlabel.data.classes import class_named
from fewlabel.data.spelling import GAPS, NUMBER_GAPS, case_matters, exact_key, label_key, loose_key
from fewlabel.readers.options import Options
from fewlabel.readers.tables.numbers import looks_numeric
from fewlabel.readers.tables.raw import RawTable

LABEL_NAMES = ("label", "class")
MAX_CLASSES = 100
MIN_ROWS_TO_JUDGE = 20  # with fewer, distinct values or a perfect match may be chance
_AS_R_WRITES_GAPS = {"na", "n/a", "null"}  # beside real blanks, these are names
_NEVER_A_CLASS = GAPS - _AS_R_WRITES_GAPS
_MAYBE_A_CLASS = (NUMBER_GAPS - _NEVER_A_CLASS - {"none"}) | {"unlabelled", "unlabeled"}


def expected(label: object, *others: object) -> list[str]:
    """Return the column names that the settings lead one to expect in the header."""
    settings = [*(LABEL_NAMES if label is None else [label]), *others]
    return [str(name) for name in settings if name is not None and not is_list_like(name)]


def label_column(raw: RawTable, label: object) -> str:
    return (label is None and raw.find(LABEL_NAMES)) or raw.column(label, "dataset.label")


def read_labels(raw: RawTable, column: str, options: Options) -> list[str]:
    """Return the labels with each class in its commonest spelling, and the marks for "no label" made blank."""
    labels = raw.text(column)
    counts = Counter(labels)
    gaps = {label_key(word) for word in (*_NEVER_A_CLASS, *(options.missing or []))}
    gaps -= {label_key(name) for name in options.classes or []} - {""}
    written = [label for label, _ in counts.most_common() if label_key(label) not in gaps]
    _check_number_of_classes(raw, column, written, options)
    unsure = _unsure_labels(raw, column, written, "" in counts, options)
    spelling = _spellings(raw, column, [label for label in written if label not in unsure], options)
    if blanks := sorted(counts.keys() - spelling.keys() - {""}):
        raw.notes.append(f"Read the label {some(map(repr, blanks))} as unlabelled.")
    if {"-1", "0", "1"} <= set(map(label_key, spelling)) and len(spelling) == len(counts) and not options.classes:
        setting = as_typed("dataset.missing", [*(options.missing or []), -1])
        raw.notes.append(f"-1 is read as a class. If it means unlabelled, add: {setting}")
    return [spelling.get(label, "") for label in labels]


def check_ids(raw: RawTable, column: str) -> np.ndarray:
    ids = raw.text(column)
    if (bad := (ids == "") | pd.Series(ids).duplicated().to_numpy()).any():
        row = int(bad.argmax())
        what = f"repeats the id {ids[row]!r}" if ids[row] else "has no id"
        raise InputError(f"{raw.place(column, row)} {what}. Ids must differ; a patient's column is dataset.group.")
    return ids


def _check_number_of_classes(raw: RawTable, column: str, written: list[str], options: Options) -> None:
    n_classes, n_rows = len(set(map(label_key, written)) - _MAYBE_A_CLASS), len(raw.cells)
    if not options.classes and (n_classes > MAX_CLASSES or (n_rows >= MIN_ROWS_TO_JUDGE and n_classes > n_rows / 2)):
        raise InputError(
            f"Column {column!r} of {raw.source} has {n_classes} different values, such as {some(written[:3])}, so "
            f"it cannot be the label: at most {MAX_CLASSES} classes are taken, and at most half as many as rows. "
            "Check dataset.label; positions count from 0."
        )
    if len(options.classes or []) > MAX_CLASSES:
        raise InputError(f"dataset.classes names more than the {MAX_CLASSES} classes that are taken.")


def _unsure_labels(raw: RawTable, column: str, written: list[str], has_blanks: bool, options: Options) -> list[str]:
    """Return the labels such as NA that mean unlabelled here. Ask where they may as well be a class."""
    signs = {"-", "--"} if any(label.startswith("+") for label in written) else set()
    unsure = [label for label in written if label_key(label) in _MAYBE_A_CLASS - signs]
    others = [label for label in written if label not in unsure]
    unsure = [label for label in unsure if not class_named(label, list(map(str, options.classes or [])))]
    if column in raw.nominal or all(map(looks_numeric, others)):
        return [] if column in raw.nominal else unsure
    doubtful = [label for label in unsure if not (has_blanks and label_key(label) in _AS_R_WRITES_GAPS)]
    if doubtful and len(set(map(label_key, others))) > 1:
        row = int(np.isin(raw.text(column), doubtful).argmax())
        as_class = [*(options.classes or others), *doubtful]
        raise Question(
            f"{raw.place(column, row)} holds {some(map(repr, doubtful))}, which may be a class or mean unlabelled.",
            {
                "For unlabelled": options.adding("missing", doubtful),
                "For a class": {"classes": [same[0] for same in _by(label_key, map(str, as_class))]},
            },
        )
    return []


def _spellings(raw: RawTable, column: str, written: list[str], options: Options) -> dict[str, str]:
    """Map each label, commonest first, to the spelling of its class. Ask about two that differ by a slip."""
    listed = [str(name) for name in options.classes or []]
    merged = set(map(exact_key, options.merge or []))
    apart = [label for label in written if exact_key(label) not in merged]
    lists_both_cases = len(set(map(exact_key, listed))) > len(set(map(label_key, listed)))
    declared = lists_both_cases or (column in raw.nominal and case_matters(apart))
    key = exact_key if declared or case_matters(apart) else label_key
    spelling = {label: same[0] for same in _by(key, apart) for label in same}
    classes = list(dict.fromkeys(spelling.values()))
    for alike in _by(loose_key, classes):
        if len(alike) > 1 and column not in raw.nominal and not _settled(alike, listed):
            row = int((raw.text(column) == alike[1]).argmax())
            wanted = [label for label in listed if loose_key(label) != loose_key(alike[0])] + alike
            raise Question(
                f"{raw.place(column, row)} holds {alike[1]!r}, and other rows hold {alike[0]!r}.",
                {
                    "If they are one class": options.adding("merge", _slips(classes)),
                    "If they are different classes": {"classes": wanted if listed else classes},
                },
            )
    for label in (label for label in written if label not in spelling):
        spelling[label] = next((name for name in classes if loose_key(name) == loose_key(label)), label)
    for same in _by(spelling.__getitem__, written):
        if others := [label for label in same if label != spelling[label]]:
            raw.notes.append(f"Read {some(map(repr, others))} as the class {spelling[same[0]]!r}.")
    return spelling


def _settled(alike: list[str], listed: list[str]) -> bool:
    """Tell whether dataset.classes lists all of these labels, or leaves them all out."""
    named = {class_named(name, alike) for name in listed} - {None}
    return bool(listed) and len(named) in (0, len(alike))


def _slips(classes: list[str]) -> list[str]:
    return [label for alike in _by(loose_key, classes) for label in alike[1:]]


def _by(key: Callable[[str], str], labels: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    return list(groups.values())
