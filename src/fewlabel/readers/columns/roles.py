"""A table's columns of labels and ids."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting, Settings
from fewlabel.core.spelling import GAPS, NUMBER_GAPS, case_matters, exact_key, label_key, loose_key
from fewlabel.core.wording import some
from fewlabel.outcomes.class_labels import class_named
from fewlabel.readers.inferred_labels import given_labels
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
    usual = raw.find(LABEL_NAMES) if label is None else None
    return usual or raw.column(label, "dataset.label")


def read_labels(raw: RawTable, column: str, options: Options) -> list[str]:
    """Return the labels with each class in its commonest spelling, and the marks for "no label" made blank."""
    labels = given_labels(raw, column)
    counts = Counter(labels)
    gaps = {label_key(word) for word in (*_NEVER_A_CLASS, *(options.missing or []))}
    gaps -= {label_key(name) for name in options.classes or []} - {""}
    written = [label for label, _ in counts.most_common() if label_key(label) not in gaps]
    if options.for_model:
        spelling = _as_the_model_spells(written, [str(name) for name in options.classes or []])
    else:
        _check_number_of_classes(raw, column, written, options)
        unsure = _unsure_labels(raw, column, written, "" in counts, options)
        spelling = _spellings(raw, column, [label for label in written if label not in unsure], options)
    for same in _by(spelling.__getitem__, filter(spelling.__contains__, written)):
        if others := [label for label in same if label != spelling[label]]:
            raw.notes.append(f"Read {some(map(repr, others))} as the class {spelling[same[0]]!r}.")
    if blanks := sorted(counts.keys() - spelling.keys() - {""}):
        raw.notes.append(f"Read the label {some(map(repr, blanks))} as unlabelled.")
    all_are_labelled = len(spelling) == len(counts)
    if all_are_labelled and not options.classes and {"-1", "0", "1"} <= set(map(label_key, spelling)):
        setting = Settings({"dataset.missing": [*(options.missing or []), -1]})
        raw.notes.append(Message("-1 is read as a class. If it means unlabelled, add: ", setting))
    return [spelling.get(label, "") for label in labels]


def check_ids(raw: RawTable, column: str) -> np.ndarray:
    ids = raw.text(column)
    if (bad := (ids == "") | pd.Series(ids).duplicated().to_numpy()).any():
        row = int(bad.argmax())
        what = f"repeats the id {ids[row]!r}" if ids[row] else "has no id"
        raise InputError(
            f"{raw.place(column, row)} {what}. Ids must differ; a patient's column is ", Setting("dataset.group"), "."
        )
    return ids


def _check_number_of_classes(raw: RawTable, column: str, written: list[str], options: Options) -> None:
    n_classes, n_rows = len(set(map(label_key, written)) - _MAYBE_A_CLASS), len(raw.cells)
    are_too_many = n_classes > MAX_CLASSES or (n_rows >= MIN_ROWS_TO_JUDGE and n_classes > n_rows / 2)
    if are_too_many and not options.classes:
        raise InputError(
            f"Column {column!r} of {raw.source} has {n_classes} different values, such as {some(written[:3])}, so "
            f"it cannot be the label: at most {MAX_CLASSES} classes are taken, and at most half as many as rows. ",
            Message("Check ", Setting("dataset.label"), "; positions count from 0."),
        )
    if len(options.classes or []) > MAX_CLASSES:
        raise InputError(Setting("dataset.classes"), f" names more than the {MAX_CLASSES} classes that are taken.")


def _unsure_labels(raw: RawTable, column: str, written: list[str], has_blanks: bool, options: Options) -> list[str]:
    """Return the labels such as NA that mean unlabelled here. Ask where they may as well be a class."""
    if column in raw.nominal:  # the file declares its classes
        return []
    listed = [str(name) for name in options.classes or []]
    has_plus = any(label.startswith("+") for label in written)
    marks = _MAYBE_A_CLASS - {"-", "--"} if has_plus else _MAYBE_A_CLASS
    plain = [label for label in written if label_key(label) not in marks]
    unsure = [label for label in written if label_key(label) in marks and not class_named(label, listed)]
    words = [label for label in plain if not any(map(str.isdecimal, label))]
    if len(words) < sum(map(looks_numeric, plain)) or not plain:
        doubtful = [label for label in words if not listed]  # such as inf or #VALUE! among numbers
    else:
        doubtful = [label for label in unsure if not (has_blanks and label_key(label) in _AS_R_WRITES_GAPS)]
        unsure = []
        if len(set(map(label_key, plain))) < 2:  # beside a single class, it must be the other
            return []
    if doubtful:
        row = int(np.isin(raw.text(column), doubtful).argmax())
        as_classes = [same[0] for same in _by(label_key, [*(listed or plain), *doubtful])]
        options.ask(
            f"{raw.place(column, row)} holds {some(map(repr, doubtful))}, which may be a class or mean unlabelled.",
            {"For unlabelled": {"missing": doubtful}, "For a class": {"classes": as_classes}},
        )
    return unsure + doubtful


def _spellings(raw: RawTable, column: str, written: list[str], options: Options) -> dict[str, str]:
    """Map each label, commonest first, to the spelling of its class."""
    listed = [str(name) for name in options.classes or []]
    slips = set(map(exact_key, options.merge or []))
    unmerged = [label for label in written if exact_key(label) not in slips]
    lists_both_cases = len(set(map(exact_key, listed))) > len(set(map(label_key, listed)))
    key = exact_key if lists_both_cases or case_matters(unmerged) else label_key
    spelling = {label: same[0] for same in _by(key, unmerged) for label in same}
    classes = list(dict.fromkeys(spelling.values()))
    if column not in raw.nominal:
        _ask_about_slips(raw, column, classes, listed, options)
    for slip in [label for label in written if label not in spelling]:
        spelling[slip] = next((name for name in classes if loose_key(name) == loose_key(slip)), slip)
    return spelling


def _as_the_model_spells(written: list[str], classes: list[str]) -> dict[str, str]:
    """Map each label to the one class that it spells, or else to itself. Words such as `unknown` are no labels.

    >>> _as_the_model_spells(["BENIGN", "benign.", "cyst", "unknown"], ["benign", "malignant"])
    {'BENIGN': 'benign', 'benign.': 'benign', 'cyst': 'cyst'}
    """
    spelling = {}
    for label in written:
        alike = ([name for name in classes if key(name) == key(label)] for key in (exact_key, label_key, loose_key))
        named = next((names[0] for names in alike if len(names) == 1), None)
        if named or label_key(label) not in _MAYBE_A_CLASS:
            spelling[label] = named or label
    return spelling


def _ask_about_slips(raw: RawTable, column: str, classes: list[str], listed: list[str], options: Options) -> None:
    """Ask about classes that differ only as a slip would make them, such as non-tumour and non tumour."""
    for alike in _by(loose_key, classes):
        if len(alike) > 1 and not _settled(alike, listed):
            options.ask(
                f"{raw.first_cell(column, raw.text(column) == alike[1])}, and other rows hold {alike[0]!r}.",
                {
                    "If they are one class": {"merge": alike[1:]},
                    "If they are different classes": {"classes": alike if listed else classes},
                },
            )


def _settled(alike: list[str], listed: list[str]) -> bool:
    """Tell whether dataset.classes lists all of these labels, or leaves them all out."""
    named = {class_named(name, alike) for name in listed} - {None}
    return bool(listed) and len(named) in (0, len(alike))


def _by(key: Callable[[str], str], labels: Iterable[str]) -> list[list[str]]:
    """Return the labels in groups of one key, in their order."""
    groups = defaultdict(list)
    for label in labels:
        groups[key(label)].append(label)
    return list(groups.values())
