"""to_label.html: a page that shows each pick, takes its label, and saves the filled sheet. It needs no network."""

import base64
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.files import as_text
from fewlabel.core.hashing import text_digest
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Table
from fewlabel.data.picks import PICK, ROUND
from fewlabel.data.previews import as_jpeg, picture_of
from fewlabel.labelling.instances import first_instances
from fewlabel.readers.tables.raw import cell_text
from fewlabel.report.templating import rendered

PICTURE_SIDE, PATCH_SIDE = 900, 256
MAX_CELLS, MAX_PATCHES = 40, 24  # that are shown of one case


def labelling_page(
    dataset: Dataset,
    table: pd.DataFrame,
    sheet: str,
    cases: np.ndarray,
    label: str,
    file_name: str,
    positions: np.ndarray,
    weights: Sequence[np.ndarray] | None = None,
) -> bytes:
    """Return the page for the picks at `positions`, whose instances, if they are bags, have these `weights`.

    `table` is the sheet, and `sheet` its CSV text. `cases` has the id of each of its rows, and `label` names its column
    to fill in. The picks are shown in the order of the data, and without their kind or any prediction, which could sway
    whoever labels them.
    """
    rows = [np.flatnonzero(cases == case) for case in dataset.ids[positions]]
    first_rows = table.iloc[[of_pick[0] for of_pick in rows]]
    values = first_rows.to_numpy(dtype=object)
    is_shown = ~pd.isna(values) & ~table.columns.isin([label, PICK, ROUND, dataset.reading.event])
    picks = []
    for at in np.argsort(positions):
        position = int(positions[at])
        content = _content(dataset, position, None if weights is None else weights[at])
        texts = {text["name"] for text in content["texts"]}
        cells = zip(table.columns[is_shown[at]], map(str, values[at, is_shown[at]]), strict=True)
        filled = list(islice(([str(name), cell] for name, cell in cells if cell and name not in texts), MAX_CELLS))
        picks.append({"id": str(dataset.ids[position]), "rows": (rows[at] + 1).tolist(), "cells": filled, **content})
    data = {
        "sheet": sheet,
        "column": list(table.columns).index(label),
        "classes": [[name, as_text(name)] for name in dataset.outcome.stratum_names if dataset.outcome.is_discrete],
        "outcome": dataset.outcome.kind,
        "event": _event_cells(dataset, table),
        "picks": picks,
        "file": file_name,
        "key": text_digest(sheet),
    }
    return rendered("labelling.html", name=dataset.name, data=data).encode(errors="replace")


def _event_cells(dataset: Dataset, table: pd.DataFrame) -> dict[str, Any] | None:
    """Return the place of the column of events, and what it holds for an event and for a censored time."""
    column, outcome = dataset.reading.event, dataset.outcome
    if column not in table:
        return None
    events = dict(zip(dataset.ids, outcome.label_columns(dataset.y)["event"], strict=True))
    cases = list(dataset.sheet.cases) if dataset.sheet else []
    written = {
        events[case]: cell_text(cell) for case, cell in zip(cases, table[column], strict=False) if case in events
    }
    seen = written.get(1, next(iter(dataset.reading.event_values), "1"))
    return {
        "column": list(table.columns).index(column),
        "seen": seen,
        "censored": written.get(0, "1" if seen == "0" else "0"),
    }


def _content(dataset: Dataset, position: int, weights: np.ndarray | None) -> dict[str, Any]:
    examples = dataset.examples
    if isinstance(examples, Table):
        row = examples.frame[list(examples.texts)].iloc[position].fillna("")
        return {"texts": [{"name": name, "text": text} for name, text in row.items()], "pictures": []}
    if weights is None:
        return {"texts": [], "pictures": [_picture(examples, position, 0, PICTURE_SIDE, "")]}
    coords = dataset.coords[position] if dataset.coords else None

    def caption(instance: int) -> str:
        return f"{instance}" + ("" if coords is None else " at ({:g}, {:g})".format(*coords[instance]))

    if not examples.are_images:
        first = ", ".join(map(caption, first_instances(weights)))
        return {"texts": [{"name": f"Of {len(weights)} instances, look first at", "text": first}], "pictures": []}
    one = Bags.from_list([examples[position]])
    pictures = [_picture(one, 0, at, PATCH_SIDE, caption(at)) for at in first_instances(weights, MAX_PATCHES)]
    heading = {"name": f"{len(pictures)} of {len(weights)} instances, the most telling first", "text": ""}
    return {"texts": [heading], "pictures": pictures}


def _picture(bags: Bags, position: int, instance: int, side: int, caption: str) -> dict[str, str]:
    jpeg = as_jpeg(picture_of(bags, position, instance), side)
    return {"jpeg": base64.b64encode(jpeg).decode(), "caption": caption}
