"""Finding the column that names the subject of each row."""

from collections.abc import Sequence

import numpy as np

from fewlabel.data.classes import label_key
from fewlabel.data.grid import Grid
from fewlabel.data.options import Options

GROUP_NAMES = ("patient_id", "patientid", "case_id", "caseid")


def subject_column(grid: Grid, options: Options, taken: Sequence[str | None], labels: Sequence[str]) -> str | None:
    """Return the column of subjects in a table of labels. `taken` are the columns of the bags' ids and labels."""
    group = options.group
    if group is not None:
        return None if group == "none" and not grid.find(["none"]) else grid.column(group, "dataset.group")
    if found := grid.find(GROUP_NAMES):
        grid.notes.append(
            f"Examples with the same {found} stay on one side of each fold (dataset.group=none turns it off)."
        )
    return found


def group_names(written: Sequence[str], ids: Sequence[str]) -> np.ndarray:
    """An example with no group is a group of its own."""
    return np.array([label_key(group) or f"(alone) {name}" for group, name in zip(written, ids, strict=True)])
