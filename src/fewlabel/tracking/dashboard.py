"""A ready-made W&B workspace that groups cells by method and label budget."""

import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as ws

from fewlabel.core.errors import InputError
from fewlabel.report.names import METRIC_NAMES

METRICS = ("balanced_accuracy", "accuracy", "auc", "recall")


def dashboard(entity: str, project: str) -> ws.Workspace:
    """Build the workspace. No server is asked until it is saved."""
    bars = [panels.BarPlot(title=METRIC_NAMES[name], metrics=[f"{name}_mean"]) for name in METRICS]
    budgets = [
        panels.ScatterPlot(title=METRIC_NAMES[name], x=panels.Config("labels"), y=panels.SummaryMetric(f"{name}_mean"))
        for name in METRICS
    ]
    folds = [panels.LinePlot(title=METRIC_NAMES[name], x="fold_number", y=[f"fold/{name}"]) for name in METRICS]
    sections: dict[str, list] = {
        "Mean scores": bars,
        "Scores against the label budget": budgets,
        "Folds": folds,
        "Training": [panels.LinePlot(title="loss", x="epoch", y=["train/loss"])],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name="fewlabel: methods by label budget",
        sections=[ws.Section(name=name, panels=charts, is_open=True) for name, charts in sections.items()],
        runset_settings=ws.RunsetSettings(
            filters=[ws.Metric("JobType") == "cell"],
            groupby=[ws.Config(key) for key in ("dataset", "method", "labels")],
        ),
    )


def save_dashboard(entity: str | None, project: str) -> str:
    """Save the workspace on the server, and return its address."""
    try:
        return dashboard(entity or wandb.Api().default_entity or "", project).save().url
    except Exception as error:
        raise InputError(f"W&B did not save the dashboard: {error}") from error
