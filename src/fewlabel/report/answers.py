"""The answer in plain words: which method to use, what to expect of it, and where it fails."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fewlabel.core.messages import Message, Settings
from fewlabel.core.wording import some
from fewlabel.outcomes.grades import KAPPA
from fewlabel.records.schema import Cell
from fewlabel.report.more_labels import forecast_sentences
from fewlabel.report.names import METRIC_NAMES, budget, count, with_interval
from fewlabel.report.overview import Overview
from fewlabel.report.sentences import points, with_folder
from fewlabel.report.tables import TextTable
from fewlabel.stats.answer import Answer
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.comparison import Paired
from fewlabel.stats.findings import site_metrics
from fewlabel.stats.forecast import Forecast
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.subsets import Subsets

MAX_IN_WORDS = 3  # more answers than this make a table
INTERVAL = "95% interval "
TESTED_ON = {
    "random": "on new cases like these",
    "given": "on cases like those that the given splits test",
    "sites": "at new sites",
}
WIDER_FOR_SITES = 1.5  # than for the sites at hand, from which their number is named as the cause
FEW = 4  # tested cases of a class
LEAST_SITE = 5  # cases, for a site to be named as the worst


def advice(answer: Answer, forecast: Forecast | None, overview: Overview) -> list[str]:
    """Return the recommendation, and then the sentences that go with it."""
    best, cell = answer.best, answer.best.cell
    name = overview.learner(cell)
    task = f"On {overview.data(cell)} with {budget(cell)} labels"
    lines = [f"{task}, use {name}." if answer.n_cells > 1 else f"{task}, only {name} was run."]
    lines.append(expectation(best, answer.estimate, answer.n_cells))
    if answer.as_good:
        others = some((overview.learner(other.cell) for other in answer.as_good), 6)
        lines.append(f"As good, as far as these cases can tell: {others}.")
    elif answer.n_cells > 1:
        lines.append("Every other method is clearly worse.")
    return [*lines, *weaknesses(best), *(forecast_sentences(forecast) if forecast else [])]


def expectation(assessment: Assessment, estimate: Estimate, n_cells: int) -> str:
    """Say what the fitted model will score, and why that is not the measured score."""
    metric, own = assessment.headline, assessment.mean(assessment.headline)
    score = f"{METRIC_NAMES[metric]} {with_interval(estimate, INTERVAL)}"
    sentences = [f"Expect {score} {TESTED_ON[assessment.cell.design]}."]
    reasons = [f"picking the best of {n_cells}"] if n_cells > 1 else []
    if round(assessment.n_trained) < assessment.n_labels:
        reasons.append(f"the folds' training on {assessment.n_trained:.0f} of the {assessment.n_labels} labels")
    if reasons and round(own, 3) != round(estimate.value, 3):
        sentences.append(f"It scored {own:.3f} before the correction for {' and for '.join(reasons)}.")
    return " ".join([*sentences, *doubt_of_chance(assessment, estimate)])


def _about_left_out_sites(assessment: Assessment) -> list[str]:
    if assessment.cell.design != "sites":
        return []
    metric, n_sites, lines = assessment.headline, assessment.cell.folds, []
    new, here = assessment.expected(metric), assessment.of_these_models(metric)
    if new.high - new.low > WIDER_FOR_SITES * (here.high - here.low):
        lines.append(f"The interval is wide because there are only {n_sites} sites. It takes more sites to narrow it.")
    score = f"{METRIC_NAMES[metric]} {with_interval(here, INTERVAL)}"
    lines.append(f"At these {n_sites} sites, each left out in turn: {score}.")
    if isinstance(assessment, ClassAssessment) and metric == "auc" and not assessment.result.pooled:
        together = np.mean([scores["auc"].value for scores in assessment.class_estimates.values()])
        lines.append(f"That AUC compares cases of one site. With all the sites' cases together it is {together:.3f}.")
    return lines


def doubt_of_chance(assessment: Assessment, estimate: Estimate) -> list[str]:
    """Warn if the interval reaches what guessing scores."""
    chance = assessment.chance
    if chance is None or all(assessment.cell.headline.gain(end, over=chance) > 0 for end in estimate[1:]):
        return []
    return [f"Guessing scores {chance:.2f}, so it may be no better than that."]


def _about_classes(assessment: ClassAssessment) -> list[str]:
    code = assessment.weakest_class
    found, size = assessment.confusion[code, code], assessment.class_sizes[code]
    recall = with_interval(assessment.class_estimate("recall", code), INTERVAL)
    lines = [f"Weakest class: {assessment.classes[code]}, {count(found)} of {size} found: recall {recall}."]
    if np.isclose(found, size):
        lines = [f"Every case was called rightly. The rarest class has recall {recall}."]
    if KAPPA.key in assessment.outcome.metrics:
        lines.append(
            f"With the classes in their order: {KAPPA.name} {with_interval(assessment.estimate(KAPPA.key), INTERVAL)}."
        )
    if absent := [name for name, n in zip(assessment.classes, assessment.class_sizes, strict=True) if not n]:
        lines.append(f"No tested case is {some(absent)}, so scores that average over the classes are undefined.")
    if few := [name for name, n in zip(assessment.classes, assessment.class_sizes, strict=True) if 0 < n < FEW]:
        lines.append(f"Fewer than {FEW} tested cases are {some(few)}, so little is known of how well that is found.")
    return lines


def _about_outcome(assessment: Assessment) -> list[str]:
    if isinstance(assessment, ClassAssessment):
        return _about_classes(assessment)
    # These import Matplotlib, which a command with report=false otherwise does not need.
    from fewlabel.report.number_details import about_errors
    from fewlabel.report.survival_details import about_risk_groups

    return (about_errors if assessment.outcome.kind == "number" else about_risk_groups)(assessment)


def _about_columns(assessment: Assessment) -> list[str]:
    alone, key = assessment.of_columns, assessment.headline
    if alone is None or not assessment.is_scorable:
        return []
    added = Paired(assessment.held_out, alone.held_out).compare(key)
    columns, others = ("clinical", "bags add") if assessment.cell.kind == "bags" else ("other", "text adds")
    interval = f"{INTERVAL}{points(added.gain - added.margin)} to {points(added.gain + added.margin)}"
    return [
        f"The {columns} columns alone: {METRIC_NAMES[key]} {with_interval(alone.estimate(key), INTERVAL)}. "
        f"The {others} {points(added.gain)} points ({interval})."
    ]


def weaknesses(assessment: Assessment) -> list[str]:
    """Say where a model errs, what its clinical columns would do alone, and how whole groups and single sites fare."""
    subsets = Subsets(assessment)
    lines = [*_about_outcome(assessment), *_about_columns(assessment)]
    if groups := subsets.by_group:
        score = f"{METRIC_NAMES[groups.headline]} {with_interval(groups.estimate(groups.headline), INTERVAL)}"
        lines.append(f"With each of {groups.n_cases} groups, such as patients, judged as a whole: {score}.")
    sites = {site: one for site, one in subsets.by_site.items() if one.n_cases >= LEAST_SITE}
    metric = assessment.metric(site_metrics(assessment)[0])
    sites = {site: one for site, one in sites.items() if not np.isnan(one.mean(metric.key))}
    if len({one.mean(metric.key) for one in sites.values()}) > 1:
        worst = min(sites, key=lambda site: metric.sign * sites[site].mean(metric.key))
        score = with_interval(sites[worst].estimate(metric.key), INTERVAL)
        lines.append(f"Weakest site: {worst}, with {sites[worst].n_cases} cases: {metric.name} {score}.")
    if len(subsets.by_site) > 1 and assessment.cell.design == "random":
        fix = Settings({"protocol.holdout": "site"})
        lines.append(Message("The same sites trained and tested it. For the score at a new site, add: ", fix))
    return [*_about_left_out_sites(assessment), *lines, *assessment.cell.cautions]


def fit_command(cell: Cell, folder: Path) -> str:
    """Return what trains this cell's method on all the data, or nothing if its records do not say."""
    return with_folder(cell.fit_command, folder) if cell.fit_command else fit_call(cell, folder)


