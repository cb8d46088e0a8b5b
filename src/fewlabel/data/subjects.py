"""Finding the column that says which rows are of one subject, from the structure of its values.

Labels never decide. They can only raise a question, where a column may name subjects and has one label to a value.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.data.column_names import names_a_numbering, names_dates, names_ids, names_subject_ids, names_subjects
from fewlabel.data.grid import Grid
from fewlabel.data.options import Options
from fewlabel.data.resemblance import Resemblance
from fewlabel.data.spelling import GAPS, is_date, label_key, template
from fewlabel.errors import Question

FEW, SEVERAL, MANY = 4, 8, 15  # numbers of subjects
SMALL = 10  # rows a subject, on average
NESTED = 6  # groups of a finer column that a subject may hold without being, say, a hospital
EDGE = 25  # in a wide table, a column with no telling name is looked at only this near to an edge


@dataclass(frozen=True)
class Subjects:
    column: str | None = None
    id_columns: list[str] = field(default_factory=list)  # it and others that name subjects or their parts


def subject_column(grid: Grid, options: Options, taken: Sequence[str | None], labels: Sequence[str]) -> str | None:
    """Return the column of subjects in a table of labels. `taken` are the columns of the bags' ids and labels."""
    return find_subjects(grid, options, [name for name in grid.cells if name not in taken], labels, None).column


def find_subjects(
    grid: Grid,
    options: Options,
    names: Sequence[str],
    labels: Sequence[str],
    features: pd.DataFrame | None,
    ids: Collection[str] = (),
) -> Subjects:
    """Look among the columns `names`, of which `ids` are known to be ids.

    `features` has a row for each of the grid's, if the table holds any.
    """
    candidates = _candidates(grid, options, names, features, ids)
    found = [candidate for candidate in candidates if candidate.names_subjects()]
    id_columns = [candidate.name for candidate in found if candidate.is_code or candidate.is_named]
    if options.group is not None:
        unset = options.group == "none" and not grid.find(["none"])
        return Subjects(None if unset else grid.column(options.group, "dataset.group"), id_columns)
    if not found:
        _ask_if_unclear(grid, options, candidates, pd.factorize(np.array([label or None for label in labels]))[0])
        return Subjects()
    chosen = _widest(grid, found)
    if chosen.is_written_once_a_block:
        raise Question(
            f"Column {chosen.name!r} of {grid.source} seems to name each subject on its first row alone. Fill it in "
            "on every row, so that a subject's rows can stay on one side of each fold.",
            {"If the rows are independent": {"group": "none"}},
        )
    name = chosen.name if grid.has_header else f"column {chosen.name}"
    grid.notes.append(f"Examples with the same {name} stay on one side of each fold (dataset.group=none turns it off).")
    parts = [one.name for one in found if one.name in id_columns and one.lies_within(chosen)]
    return Subjects(chosen.name, list(dict.fromkeys([chosen.name, *parts])))


def group_names(written: Sequence[str], ids: Sequence[str]) -> np.ndarray:
    """An example with no group is a group of its own."""
    keys = {group: label_key(group) for group in set(written)}
    return np.array(
        [f"(alone) {name}" if keys[group] in GAPS else keys[group] for group, name in zip(written, ids, strict=True)]
    )


