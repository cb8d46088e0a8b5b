"""Figures of scores: ranks, learning curves, ROC curves and pseudo-label quality."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fewlabel.outcomes.kinds import ALL_METRICS
from fewlabel.records.schema import CellResult
from fewlabel.report.curves import FALSE_POSITIVE_RATES, learning_curves, roc
from fewlabel.report.names import METRIC_NAMES, defined_scores, shared_budget
from fewlabel.report.overview import Overview, grouped
from fewlabel.report.sentences import p_text
from fewlabel.report.style import DASHES, GREY, Picture, legend_below, panels, series_style, wrapped
from fewlabel.stats.ranks import MeanRanks, rank_methods

MAX_LINES = 6  # in one panel
MAX_PANELS = 24  # in one figure


def rank_figures(overview: Overview) -> Iterator[Picture]:
    """Draw the methods' mean ranks across datasets, for each classifier and budget."""
    contenders = [result for result in overview.complete if not result.cell.saw_hidden_labels]
    groups = grouped(
        contenders, lambda result: (result.cell.classifier, result.cell.labels, result.cell.kind, result.cell.headline)
    )
    for number, ((classifier, *_), same) in enumerate(groups.items(), start=1):
        metric, labels = same[0].cell.headline.key, shared_budget([result.cell for result in same])
        scores = overview.dataset_means(((overview.method(result.cell), result) for result in same), metric)
        if ranking := rank_methods(scores, same[0].cell.headline):
            left_out = ", ".join(name for name in scores if name not in ranking.mean_ranks)
            caption = (
                f"Mean rank by {METRIC_NAMES[metric]} over {ranking.n_datasets} datasets with {labels} labels"
                f"{f' and {classifier}' if classifier else ''}. Friedman's p: {p_text(ranking.p_value)}. "
                f"A bar joins methods within the critical difference, {ranking.critical_difference:.1f}, which cannot "
                "be told apart."
            ) + (f" Not run on every dataset: {left_out}." if left_out else "")
            yield Picture("Across datasets", f"ranks_{number}", caption, _critical_difference(ranking))


