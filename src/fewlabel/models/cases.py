"""Reading new cases so that they match those a model was trained on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.columns import is_named_as_id, read_categories
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.data.folder_bags import bag_paths, scan_bags
from fewlabel.data.found_bags import FoundBags, checked_bags, some
from fewlabel.data.grid import Grid
from fewlabel.data.long_bags import BAG_NAMES, bag_rows, pack
from fewlabel.data.mat_bags import read_mat_bags
from fewlabel.data.numbers import NumberReader
from fewlabel.data.table_files import existing, read_grid
from fewlabel.data.user_bags import is_per_bag
from fewlabel.errors import InputError

Schema = dict[str, Any]


@dataclass(frozen=True)
class Cases:
    examples: Examples
    ids: np.ndarray
    coords: Sequence[np.ndarray | None] | None = None
    notes: list[str] = field(default_factory=list)


def schema_of(dataset: Dataset) -> Schema:
    examples = dataset.examples
    if isinstance(examples, Table):
        types = {name: "number" if dtype.kind == "f" else "text" for name, dtype in examples.frame.dtypes.items()}
        return {"kind": "table", "columns": types, **dataset.reading}
    types = dict.fromkeys(examples.feature_names or (), "number")
    return {"kind": "bags", "columns": types, "instance_shape": list(examples.instance_shape), **dataset.reading}


def read_cases(data: Any, schema: Schema) -> Cases:
    """Read a path, a DataFrame, an array of rows, or a list of bags as arrays."""
    if schema["kind"] == "table":
        grid = _grid(data, schema)
        id_at = grid.find(filter(None, [schema.get("id")])) or next(filter(is_named_as_id, grid.cells.columns), None)
        ids = grid.text(id_at) if id_at else np.arange(1, len(grid.cells) + 1).astype(str)
        return Cases(Table(_features(grid, schema)), ids, notes=grid.notes)
    found = _bags(data, schema)
    shapes = [" x ".join(map(str, shape)) for shape in (found.bags.instance_shape, schema["instance_shape"])]
    if shapes[0] != shapes[1]:
        raise InputError(f"These instances have size {shapes[0]}, and the model was trained on {shapes[1]}.")
    return Cases(found.bags, np.array(found.ids), coords=found.coords, notes=found.notes)


def _bags(data: Any, schema: Schema) -> FoundBags:
    shape = schema["instance_shape"]
    if isinstance(data, str | PathLike):
        path = existing(data, "the data")
        if is_per_bag(path):
            return scan_bags(path, bag_paths(path), schema.get("image_size"), shape[0] if len(shape) == 3 else None)
        if path.suffix.lower() == ".mat":
            return read_mat_bags(path)
    elif not isinstance(data, pd.DataFrame):
        bags, ids = [np.asarray(bag) for bag in data], [str(number + 1) for number in range(len(data))]
        if len({bag.shape[1:] for bag in bags}) != 1 or (len(shape) == 3 and any(b.dtype != np.uint8 for b in bags)):
            raise InputError(f"Give a list of arrays of shape (instances, {some(shape)}); images must be uint8.")
        return FoundBags(Bags.from_list(checked_bags("the list", ids, bags)), ids, [])
    if not schema["columns"]:
        raise InputError("This model was not trained on a table. Give a folder of bags like the one it was trained on.")
    grid = _grid(data, schema)
    rows = bag_rows(grid, grid.find([schema["bag"], *BAG_NAMES]) or grid.column(schema["bag"], "The bag ids"))
    return pack(grid, NumberReader(grid), rows, _features(grid, schema))


def _grid(data: Any, schema: Schema) -> Grid:
    names = list(schema["columns"])
    if isinstance(data, str | PathLike):
        grid = read_grid(existing(data, "the data"), names)
    elif isinstance(data, pd.DataFrame):
        grid = Grid.from_frame(data, "the DataFrame")
    elif np.ndim(data) == 2 and np.shape(data)[1] == len(names):
        return Grid.from_frame(pd.DataFrame(data, columns=names).infer_objects(), "the array")
    else:
        raise InputError(f"An array must have shape (rows, {len(names)}), with the columns {some(names)}.")
    if "width" in schema:  # trained without a header, so columns are known by position
        places = list(range(schema["width"]))
        if grid.cells.shape[1] == len(places) - 1:
            places.remove(schema["label_position"])
        if grid.cells.shape[1] != len(places):
            raise InputError(
                f"{grid.source} has {grid.cells.shape[1]} columns. The model needs {len(places)}, or one less "
                "without labels."
            )
        grid.cells.columns = list(map(str, places))
    return grid


def _features(grid: Grid, schema: Schema) -> pd.DataFrame:
    found = {name: grid.find([name]) for name in schema["columns"]}
    if absent := [name for name, column in found.items() if column is None]:
        has = f"It has: {some(grid.cells.columns, 20)}." if grid.has_header else "It has no header."
        raise InputError(f"{grid.source} lacks columns that the model needs: {some(absent, 20)}. {has}")
    if grid.cells.empty:
        raise InputError(f"{grid.source} has no rows.")
    numbers = NumberReader(grid, schema.get("decimal"), schema.get("missing"))
    return pd.DataFrame(
        {
            name: numbers.read(column, required=True)
            if schema["columns"][name] == "number"
            else read_categories(grid, column)
            for name, column in found.items()
            if column is not None
        }
    )
