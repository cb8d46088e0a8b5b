"""What the report says of one cell that predicts a number: its errors, and predicted against true."""

import numpy as np

from fewlabel.calibration.numbers import COVERAGE, conformal_margin
from fewlabel.outcomes.continuous import rounded
from fewlabel.report.detail_tables import suspects
from fewlabel.report.names import CI, Fact, with_interval
from fewlabel.report.style import COLOURS, GREY, Picture, panels
from fewlabel.report.tables import TextTable
from fewlabel.stats.assessment import Assessment


def about_errors(assessment: Assessment) -> list[Fact]:
    """Give the errors in the labels' own unit."""
    margin = conformal_margin(assessment.held_out)
    most = "" if np.isnan(margin) else f"; {COVERAGE:.0%} of errors are within {rounded(margin, 3)}"
    return [Fact("Mean error", f"{with_interval(assessment.estimate('mae'), CI)}{most}")]


def error_table(assessment: Assessment) -> TextTable:
    """Return the cases whose labels lie furthest from their predictions."""
    rows = [[case["id"], rounded(case["label"]), rounded(case["prediction"])] for case in suspects(assessment)]
    note = "The model, which had not seen these labels, misses them by most. It may be wrong, and not the label."
    return TextTable.plain("suspects", "Labels worth checking", ["Case", "Label", "Prediction"], rows, note)


def number_figure(assessment: Assessment, name: str) -> Picture:
    """Draw the predictions against the true values, and the errors against the predictions."""
    held_out = assessment.held_out
    true, predicted = held_out.of_examples("y_true"), held_out.by_example(held_out.decided)
    figure, (left, right) = panels(2, size=(4.2, 3.8))
    dots = {"s": 14, "color": COLOURS[0], "alpha": float(np.clip(200 / len(true), 0.1, 0.8)), "linewidths": 0}
    ends = np.array([min(true.min(), predicted.min()), max(true.max(), predicted.max())])
    left.plot(ends, ends, color=GREY, linewidth=0.8)
    left.scatter(true, predicted, rasterized=len(true) > 5000, **dots)  # type: ignore[arg-type]
    left.set(title="Predicted against true", xlabel="True", ylabel="Predicted")
    right.axhline(0, color=GREY, linewidth=0.8)
    right.scatter(predicted, true - predicted, rasterized=len(true) > 5000, **dots)  # type: ignore[arg-type]
    right.set(title="Errors", xlabel="Predicted", ylabel="True minus predicted")
    caption = "Each point is a case that its model had not trained on."
    if not np.isnan(margin := conformal_margin(held_out)):
        right.axhspan(-margin, margin, color=COLOURS[0], alpha=0.08, linewidth=0)
        caption += f" The band holds {COVERAGE:.0%} of the errors."
    return Picture("Answer", name, caption, figure)
