"""What each cell predicted for each case while the case was held out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewlabel.stats.cell_columns import NAMES, cell_columns, sorted_by_cell
from fewlabel.stats.held_out import HeldOut
from fewlabel.stats.records import CellResult

CASE_COLUMNS = ("id", "group", "label", "prediction")


def out_of_fold_frame(results: Sequence[CellResult]) -> pd.DataFrame:
    """Return a row for each cell and tested case, with its probabilities averaged over the repeats.

    The prediction is the class of the highest average. `p_<class>` is NaN for a class that the cell's data lack.
    """
    frames = [_cases(result) for result in results if result.records]
    return sorted_by_cell(pd.concat(frames) if frames else pd.DataFrame(columns=[*NAMES, *CASE_COLUMNS]))


def _cases(result: CellResult) -> pd.DataFrame:
    held_out, classes = HeldOut(result.records), np.array(result.cell.classes)
    ids = np.concatenate([record.ids for record in result.records])[held_out.first_rows]
    groups = np.concatenate([record.groups for record in result.records])[held_out.first_rows]
    probabilities = np.array([held_out.by_example(column) for column in held_out.probabilities.T])  # (classes, cases)
    labels, predictions = classes[held_out.y[held_out.first_rows]], classes[probabilities.argmax(axis=0)]
    frame = pd.DataFrame(
        cell_columns(result.cell)
        | dict(zip(CASE_COLUMNS, (ids, groups, labels, predictions), strict=True))
        | {f"p_{name}": column for name, column in zip(classes, probabilities, strict=True)}
    )
    return frame.iloc[np.lexsort((ids, frame["id"].str.len()))]  # so that 2 comes before 10
