"""Bags from a long table: a row for each instance, and a column that names its bag."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting
from fewlabel.readers.bags.found_bags import FoundBags, checked_bags, rows_by_value, value_per_bag
from fewlabel.readers.bags.given_labels import GivenLabels
from fewlabel.readers.bags.label_table import Matched
from fewlabel.readers.case_table import CaseTable, by_case
from fewlabel.readers.columns import non_features
from fewlabel.readers.columns.features import read_features
from fewlabel.readers.columns.giveaways import check_for_giveaways
from fewlabel.readers.columns.subjects import Subjects
from fewlabel.readers.labels import (
    encode_labels,
    expected_columns,
    label_column,
    read_labels,
    reads_classes,
)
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
    names = expected_columns(options.label, options.bag, options.group, options.site)
    of_whole_bags: dict[str, Any] = dict.fromkeys(given.values)
    raw, of_rows = read_main_table(data, names, replace(options, **of_whole_bags, transpose=False))
    if of_rows.bag is None:
        _refuse_other_tables(raw)
    if isinstance(data, Path) and data.suffix.lower() == ".arff":
        usual_bag, usual_label = raw.cells.columns[[0, -1]]
    else:
        usual_bag, usual_label = raw.find(*BAG_NAMES), None
        raw = raw if given.has_labels else with_label_column(raw, of_rows)
    bag = raw.column(usual_bag if of_rows.bag is None else of_rows.bag, "dataset.bag")
    label = None if given.has_labels else label_column(raw, usual_label if of_rows.label is None else of_rows.label)
    rows = bag_rows(raw, bag)
    matched = given.match(list(rows))
    if label:
        labels = value_per_bag(raw.source, rows, "labels", read_labels(raw, label, of_rows))
        matched = replace(matched, labels=labels, sheet=sheet_of(raw, raw.text(bag), label))

    options = by_name(options)
    own_table = CaseTable(by_case(raw, rows, [options.group, options.site]), bag, label, coordinate_columns(raw))
    table = own_table.with_columns_of(matched.table)
    others = [name for name in table.free_columns(options) if name in raw.cells]
    features = read_features(replace(raw, nominal=set(), notes=table.raw.notes), others, options)
    features.refuse_texts()
    texts = [name for name, column in features.columns.items() if column.is_text]
    features.leave_out(texts, "text, since instances are numbers", options)

    # A column that varies within a bag can neither name the bag's subject nor give away its label.
    bag_of_row = pd.factorize(raw.text(bag))[0]
    first_rows = np.array([inside[0] for inside in rows.values()])
    varying = [name for name in raw.cells if not _is_constant_in_bags(raw.cells[name], first_rows[bag_of_row])]
    table = replace(table, taken=[*table.taken, *varying])
    subjects = table.find_subjects([], features.frame().groupby(bag_of_row).mean(), matched.labels, options, None)
    features.leave_out(subjects.id_columns, non_features.ID, options)
    frame = features.finish(table.raw)
    kind = "classes" if reads_classes(matched.labels, options) else options.outcome
    of_every_bag = replace(
        options, classes=None, to_label=True, outcome=kind, merge=None, positive=None
    )  # none is left out or refused yet
    outcome, y, _, _ = encode_labels(matched.labels, raw.source, of_every_bag)
    of_bags = frame.drop(columns=varying, errors="ignore").take(first_rows)
    check_for_giveaways(table.raw, of_bags, outcome, y, table.label, options)

    reading = replace(features.schema(raw, label), bag=raw.own(bag))
    return replace(pack(raw, rows, frame), reading=reading, notes=[]), replace(matched, table=table), subjects


def pack(raw: RawTable, rows: dict[str, np.ndarray], features: pd.DataFrame) -> FoundBags:
    """Make each bag from its rows of the features, with its coordinates if the table has them."""
    X = features.to_numpy()
    bags = checked_bags(raw.source, list(rows), [X[inside] for inside in rows.values()])
    coords = None
    if places := coordinate_columns(raw):
        xy = np.column_stack([read_amounts(raw.cells[column]).preferring(".") for column in places])
        coords = [xy[inside] if np.isfinite(xy[inside]).all() else None for inside in rows.values()]
    bags = replace(bags, feature_names=tuple(features.columns), coords=coords)
    return FoundBags(bags, list(rows), notes=raw.notes)


def bag_rows(raw: RawTable, column: str) -> dict[str, np.ndarray]:
    """Return the positions of each bag's rows, by the ids in a column."""
    names = raw.text(column)
    if (names == "").any():
        raise InputError(f"{raw.place(column, int((names == '').argmax()))} is empty: every row needs its bag.")
    return rows_by_value(names)


def coordinate_columns(raw: RawTable) -> list[str]:
    """Return the columns of the instances' x and y, or none unless the table has both."""
    found = [column for names in COORDINATE_NAMES if (column := raw.find(*names))]
    return found if len(found) == 2 else []


def _is_constant_in_bags(cells: pd.Series, first_of_its_bag: np.ndarray) -> bool:
    """Tell whether each row repeats the cell of its bag's first row, or leaves it empty."""
    codes = pd.factorize(cells)[0]
    is_empty = (codes < 0) | cells.isin([""]).to_numpy(dtype=bool)
    return bool(((codes == codes[first_of_its_bag]) | is_empty).all())


def _refuse_other_tables(raw: RawTable) -> None:
    """Recognise a table of splits or of labels that was given in place of the features, and say so."""
    path, labels = Setting("dataset.path"), Setting("dataset.labels")
    if raw.find("train") and raw.find("test"):
        cause = f"{raw.source} describes a train/test split and holds no features. fewlabel makes its own folds: "
        advice = Message(path, ", and a table with a row for each slide and its label as ", labels)
        raise InputError(cause, "give the folder of features as ", advice, ".")
    if (column := raw.find("slide_id")) and raw.cells[column].is_unique:
        cause = f"{raw.source} is a label table, with a row for each slide."
        raise InputError(cause, " Give it as ", labels, ", and the folder of features as ", path, ".")
