"""The columns that name a cell in a study's tables."""

import pandas as pd

from fewlabel.stats.records import Cell

NAMES = ("dataset", "method", "classifier", "variant", "labels")


def cell_columns(cell: Cell) -> dict[str, object]:
    return {name: getattr(cell, name) for name in NAMES} | {"variant": " ".join(cell.variant)}


def sorted_by_cell(frame: pd.DataFrame) -> pd.DataFrame:
    """Order the cells as results.csv does. Each cell's rows keep their order, and a budget of all labels is empty."""
    return frame.astype({"labels": "Int64"}).sort_values(list(NAMES), ignore_index=True)
