"""A cell's W&B run, which gets each fold once: settings and scores, and no rows, ids or classes' names."""

from typing import Any

import numpy as np
import pandas as pd

from fewlabel.records.results_table import CELL_COLUMNS
from fewlabel.records.schema import Cell, CellResult, FoldRecord
from fewlabel.report.names import budget, defined_scores, learner_name, mean_and_sd
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.findings import assess
from fewlabel.stats.multipliers import Multiplier
from fewlabel.tracking.connection import Connection, summary_of

SENT = "folds_sent"  # in the summary, so that the server itself says what it has


class CellRun:
    """The open W&B run of one cell. It knows from the server which folds were sent before."""

    def __init__(self, connection: Connection, cell: Cell) -> None:
        self.connection, self.cell = connection, cell
        name = f"{cell.dataset} {learner_name(cell)} {budget(cell)}"
        config = cell_config(cell) | {"study": connection.folder.parent.name}
        self.run = run = connection.open(cell.run_key, cell.cell_id, name, "cell", config)
        run.tags = tuple({*run.tags, *(tag[:64] for tag in (cell.dataset, cell.method, cell.classifier) if tag)})
        for section, axis in (("train", "epoch"), ("fold", "fold_number"), ("live", "live_epoch")):
            run.define_metric(axis, summary="none")
            run.define_metric(f"{section}/*", step_metric=axis, step_sync=False, summary="none")
        before = summary_of(run)
        self.sent, self._has_curves = set(before.get(SENT, [])), "n_epochs" in before
        self._followed, self._n_epochs, self._n_live = "", 0, before.get("n_live_epochs", 0)

    def follow(self, trainings: dict[str, dict[str, list[float]]]) -> None:
        """Log the new epochs of one training that is under way, and when that has ended those of another."""
        if self._followed not in trainings:
            self._followed, self._n_epochs = min(trainings, default=""), 0
        curves = pd.DataFrame(trainings.get(self._followed, {}))
        for _, values in curves[self._n_epochs :].iterrows():
            self._n_live = self.run.summary["n_live_epochs"] = self._n_live + 1
            self.run.log({"live_epoch": self._n_live, **values.add_prefix("live/")})
        self._n_epochs = len(curves)

    def add_folds(self, result: CellResult) -> None:
        """Pooled scores are final only when their repeat is whole."""
        final = (same for same in result.scored_together() if not result.pooled or len(same) == self.cell.folds)
        for record in (record for same in final for record in same if self._number(record) not in self.sent):
            scores = {f"fold/{name}": score for name, score in record.scores.items() if score is not None}
            self.run.log({"fold_number": self._number(record), "fold/seconds": record.seconds, **scores})
            self.sent.add(self._number(record))
        self.run.summary.update({SENT: sorted(self.sent), **fold_summary(result)})

    def finish(self, result: CellResult, multiplier: Multiplier | None) -> None:
        """Add what needs all the folds, if they are there, and close the run."""
        self.add_folds(result)
        if result.complete:
            if not self._has_curves:
                self._log_curves(result)
            self.run.summary.update(estimates(result) | multiplier_summary(multiplier))
        self.connection.close(self.cell.run_key, self.run, state_of(result, multiplier) if result.complete else None)

    def _log_curves(self, result: CellResult) -> None:
        curves = pd.concat([pd.DataFrame({k: pd.Series(v) for k, v in r.history.items()}) for r in result.records])
        for epoch, means in curves.groupby(level=0).mean().iterrows():
            self.run.log({"epoch": epoch + 1, **means.dropna().add_prefix("train/")})
            self.run.summary["n_epochs"] = epoch + 1

    def _number(self, record: FoldRecord) -> int:
        return record.repeat * self.cell.folds + record.fold


def state_of(result: CellResult, multiplier: Multiplier | None) -> object:
    """Return what a finished run shows. When this changes, the run is sent again."""
    return [result.cell.cell_id, result.cell.repeats, multiplier_summary(multiplier)]


def cell_config(cell: Cell) -> dict[str, Any]:
    """Return a flat config. Nested settings are joined with slashes, since W&B reads dots as nesting."""
    names = {name: getattr(cell, name) for name in (*CELL_COLUMNS, "folds", "repeats")}
    settings = pd.json_normalize(cell.settings, sep="/").to_dict("records")[0]
    return settings | names | {"variant": " ".join(cell.variant)}


def fold_summary(result: CellResult) -> dict[str, float]:
    """Return each metric's mean and SD over the folds so far."""
    summary: dict[str, float] = {"n_folds": len(result.records), "pooled": result.pooled}
    for metric in dict.fromkeys(name for record in result.records for name in record.scores):
        summary[f"{metric}_undefined"] = result.scores(metric).count(None)
        if values := defined_scores(result, metric):
            summary[f"{metric}_mean"], summary[f"{metric}_sd"] = mean_and_sd(values)
    return summary


def estimates(result: CellResult) -> dict[str, float]:
    """Return the 95% intervals, and each class's scores by its position."""
    assessment, found = assess(result), dict[str, float]()
    for metric, (_, low, high) in assessment.estimates.items():
        found |= {f"{metric}_low": low, f"{metric}_high": high}
    if assessment.of_columns:
        found[f"clinical_{assessment.headline}_mean"] = assessment.of_columns.mean(assessment.headline)
    if isinstance(assessment, ClassAssessment):
        for code, scores in enumerate(assessment.class_estimates.values()):
            found |= {f"class_{code}/{metric}": estimate.value for metric, estimate in scores.items()}
    return {name: value for name, value in found.items() if not np.isnan(value)}


def multiplier_summary(multiplier: Multiplier | None) -> dict[str, object]:
    """Return a label multiplier's keys for the summary, or none."""
    return {"label_multiplier": multiplier.value, "label_multiplier_bound": multiplier.bound} if multiplier else {}
