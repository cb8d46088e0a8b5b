"""The signs that a column's values are subjects, rather than a category or a count."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.core.spelling import GAPS, is_date, spell_dates, template
from fewlabel.data.column_names import names_ids, names_subject_ids, names_subjects
from fewlabel.dependence.id_parts import STEM, are_barcodes

FEW, SEVERAL, MANY = 4, 8, 15  # numbers of subjects
SMALL = 10  # rows a subject, on average
BY_NAME = "may be of one subject, as the name suggests"
WRITTEN_ONCE = "cannot be told, since each subject is named on its first row alone. Fill in every row"
_AMOUNT_OR_RANGE = r"[-+<>.,\d]+ \S+|[\d.,]+ ?[-–] ?[\d.,]+|[\d.,/:]+"  # 5 mg, 10-19, 120/80


class Grouping:
    """A column's values, or a part of the ids in the column `parent`, as groups of rows.

    To take a feature for the subjects is to lose it, so a feature needs stronger signs than another column.
    """

    def __init__(
        self, name: str, cells: pd.Series, is_feature: bool, parent: str | None = None, joins_tables: bool = False
    ) -> None:
        self.name, self.is_feature, self.parent, self.joins_tables = name, is_feature, parent, joins_tables
        positions, written = pd.factorize(cells, use_na_sentinel=False)
        keys = _comparable(pd.Series(written))
        ranks, values = pd.factorize(keys, sort=True)
        self.is_numeric = keys.dtype.kind in "iuf"
        self.may_be_measured = self.is_numeric and is_feature
        self.values = values.to_numpy()  # of the groups, ascending
        self.codes = ranks[positions]  # each row's group, and -1 for a gap
        self.filled = self.codes[self.codes >= 0]  # the same without the gaps
        self.sizes = np.bincount(self.filled)
        self.n_groups = len(self.sizes)
        self.mean_size = len(self.filled) / max(self.n_groups, 1)
        self.is_small = self.mean_size <= SMALL

    @cached_property
    def is_named(self) -> bool:
        """It is plainly named as subjects, and the values agree: `animal` may hold species, and `case_no` a count."""
        if self.parent:
            return self.name.endswith(STEM) and are_barcodes(list(map(str, self.values[:100])))
        if self.is_written_once_a_block or not (self.joins_tables or names_subjects(self.name)):
            return False
        may_be_ids = self.n_groups > 2 and (self.is_numeric or self.mean_size <= 3 or self.n_groups >= MANY)
        if self.may_be_measured:
            return may_be_ids and self.mean_size > 1 and (self.in_blocks or self.is_even or self.is_long_number)
        return may_be_ids or self.is_code or self.joins_tables or names_subject_ids(self.name)

    @property
    def is_arranged_as_subjects(self) -> bool:
        """The values show subjects even if their rows are not alike."""
        if not self.repeats or is_date(self.values[0]):
            return False
        if self.is_feature:
            return self.n_groups >= SEVERAL and self.is_serial and self.is_shaped_like_subjects
        is_regular = self.in_blocks and self.is_even and self.n_groups >= SEVERAL
        are_ids = not (self.is_numeric or self.parent) and names_ids(self.name)
        is_issued = self.is_code or self.is_long_number
        return (self.is_small and (is_regular or are_ids)) or (is_issued and self.is_shaped_like_subjects)

    def reason_to_ask(self, y: np.ndarray) -> str | None:
        """Return why the values may be subjects, though their rows are not alike. `y` is negative where unknown."""
        if self.is_written_once_a_block:
            return WRITTEN_ONCE
        if self.mean_size > 1 and self.may_be_measured and self.n_groups > 2 and names_subjects(self.name):
            return BY_NAME
        if not self.repeats or (self.parent and not 1.5 <= self.mean_size <= SMALL):
            return None
        if self.n_groups >= (FEW if self.looks_like_ids else SEVERAL) and self._has_one_label_a_group(y):
            return "always have the same label"
        if not self.parent and names_ids(self.name) and (self.n_groups >= SEVERAL or self.is_small):
            return BY_NAME
        is_numbered = self.counts_up and self.in_blocks and (self.is_even or self.mean_size <= 3)
        is_arranged = (self.is_code and self.is_shaped_like_subjects) or (is_numbered and self.n_groups >= MANY)
        return "are arranged as a subject's would be" if is_arranged and not self.parent else None

    def count_groups(self, rows: np.ndarray) -> int:
        """Count the groups among some rows. A gap is a group of its own."""
        codes = self.codes[rows]
        return len(np.unique(codes[codes >= 0])) + int((codes < 0).sum())

    @property
    def is_shaped_like_subjects(self) -> bool:
        """Two of these hold: the groups are many, they are small, and they lie in blocks or are of one size."""
        return sum([self.n_groups >= MANY, self.is_small, self.in_blocks or self.is_even]) >= 2

    @property
    def looks_like_ids(self) -> bool:
        """Its name or the form of its values is that of ids."""
        return bool(self.parent) or names_subjects(self.name) or self.is_code or self.counts_up or self.is_long_number

    @property
    def is_serial(self) -> bool:
        """The values are plainly issued to tell things apart: long, or numbered in turn, unlike C50 or R132H."""
        if not self.is_code:
            return self.is_long_number and self.mean_size >= 1.5
        numbers = pd.Series(self.values, dtype=object).str.extract(r"(\d{1,15})$")[0].astype(float)
        return len(self.values[0]) >= 8 or _count_up(numbers.min(), numbers.max(), self.n_groups)

    @property
    def repeats(self) -> bool:
        """Values recur, and no value holds much of the table."""
        return FEW <= self.n_groups < len(self.filled) and self.sizes.max() <= max(len(self.filled) / 3, 3)

    @cached_property
    def is_code(self) -> bool:
        """The values are of one series, such as S001, or of one layout, such as UUIDs or barcodes."""
        if self.is_numeric or self.parent or is_date(self.values[0]):
            return False
        values = pd.Series(self.values[:: self.n_groups // 1000 + 1], dtype=object)
        if values.str.fullmatch(_AMOUNT_OR_RANGE).all():
            return False
        layouts = values.map(lambda value: re.sub(r"\w", "w", value))
        of_one_series = values.map(template).value_counts().iloc[0] >= 0.9 * len(values)
        of_one_layout = layouts.nunique() == 1 and len(values[0]) >= 6
        return bool(values.str.contains(r"\d").mean() >= 0.8 and (of_one_series or of_one_layout))

    @property
    def is_long_number(self) -> bool:
        """The values have six or more digits, are not rounded, and so would seldom recur by chance."""
        if self.parent or not self.is_numeric:
            return False
        return bool(self.values[0] >= 1e5 and np.median(self.values % 10) and not spell_dates(self.values))

    @property
    def counts_up(self) -> bool:
        """The values are 1, 2, 3 or 101, 102, 103, with few left out."""
        return self.is_numeric and _count_up(self.values[0], self.values[-1], self.n_groups)

    @property
    def in_blocks(self) -> bool:
        """The rows of each group are next to each other."""
        return np.count_nonzero(np.diff(self.filled)) == self.n_groups - 1

    @property
    def is_written_once_a_block(self) -> bool:
        """Ids that never recur are mostly followed by gaps, as merged cells are saved."""
        followed_by_a_gap = np.count_nonzero((self.codes[:-1] >= 0) & (self.codes[1:] < 0))
        is_spread = self.mean_size == 1 and self.codes[0] >= 0 and followed_by_a_gap >= max(FEW, 0.75 * self.n_groups)
        return bool(is_spread and (self.is_code or self.counts_up or names_subjects(self.name)))

    @property
    def is_even(self) -> bool:
        """The groups are far more alike in size than chance makes them, which is a variance equal to the mean."""
        return bool(self.sizes.var() <= (self.mean_size - 1) / 5)

    def _has_one_label_a_group(self, y: np.ndarray) -> bool:
        known = (y >= 0) & (self.codes >= 0)
        labels = pd.Series(y[known]).groupby(self.codes[known])
        if not known.any() or (labels.nunique() > 1).any():
            return False
        two_rows_agree = np.square(np.bincount(y[known]) / known.sum()).sum()
        by_chance = two_rows_agree ** (known.sum() - labels.ngroups)
        # A measurement that parts the classes has one label a value too, but seldom changes it from value to value.
        seldom_changes = np.count_nonzero(np.diff(labels.first())) <= 2 * len(set(y[known]))
        return by_chance < 1e-3 and not (self.is_numeric and seldom_changes and not self.in_blocks)


def _comparable(values: pd.Series) -> pd.Series:
    """Return text in lower case with its gaps missing, or as numbers if it spells nothing but whole ones."""
    if values.dtype.kind in "iuf":
        return values
    lower = values.str.lower()
    keys = lower.mask(lower.isin(GAPS))
    return keys.astype(float) if keys.dropna().str.fullmatch(r"-?\d{1,15}(\.0*)?").all() else keys


def _count_up(first: float, last: float, n_values: int) -> bool:
    return bool(first % 100 in (0, 1) and last - first < 1.25 * n_values)