def _critical_difference(ranking: MeanRanks) -> Figure:
    ranks = ranking.mean_ranks.to_numpy()
    figure, (ax,) = panels(1, size=(5.6, 0.9 + 0.22 * len(ranks)))
    ax.plot(ranks, range(len(ranks)), "o", color=series_style(0)["color"])
    reach = np.searchsorted(ranks, ranks + ranking.critical_difference, side="right") - 1
    cliques = [(first, last) for first, last in enumerate(reach) if last > max([first, *reach[:first]])]
    for number, (first, last) in enumerate(cliques):
        ax.vlines(len(ranks) + 0.5 + 0.03 * len(ranks) * number, first - 0.2, last + 0.2, color="black", linewidth=3)
    ax.set_yticks(range(len(ranks)), [f"{wrapped(name, 45)}  {rank:.1f}" for name, rank in ranking.mean_ranks.items()])
    ax.set(
        xlabel="Mean rank (1 is best)",
        ylim=(len(ranks) - 0.5, -0.5),
        xticks=range(1, len(ranks) + 1, len(ranks) // 10 + 1),
    )
    ax.grid(axis="y", color="#eeeeee")
    return figure


def learning_figures(overview: Overview) -> Iterator[Picture]:
    """Draw the headline score against the labels, for each dataset that was run at several budgets."""
    found = [(key, curves) for key, curves in learning_curves(overview).items() if curves][:MAX_PANELS]
    if not found:
        return
    figure, axes = panels(len(found), size=(4.2, 3.2))
    styles: dict[str, int] = {}
    for ax, ((name, key), curves) in zip(axes, found, strict=True):
        metric = ALL_METRICS[key]
        best = sorted(curves, key=lambda learner: -metric.sign * np.mean([mean for _, mean, _ in curves[learner]]))
        for learner in _few(best):
            labels, mean, sd = np.array(curves[learner]).T
            style = series_style(styles.setdefault(learner, len(styles)))
            ax.plot(labels, mean, label=learner, markersize=4, **style)
            ax.fill_between(labels, *metric.clip([mean - sd, mean + sd]), color=style["color"], alpha=0.12, linewidth=0)
        budgets = sorted({point[0] for curve in curves.values() for point in curve})
        ax.set(title=wrapped(name), xlabel="Labels", ylabel=metric.name, xscale="log")
        ax.set_xticks(budgets, map(str, budgets))
        ax.minorticks_off()
    legend_below(figure)
    caption = f"Mean over {_units(overview)}, with a band of one SD, for the baseline and the best methods: "
    caption += f"{MAX_LINES} at most."
    yield Picture("Learning curves", "learning_curves", caption, figure)


def roc_figures(overview: Overview) -> Iterator[Picture]:
    """Draw the best methods' ROC curves, with a panel for each dataset and budget."""
    scored = (result for result in overview.complete if defined_scores(result, "auc"))
    tasks = overview.by_task(scored, MAX_PANELS)
    if not tasks:
        return
    figure, axes = panels(len(tasks))
    styles: dict[str, int] = {}
    for ax, (task, same) in zip(axes, tasks, strict=True):
        by_auc = {overview.learner(r.cell): r for r in sorted(same, key=lambda r: -np.mean(defined_scores(r, "auc")))}
        for learner in _few(list(by_auc)):
            draw_roc(ax, roc(by_auc[learner]), learner, styles.setdefault(learner, len(styles)))  # type: ignore[arg-type]
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6)
        ax.set(title=wrapped(task), xlabel="False positive rate", ylabel="True positive rate")
    legend_below(figure)
    caption = f"Averaged over {_units(overview)}. A panel shows the methods of highest AUC and the baseline, "
    caption += f"{MAX_LINES} at most."
    yield Picture("ROC curves", "roc", caption, figure)


def draw_roc(ax: Axes, rates: np.ndarray, label: str, series: int) -> None:
    """Draw one curve of true positive rates."""
    x, y = np.append(0, FALSE_POSITIVE_RATES), np.append(0, rates)
    style = {"color": series_style(series)["color"], "linestyle": DASHES[series % len(DASHES)]}
    ax.plot(x, y, label=label, linewidth=1.3, **style)


def coverage_figures(overview: Overview) -> Iterator[Picture]:
    """Draw how many cases each method pseudo-labels, against how many of those are right."""
    checked = (result for result in overview.complete if defined_scores(result, "pseudo_label_accuracy"))
    tasks = overview.by_task(checked, MAX_PANELS)
    if not tasks:
        return
    figure, axes = panels(len(tasks))
    styles: dict[str, int] = {}
    for ax, (task, same) in zip(axes, tasks, strict=True):
        labellers: dict[str, CellResult] = {overview.method(result.cell): result for result in same}
        for name, result in labellers.items():
            x, y = (np.mean(defined_scores(result, metric)) for metric in ("coverage", "pseudo_label_accuracy"))
            style = series_style(styles.setdefault(name, len(styles)), line=False)
            ax.plot(x, y, label=name, fillstyle="none", clip_on=False, **style)
        ax.set(title=wrapped(task), xlabel="Coverage", ylabel="Pseudo-label accuracy", xlim=(0, 1.03))
    legend_below(figure)
    caption = "How many unlabelled cases each method labels, and how many of those rightly."
    yield Picture("Pseudo-labels", "coverage", caption, figure)


def _units(overview: Overview) -> str:
    if any(result.pooled for result in overview.complete):
        return "folds, or pooled repeats where a fold could not be scored alone"
    return "folds"


def _few(best_first: list[str]) -> list[str]:
    baseline = [name for name in best_first if name.startswith(("supervised", "ad_mil"))][:1]
    return baseline + [name for name in best_first if name not in baseline][: MAX_LINES - len(baseline)]
