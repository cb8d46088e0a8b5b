"""`dataset=table`: a user's file with a row for each case."""

from dataclasses import replace

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.data.classes import code_labels
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.grouping import joined
from fewlabel.readers.bags.label_table import Matched, match_labels
from fewlabel.readers.columns import non_features, roles
from fewlabel.readers.columns.features import Features, read_features
from fewlabel.readers.columns.giveaways import check_for_giveaways
from fewlabel.readers.columns.resemblance import copied_rows
from fewlabel.readers.columns.subjects import find_subjects, group_names
from fewlabel.readers.options import Names, Options
from fewlabel.readers.tables.raw import RawTable
from fewlabel.readers.tables.table_files import existing, read_raw, stem


def load_table(
    path: str | None,
    label: object = None,
    name: str | None = None,
    id: object = None,
    group: object = None,
    positive: object = None,
    classes: Names = None,
    drop: Names = None,
    keep: Names = None,
    categorical: Names = None,
    missing: Names = None,
    decimal: str | None = None,
    sheet: str | None = None,
    merge: Names = None,
    numeric: Names = None,
    transpose: bool | None = None,
    labels: str | None = None,
) -> Dataset:
    options = Options(
        label=label,
        id=id,
        group=group,
        positive=positive,
        classes=classes,
        merge=merge,
        drop=drop,
        keep=keep,
        categorical=categorical,
        numeric=numeric,
        missing=missing,
        decimal=decimal,
        sheet=sheet,
        transpose=transpose,
    )
    file = existing(path, "dataset.path")
    raw = read_raw(file, roles.expected(label, id, group), sheet, transpose)
    label_table = None if labels is None else read_raw(existing(labels, "dataset.labels"), roles.expected(label))
    return _dataset(raw, label_table, str(name or stem(file)), options)


def _dataset(raw: RawTable, label_table: RawTable | None, name: str, options: Options) -> Dataset:
    if label_table is None and raw.transposed and not raw.find(roles.expected(options.label)):
        raise InputError(
            f"No row of {raw.source} is named {roles.expected(options.label)[0]!r}. Name the row of labels with "
            "dataset.label, or give a table with each case's id and label as dataset.labels."
        )
    if label_table is None:
        id_at = None if options.id is None else raw.column(options.id, "dataset.id")
        label_at = roles.label_column(raw, options.label)
        matched = Matched(roles.read_labels(raw, label_at, options), None)
    else:
        id_at, label_at = raw.find([str(options.id)]) or raw.cells.columns[0], None
        matched, options = _match(raw, id_at, label_table, options)
    coding = code_labels(matched.labels, name, options.positive, options.classes)
    row_numbers, labels = raw.row_numbers()[coding.keep], np.array(matched.labels)[coding.keep]
    raw = raw.take(coding.keep)

    others = [column for column in raw.cells if column not in (label_at, id_at)]
    features = read_features(raw, others, options)
    measured = features.frame()
    same = copied_rows(measured) if options.group != "none" and features.values else None
    subjects = find_subjects(
        raw, options, others, list(labels), measured, [*filter(None, [id_at]), *features.ids], same
    )
    features.leave_out_subjects(raw, subjects, options)
    frame = features.finished(raw)
    check_for_giveaways(raw, frame, labels, options)

    id_at = id_at or _usable_id(raw, features, subjects.column)
    ids = roles.check_ids(raw, id_at).astype(str) if id_at else row_numbers
    groupings = [group_names(list(raw.text(subjects.column)), list(ids))] if subjects.column else []
    groupings += [] if matched.groups is None else [group_names(list(np.array(matched.groups)[coding.keep]), list(ids))]
    if same is not None:
        groupings = _with_copies(groupings or [ids], same, raw)
    reading = features.reading(raw, label_at, options) | {"id": id_at}
    groups, notes = joined(*groupings) if groupings else None, (*raw.notes, *coding.notes)
    return Dataset(name, Table(frame), coding.y, coding.classes, ids, groups, notes=notes, reading=reading)


def _match(raw: RawTable, id_at: str, label_table: RawTable, options: Options) -> tuple[Matched, Options]:
    """Return the labels from a table of their own, and the options that are left for the table of features."""
    group_is_here = options.group is not None and raw.find([str(options.group)])
    for_labels = Options(
        label=options.label,
        id=None if raw.find([str(options.id)]) and not label_table.find([str(options.id)]) else options.id,
        group=None if group_is_here else options.group,
        classes=options.classes,
        merge=options.merge,
        missing=options.missing,
    )
    matched = match_labels(label_table, list(roles.check_ids(raw, id_at)), for_labels, "cases")
    raw.notes += label_table.notes
    return matched, options if group_is_here or options.group == "none" else replace(options, group=None)


def _with_copies(groupings: list[np.ndarray], same: np.ndarray, raw: RawTable) -> list[np.ndarray]:
    if len(set(joined(*groupings, same))) < len(set(joined(*groupings))):
        n_alike = np.count_nonzero(np.bincount(same)[same] > 1)
        raw.notes.append(
            f"{n_alike} rows are copies, and stay on one side of each fold (dataset.group=none turns it off)."
        )
    return [*groupings, same]


def _usable_id(raw: RawTable, features: Features, subject: str | None) -> str | None:
    """Return the first column that tells every row apart, preferring one with a name."""
    id_like = [column for column, reason in features.left_out.items() if reason in non_features.ID_LIKE]
    named_first = sorted(
        filter(None, [*id_like, subject]), key=lambda c: (c == subject, c.lower().startswith("unnamed"))
    )
    return next((column for column in named_first if len(set(raw.text(column)) - {""}) == len(raw.cells)), None)
