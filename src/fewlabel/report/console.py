"""What a command prints about its results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fewlabel.core.messages import joined
from fewlabel.core.wording import counted
from fewlabel.outcomes.kinds import ALL_METRICS
from fewlabel.records.schema import Cell, CellResult
from fewlabel.report.answers import MAX_IN_WORDS, advice, answer_table, fit_call, fit_command
from fewlabel.report.export import as_frame
from fewlabel.report.names import (
    MULTIPLIER,
    POOLED,
    budget,
    decimals,
    defined_scores,
    learner_name,
    mean_and_sd,
    multiplier_texts,
    shared_settings,
    status,
)
from fewlabel.report.overview import Overview
from fewlabel.report.sentences import mixed_devices, sentence, tally, why_no_verdict
from fewlabel.stats.findings import Findings
from fewlabel.stats.multipliers import Multiplier
from fewlabel.stats.verdicts import Verdicts

MAX_LINES = 12  # of verdicts or notes; the report has them all


def cell_table(cells: Sequence[Cell], rows: Sequence[dict[str, str]]) -> str:
    """Align a row for each cell, after the columns that name it. Empty columns are left out."""
    shared = shared_settings(cells)
    named = [
        {"dataset": cell.dataset, "labels": budget(cell), "method": learner_name(cell, shared)} | row
        for cell, row in zip(cells, rows, strict=True)
    ]
    keys = dict.fromkeys(key for row in named for key in row)
    columns = [key for key in keys if any(row.get(key) for row in named)]
    lines = _aligned([columns, *([row.get(name, "") for name in columns] for row in named)])
    if shared:
        lines.append(f"All with {' '.join(sorted(shared))}")
    return "\n".join(lines)


def answers_text(findings: Findings, results: Sequence[CellResult], folder: Path, from_python: bool = False) -> str:
    """Return the answers for these cells' data and protocols, from all the study's cells that have them."""
    wanted, overview = {result.cell.pairing for result in results}, Overview(findings.results)
    answers = [answer for answer in findings.answers if answer.best.cell.pairing in wanted]
    if len(answers) > MAX_IN_WORDS:
        table = answer_table(answers, overview)
        header, rows = [name for _, name in table.header], as_frame(table).to_numpy().tolist()
        return "\n".join(["", *_aligned([header, *rows]), f"{table.note} The report has the command that trains it."])
    texts = []
    for answer in answers:
        lines = advice(answer, findings.forecasts.get(answer.best), overview)
        if command := (fit_call if from_python else fit_command)(answer.best.cell, folder):
            lines.append(f"Train it with: {command}")
        texts += ["", joined("\n  ", lines)]
    return joined("\n", texts)


def _aligned(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def print_scores(results: Sequence[CellResult]) -> None:
    """Print each cell's mean scores, what its networks ran on, and its folds' notes."""
    metrics = [metric for result in results for metric in result.cell.outcome.secondary]
    metrics += [result.cell.headline for result in results]
    rows = []
    for result in results:
        folds = status(result) or str(len(result.records))
        scores = {metric.name: _score(result, metric.key) for metric in dict.fromkeys(metrics)}
        rows.append(scores | {"folds": f"{folds}, pooled" if result.pooled else folds})
    print(f"\n{cell_table([result.cell for result in results], rows)}")
    if any(result.pooled for result in results):
        print(POOLED)
    if devices := sorted({record.device for result in results for record in result.records} - {""}):
        print(f"Networks ran on: {' | '.join(devices)}")
    for warning in mixed_devices(results):
        print(warning)
    shared, notes = shared_settings(result.cell for result in results), []
    for result in results:
        name = f"{learner_name(result.cell, shared)} on {result.cell.dataset} ({budget(result.cell)} labels)"
        counts = Counter(note for record in result.records for note in record.notes)
        notes += [f"{name}, in {counted(count, 'fold')}: {note}" for note, count in counts.items()]
    for note in notes[:MAX_LINES]:
        print(note)


def print_verdicts(verdicts: Verdicts, results: Sequence[CellResult], folder: Path) -> None:
    """Print the headline verdicts of these cells, and their label multipliers."""
    wanted = {result.cell.cell_id for result in results}
    given = [verdict for verdict in verdicts.given if verdict.is_headline and verdict.cell.cell_id in wanted]
    lines = [why_no_verdict(withheld, folder) for withheld in verdicts.withheld if withheld.cell.cell_id in wanted]
    if len(given) > MAX_LINES:
        lines.insert(0, tally(given))
        given = sorted((verdict for verdict in given if verdict.word != "unclear"), key=lambda v: -v.comparison.gain)
    for verdict in given:
        shared = shared_settings(result.cell for result in results if result.cell.dataset == verdict.cell.dataset)
        lines.append(sentence(verdict, shared, folder))
    if len(lines) > MAX_LINES + 1:
        lines[MAX_LINES:] = [f"... and {len(lines) - MAX_LINES} more in the report."]
    if lines:
        print("", *lines, sep="\n")
    _print_multipliers([multiplier for multiplier in verdicts.multipliers if multiplier.cell.cell_id in wanted])


def _print_multipliers(multipliers: list[Multiplier]) -> None:
    """Print them all, or if they are many those of each dataset's smallest budget."""
    fewest = {one.cell.dataset: one.used for one in sorted(multipliers, key=lambda one: -one.used)}
    shown = [one for one in multipliers if len(multipliers) <= MAX_LINES or one.used == fewest[one.cell.dataset]]
    if shown:
        rows = [dict(zip(("twin needs", "label multiplier"), multiplier_texts(one), strict=True)) for one in shown]
        rest = " The report has those of the larger budgets." if len(shown) < len(multipliers) else ""
        print("", cell_table([one.cell for one in shown], rows), MULTIPLIER + rest, sep="\n")


def _score(result: CellResult, metric: str) -> str:
    scores = defined_scores(result, metric)
    undefined = result.scores(metric).count(None)
    text = "-"
    if scores:
        mean, sd = mean_and_sd(scores)
        places = decimals(abs(mean)) if ALL_METRICS[metric].has_unit else 3
        text = f"{mean:.{places}f} ± {sd:.{places}f}".removesuffix(" ± nan")
    return text + (f" (undefined in {undefined})" if undefined else "")
