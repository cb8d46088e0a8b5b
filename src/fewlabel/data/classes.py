"""From labels as written to class codes."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewlabel.errors import InputError
from fewlabel.labels import UNLABELED


@dataclass(frozen=True)
class Coding:
    keep: np.ndarray  # positions of the examples that stay
    y: np.ndarray  # their codes
    classes: tuple[str, ...]
    notes: tuple[str, ...]


def label_key(label: object) -> str:
    """Return what two spellings of one label have in common.

    >>> [label_key(label) for label in (" Benign", "BENIGN", "1.0", "+1", "-1", "01")]
    ['benign', 'benign', '1', '1', '-1', '01']
    """
    key = " ".join(unicodedata.normalize("NFKC", str(label)).split()).casefold()
    whole, _, fraction = key.replace(",", ".").removeprefix("+").partition(".")
    return whole if whole.removeprefix("-").isdecimal() and not fraction.strip("0") else key


def code_labels(
    labels: Sequence[str], name: str, positive: object = None, classes: Sequence[object] | None = None
) -> Coding:
    """Code labels, of which blank ones are unlabelled. A class is named by its most common spelling."""
    written = Counter(label.strip() for label in labels)
    key_of = {label: label_key(label) for label in written}
    spellings: dict[str, list[str]] = {}
    for label, _ in written.most_common():
        spellings.setdefault(key_of[label], []).append(label)
    spellings.pop("", None)
    listing = ", ".join(repr(forms[0]) for forms in list(spellings.values())[:20])
    if classes is not None and not isinstance(classes, list | tuple):
        raise InputError(f"dataset.classes takes a list, such as dataset.classes=[A,B]. {name} has: {listing}.")
    wanted = sorted(spellings if classes is None else {label_key(label) for label in classes})
    for label in classes or []:
        if label_key(label) not in spellings:
            raise InputError(f"dataset.classes names {str(label)!r}, which is no class of {name}. It has: {listing}.")
    if len(wanted) < 2:
        found = f"only {spellings[wanted[0]][0]!r}" if wanted else "no labels"
        raise InputError(f"Two or more classes are needed, and {name} has {found}. Check dataset.label.")
    counts = {key: sum(written[form] for form in forms) for key, forms in spellings.items()}
    notes = [
        f"Read {', '.join(map(repr, spellings[key][1:]))} as the class {spellings[key][0]!r}."
        for key in wanted
        if len(spellings[key]) > 1
    ]
    if left := [key for key in spellings if key not in wanted]:
        names = ", ".join(spellings[key][0] for key in left)
        notes.append(
            f"Left out {sum(counts[key] for key in left)} examples of classes not in dataset.classes: {names}."
        )
    if positive is not None and (len(wanted) > 2 or label_key(positive) not in wanted):
        raise InputError(
            f"dataset.positive={positive} must be one of exactly two classes. {name} has: {listing}."
            + (" Keep two with dataset.classes, or leave dataset.positive out." if len(wanted) > 2 else "")
        )
    if len(wanted) == 2:
        rarer = min(reversed(wanted), key=counts.__getitem__)
        usual = "1" if wanted in (["0", "1"], ["-1", "1"]) else rarer
        wanted.sort(key=lambda key: key == (usual if positive is None else label_key(positive)))
    code_of = {"": UNLABELED} | {key: code for code, key in enumerate(wanted)}
    keys = [key_of[label.strip()] for label in labels]
    keep = np.flatnonzero([key in code_of for key in keys])
    y = np.array([code_of[keys[position]] for position in keep])
    return Coding(keep, y, tuple(spellings[key][0] for key in wanted), tuple(notes))
