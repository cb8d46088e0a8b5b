"""A model's card: what it was trained on, how good it is, what it relies on, and what it is not for."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.calibration.base import Calibration
from fewlabel.core.messages import Message, Phrase
from fewlabel.core.versions import versions
from fewlabel.data.dataset import Dataset
from fewlabel.fitting.estimating import NotValidated, Validation
from fewlabel.fitting.importance import column_importances
from fewlabel.models.model import Card, Model
from fewlabel.records.schema import OF_THE_DATA, CellResult
from fewlabel.report.answers import expectation, weaknesses
from fewlabel.report.detail_tables import class_table, confusion_table, score_table, site_table
from fewlabel.report.export import as_markdown, markdown_text
from fewlabel.report.tables import Entry, TextTable
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.findings import assess

MAX_COLUMNS, COLUMNS_IN_GIST = 15, 5
LEAST_IMPORTANCE = 0.005
ELSEWHERE = Message(
    "Cases from another hospital, device or population may score far lower. ",
    Phrase("`fewlabel evaluate`", "`evaluate`"),
    " tells.",
)
PRIVACY = "The model may hold training rows, and digests of their ids. Share it as you would the data."


def write_card(model: Model, dataset: Dataset, validation: Validation | NotValidated, used_pool: bool) -> Card:
    """Return the card of a model that was given the labels of `dataset`, and if `used_pool` its unlabelled cases."""
    cell = model.settings["cell"]
    learner = " + ".join(filter(None, [model.settings["name"], cell["classifier"]]))
    with_settings = " ".join([learner, *(one for one in cell["variant"] if not one.startswith(OF_THE_DATA))])
    libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
    unused_pool = [] if used_pool or dataset.labelled.all() else ["It does not learn from the unlabelled cases."]

    if isinstance(validation, NotValidated):
        scores = [f"It has no expected score, calibration or prediction sets, as {validation.reason}."]
        expected, tables = {}, []
    else:
        assessment = _as_the_model_decides(validation, model.calibration)
        headline = assessment.expected(assessment.headline, optimism=validation.optimism)
        scores = [expectation(assessment, headline, validation.n_cells), *weaknesses(assessment)]
        scores.append(f"These figures come from {validation.source}.")
        expected = _expected_scores(assessment) | {assessment.headline: list(headline)}
        tables = [as_markdown(table) for table in _score_tables(assessment) if table.rows]

    sentences = model.calibration.card_sentences(dataset)
    importances = column_importances(model, dataset.examples)
    importances = importances[importances >= LEAST_IMPORTANCE]
    sections = {
        "Data": _listed(dataset.description().splitlines()),
        "Method": _listed([with_settings, *unused_pool, *model.method.notes_, libraries]),
        "What to expect": "\n".join([_listed(scores), *tables]),
        sentences.title: _listed(sentences.calibration),
        "Columns that matter": _importance_table(importances, sentences.importance) if len(importances) else "",
        "Limits": _listed([*sentences.cautions, ELSEWHERE, *model.notes, *sentences.limits, PRIVACY]),
    }
    heading = f"# Model card: {markdown_text(f'{learner} on {dataset.name}')}\n"
    text = "\n".join([heading, *(f"## {title}\n\n{body}" for title, body in sections.items() if body)])

    gist = [*unused_pool, *scores, *sentences.calibration[:1]]
    if len(importances):
        among = "It" if model.schema.columns else "Among the clinical columns, it"
        gist.append(f"{among} relies most on: {', '.join(importances.index[:COLUMNS_IN_GIST])}.")
    return Card([*gist, *sentences.cautions, ELSEWHERE], text, expected)


def _as_the_model_decides(validation: Validation, calibration: Calibration) -> Assessment:
    """Assess the held-out predictions, after calibration if that changes which labels are predicted."""
    held_out = validation.assessment.held_out
    if (rule := calibration.scoring_rule(held_out)) is None:
        return validation.assessment
    records = [replace(record, predictions=rule.calibrated(record.predictions)) for record in held_out.records]
    return assess(CellResult(held_out.cell, records, rule=rule.decide).rescored())


def _expected_scores(assessment: Assessment) -> dict[str, list[float]]:
    estimates = assessment.estimates | {metric: assessment.expected(metric) for metric in assessment.outcome.metrics}
    return {metric: list(found) for metric, found in estimates.items() if not np.isnan(found.value)}


def _score_tables(assessment: Assessment) -> list[TextTable]:
    if not isinstance(assessment, ClassAssessment):
        return [score_table(assessment), site_table(assessment)]
    return [score_table(assessment), class_table(assessment), confusion_table(assessment), site_table(assessment)]


def _importance_table(importances: pd.Series, note: str) -> str:
    rows = [[Entry(str(name)), Entry(f"{moved:.3f}")] for name, moved in importances.head(MAX_COLUMNS).items()]
    return as_markdown(TextTable("importances", "Importance", [("", "Column"), ("", "Importance")], rows, note))


def _listed(lines: Iterable[str]) -> str:
    return "".join(f"- {markdown_text(line.replace('`', ''))}\n" for line in lines)
