"""`dataset=table`: a user's table with a row for each case."""

from dataclasses import replace
from os import PathLike

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting
from fewlabel.data.copies import find_copies
from fewlabel.data.dataset import Dataset
from fewlabel.readers.bags.label_table import Matched, match_labels
from fewlabel.readers.case_table import CaseTable
from fewlabel.readers.columns import non_features
from fewlabel.readers.columns.features import Features, read_features
from fewlabel.readers.columns.giveaways import check_for_giveaways
from fewlabel.readers.labels import (
    encode_labels,
    expected_columns,
    label_column,
    read_labels,
)
from fewlabel.readers.options import Names, Options, parse_arguments
from fewlabel.readers.pick_columns import sheet_of, with_label_column, with_sheet
from fewlabel.readers.tables.raw import RawTable
from fewlabel.readers.tables.sources import (
    files_among,
    is_path,
    is_table,
    read_main_table,
    read_side_table,
    table_source,
)
from fewlabel.readers.tables.table_files import existing, stem


def read_table(
    path: str | PathLike[str] | pd.DataFrame | ArrayLike | None,
    label: object = None,
    *,
    outcome: str | None = None,
    event: object = None,
    follow_up: object = None,
    name: str | None = None,
    id: object = None,
    group: object = None,
    site: object = None,
    order: object = None,
    positive: object = None,
    classes: Names = None,
    merge: Names = None,
    drop: Names = None,
    keep: Names = None,
    categorical: Names = None,
    numeric: Names = None,
    text: Names = None,
    missing: Names = None,
    decimal: str | None = None,
    sheet: str | None = None,
    transpose: bool | None = None,
    labels: str | PathLike[str] | pd.DataFrame | None = None,
    to_label: bool = False,
) -> Dataset:
    """Read a table with a row for each case, as `dataset=table` does. The input is never changed.

    A column is given by its name, or its position from 0. In place of a column, `label`, `event`, `id`, `group`,
    `site` and `order` take a sequence with a value for each case.
    With a DataFrame, a Series or dict is aligned by the index.

    Parameters
    ----------
    path : path, DataFrame or 2-D array
        A CSV, TSV, workbook, Parquet, ARFF, Stata, SPSS or SAS file, or the table itself. An index is never a feature.
    label : column or sequence, default: the column named label or class
        What to predict. Blank, None and NaN are unlabelled. So is -1 in a sequence, unless the only other label is 1.
    outcome : {"classes", "number", "survival"}, optional
        "classes", "number" or "survival". By default a number if the labels have fractions or very many values,
        and survival if `event` is given.
    event : column or sequence, optional
        Whether each case's event was seen. The label is then the time to it, or to the last contact.
    follow_up : column or sequence, optional
        The time to the last contact, if the label holds only the times of events.
    name : str, default: the file's stem, or "table"
        The dataset's name in results.
    id : column or sequence, optional
        Names each case. By default a column of ids does, or else the index. Rows with neither, as under the usual
        index 0, 1, 2, are numbered from 1.
    group : column, sequence or "none", optional
        The patient or subject, whose rows stay on one side of each fold. It is looked for unless this is "none".
    site : column or sequence, optional
        The hospital, batch or scanner of each case. It is never a feature.
    order : column, sequence or "none", optional
        The time of each case. Folds then test contiguous blocks. It is looked for unless this is "none".
    positive : optional
        The positive one of two classes, or the value or values of `event` that mean that it was seen.
    classes : list, optional
        The classes to keep.
    merge : list, optional
        Labels that are misspellings of another class.
    drop, keep : list of columns, optional
        Columns to leave out, and columns to keep although they look like ids, dates or the label.
    categorical, numeric : list of columns, optional
        Columns to read as categories, and as numbers.
    text : list of columns, optional
        Columns of free text, which a pretrained encoder reads. A table with no other feature needs none named.
    missing : list, optional
        More codes for a missing value or label, such as -999.
    decimal : {".", ","}, optional
        The decimal mark, where the file leaves it open.
    sheet : str, optional
        The sheet of a workbook.
    transpose : bool, optional
        Whether the cases are the columns.
    labels : path or DataFrame, optional
        A table of ids and labels, if the labels are not in `path`.
    to_label : bool, optional
        Whether the data are read for `suggest`. They then need no labels yet, and their table is kept.

    Returns
    -------
    Dataset
        Its `notes` say what was left out or assumed.

    Raises
    ------
    InputError
        If the data cannot be used, or leave open something that changes the result.

    Examples
    --------
    >>> read_table([[0.5, 1.5], [0.1, 2.5], [0.9, 0.5]], [1, 0, -1])
    table: 3 rows x 2 features; 1 labelled "0", 1 labelled "1" (positive); 1 unlabelled
    """
    options, settings = parse_arguments(locals())
    if labels is not None and ("label" in options.per_case() or not is_table(labels)):
        advice = Message("Give a sequence as ", Setting("dataset.label"), ", alone.")
        raise InputError(Setting("dataset.labels"), " takes a table of ids and labels. ", advice)
    file = existing(path, "dataset.path") if is_path(path) else None
    raw, options = read_main_table(file or path, expected_columns(label, id, group, site), options)
    side = None if labels is None else table_source(labels, "dataset.labels")
    label_table = None if side is None else read_side_table(side, expected_columns(label), "labels")
    with options.questions:
        dataset = _dataset(raw, label_table, str(name or (stem(file) if file else "table")), options)
    return replace(dataset, settings=settings, inputs=files_among(file, side))


