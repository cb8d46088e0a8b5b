"""Finding the columns, and the parts of ids, that say which rows are of one subject.

Labels never make a group. They can only raise a question, where a column has one label to a value.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel.core.messages import Message, Settings
from fewlabel.core.spelling import GAPS, label_key
from fewlabel.core.wording import counted, some
from fewlabel.data.column_names import names_ids
from fewlabel.data.grouping import codes_of, lies_within, merge_groups
from fewlabel.dependence.id_parts import all_parts, part_named, whole_of
from fewlabel.dependence.resemblance import Resemblance
from fewlabel.dependence.subject_signs import SEVERAL, WRITTEN_ONCE, Grouping
from fewlabel.readers.labels import reads_classes
from fewlabel.readers.options import Options
from fewlabel.readers.questions import Answers
from fewlabel.readers.tables.raw import TEXT, RawTable

NESTED = 6  # groups of a finer column that a subject may hold without being, say, a hospital
ENOUGH = 10  # groups, for the usual ten folds
EDGE = 25  # in a wide table, numbers and a few words with no telling name are looked at only this near to an edge
KEPT_TOGETHER = Message(
    "are never split between training and testing (", Settings({"dataset.group": "none"}), " turns it off)."
)


@dataclass(frozen=True)
class Subjects:
    """The columns, and parts of ids, that were found to name subjects."""

    columns: list[str]  # whose groups are joined, the widest first
    id_columns: list[str]  # those that name subjects or their parts, and so are no features

    @property
    def column(self) -> str | None:
        """The widest of them, which a model remembers for its new cases."""
        return next(iter(self.columns), None)

    def groups(self, raw: RawTable, ids: Sequence[str]) -> np.ndarray | None:
        """Return each case's group, or None if there are no subjects."""
        written = (raw.text(str(column_or_part(raw, name))) for name in self.columns)
        return merge_groups(*(group_names(list(names), ids) for names in written)) if self.columns else None


def column_or_part(raw: RawTable, name: object) -> str | None:
    """Return the column of this name, or else add the part of this name to the table. None if it has neither."""
    if name is None or raw.find(name):
        return raw.find(name)
    whole = raw.find(whole_of(str(name)))
    if whole is None:
        return None
    raw.derived[str(name)] = np.array(part_named(str(name), list(raw.text(whole))), dtype=object)
    return str(name)


def group_names(written: Sequence[str], ids: Sequence[str]) -> np.ndarray:
    """Return each example's group in one of its spellings. An example with no group is a group of its own."""
    keys = {group: group_key(group) for group in sorted(set(written), reverse=True)}
    spelling = {key: group.strip() for group, key in keys.items() if key not in GAPS}
    return np.array([spelling.get(keys[group], f"(alone) {name}") for group, name in zip(written, ids, strict=True)])


def group_key(name: str) -> str:
    """Return what all spellings of a subject's name share."""
    return re.sub(r"^0+(?=\d+$)", "", label_key(name))


