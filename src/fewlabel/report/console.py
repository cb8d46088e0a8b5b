"""What a command prints with --verbose: every cell's scores, notes and verdict."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from fewlabel.core.screen import aligned, print_wrapped
from fewlabel.core.wording import counted
from fewlabel.outcomes.kinds import ALL_METRICS
from fewlabel.records.schema import Cell, CellResult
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
from fewlabel.report.sentences import sentence, why_no_verdict
from fewlabel.stats.verdicts import Verdicts


def cell_table(cells: Sequence[Cell], rows: Sequence[dict[str, str]]) -> str:
    """Align a row for each cell, after the columns that name it. Empty columns are left out."""
    shared = shared_settings(cells)
    named = [
        {"dataset": cell.dataset, "labels": budget(cell), "method": learner_name(cell, shared)} | row
        for cell, row in zip(cells, rows, strict=True)
    ]
    keys = dict.fromkeys(key for row in named for key in row)
    columns = [key for key in keys if any(row.get(key) for row in named)]
    lines = aligned([columns, *([row.get(name, "") for name in columns] for row in named)])
    if shared:
        lines.append(f"All with {' '.join(sorted(shared))}")
    return "\n".join(lines)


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
    print("Each score is a mean over the folds ± their standard deviation.")
    if any(result.pooled for result in results):
        print_wrapped(POOLED)
    if devices := sorted({record.device for result in results for record in result.records} - {""}):
        print(f"Networks ran on (device, precision): {' | '.join(devices)}")
    shared = shared_settings(result.cell for result in results)
    for result in results:
        name = f"{learner_name(result.cell, shared)} on {result.cell.dataset} ({budget(result.cell)} labels)"
        counts = Counter(note for record in result.records for note in record.notes)
        print_wrapped(*(f"{name}, in {counted(count, 'fold')}: {note}" for note, count in counts.items()))


def print_verdicts(verdicts: Verdicts, results: Sequence[CellResult], folder: Path) -> None:
    """Print the headline verdicts of these cells, and their label multipliers."""
    wanted = {result.cell.cell_id for result in results}
    given = [verdict for verdict in verdicts.given if verdict.is_headline and verdict.cell.cell_id in wanted]
    lines = [why_no_verdict(withheld, folder) for withheld in verdicts.withheld if withheld.cell.cell_id in wanted]
    for verdict in given:
        shared = shared_settings(result.cell for result in results if result.cell.dataset == verdict.cell.dataset)
        lines.append(sentence(verdict, shared, folder))
    if lines:
        print_wrapped("", *lines)
    if multipliers := [one for one in verdicts.multipliers if one.cell.cell_id in wanted]:
        header = ("labels needed without unlabelled data", "label multiplier")
        rows = [dict(zip(header, multiplier_texts(one), strict=True)) for one in multipliers]
        print("", cell_table([one.cell for one in multipliers], rows), sep="\n")
        print_wrapped(MULTIPLIER)


def _score(result: CellResult, metric: str) -> str:
    scores = defined_scores(result, metric)
    undefined = result.scores(metric).count(None)
    text = "-"
    if scores:
        mean, sd = mean_and_sd(scores)
        places = decimals(abs(mean)) if ALL_METRICS[metric].has_unit else 3
        text = f"{mean:.{places}f} ± {sd:.{places}f}".removesuffix(" ± nan")
    return text + (f" (undefined in {undefined})" if undefined else "")
