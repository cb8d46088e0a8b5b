"""The report's tables, before they are written in any format."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fewlabel.outcomes.attention import ATTENTION_METRICS
from fewlabel.records.cell_columns import NAMES, cell_columns, with_swept_settings
from fewlabel.records.schema import CellResult
from fewlabel.report.names import (
    METRIC_NAMES,
    MULTIPLIER,
    POOLED,
    capitalised,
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
    text: str
    mark: str = ""  # best, worst, flawed, or a verdict


@dataclass(frozen=True)
class TextTable:
    name: str  # of its files
    title: str
    header: list[tuple[str, str]]  # each column's group, which may be empty, and name
    rows: list[list[Entry]]
    note: str = ""
    n_names: int = 1  # the leading columns, which hold names and not numbers


def score_tables(overview: Overview) -> list[TextTable]:
    """Return a table for each metric, the headline first: methods down, and datasets by classifiers across."""
    headlines = [result.cell.headline.key for result in overview.results]
    metrics = dict.fromkeys([*headlines, "accuracy", "auc", "recall", *ATTENTION_METRICS])
    return [
        _score_table(overview, metric)
        for metric in metrics
        if any(defined_scores(r, metric) for r in overview.results) or metric in headlines
    ]


def _score_table(overview: Overview, metric: str) -> TextTable:
    shown = [result for result in overview.results if metric not in ATTENTION_METRICS or defined_scores(result, metric)]
    one_budget = len({result.cell.labels for result in shown}) == 1
    rows: dict[str, dict[tuple[str, str], CellResult]] = {}
    for result in sorted(shown, key=lambda result: result.cell.saw_hidden_labels):
        cell = result.cell
        name = overview.method(cell) + (f" [superseded, {cell.cell_id[:6]}]" if result.superseded else "")
        rows.setdefault(name, {})[overview.data(cell) if one_budget else overview.task(cell), cell.classifier] = result
    order = sorted(shown, key=lambda result: (overview.data(result.cell), result.cell.labels or np.inf))
    tasks = dict.fromkeys(overview.data(r.cell) if one_budget else overview.task(r.cell) for r in order)
    filled = dict.fromkeys(key for row in rows.values() for key in row)
    columns = [key for task in tasks for key in sorted(filled, key=lambda key: not key[1]) if key[0] == task]
    scores = {
        key: {name: defined_scores(row[key], metric) for name, row in rows.items() if key in row and row[key].complete}
        for key in columns
    }
    for classifier, same in grouped(columns, lambda column: column[1]).items():
        means = overview.dataset_means(((name, rows[name][key]) for key in same for name in scores[key]), metric)
        if len(means) > 1 and one_budget:
            scores["Mean", classifier] = means.dropna(axis=1).to_dict("list")
    ceilings = {name for name, row in rows.items() if any(one.cell.saw_hidden_labels for one in row.values())}
    ranked = {
        key: {name: round(float(np.mean(v)), 3) for name, v in found.items() if v and name not in ceilings}
        for key, found in scores.items()
    }
    body = [
        [Entry(name), *(_entry(row.get(key), metric, scores[key].get(name), ranked[key], name) for key in scores)]
        for name, row in rows.items()
    ]
    note = (
        "Mean (SD) over folds, in percent; under Mean, over datasets, each counted once. The best and worst of a "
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


def _entry(
    result: CellResult | None, metric: str, scores: list[float] | None, means: dict[str, float], name: str
) -> Entry:
    if result and not result.complete:
        return Entry(status(result), "flawed")
    if not scores:
        return Entry("undefined" if result else "")
    mean, sd = mean_and_sd(scores)
    text = f"{100 * mean:.1f}" + (f" ({100 * sd:.1f})" if len(scores) > 1 else "")
    if result and result.is_pooled(metric):
        text += " [pooled]"
    elif result and (undefined := result.scores(metric).count(None)):
        text += f" [{undefined}]"
    marks = {max(means.values()): "best", min(means.values()): "worst"} if len(set(means.values())) > 1 else {}
    return Entry(text, marks.get(means.get(name, np.nan), ""))


def verdict_frame(verdicts: Sequence[Verdict]) -> pd.DataFrame:
    rows = [
        (*cell_columns(v.cell).values(), v.metric, v.other.method, v.comparison.gain, *v.interval, v.p_value, v.word)
        for v in verdicts
    ]
    columns = [*NAMES, "metric", "twin", "gain", "low", "high", "p_value", "verdict"]
    frame = pd.DataFrame(rows, columns=columns).astype({"labels": "Int64"})
    outcomes = [verdict.head_to_head and verdict.head_to_head.sign_test() for verdict in verdicts]
    frame["disagreement"] = pd.Series([verdict.disagreement for verdict in verdicts], dtype=float)
    for name in ("gain", "low", "high", "p_value"):
        frame[f"settle_{name}"] = pd.Series([getattr(outcome, name, None) for outcome in outcomes], dtype=float)
    frame["settle_verdict"] = [getattr(outcome, "word", None) for outcome in outcomes]
    return with_swept_settings(frame, [verdict.cell for verdict in verdicts], [1] * len(verdicts))


def comparison_frame(verdicts: Sequence[Verdict]) -> pd.DataFrame:
    """As `verdict_frame`, with all that names the other cell."""
    others = pd.DataFrame([cell_columns(verdict.other) for verdict in verdicts], columns=list(NAMES[2:]))
    frame = verdict_frame(verdicts).rename(columns={"twin": "against"})
    return frame.join(others.astype({"labels": "Int64"}).add_prefix("against_"))


def verdict_table(overview: Overview, verdicts: Sequence[Verdict], name: str, title: str) -> TextTable:
    names = [
        "Data",
        "Method",
        "Against",
        "Metric",
        "Verdict",
        "Gain",
        "95% interval",
        "Adjusted p",
        "Detectable",
        "Note",
    ]
    rows = []
    for v in verdicts:
        other = overview.method(v.other) if v.other.classifier == v.cell.classifier else overview.learner(v.other)
        other += other_budget(v)
        texts = [overview.task(v.cell), overview.learner(v.cell), other, METRIC_NAMES[v.metric]]
        detectable = "none" if v.detectable is None else f"{100 * v.detectable:.1f}" if v.detectable else ""
        numbers = [points(v.comparison.gain), " to ".join(map(points, v.interval)), p_text(v.p_value), detectable]
        flags = ", ".join(caveats(v))
        rows.append([*map(Entry, texts), Entry(v.word, v.word), *map(Entry, numbers), Entry(flags)])
    width = len(names) - (not any(row[-1].text for row in rows))
    note = "In points. Detectable is the smallest true gain that this study would find 80% of the time."
    said = dict.fromkeys(text for v in verdicts for text in caveats(v).values())
    return TextTable(
        name, title, [("", n) for n in names[:width]], [row[:width] for row in rows], " ".join([note, *said]), 5
    )


def multiplier_table(overview: Overview, multipliers: Sequence[Multiplier]) -> TextTable:
    names = ["Data", "Method", "Metric", "Score", "Labels that its twin needs", "Multiplier"]
    rows = []
    for one in multipliers:
        texts = [overview.task(one.cell), overview.learner(one.cell), METRIC_NAMES[one.cell.headline.key]]
        rows.append([*map(Entry, [*texts, f"{100 * one.score:.1f}", *multiplier_texts(one)])])
    note = (
        f"{MULTIPLIER} It is read off the twin's learning curve, and is a bound where that does not reach. It is no "
        "test: where the curve is flat, chance moves it far."
    )
    return TextTable("multipliers", "Label multipliers", [("", name) for name in names], rows, note, 3)


def time_table(overview: Overview) -> TextTable | None:
    timed = [
        (r.cell, record)
        for r in overview.complete
        for record in r.records
        if record.labelling_seconds and record.n_unlabelled
    ]
    times = grouped(timed, lambda pair: (overview.method(pair[0]), overview.task(pair[0])))
    methods, tasks = (list(dict.fromkeys(key[side] for key in times)) for side in (0, 1))

    def entry(method: str, task: str) -> Entry:
        each = [
            1e6 * (record.labelling_seconds or 0) / record.n_unlabelled for _, record in times.get((method, task), [])
        ]
        return Entry(f"{np.median(each):.1f}" if each else "")

    rows = [[Entry(method), *(entry(method, task) for task in tasks)] for method in methods]
    note = "Median over folds of the labeller's whole fit, divided by the unlabelled examples, on one thread."
    return (
        TextTable("time_per_point", "Microseconds per point", [("", "Method"), *(("", t) for t in tasks)], rows, note)
        if rows
        else None
    )
