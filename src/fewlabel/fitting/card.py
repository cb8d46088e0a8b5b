"""A model's card: what it was trained on, how good it is, what it relies on, and what it is not for."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.calibration.decisions import Decider
from fewlabel.calibration.temperature import Calibration
from fewlabel.core.versions import versions
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.fitting.estimating import Validation
from fewlabel.models.model import Card, Model
from fewlabel.preprocessing.balance import class_sizes, with_prevalence
from fewlabel.records.schema import CellResult
from fewlabel.report import detail_tables
from fewlabel.report.answers import expectation, weaknesses
from fewlabel.report.export import as_markdown, markdown_text
from fewlabel.report.tables import Entry, TextTable
from fewlabel.stats.by_class import ClassAssessment

MAX_COLUMNS, COLUMNS_IN_GIST = 15, 5
LEAST_IMPORTANCE = 0.005
FEW_LABELS = 10  # of a class
TABLES = (detail_tables.score_table, detail_tables.class_table, detail_tables.confusion_table, detail_tables.site_table)


def write_card(
    model: Model, dataset: Dataset, validation: Validation | str, importances: pd.Series, used_pool: bool
) -> Card:
    """`dataset` has the labels that the model was given. `validation` may say why there is none."""
    cell, importances = model.settings["cell"], importances[importances >= LEAST_IMPORTANCE]
    learner = " + ".join(filter(None, [model.settings["name"], cell["classifier"]]))
    method = [" ".join([learner, *(one for one in cell["variant"] if not one.startswith(("dataset.", "protocol.")))])]
    idle_pool = ["It does not learn from the unlabelled cases."] * bool(not used_pool and dataset.y.min() < 0)
    method += [*idle_pool, *model.method.notes_, ", ".join(f"{name} {version}" for name, version in versions().items())]
    if isinstance(validation, str):
        scores = [f"It has no expected score, calibration or prediction sets, as {validation}."]
        expected, tables = {}, []
    else:
        assert model.decider is not None
        assessment = _as_the_model_decides(validation.assessment, model.decider)
        estimate = assessment.expected(assessment.headline, optimism=validation.optimism)
        scores = [expectation(assessment, estimate, validation.n_cells), *weaknesses(assessment)]
        scores.append(f"These figures come from {validation.source}.")
        estimates = assessment.estimates | {
            metric: assessment.expected(metric) for metric in assessment.outcome.metrics
        }
        expected = {metric: list(found) for metric, found in estimates.items() if not np.isnan(found.value)}
        expected[assessment.headline] = list(estimate)
        tables = [as_markdown(table) for make in TABLES if (table := make(assessment)).rows]
    probabilities, cautions = _on_probabilities(model), _cautions(dataset, model.decider)
    sections = {
        "Data": [_listed(dataset.description().splitlines())],
        "Method": [_listed(method)],
        "What to expect": [_listed(scores), *tables],
        "Probabilities": [_listed(probabilities)] if probabilities else [],
        "Columns that matter": [as_markdown(_importance_table(importances))] if len(importances) else [],
        "Limits": [_listed([*cautions, *model.notes, *_standing_limits(dataset)])],
    }
    text = [f"# Model card: {markdown_text(f'{learner} on {dataset.name}')}\n"]
    text += [part for title, parts in sections.items() if parts for part in (f"## {title}\n", *parts)]
    among = "It" if model.schema.columns else "Among the clinical columns, it"
    relied_on = [f"{among} relies most on: {', '.join(importances.index[:COLUMNS_IN_GIST])}."] * bool(len(importances))
    return Card([*idle_pool, *scores, *probabilities[:1], *relied_on, *cautions], "\n".join(text), expected)


def _as_the_model_decides(assessment: ClassAssessment, decider: Decider) -> ClassAssessment:
    """Score the calibrated predictions, where they are other classes than the method's own."""
    if not decider.offsets_.any():
        return assessment
    shares, records = assessment.calibrator.shares, assessment.result.records
    calibrated = assessment.calibrated
    if decider.enrichment_ is not None:  # the model's calibration is not that of these predictions alone
        balanced = Calibration(decider.offsets_, decider.sharpness_).balanced(assessment.held_out.predictions)
        calibrated = with_prevalence(balanced, shares)
    each = np.split(calibrated, np.cumsum([len(record.ids) for record in records])[:-1])
    decided = [replace(record, predictions=own) for record, own in zip(records, each, strict=True)]
    result = CellResult(assessment.cell, decided, rule=lambda probabilities: (probabilities / shares).argmax(axis=1))
    return ClassAssessment(result.rescored())


def _on_probabilities(model: Model) -> list[str]:
    if (decider := model.decider) is None:
        return []
    shares = some((f"{name} {share:.1%}" for name, share in zip(model.classes, decider.prevalence_, strict=True)), 12)
    among = "all its training cases, whose mix is not that of the labelled ones" if decider.from_pool_ else "the labels"
    return [
        f"Probabilities are calibrated for classes as common as among {among}: {shares}.",
        "Where they are more or less common, tell predict with --prevalence.",
        "The prediction gives every class the same chance of being found, so it may be a rare class that is not the "
        "most probable. --sensitivity sets how much of one class is found.",
        f"The prediction set holds the true class for at least {decider.coverage:.0%} of cases like these, on average.",
    ]


def _cautions(dataset: Dataset, decider: Decider | None) -> list[str]:
    counts = zip(dataset.classes, class_sizes(dataset.y), strict=True)
    few = [f"{name} ({count})" for name, count in counts if count < FEW_LABELS]
    cautions = [f"Few labels, so little is known of: {some(few)}."] if few else []
    if decider and decider.unlike_pool_:
        cautions.append(
            "The unlabelled cases differ from the labelled ones, and do not look like another mix of the same classes. "
            "They may come from another device, or hold another class. If only the mix differs, use --prevalence."
        )
    return [
        *cautions,
        "Cases from another hospital, device or population may score far lower. `fewlabel evaluate` tells.",
    ]


def _standing_limits(dataset: Dataset) -> list[str]:
    return [
        f"It gives one of its {len(dataset.classes)} classes to every case, also to one that has none of them. "
        "Do not rely on a case that is marked unfamiliar.",
        "The model may hold training rows, and digests of their ids. Share it as you would the data.",
    ]


def _importance_table(importances: pd.Series) -> TextTable:
    rows = [[Entry(str(name)), Entry(f"{moved:.3f}")] for name, moved in importances.head(MAX_COLUMNS).items()]
    note = (
        "It is the mean probability that changes class when the column is shuffled among training cases. That shows "
        "what the model uses, and not what causes a class. Columns that say the same thing share their importance."
    )
    return TextTable("importances", "Importance", [("", "Column"), ("", "Importance")], rows, note)


def _listed(lines: Iterable[str]) -> str:
    return "".join(f"- {markdown_text(line.replace('`', ''))}\n" for line in lines)
