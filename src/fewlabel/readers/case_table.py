"""What is known of each case beside its features and label, and the groups and sites that follow from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some
from fewlabel.data.column_names import names_subject_ids
from fewlabel.data.dataset import Dataset
from fewlabel.data.grouping import merge_groups
from fewlabel.data.site_effect import with_site_notes
from fewlabel.dependence.id_parts import completed
from fewlabel.readers.bags.found_bags import one_each
from fewlabel.readers.columns.order import order_column, with_order
from fewlabel.readers.columns.sites import site_names
from fewlabel.readers.columns.subjects import KEPT_TOGETHER, Subjects, SubjectSearch, group_names
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import TEXT, RawTable

BAG_NAME = "bag name"  # the column that holds the ids of bags that come from no table


@dataclass(frozen=True)
class CaseTable:
    """A row for each case, with the columns of all its tables and the values that were given in Python."""

    raw: RawTable
    id: str | None = None  # this and the next two are columns of `raw`
    label: str | None = None
    taken: Collection[str] = ()  # the others that have a role, and so can name no subjects
    listed: np.ndarray | None = None  # marks the cases that a separate source of labels lists

    @classmethod
    def of_names(cls, ids: Sequence[str]) -> Self:
        return cls(RawTable("the bags", pd.DataFrame({BAG_NAME: ids}, dtype=TEXT)), BAG_NAME)

    def beside(self, other: "CaseTable") -> "CaseTable":
        """Add the columns of another table of the same cases, but for those that this has too."""
        ours, theirs = self.raw, other.raw
        more = theirs.cells[[name for name in theirs.cells if not ours.has(name)]].set_axis(ours.cells.index)
        source = " with ".join(raw.source for raw in (ours, theirs) if set(raw.cells) - {BAG_NAME}) or ours.source
        cells, derived = pd.concat([ours.cells, more], axis=1), theirs.derived | ours.derived
        taken = [*self.taken, *filter(None, [other.id]), *other.taken]
        listed = self.listed if other.listed is None else other.listed
        raw = replace(ours, source=source, cells=cells, derived=derived, notes=ours.notes + theirs.notes)
        raw.subject_columns = ours.subject_columns | theirs.subject_columns
        return CaseTable(raw, self.id, self.label or other.label, taken, listed)

    def take(self, positions: np.ndarray) -> Self:
        return replace(
            self, raw=self.raw.take(positions), listed=None if self.listed is None else self.listed[positions]
        )

    def site_column(self, options: Options) -> str | None:
        column = None if options.site is None else self.raw.column(options.site, "dataset.site")
        if column is not None and column == self.label:
            raise InputError(
                Setting("dataset.site"), f" names the labels' column, {column!r}. Give that of hospitals or batches."
            )
        return column

    def sites(self, options: Options) -> np.ndarray | None:
        column = self.site_column(options)
        return None if column is None else site_names(self.raw.text(column), options.missing)

    def free_columns(self, options: Options) -> list[str]:
        """Return the columns that have no role yet."""
        taken = {self.id, self.label, *self.taken, self.site_column(options), order_column(self.raw, options)}
        return [name for name in self.raw.cells if name not in taken]

    def subjects(
        self, ids: list[str], features: pd.DataFrame, labels: Sequence[str], options: Options, copies: np.ndarray | None
    ) -> Subjects:
        """`ids` are the columns that hold ids, beside the one that names the cases."""
        search = SubjectSearch(self.raw, features, labels, copies, options)
        return search.among(self.free_columns(options), [*filter(None, [self.id]), *ids])

    def onto(
        self,
        dataset: Dataset,
        subjects: Subjects,
        features: pd.DataFrame,
        copies: np.ndarray | None,
        options: Options,
        in_order: bool = True,
    ) -> Dataset:
        """Give the dataset its groups, its sites and its order in time, and the notes on how it was read."""
        ids, raw = list(dataset.ids), self.raw
        groups = subjects.groups(raw, ids)
        if self.listed is not None and (subjects.column or options.group is None):
            groups = self._with_unlisted(groups, subjects.column, ids)
        if copies is not None:
            before = dataset.ids if groups is None else groups
            groups = merge_groups(before, copies)
            if (groups != before).any():
                together = some(dataset.ids[copies == copies[(groups != before).argmax()]], 3)
                raw.notes.append(f"Examples that are copies of each other, such as {together}, " + KEPT_TOGETHER)
        roles = {"group": subjects.column, "site": self.site_column(options), "label": self.label}
        names = {role: raw.own(column) for role, column in roles.items()}
        reading = replace(dataset.reading, **names, missing=list(map(str, options.missing or [])))  # type: ignore[arg-type]
        notes = (*raw.notes, *dataset.notes)
        dataset = with_site_notes(
            replace(dataset, groups=groups, sites=self.sites(options), reading=reading, notes=notes)
        )
        times = [*self.free_columns(options), *filter(None, [self.id])]
        return with_order(dataset, raw, times, features, options, in_order)

    def _with_unlisted(self, groups: np.ndarray | None, column: str | None, ids: list[str]) -> np.ndarray | None:
        """Keep P1-b, whose subject no table gives, with P1-a. With no column of subjects, each listed case is one."""
        written = list(self.raw.text(column) if column else np.where(np.asarray(self.listed), ids, ""))
        shown = completed(ids, written)
        if column and (n_unknown := shown.count("")):
            self.raw.notes.append(f"{n_unknown} cases have no known {column}. A row with a blank label can give it.")
        if shown == written:
            return groups
        pairs = [f"{name} with {group}" for name, group, was in zip(ids, shown, written, strict=True) if group != was]
        self.raw.notes.append(f"Cases whose names show one subject, such as {some(pairs, 3)}, " + KEPT_TOGETHER)
        return merge_groups(group_names(shown, ids), *([] if groups is None else [groups]))


def by_case(raw: RawTable, rows: Mapping[str, np.ndarray], checked: Sequence[object]) -> RawTable:
    """Return each case's first row, or an empty one. Its rows must agree on the subject and in `checked` columns."""
    first = np.array([inside[0] if len(inside) else -1 for inside in rows.values()])
    cells = raw.cells.reset_index(drop=True).reindex(first).set_axis(np.append(raw.cells.index, 0)[first])
    if (first < 0).any():
        cells = cells.fillna({name: "" for name, dtype in cells.dtypes.items() if dtype == TEXT})
    derived = {name: np.append(text, "")[first] for name, text in raw.derived.items()}
    for name in {*raw.present(checked), *filter(names_subject_ids, raw.cells)}:
        values = one_each(raw.source, rows, f"values of {name}", list(site_names(raw.text(name), None)))
        derived[name] = np.array(values, dtype=object)
    return replace(raw, cells=cells, derived=derived)
