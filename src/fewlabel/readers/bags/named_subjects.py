"""Reading a bag's patient from its name, where no table gives it."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from fewlabel.data.classes import label_key

_BARCODE = re.compile(r"TCGA-\w\w-\w{4}(?![^\W_])", re.IGNORECASE)

GroupReader = Callable[[str], str | None]


def barcode_patients(ids: Sequence[str]) -> list[str]:
    """Return the patient in each TCGA barcode, or a blank.

    >>> barcode_patients(["TCGA-55-8507-01A-01-TS1", "s1"])
    ['TCGA-55-8507', '']
    """
    return [match[0] if (match := _BARCODE.search(name)) else "" for name in ids]


def completed(names: Sequence[str], group_of: dict[str, str]) -> list[str]:
    """Return each name's group. One that has none gets the group that it shows in the way that the known names do.

    >>> completed(["he_p1", "he_p2", "cd3_p2", "he_p21"], {"he_p1": "P1", "he_p2": "P2"})
    ['P1', 'P2', 'P2', '']
    >>> completed(["a7-1", "b3-1", "b3-2"], {"a7-1": "Ann", "b3-1": "Bob"})
    ['Ann', 'Bob', 'Bob']
    """
    known = {name: group for name, group in group_of.items() if group}
    if all(name in known for name in names):
        return [known[name] for name in names]
    readers: list[GroupReader] = [known.get, _by_quoting(known), _by_start(known, _words)]
    if len({len(_runs(name)) for name in known}) == 1:  # as in P12a; the first runs of random names agree by chance
        readers.append(_by_start(known, _runs))
    return [next(filter(None, (read(name) for read in readers)), "") for name in names]


def _words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", name.casefold()))


def _runs(name: str) -> tuple[str, ...]:
    """Split a name into runs of letters and of digits, without leading zeros."""
    return tuple(run.lstrip("0") for run in re.findall(r"\d+|[^\W\d_]+", name.casefold()))


def _by_quoting(known: dict[str, str]) -> GroupReader:
    """Look for a group's own name. A bare number or word counts only where the known names most often have theirs."""
    groups = {_runs(label_key(group)): group for group in known.values()}
    places: Counter[int] = Counter()
    for name, group in known.items():
        runs, quoted = _runs(name), _runs(label_key(group))
        places.update(start for start in range(len(runs)) if runs[start : start + len(quoted)] == quoted)
    start = max(places, key=places.__getitem__, default=0)

    def read(name: str) -> str | None:
        runs = _runs(name)
        spans = [runs[first:end] for first in (start, *range(len(runs))) for end in range(len(runs), first, -1)]
        return next((groups[span] for span in spans if span in groups and (span[1:] or span == runs[start:][:1])), None)

    return read if 2 * places[start] >= len(known) else lambda _: None


def _by_start(known: dict[str, str], split: Callable[[str], tuple[str, ...]]) -> GroupReader:
    """Compare the shortest start of the names that tells all known groups apart."""
    parts = [(split(name), group) for name, group in known.items()]
    for length in range(1, max((len(name) for name, _ in parts), default=0) + 1):
        groups = {name[:length]: group for name, group in parts}
        if all(label_key(groups[name[:length]]) == label_key(group) for name, group in parts):
            break
    else:
        return lambda _: None
    return lambda name: groups.get(split(name)[:length])
