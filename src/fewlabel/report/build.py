"""Writing <study>/report from stored results."""

import base64
import io
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fewlabel.core.files import csv_bytes, replacing
from fewlabel.core.outputs import Outputs
from fewlabel.report import attention_figures, plane_figures, score_figures, sentences
from fewlabel.report.export import export
from fewlabel.report.folder import ReportFolder
from fewlabel.report.names import full_name, status
from fewlabel.report.overview import Overview, grouped
from fewlabel.report.style import Picture, styled
from fewlabel.report.tables import multiplier_table, score_tables, time_table, verdict_frame, verdict_table
from fewlabel.stats.multipliers import multiplier_frame
from fewlabel.stats.records import CellResult
from fewlabel.stats.summary import summary_frame
from fewlabel.stats.verdicts import Verdict, Verdicts
from fewlabel.study.store import Store

MAX_SENTENCES = 10


@dataclass(frozen=True)
class Embedded:
    section: str
    caption: str
    png: str  # base64
    width: int


def refresh_report(store: Store, results: Sequence[CellResult], verdicts: Verdicts, outputs: Outputs) -> Path:
    """Build the report unless it already shows these results."""
    page, stamp = store.folder / "report" / "index.html", store.folder / "report" / ".state"
    current = page.exists() and stamp.exists() and stamp.read_text("utf-8") == store.state(results)
    return page if current else build_report(store, results, verdicts, outputs)


def build_report(
    store: Store, results: Sequence[CellResult], verdicts: Verdicts, outputs: Outputs, compared: Sequence[Verdicts] = ()
) -> Path:
    """Write the page, and its tables and figures as files. `compared` are verdicts between methods, on request."""
    from jinja2 import Environment, PackageLoader

    overview = Overview(results)
    headline = [verdict for verdict in verdicts.given if verdict.is_headline]
    pairs = [verdict for one in compared for verdict in one.given]
    others = [verdict for verdict in verdicts.given if not verdict.is_headline]
    tables = {
        "headline": verdict_table(overview, headline, "verdicts", "Every method against its twin"),
        "others": verdict_table(overview, others, "verdicts_other_metrics", "The same by accuracy, AUC and recall"),
        "pairs": verdict_table(overview, pairs, "comparisons", "Method against method"),
        "multipliers": multiplier_table(overview, verdicts.multipliers),
        "times": time_table(overview),
    }
    scores = score_tables(overview)
    with store.lock("report"):
        files = {"verdicts.csv": csv_bytes(verdict_frame(verdicts.given))}
        files["summary.csv"] = csv_bytes(summary_frame(overview.complete))
        if verdicts.multipliers:
            files["multipliers.csv"] = csv_bytes(multiplier_frame(verdicts.multipliers))
        if pairs:
            files["comparisons.csv"] = csv_bytes(verdict_frame(pairs).rename(columns={"twin": "against"}))
        for table in (*scores, *tables.values()):
            if table and table.rows:
                files |= {f"tables/{name}": content for name, content in export(table).items()}
        with styled():
            pictures = [_render(picture, files) for picture in all_pictures(overview, verdicts.given)]
        templates = Environment(
            loader=PackageLoader("fewlabel.report"), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        page = templates.get_template("index.html").render(
            name=store.folder.resolve().name,
            n_cells=len(results),
            n_folds=sum(len(result.records) for result in results),
            tally=sentences.tally(headline) if len(headline) > 1 else "",
            sentences=_sentences(overview, [*headline, *(verdict for verdict in pairs if verdict.is_headline)]),
            problems=[
                *(
                    sentences.why_no_verdict(withheld, store.folder)
                    for one in (verdicts, *compared)
                    for withheld in one.withheld
                ),
                *(
                    " ".join([f"{full_name(r.cell)} is {status(r)}.", *set(r.failures.values())][:3])
                    for r in results
                    if status(r)
                ),
            ],
            scores=scores,
            sections=grouped(pictures, lambda picture: picture.section),
            cells=[_reproduction(result, store.folder) for result in results],
            versions=dict.fromkeys(
                ", ".join(f"{k} {v}" for k, v in result.cell.versions.items()) for result in results
            ),
            **tables,
        )
        return _write(ReportFolder(store.folder), files, page, store.state(results), outputs)


def _write(folder: ReportFolder, files: dict[str, bytes], page: str, state: str, outputs: Outputs) -> Path:
    """Replace the report. The page goes last, and its state after it, so that a broken-off report is made again."""
    stamp = folder.path / ".state"
    stamp.unlink(missing_ok=True)
    new = {folder.page, *(folder.path / name for name in files)}
    outputs.remove(output for output in folder.present() if output.path not in new)
    for name, content in files.items():
        outputs.write(folder.output(name), content)
    written = outputs.write(folder.output(folder.page.name), page.encode(errors="replace"))
    if written == folder.page:
        with replacing(stamp) as draft:
            draft.write_text(state, encoding="utf-8")
    return written


def all_pictures(overview: Overview, verdicts: Sequence[Verdict]) -> Iterator[Picture]:
    yield from score_figures.gain_figures(overview, verdicts)
    yield from score_figures.rank_figures(overview)
    yield from score_figures.learning_figures(overview)
    yield from score_figures.roc_figures(overview)
    yield from score_figures.coverage_figures(overview)
    yield from attention_figures.attention_figures(overview)
    yield from plane_figures.plane_figures(overview)


def _render(picture: Picture, files: dict[str, bytes]) -> Embedded:
    """Add the picture to `files`, and return it as the page shows it."""
    png, pdf = io.BytesIO(), io.BytesIO()
    picture.figure.savefig(png, format="png", dpi=150)
    picture.figure.set_layout_engine("none")  # it is laid out now, which is most of the work
    picture.figure.savefig(pdf, format="pdf", dpi=200)
    files |= {f"figures/{picture.name}.png": png.getvalue(), f"figures/{picture.name}.pdf": pdf.getvalue()}
    width = round(100 * picture.figure.get_figwidth())
    return Embedded(picture.section, picture.caption, base64.b64encode(png.getvalue()).decode(), width)


def _sentences(overview: Overview, verdicts: list[Verdict]) -> list[tuple[str, str]]:
    """Put every verdict into words, or if they are many the clear ones of greatest gain and loss."""
    if len(verdicts) > MAX_SENTENCES:
        by_word = grouped(sorted(verdicts, key=lambda v: -abs(v.comparison.gain)), lambda v: v.word)
        verdicts = by_word.get("helps", [])[:5] + by_word.get("hurts", [])[:2]
    return [(verdict.word, sentences.sentence(verdict, overview.common(verdict.cell))) for verdict in verdicts]


def _reproduction(result: CellResult, folder: Path) -> dict[str, object]:
    cell = result.cell
    return {
        "name": full_name(cell) + " (superseded)" * result.superseded,
        "cell": cell,
        "command": sentences.with_folder(cell.command, folder),
        "settings": json.dumps(cell.settings, indent=1, ensure_ascii=False),
        "notes": Counter(note for record in result.records for note in record.notes).most_common(),
    }
