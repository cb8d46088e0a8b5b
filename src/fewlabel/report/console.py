"""What a command prints about its results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fewlabel.core.wording import counted
from fewlabel.records.schema import Cell, CellResult
from fewlabel.report.answers import MAX_IN_WORDS, advice, answer_table, fit_call, fit_command
from fewlabel.report.names import (
    METRIC_NAMES,
    MULTIPLIER,
    POOLED,
    budget,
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
    columns = [
        name for name in dict.fromkeys(key for row in named for key in row) if any(row.get(name) for row in named)
    ]
    text = _aligned([columns, *([row.get(name, "") for name in columns] for row in named)])
    return "\n".join(text + ([f"All with {' '.join(sorted(shared))}"] if shared else []))


def answers_text(findings: Findings, results: Sequence[CellResult], folder: Path, from_python: bool = False) -> str:
    """Return the answers for these cells' data and protocols, from all the study's cells that have them."""
    wanted, overview = {result.cell.pairing for result in results}, Overview(findings.results)
    answers = [answer for answer in findings.answers if answer.best.cell.pairing in wanted]
    if len(answers) > MAX_IN_WORDS:
        table = answer_table(answers, overview)
        lines = [[name for _, name in table.header], *([entry.text for entry in row] for row in table.rows)]
        return "\n".join(["", *_aligned(lines), f"{table.note} The report has the command that trains it."])
    texts = []
    for answer in answers:
        command = (fit_call if from_python else fit_command)(answer.best.cell, folder)
        said = advice(answer, findings.forecasts.get(answer.best), overview)
        texts += ["", "\n  ".join([*said, *[f"Train it with: {command}"] * bool(command)])]
    return "\n".join(texts)


def _aligned(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def print_scores(results: Sequence[CellResult]) -> None:
    metrics = dict.fromkeys(["accuracy", "auc", "recall", *(result.cell.headline.key for result in results)])
    rows = [
        {METRIC_NAMES[metric]: _score(result, metric) for metric in metrics}
        | {"folds": (status(result) or str(len(result.records))) + ", pooled" * result.pooled}
        for result in results
    ]
    print(f"\n{cell_table([result.cell for result in results], rows)}")
    if any(result.pooled for result in results):
        print(POOLED)
    if devices := sorted({record.device for result in results for record in result.records} - {""}):
        print(f"Networks ran on: {' | '.join(devices)}")
    for warning in mixed_devices(results):
        print(warning)
    notes = [
        (result.cell, note)
        for result in results
        for note in Counter(n for r in result.records for n in r.notes).items()
    ]
    shared = shared_settings(result.cell for result in results)
    for cell, (note, count) in notes[:MAX_LINES]:
        name = f"{learner_name(cell, shared)} on {cell.dataset} ({budget(cell)} labels)"
        print(f"{name}, in {counted(count, 'fold')}: {note}")


def print_verdicts(verdicts: Verdicts, results: Sequence[CellResult], folder: Path) -> None:
    """Print the headline verdicts of these cells, and their label multipliers."""
    wanted = {result.cell.cell_id for result in results}
    given = [verdict for verdict in verdicts.given if verdict.is_headline and verdict.cell.cell_id in wanted]
    lines = [why_no_verdict(withheld, folder) for withheld in verdicts.withheld if withheld.cell.cell_id in wanted]
    if len(given) > MAX_LINES:
        lines.insert(0, tally(given))
        given = sorted((verdict for verdict in given if verdict.word != "unclear"), key=lambda v: -v.comparison.gain)
    for verdict in given:
        lines.append(
            sentence(
                verdict, shared_settings(r.cell for r in results if r.cell.dataset == verdict.cell.dataset), folder
            )
        )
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
        rest = " The report has those of the larger budgets." * (len(shown) < len(multipliers))
        print("", cell_table([one.cell for one in shown], rows), MULTIPLIER + rest, sep="\n")


def _score(result: CellResult, metric: str) -> str:
    scores = defined_scores(result, metric)
    undefined = result.scores(metric).count(None)
    text = "{:.3f} ± {:.3f}".format(*mean_and_sd(scores)).removesuffix(" ± nan") if scores else "-"
    return text + (f" (undefined in {undefined})" if undefined else "")
