"""The parts of ids and file names, any of which may name a subject, as sub-01 does in sub-01_ses-2_T1w.

A part has a name, such as "id word 2", by which `dataset.group` and a saved model know it. Words lie between
separators, and pieces are also cut between letters and digits. Both count from 1, or back from -1. "id number after P"
is P27 wherever that stands in an id.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from fewlabel.data.grouping import codes_of, lies_within

STEM = " without its end"
MAX_TOKENS, MAX_LENGTHS = 10, 4  # that are tried; different numbers of pieces in ids of one pattern
MAX_SPACES = 4  # text with more is prose
MAX_SIZE = 10  # cases a subject, on average
_CUTS = {"word": re.compile(r"([^\W_]+)"), "piece": re.compile(r"(\d+|[^\W\d_]+)")}
_NAME = re.compile(rf"(.+?)(?:{STEM}| (word|piece)s? (-?\d+)(?: to (-?\d+))?| number after ([^\W\d_]+))")
_NUMBERED = r"(?<![^\W_])({})[-_ ]?\d+"  # letters that start a word, and their number
_BARCODE = re.compile(r"TCGA-\w\w-\w{4}(?![^\W_])", re.IGNORECASE)


def all_parts(column: str, ids: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the name and values of each part that groups the ids in a new way. Of TCGA's barcodes it is the patient."""
    seen = {_grouping(ids), _grouping(["one group"] * len(ids))}
    for name, values in _parts(column, ids):
        if (grouping := _grouping(values)) not in seen:
            seen.add(grouping)
            yield name, values


def fill_in_groups(ids: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Fill in the blank groups, by the widest part of the ids that agrees with all the known ones.

    >>> fill_in_groups(["he_p1", "he_p2", "cd3_p2", "he_p21"], ["Ann", "Bob", "", ""])
    ['Ann', 'Bob', 'Bob', '']
    """
    if "" not in groups:
        return list(groups)
    known = codes_of(groups)
    parts = [values for _, values in all_parts("", ids)]
    agreeing = [part for part in parts if lies_within(codes_of(part), known) and len(ids) <= MAX_SIZE * len(set(part))]
    part = min(agreeing, key=lambda part: len(set(part)), default=ids)
    shown = {value: group for value, group in zip(part, groups, strict=True) if value and group}
    return [group or shown.get(value, "") for value, group in zip(part, groups, strict=True)]


def part_named(name: str, ids: Sequence[str]) -> list[str]:
    """Return the values of the part that has this name."""
    match = _NAME.fullmatch(name)
    assert match is not None
    _, cut, first, last, letters = match.groups()
    if letters:
        return _numbered(letters, ids)
    return _span(list(map(_CUTS[cut].split, ids)), int(first), int(last or first)) if cut else _stems(ids)


def whole_of(part: str) -> str:
    """Return the name of the column that holds a part."""
    return match[1] if (match := _NAME.fullmatch(part)) else part


def are_barcodes(ids: Sequence[str]) -> bool:
    """Tell whether most of the ids hold a TCGA barcode."""
    return 2 * sum(map(bool, barcode_patients(ids[:1000]))) > len(ids[:1000])


def barcode_patients(ids: Sequence[str]) -> list[str]:
    """Return the patient in each TCGA barcode, or a blank.

    >>> barcode_patients(["TCGA-55-8507-01A-01-TS1", "s1"])
    ['TCGA-55-8507', '']
    """
    return [match[0] if (match := _BARCODE.search(name)) else "" for name in ids]


def _grouping(values: Sequence[str]) -> bytes:
    """Return what is equal for two parts that group the ids in the same way."""
    return pd.factorize(np.array(values, dtype=object))[0].tobytes()


def _parts(column: str, ids: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    if np.median([name.count(" ") for name in ids[:100]]) > MAX_SPACES:
        return
    yield column + STEM, _stems(ids)
    if are_barcodes(ids):
        return
    sample = ids[:: len(ids) // 1000 + 1]
    moving = {letters: _numbered(letters, ids) for letters in _moving_numbers(sample)}
    for letters, values in moving.items():
        yield f"{column} number after {letters}", values
    for name, values in _parts_by_place(column, ids, sample):
        if not any(_sometimes_holds(values, numbered) for numbered in moving.values()):
            yield name, values


def _sometimes_holds(values: list[str], numbered: list[str]) -> bool:
    """Tell whether a place has P27, or its 27, in some ids and other things in the rest."""
    holds = [word in value or value in re.findall(r"\d+", word) for value, word in zip(values, numbered, strict=True)]
    return 0.15 < sum(holds) / len(holds) < 1


def _parts_by_place(column: str, ids: Sequence[str], sample: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    for cut, pattern in _CUTS.items():
        sampled = list(map(pattern.split, sample))
        lengths = {len(one) // 2 for one in sampled}
        varying = [at for at in range(1, max(lengths) + 1) if len(set(_span(sampled, at, at))) > 1][:MAX_TOKENS]
        if len(varying) < 2 or (cut == "piece" and len(lengths) > MAX_LENGTHS):  # as in random letters and digits
            continue
        tokens = list(map(pattern.split, ids))
        starts = [(1, at) for at in varying]
        singles = [(at, at) for at in varying[1:]]
        for first, last in [*starts, *singles, (varying[1], -1), (-1, -1), (-2, -2)]:
            name = f"{column} {cut} {first}" if first == last else f"{column} {cut}s {first} to {last}"
            yield name, _span(tokens, first, last)


def _moving_numbers(ids: Sequence[str]) -> list[str]:
    """Return the letters that have a number in nearly every id, but not always at the same word.

    >>> _moving_numbers(["s1_P27_left", "s1_rescan_P27", "s2_P3_v2"])
    ['P']
    """
    any_numbered = re.compile(_NUMBERED.format(r"[^\W\d_]+"))
    n_ids: Counter[str] = Counter()
    places = set()
    for name in ids:
        first_starts = {match[1]: match.start() for match in reversed(list(any_numbered.finditer(name)))}
        n_ids.update(first_starts.keys())
        places |= {(letters, len(_CUTS["word"].findall(name[:start]))) for letters, start in first_starts.items()}
    n_places = Counter(letters for letters, _ in places)
    return [letters for letters, count in n_ids.items() if count >= 0.9 * len(ids) and n_places[letters] > 1]


def _numbered(letters: str, ids: Sequence[str]) -> list[str]:
    pattern = re.compile(_NUMBERED.format(letters))
    return [match[0] if (match := pattern.search(name)) else "" for name in ids]


def _stems(ids: Sequence[str]) -> list[str]:
    """Return ids without a file's ending and their last word, or the patient of a TCGA barcode."""
    without_end = re.compile(r"(?<=.)([-_. ][^-_. ]+)?\.[A-Za-z]\w{1,3}$|(?<=.)[-_. ][^-_. ]+$")
    return [patient or without_end.sub("", name) for name, patient in zip(ids, barcode_patients(ids), strict=True)]


def _span(tokens: list[list[str]], first: int, last: int) -> list[str]:
    """Return the text from one token to another. Each id is split so that a separator stands around every token."""
    span = slice(2 * first - 1 if first > 0 else 2 * first, 2 * last if last > 0 else 2 * last + 1)
    return ["".join(one[span]) for one in tokens]
