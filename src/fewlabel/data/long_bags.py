"""Bags from a long table: a row for each instance, and a column that names its bag."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.data import columns
from fewlabel.data.classes import label_key
from fewlabel.data.examples import Bags
from fewlabel.data.found_bags import FoundBags, checked_bags, members, one_each, some
from fewlabel.data.grid import Grid
from fewlabel.data.numbers import NumberReader
from fewlabel.data.options import Options
from fewlabel.data.subjects import subject_column
from fewlabel.data.table_files import read_grid
from fewlabel.errors import InputError
from fewlabel.labels import UNLABELED

BAG_NAMES = ("bag_id", "bag", "bagid")
COORDINATE_NAMES = (("coord_x", "x_coord"), ("coord_y", "y_coord"))


def read_long_table(path: Path, bag: object, options: Options, labelled: bool) -> FoundBags:
    """Read the bags, whose features are the number columns that have no other role.

    Unless it is `labelled`, the labels and groups come from another table.
    """
    grid = read_grid(path, columns.expected(options.label, bag, options.group), options.sheet)
    _refuse_other_tables(grid, bag)
    usual = grid.cells.columns[[0, -1]] if path.suffix.lower() == ".arff" else (grid.find(BAG_NAMES), None)
    bag = grid.column(usual[0] if bag is None else bag, "dataset.bag")
    label = columns.label_column(grid, usual[1] if options.label is None else options.label) if labelled else None
    labels = columns.read_labels(grid, label, options) if label else [""] * len(grid.cells)
    numbers, drop, keep = NumberReader(grid, options.decimal, options.missing), options.drop, options.keep
    group_at = subject_column(grid, options if labelled else replace(options, group=None), [], [])
    rows = bag_rows(grid, bag)
    bag_labels, bag_groups = (
        one_each(grid.source, rows, what, values)
        for what, values in (
            ("labels", labels),
            ("groups", list(grid.text(group_at)) if group_at else [""] * len(labels)),
        )
    )
    y = np.where(np.array(labels) == "", UNLABELED, pd.factorize(np.array([label_key(text) for text in labels]))[0])
    taken = [bag, label, group_at, *coordinate_columns(grid), *columns.dropped(grid, drop)]
    frame = columns.select_features(replace(grid, nominal=set()), numbers, taken, y, keep, None).frame
    names = list(frame.select_dtypes("number").columns)
    if len(names) < frame.shape[1]:
        grid.notes.append(f"Left out as text, since instances are numbers: {some(frame.columns.drop(names))}.")
    if not names:
        raise InputError(f"{grid.source} has no column of numbers to describe its instances.")
    reading = {"bag": bag, "missing": options.missing, "decimal": options.decimal} | (
        columns.positions(grid, label) if label else {}
    )
    found = pack(grid, numbers, rows, frame[names])
    return replace(found, labels=bag_labels, groups=bag_groups if group_at else None, reading=reading)


def pack(grid: Grid, numbers: NumberReader, rows: dict[str, np.ndarray], features: pd.DataFrame) -> FoundBags:
    X = features.to_numpy()
    bags = Bags.from_list(checked_bags(grid.source, list(rows), [X[inside] for inside in rows.values()]))
    coords = None
    if places := coordinate_columns(grid):
        xy = np.column_stack([numbers.read(column, required=True) for column in places])  # type: ignore[misc]
        coords = [xy[inside] if np.isfinite(xy[inside]).all() else None for inside in rows.values()]
    bags = replace(bags, feature_names=tuple(features.columns))
    return FoundBags(bags, list(rows), [""] * len(rows), coords=coords, notes=grid.notes)


def bag_rows(grid: Grid, column: str) -> dict[str, np.ndarray]:
    names = grid.text(column)
    if (names == "").any():
        raise InputError(f"{grid.place(column, int((names == '').argmax()))} is empty: every row needs its bag.")
    return members(names)


def coordinate_columns(grid: Grid) -> list[str]:
    found = [column for names in COORDINATE_NAMES if (column := grid.find(names))]
    return found if len(found) == 2 else []


def _refuse_other_tables(grid: Grid, bag: object) -> None:
    """Say what the tables that lie beside whole-slide features are."""
    if bag is None and grid.find(["train"]) and grid.find(["test"]):
        raise InputError(
            f"{grid.source} describes a train/test split and holds no features. fewlabel makes its own folds: give the "
            "folder of features as dataset.path, and a table with a row for each slide and its label as dataset.labels."
        )
    if bag is None and (column := grid.find(["slide_id"])) and grid.cells[column].is_unique:
        raise InputError(
            f"{grid.source} is a label table, with a row for each slide. Give it as dataset.labels, and the folder of "
            "features as dataset.path."
        )
