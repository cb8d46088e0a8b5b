"""The report's first chart: every method's score, and what unlabelled data gave it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fewlabel.report.answers import Answers
from fewlabel.report.names import METRIC_NAMES, brief, capitalised
from fewlabel.report.sentences import points
from fewlabel.report.style import GREY, VERDICT_COLOURS, Picture
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.verdicts import Verdict

ROWS_A_COLUMN = 45  # from which another column is begun
MAX_COLUMNS, MAX_ROWS = 3, 240
MAX_NAME = 48
INK = "#222222"
VERDICT_MARKERS = {"helps": ">", "hurts": "<", "unclear": "o"}
LEGENDS = {"helps": "unlabelled data help", "hurts": "unlabelled data hurt", "unclear": "unclear gain"}


class Row(NamedTuple):
    """One line of the chart: a method, or with no score the heading of a dataset."""

    name: str
    score: Estimate | None = None
    verdict: Verdict | None = None


def overview_figures(answers: Answers) -> Iterator[Picture]:
    """Draw a row for each method, the best of each dataset first. Many rows go on in further columns."""
    rows, n_left_out = _rows(answers)
    if not rows:
        return
    columns = _in_columns(rows)
    n_columns, n_rows, is_roomy = len(columns), max(map(len, columns)), len(columns) == 1
    n_panels = 2 if any(row.verdict for row in rows) else 1
    row_height, panel_width, font = (0.26, 3.3, 9) if is_roomy else (0.135, 7.5 / n_columns / 2, 7)
    column_width = 0.3 + 0.0075 * font * max(len(row.name) for row in rows) + n_panels * panel_width
    figure = Figure(figsize=(n_columns * column_width, 1.1 + n_rows * row_height), layout="constrained")
    grid = figure.subplots(1, n_panels * n_columns, squeeze=False).reshape(n_columns, n_panels)
    usual, *others = _metrics(answers)
    for own, axes in zip(columns, grid, strict=True):
        for ax in axes:
            ax.set(ylim=(n_rows - 0.4, -0.6), yticks=[])
            ax.tick_params(labelsize=font, left=False)
            ax.spines["left"].set_visible(False)
            for at in (at for at, row in enumerate(own) if row.score and at % 2):
                ax.axhspan(at - 0.5, at + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
        _scores(axes[0], own, _limits([end for row in rows if row.score for end in _shown_scores(row)]), is_roomy)
        axes[0].set_xlabel(capitalised(METRIC_NAMES[usual]) + (", or as named" if others else ""), size=font)
        if n_panels == 2:
            ends = [100 * end for row in rows if row.verdict for end in row.verdict.interval]
            _gains(axes[1], own, _limits([0, *ends], least=-100), is_roomy)
            axes[1].set_xlabel("Gain from unlabelled data, in points" if is_roomy else "Gain in points", size=font)
    caption = (
        "Each method's score as measured, on cases that it had not trained on. Lines are 95% confidence intervals."
    )
    if n_panels == 2:
        _legend(figure, {row.verdict.word for row in rows if row.verdict})
        caption += (
            " The gain is over the method's twin: the same method, with the same labels and no unlabelled data. "
            "A point is 0.01 of the score."
        )
        if any(row.verdict.word == "unclear" and np.prod(row.verdict.interval) > 0 for row in rows if row.verdict):
            caption += " Verdicts allow for the number of comparisons, by Holm's correction, and intervals do not."
    if n_left_out:
        caption += f" The {n_left_out} weakest are left out."
    yield Picture("Overview", "overview", caption, figure)


def _rows(answers: Answers) -> tuple[list[Row], int]:
    """Return the rows, and how many methods were left out for want of room."""
    found, overview = answers.findings.answers, answers.overview
    named = _metrics(answers)[1:]
    blocks = []
    for answer in found:
        title = overview.task(answer.best.cell) + (f", {METRIC_NAMES[answer.metric]}" if answer.metric in named else "")
        blocks.append((title, answers.methods(answer)))
    most = max(1, MAX_ROWS // max(len(blocks), 1) - 1)
    is_one_each = len(blocks) > 1 and all(len(methods[:most]) == 1 for _, methods in blocks)
    rows = []
    for title, methods in blocks[:MAX_ROWS]:
        if not is_one_each:
            rows.append(Row(brief(title, MAX_NAME)))
        for one in methods[:most]:
            name = f"{title}: {overview.in_words(one.cell)}" if is_one_each else overview.in_words(one.cell)
            rows.append(
                Row(brief(name, MAX_NAME), one.estimate(one.headline), answers.verdict_of.get(one.cell.cell_id))
            )
    return rows, sum(len(methods) for _, methods in blocks) - sum(row.score is not None for row in rows)


def _metrics(answers: Answers) -> list[str]:
    """Return the keys of the headline metrics, the commonest first."""
    return [key for key, _ in Counter(answer.metric for answer in answers.findings.answers).most_common()]


def _in_columns(rows: list[Row]) -> list[list[Row]]:
    """Cut the rows into columns. One that starts amid a dataset's methods repeats their heading."""
    length = -(-len(rows) // min(MAX_COLUMNS, -(-len(rows) // ROWS_A_COLUMN)))
    columns = []
    for start in range(0, len(rows), length):
        own, headings = rows[start : start + length], [row for row in rows[:start] if row.score is None]
        repeated = [Row(f"{headings[-1].name}, continued")] if headings and own[0].score else []
        columns.append([*repeated, *(own if own[-1].score else own[:-1])])
    return columns


def _shown_scores(row: Row) -> list[float]:
    return [*(row.score or ()), *(row.verdict.scores if row.verdict else ())]


def _limits(values: Sequence[float], least: float = -1.0) -> tuple[float, float]:
    """Return the ends of an axis. One very poor R² must not squeeze the other scores together."""
    low, high = np.clip([np.nanmin(values), np.nanmax(values)], least, None)
    margin = 0.04 * (high - low) or 0.01
    return low - margin, high + margin


def _scores(ax: Axes, rows: Sequence[Row], limits: tuple[float, float], is_roomy: bool) -> None:
    size = 5 if is_roomy else 3
    places, value, low, high = np.array([(at, *row.score) for at, row in enumerate(rows) if row.score]).reshape(-1, 4).T
    ax.hlines(places, low, high, color=INK, linewidth=1)
    twins = np.array([(row.verdict.scores[1], at) for at, row in enumerate(rows) if row.verdict]).reshape(-1, 2)
    ax.plot(*twins.T, "o", markersize=size, color=GREY, markerfacecolor="white")
    ax.plot(value.clip(*limits), places, "o", markersize=size, color=INK, clip_on=False)
    ax.set(xlim=limits, yticks=range(len(rows)), yticklabels=[row.name for row in rows])
    for at, (row, label) in enumerate(zip(rows, ax.get_yticklabels(), strict=True)):
        if row.score is None:
            label.set_fontweight("bold")
        elif is_roomy:
            ax.text(1.02, at, f"{row.score.value:.3f}    ", transform=ax.get_yaxis_transform(), va="center")


def _gains(ax: Axes, rows: Sequence[Row], limits: tuple[float, float], is_roomy: bool) -> None:
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set_xlim(limits)
    for word, colour in VERDICT_COLOURS.items():
        own = {at: row.verdict for at, row in enumerate(rows) if row.verdict and row.verdict.word == word}
        gain, low, high = (
            100 * np.array([(one.comparison.gain, *one.interval) for one in own.values()]).reshape(-1, 3).T
        )
        ax.hlines(list(own), low, high, color=colour, linewidth=1.2)
        ax.plot(gain.clip(*limits), list(own), VERDICT_MARKERS[word], markersize=5.5 if is_roomy else 3.5, color=colour)
        for at, verdict in own.items() if is_roomy else ():
            is_adjusted = word == "unclear" and np.prod(verdict.interval) > 0
            text = f"{points(verdict.comparison.gain)} {word}{' (Holm)' if is_adjusted else ''}"
            ax.text(1.02, at, text, transform=ax.get_yaxis_transform(), va="center", color=colour)


def _legend(figure: Figure, words: set[str]) -> None:
    looks = {"score": (INK, INK, "o"), "score without unlabelled data": (GREY, "white", "o")}
    looks |= {LEGENDS[w]: (colour, colour, VERDICT_MARKERS[w]) for w, colour in VERDICT_COLOURS.items() if w in words}
    marks = [
        Line2D([], [], color=edge, mfc=face, marker=marker, linestyle="none") for edge, face, marker in looks.values()
    ]
    figure.legend(marks, list(looks), loc="outside lower center", ncols=len(looks), handletextpad=0.1, columnspacing=1)
