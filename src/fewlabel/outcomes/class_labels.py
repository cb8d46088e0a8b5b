"""Finding the classes in a column of labels, and which of two is the positive one."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Phrase, Setting, Settings
from fewlabel.core.spelling import NO, YES, exact_key, label_key
from fewlabel.outcomes.base import UNLABELED

# Of two classes, the positive one is named by one of the first words, or the other by one of the second.
POSITIVE_WORDS = YES | {"positive", "pos", "+", "malignant", "tumour", "tumor", "cancer", "abnormal", "present", "case"}
NEGATIVE_WORDS = NO | {"negative", "neg", "-", "-1", "benign", "normal", "healthy", "absent", "control"}
SUGGEST = Phrase("`fewlabel suggest`", "`suggest`, on data that were read with to_label=True")
FIRST = Message("To choose which cases to label first, use ", SUGGEST, ".")
CLASSES, POSITIVE = Setting("dataset.classes"), Setting("dataset.positive")


def class_named(name: object, classes: Collection[str]) -> str | None:
    """Return the class that a setting names: exactly, or else in another letter case."""
    matches = (label for key in (exact_key, label_key) for label in classes if key(label) == key(name))
    return next(matches, None)


def code_labels(
    labels: Sequence[str],
    source: str,
    positive: object = None,
    classes: Sequence[object] | None = None,
    to_label: bool = False,
) -> tuple[tuple[str, ...], np.ndarray, np.ndarray, tuple[str, ...]]:
    """Return the classes, the codes and positions of the cases that stay, and notes. Each class has one spelling.

    Data that are read `to_label` may not show two classes yet.
    """
    counts = Counter(filter(None, labels))
    if to_label and len(counts) < 2:
        return tuple(counts), np.where(np.array(labels) == "", UNLABELED, 0), np.arange(len(labels)), ()
    found = f"{source} has: {', '.join(repr(label) for label, _ in counts.most_common(20))}."
    wanted = _wanted_classes(counts, classes, source, found)
    if positive is not None and (len(wanted) > 2 or class_named(positive, wanted) is None):
        cause = Message(Settings({POSITIVE.key: positive}), f" must be one of exactly two classes. {found}")
        advice = Message(" Keep two with ", CLASSES, ", or leave ", POSITIVE, " out.") if len(wanted) > 2 else ""
        raise InputError(cause, advice)
    if len(wanted) == 2:
        chosen = _usual_positive(wanted, counts) if positive is None else class_named(positive, wanted)
        wanted.sort(key=lambda label: label == chosen)
    notes = []
    if left := [label for label in counts if label not in wanted]:
        n_left = sum(counts[label] for label in left)
        notes.append(Message(f"Left out {n_left} cases of classes not in ", CLASSES, f": {', '.join(left)}."))
    code_of = {"": UNLABELED} | {label: code for code, label in enumerate(wanted)}
    keep = np.flatnonzero([label in code_of for label in labels])
    y = np.array([code_of[labels[position]] for position in keep.tolist()])
    return tuple(wanted), y, keep, tuple(notes)


def _wanted_classes(counts: Counter[str], classes: Sequence[object] | None, source: str, found: str) -> list[str]:
    """Return the classes that the user named, or else all, in alphabetical order."""
    if classes is not None and not isinstance(classes, list | tuple):
        raise InputError(CLASSES, f" takes a list of classes in brackets. {found}")
    named = {str(label): class_named(label, counts) for label in classes or counts}
    if unknown := [label for label, match in named.items() if match is None]:
        listing = found.removeprefix(source)
        raise InputError(CLASSES, f" names {unknown[0]!r}, which is no class of {source}. It{listing}")
    wanted = sorted(set(filter(None, named.values())), key=lambda label: (label_key(label), label))
    if len(wanted) < 2:
        has = f"only {wanted[0]!r}" if wanted else "no labels"
        cause = f"Two or more classes are needed, and {source} has {has}."
        raise InputError(f"{cause} Check ", Setting("dataset.label"), ". ", FIRST)
    return wanted


def _usual_positive(pair: list[str], counts: Counter[str]) -> str:
    """Return the class whose name says that it is positive, or else the rarer.

    >>> [_usual_positive(pair, Counter(pair[:1])) for pair in (["yes", "no"], ["MSIH", "nonMSIH"], ["a", "b"])]
    ['yes', 'MSIH', 'b']
    """

    def positivity(label: str, other: str) -> int:
        key, other_key = label_key(label), label_key(other)
        if key.lstrip("-").isdecimal() and other_key.lstrip("-").isdecimal():
            return key == "1" and other_key in ("0", "-1")  # in 1 and 2, either may be positive
        if len(key) == 1 and key.isalpha() and not {key, other_key} <= YES | NO:  # F may as well be female
            return 0
        words = {key, key.replace("_", " ").replace("-", " ").rpartition(" ")[2]}
        denies = key.endswith(other_key) and key.removesuffix(other_key).strip("-_ ") in ("no", "non", "not")
        return -2 if denies else bool(words & POSITIVE_WORDS) - bool(words & NEGATIVE_WORDS)

    first, second = pair
    lead = positivity(first, second) - positivity(second, first) or counts[second] - counts[first]
    return first if lead > 0 else second
