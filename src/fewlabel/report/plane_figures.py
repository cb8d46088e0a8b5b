"""Figures for tables of two features: the labelled plane, and a persistence diagram before and after a point."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from fewlabel.data.wild_values import find_fences, is_wild
from fewlabel.outcomes.base import UNLABELED
from fewlabel.records.schema import CellResult
from fewlabel.report.overview import Overview
from fewlabel.report.style import GREY, Picture, legend_below, panels, series_style, wrapped

MAX_METHODS = 12
MAX_DATASETS = 3


def plane_figures(overview: Overview) -> Iterator[Picture]:
    """Draw the first fold's given and inferred labels, and a persistence diagram, for each table of two features."""
    planar = (result for result in overview.complete if "plane" in result.records[0].evidence)
    for number, (task, same) in enumerate(overview.by_task(planar, MAX_DATASETS), start=1):
        methods = dict(list({overview.method(result.cell): result for result in same}.items())[:MAX_METHODS])
        caption = f"{task}: the given and inferred labels of the first fold."
        yield Picture("The labelled plane", f"plane_{number}", caption, _planes(methods))
        if (diagrams := _diagrams(same[0])) is not None:
            caption = (
                f"{task}: each class's dimension-0 diagram, on standardised features, before and after one unlabelled "
                "point (the star) is added. Every bar is born at 0, so the two diagrams stand side by side."
            )
            yield Picture("The labelled plane", f"persistence_{number}", caption, diagrams)


def _points(result: CellResult) -> list[np.ndarray]:
    """Return the first fold's points with their given and inferred labels, less any that would squash the picture."""
    evidence = result.records[0].evidence
    shown = ~is_wild(evidence["plane"], find_fences(evidence["plane"])).any(axis=1)
    return [evidence[key][shown] for key in ("plane", "plane_given", "plane_inferred")]


def _planes(methods: dict[str, CellResult]) -> Figure:
    figure, axes = panels(len(methods))
    for ax, (name, result) in zip(axes, methods.items(), strict=True):
        X, given, inferred = _points(result)
        ax.plot(*X[inferred == UNLABELED].T, "x", color=GREY, markersize=3, markeredgewidth=0.5, label="abstained")
        for code, label in enumerate(result.cell.outcome.stratum_names):
            style, found = series_style(code, line=False), X[(inferred == code) & (given == UNLABELED)]
            ax.plot(*found.T, markersize=2.7, alpha=0.5, markeredgewidth=0, label=f"inferred {label}", **style)
            ax.plot(*X[given == code].T, markeredgecolor="black", zorder=3, label=f"given {label}", **style)
        ax.set(title=wrapped(name), xticks=[], yticks=[])
    legend_below(figure)
    return figure


def _diagrams(result: CellResult) -> Figure | None:
    from fewlabel.topology.fast import single_linkage

    X, given, _ = _points(result)
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
    codes = np.setdiff1d(given, [UNLABELED])[:2]
    if not (given == UNLABELED).any():
        return None
    point = X[given == UNLABELED][0]
    figure, (plane, *axes) = panels(1 + len(codes))
    plane.plot(*point, "*", color="black", markersize=14)
    plane.set(title="The labelled points", xticks=[], yticks=[])
    for ax, code in zip(axes, codes, strict=True):
        style = series_style(code, line=False)
        plane.plot(*X[given == code].T, markersize=4, **style)
        for side, points in enumerate([X[given == code], np.vstack([X[given == code], point])]):
            deaths = single_linkage(points)[1]
            ax.plot(np.full(len(deaths), side), deaths, fillstyle="none", **style)
        ax.set(
            title=wrapped(f"Class {result.cell.outcome.stratum_names[code]}"),
            ylabel="Death",
            xlim=(-0.6, 1.6),
            ylim=(0, None),
        )
        ax.set_xticks([0, 1], ["before", "after"])
    return figure