def _dataset(raw: RawTable, label_table: RawTable | None, name: str, options: Options) -> Dataset:
    if label_table is None:
        raw = with_label_column(raw, options)
        matched = _own_labels(raw, options)
    else:
        matched = _labels_by_id(raw, label_table, options)
    outcome, y, kept, notes = encode_labels(matched.labels, name, options)
    table = matched.table.take(kept)
    own = replace(raw.take(kept), notes=table.raw.notes)  # without the columns of the table of labels

    features = read_features(own, [column for column in table.free_columns(options) if column in own.cells], options)
    measured, copies = features.frame(), _copies(features, options)
    table = replace(table, taken=[*table.taken, *features.texts, *features.prose])
    subjects = table.find_subjects(features.ids, measured, [matched.labels[row] for row in kept], options, copies)
    features.leave_out(subjects.id_columns, non_features.ID, options)
    if not features.values and not features.texts:
        features.read_as_texts(own, features.prose, options)
        copies = _copies(features, options)
    frame = features.finish(own)
    check_for_giveaways(own, frame, outcome, y, table.label, options)

    id_at = table.id or _usable_id(own, features, subjects.column)
    ids = _distinct_ids(own, id_at).astype(str) if id_at else raw.row_numbers()[kept]
    reading = replace(features.schema(raw, table.label if label_table is None else None), id=raw.own(id_at))
    dataset = Dataset(name, features.table(), y, (), ids, outcome=outcome, notes=notes, reading=reading)
    dataset = table.complete(dataset, subjects, frame, copies, options)
    id_of_row = pd.Series(ids, kept).reindex(range(len(raw.cells)), fill_value="").to_numpy()
    return with_sheet(dataset, matched.sheet or sheet_of(raw, id_of_row, str(table.label)), options)


def _copies(features: Features, options: Options) -> np.ndarray | None:
    has_features = features.values or features.texts
    return find_copies(features.table()) if has_features and options.group != "none" else None


def _own_labels(raw: RawTable, options: Options) -> Matched:
    names = expected_columns(options.label)
    if raw.transposed and not raw.find(*names):
        raise InputError(
            f"No row of {raw.source} is named {names[0]!r}. ",
            Message("Name the row of labels with ", Setting("dataset.label")),
            Message(", or give a table with each case's id and label as ", Setting("dataset.labels"), "."),
        )
    id_at = None if options.id is None else raw.column(options.id, "dataset.id")
    label_at = label_column(raw, options.label)
    return Matched(read_labels(raw, label_at, options), CaseTable(raw, id_at, label_at))


def _labels_by_id(raw: RawTable, label_table: RawTable, options: Options) -> Matched:
    """`options.id` may name the column of ids in either table, or in both."""
    id_at = raw.find(options.id) or raw.cells.columns[0]
    if raw.find(options.id) and not label_table.find(options.id):
        options = replace(options, id=None)
    matched = match_labels(label_table, list(_distinct_ids(raw, id_at)), options, "cases")
    return replace(matched, table=CaseTable(raw, id_at).with_columns_of(matched.table))


def _distinct_ids(raw: RawTable, column: str) -> np.ndarray:
    ids = raw.text(column)
    if (bad := (ids == "") | pd.Series(ids).duplicated().to_numpy()).any():
        row = int(bad.argmax())
        what = f"repeats the id {ids[row]!r}" if ids[row] else "has no id"
        advice = Message("Ids must differ; a patient's column is ", Setting("dataset.group"), ".")
        raise InputError(f"{raw.place(column, row)} {what}. ", advice)
    return ids


def _usable_id(raw: RawTable, features: Features, subject: str | None) -> str | None:
    """Return the first column that tells every row apart, preferring one with a name."""
    named_first = sorted(features.ids, key=lambda name: (name == subject, name.lower().startswith("unnamed")))
    return next((column for column in named_first if len(set(raw.text(column)) - {""}) == len(raw.cells)), None)
