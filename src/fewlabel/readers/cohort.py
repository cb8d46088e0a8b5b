"""Reading labelled cases on which a saved model is scored."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError, Question
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.picks import Picks
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.array_bags import bag_keys
from fewlabel.readers.bags.given_labels import SETTINGS, GivenLabels, Matches
from fewlabel.readers.bags.id_matching import remembered_ids
from fewlabel.readers.bags.label_table import match_labels
from fewlabel.readers.columns import roles
from fewlabel.readers.columns.sites import site_column, site_names
from fewlabel.readers.columns.subjects import remembered_subjects
from fewlabel.readers.new_cases import Cases, NewData, check_instances, read_cases, read_new_data
from fewlabel.readers.options import Options
from fewlabel.readers.per_case import aligned
from fewlabel.readers.pick_columns import sheet_of
from fewlabel.readers.tables.raw import RawTable, cell_text
from fewlabel.readers.tables.sources import is_table, read_side_table, table_source


@dataclass(frozen=True)
class Cohort:
    cases: Cases  # those with a label that the model knows
    y: np.ndarray  # positions in the model's classes
    notes: list[str]  # how the labels were read, and what was left out; `cases.notes` are about the features
    picks: Picks | None = None  # where its table marks any

    def take(self, positions: np.ndarray, notes: list[str]) -> "Cohort":
        return Cohort(self.cases.take(positions), self.y[positions], notes, self.picks and self.picks.take(positions))


def read_cohort(
    data: Any,
    schema: Schema,
    classes: Sequence[str],
    *,
    labels: Any = None,
    label: object = None,
    group: object = None,
    site: object = None,
    accept: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    clinical: Any = None,
) -> Cohort:
    """Read `data` as `read_cases` does, with their labels.

    `labels` is a table of ids and labels, or a label for each case. `label`, `group` and `site` name columns of that
    table or of `data`, by default those of the training data. `group` and `site` may also hold a value for each case.
    A model's clinical columns are read from `clinical`, or else from the table of labels.
    """
    if isinstance(data, Dataset):
        if any(given is not None for given in (labels, label, group, site, clinical)):
            raise InputError(
                "A Dataset has its own labels, groups, sites and clinical columns. Give them to its reader."
            )
        return _of_dataset(data, schema, list(classes), accept)
    options = Options(
        label=label, group=group, site=site, classes=list(classes), missing=schema.missing, for_model=True
    )
    if not is_table(labels):
        if label is not None:
            raise InputError("Leave out --label, which names a column: the labels are given, and are no table.")
        labels, options = None, replace(options, label=labels)
    clinical = labels if clinical is None and schema.clinical else clinical
    new = read_new_data(data, schema, accept, decimal, sheet, clinical)
    with _in_terms_of_options():
        table = None
        if labels is not None:
            names = roles.expected(label or schema.label)
            table = read_side_table(table_source(labels, "--labels"), names, "labels", None if new.raw else sheet)
        said = [_in_values(data, new, options), *_in_tables(new, table, schema, options)]
    written, groups, sites = (
        next(filter(None, (getattr(one, what) for one in said)), None) for what in ("labels", "groups", "sites")
    )
    written = written or (new.found and any(new.found.labels) and _own_labels(new, options)) or None
    if written is None:
        raise InputError("These cases come with no labels. Give a table of their ids and labels as --labels.")
    cases = new.cases if groups is None else new.with_groups(groups)
    cases = replace(cases, groups=None) if isinstance(group, str) and group == "none" else cases
    cases = cases if sites is None else replace(cases, sites=np.array(sites))
    sheets = [*(one.sheet for one in said), new.raw and new.rows is None and sheet_of(new.raw, cases.ids, "")]
    picks = next((sheet.picks_of(cases.ids) for sheet in sheets if sheet and sheet.picks), None)
    return _known_part(cases, written, list(classes), [note for one in said for note in one.notes], picks)


def _of_dataset(dataset: Dataset, schema: Schema, classes: list[str], accept: Collection[str]) -> Cohort:
    """Its columns were read on their own terms, so they are read again by the model's."""
    examples = dataset.examples
    if examples.kind != schema.kind:
        raise InputError(f"This model was trained on {schema.kind}, and {dataset.name} holds {examples.kind}.")
    if isinstance(examples, Table):
        cases = read_cases(examples.frame, schema, accept)
    else:
        check_instances(examples, schema)
        held = [] if examples.clinical is None else list(examples.clinical.frame)
        for theirs, ours in ((examples.feature_names, schema.columns), (held, schema.clinical)):
            if theirs is not None and ours and list(theirs) != list(ours):
                raise InputError(f"The model has the columns {some(ours)}, and {dataset.name} has: {some(theirs)}.")
        cases = Cases(examples if schema.clinical else replace(examples, clinical=None), dataset.ids)
    cases = replace(cases, ids=dataset.ids, groups=dataset.groups, sites=dataset.sites, has_own_ids=True)
    written = pd.Series(np.array([*dataset.classes, ""])[dataset.y])
    options = Options(classes=classes, missing=schema.missing, for_model=True)
    return _known_part(
        cases, _by_position({"label": written}, len(written), options).labels or [], classes, [], dataset.picks
    )


