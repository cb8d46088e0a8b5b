"""The picture of one cell: its confusion matrix, each class's ROC curve, and how far its probabilities hold."""

import textwrap

import numpy as np
from matplotlib.axes import Axes

from fewlabel.report.curves import roc
from fewlabel.report.names import count
from fewlabel.report.score_figures import draw_roc
from fewlabel.report.style import COLOURS, GREY, Picture, panels
from fewlabel.stats.by_class import ClassAssessment

MAX_CURVES = 6
MAX_COUNTED = 10  # classes, up to which the matrix shows its numbers
MAX_NAMED = 30
CASES_A_BIN, MAX_BINS = 12, 10


def detail_figure(assessment: ClassAssessment, name: str) -> Picture:
    """Draw a cell's confusion matrix, ROC curves and reliability diagram side by side."""
    figure, (left, middle, right) = panels(3, size=(4.0, 3.6))
    _confusion(left, assessment)
    _class_curves(middle, assessment)
    _reliability(right, assessment)
    caption = "Left: each row is shaded by its share of the class. Middle: each class against the rest"
    if len(assessment.classes) > MAX_CURVES:
        caption += f", for the {MAX_CURVES} of lowest AUC"
    caption += ". Right: on the diagonal, probabilities mean what they say. Each point stands for equally many cases."
    return Picture("Answer", name, caption, figure)


def _short(name: str) -> str:
    return name if len(name) <= 18 else textwrap.shorten(name[:17], 17, placeholder="") + "…"


def _confusion(ax: Axes, assessment: ClassAssessment) -> None:
    counts, names = assessment.confusion, [_short(name) for name in assessment.classes]
    shares = counts / assessment.class_sizes.clip(1)[:, None]
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= MAX_COUNTED:
        for (row, column), share in np.ndenumerate(shares):
            colour, size = "white" if share > 0.6 else "black", 9 if len(names) < 6 else 6
            ax.text(column, row, count(counts.item(row, column)), ha="center", va="center", color=colour, size=size)
    if len(names) <= MAX_NAMED:
        size = 9 if len(names) <= MAX_COUNTED else 6
        are_crowded = len(names) * max(map(len, names)) > 36
        ax.set_xticks(range(len(names)), names, rotation=90 if are_crowded else 0, size=size)
        ax.set_yticks(range(len(names)), names, size=size)
    ax.set(title="Confusion", xlabel="Prediction", ylabel="Label")


def _class_curves(ax: Axes, assessment: ClassAssessment) -> None:
    classes = assessment.classes
    areas = {code: assessment.class_estimates[name]["auc"].value for code, name in enumerate(classes)}
    codes = [code for code in ([1] if len(classes) == 2 else areas) if not np.isnan(areas[code])]
    for number, code in enumerate(sorted(codes, key=areas.__getitem__)[:MAX_CURVES]):
        if (rates := roc(assessment.result, code)) is not None:
            draw_roc(ax, rates, f" {_short(classes[code])}: {areas[code]:.3f}", number)  # a leading _ would hide it
    if ax.lines:
        ax.legend(loc="lower right", title="AUC")
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
    ax.set(title="ROC", xlabel="False positive rate", ylabel="True positive rate")


def _reliability(ax: Axes, assessment: ClassAssessment) -> None:
    held_out, classes = assessment.held_out, assessment.classes
    n_bins = int(np.clip(len(held_out.first_rows) // CASES_A_BIN, 2, MAX_BINS))
    claimed = np.ones_like(held_out.y) if len(classes) == 2 else held_out.decided
    curves = {"calibrated": (assessment.calibrated, COLOURS[0])}
    if assessment.calibrated is not held_out.predictions:
        curves["the method's own"] = held_out.predictions, COLOURS[4]
    for marker, (label, (probabilities, colour)) in zip("os", curves.items(), strict=False):
        said = probabilities[np.arange(len(claimed)), claimed]
        bins = [rows for rows in np.array_split(np.argsort(said, kind="stable"), n_bins) if len(rows)]
        points = np.array([(said[rows].mean(), (held_out.y == claimed)[rows].mean()) for rows in bins])
        ax.plot(*points.T, marker=marker, markersize=4, color=colour, label=label, clip_on=False)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, zorder=0)
    ax.legend(loc="best")
    of_what = _short(classes[1]) if len(classes) == 2 else "the prediction"
    ax.set(title="Reliability", xlabel=f"Probability of {of_what}", ylabel="How often it was so")
