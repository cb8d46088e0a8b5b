"""to_label.html: a page that shows each pick, takes its label, and saves the filled sheet. It needs no network."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.files import as_text, csv_bytes
from fewlabel.core.hashing import digest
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
    cases: np.ndarray,
    label: str,
    file_name: str,
    positions: np.ndarray,
    weights: Sequence[np.ndarray] | None = None,
) -> bytes:
    """Return the page for the picks at `positions`, whose instances, if they are bags, have these `weights`.

    `table` is the sheet, `cases` has the id of each of its rows, and `label` names its column to fill in. The picks are
    shown in the order of the data, and without their kind or any prediction, which could sway whoever labels them.
    """
    sheet = csv_bytes(table).decode()
    shown = table.drop(columns=[label, PICK, ROUND, dataset.reading.event], errors="ignore")
    picks = []
    for at in np.argsort(positions):
        position = int(positions[at])
        rows = np.flatnonzero(cases == dataset.ids[position])
        content = _content(dataset, position, None if weights is None else weights[at])
        texts = {text["name"] for text in content["texts"]}
        cells = [[str(name), str(cell)] for name, cell in shown.iloc[rows[0]].dropna().items() if name not in texts]
        filled = [cell for cell in cells if cell[1]][:MAX_CELLS]
        picks.append({"id": str(dataset.ids[position]), "rows": (rows + 1).tolist(), "cells": filled, **content})
    data = {
        "rows": pd.read_csv(io.StringIO(sheet), header=None, dtype=str, na_filter=False).to_numpy().tolist(),
        "column": list(table.columns).index(label),
        "classes": [[name, as_text(name)] for name in dataset.outcome.stratum_names if dataset.outcome.is_discrete],
        "outcome": dataset.outcome.kind,
        "event": _event_cells(dataset, table),
        "picks": picks,
        "file": file_name,
        "key": digest(sheet),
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
