"""The tables of one cell: its scores, classes, confusion, sites and suspect labels."""

from collections.abc import Iterable, Sequence

from fewlabel.report.answers import count
from fewlabel.report.names import METRIC_NAMES, capitalised, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.tables import Entry, TextTable
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import CLASS_METRICS, ClassAssessment
from fewlabel.stats.findings import site_metrics
from fewlabel.stats.subsets import Subsets

MAX_SUSPECTS = 10
INTERVALS = "With 95% intervals."


def score_table(assessment: ClassAssessment) -> TextTable:
    subsets, classes = Subsets(assessment), assessment.classes
    sides = {"Cases": assessment} | ({"Groups": subsets.by_group} if subsets.by_group else {})
    columns = {f"{name} ({side.n_cases})": side.estimates for name, side in sides.items()}
    if assessment.cell.design == "sites":
        columns["At these sites"] = {
            metric: assessment.of_these_models(metric) for metric in assessment.outcome.metrics
        }
    rows = [
        [
            capitalised(METRIC_NAMES[metric]),
            *(with_interval(one[metric]) if metric in one else "" for one in columns.values()),
        ]
        for metric in assessment.estimates
    ]
    of_what = f"those of {classes[1]}" if len(classes) == 2 else "means over the classes"
    note = f"{INTERVALS} Recall, precision and F1 are {of_what}. For the Brier score and log loss, less is better."
    if len(assessment.result.scored_together()) > assessment.cell.repeats:
        note += (
            " The first six are means over the folds, so the AUC compares cases of the same fold. The tables of classes"
            " count all cases together, and may differ."
        )
    if assessment.cell.design == "sites":
        note += " Each fold is a site. Intervals are for new sites, but in the last column for new cases at these."
    if subsets.by_group:
        note += " A group, such as a patient, has the mean of its cases' probabilities."
        note += f" Left out: {len(subsets.mixed_groups)} groups of mixed classes." * bool(len(subsets.mixed_groups))
    return _table("scores", "Scores", ["Metric", *columns], rows, note)


def interval_table(assessments: Sequence[Assessment], overview: Overview) -> TextTable:
    """Return every cell's scores."""
    ordered = sorted(assessments, key=lambda one: (overview.task(one.cell), -one.mean(one.headline)))
    rows = [
        [overview.task(one.cell), overview.learner(one.cell), *map(with_interval, one.estimates.values())]
        for one in ordered
    ]
    keys = dict.fromkeys(key for one in ordered for key in one.estimates)
    header = ["Data", "Method", *(capitalised(METRIC_NAMES[metric]) for metric in keys)]
    note = "Best first. No score here is corrected for a choice among the cells."
    return _table("intervals", "Every score with its 95% interval", header, rows, note, n_names=2)


def class_table(assessment: ClassAssessment) -> TextTable:
    rows = [
        [name, str(size), *map(with_interval, scores.values())]
        for (name, scores), size in zip(assessment.class_estimates.items(), assessment.class_sizes, strict=True)
    ]
    header = ["Class", "Cases", *(capitalised(METRIC_NAMES[metric]) for metric in CLASS_METRICS)]
    return _table("classes", "Each class against the rest", header, rows, f"{INTERVALS} Recall is sensitivity.")


def confusion_table(assessment: ClassAssessment) -> TextTable:
    classes = assessment.classes
    rows = [[name, *map(count, called)] for name, called in zip(classes, assessment.confusion, strict=True)]
    note = "Cases of each class" + ", averaged over the repeats" * (assessment.cell.repeats > 1) + "."
    return _table("confusion", "Confusion matrix", ["Label", *(f"Called {name}" for name in classes)], rows, note)


def site_table(assessment: Assessment) -> TextTable:
    rows = [
        [site, str(one.n_cases), *(with_interval(one.estimate(metric)) for metric in site_metrics(assessment))]
        for site, one in Subsets(assessment).by_site.items()
    ]
    header = ["Site", "Cases", *(capitalised(METRIC_NAMES[metric]) for metric in site_metrics(assessment))]
    return _table("sites", "Each site", header, rows, f"{INTERVALS} A site that lacks a class has only an accuracy.")


def suspect_table(assessment: Assessment) -> TextTable:
    cases = assessment.cases().dropna(subset="suspect").nsmallest(MAX_SUSPECTS, "suspect").to_dict("records")
    rows = [[case["id"], case["label"], case["prediction"], f"{case['p_' + case['label']]:.3f}"] for case in cases]
    note = (
        "The model, which had not seen these labels, finds them least probable. It may well be the one that is wrong."
    )
    header = ["Case", "Label", "Prediction", "Probability of its label"]
    return _table("suspects", "Labels worth checking", header, rows, note, n_names=3)


def _table(
    name: str, title: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str, n_names: int = 1
) -> TextTable:
    entries = [[Entry(str(text)) for text in row] for row in rows]
    return TextTable(name, title, [("", text) for text in header], entries, note, n_names)
