"""The signs that a column's values are subjects, rather than a category or a count."""

import re
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.data.spelling import GAPS, is_date, template
from fewlabel.readers.columns.column_names import names_a_numbering, names_dates, names_subject_ids, names_subjects
from fewlabel.readers.columns.resemblance import Resemblance

FEW, SEVERAL, MANY = 4, 8, 15  # numbers of subjects
SMALL = 10  # rows a subject, on average
STEM = " without its end"  # names what ids such as P1_left and P1_right have in common
_AMOUNT_OR_RANGE = r"[-+<>.,\d]+ \S+|[\d.,]+ ?[-–] ?[\d.,]+|[\d.,/:]+"  # 5 mg, 10-19, 120/80


class Candidate:
    """A column's values as groups of rows.

    `is_id` says that the column is known to hold ids. `resemblance` compares the rows' features, and is None in a table
    of labels, which has none.
    """

    def __init__(self, name: str, cells: pd.Series, is_id: bool, resemblance: Resemblance | None) -> None:
        self.name, self.is_id, self.resemblance = name, is_id, resemblance
        positions, written = pd.factorize(cells, use_na_sentinel=False)
        keys = _comparable(pd.Series(written))
        ranks, values = pd.factorize(keys, sort=True)
        self.is_numeric = keys.dtype.kind in "iuf"
        self.values = values.to_numpy()  # of the groups, ascending
        self.codes = ranks[positions]  # each row's group, and -1 for a gap
        self.filled = self.codes[self.codes >= 0]  # the same without the gaps
        self.sizes = np.bincount(self.filled)
        self.n_groups = len(self.sizes)

    def names_subjects(self) -> bool:
        """Tell whether the signs are clear enough to group by this column unasked."""
        if self.is_named_as_subject or self.is_tcga_patient:
            return True
        if self.is_written_once_a_block and (self.is_code or self.counts_up):
            return True
        if not self.repeats or self.is_date:
            return False
        if self.is_id:
            return self.n_groups >= SEVERAL or self.is_small or self.rows_are_alike
        if self.is_serial and self.is_shaped_like_subjects:
            return True
        return self._is_arranged_as_subjects() if self.resemblance is None else self._features_show_subjects()

    def reason_to_ask(self, y: np.ndarray) -> str | None:
        """Return why the values may be subjects. A category of few or large groups may well go with the labels `y`."""
        enough_groups = self.n_groups >= (FEW if self.looks_like_ids else SEVERAL)
        if not self.repeats or not enough_groups or (self.is_stem and not self.is_small):
            return None
        if self._has_one_label_a_group(y):
            return "always have the same label"
        if (self.is_code and self.is_shaped_like_subjects) or (self.is_numbered and self.n_groups >= MANY):
            return "are arranged as a subject's would be"
        unlike_a_category = self.n_groups >= SEVERAL and (self.looks_like_ids or self.is_numeric or self.is_small)
        return "are much alike" if (self.is_code or unlike_a_category) and self.rows_are_alike else None

    def _is_arranged_as_subjects(self) -> bool:
        """In a table of labels the arrangement is enough, since a wrong guess loses no feature."""
        if self.is_code and self.is_shaped_like_subjects:
            return True
        is_regular = self.is_even and self.is_small and self.n_groups >= SEVERAL
        return self.in_blocks and (is_regular or self.is_numbered)

    def _features_show_subjects(self) -> bool:
        if self.is_numbered and self.is_named:
            return True
        are_regular_words = not self.is_numeric and self.is_small and (self.in_blocks or self.is_even)
        is_plausible = self.looks_like_ids or self.is_stem or are_regular_words
        return self.n_groups >= SEVERAL and is_plausible and self.rows_are_alike

    def lies_within(self, other: "Candidate") -> bool:
        """Tell whether no group is split between groups of the other column."""
        both = (self.codes >= 0) & (other.codes >= 0)
        return bool((pd.Series(other.codes[both]).groupby(self.codes[both]).nunique() == 1).all())

    @property
    def mean_size(self) -> float:
        return len(self.filled) / self.n_groups

    @property
    def is_small(self) -> bool:
        return self.mean_size <= SMALL

    @property
    def is_shaped_like_subjects(self) -> bool:
        signs = [self.n_groups >= MANY, self.is_small, self.in_blocks or self.is_even]
        return sum(signs) >= 2

    @property
    def looks_like_ids(self) -> bool:
        return self.is_code or self.is_named or self.counts_up

    @property
    def is_numbered(self) -> bool:
        """The groups come in blocks that are numbered in turn, and are not those of a table sorted by a count."""
        return self.counts_up and self.in_blocks and (self.is_even or self.is_named or self.mean_size <= 3)

    @property
    def is_serial(self) -> bool:
        """The values are plainly issued to tell things apart: long, or numbered in turn, unlike C50 or R132H."""
        if self.is_numeric:
            return bool(self.is_long_number and self.mean_size >= 1.5)
        if not self.is_code:
            return False
        numbers = pd.Series(self.values, dtype=object).str.extract(r"(\d{1,15})$")[0].astype(float)
        return len(self.values[0]) >= 8 or _count_up(numbers.min(), numbers.max(), self.n_groups)

    @property
    def is_date(self) -> bool:
        return names_dates(self.name) or is_date(self.values[0])

    @property
    def is_stem(self) -> bool:
        return self.name.endswith(STEM)

    @property
    def is_tcga_patient(self) -> bool:
        return self.is_stem and self.mean_size > 1 and str(self.values[0]).startswith("tcga-")

    @property
    def repeats(self) -> bool:
        """Values recur, most rows have one, and no value holds much of the table."""
        n_filled = len(self.filled)
        recur, are_mostly_filled = FEW <= self.n_groups < n_filled, 2 * n_filled >= len(self.codes)
        return recur and are_mostly_filled and self.sizes.max() <= max(n_filled / 3, 3)

    @property
    def is_named(self) -> bool:
        """The column's name hints at ids of some kind."""
        return self.is_id or names_subjects(self.name) or names_a_numbering(self.name)

    @property
    def is_named_as_subject(self) -> bool:
        """`animal` may hold species and `case` yes or no, so such a name counts only over values like ids."""
        if names_subject_ids(self.name):
            return True
        if not names_subjects(self.name) or self.n_groups <= 2:
            return False
        return self.is_numeric or self.is_code or self.mean_size <= 3 or self.n_groups >= MANY

    @cached_property
    def is_code(self) -> bool:
        """The values are of one series, such as S001, or of one layout, such as UUIDs or barcodes."""
        if self.is_numeric or self.is_stem or self.is_date:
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
        return self.is_numeric and self.values[0] >= 100_000 and (self.values % 10 > 0).mean() > 0.5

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
        two_rows_agree = np.square(np.bincount(y[known]) / known.sum()).sum()
        by_chance = two_rows_agree ** (known.sum() - labels.ngroups)
        # A measurement that parts the classes has one label a value too, but seldom changes it from value to value.
        seldom_changes = np.count_nonzero(np.diff(labels.first())) <= 2 * len(set(y[known]))
        is_measurement = self.is_numeric and seldom_changes and not (self.is_named or self.in_blocks)
        return by_chance < 1e-3 and not is_measurement


def _comparable(values: pd.Series) -> pd.Series:
    """Return text in lower case with its gaps missing, or as numbers if it spells nothing but whole ones."""
    if values.dtype.kind in "iuf":
        return values
    lower = values.str.lower()
    keys = lower.mask(lower.isin(GAPS))
    return keys.astype(float) if keys.dropna().str.fullmatch(r"-?\d{1,15}(\.0*)?").all() else keys


def _count_up(first: float, last: float, n_values: int) -> bool:
    return bool(first % 100 in (0, 1) and last - first < 1.25 * n_values)
