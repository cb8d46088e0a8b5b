"""Cleaning a column of classes: one spelling for each class, and a blank for each mark that means no label."""

from collections import Counter

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting, Settings
from fewlabel.core.spelling import GAPS, NUMBER_GAPS, case_matters, exact_key, label_key, loose_key
from fewlabel.core.wording import some
from fewlabel.data.grouping import grouped_by
from fewlabel.outcomes.class_labels import class_named
from fewlabel.readers.options import Options
from fewlabel.readers.tables.numbers import looks_numeric
from fewlabel.readers.tables.raw import MIN_ROWS_TO_JUDGE, RawTable

MAX_CLASSES = 100
_AS_R_WRITES_GAPS = {"na", "n/a", "null"}  # beside real blanks, these are names
_NEVER_A_CLASS = GAPS - _AS_R_WRITES_GAPS
_MAYBE_A_CLASS = (NUMBER_GAPS - _NEVER_A_CLASS - {"none"}) | {"unlabelled", "unlabeled"}


def spell_classes(raw: RawTable, column: str, labels: np.ndarray, options: Options) -> list[str]:
    """Return a column's labels with each class in its commonest spelling, or in a model's. Ask about doubtful ones."""
    listed = [str(name) for name in options.classes or []]
    counts = Counter(labels)
    gaps = {label_key(word) for word in (*_NEVER_A_CLASS, *(options.missing or []))}
    gaps -= set(map(label_key, listed)) - {""}
    written = [label for label, _ in counts.most_common() if label_key(label) not in gaps]
    if options.for_model:
        spelling = _as_the_model_spells(written, listed)
    else:
        _check_number_of_classes(raw, column, written, options)
        unsure = _unsure_labels(raw, column, written, listed, "" in counts, options)
        spelling = _spellings(raw, column, [label for label in written if label not in unsure], listed, options)
    for name, forms in grouped_by(spelling.__getitem__, [label for label in written if label in spelling]).items():
        if others := [form for form in forms if form != name]:
            raw.notes.append(f"Read {some(map(repr, others))} as the class {name!r}.")
    if blanks := sorted(counts.keys() - spelling.keys() - {""}):
        raw.notes.append(f"Read the label {some(map(repr, blanks))} as unlabelled.")
    all_are_labelled = len(spelling) == len(counts)
    if all_are_labelled and not options.classes and {"-1", "0", "1"} <= set(map(label_key, spelling)):
        setting = Settings({"dataset.missing": [*(options.missing or []), -1]})
        raw.notes.append(Message("-1 is read as a class. If it means unlabelled, add: ", setting))
    return [spelling.get(label, "") for label in labels]


def _check_number_of_classes(raw: RawTable, column: str, written: list[str], options: Options) -> None:
    n_classes, n_rows = len(set(map(label_key, written)) - _MAYBE_A_CLASS), len(raw.cells)
    are_too_many = n_classes > MAX_CLASSES or (n_rows >= MIN_ROWS_TO_JUDGE and n_classes > n_rows / 2)
    if are_too_many and not options.classes:
        raise InputError(
            f"Column {column!r} of {raw.source} has {n_classes} different values, such as {some(written[:3])}, so "
            f"it cannot be the label: at most {MAX_CLASSES} classes are taken, and at most half as many as rows. ",
            Message("Check ", Setting("dataset.label"), "; positions count from 0. "),
            Message("For a number or a time, set ", Setting("dataset.outcome"), "."),
        )
    if len(options.classes or []) > MAX_CLASSES:
        raise InputError(Setting("dataset.classes"), f" names more than the {MAX_CLASSES} classes that are taken.")


def _unsure_labels(
    raw: RawTable, column: str, written: list[str], listed: list[str], has_blanks: bool, options: Options
) -> list[str]:
    """Return the labels such as NA that mean unlabelled here. Ask where they may as well be a class."""
    if column in raw.nominal:  # the file declares its classes
        return []
    has_plus = any(label.startswith("+") for label in written)  # then - is a class too
    marks = _MAYBE_A_CLASS - {"-", "--"} if has_plus else _MAYBE_A_CLASS
    plain = [label for label in written if label_key(label) not in marks]
    unsure = [label for label in written if label_key(label) in marks and not class_named(label, listed)]
    words = [label for label in plain if not any(map(str.isdecimal, label))]
    if len(words) < sum(map(looks_numeric, plain)) or not plain:
        doubtful = [] if listed else words  # such as inf or #VALUE! among numbers
    else:
        doubtful = [label for label in unsure if not (has_blanks and label_key(label) in _AS_R_WRITES_GAPS)]
        unsure = []
        if len(set(map(label_key, plain))) < 2:  # beside a single class, it must be the other
            return []
    if doubtful:
        row = int(np.isin(raw.text(column), doubtful).argmax())
        as_classes = [same[0] for same in grouped_by(label_key, [*(listed or plain), *doubtful]).values()]
        options.ask(
            f"{raw.place(column, row)} holds {some(map(repr, doubtful))}, which may be a class or mean unlabelled.",
            {"For unlabelled": {"missing": doubtful}, "For a class": {"classes": as_classes}},
        )
    return unsure + doubtful


def _spellings(raw: RawTable, column: str, written: list[str], listed: list[str], options: Options) -> dict[str, str]:
    """Map each label, commonest first, to the spelling of its class. `listed` are the classes that the user named."""
    to_merge = set(map(exact_key, options.merge or []))
    unmerged = [label for label in written if exact_key(label) not in to_merge]
    lists_both_cases = len(set(map(exact_key, listed))) > len(set(map(label_key, listed)))
    key = exact_key if lists_both_cases or case_matters(unmerged) else label_key
    spelling = {label: same[0] for same in grouped_by(key, unmerged).values() for label in same}
    classes = list(dict.fromkeys(spelling.values()))
    if column not in raw.nominal:
        _ask_about_typos(raw, column, classes, listed, options)
    for typo in [label for label in written if label not in spelling]:
        spelling[typo] = next((name for name in classes if loose_key(name) == loose_key(typo)), typo)
    return spelling


def _as_the_model_spells(written: list[str], classes: list[str]) -> dict[str, str]:
    """Map each label to the one class that it spells, or else to itself. Words such as `unknown` are no labels.

    >>> _as_the_model_spells(["BENIGN", "benign.", "cyst", "unknown"], ["benign", "malignant"])
    {'BENIGN': 'benign', 'benign.': 'benign', 'cyst': 'cyst'}
    """
    spelling = {}
    for label in written:
        for key in (exact_key, label_key, loose_key):
            alike = [name for name in classes if key(name) == key(label)]
            if len(alike) == 1:
                spelling[label] = alike[0]
                break
        else:
            if label_key(label) not in _MAYBE_A_CLASS:
                spelling[label] = label
    return spelling


def _ask_about_typos(raw: RawTable, column: str, classes: list[str], listed: list[str], options: Options) -> None:
    """Ask about classes that differ only as a typing error would make them, such as non-tumour and non tumour."""
    for alike in grouped_by(loose_key, classes).values():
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
