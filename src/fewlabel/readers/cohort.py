"""Reading labelled cases on which a saved model is scored."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option, Setting
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.picks import Picks
from fewlabel.data.schema import Schema
from fewlabel.outcomes.base import Outcome
from fewlabel.readers.as_options import settings_as_options
from fewlabel.readers.bags.array_bags import bag_keys
from fewlabel.readers.bags.found_bags import value_per_bag
from fewlabel.readers.bags.id_matching import remembered_ids
from fewlabel.readers.bags.label_table import Matched, match_labels
from fewlabel.readers.case_table import CaseTable
from fewlabel.readers.columns.subgroups import UNFAMILIAR, subgroups_in, subgroups_of
from fewlabel.readers.columns.subjects import KEPT_TOGETHER, column_or_part
from fewlabel.readers.images.scanning import ImageFiles, scan_images
from fewlabel.readers.labels import (
    LABEL_NAMES,
    check_unit,
    encode_for_model,
    expected_columns,
    options_for_model,
    read_labels,
)
from fewlabel.readers.new_cases import Cases, NewData, check_instances, read_cases, read_new_data
from fewlabel.readers.number_labels import ANY_LABEL
from fewlabel.readers.options import Options
from fewlabel.readers.per_case import aligned, is_keyed_by_name, setting_of, with_values
from fewlabel.readers.pick_columns import sheet_of
from fewlabel.readers.tables.raw import RawTable, cell_text, name_key
from fewlabel.readers.tables.sources import is_table, read_side_table, table_source


@dataclass(frozen=True)
class Cohort:
    """New cases with labels, on which a model is scored."""

    cases: Cases  # those with a label that the model knows
    y: np.ndarray  # as the model's outcome encodes them
    notes: list[str]  # how the labels were read, and what was left out; `cases.notes` are about the features
    picks: Picks | None = None  # where its table marks any

    def take(self, positions: np.ndarray, notes: list[str]) -> "Cohort":
        """Return some of the cases, with these notes in place of the present ones."""
        return Cohort(self.cases.take(positions), self.y[positions], notes, self.picks and self.picks.take(positions))


def read_cohort(
    data: Any,
    schema: Schema,
    outcome: Outcome,
    *,
    labels: Any = None,
    label: object = None,
    event: object = None,
    follow_up: object = None,
    positive: object = None,
    group: object = None,
    site: object = None,
    accept: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    clinical: Any = None,
    by: str | Collection[str] | None = None,
) -> Cohort:
    """Read `data` as `read_cases` does, with their labels.

    `labels` is a table of ids and labels, or a label for each case. `label`, `event`, `follow_up`, `group` and
    `site` name columns of that table or of `data`, by default those of the training data. All but the first may hold a
    value for each case. `positive` are the values of `event` that mean that it was seen.
    A model's clinical columns are read from `clinical`, or else from the table of labels. `by` names columns of
    either table, in whose subgroups the model is also scored.
    """
    by = [name for name in ([by] if isinstance(by, str) else by or []) if name != UNFAMILIAR]  # which is always scored
    if isinstance(data, Dataset):
        if any(given is not None for given in (labels, label, event, follow_up, positive, group, site, clinical)):
            raise InputError(
                "A Dataset has its own labels, groups, sites and clinical columns. Give them to its reader."
            )
        return _of_dataset(data, schema, outcome, accept, by)
    accept = [accept] if isinstance(accept, str) else accept
    options = replace(options_for_model(outcome, schema.missing), label=label, group=group, site=site)
    options = replace(
        options, event=event, follow_up=follow_up, positive=positive, label_is_numeric=ANY_LABEL in accept
    )
    is_as_in_training = event is None or (isinstance(event, str) and name_key(event) == name_key(schema.event))
    if is_as_in_training and is_table(labels):
        events = (schema.event_values or None) if positive is None else positive
        options = replace(options, event=schema.event, positive=events)
        if label is None and follow_up is None:
            options = replace(options, follow_up=schema.follow_up)
    if not is_table(labels):
        if label is not None:
            raise InputError(
                "Leave out ", Option("label"), ", which names a column: the labels are given, and are no table."
            )
        labels, options = None, replace(options, label=labels)
    clinical = labels if clinical is None and schema.clinical else clinical
    new = read_new_data(data, schema, accept, decimal, sheet, clinical)
    with settings_as_options(), options.questions:
        own = new.table([name for name in (group, site, *by) if isinstance(name, str)])
        table = CaseTable(replace(own, notes=[], derived=dict(own.derived)))
        options = with_values(table.raw, options, _given_values(data, new, options))
        if labels is not None:
            matched = _in_label_table(labels, new, schema, options, sheet)
            table = matched.table.with_columns_of(table)
        else:
            matched = Matched(_own_labels(new, table.raw, schema, options), table)
        cases = _with_groups_and_sites(new, table, schema, options)
        columns = table.raw.columns(by, "by")
        subgroups = {name: subgroups_of(table.raw.series(name), name, schema.missing) for name in columns}
        cases = replace(cases, subgroups=subgroups)
    picks = matched.sheet.picks_of(cases.ids) if matched.sheet else None
    if picks is None and new.raw and new.rows is None:
        picks = sheet_of(new.raw, cases.ids, "").picks_of(cases.ids)
    notes = [note for note in table.raw.notes if not note.endswith(KEPT_TOGETHER)]  # a cohort has no folds
    texts = matched.labels
    if schema.joins_slides:
        cases, slides = cases.by_patient()
        texts = value_per_bag("the cohort", dict(zip(cases.ids, slides, strict=True)), "labels", texts)
        picks = picks and picks.take(np.array([own[(picks.kinds[own] != "").argmax()] for own in slides]))
    return _labelled_part(cases, texts, outcome, notes, picks, accept)


def _of_dataset(dataset: Dataset, schema: Schema, outcome: Outcome, accept: Collection[str], by: list[str]) -> Cohort:
    """Read a dataset's columns and labels again as the model's were read, since its reader knew no model."""
    examples = dataset.examples
    if examples.kind != schema.kind:
        raise InputError(f"This model was trained on {schema.kind}, and {dataset.name} holds {examples.kind}.")
    if isinstance(examples, Table):
        cases = read_cases(examples.frame, schema, accept)
    elif isinstance(examples.source, ImageFiles):
        paths = {name: examples.source.paths[at] for name, at in zip(dataset.ids, examples.positions, strict=True)}
        cases = Cases(scan_images(Path(dataset.name), paths, schema.image_size, schema)[0], dataset.ids)
    else:
        check_instances(examples, schema)
        held = [] if examples.clinical is None else list(examples.clinical.frame)
        for theirs, ours in ((examples.feature_names, schema.columns), (held, schema.clinical)):
            if theirs is not None and ours and list(theirs) != list(ours):
                raise InputError(f"The model has the columns {some(ours)}, and {dataset.name} has: {some(theirs)}.")
        cases = Cases(examples if schema.clinical else replace(examples, clinical=None), dataset.ids)
    cases = replace(cases, ids=dataset.ids, groups=dataset.subjects, sites=dataset.sites)
    cases = replace(cases, has_own_ids=dataset.kind != "images")
    for column, values in (subgroups_in(dataset, name) for name in by):
        cases.subgroups[column] = np.full(len(dataset.ids), "", dtype=values.dtype)
        cases.subgroups[column][dataset.labelled] = values
    options = replace(options_for_model(outcome, schema.missing), label_is_numeric=True)  # its reader has asked
    labels = _spelled(pd.Series(dataset.outcome.texts(dataset.y)), options)
    return _labelled_part(cases, labels, outcome, [], dataset.picks, accept)


def _given_values(data: Any, new: NewData, options: Options) -> dict[str, pd.Series]:
    """Return what is given in Python, in the order of the cases, by a DataFrame's index, or by the cases' ids."""
    ids = pd.Index(list(new.cases.ids))
    keys = data.index if isinstance(data, pd.DataFrame) and new.found is None else bag_keys(data)
    if keys is not None and len(keys) != len(ids):
        keys = None
    is_folder = new.raw is None and (new.cases.has_own_ids or bool(new.names)) and isinstance(data, str | PathLike)
    values = {}
    for role, one in options.per_case().items():
        setting = setting_of(role)
        if is_keyed_by_name(one) and (keys is None or not keys.isin(list(one.keys())).any()):
            values[role] = aligned(pd.Series(one).rename(index=cell_text), setting, len(ids), ids)
        elif is_folder:
            advice = Message("Give ", Setting(f"dataset.{setting}"), " as a dict from their ids.")
            raise InputError("These bags have no order. ", advice)
        else:
            values[role] = aligned(one, setting, len(ids), keys)
    return values


def _spelled(labels: pd.Series, options: Options) -> list[str]:
    """Return labels that come from no table as the model spells them."""
    raw = RawTable("the cases", pd.DataFrame(index=labels.index))
    return read_labels(raw, str(with_values(raw, options, {"label": labels}).label), options)


def _own_labels(new: NewData, table: RawTable, schema: Schema, options: Options) -> list[str]:
    """Return the labels that were given in Python, or that the cases' own file holds."""
    if options.label in table.derived:
        return read_labels(table, str(options.label), options)
    if new.raw is not None:
        raw = replace(new.raw, notes=table.notes)
        labels = read_labels(raw, _label_column(raw, schema, options), options)
        return labels if new.rows is None else value_per_bag(raw.source, new.rows, "labels", labels)
    if options.label is None and new.found and any(new.found.labels):
        return _spelled(pd.Series(new.found.labels), options)
    raise InputError("These cases come with no labels. Give a table of their ids and labels as ", Option("labels"), ".")


