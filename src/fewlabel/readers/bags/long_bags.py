"""Bags from a long table: a row for each instance, and a column that names its bag."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags
from fewlabel.readers.bags.found_bags import FoundBags, checked_bags, members, one_each
from fewlabel.readers.columns import roles
from fewlabel.readers.columns.features import read_features
from fewlabel.readers.columns.giveaways import check_for_giveaways
from fewlabel.readers.columns.sites import site_column, site_names
from fewlabel.readers.columns.subjects import find_subjects
from fewlabel.readers.options import Options
from fewlabel.readers.pick_columns import sheet_of, with_label_column
from fewlabel.readers.tables.numbers import read_amounts
from fewlabel.readers.tables.raw import RawTable
from fewlabel.readers.tables.sources import read_main_table

BAG_NAMES = ("bag_id", "bag", "bagid")
COORDINATE_NAMES = (("coord_x", "x_coord"), ("coord_y", "y_coord"))


def read_long_table(
    data: object, options: Options, labels_of: Callable[[list[str]], list[str] | None] | None
) -> FoundBags:
    """Read the bags, whose features are the number columns that have no other role.

    If the labels are not in this table, `labels_of` gives them for the bags' ids.
    """
    names = roles.expected(options.label, options.bag, options.group, options.site)
    raw, options = read_main_table(data, names, replace(options, transpose=False))
    _refuse_other_tables(raw, options.bag)
    is_arff = isinstance(data, Path) and data.suffix.lower() == ".arff"
    raw = raw if labels_of or is_arff else with_label_column(raw, options)
    usual = raw.cells.columns[[0, -1]] if is_arff else (raw.find(BAG_NAMES), None)
    bag = raw.column(usual[0] if options.bag is None else options.bag, "dataset.bag")
    label = roles.label_column(raw, usual[1] if options.label is None else options.label) if labels_of is None else None
    rows = bag_rows(raw, bag)
    labels = one_each(raw.source, rows, "labels", roles.read_labels(raw, label, options)) if label else [""] * len(rows)

    site = site_column(raw, options, label)
    others = [column for column in raw.cells if column not in (bag, label, site, *coordinate_columns(raw))]
    features = read_features(replace(raw, nominal=set()), others, options)
    for column in [column for column, read in features.columns.items() if read.is_text]:
        features.leave_out(column, "text, since instances are numbers")
    bag_of_row = pd.factorize(raw.text(bag))[0]
    first_rows = np.array([inside[0] for inside in rows.values()])
    of_bags = [column for column in others if _is_one_a_bag(raw.cells[column], first_rows[bag_of_row])]
    means = features.frame().groupby(bag_of_row).mean() if features.values else None
    by_bag = raw.take(first_rows)
    subjects = find_subjects(by_bag, options, of_bags, labels, means, [bag])
    raw.derived = {name: stems[bag_of_row] for name, stems in by_bag.derived.items()} | raw.derived
    features.leave_out_subjects(raw, subjects, options)
    frame = features.finished(raw)
    known = np.array(labels if labels_of is None else labels_of(list(rows)))
    check_for_giveaways(raw, frame.filter(of_bags).take(first_rows), known, options)

    groups = one_each(raw.source, rows, "groups", list(raw.text(subjects.column))) if subjects.column else None
    sites = one_each(raw.source, rows, "sites", list(site_names(raw.text(site), options.missing))) if site else None
    reading = replace(features.schema(raw, options, label, subjects.column, site), bag=raw.own(bag))
    sheet = sheet_of(raw, raw.text(bag), label) if label else None
    return replace(pack(raw, rows, frame), labels=labels, groups=groups, sites=sites, reading=reading, sheet=sheet)


def pack(raw: RawTable, rows: dict[str, np.ndarray], features: pd.DataFrame) -> FoundBags:
    X = features.to_numpy()
    bags = Bags.from_list(checked_bags(raw.source, list(rows), [X[inside] for inside in rows.values()]))
    coords = None
    if places := coordinate_columns(raw):
        xy = np.column_stack([read_amounts(raw.cells[column]).preferring(".") for column in places])
        coords = [xy[inside] if np.isfinite(xy[inside]).all() else None for inside in rows.values()]
    bags = replace(bags, feature_names=tuple(features.columns))
    return FoundBags(bags, list(rows), [""] * len(rows), coords=coords, notes=raw.notes)


def bag_rows(raw: RawTable, column: str) -> dict[str, np.ndarray]:
    names = raw.text(column)
    if (names == "").any():
        raise InputError(f"{raw.place(column, int((names == '').argmax()))} is empty: every row needs its bag.")
    return members(names)


def coordinate_columns(raw: RawTable) -> list[str]:
    found = [column for names in COORDINATE_NAMES if (column := raw.find(names))]
    return found if len(found) == 2 else []


def _is_one_a_bag(cells: pd.Series, first_of_its_bag: np.ndarray) -> bool:
    """Tell whether each row repeats the cell of its bag's first row, or leaves it empty."""
    codes = pd.factorize(cells)[0]
    is_empty = (codes < 0) | cells.isin([""]).to_numpy(dtype=bool)
    return bool(((codes == codes[first_of_its_bag]) | is_empty).all())


def _refuse_other_tables(raw: RawTable, bag: object) -> None:
    """Say what the tables that lie beside whole-slide features are."""
    if bag is None and raw.find(["train"]) and raw.find(["test"]):
        raise InputError(
            f"{raw.source} describes a train/test split and holds no features. fewlabel makes its own folds: give the "
            "folder of features as dataset.path, and a table with a row for each slide and its label as dataset.labels."
        )
    if bag is None and (column := raw.find(["slide_id"])) and raw.cells[column].is_unique:
        raise InputError(
            f"{raw.source} is a label table, with a row for each slide. Give it as dataset.labels, and the folder of "
            "features as dataset.path."
        )