class SubjectSearch:
    """Joins one grouping after another, and judges each by what it adds to the groups so far.

    `raw`, `features` and `labels` have a row for each case, and `copies` has a code that copies share.
    """

    def __init__(
        self, raw: RawTable, features: pd.DataFrame, labels: Sequence[str], copies: np.ndarray | None, options: Options
    ) -> None:
        self.raw, self.features, self.options = raw, features, options
        self.resemblance = Resemblance(features)
        self.kept = set(raw.present([*(options.keep or []), *(options.numeric or []), *(options.categorical or [])]))
        self.groups = np.arange(len(labels)) if copies is None else pd.factorize(copies)[0]
        self.n_originals = self.n_groups
        self.y = np.where(pd.Series(self.groups).duplicated(), -1, codes_of(labels))  # copies count once
        self.has_classes = reads_classes(labels, options)
        self.found: list[Grouping] = []

    @property
    def n_groups(self) -> int:
        """How many groups the copies and the groupings so far leave."""
        return self.groups.max() + 1

    def among(self, names: Sequence[str], ids: Sequence[str]) -> Subjects:
        """Look at the columns `names`, and at the parts of the ids in those and in the columns `ids`."""
        candidates = list(self._columns(names))
        if self.options.group is not None:
            return self._as_given(self.options.group, candidates)
        codes = [one.name for one in candidates if one.repeats and one.is_code]
        candidates += self._parts([name for name in (*ids, *codes, *filter(names_ids, names)) if name not in self.kept])
        # The surest come first, and of those the finest.
        candidates.sort(key=lambda one: (not one.is_named, not one.looks_like_ids, -one.n_groups, one.may_be_measured))
        doubts = {one: reason for one in candidates if (reason := self._join_or_doubt(one))}
        self._ask(doubts)
        # A column that only numbers or names what lies inside the subjects, such as their images, is an id too.
        inner = [one for one in candidates if one.is_feature and one.repeats and (one.counts_up or one.is_code)]
        inner = [one for one in inner if self.found and lies_within(one.codes, self.groups)]
        id_columns = [one.parent or one.name for one in (*self.found, *inner) if one.name not in self.kept]
        found = sorted(self.found, key=lambda one: (one.count_groups(self.y >= 0), bool(one.parent), one.n_groups))
        if found:
            same = " or ".join(map(self._described, found))
            self.raw.notes.append(f"Cases with the same {same} " + KEPT_TOGETHER)
        return Subjects([one.name for one in found], id_columns)

    def _as_given(self, group: object, candidates: list[Grouping]) -> Subjects:
        """Take the user's word. Other columns that plainly hold ids are still no features."""
        plain = [one for one in candidates if one.is_named or (one.is_code and one.is_arranged_as_subjects)]
        id_columns = [one.name for one in plain if one.name not in self.kept]
        column = column_or_part(self.raw, group)
        if column is None and group == "none":
            return Subjects([], id_columns)
        column = column or self.raw.column(group, "dataset.group")
        return Subjects([column], [column if column in self.raw.cells else whole_of(column), *id_columns])

    def _columns(self, names: Sequence[str]) -> Iterator[Grouping]:
        near_an_edge = {*names[:EDGE], *names[-EDGE:]}
        for name in names:
            cells = self.features[name] if name in self.features else self.raw.series(name)
            is_numeric = cells.dtype.kind == "f"
            stands_out = name in near_an_edge or names_ids(name) or (not is_numeric and cells.nunique() >= SEVERAL)
            if not stands_out or (is_numeric and (cells % 1 > 0).any()):  # numbers with fractions are measurements
                continue
            one = Grouping(name, cells, name in self.features, joins_tables=name in self.raw.subject_columns)
            if one.n_groups and (name not in self.kept or one.is_named):
                yield one

    def _parts(self, columns: Sequence[str]) -> Iterator[Grouping]:
        for column in dict.fromkeys(columns):
            for name, values in all_parts(column, list(self.raw.text(column))):
                if (part := Grouping(name, pd.Series(values, dtype=TEXT), False, parent=column)).n_groups:
                    yield part

    def _join_or_doubt(self, one: Grouping) -> str | None:
        """Join a grouping that shows subjects. Otherwise return why it may, or None."""
        if one.is_named:
            self._join(one)
            return None
        # A part such as cat in cat_01.png only repeats the label, and the sites have their own setting.
        sites = [codes_of(self.raw.text(name)) for name in self.raw.present([self.options.site])]
        classes = [self.y] if self.has_classes else []
        if any(known.max() > 0 and lies_within(known, one.codes) for known in (*classes, *sites)):
            return None
        is_first = self.n_groups == self.n_originals
        n_held = len(np.unique(self.groups[one.codes >= 0]))  # of the groups so far
        # Once there are groups, another grouping counts only if each of its own holds a few of them whole.
        holds_a_few = is_first or (lies_within(self.groups, one.codes) and n_held <= NESTED * one.n_groups)
        is_small = one.is_small if is_first else holds_a_few
        is_plausible = one.looks_like_ids or (is_small and not one.may_be_measured)
        # To widen the groups a little by mistake costs little, so it takes less evidence.
        widens_a_little = is_plausible and holds_a_few and not (is_first or one.may_be_measured)
        is_worth_a_test = one.repeats and (is_plausible or (holds_a_few and one.n_groups >= SEVERAL))
        is_alike = is_worth_a_test and self.resemblance.follows(one.codes, one.name, self.groups, widens_a_little)
        is_arranged = one.is_arranged_as_subjects and (is_first or (holds_a_few and one.is_code))
        if is_arranged or (is_alike and (widens_a_little or (is_plausible and one.n_groups >= SEVERAL))):
            self._join(one)
            return None
        if is_alike and holds_a_few and (one.n_groups >= SEVERAL or one.is_code or one.parent):
            return "are much alike"
        only_marks_copies = len(self.y) > self.n_originals and n_held <= 1.25 * one.n_groups
        return one.reason_to_ask(self.y) if is_first and not only_marks_copies else None

    def _join(self, one: Grouping) -> None:
        alone = one.n_groups + np.arange(len(one.codes))
        groups = pd.factorize(merge_groups(self.groups, np.where(one.codes < 0, alone, one.codes)))[0]
        if groups.max() < self.groups.max() or (one.is_named and not one.parent):
            self.groups = groups
            self.found.append(one)

    def _ask(self, doubts: dict[Grouping, str]) -> None:
        """Ask if the groupings together leave too few groups, or else about those that are in doubt."""
        n_groups, source = self.n_groups, self.raw.source
        dropped = self.raw.present(self.options.drop)
        doubts = {one: why for one, why in doubts.items() if one.name not in dropped and one.parent not in dropped}
        if n_groups < self.n_originals:  # only a feature that holds the groups so far is worth a question
            wider = [one for one in doubts if one.n_groups < n_groups and lies_within(self.groups, one.codes)]
            doubts = {one: doubts[one] for one in wider if one.is_feature}
        otherwise: Answers = {"If the rows are independent": {"group": "none"}}
        if len(self.found) > 1 and n_groups < min(ENOUGH, self.found[0].n_groups):
            names = [one.name for one in self.found]
            left = counted(n_groups, "group")
            cause = f"In {source}, {some(map(repr, names))} all seem to name subjects. Together they leave only {left}."
        elif doubts:
            names = [one.name for one, why in doubts.items() if why != WRITTEN_ONCE]
            causes = [f"Rows of {source} with the same {self._described(one)} {why}." for one, why in doubts.items()]
            cause = "\n".join(causes) + " If they are of one subject, a model could pass by recognising the subject."
            if len(names) == len(doubts) and all(one.is_feature for one in doubts):
                otherwise = {"If it is a feature of independent rows": {"keep": names}}
        else:
            return
        answers: Answers = {f"If {name!r} names the subjects": {"group": name} for name in names}
        self.options.ask(cause, answers | otherwise, names[0] if len(names) == 1 else None)

    def _described(self, one: Grouping) -> str:
        if one.parent is None:
            return repr(one.name) if self.raw.has_header else f"value in column {one.name}"
        row = int((one.codes >= 0).argmax())
        values = self.raw.text(str(column_or_part(self.raw, one.name)))
        return f"part of {one.parent!r} ({values[row]} in {self.raw.text(one.parent)[row]})"
