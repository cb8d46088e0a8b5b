"""Bags from a long table: a row for each instance, and a column that names its bag."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting
from fewlabel.data.examples import Bags
from fewlabel.readers.bags.found_bags import FoundBags, checked_bags, members, one_each
from fewlabel.readers.bags.given_labels import GivenLabels
from fewlabel.readers.bags.label_table import Matched
from fewlabel.readers.case_table import CaseTable, by_case
from fewlabel.readers.columns import non_features, roles
from fewlabel.readers.columns.features import read_features
from fewlabel.readers.columns.giveaways import check_for_giveaways
from fewlabel.readers.columns.subjects import Subjects
from fewlabel.readers.options import Options
from fewlabel.readers.per_case import by_name
from fewlabel.readers.pick_columns import sheet_of, with_label_column
from fewlabel.readers.tables.numbers import read_amounts
from fewlabel.readers.tables.raw import RawTable
from fewlabel.readers.tables.sources import read_main_table

BAG_NAMES = ("bag_id", "bag", "bagid")
COORDINATE_NAMES = (("coord_x", "x_coord"), ("coord_y", "y_coord"))


def read_long_table(data: object, given: GivenLabels, options: Options) -> tuple[FoundBags, Matched, Subjects]:
    """Read the bags, whose features are the number columns that have no other role. `given` is said of whole bags."""
    names = roles.expected(options.label, options.bag, options.group, options.site)
    raw, own = read_main_table(data, names, replace(options.without(given.values), transpose=False))
    _refuse_other_tables(raw, own.bag)
    is_arff = isinstance(data, Path) and data.suffix.lower() == ".arff"
    raw = raw if given.has_labels or is_arff else with_label_column(raw, own)
    usual = raw.cells.columns[[0, -1]] if is_arff else (raw.find(BAG_NAMES), None)
    bag = raw.column(usual[0] if own.bag is None else own.bag, "dataset.bag")
    label = None if given.has_labels else roles.label_column(raw, usual[1] if own.label is None else own.label)
    rows, options = bag_rows(raw, bag), by_name(options)
    matched = given.match(list(rows))
    if label:
        labels = one_each(raw.source, rows, "labels", roles.read_labels(raw, label, own))
        matched = replace(matched, labels=labels, sheet=sheet_of(raw, raw.text(bag), label))

    bag_of_row, first_rows = pd.factorize(raw.text(bag))[0], np.array([inside[0] for inside in rows.values()])
    varying = [name for name in raw.cells if not _is_one_a_bag(raw.cells[name], first_rows[bag_of_row])]
    own_table = CaseTable(by_case(raw, rows, [options.group, options.site]), bag, label, coordinate_columns(raw))
    table = own_table.beside(matched.table)
    others = [name for name in table.free_columns(options) if name in raw.cells]
    features = read_features(replace(raw, nominal=set(), notes=table.raw.notes), others, options)
    texts = [name for name, column in features.columns.items() if column.is_text]
    features.leave_out(texts, "text, since instances are numbers", options)
    table = replace(table, taken=[*table.taken, *varying])
    means = features.frame().groupby(bag_of_row).mean() if features.values else pd.DataFrame(index=range(len(rows)))
    subjects = table.subjects([], means, matched.labels or [], options, None)
    features.leave_out(subjects.id_columns, non_features.ID, options)
    frame = features.finished(table.raw)
    of_bags = frame.drop(columns=varying, errors="ignore").take(first_rows)
    check_for_giveaways(table.raw, of_bags, np.array(matched.labels), table.label, options)
    reading = replace(features.schema(raw, label), bag=raw.own(bag))
    return replace(pack(raw, rows, frame), reading=reading, notes=[]), replace(matched, table=table), subjects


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
    path, labels = Setting("dataset.path"), Setting("dataset.labels")
    if bag is None and raw.find(["train"]) and raw.find(["test"]):
        raise InputError(
            f"{raw.source} describes a train/test split and holds no features. fewlabel makes its own folds: give the "
            "folder of features as ",
            Message(path, ", and a table with a row for each slide and its label as ", labels, "."),
        )
    if bag is None and (column := raw.find(["slide_id"])) and raw.cells[column].is_unique:
        raise InputError(
            f"{raw.source} is a label table, with a row for each slide. ",
            Message("Give it as ", labels, ", and the folder of features as ", path, "."),
        )
