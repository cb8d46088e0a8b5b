"""results.csv: a row for each finished fold of each current cell."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fewlabel.core.files import csv_bytes
from fewlabel.core.outputs import Output, Outputs, starts_with
from fewlabel.outcomes.attention import ATTENTION_METRICS
from fewlabel.records.cell_columns import with_swept_settings
from fewlabel.records.schema import CellResult
from fewlabel.records.store import Store

CELL_COLUMNS = ("cell_id", "dataset", "method", "classifier", "variant", "labels", "seed")
FOLD_COLUMNS = ("repeat", "fold", "n_labelled", "n_unlabelled")
PSEUDO_LABEL_METRICS = ("coverage", "pseudo_label_accuracy")


def results_frame(results: Sequence[CellResult]) -> pd.DataFrame:
    """Return the table of results.csv."""
    rows = [
        {name: getattr(result.cell, name) for name in CELL_COLUMNS}
        | {name: getattr(record, name) for name in FOLD_COLUMNS}
        | {"variant": " ".join(result.cell.variant), "n_test": len(record.y_true), "seconds": round(record.seconds, 4)}
        | record.scores
        | {"device": record.device}
        for result in results
        for record in result.records
    ]
    metrics = dict.fromkeys(metric for result in results for metric in result.cell.outcome.metrics)
    columns = [*CELL_COLUMNS, *FOLD_COLUMNS, "n_test", *metrics, *PSEUDO_LABEL_METRICS, "seconds", *ATTENTION_METRICS]
    frame = pd.DataFrame(rows, columns=[*columns, "device"]).astype({"labels": "Int64"})
    frame = with_swept_settings(frame, [result.cell for result in results], [len(result.records) for result in results])
    return frame.sort_values([*CELL_COLUMNS[1:], "cell_id", "repeat", "fold"], ignore_index=True)


def refresh_results(store: Store, outputs: Outputs) -> tuple[list[CellResult], Path]:
    """Bring results.csv up to date, and return what it was made from and where it is."""
    with store.lock("results"):  # or a slower command could replace a newer table with an older one
        results = store.results()
        return results, outputs.write(results_file(store), csv_bytes(results_frame(results)))


def results_file(store: Store) -> Output:
    """Return where a study's results.csv goes, and how to tell that fewlabel wrote it."""
    return Output(store.folder / "results.csv", starts_with(",".join(CELL_COLUMNS)))
