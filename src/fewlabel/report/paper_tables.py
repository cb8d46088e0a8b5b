"""Tables for a paper, whose rows the user may choose, order and rename."""

from collections.abc import Mapping, Sequence

from fewlabel.core.hashing import digest
from fewlabel.outcomes.kinds import ALL_METRICS
from fewlabel.records.selection import Selection
from fewlabel.report.names import METRIC_NAMES, TWIN, budget, capitalised
from fewlabel.report.overview import Overview, grouped
from fewlabel.report.sentences import gain_with_interval, points
from fewlabel.report.tables import Entry, TextTable
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.findings import Findings
from fewlabel.stats.verdicts import Verdict, Verdicts

Rows = Sequence[str] | Mapping[str, str]  # each as "auto" or "auto as Ours", or the names by what they select


def paper_tables(findings: Findings, verdicts: Verdicts, overview: Overview, wanted: Rows = ()) -> list[TextTable]:
    """Return a table for each metric by which methods are compared, the headline first."""
    rows = _chosen_rows(findings.complete, overview, wanted) if wanted else _usual_rows(findings.complete, overview)
    cells = [one.cell for same in rows.values() for one in same]
    metrics = [cell.headline for cell in cells] + [key for cell in cells for key in cell.outcome.compared(cell.kind)]
    return [
        _table(
            rows, {one.cell.cell_id: one for one in verdicts.given if one.metric == metric.key}, overview, metric.key
        )
        for metric in dict.fromkeys(metrics)
        if not ALL_METRICS[metric.key].has_unit
    ]


def _usual_rows(assessments: Sequence[Assessment], overview: Overview) -> dict[str, list[Assessment]]:
    """Return every method, the best first, and then each twin once, however many settings left it the same."""
    rows = grouped(assessments, lambda one: overview.in_words(one.cell))

    def order(name: str) -> tuple[bool, bool, float]:
        first = rows[name][0]
        merits = [one.cell.headline.sign * one.mean(one.headline) for one in rows[name]]
        return first.cell.saw_hidden_labels, overview.is_twin(first.cell), -sum(merits) / len(merits)

    distinct: dict[str, str] = {}
    for name in sorted(rows, key=order):
        predictions = [(one.cell.method, one.cell.pairing, digest(one.held_out.predictions)) for one in rows[name]]
        distinct.setdefault(digest(predictions) if overview.is_twin(rows[name][0].cell) else name, name)
    return {name: rows[name] for name in distinct.values()}


def _chosen_rows(assessments: Sequence[Assessment], overview: Overview, wanted: Rows) -> dict[str, list[Assessment]]:
    """Return the rows that were asked for. A choice that fits several methods gives a row for each."""
    wanted = [wanted] if isinstance(wanted, str) else wanted
    pairs = wanted.items() if isinstance(wanted, Mapping) else (text.partition(" as ")[::2] for text in wanted)
    rows: dict[str, list[Assessment]] = {}
    for choice, title in pairs:
        chosen = {
            result.cell.cell_id for result in Selection([one.result for one in assessments], choice.strip()).results
        }
        methods = grouped(
            (one for one in assessments if one.cell.cell_id in chosen), lambda one: overview.in_words(one.cell)
        )
        for name, same in methods.items():
            renamed = name.replace(same[0].cell.method.removesuffix(TWIN), title, 1) if len(methods) > 1 else title
            shown = renamed if title else name
            rows.setdefault(shown, []).extend(same)
    return rows


def _table(rows: dict[str, list[Assessment]], verdicts: dict[str, Verdict], overview: Overview, key: str) -> TextTable:
    scored = {name: [one for one in same if key in one.outcome.metrics] for name, same in rows.items()}
    cells = [one.cell for same in scored.values() for one in same]
    cells.sort(key=lambda cell: (overview.data(cell), cell.labels or float("inf")))
    tasks = {overview.task(cell): (overview.data(cell), f"{budget(cell)} labels") for cell in cells}
    is_narrow = len(tasks) == 1  # with more, intervals would make it too wide for a page
    metric = capitalised(METRIC_NAMES[key])
    columns = [("", f"{metric} (95% CI)"), ("", "Gain (95% CI)")] if is_narrow else tasks.values()
    header = [("", "Method"), *columns]
    body = []
    for name, same in scored.items():
        by_task, row = {overview.task(one.cell): one for one in same}, [Entry(name)]
        for one in map(by_task.get, tasks):
            row += _entries(one, verdicts.get(one.cell.cell_id) if one else None, key, is_narrow)
        if same:
            body.append(row)
    gain = "An interval is for a model with all the labels. The gain" if is_narrow else "The gain, in brackets,"
    note = (
        f"Cross-validated scores in percent. {gain} is over the same method without unlabelled data. "
        "* marks a gain or loss with p < 0.05 after Holm's correction."
    )
    title = f"{metric} on {next(iter(tasks))}" if is_narrow else metric
    return TextTable(f"paper_{key}", title, header, body, note)


def _entries(one: Assessment | None, verdict: Verdict | None, key: str, is_narrow: bool) -> list[Entry]:
    if one is None:
        return [Entry("")] * (2 if is_narrow else 1)
    star = "*" if verdict and verdict.word != "unclear" else ""
    if not is_narrow:
        gain = f" ({points(verdict.comparison.gain)}{star})" if verdict else ""
        return [Entry(f"{100 * one.mean(key):.1f}{gain}")]
    score = "{:.1f} ({:.1f} to {:.1f})".format(*(100 * value for value in one.estimate(key)))
    return [Entry(score), Entry(gain_with_interval(verdict) + star if verdict else "")]