class _Candidate:
    """A column's values as groups of rows, and the signs that they are subjects rather than a category or a count."""

    def __init__(self, name: str, cells: pd.Series, is_id: bool, resemblance: Resemblance | None) -> None:
        self.name, self.is_id, self.resemblance = name, is_id, resemblance
        codes, written = pd.factorize(cells, use_na_sentinel=False)
        keys = pd.Series(written)
        if keys.dtype.kind not in "iuf":
            keys = keys.str.lower().mask(keys.str.lower().isin(GAPS))
            keys = keys.astype(float) if keys.dropna().str.fullmatch(r"-?\d{1,15}(\.0*)?").all() else keys
        self.is_whole = keys.dtype.kind in "iuf"
        ranks, values = pd.factorize(keys, sort=True)
        self.values = values.to_numpy()
        self.codes = ranks[codes]  # in the order of the values, and -1 for a gap
        self.filled = self.codes[self.codes >= 0]
        self.sizes = np.bincount(self.filled)
        self.n_groups = len(self.sizes)

    def names_subjects(self) -> bool:
        if self.is_named_as_subject:
            return True
        if not self.repeats:
            return False
        many, small = self.n_groups >= MANY, len(self.filled) <= SMALL * self.n_groups
        alike = self.n_groups >= SEVERAL and self.rows_are_alike
        if self.is_id:
            return self.n_groups >= SEVERAL or small or self.rows_are_alike
        if self.is_code or (self.is_long_number and self.mean_size >= 1.5):
            return many + small + (self.in_blocks or self.is_even) >= 2 or alike
        if not self.is_whole:
            return (self.in_blocks or self.is_even) and small and (alike or (many and self.mean_size <= 3))
        numbered = self.counts_up and self.in_blocks and (many or self.is_named or self.resemblance is None)
        return (alike and (self.counts_up or self.is_named)) or (
            numbered and (self.is_even or self.is_named or self.mean_size <= 3)
        )

    def may_name_subjects(self, y: np.ndarray) -> str | None:
        """Return a reason to ask. A category of few or large groups is expected to go with features and labels."""
        least = FEW if self.is_code or self.is_named or self.counts_up else SEVERAL
        plain_words = not (self.is_code or self.is_named or self.is_whole)
        if not self.repeats or self.n_groups < least or (plain_words and self.mean_size > 2 * SMALL):
            return None
        if self._has_one_label_a_group(y):
            return "always have the same label"
        return "are much alike" if (self.is_code or self.n_groups >= SEVERAL) and self.rows_are_alike else None

    def lies_within(self, other: "_Candidate") -> bool:
        both = (self.codes >= 0) & (other.codes >= 0)
        return bool((pd.Series(other.codes[both]).groupby(self.codes[both]).nunique() == 1).all())

    @property
    def mean_size(self) -> float:
        return len(self.filled) / self.n_groups

    @property
    def repeats(self) -> bool:
        """Values recur, most rows have one, and no value holds much of the table."""
        enough = FEW <= self.n_groups < len(self.filled) and 2 * len(self.filled) >= len(self.codes)
        return enough and self.sizes.max() <= max(len(self.filled) / 3, 3)

    @property
    def is_named(self) -> bool:
        return self.is_id or names_subjects(self.name) or names_a_numbering(self.name)

    @property
    def is_named_as_subject(self) -> bool:
        """`animal` may hold species and `case` yes or no, so such a name counts only over values like ids."""
        like_ids = self.n_groups > 2 and (self.is_whole or self.is_code or self.mean_size <= 3 or self.n_groups >= MANY)
        return names_subject_ids(self.name) or (names_subjects(self.name) and like_ids)

    @cached_property
    def is_code(self) -> bool:
        """The values are of one series, such as S001, or of one layout, such as UUIDs or barcodes."""
        if self.is_whole:
            return False
        values = pd.Series(self.values[:: self.n_groups // 1000 + 1], dtype=object)
        if values.str.fullmatch(r"[-+<>.,\d]+ \S+|[\d.,]+ ?[-–] ?[\d.,]+|[\d.,]+").all():  # amounts and ranges
            return False
        layouts = values.map(lambda value: re.sub(r"\w", "w", value))
        of_one_series = values.map(template).value_counts().iloc[0] >= 0.9 * len(values)
        of_one_layout = layouts.nunique() == 1 and len(values[0]) >= 6
        return bool(values.str.contains(r"\d").mean() >= 0.8 and (of_one_series or of_one_layout))

    @property
    def is_long_number(self) -> bool:
        """The values have six or more digits, are not rounded, and so would seldom recur by chance."""
        return self.is_whole and self.values[0] >= 100_000 and (self.values % 10 > 0).mean() > 0.5

    @property
    def counts_up(self) -> bool:
        """The values are 1, 2, 3 or 101, 102, 103, with few left out."""
        return self.is_whole and self.values[0] % 100 <= 1 and np.ptp(self.values) < 1.25 * self.n_groups

    @property
    def in_blocks(self) -> bool:
        return np.count_nonzero(np.diff(self.filled)) == self.n_groups - 1

    @property
    def is_written_once_a_block(self) -> bool:
        """No value recurs, and most are followed by gaps, as merged cells are saved."""
        followed_by_a_gap = np.count_nonzero((self.codes[:-1] >= 0) & (self.codes[1:] < 0))
        return bool(self.mean_size == 1 and self.codes[0] >= 0 and followed_by_a_gap >= max(FEW, 0.75 * self.n_groups))

    @property
    def is_even(self) -> bool:
        """The groups are far more alike in size than chance makes them, which is a variance equal to the mean."""
        return bool(self.sizes.var() <= (self.mean_size - 1) / 5)

    @cached_property
    def rows_are_alike(self) -> bool:
        return self.resemblance is not None and self.resemblance.follows(self.codes, self.name)

    def _has_one_label_a_group(self, y: np.ndarray) -> bool:
        known = (y >= 0) & (self.codes >= 0)
        labels = pd.Series(y[known]).groupby(self.codes[known])
        if not known.any() or (labels.nunique() > 1).any():
            return False
        by_chance = np.square(np.bincount(y[known]) / known.sum()).sum() ** (known.sum() - labels.ngroups)
        # A measurement that parts the classes has one label a value too, but seldom changes it from value to value.
        changes = np.count_nonzero(np.diff(labels.first()))
        is_measurement = self.is_whole and not (self.is_named or self.in_blocks) and changes <= 2 * len(set(y[known]))
        return by_chance < 1e-4 and not is_measurement


def _candidates(
    grid: Grid, options: Options, names: Sequence[str], features: pd.DataFrame | None, ids: Collection[str]
) -> list[_Candidate]:
    declared = [*(options.keep or []), *(options.numeric or []), *(options.categorical or [])]
    settled, at_edge = set(grid.columns(declared, "dataset.keep")), {*names[:EDGE], *names[-EDGE:]}
    resemblance = None if features is None else Resemblance(features)
    candidates = []
    for name in names:
        is_id = name in ids or names_ids(name)
        if names_dates(name) or any(map(is_date, grid.cells[name].array[:20])):
            continue
        if names_subject_ids(name) or (name not in settled and (name in at_edge or is_id or names_subjects(name))):
            cells = features[name] if features is not None and name in features else grid.cells[name]
            if cells.dtype.kind != "f" or not (cells % 1 > 0).any():
                candidates.append(_Candidate(name, cells, is_id, resemblance))
    return [candidate for candidate in candidates if candidate.n_groups]


def _widest(grid: Grid, found: list[_Candidate]) -> _Candidate:
    """Of columns such as slide and patient, return the one that holds the others. Ask if none plainly does."""
    named = [one for one in found if one.is_named_as_subject]
    chosen = (
        min(named, key=lambda one: one.n_groups) if named else max(found, key=lambda one: (one.n_groups, one.is_code))
    )
    for other in sorted(found, key=lambda one: -one.n_groups):
        if other.lies_within(chosen):
            continue
        if chosen.lies_within(other) and chosen.n_groups <= NESTED * other.n_groups:
            chosen = other if chosen.mean_size == 1 or not named else chosen
        elif not named or (chosen.mean_size == 1 and other.mean_size <= 2 * SMALL):
            raise Question(
                f"Columns {chosen.name!r} and {other.name!r} of {grid.source} both look like ids that repeat. The "
                "rows of one subject must stay on one side of each fold.",
                {f"If {one.name!r} names the subjects": {"group": one.name} for one in (chosen, other)},
            )
    return chosen


def _ask_if_unclear(grid: Grid, options: Options, candidates: list[_Candidate], y: np.ndarray) -> None:
    for candidate in sorted(candidates, key=lambda one: not (one.is_code or one.is_named or one.counts_up)):
        if reason := candidate.may_name_subjects(y):
            raise Question(
                f"Rows of {grid.source} with the same value in column {candidate.name!r} {reason}. If they are of one "
                "subject, a model could pass by recognising the subject.",
                {
                    "If it names subjects": {"group": candidate.name},
                    "If it is a feature of independent rows": options.adding("keep", [candidate.name]),
                },
            )
