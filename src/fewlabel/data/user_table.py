"""`dataset=table`: a user's file with a row for each case."""

from dataclasses import replace

import numpy as np

from fewlabel.data import columns
from fewlabel.data.classes import code_labels
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.data.grid import Grid
from fewlabel.data.numbers import NumberReader
from fewlabel.data.options import Names, Options
from fewlabel.data.subjects import group_names, subject_column
from fewlabel.data.table_files import existing, read_grid, stem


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
) -> Dataset:
    options = Options(group=group, missing=missing, classes=classes)
    file = existing(path, "dataset.path")
    name = str(name or stem(file))
    grid = read_grid(file, columns.expected(label, id, group), sheet)
    label_at = columns.label_column(grid, label)
    id_at = None if id is None else grid.column(id, "dataset.id")
    group_at = subject_column(grid, options, [], [])
    coding = code_labels(columns.read_labels(grid, label_at, options), name, positive, classes)
    grid = replace(grid, cells=grid.cells.iloc[coding.keep])

    taken = [label_at, id_at, group_at, *columns.dropped(grid, drop)]
    features = columns.select_features(grid, NumberReader(grid, decimal, missing), taken, coding.y, keep, categorical)
    id_at = id_at or _usable_id(grid, [*features.id_like, group_at])
    ids = (columns.check_ids(grid, id_at) if id_at else coding.keep + 1).astype(str)
    groups = group_names(list(grid.text(group_at)), list(ids)) if group_at else None
    reading = {"id": id_at, "missing": missing, "decimal": decimal} | columns.positions(grid, label_at)
    notes = (*grid.notes, *coding.notes)
    return Dataset(name, Table(features.frame), coding.y, coding.classes, ids, groups, notes=notes, reading=reading)


def _usable_id(grid: Grid, candidates: list[str | None]) -> str | None:
    """Return the first column that tells every row apart, preferring one with a name."""
    named_first = sorted(filter(None, candidates), key=lambda column: column.lower().startswith("unnamed"))
    return next((c for c in named_first if len(np.setdiff1d(grid.text(c).astype(str), [""])) == len(grid.cells)), None)
