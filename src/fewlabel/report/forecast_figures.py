"""The picture of the rounds so far and the forecast."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewlabel.report.names import METRIC_NAMES
from fewlabel.report.overview import Overview
from fewlabel.report.score_figures import MAX_PANELS
from fewlabel.report.style import COLOURS, Picture, legend_below, panels, wrapped
from fewlabel.stats.forecast import Forecast


def forecast_figures(forecasts: Sequence[Forecast], overview: Overview) -> Iterator[Picture]:
    """Draw the measured scores and the forecast against the labels, with a panel for each dataset."""
    if not (shown := forecasts[:MAX_PANELS]):
        return
    figure, axes = panels(len(shown), size=(4.2, 3.0))
    for ax, forecast in zip(axes, shown, strict=True):
        past = [one.best.n_labels for one in forecast.rounds]
        score, low, high = np.array([one.estimate for one in forecast.rounds]).T
        ax.errorbar(past, score, [score - low, high - score], fmt="o-", color=COLOURS[0], capsize=3, label="measured")
        ahead = [step.n_labels for step in forecast.steps]
        later, low, high = score[-1] + np.array([(0, 0, 0), *(step.gain for step in forecast.steps)]).T
        ax.plot([past[-1], *ahead], later, "--", color=COLOURS[1], label="forecast")
        ax.fill_between([past[-1], *ahead], low, high, color=COLOURS[1], alpha=0.15, linewidth=0)
        title, metric = overview.data(forecast.answer.best.cell), METRIC_NAMES[forecast.answer.metric]
        ax.set(title=wrapped(title), xlabel="Labels", ylabel=metric, xscale="log")
        ticks = [*past[:: len(past) // 4 + 1], *ahead]
        ax.set_xticks(ticks, map(str, ticks))
        ax.minorticks_off()
    legend_below(figure)
    caption = (
        "Each round's best score with its 95% CI. The band adds the usual range of gains to today's score, whose own "
        "uncertainty comes on top."
    )
    yield Picture("More labels", "more_labels", caption, figure)
