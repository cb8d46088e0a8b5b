"""The W&B run of a whole study: scores, and no rows, ids or classes' names. Images only if they are asked for."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.hashing import digest
from fewlabel.outcomes.attention import ATTENTION_METRICS
from fewlabel.records.results_table import CELL_COLUMNS, results_frame
from fewlabel.stats.findings import Findings
from fewlabel.stats.multipliers import multiplier_frame
from fewlabel.stats.verdicts import Verdicts
from fewlabel.tracking.connection import CONTENT, summary_of


def log_study(run: Any, findings: Findings, verdicts: Verdicts, images: bool) -> None:
    import wandb

    from fewlabel.report.attention_figures import attention_figures
    from fewlabel.report.curves import FALSE_POSITIVE_RATES, learning_curves, roc
    from fewlabel.report.overview import Overview, grouped
    from fewlabel.report.plane_figures import plane_figures
    from fewlabel.report.style import styled
    from fewlabel.report.tables import verdict_frame

    study = Overview(findings.results)
    folds = results_frame(study.complete).loc[:, : list(ATTENTION_METRICS)[-1]]
    pooled = folds.cell_id.isin([result.cell.cell_id for result in study.complete if result.pooled])
    metrics = list({key for result in study.complete for key in result.cell.outcome.metrics})
    folds.loc[pooled & (folds.fold > 0), metrics] = np.nan  # a repeat's score counts once in the SD
    folds = folds.drop(columns=["repeat", "fold"])
    comparison = (
        folds.groupby(list(CELL_COLUMNS), dropna=False, sort=False).agg(["mean", "std"]).dropna(axis=1, how="all")
    )
    comparison.columns = [f"{name}_{'sd' if kind == 'std' else kind}" for name, kind in comparison.columns]
    logged: dict[str, Any] = {
        "comparison": _table(comparison.reset_index()),
        "verdicts": _table(verdict_frame(verdicts.given)),
    }
    frames = {name: getattr(findings, name) for name in ("summary", "forecast", "rounds")}
    frames["answer"] = findings.answer.drop(columns="weakest_class")
    frames["multipliers"] = multiplier_frame(verdicts.multipliers)
    logged |= {name: _table(frame) for name, frame in frames.items() if len(frame)}
    for best, forecast in findings.forecasts.items():
        past = [(one.best.n_labels, *one.estimate) for one in forecast.rounds]
        ahead = [past[-1], *((step.n_labels, *step.score) for step in forecast.steps)]
        (labels, scores, *_), (later, *band), name = (
            zip(*past, strict=True),
            zip(*ahead, strict=True),
            study.data(best.cell),
        )
        logged[f"more_labels/{_key(name)}"] = wandb.plot.line_series(
            [labels, *[later] * 3], [scores, *band], ["measured", "forecast", "low", "high"], name, "labels"
        )
    for task, same in grouped(study.complete, lambda result: study.task(result.cell)).items():
        rates = {study.learner(r.cell): curve[::2].tolist() for r in same if (curve := roc(r)) is not None}
        if rates:
            x = FALSE_POSITIVE_RATES[::2].tolist()
            logged[f"roc/{_key(task)}"] = wandb.plot.line_series(
                x, list(rates.values()), list(rates), task, "false positive rate"
            )
    for (name, metric), curves in learning_curves(study).items():
        xs, ys = ([[point[axis] for point in curve] for curve in curves.values()] for axis in (0, 1))
        if curves:
            logged[f"learning/{_key(name)}"] = wandb.plot.line_series(
                xs, ys, list(curves), f"{name}: {metric}", "labels"
            )
    if images:
        with styled():
            pictures = [*attention_figures(study), *plane_figures(study)]
            logged |= {f"figures/{p.name}": wandb.Image(p.figure, caption=p.caption) for p in pictures}
    for key in summary_of(run).keys() - {CONTENT}:
        if key.removesuffix("_table") not in logged:  # its cells have left the study. A chart's data have that suffix.
            del run.summary[key]
    run.log(logged)


def _table(frame: pd.DataFrame) -> Any:
    import wandb

    return wandb.Table(
        columns=list(frame.columns), data=frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    )


def _key(name: str) -> str:
    """Make a name short and plain enough for the artifact that W&B derives from it."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return (
        plain
        if plain == name.replace(", ", "_").replace(" ", "_") and len(plain) < 50
        else f"{plain[:40]}_{digest(name)[:6]}"
    )
