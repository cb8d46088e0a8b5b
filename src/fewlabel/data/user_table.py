"""`dataset=table`: a user's file with a row for each case."""

from dataclasses import replace

import numpy as np

from fewlabel.data import columns, non_features
from fewlabel.data.classes import code_labels
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.features import Features, read_features
from fewlabel.data.giveaways import check_for_giveaways
from fewlabel.data.grid import Grid
from fewlabel.data.grouping import joined
from fewlabel.data.label_table import Matched, match_labels
from fewlabel.data.options import Names, Options
from fewlabel.data.resemblance import copied_rows
from fewlabel.data.subjects import find_subjects, group_names
from fewlabel.data.table_files import existing, read_grid, stem
from fewlabel.errors import InputError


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
    grid = read_grid(file, columns.expected(label, id, group), sheet, transpose)
    label_grid = None if labels is None else read_grid(existing(labels, "dataset.labels"), columns.expected(label))
    return _dataset(grid, label_grid, str(name or stem(file)), options)


def _dataset(grid: Grid, label_grid: Grid | None, name: str, options: Options) -> Dataset:
    if label_grid is None and grid.transposed and not grid.find(columns.expected(options.label)):
        raise InputError(
            f"No row of {grid.source} is named {columns.expected(options.label)[0]!r}. Name the row of labels with "
            "dataset.label, or give a table with each case's id and label as dataset.labels."
        )
    if label_grid is None:
        id_at = None if options.id is None else grid.column(options.id, "dataset.id")
        label_at = columns.label_column(grid, options.label)
        matched = Matched(columns.read_labels(grid, label_at, options), None)
    else:
        id_at, label_at = grid.find([str(options.id)]) or grid.cells.columns[0], None
        matched, options = _match(grid, id_at, label_grid, options)
    coding = code_labels(matched.labels, name, options.positive, options.classes)
    row_numbers, labels = grid.row_numbers()[coding.keep], np.array(matched.labels)[coding.keep]
    grid = grid.take(coding.keep)

    others = [column for column in grid.cells if column not in (label_at, id_at)]
    features = read_features(grid, others, options)
    measured = features.frame()
    same = copied_rows(measured) if options.group != "none" and features.values else None
    subjects = find_subjects(
        grid, options, others, list(labels), measured, [*filter(None, [id_at]), *features.ids], same
    )
    features.leave_out_subjects(grid, subjects, options)
    frame = features.finished(grid)
    check_for_giveaways(grid, frame, labels, options)

    id_at = id_at or _usable_id(grid, features, subjects.column)
    ids = columns.check_ids(grid, id_at).astype(str) if id_at else row_numbers
    groupings = [group_names(list(grid.text(subjects.column)), list(ids))] if subjects.column else []
    groupings += [] if matched.groups is None else [group_names(list(np.array(matched.groups)[coding.keep]), list(ids))]
    if same is not None:
        groupings = _with_copies(groupings or [ids], same, grid)
    reading = features.reading(grid, label_at, options) | {"id": id_at}
    groups, notes = joined(*groupings) if groupings else None, (*grid.notes, *coding.notes)
    return Dataset(name, Table(frame), coding.y, coding.classes, ids, groups, notes=notes, reading=reading)


def _match(grid: Grid, id_at: str, label_grid: Grid, options: Options) -> tuple[Matched, Options]:
    """Return the labels from a table of their own, and the options that are left for the table of features."""
    group_is_here = options.group is not None and grid.find([str(options.group)])
    for_labels = Options(
        label=options.label,
        id=None if grid.find([str(options.id)]) and not label_grid.find([str(options.id)]) else options.id,
        group=None if group_is_here else options.group,
        classes=options.classes,
        merge=options.merge,
        missing=options.missing,
    )
    matched = match_labels(label_grid, list(columns.check_ids(grid, id_at)), for_labels, "cases")
    grid.notes += label_grid.notes
    return matched, options if group_is_here or options.group == "none" else replace(options, group=None)


def _with_copies(groupings: list[np.ndarray], same: np.ndarray, grid: Grid) -> list[np.ndarray]:
    if len(set(joined(*groupings, same))) < len(set(joined(*groupings))):
        n_alike = np.count_nonzero(np.bincount(same)[same] > 1)
        grid.notes.append(
            f"{n_alike} rows are copies, and stay on one side of each fold (dataset.group=none turns it off)."
        )
    return [*groupings, same]


def _usable_id(grid: Grid, features: Features, subject: str | None) -> str | None:
    """Return the first column that tells every row apart, preferring one with a name."""
    id_like = [column for column, reason in features.left_out.items() if reason in non_features.ID_LIKE]
    named_first = sorted(
        filter(None, [*id_like, subject]), key=lambda c: (c == subject, c.lower().startswith("unnamed"))
    )
    return next((column for column in named_first if len(set(grid.text(column)) - {""}) == len(grid.cells)), None)
