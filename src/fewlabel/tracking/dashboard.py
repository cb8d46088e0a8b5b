"""A ready-made W&B workspace, one a project, that groups the folds and scores by cell."""

from collections.abc import Sequence
from contextlib import suppress

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as ws

from fewlabel.core.errors import InputError
from fewlabel.outcomes.base import Outcome
from fewlabel.report.names import METRIC_NAMES
from fewlabel.tracking.connection import SUPERSEDED

METRICS = ("balanced_accuracy", "accuracy", "auc", "recall")
GROUPING = ("study", "dataset", "method", "classifier", "variant", "labels")
MAX_RUNS, MAX_CLASSES = 200, 10
VIEW = "nw-fewlabel-v"  # the name by which W&B knows it


def dashboard(entity: str, project: str, n_classes: int = 2, metrics: Sequence[str] = METRICS) -> ws.Workspace:
    """Build the workspace. No server is asked until it is saved."""

    def bars(title: str, *metrics: str) -> panels.BarPlot:
        return panels.BarPlot(title=title, metrics=list(metrics), max_runs_to_show=MAX_RUNS)

    def by_budget(title: str, metric: str) -> panels.ScatterPlot:
        return panels.ScatterPlot(title=title, x=panels.Config("labels"), y=panels.SummaryMetric(metric))

    def lines(title: str, x: str, y: str) -> panels.LinePlot:
        return panels.LinePlot(title=title, x=x, y=[y], max_runs_to_show=MAX_RUNS)

    named = [(METRIC_NAMES[name], name) for name in metrics]
    sections: dict[str, list] = {
        "Mean scores": [bars(title, f"{name}_mean") for title, name in named],
        "95% intervals": [bars(title, f"{name}_low", f"{name}_mean", f"{name}_high") for title, name in named],
        "Classes": [
            bars(f"class {code}", f"class_{code}/recall", f"class_{code}/precision")
            for code in range(min(n_classes, MAX_CLASSES))
        ],
        "Scores against the label budget": [
            *(by_budget(title, f"{name}_mean") for title, name in named),
            by_budget("label multiplier", "label_multiplier"),
        ],
        "Folds": [lines(title, "fold_number", f"fold/{name}") for title, name in named],
        "Training": [lines("mean loss", "epoch", "train/loss"), lines("loss as it came", "live_epoch", "live/loss")],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name="fewlabel: methods by label budget",
        sections=[ws.Section(name=name, panels=charts, is_open=True) for name, charts in sections.items()],
        settings=ws.WorkspaceSettings(max_runs=MAX_RUNS),
        runset_settings=ws.RunsetSettings(
            filters=[ws.Metric("JobType") == "cell", ws.Tags().notin([SUPERSEDED])],
            groupby=[ws.Config(key) for key in GROUPING],
        ),
    )


def save_dashboard(entity: str | None, project: str, outcomes: Sequence[Outcome]) -> str:
    """Save the workspace on the server, in place of the one that was saved before, and return its address."""
    n_classes = max(len(one.stratum_names) if one.is_discrete else 0 for one in outcomes)
    metrics = dict.fromkeys(key for one in outcomes for key in (METRICS if one.is_discrete else one.metrics))
    try:
        workspace = dashboard(entity or wandb.Api().default_entity or "", project, n_classes, list(metrics))
        workspace._internal_name = VIEW  # the library has no public way to name a view, or to replace one
        with suppress(ValueError):  # if there is none yet
            workspace._internal_id = ws.Workspace.from_url(workspace.url)._internal_id
        return workspace.save().url
    except Exception as error:
        raise InputError(f"W&B did not save the dashboard: {error}") from error
