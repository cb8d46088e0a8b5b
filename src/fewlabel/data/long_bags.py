"""Bags from a long table: a row for each instance, and a column that names its bag."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.data import columns
from fewlabel.data.classes import label_key
from fewlabel.data.columns import Names
from fewlabel.data.examples import Bags
from fewlabel.data.found_bags import FoundBags, checked_bags, members, refuse, some
from fewlabel.data.grid import Grid
from fewlabel.data.numbers import NumberReader
from fewlabel.errors import InputError
from fewlabel.labels import UNLABELED

BAG_NAMES = ("bag_id", "bag", "bagid")
COORDINATE_NAMES = (("coord_x", "x_coord"), ("coord_y", "y_coord"))


def long_bags(
    grid: Grid,
    numbers: NumberReader,
    bag: str,
    label: str | None,
    labels: list[str],
    group: object,
    drop: Names,
    keep: Names,
) -> FoundBags:
    """Read the bags, whose features are the number columns that have no other role."""
    group_at = columns.group_column(grid, group)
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
    reading = {"bag": bag} | (columns.positions(grid, label) if label else {})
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


def one_each(where: object, rows: dict[str, np.ndarray], what: str, values: Sequence[str]) -> list[str]:
    """Return the one value that each bag's rows give, some of which may be blank."""
    found = {
        bag: {label_key(value): value for value in sorted({values[row] for row in inside}) if value}
        for bag, inside in rows.items()
    }
    conflicts = [f"{bag} ({' and '.join(forms.values())})" for bag, forms in found.items() if len(forms) > 1]
    refuse(where, {f"conflicting {what}": conflicts})
    return [next(iter(forms.values()), "") for forms in found.values()]
