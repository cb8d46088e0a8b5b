"""What the page of a study and that of an evaluation share."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fewlabel.core.files import csv_bytes
from fewlabel.records.schema import PREVIEW
from fewlabel.report import detail_tables
from fewlabel.report.detail_figures import detail_figure
from fewlabel.report.export import export
from fewlabel.report.style import Picture, styled
from fewlabel.report.tables import TextTable
from fewlabel.report.templating import rendered
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import ClassAssessment

DETAIL_TABLES = (
    detail_tables.score_table,
    detail_tables.class_table,
    detail_tables.confusion_table,
    detail_tables.site_table,
    detail_tables.suspect_table,
)


@dataclass(frozen=True)
class Embedded:
    """A picture as the page shows it."""

    section: str
    caption: str
    png: str  # base64
    width: int


@dataclass(frozen=True)
class Details:
    """The tables and picture of one cell."""

    title: str
    tables: Sequence[TextTable]
    pictures: Sequence[Embedded]
    suspects: Sequence[dict[str, Any]] = ()  # the likeliest wrong labels, each with its picture or text


class Page:
    """Collects the files that go beside a page, by their names."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def add_frames(self, frames: dict[str, pd.DataFrame]) -> None:
        """Keep each table of numbers as a CSV file of its name."""
        self.files |= {f"{name}.csv": csv_bytes(frame) for name, frame in frames.items()}

    def add_tables(self, tables: Iterable[TextTable | None]) -> None:
        """Keep each table that has rows as CSV, Markdown and LaTeX."""
        for table in tables:
            if table and table.rows:
                self.files |= {f"tables/{name}": content for name, content in export(table).items()}

    def add_pictures(self, pictures: Iterable[Picture]) -> list[Embedded]:
        """Draw pictures, which must not have been begun, and return them as the page shows them."""
        with styled():
            return list(map(self._render, pictures))

    def add_details(self, assessment: Assessment, title: str, suffix: str = "") -> Details:
        """Make one cell's own tables and picture. `suffix` tells their files from another cell's."""
        if not isinstance(assessment, ClassAssessment):
            return Details(title, [], [])
        tables = [replace(table, name=table.name + suffix) for table in (make(assessment) for make in DETAIL_TABLES)]
        self.add_tables(tables)
        return Details(
            title,
            tables,
            self.add_pictures(map(detail_figure, [assessment], [f"details{suffix}"])),
            _shown_suspects(assessment),
        )

    def html(self, template: str, **values: Any) -> str:
        """Fill in a template, with all text escaped."""
        return rendered(template, **values)

    def _render(self, picture: Picture) -> Embedded:
        png, pdf = io.BytesIO(), io.BytesIO()
        picture.figure.savefig(png, format="png", dpi=150)
        picture.figure.set_layout_engine("none")  # it is laid out now, which is most of the work
        picture.figure.savefig(pdf, format="pdf", dpi=200)
        self.files |= {f"figures/{picture.name}.png": png.getvalue(), f"figures/{picture.name}.pdf": pdf.getvalue()}
        width = round(100 * picture.figure.get_figwidth())
        return Embedded(picture.section, picture.caption, base64.b64encode(png.getvalue()).decode(), width)


def _shown_suspects(assessment: Assessment) -> list[dict[str, Any]]:
    """Return those of the labels worth checking whose cases the records can show."""
    previews = {
        str(record.ids[int(key.removeprefix(PREVIEW))]): preview
        for record in assessment.held_out.records
        for key, preview in record.evidence.items()
        if key.startswith(PREVIEW)
    }
    shown = []
    for case in detail_tables.suspects(assessment) if previews else []:
        if (preview := previews.get(str(case["id"]))) is not None:
            is_text = preview.dtype.kind == "U"
            jpeg = "" if is_text else base64.b64encode(preview.tobytes()).decode()
            shown.append(case | {"text": str(preview) if is_text else "", "jpeg": jpeg})
    return shown
