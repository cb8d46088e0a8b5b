"""The report's tables, before they are written in any format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fewlabel.outcomes.attention import ATTENTION_METRICS
from fewlabel.outcomes.kinds import ALL_METRICS
from fewlabel.records.cell_columns import NAMES, cell_columns, with_swept_settings
from fewlabel.records.schema import CellResult
from fewlabel.report.names import (
    METRIC_NAMES,
    MULTIPLIER,
    POOLED,
    capitalised,
    decimals,
    defined_scores,
    mean_and_sd,
    multiplier_texts,
    shared_budget,
    status,
)
from fewlabel.report.overview import Overview, grouped
from fewlabel.report.sentences import caveats, other_budget, p_text, points
from fewlabel.stats.multipliers import Multiplier
from fewlabel.stats.verdicts import Verdict


@dataclass(frozen=True)
class Entry:
    """The text at one place of a table."""

    text: str
    mark: str = ""  # best, worst, flawed, or a verdict


@dataclass(frozen=True)
class TextTable:
    """A table of finished text, which can be written as HTML, CSV, Markdown or LaTeX."""

    name: str  # of its files
    title: str
    header: list[tuple[str, str]]  # each column's group, which may be empty, and name
    rows: list[list[Entry]]
    note: str = ""
    n_names: int = 1  # the leading columns, which hold names and not numbers

    @classmethod
    def plain(
        cls, name: str, title: str, header: Iterable[str], rows: Iterable[Iterable[str]], note: str, n_names: int = 1
    ) -> Self:
        """Return a table with one line of header, in which no entry is marked."""
        entries = [[Entry(str(text)) for text in row] for row in rows]
        return cls(name, title, [("", text) for text in header], entries, note, n_names)


def score_tables(overview: Overview) -> list[TextTable]:
    """Return a table for each metric, the headline first: methods down, and datasets by classifiers across."""
    headlines = [result.cell.headline.key for result in overview.results]
    secondary = [metric.key for result in overview.results for metric in result.cell.outcome.secondary]
    metrics = dict.fromkeys([*headlines, *secondary, *ATTENTION_METRICS])
    return [
        _score_table(overview, metric)
        for metric in metrics
        if any(defined_scores(r, metric) for r in overview.results) or metric in headlines
    ]


def _score_table(overview: Overview, metric: str) -> TextTable:
    shown = [one for one in overview.results if metric in one.cell.outcome.metrics or defined_scores(one, metric)]
    one_budget = len({result.cell.labels for result in shown}) == 1
    task_of = overview.data if one_budget else overview.task
    rows: dict[str, dict[tuple[str, str], CellResult]] = {}  # by method, and then by task and classifier
    for result in sorted(shown, key=lambda result: result.cell.saw_hidden_labels):
        cell = result.cell
        name = overview.method(cell) + (f" [superseded, {cell.cell_id[:6]}]" if result.superseded else "")
        rows.setdefault(name, {})[task_of(cell), cell.classifier] = result
    order = sorted(shown, key=lambda result: (overview.data(result.cell), result.cell.labels or np.inf))
    tasks = list(dict.fromkeys(task_of(result.cell) for result in order))
    filled = dict.fromkeys(key for row in rows.values() for key in row)
    columns = sorted(filled, key=lambda key: (tasks.index(key[0]), not key[1]))
    scores = {
        key: {name: defined_scores(row[key], metric) for name, row in rows.items() if key in row and row[key].complete}
        for key in columns
    }
    for classifier, same in grouped(columns, lambda column: column[1]).items():
        means = overview.dataset_means(((name, rows[name][key]) for key in same for name in scores[key]), metric)
        if len(means) > 1 and one_budget and not ALL_METRICS[metric].has_unit:
            scores["Mean", classifier] = means.dropna(axis=1).to_dict("list")
    ceilings = {name for name, row in rows.items() if any(one.cell.saw_hidden_labels for one in row.values())}
    marks = {key: _best_and_worst(found, ceilings, metric) for key, found in scores.items()}
    unit = "the labels' unit" if ALL_METRICS[metric].has_unit else "percent"
    body = [
        [
            Entry(name),
            *(_entry(row.get(key), metric, scores[key].get(name), marks[key].get(name, "")) for key in scores),
        ]
        for name, row in rows.items()
    ]
    note = (
        f"Mean (SD) over folds, in {unit}; under Mean, over datasets, each counted once. The best and worst of a "
        "column are marked, leaving out methods that saw the hidden labels; a mark is no test of significance. [k] "
        "counts folds in which the score is undefined."
    )
    if any(result.is_pooled(metric) for result in shown):
        note += f" [pooled]: {POOLED}"
    unnamed = "no classifier" if any(classifier for _, classifier in columns) else ""
    title = capitalised(METRIC_NAMES[metric])
    return TextTable(
        metric,
        title + (f", {shared_budget([result.cell for result in shown])} labels" if one_budget else ""),
        [("", "Method"), *((task, classifier or unnamed) for task, classifier in scores)],
        body,
        note,
    )


def _best_and_worst(scores: dict[str, list[float]], ceilings: set[str], metric: str) -> dict[str, str]:
    """Return the marks of one column, by method. It has none if all its means are shown as equal."""
    sign = ALL_METRICS[metric].sign
    merits = {
        name: sign * round(float(np.mean(own)), decimals(abs(float(np.mean(own)))))
        for name, own in scores.items()
        if own and name not in ceilings
    }
    if len(set(merits.values())) < 2:
        return {}
    marks = {max(merits.values()): "best", min(merits.values()): "worst"}
    return {name: marks.get(merit, "") for name, merit in merits.items()}


def _entry(result: CellResult | None, metric: str, scores: list[float] | None, mark: str) -> Entry:
    if result and not result.complete:
        return Entry(status(result), "flawed")
    if not scores:
        return Entry("undefined" if result else "")
    mean, sd = mean_and_sd(scores)
    factor, places = (1, decimals(mean)) if ALL_METRICS[metric].has_unit else (100, 1)
    text = f"{factor * mean:.{places}f}" + (f" ({factor * sd:.{places}f})" if len(scores) > 1 else "")
    if result and result.is_pooled(metric):
        text += " [pooled]"
    elif result and (undefined := result.scores(metric).count(None)):
        text += f" [{undefined}]"
    return Entry(text, mark)


def verdict_frame(verdicts: Sequence[Verdict]) -> pd.DataFrame:
    """Return the table of verdicts.csv."""
    rows = [
        (*cell_columns(v.cell).values(), v.metric, v.other.method, v.comparison.gain, *v.interval, v.p_value, v.word)
        for v in verdicts
    ]
    columns = [*NAMES, "metric", "twin", "gain", "low", "high", "p_value", "verdict"]
    frame = pd.DataFrame(rows, columns=columns).astype({"labels": "Int64"})
    tests = [verdict.head_to_head and verdict.head_to_head.sign_test() for verdict in verdicts]
    frame["disagreement"] = pd.Series([verdict.disagreement for verdict in verdicts], dtype=float)
    for name in ("gain", "low", "high", "p_value"):
        frame[f"settle_{name}"] = pd.Series([getattr(test, name, None) for test in tests], dtype=float)
    frame["settle_verdict"] = [getattr(test, "word", None) for test in tests]
    return with_swept_settings(frame, [verdict.cell for verdict in verdicts], [1] * len(verdicts))


def comparison_frame(verdicts: Sequence[Verdict]) -> pd.DataFrame:
    """As `verdict_frame`, with all that names the other cell."""
    others = pd.DataFrame([cell_columns(verdict.other) for verdict in verdicts], columns=list(NAMES[2:]))
    frame = verdict_frame(verdicts).rename(columns={"twin": "against"})
    return frame.join(others.astype({"labels": "Int64"}).add_prefix("against_"))


def verdict_table(overview: Overview, verdicts: Sequence[Verdict], name: str, title: str) -> TextTable:
    """Return a row for each verdict. The last column is there only if some verdict has a caveat."""
    header = ["Data", "Method", "Against", "Metric", "Verdict", "Gain", "95% CI", "Adjusted p", "Detectable"]
    rows = [_verdict_row(overview, verdict) for verdict in verdicts]
    said = dict.fromkeys(text for verdict in verdicts for text in caveats(verdict).values())
    if said:
        header.append("Note")
        rows = [[*row, Entry(", ".join(caveats(verdict)))] for row, verdict in zip(rows, verdicts, strict=True)]
    note = "In points. Detectable is the smallest true gain that this study would find 80% of the time."
    return TextTable(name, title, [("", text) for text in header], rows, " ".join([note, *said]), n_names=5)


def _verdict_row(overview: Overview, verdict: Verdict) -> list[Entry]:
    cell, other, least = verdict.cell, verdict.other, verdict.detectable
    against = overview.method(other) if other.classifier == cell.classifier else overview.learner(other)
    names = [overview.task(cell), overview.learner(cell), against + other_budget(verdict), METRIC_NAMES[verdict.metric]]
    numbers = [points(verdict.comparison.gain), " to ".join(map(points, verdict.interval)), p_text(verdict.p_value)]
    if least is None:
        numbers.append("none")
    else:
        numbers.append(f"{100 * least:.1f}" if least else "")
    return [*map(Entry, names), Entry(verdict.word, mark=verdict.word), *map(Entry, numbers)]


def multiplier_table(overview: Overview, multipliers: Sequence[Multiplier]) -> TextTable:
    """Return a row for each label multiplier."""
    header = ["Data", "Method", "Metric", "Score", "Labels that its twin needs", "Multiplier"]
    rows = []
    for one in multipliers:
        names = [overview.task(one.cell), overview.learner(one.cell), one.cell.headline.name]
        rows.append([*names, f"{100 * one.score:.1f}", *multiplier_texts(one)])
    note = (
        f"{MULTIPLIER} It is read off the twin's learning curve, and is a bound where that does not reach. It is no "
        "test: where the curve is flat, chance moves it far."
    )
    return TextTable.plain("multipliers", "Label multipliers", header, rows, note, n_names=3)


def time_table(overview: Overview) -> TextTable | None:
    """Return how long each labeller took for one unlabelled case, or None if the study has no labeller."""
    times: dict[tuple[str, str], list[float]] = {}  # in microseconds, by method and task
    for result in overview.complete:
        key = overview.method(result.cell), overview.task(result.cell)
        for record in result.records:
            if record.labelling_seconds and record.n_unlabelled:
                times.setdefault(key, []).append(1e6 * record.labelling_seconds / record.n_unlabelled)
    if not times:
        return None
    medians = {key: f"{np.median(each):.1f}" for key, each in times.items()}
    methods, tasks = map(dict.fromkeys, zip(*times, strict=True))
    rows = [[method, *(medians.get((method, task), "") for task in tasks)] for method in methods]
    note = "Median over folds of the labeller's whole fit, divided by the unlabelled examples, on one thread."
    return TextTable.plain("time_per_point", "Microseconds per point", ["Method", *tasks], rows, note)
