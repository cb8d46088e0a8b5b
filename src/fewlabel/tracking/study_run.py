"""The W&B run of a whole study: scores, and no rows, ids or classes' names. Images only if they are asked for."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.hashing import digest
from fewlabel.outcomes.attention import ATTENTION_METRICS
from fewlabel.records.results_table import CELL_COLUMNS, results_frame
from fewlabel.records.schema import CellResult
from fewlabel.report.curves import FALSE_POSITIVE_RATES, learning_curves, roc
from fewlabel.report.overview import Overview
from fewlabel.report.tables import verdict_frame
from fewlabel.stats.findings import Findings
from fewlabel.stats.multipliers import multiplier_frame
from fewlabel.stats.verdicts import Verdicts
from fewlabel.tracking.connection import CONTENT, summary_of


def log_study(run: Any, findings: Findings, verdicts: Verdicts, images: bool) -> None:
    """Log a study's tables and charts, and remove those that no longer apply."""
    overview = Overview(findings.results)
    logged = _tables(overview, findings, verdicts) | _charts(overview, findings)
    if images:
        logged |= _images(overview)
    for key in summary_of(run).keys() - {CONTENT}:
        if key.removesuffix("_table") not in logged:  # its cells have left the study. A chart's data have that suffix.
            del run.summary[key]
    run.log(logged)


def _tables(overview: Overview, findings: Findings, verdicts: Verdicts) -> dict[str, Any]:
    import wandb

    optional = {name: getattr(findings, name) for name in ("summary", "forecast", "rounds")}
    optional["answer"] = findings.answer.drop(columns="weakest_class")
    optional["multipliers"] = multiplier_frame(verdicts.multipliers)
    frames = {"comparison": _means_and_sds(overview.complete), "verdicts": verdict_frame(verdicts.given)}
    frames |= {name: frame for name, frame in optional.items() if len(frame)}
    return {
        name: wandb.Table(list(frame.columns), frame.astype(object).where(frame.notna(), None).to_numpy().tolist())
        for name, frame in frames.items()
    }


def _means_and_sds(results: list[CellResult]) -> pd.DataFrame:
    folds = results_frame(results).loc[:, : list(ATTENTION_METRICS)[-1]]
    pooled = folds.cell_id.isin([result.cell.cell_id for result in results if result.pooled])
    metrics = list({key for result in results for key in result.cell.outcome.metrics})
    folds.loc[pooled & (folds.fold > 0), metrics] = np.nan  # a repeat's score counts once in the SD
    by_cell = folds.drop(columns=["repeat", "fold"]).groupby(list(CELL_COLUMNS), dropna=False, sort=False)
    table = by_cell.agg(["mean", "std"]).dropna(axis=1, how="all")
    table.columns = [f"{name}_{'sd' if kind == 'std' else kind}" for name, kind in table.columns]
    return table.reset_index()


def _charts(overview: Overview, findings: Findings) -> dict[str, Any]:
    from wandb.plot import line_series

    charts = {}
    for best, forecast in findings.forecasts.items():
        past = [(one.best.n_labels, *one.estimate) for one in forecast.rounds]
        ahead = [past[-1], *((step.n_labels, *step.score) for step in forecast.steps)]
        labels, scores, *_ = zip(*past, strict=True)
        later, *band = zip(*ahead, strict=True)
        name, series = overview.data(best.cell), ["measured", "forecast", "low", "high"]
        charts[f"more_labels/{_key(name)}"] = line_series(
            [labels, *[later] * 3], [scores, *band], series, name, "labels"
        )
    for task, same in overview.by_task(overview.complete):
        curves = {overview.learner(result.cell): roc(result) for result in same}
        if rates := {learner: curve[::2].tolist() for learner, curve in curves.items() if curve is not None}:
            x = FALSE_POSITIVE_RATES[::2].tolist()
            charts[f"roc/{_key(task)}"] = line_series(x, list(rates.values()), list(rates), task, "false positive rate")
    for (name, metric), by_learner in learning_curves(overview).items():
        if by_learner:
            xs = [[n_labels for n_labels, _, _ in curve] for curve in by_learner.values()]
            ys = [[mean for _, mean, _ in curve] for curve in by_learner.values()]
            charts[f"learning/{_key(name)}"] = line_series(xs, ys, list(by_learner), f"{name}: {metric}", "labels")
    return charts


def _images(overview: Overview) -> dict[str, Any]:
    import wandb

    from fewlabel.report.attention_figures import attention_figures
    from fewlabel.report.plane_figures import plane_figures
    from fewlabel.report.style import styled

    with styled():
        pictures = [*attention_figures(overview), *plane_figures(overview)]
        return {f"figures/{one.name}": wandb.Image(one.figure, caption=one.caption) for one in pictures}


def _key(name: str) -> str:
    """Make a name short and plain enough for the artifact that W&B derives from it."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    if plain == name.replace(", ", "_").replace(" ", "_") and len(plain) < 50:
        return plain
    return f"{plain[:40]}_{digest(name)[:6]}"
