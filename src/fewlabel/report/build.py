"""Writing <study>/report from stored results."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fewlabel.core.files import replacing
from fewlabel.core.outputs import Outputs
from fewlabel.records.schema import CellResult
from fewlabel.records.store import Store
from fewlabel.report import attention_figures, plane_figures, score_figures, sentences
from fewlabel.report.answers import MAX_IN_WORDS, Answers, fit_command
from fewlabel.report.detail_tables import interval_table
from fewlabel.report.folder import FRAMES, ReportFolder
from fewlabel.report.forecast_figures import forecast_figures
from fewlabel.report.methods_text import MethodsText
from fewlabel.report.more_labels import forecast_table
from fewlabel.report.names import full_name, status
from fewlabel.report.overview import Overview, grouped
from fewlabel.report.overview_figure import overview_figures
from fewlabel.report.page import Page
from fewlabel.report.paper_tables import Rows, paper_tables
from fewlabel.report.style import Picture
from fewlabel.report.tables import (
    comparison_frame,
    multiplier_table,
    score_tables,
    time_table,
    verdict_frame,
    verdict_table,
)
from fewlabel.stats.findings import Findings
from fewlabel.stats.multipliers import multiplier_frame
from fewlabel.stats.verdicts import Verdict, Verdicts

MAX_SENTENCES = 10
MAX_DETAILS = 12  # answers that get their own tables and picture


def refresh_report(store: Store, findings: Findings, verdicts: Verdicts, outputs: Outputs) -> Path:
    """Build the report unless it already shows these results."""
    page, stamp = store.folder / "report" / "index.html", store.folder / "report" / ".state"
    current = page.exists() and stamp.exists() and stamp.read_text("utf-8") == store.state(findings.results)
    return page if current else build_report(store, findings, verdicts, outputs)


def build_report(
    store: Store,
    findings: Findings,
    verdicts: Verdicts,
    outputs: Outputs,
    compared: Sequence[Verdicts] = (),
    rows: Rows = (),
) -> Path:
    """Write the page, and its tables and figures as files.

    `compared` are verdicts between cells, and `rows` are those of the tables for a paper, if the user chose any.
    """
    results, page, folder = findings.results, Page(), ReportFolder(store.folder / "report")
    answers = Answers(findings, verdicts, store.folder)
    overview = answers.overview
    for_paper, methods = paper_tables(findings, verdicts, overview, rows), MethodsText(findings, verdicts, overview)
    page.files |= methods.files()
    frames = {name: frame for name in FRAMES if len(frame := getattr(findings, name)) or name == "summary"}
    page.add_frames(frames)
    scores, times = score_tables(overview), time_table(overview)
    scores.insert(1, interval_table(findings.complete, overview))
    page.add_tables([*scores, times, *for_paper])
    html = page.html(
        "study.html",
        name=store.folder.resolve().name,
        n_cells=len(results),
        n_folds=sum(len(result.records) for result in results),
        **_answers(page, answers),
        for_paper=for_paper,
        methods=methods,
        data=dict.fromkeys(result.cell.data_text for result in results if result.cell.data_text),
        **_verdicts(page, overview, verdicts, compared, store.folder),
        scores=scores,
        times=times,
        sections=grouped(page.add_pictures(_pictures(overview)), lambda picture: picture.section),
        cells=[_reproduction(result, store.folder) for result in results],
        versions=dict.fromkeys(", ".join(f"{k} {v}" for k, v in result.cell.versions.items()) for result in results),
    )
    with store.lock("report"):  # its state goes last, so that a broken-off report is made again
        stamp = folder.path / ".state"
        stamp.unlink(missing_ok=True)
        written = folder.replace(page.files, html, outputs)
        if written == folder.page:
            with replacing(stamp) as draft:
                draft.write_text(store.state(results), encoding="utf-8")
    return written


def _answers(page: Page, in_words: Answers) -> dict[str, Any]:
    findings, overview = in_words.findings, in_words.overview
    answers, forecasts = findings.answers, list(findings.forecasts.values())
    table, more = in_words.table(), forecast_table(forecasts, overview)
    page.add_tables([table, more])
    return {
        "chart": page.add_pictures(overview_figures(in_words)),
        "conclusion": in_words.conclusion(),
        "answer_table": table if len(answers) > MAX_IN_WORDS else None,
        "answers": [
            (in_words.heading(one), in_words.facts(one), fit_command(in_words.to_train(one), in_words.folder))
            for one in answers
        ],
        "forecast_table": more,
        "forecast_pictures": page.add_pictures(forecast_figures(forecasts, overview)),
        "details": [
            page.add_details(best, f"{overview.in_words(best.cell)} on {overview.task(best.cell)}", f"_{number}")
            for number, best in enumerate((answer.best for answer in answers[:MAX_DETAILS]), start=1)
        ],
    }


def _verdicts(
    page: Page, overview: Overview, verdicts: Verdicts, compared: Sequence[Verdicts], folder: Path
) -> dict[str, Any]:
    headline = [verdict for verdict in verdicts.given if verdict.is_headline]
    pairs = [verdict for one in compared for verdict in one.given]
    others = [verdict for verdict in verdicts.given if not verdict.is_headline]
    tables = {
        "headline": verdict_table(
            overview, headline, "verdicts", "Every method against its twin, which lacks the unlabelled data"
        ),
        "others": verdict_table(overview, others, "verdicts_other_metrics", "The same by the other metrics"),
        "pairs": verdict_table(overview, pairs, "comparisons", "Method against method"),
        "multipliers": multiplier_table(overview, verdicts.multipliers),
    }
    page.add_tables(tables.values())
    page.add_frames({"verdicts": verdict_frame(verdicts.given)})
    if verdicts.multipliers:
        page.add_frames({"multipliers": multiplier_frame(verdicts.multipliers)})
    if pairs:
        page.add_frames({"comparisons": comparison_frame(pairs)})
    withheld = [sentences.why_no_verdict(why, folder) for one in (verdicts, *compared) for why in one.withheld]
    flawed = [
        [f"{full_name(r.cell)} is {status(r)}.", *set(r.failures.values())] for r in overview.results if status(r)
    ]
    return tables | {
        "sentences": _sentences(overview, [*headline, *(verdict for verdict in pairs if verdict.is_headline)], folder),
        "problems": [*withheld, *(" ".join(texts[:3]) for texts in flawed), *sentences.mixed_devices(overview.results)],
    }


def _pictures(overview: Overview) -> Iterator[Picture]:
    yield from score_figures.rank_figures(overview)
    yield from score_figures.learning_figures(overview)
    yield from score_figures.roc_figures(overview)
    yield from score_figures.coverage_figures(overview)
    yield from attention_figures.attention_figures(overview)
    yield from plane_figures.plane_figures(overview)


def _sentences(overview: Overview, verdicts: list[Verdict], folder: Path) -> list[tuple[str, str]]:
    """Put every verdict into words, or if they are many the clear ones of greatest gain and loss."""
    if len(verdicts) > MAX_SENTENCES:
        by_word = grouped(sorted(verdicts, key=lambda v: -abs(v.comparison.gain)), lambda v: v.word)
        verdicts = by_word.get("helps", [])[:5] + by_word.get("hurts", [])[:2]
    return [(verdict.word, sentences.sentence(verdict, overview.common(verdict.cell), folder)) for verdict in verdicts]


def _reproduction(result: CellResult, folder: Path) -> dict[str, object]:
    cell = result.cell
    return {
        "name": f"{full_name(cell)} (superseded)" if result.superseded else full_name(cell),
        "cell": cell,
        "command": sentences.with_folder(cell.command, folder),
        "devices": sorted({record.device for record in result.records} - {""}),
        "settings": json.dumps(cell.settings, indent=1, ensure_ascii=False),
        "notes": Counter(note for record in result.records for note in record.notes).most_common(),
    }
