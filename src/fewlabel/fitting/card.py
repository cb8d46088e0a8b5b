"""A model's card: what it predicts, what it was trained and tested on, how good it is, and what it is not for."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.calibration.base import Calibration
from fewlabel.core.messages import Message, Phrase
from fewlabel.core.versions import versions
from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset
from fewlabel.fitting.card_facts import how_to_run, what_it_holds, what_it_needs, what_it_predicts
from fewlabel.fitting.estimating import NotValidated, Validation
from fewlabel.fitting.importance import column_importances
from fewlabel.models.model import Card, Model
from fewlabel.records.schema import OF_THE_DATA, CellResult
from fewlabel.report.detail_tables import (
    calibration_table,
    class_table,
    confusion_table,
    score_table,
    site_table,
    subgroup_table,
)
from fewlabel.report.export import as_markdown, markdown_text
from fewlabel.report.facts import expectation, weaknesses
from fewlabel.report.method_words import PROPORTIONAL_HAZARDS, how_it_works
from fewlabel.report.methods_text import plain_text
from fewlabel.report.tables import Entry, TextTable
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.findings import assess
from fewlabel.stats.subsets import Subsets

MAX_COLUMNS, COLUMNS_IN_GIST = 15, 5
LEAST_IMPORTANCE = 0.005
ELSEWHERE = Message(
    "It may do far worse at another hospital or on another device. Test that with ",
    Phrase("`fewlabel evaluate`", "`evaluate`"),
    ".",
)


def write_card(model: Model, dataset: Dataset, validation: Validation | NotValidated, used_pool: bool) -> Card:
    """Return the card of a model that was given the labels of `dataset`, and if `used_pool` its unlabelled cases."""
    learner = " + ".join(filter(None, [model.settings["name"], model.settings["cell"]["classifier"]]))
    if isinstance(validation, NotValidated):
        scores = [f"It has no expected score, calibration or prediction sets, as {validation.reason}."]
        expected, tables, tested = {}, [], ["It was not tested."]
    else:
        assessment = _as_the_model_decides(validation, model.calibration)
        headline = assessment.expected(assessment.headline, optimism=validation.optimism)
        facts = [*expectation(assessment, headline, validation.n_cells), *weaknesses(assessment)]
        scores = [*(fact.sentence for fact in facts), f"These figures come from {validation.source}."]
        expected = _expected_scores(assessment) | {assessment.headline: list(headline)}
        made = [*_score_tables(assessment), calibration_table(validation.assessment)]
        tables = [as_markdown(table) for table in made if table.rows]
        tested = _tested_on(assessment, dataset.name)

    sentences = model.calibration.card_sentences(dataset)
    importances = column_importances(model, dataset.examples)
    importances = importances[importances >= LEAST_IMPORTANCE]
    unused_pool = [] if used_pool or dataset.labelled.all() else ["It does not learn from the unlabelled cases."]
    sections = {
        "What it predicts": _listed([what_it_predicts(model)]),
        "Input": _listed(what_it_needs(model, dataset)),
        "How to run it": how_to_run(model),
        "How it works": _listed(_about_method(model, unused_pool)),
        "Training data": _listed([*dataset.description().splitlines(), *what_it_holds(model, used_pool)]),
        "Who it was tested on": _listed(tested),
        "What to expect": "\n".join([_listed(scores), *tables]),
        sentences.title: _listed(sentences.calibration),
        "Columns that matter": _importance_table(importances, sentences.importance) if len(importances) else "",
        "Limits": _listed([*sentences.cautions, ELSEWHERE, *sentences.limits]),
    }
    heading = f"# Model card: {markdown_text(f'{learner} on {dataset.name}')}\n"
    text = "\n".join([heading, *(f"## {title}\n\n{body}" for title, body in sections.items() if body)])

    gist = [what_it_predicts(model), *unused_pool, *scores, *sentences.calibration[:1]]
    if len(importances):
        among = "It" if model.schema.columns else "Among the clinical columns, it"
        gist.append(f"{among} relies most on: {', '.join(importances.index[:COLUMNS_IN_GIST])}.")
    return Card([*gist, *sentences.cautions, ELSEWHERE], text, expected)


def _about_method(model: Model, unused_pool: list[str]) -> list[str]:
    settings = model.settings
    changed = [one for one in settings["cell"]["variant"] if not one.startswith(OF_THE_DATA)]
    return [
        plain_text([f"The method, {settings['name']}, ", *how_it_works(settings, model.schema.kind), "."]),
        *([PROPORTIONAL_HAZARDS] if model.outcome.kind == "survival" else []),
        *unused_pool,
        *model.method.notes_,
        *([f"Changed settings: {' '.join(changed)}"] if changed else []),
        f"Made with {', '.join(f'{name} {version}' for name, version in versions().items())}.",
    ]


def _tested_on(assessment: Assessment, name: str) -> list[str]:
    """Say whose cases the scores rest on."""
    held_out, subsets = assessment.held_out, Subsets(assessment)
    cases = counted(assessment.n_cases, "case")
    if (n_subjects := held_out.subjects.max() + 1) < assessment.n_cases:
        cases += f" from {n_subjects:,} patients or other groups"
    labels = assessment.outcome.summary(held_out.of_examples("y_true"))
    lines = [f"{cases} of the dataset {name}, each held out from training in turn: {labels}."]
    for column, parts in ({"site": subsets.by_site} | subsets.by_subgroup).items():
        if parts:
            sizes = (f'{one.n_cases} "{value}"' for value, one in parts.items())
            lines.append(f"By {column}: {some(sizes, MAX_COLUMNS)}.")
    return [*lines, "It was not tested on any other cohort."]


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
    of_classes = (
        [class_table(assessment), confusion_table(assessment)] if isinstance(assessment, ClassAssessment) else []
    )
    return [score_table(assessment), *of_classes, site_table(assessment), subgroup_table(assessment)]


def _importance_table(importances: pd.Series, note: str) -> str:
    rows = [[Entry(str(name)), Entry(f"{moved:.3f}")] for name, moved in importances.head(MAX_COLUMNS).items()]
    return as_markdown(TextTable("importances", "Importance", [("", "Column"), ("", "Importance")], rows, note))


def _listed(lines: Iterable[str]) -> str:
    return "".join(f"- {markdown_text(line.replace('`', ''))}\n" for line in lines)
