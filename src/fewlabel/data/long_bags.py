"""Bags from a long table: a row for each instance, and a column that names its bag."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.data import columns
from fewlabel.data.examples import Bags
from fewlabel.data.features import read_features
from fewlabel.data.found_bags import FoundBags, checked_bags, members, one_each
from fewlabel.data.giveaways import check_for_giveaways
from fewlabel.data.grid import Grid
from fewlabel.data.numbers import read_amounts
from fewlabel.data.options import Options
from fewlabel.data.subjects import find_subjects
from fewlabel.data.table_files import read_grid
from fewlabel.errors import InputError

BAG_NAMES = ("bag_id", "bag", "bagid")
COORDINATE_NAMES = (("coord_x", "x_coord"), ("coord_y", "y_coord"))


def read_long_table(path: Path, bag: object, options: Options, labelled: bool) -> FoundBags:
    """Read the bags, whose features are the number columns that have no other role.

    Unless it is `labelled`, the labels come from another table, of which the options name the columns.
    """
    grid = read_grid(path, columns.expected(options.label, bag, options.group), options.sheet)
    _refuse_other_tables(grid, bag)
    usual = grid.cells.columns[[0, -1]] if path.suffix.lower() == ".arff" else (grid.find(BAG_NAMES), None)
    bag = grid.column(usual[0] if bag is None else bag, "dataset.bag")
    label = columns.label_column(grid, usual[1] if options.label is None else options.label) if labelled else None
    rows = bag_rows(grid, bag)
    labels = (
        one_each(grid.source, rows, "labels", columns.read_labels(grid, label, options)) if label else [""] * len(rows)
    )
    if not labelled and options.group != "none":
        options = replace(options, group=None)

    others = [column for column in grid.cells if column not in (bag, label, *coordinate_columns(grid))]
    features = read_features(replace(grid, nominal=set()), others, options)
    for column in [column for column, read in features.columns.items() if read.is_text]:
        features.leave_out(column, "text, since instances are numbers")
    bag_of_row = pd.factorize(grid.text(bag))[0]
    first_rows = np.array([inside[0] for inside in rows.values()])
    of_bags = [column for column in others if _is_one_a_bag(grid.cells[column], first_rows[bag_of_row])]
    means = features.frame().groupby(bag_of_row).mean() if features.values else None
    by_bag = grid.take(first_rows)
    subjects = find_subjects(by_bag, options, of_bags, labels, means, [bag])
    grid.derived = {name: stems[bag_of_row] for name, stems in by_bag.derived.items()}
    features.leave_out_subjects(grid, subjects, options)
    frame = features.finished(grid)
    check_for_giveaways(grid, frame.filter(of_bags).take(first_rows), np.array(labels), options)

    groups = one_each(grid.source, rows, "groups", list(grid.text(subjects.column))) if subjects.column else None
    reading = features.reading(grid, label, options) | {"bag": bag}
    return replace(pack(grid, rows, frame), labels=labels, groups=groups, reading=reading)


def pack(grid: Grid, rows: dict[str, np.ndarray], features: pd.DataFrame) -> FoundBags:
    X = features.to_numpy()
    bags = Bags.from_list(checked_bags(grid.source, list(rows), [X[inside] for inside in rows.values()]))
    coords = None
    if places := coordinate_columns(grid):
        xy = np.column_stack([read_amounts(grid.cells[column]).preferring(".") for column in places])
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


def _is_one_a_bag(cells: pd.Series, first_of_its_bag: np.ndarray) -> bool:
    """Tell whether each row repeats the cell of its bag's first row, or leaves it empty."""
    values = cells.array
    return bool(((values == values[first_of_its_bag]) | (values == "") | pd.isna(values)).all())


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
