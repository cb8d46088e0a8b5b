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
from fewlabel.data.examples import Table
from fewlabel.data.grouping import merge_groups
from fewlabel.data.site_effect import with_site_notes
from fewlabel.dependence.id_parts import fill_in_groups
from fewlabel.readers.bags.found_bags import value_per_bag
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
    taken: Collection[str | None] = ()  # the others that have a role, and so can name no subjects
    listed: np.ndarray | None = None  # marks the cases that a separate source of labels lists

    @classmethod
    def of_names(cls, ids: Sequence[str], noun: str = "bags") -> Self:
        """Return the table of bags about which nothing is known but their ids."""
        return cls(RawTable(f"the {noun}", pd.DataFrame({BAG_NAME: ids}, dtype=TEXT)), BAG_NAME)

    def with_columns_of(self, other: "CaseTable") -> "CaseTable":
        """Add the columns of another table of the same cases, except those that this has too."""
        ours, theirs = self.raw, other.raw
        more = theirs.cells[[name for name in theirs.cells if not ours.find(name)]].set_axis(ours.cells.index)
        raw = replace(
            ours,
            source=" with ".join(one.source for one in (ours, theirs) if set(one.cells) - {BAG_NAME}) or ours.source,
            cells=pd.concat([ours.cells, more], axis=1),
            derived=theirs.derived | ours.derived,
            notes=ours.notes + theirs.notes,
            subject_columns=ours.subject_columns | theirs.subject_columns,
        )
        taken = [*self.taken, other.id, *other.taken]
        listed = self.listed if other.listed is None else other.listed
        return CaseTable(raw, self.id, self.label or other.label, taken, listed)

    def take(self, positions: np.ndarray) -> Self:
        """Return the table of some of the cases."""
        listed = None if self.listed is None else self.listed[positions]
        return replace(self, raw=self.raw.take(positions), listed=listed)

    def site_column(self, options: Options) -> str | None:
        """Return the column that the options name as the sites, if they name one."""
        column = None if options.site is None else self.raw.column(options.site, "dataset.site")
        if column is not None and column == self.label:
            raise InputError(
                Setting("dataset.site"), f" names the labels' column, {column!r}. Give that of hospitals or batches."
            )
        return column

    def survival_columns(self, options: Options) -> dict[str, str]:
        """Return the columns of events and of censored times, by role, where the options name them."""
        given = {role: getattr(options, role) for role in ("event", "follow_up")}
        return {role: self.raw.column(name, f"dataset.{role}") for role, name in given.items() if name is not None}

    def free_columns(self, options: Options) -> list[str]:
        """Return the columns that have no role yet."""
        taken = {self.id, self.label, *self.taken, self.site_column(options), order_column(self.raw, options)}
        taken.update(self.survival_columns(options).values())
        return [name for name in self.raw.cells if name not in taken]

    def find_subjects(
        self, ids: list[str], features: pd.DataFrame, labels: Sequence[str], options: Options, copies: np.ndarray | None
    ) -> Subjects:
        """Find the columns and parts of ids that name subjects. `ids` are more columns of ids, beside `self.id`."""
        search = SubjectSearch(self.raw, features, labels, copies, options)
        return search.among(self.free_columns(options), [*filter(None, [self.id]), *ids])

    def complete(
        self,
        dataset: Dataset,
        subjects: Subjects,
        features: pd.DataFrame,
        copies: np.ndarray | None,
        options: Options,
        in_order: bool = True,
    ) -> Dataset:
        """Give the dataset its groups, its sites and its order in time, and the notes on how it was read.

        `in_order` says whether the order of the cases may be that of time, which is not so for files in a folder.
        """
        raw, site = self.raw, self.site_column(options)
        groups = subjects.groups(raw, list(dataset.ids))
        if self.listed is not None and (subjects.column or options.group is None):
            groups = self._with_unlisted(groups, subjects.column, list(dataset.ids))
        if copies is not None:
            groups = self._with_copies(dataset.ids if groups is None else groups, copies, dataset)
        reading = replace(
            dataset.reading,
            label=raw.own(self.label),
            event=raw.own(self.survival_columns(options).get("event")),
            follow_up=raw.own(self.survival_columns(options).get("follow_up")),
            event_values=options.event_values,
            group=raw.own(subjects.column),
            site=raw.own(site),
            missing=list(map(str, options.missing or [])),
        )
        sites = site_names(raw.text(site), options.missing) if site else None
        dataset = replace(dataset, groups=groups, sites=sites, reading=reading, notes=(*raw.notes, *dataset.notes))
        dataset = replace(dataset, other_columns=self._other_columns(dataset))
        times = [*self.free_columns(options), *filter(None, [self.id])]
        return with_order(with_site_notes(dataset), raw, times, features, options, in_order)

    def _other_columns(self, dataset: Dataset) -> pd.DataFrame:
        examples, cells = dataset.examples, self.raw.cells
        held = [*examples.frame.select_dtypes("number"), *examples.texts] if isinstance(examples, Table) else []
        return cells.loc[:, ~cells.columns.isin(held)].set_axis(dataset.ids)

    def _with_copies(self, groups: np.ndarray, copies: np.ndarray, dataset: Dataset) -> np.ndarray:
        ids, known = dataset.ids, dataset.labelled
        n_labels = pd.Series(dataset.y[known]).groupby(copies[known]).nunique()
        if dataset.content != "table" and len(torn := n_labels.index[n_labels > 1]):
            self.raw.notes.append(
                f"Some copies have different labels, so check them: {some(ids[copies == torn[0]], 3)}."
            )
        merged = merge_groups(groups, copies)
        if (moved := merged != groups).any():
            together = some(ids[copies == copies[moved.argmax()]], 3)
            self.raw.notes.append(f"Cases that are copies of each other, such as {together}, " + KEPT_TOGETHER)
        return merged

    def _with_unlisted(self, groups: np.ndarray | None, column: str | None, ids: list[str]) -> np.ndarray | None:
        """Keep P1-b, whose subject no table gives, with P1-a. With no column of subjects, each listed case is one."""
        written = list(self.raw.text(column) if column else np.where(np.asarray(self.listed), ids, ""))
        shown = fill_in_groups(ids, written)
        if column and (n_unknown := shown.count("")):
            self.raw.notes.append(f"{n_unknown} cases have no known {column}. A row with a blank label can give it.")
        if shown == written:
            return groups
        pairs = [f"{name} with {group}" for name, group, was in zip(ids, shown, written, strict=True) if group != was]
        self.raw.notes.append(f"Cases whose names show one subject, such as {some(pairs, 3)}, " + KEPT_TOGETHER)
        by_name = group_names(shown, ids)
        return by_name if groups is None else merge_groups(by_name, groups)


def by_case(raw: RawTable, rows: Mapping[str, np.ndarray], checked: Sequence[object]) -> RawTable:
    """Return each case's first row, or an empty one. Its rows must agree on the subject and in `checked` columns."""
    first = np.array([inside[0] if len(inside) else -1 for inside in rows.values()])
    row_numbers = np.append(raw.cells.index, 0)[first]  # here and below, -1 takes the appended filler
    cells = raw.cells.reset_index(drop=True).reindex(first).set_axis(row_numbers)
    if (first < 0).any():
        cells = cells.fillna({name: "" for name, dtype in cells.dtypes.items() if dtype == TEXT})
    derived = {name: np.append(text, "")[first] for name, text in raw.derived.items()}
    for name in {*raw.present(checked), *filter(names_subject_ids, raw.cells)}:
        values = value_per_bag(raw.source, rows, f"values of {name}", list(site_names(raw.text(name), None)))
        derived[name] = np.array(values, dtype=object)
    return replace(raw, cells=cells, derived=derived)
