"""The tables of one cell: its scores, classes, confusion, sites, subgroups, calibration and suspect labels."""

from collections.abc import Sequence
from typing import Any

from fewlabel.report.names import METRIC_NAMES, capitalised, count, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.tables import TextTable
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import CLASS_METRICS, ClassAssessment
from fewlabel.stats.calibration_slope import CALIBRATED, OWN, calibration_slopes
from fewlabel.stats.findings import site_metrics
from fewlabel.stats.subsets import Subsets

MAX_SUSPECTS = 10
N_SUBGROUP_METRICS = 4
INTERVALS = "With 95% confidence intervals."


def score_table(assessment: Assessment) -> TextTable:
    """Return one cell's scores for cases, and where they apply for groups and at the sites that were left out."""
    subsets = Subsets(assessment)
    sides = {"Cases": assessment} | ({"Groups": subsets.by_group} if subsets.by_group else {})
    columns = {f"{name} ({side.n_cases})": side.estimates for name, side in sides.items()}
    if assessment.cell.design == "sites":
        columns["At these sites"] = {
            metric: assessment.of_these_models(metric) for metric in assessment.outcome.metrics
        }
    if assessment.of_columns:
        columns["The columns alone"] = {key: assessment.of_columns.estimate(key) for key in assessment.outcome.metrics}
    rows = [
        [
            capitalised(METRIC_NAMES[metric]),
            *(with_interval(one[metric]) if metric in one else "" for one in columns.values()),
        ]
        for metric in assessment.estimates
    ]
    note = INTERVALS + (_about_class_scores(assessment) if isinstance(assessment, ClassAssessment) else "")
    if assessment.cell.design == "sites":
        note += " Each fold is a site. Intervals are for new sites, but in the last column for new cases at these."
    if subsets.by_group:
        note += " A group, such as a patient, has the mean of its cases' predictions."
        if n_mixed := len(subsets.mixed_groups):
            note += f" Left out: {n_mixed} groups of mixed labels."
    return TextTable.plain("scores", "Scores", ["Metric", *columns], rows, note)


def _about_class_scores(assessment: ClassAssessment) -> str:
    classes = assessment.classes
    of_what = f'those of the class "{classes[1]}"' if len(classes) == 2 else "means over the classes"
    note = f" Recall, precision and F1 are {of_what}. For the Brier score and log loss, less is better."
    if len(assessment.result.scored_together()) > assessment.cell.repeats:
        note += (
            " The others are means over the folds, so the AUC compares cases of the same fold. The tables of classes"
            " count all cases together, and may differ. Quote these for the method as a whole."
        )
    return note


def interval_table(assessments: Sequence[Assessment], overview: Overview) -> TextTable:
    """Return every cell's scores."""
    ordered = sorted(
        assessments, key=lambda one: (overview.task(one.cell), -one.metric(one.headline).sign * one.mean(one.headline))
    )
    keys = dict.fromkeys(key for one in ordered for key in one.estimates)
    rows = [
        [overview.task(one.cell), overview.learner(one.cell)]
        + [with_interval(one.estimates[key]) if key in one.estimates else "" for key in keys]
        for one in ordered
    ]
    header = ["Data", "Method", *(capitalised(METRIC_NAMES[metric]) for metric in keys)]
    note = "Best first. No score here is corrected for a choice among the methods."
    return TextTable.plain("intervals", "Every score with its 95% confidence interval", header, rows, note, n_names=2)


def class_table(assessment: ClassAssessment) -> TextTable:
    """Return each class's scores against the rest."""
    rows = [
        [name, str(size), *map(with_interval, scores.values())]
        for (name, scores), size in zip(assessment.class_estimates.items(), assessment.class_sizes, strict=True)
    ]
    header = ["Class", "Cases", *(capitalised(METRIC_NAMES[metric]) for metric in CLASS_METRICS)]
    return TextTable.plain(
        "classes", "Each class against the rest", header, rows, f"{INTERVALS} Recall is sensitivity."
    )


def confusion_table(assessment: ClassAssessment) -> TextTable:
    """Return how many cases of each class were called each class."""
    classes = assessment.classes
    rows = [[name, *map(count, called)] for name, called in zip(classes, assessment.confusion, strict=True)]
    note = "Cases of each class, averaged over the repeats." if assessment.cell.repeats > 1 else "Cases of each class."
    return TextTable.plain(
        "confusion", "Confusion matrix", ["Label", *(f"Predicted {name}" for name in classes)], rows, note
    )


def site_table(assessment: Assessment) -> TextTable:
    """Return each site's scores. It has no rows if the data name no sites."""
    rows = [
        [site, str(one.n_cases), *(with_interval(one.estimate(metric)) for metric in site_metrics(assessment))]
        for site, one in Subsets(assessment).by_site.items()
    ]
    header = ["Site", "Cases", *(capitalised(METRIC_NAMES[metric]) for metric in site_metrics(assessment))]
    lacking = " A site that lacks a class has only an accuracy." if assessment.outcome.is_discrete else ""
    return TextTable.plain("sites", "Each site", header, rows, INTERVALS + lacking)


def subgroup_table(assessment: Assessment) -> TextTable:
    """Return the scores for each value of the columns that `by` named. It has no rows without any."""
    keys = list(assessment.outcome.metrics)[:N_SUBGROUP_METRICS]
    rows = [
        [column, value, str(one.n_cases), *(with_interval(one.estimate(key)) for key in keys)]
        for column, parts in Subsets(assessment).by_subgroup.items()
        for value, one in parts.items()
    ]
    header = ["Column", "Value", "Cases", *(capitalised(METRIC_NAMES[key]) for key in keys)]
    lacking = " Some scores are undefined in a subgroup that lacks a class." if assessment.outcome.is_discrete else ""
    return TextTable.plain("subgroups", "Each subgroup", header, rows, INTERVALS + lacking, n_names=2)


def calibration_table(assessment: Assessment) -> TextTable:
    """Return the calibration slope of the method's own predictions, and of calibrated ones."""
    names = {OWN: "The method's own", CALIBRATED: "After calibration, as the model gives them"}
    rows = [[names[key], with_interval(slope)] for key, slope in calibration_slopes(assessment).items()]
    note = (
        f"{INTERVALS} At 1, predictions mean what they say. Below 1 they are too extreme, and above 1 too cautious. "
        "It is undefined if they do not vary, or make no error."
    )
    return TextTable.plain("calibration", "Calibration", ["Predictions", "Calibration slope"], rows, note)


def suspects(assessment: Assessment) -> list[dict[str, Any]]:
    """Return the cases whose labels the held-out predictions find least probable."""
    return assessment.cases().dropna(subset="suspect").nsmallest(MAX_SUSPECTS, "suspect").to_dict("records")


def suspect_table(assessment: Assessment) -> TextTable:
    """Return a row for each of the `suspects`."""
    cases = suspects(assessment)
    rows = [[case["id"], case["label"], case["prediction"], f"{case['p_' + case['label']]:.3f}"] for case in cases]
    note = "The model, which had not seen these labels, finds them least probable. It may be wrong, and not the label."
    header = ["Case", "Label", "Prediction", "Probability of its label"]
    return TextTable.plain("suspects", "Labels worth checking", header, rows, note, n_names=3)