def _in_values(data: Any, new: NewData, options: Options) -> Matches:
    """Return what is given in Python, in the order of the cases, by a DataFrame's index, or by the cases' ids."""
    ids, values = list(new.cases.ids), {}
    keys = data.index if isinstance(data, pd.DataFrame) and new.found is None else bag_keys(data)
    keys = keys if keys is not None and len(keys) == len(ids) else None
    is_folder = new.raw is None and new.cases.has_own_ids and isinstance(data, str | PathLike)
    for role, one in options.per_case().items():
        has_names = isinstance(one, Mapping) or (isinstance(one, pd.Series) and one.index.dtype.kind not in "iu")
        if is_folder and not has_names:
            raise InputError(f"These bags have no order. Give dataset.{SETTINGS[role]} as a dict from their ids.")
        by_id = has_names and (keys is None or not keys.isin(list(one.keys())).any())
        one = pd.Series(one).rename(index=cell_text) if by_id else one
        values[role] = aligned(one, SETTINGS[role], len(ids), pd.Index(ids) if by_id else keys)
    return _by_position(values, len(ids), options)


def _own_labels(new: NewData, options: Options) -> list[str] | None:
    """Return the labels of a file of bags that has no columns."""
    assert new.found is not None
    return _by_position({"label": pd.Series(new.found.labels)}, len(new.found.ids), options).labels


def _by_position(values: dict[str, pd.Series], n_cases: int, options: Options) -> Matches:
    places = list(map(str, range(n_cases)))  # the ids of new cases may repeat
    return GivenLabels([], {role: one.set_axis(places) for role, one in values.items()}, options).match(places)


def _in_tables(new: NewData, table: RawTable | None, schema: Schema, options: Options) -> Iterator[Matches]:
    """Yield what the table of labels says, and then what the table of the cases does."""
    given = options.per_case()
    options = options.without(given)
    if table is not None:
        here = {role for role in ("group", "site") if new.raw and new.raw.has(getattr(options, role))}
        yield _in_label_table(table, list(new.cases.ids), schema, options.without(here), new.raw is not None)
        options = options.without({"label", "group", "site"} - here)
    if new.raw is not None:
        yield _in_own_table(new, new.raw, schema, options, needs_labels=table is None and "label" not in given)
    elif named := [role for role in ("label", "group", "site") if getattr(options, role) not in (None, "none")]:
        raise InputError(f"dataset.{named[0]} names a column, and there is no table. Give it as dataset.labels.")


def _in_label_table(table: RawTable, ids: list[str], schema: Schema, options: Options, are_rows: bool) -> Matches:
    options = replace(
        options,
        id=remembered_ids(table, schema.id, ids),
        label=_label_column(table, schema, options),
        group=remembered_subjects(table, schema.group) if options.group is None else options.group,
        site=table.find(filter(None, [schema.site])) if options.site is None else options.site,
    )
    matched = match_labels(table, ids, options, "cases" if are_rows else "bags")
    notes = [note for note in table.notes if "each fold" not in note]  # a cohort has no folds
    return Matches(matched.labels, matched.groups, matched.sites, notes, sheet=matched.sheet)


def _in_own_table(new: NewData, raw: RawTable, schema: Schema, options: Options, needs_labels: bool) -> Matches:
    raw = replace(raw, notes=[])
    label_at = _label_column(raw, schema, options) if needs_labels else None
    group_at = None if options.group in (None, "none") else raw.column(options.group, "dataset.group")
    site_at = site_column(raw, options, label_at)
    return Matches(
        new.each("labels", roles.read_labels(raw, label_at, options)) if label_at else None,
        new.each("groups", raw.text(group_at)) if group_at else None,
        new.each("sites", site_names(raw.text(site_at), schema.missing)) if site_at else None,
        raw.notes,
    )


def _label_column(raw: RawTable, schema: Schema, options: Options) -> str:
    if options.label is not None:
        return raw.column(options.label, "dataset.label")
    if column := raw.find(filter(None, [schema.label, *roles.LABEL_NAMES])):
        return column
    raise InputError(
        f"{raw.source} has no column {schema.label or 'label'!r}. Name its column of labels with dataset.label, or "
        f"give a table of ids and labels as dataset.labels. Its columns are: {some(raw.cells.columns, 30)}."
    )


def _known_part(cases: Cases, labels: list[str], classes: list[str], notes: list[str], picks: Picks | None) -> Cohort:
    y = pd.Index(classes).get_indexer(pd.Index(labels))
    unknown = Counter(label for label, code in zip(labels, y, strict=True) if label and code < 0)
    listing = some(f"{label!r} ({count})" for label, count in unknown.most_common())
    if not (y >= 0).any():
        found = f"Their labels are: {listing}." if unknown else "All their labels are blank."
        raise InputError(
            f"None of the {len(y)} cases has a label that the model knows, so it cannot be scored. {found} "
            f"The model's classes are: {some(map(repr, classes), 20)}."
        )
    if n_blank := labels.count(""):
        notes.append(f"Left out {n_blank} cases with no label.")
    if unknown:
        notes.append(f"Left out {unknown.total()} cases of classes that the model does not know: {listing}.")
    return Cohort(cases, y, notes, picks).take(np.flatnonzero(y >= 0), notes)


@contextmanager
def _in_terms_of_options() -> Iterator[None]:
    """The training readers name settings, where a cohort is read with a command's options."""
    try:
        yield
    except InputError as error:
        message = str(error.with_options() if isinstance(error, Question) else error)
        raise InputError(re.sub(r"(?<![\w/])dataset\.(labels?|group|site)\b", r"--\1", message)) from None