def _in_label_table(labels: Any, new: NewData, schema: Schema, options: Options, sheet: str | None) -> Matched:
    ids, names = list(new.cases.ids), expected_columns(options.label or schema.label)
    table = read_side_table(table_source(labels, "dataset.labels"), names, "labels", None if new.raw else sheet)
    options = replace(options, id=remembered_ids(table, schema.id, ids), label=_label_column(table, schema, options))
    return match_labels(table, ids, options, schema.kind if new.raw is None else "cases")


def _with_groups_and_sites(new: NewData, table: CaseTable, schema: Schema, options: Options) -> Cases:
    """Return the cases with their subjects and sites: by the options, or else by the columns of the training data."""
    raw, group = table.raw, options.group
    if group is None:
        group = column_or_part(raw, schema.group)
    if group is None and table.listed is not None:  # the table of labels may show subjects all the same
        no_features, no_labels = pd.DataFrame(index=raw.cells.index), [""] * len(raw.cells)
        group = table.find_subjects([], no_features, no_labels, options, None).column
    elif group not in (None, "none"):
        group = column_or_part(raw, group) or raw.column(group, "dataset.group")
    cases = new.with_groups_and_sites(raw, group, table.site_column(options) or schema.site, schema.missing)
    if group is None:  # a table of clinical columns may have given them
        return replace(cases, groups=new.cases.groups)
    return replace(cases, groups=None) if group == "none" else cases


def _label_column(raw: RawTable, schema: Schema, options: Options) -> str:
    if options.label is not None:
        return raw.column(options.label, "dataset.label")
    if column := raw.find(schema.label, *LABEL_NAMES):
        return column
    raise InputError(
        f"{raw.source} has no column {schema.label or 'label'!r}. ",
        Message("Name its column of labels with ", Option("label"), ", or give a table of ids and labels as "),
        Message(Option("labels"), f". Its columns are: {some(raw.cells.columns, 30)}."),
    )


def _labelled_part(
    cases: Cases, labels: list[str], outcome: Outcome, notes: list[str], picks: Picks | None, accept: Collection[str]
) -> Cohort:
    _, y, kept, left_out = encode_for_model(labels, outcome)
    if ANY_LABEL not in accept:
        check_unit(y, outcome, Option("accept", [*accept, ANY_LABEL]))
    return Cohort(cases.take(kept), y, [*notes, *left_out], picks and picks.take(kept))