def fit_call(cell: Cell, folder: Path) -> str:
    """Return the same in Python."""
    if not cell.fit_arguments:
        return with_folder(cell.fit_command, folder) if cell.fit_command else ""
    named = [f"{key}={value!r}" for key, value in cell.fit_arguments.items() if key != "method"]
    return f"fewlabel.fit(data, {', '.join([repr(cell.fit_arguments['method']), *named])}, out={str(folder)!r})"


def answer_table(answers: Sequence[Answer], overview: Overview) -> TextTable:
    """Return a row for each answer, for a study that has too many to put into words."""

    def row(answer: Answer) -> Iterable[str]:
        best, weakest = answer.best, ""
        names = overview.task(best.cell), overview.learner(best.cell), METRIC_NAMES[answer.metric]
        if isinstance(best, ClassAssessment):
            code = best.weakest_class
            weakest = f"{best.classes[code]}: {best.confusion[code, code] / best.class_sizes[code]:.2f}"
        return *names, with_interval(answer.estimate), f"{len(answer.as_good)} of {answer.n_cells - 1}", weakest

    header = ["Data", "Use", "Metric", "Expect (95% interval)", "Others as good", "Weakest class, recall"]
    note = "Each expected score is that of the fitted model, corrected for picking the best method."
    return TextTable.plain("answer", "Which method to use", header, map(row, answers), note, n_names=3)
