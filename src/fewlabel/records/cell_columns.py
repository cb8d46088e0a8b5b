"""The columns that name a cell in a study's tables."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from fewlabel.records.schema import Cell

NAMES = ("dataset", "method", "classifier", "variant", "labels")


def cell_columns(cell: Cell) -> dict[str, object]:
    """Return the values that name a cell, by their columns."""
    return {name: getattr(cell, name) for name in NAMES} | {"variant": " ".join(cell.variant)}


def sorted_by_cell(frame: pd.DataFrame) -> pd.DataFrame:
    """Order the cells as results.csv does. Each cell's rows keep their order, and a budget of all labels is empty."""
    return frame.astype({"labels": "Int64"}).sort_values(list(NAMES), ignore_index=True)


def cell_frame(parts: Iterable[tuple[Cell, pd.DataFrame]], columns: Sequence[str]) -> pd.DataFrame:
    """Join each cell's rows, after the columns that name it and before those of the swept settings."""
    pairs = list(parts)
    if not pairs:
        return pd.DataFrame(columns=[*NAMES, *columns])
    cells, frames = zip(*pairs, strict=True)
    sizes = [len(frame) for frame in frames]
    names = pd.DataFrame(map(cell_columns, cells))
    names = names.take(names.index.repeat(sizes)).reset_index(drop=True)
    rows = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    return sorted_by_cell(with_swept_settings(names.join(rows), cells, sizes))


def with_swept_settings(frame: pd.DataFrame, cells: Sequence[Cell], rows_each: Sequence[int]) -> pd.DataFrame:
    """Add the swept settings to a table that has so many rows for each cell in turn."""
    owners = pd.RangeIndex(len(cells)).repeat(rows_each)
    return pd.concat([frame, swept_settings(cells).take(owners).set_axis(frame.index)], axis=1)


def swept_settings(cells: Sequence[Cell]) -> pd.DataFrame:
    """Return a row for each cell, and a column such as `method.alpha` for each setting that some method was swept over.

    A cell that did not override a setting has its default, or a gap if it has none. Numbers are numbers.
    """
    said = [dict(setting.partition("=")[::2] for setting in cell.variant) for cell in cells]
    first_of_method: dict[tuple[str, str], dict[str, str]] = {}
    keys: set[str] = set()
    for cell, own in zip(cells, said, strict=True):
        first = first_of_method.setdefault((cell.dataset, cell.method), own)
        keys |= {key for key, _ in own.items() ^ first.items()}
    columns = {}
    for key in sorted(keys):
        texts = pd.Series([one.get(key) or _default(cell, key) for cell, one in zip(cells, said, strict=True)])
        numbers = pd.to_numeric(texts, errors="coerce")
        columns[key] = numbers if numbers.count() == texts.count() else texts
    return pd.DataFrame(columns, index=range(len(cells)))


def _default(cell: Cell, key: str) -> str | None:
    """A part's setting goes by its last name, so it is looked for at any depth."""
    group, *names = key.split(".")
    found = {str(value) for path, value in _leaves(cell.settings) if group in path and path[-1:] == names[-1:]}
    if len(found) != 1:
        return None
    (text,) = found
    return {"None": None, "True": "true", "False": "false"}.get(text, text)


def _leaves(node: dict[str, Any]) -> Iterator[tuple[list[str], Any]]:
    for name, value in node.items():
        below = _leaves(value) if isinstance(value, dict) else [([], value)]
        yield from (([name, *path], leaf) for path, leaf in below)
