"""Reading new cases so that they match those a model was trained on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.checks import check_choice
from fewlabel.core.errors import InputError, Question
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Examples, Table
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.array_bags import holds_arrays, read_arrays
from fewlabel.readers.bags.folder_bags import bag_paths, scan_bags
from fewlabel.readers.bags.found_bags import FoundBags, shape_text
from fewlabel.readers.bags.long_bags import BAG_NAMES, bag_rows, pack
from fewlabel.readers.bags.mat_bags import read_mat_bags
from fewlabel.readers.columns.by_schema import SchemaReader
from fewlabel.readers.columns.column_names import names_ids
from fewlabel.readers.tables.numbers import STYLES
from fewlabel.readers.tables.raw import RawTable
from fewlabel.readers.tables.table_files import existing, read_raw
from fewlabel.readers.tables.transposed import Transposed
from fewlabel.readers.user_bags import is_per_bag


@dataclass(frozen=True)
class Cases:
    examples: Examples
    ids: np.ndarray
    coords: Sequence[np.ndarray | None] | None = None
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # the notes that bear on how far the predictions can be trusted


def schema_of(dataset: Dataset) -> Schema:
    return dataset.reading.describing(dataset.examples)


def read_cases(
    data: Any, schema: Schema, accept: Collection[str] = (), decimal: str | None = None, sheet: str | None = None
) -> Cases:
    """Read a path, a DataFrame, an array of rows, or a list or dict of bags as arrays."""
    check_choice("The decimal mark", decimal, (None, *STYLES))
    if schema.kind == "bags" and (found := _whole_bags(data, schema)):
        shapes = [shape_text(shape) for shape in (found.bags.instance_shape, schema.instance_shape)]
        if shapes[0] != shapes[1]:
            raise InputError(f"These instances have size {shapes[0]}, and the model was trained on {shapes[1]}.")
        return Cases(found.bags, np.array(found.ids), found.coords, found.notes)
    if not schema.columns:
        raise InputError("This model was not trained on a table. Give a folder of bags like the one it was trained on.")
    raw = _raw_table(data, schema, sheet)
    id_at = _id_column(raw, schema)
    if id_at is None and schema.kind == "table":  # only their places name the cases, so an empty one keeps its place
        raw = raw.with_empty_rows()
    reader = SchemaReader(raw, schema, [accept] if isinstance(accept, str) else accept, decimal)
    frame = reader.read()
    if schema.kind == "table":
        return Cases(Table(frame), raw.text(id_at) if id_at else raw.row_numbers(), None, raw.notes, reader.doubts)
    bag_at = raw.find(filter(None, [schema.bag, *BAG_NAMES])) or raw.column(schema.bag, "The bag ids")
    found = pack(raw, bag_rows(raw, bag_at), frame)
    return Cases(found.bags, np.array(found.ids), found.coords, found.notes, reader.doubts)


def _id_column(raw: RawTable, schema: Schema) -> str | None:
    features = {raw.find([name]) for name in schema.columns}
    id_like = (column for column in raw.cells if column not in features and names_ids(column))
    return raw.find(filter(None, [schema.id])) or next(id_like, None)


def _whole_bags(data: Any, schema: Schema) -> FoundBags | None:
    """Read bags that are not in a long table."""
    shape = schema.instance_shape
    if isinstance(data, pd.DataFrame):
        return None
    if isinstance(data, str | PathLike):
        path = existing(data, "the data")
        if is_per_bag(path):
            return scan_bags(path, bag_paths(path), schema.image_size, shape[0] if len(shape) == 3 else None)
        return read_mat_bags(path) if path.suffix.lower() == ".mat" else None
    if not holds_arrays(data):
        raise InputError(f"Give a list of arrays of shape (instances, {some(shape)}); images must be uint8.")
    return read_arrays(data, schema.image_size)


def _raw_table(data: Any, schema: Schema, sheet: str | None) -> RawTable:
    names = list(schema.columns)
    data = data.to_frame().T.reset_index(drop=True).infer_objects() if isinstance(data, pd.Series) else data
    if isinstance(data, str | PathLike):
        path = existing(data, "the data")
        try:
            raw = read_raw(path, names, sheet, transpose=None if schema.transposed else False)
        except Transposed:
            raw = read_raw(path, names, sheet, transpose=True)
        except Question as question:  # here its answers are the command's options
            raise question.with_options() from None
    elif isinstance(data, pd.DataFrame):
        raw = RawTable.from_frame(data, "the DataFrame")
    elif np.ndim(data) == 2 and np.shape(data)[1] == len(names):
        return RawTable.from_frame(pd.DataFrame(data, columns=names).infer_objects(), "the array")
    else:
        raise InputError(f"An array must have shape (rows, {len(names)}), with the columns {some(names)}.")
    return raw if schema.width is None else _by_position(raw, schema.width, schema.label_position)


def _by_position(raw: RawTable, width: int, label_position: int | None) -> RawTable:
    """Name the columns of a file like one that had no header, with or without its labels."""
    lacks_labels = raw.cells.shape[1] == width - 1
    places = [str(place) for place in range(width) if not (lacks_labels and place == label_position)]
    if raw.cells.shape[1] != len(places):
        raise InputError(
            f"{raw.source} has {raw.cells.shape[1]} columns. The model needs {width}, or one less without labels."
        )
    return replace(raw, cells=raw.cells.set_axis(places, axis=1))
