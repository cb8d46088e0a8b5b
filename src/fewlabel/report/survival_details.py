"""What the report says of one cell that predicts survival: its risk groups, and how far its curves hold."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fewlabel.outcomes.continuous import as_written
from fewlabel.outcomes.hazards import had_event, kaplan_meier, share_surviving, times_of
from fewlabel.outcomes.survival import Survival
from fewlabel.report.names import Fact
from fewlabel.report.style import COLOURS, DASHES, GREY, Picture, panels
from fewlabel.report.tables import TextTable
from fewlabel.stats.assessment import Assessment

GROUPS = {"low": COLOURS[0], "middle": COLOURS[2], "high": COLOURS[1]}
CASES_A_BIN, MAX_BINS = 30, 8


class Group(NamedTuple):
    """Some held-out cases, with the share of them that is without the event at the horizon."""

    y: np.ndarray
    predicted: float
    observed: float  # by Kaplan and Meier


def about_risk_groups(assessment: Assessment) -> list[Fact]:
    """Count the events, and say how the groups of low and of high risk fare."""
    outcome, y = _outcome(assessment), assessment.held_out.of_examples("y_true")
    facts = [Fact("Tested on", outcome.summary(y), True)]
    groups = {name: group for name, group in _risk_groups(assessment).items() if not np.isnan(group.observed)}
    if shares := [f"{group.observed:.0%} of {name}" for name, group in groups.items()]:
        facts.append(
            Fact("Risk groups", f"without the event at time {as_written(outcome.horizon)}: {', '.join(shares)} risk")
        )
    return facts


def risk_group_table(assessment: Assessment) -> TextTable:
    """Return a row for each risk group."""
    rows = [
        [name, str(len(y)), str(had_event(y).sum()), f"{predicted:.2f}", f"{observed:.2f}".replace("nan", "unknown")]
        for name, (y, predicted, observed) in _risk_groups(assessment).items()
    ]
    note = (
        "The groups are cut at the thirds of each model's training cases. The last two columns give the share that is "
        f"without the event at time {as_written(_outcome(assessment).horizon)}. The predictions are the "
        "method's own, which a fitted model calibrates."
    )
    header = ["Risk", "Cases", "Events", "Predicted", "Observed"]
    return TextTable.plain("risk_groups", "Risk groups", header, rows, note)


def survival_figure(assessment: Assessment, name: str) -> Picture:
    """Draw each risk group's Kaplan-Meier curve, and the calibration at the horizon."""
    figure, (left, right) = panels(2, size=(4.6, 3.6))
    _curves(left, _risk_groups(assessment))
    _calibration(right, assessment)
    caption = (
        "Left: cases that their model had not trained on, in groups that were cut at the thirds of its training cases' "
        "risks. Ticks are censored cases. Right: on the diagonal, predicted chances mean what they say. Each point "
        "stands for equally many cases."
    )
    return Picture("Answer", name, caption, figure)


def _outcome(assessment: Assessment) -> Survival:
    assert isinstance(assessment.outcome, Survival)
    return assessment.outcome


def _group(outcome: Survival, y: np.ndarray, predictions: np.ndarray) -> Group:
    predicted = float(outcome.survival_at(predictions, outcome.horizon).mean())
    return Group(y, predicted, share_surviving(y, outcome.horizon))


def _cases(assessment: Assessment) -> tuple[np.ndarray, np.ndarray]:
    held_out = assessment.held_out
    return held_out.of_examples("y_true"), held_out.by_example(held_out.predictions)


def _risk_groups(assessment: Assessment) -> dict[str, Group]:
    outcome, (y, predictions) = _outcome(assessment), _cases(assessment)
    members = {name: outcome.risk_groups(predictions) == code for code, name in enumerate(GROUPS)}
    return {name: _group(outcome, y[rows], predictions[rows]) for name, rows in members.items() if rows.any()}


def _curves(ax: Axes, groups: dict[str, Group]) -> None:
    for (name, group), dash in zip(groups.items(), DASHES, strict=False):
        times, shares = kaplan_meier(group.y)
        ax.step(times, shares, where="post", color=GROUPS[name], linestyle=dash, label=f"{name} ({len(group.y)})")
        censored = np.unique(times_of(group.y[~had_event(group.y)]))
        heights = shares[np.searchsorted(times, censored, "right") - 1]
        ax.plot(censored, heights, "|", color=GROUPS[name], markersize=4, markeredgewidth=0.5)
    ax.legend(title="Risk", loc="best")
    ax.set(
        title="Kaplan-Meier curves",
        xlabel="Time, in the labels' unit",
        ylabel="Share without the event",
        ylim=(0, 1.02),
        xlim=(0, None),
    )


def _calibration(ax: Axes, assessment: Assessment) -> None:
    outcome, (y, predictions) = _outcome(assessment), _cases(assessment)
    order = np.argsort(outcome.survival_at(predictions, outcome.horizon), kind="stable")
    bins = filter(len, np.array_split(order, np.clip(len(y) // CASES_A_BIN, 2, MAX_BINS)))
    points = np.array([_group(outcome, y[rows], predictions[rows])[1:] for rows in bins])
    low = max(0.0, float(np.nanmin(points)) - 0.1)
    ax.plot([low, 1], [low, 1], color=GREY, linewidth=0.6)
    ax.plot(*points.T, marker="o", markersize=4, color=COLOURS[0], clip_on=False)
    ax.set(
        title=f"Calibration at time {as_written(outcome.horizon)}", xlabel="Predicted chance to be without the event"
    )
    ax.set(ylabel="Kaplan-Meier estimate")
