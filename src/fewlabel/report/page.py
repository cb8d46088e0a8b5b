"""What the page of a study and that of an evaluation share."""

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from fewlabel.core.files import csv_bytes
from fewlabel.outcomes.continuous import rounded
from fewlabel.records.schema import PREVIEW
from fewlabel.report.detail_figures import detail_figure
from fewlabel.report.detail_tables import (
    calibration_table,
    class_table,
    confusion_table,
    score_table,
    site_table,
    subgroup_table,
    suspect_table,
    suspects,
)
from fewlabel.report.export import export
from fewlabel.report.number_details import error_table, number_figure
from fewlabel.report.style import Picture, styled
from fewlabel.report.survival_details import risk_group_table, survival_figure
from fewlabel.report.tables import TextTable
from fewlabel.report.templating import rendered
from fewlabel.stats.assessment import Assessment

# By the kind of outcome: the picture of one cell, and its tables after that of its scores.
DETAILS: dict[str, tuple[Callable[..., Picture], list[Callable[..., TextTable]]]] = {
    "classes": (detail_figure, [class_table, confusion_table, site_table, suspect_table]),
    "number": (number_figure, [site_table, error_table]),
    "survival": (survival_figure, [risk_group_table, site_table]),
}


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
        draw, others = DETAILS[assessment.outcome.kind]
        made = (make(assessment) for make in (score_table, subgroup_table, calibration_table, *others))
        tables = [replace(table, name=table.name + suffix) for table in made]
        self.add_tables(tables)
        return Details(
            title,
            tables,
            self.add_pictures(map(draw, [assessment], [f"details{suffix}"])),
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
    for case in suspects(assessment) if previews and assessment.outcome.kind != "survival" else []:
        if (preview := previews.get(str(case["id"]))) is not None:
            is_text = preview.dtype.kind == "U"
            jpeg = "" if is_text else base64.b64encode(preview.tobytes()).decode()
            label, prediction = (
                one if isinstance(one, str) else rounded(one) for one in (case["label"], case["prediction"])
            )
            shown.append(
                {"id": case["id"], "label": label, "prediction": prediction}
                | {"text": str(preview) if is_text else "", "jpeg": jpeg}
            )
    return shown
