"""What is said of one method's held-out predictions: the score to expect, and where it errs."""

import numpy as np

from fewlabel.core.messages import Message, Settings
from fewlabel.core.wording import counted, some
from fewlabel.outcomes.grades import KAPPA
from fewlabel.report.names import CI, METRIC_NAMES, Fact, capitalised, with_interval
from fewlabel.report.sentences import points
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.calibration_slope import calibration_slopes
from fewlabel.stats.comparison import Paired
from fewlabel.stats.intervals import Estimate
from fewlabel.stats.subsets import Subsets

TESTED_ON = {
    "random": "on new cases like these",
    "given": "on cases like those that your splits test",
    "sites": "at new sites",
}
WIDER_FOR_SITES = 1.5  # than for the sites at hand, from which their number is named as the cause
FEW = 4  # tested cases of a class
LEAST_SITE = 5  # cases, for a site to be named as the worst
LEAST_SUBGROUP = 10  # cases, for its score to be printed without an interval
MAX_SUBGROUPS = 4  # that are named


def expectation(assessment: Assessment, estimate: Estimate, n_cells: int) -> list[Fact]:
    """Say what the fitted model will score, and why that is not the measured score."""
    metric, measured = assessment.headline, assessment.mean(assessment.headline)
    expected = f"{with_interval(estimate, CI)}, expected {TESTED_ON[assessment.cell.design]}"
    facts = [Fact(capitalised(METRIC_NAMES[metric]), expected)]
    reasons = [f"picking the best of {n_cells}"] if n_cells > 1 else []
    if round(assessment.n_trained) < assessment.n_labels:
        folds = "" if reasons else f", where a fold had {assessment.n_trained:.0f}"
        reasons.append(f"using all {assessment.n_labels} labels{folds}")
    if reasons and f"{measured:.3f}" != f"{estimate.value:.3f}":
        facts.append(Fact("As measured", f"{measured:.3f}, before adjusting for {' and for '.join(reasons)}"))
    return [*facts, *against_guessing(assessment, estimate)]


def against_guessing(assessment: Assessment, estimate: Estimate) -> list[Fact]:
    """Give the score's scale, and warn if its interval reaches what guessing scores."""
    chance, metric = assessment.chance, assessment.cell.headline
    if chance is None:
        return []
    if all(metric.gain(end, over=chance) > 0 for end in estimate[1:]):
        return [Fact("For comparison", f"guessing scores {chance:.2f}, and a perfect model {metric.best:g}", True)]
    return [Fact("Caution", f"guessing scores {chance:.2f}, so it may be no better than guessing")]


def weaknesses(assessment: Assessment) -> list[Fact]:
    """Say where a model errs, what its clinical columns would do alone, and how groups, sites and subgroups fare."""
    subsets = Subsets(assessment)
    return [
        *_about_left_out_sites(assessment),
        *_about_outcome(assessment),
        *_about_columns(assessment),
        *_about_groups(subsets),
        *_about_sites(subsets),
        *_about_subgroups(subsets),
        *(Fact("Caution", caution) for caution in assessment.cell.cautions),
    ]


def _about_left_out_sites(assessment: Assessment) -> list[Fact]:
    if assessment.cell.design != "sites":
        return []
    metric, n_sites = assessment.headline, assessment.cell.folds
    new, here = assessment.expected(metric), assessment.of_these_models(metric)
    facts = [Fact(f"At these {n_sites} sites", f"{with_interval(here, CI)}, with each left out of training in turn")]
    if new.high - new.low > WIDER_FOR_SITES * (here.high - here.low):
        facts.insert(0, Fact("Caution", f"the interval is wide because there are only {n_sites} sites"))
    if isinstance(assessment, ClassAssessment) and metric == "auc" and not assessment.result.pooled:
        together = np.mean([scores["auc"].value for scores in assessment.class_estimates.values()])
        facts.append(Fact("AUC across sites", f"{together:.3f}; the AUCs above compare cases of one site", True))
    return facts


def _about_outcome(assessment: Assessment) -> list[Fact]:
    if isinstance(assessment, ClassAssessment):
        return _about_classes(assessment)
    # These import Matplotlib, which a command with report=false otherwise does not need.
    from fewlabel.report.number_details import about_errors
    from fewlabel.report.survival_details import about_risk_groups

    return (about_errors if assessment.outcome.kind == "number" else about_risk_groups)(assessment)


def _about_classes(assessment: ClassAssessment) -> list[Fact]:
    code, names = assessment.weakest_class, [f'"{name}"' for name in assessment.classes]
    recall, size = assessment.class_estimate("recall", code), assessment.class_sizes[code]
    found = f"{recall.value:.0%} of {counted(size, 'tested case')} found ({CI}{recall.low:.0%} to {recall.high:.0%})"
    facts = [Fact("Weakest class", f"{names[code]}: {found}")]
    if np.isclose(recall.value, 1):
        facts = [Fact("No errors", f"for {names[code]}, {found}")]
    if KAPPA.key in assessment.outcome.metrics:
        kappa = with_interval(assessment.estimate(KAPPA.key), CI)
        facts.append(Fact(capitalised(KAPPA.name), f"{kappa}, for use if the classes are grades", True))
    if absent := [name for name, n in zip(names, assessment.class_sizes, strict=True) if not n]:
        facts.append(Fact("Caution", f"no tested case is {some(absent)}, so averages over the classes are undefined"))
    if few := [name for name, n in zip(names, assessment.class_sizes, strict=True) if 0 < n < FEW]:
        facts.append(Fact("Caution", f"fewer than {FEW} tested cases are {some(few)}, too few to judge it on"))
    return facts


def _about_columns(assessment: Assessment) -> list[Fact]:
    alone, key = assessment.of_columns, assessment.headline
    if alone is None or not assessment.is_scorable:
        return []
    added = Paired(assessment.held_out, alone.held_out).compare(key)
    columns, others = ("Clinical", "bags add") if assessment.cell.kind == "bags" else ("Other", "text adds")
    span = assessment.metric(key).span
    interval = f"{CI}{points(max(added.gain - added.margin, -span))} to {points(min(added.gain + added.margin, span))}"
    score = with_interval(alone.estimate(key), CI)
    return [Fact(f"{columns} columns", f"{score} alone; the {others} {points(added.gain)} points ({interval})")]


def _about_groups(subsets: Subsets) -> list[Fact]:
    groups = subsets.by_group
    if groups is None or groups.n_cases < 2:
        return []
    score = with_interval(groups.estimate(groups.headline), CI)
    if groups.headline != subsets.whole.headline:
        score = f"{METRIC_NAMES[groups.headline]} {score}"
    return [Fact("By patient", f"{score}, with one prediction for each of {groups.n_cases} groups", True)]


def _about_sites(subsets: Subsets) -> list[Fact]:
    """Name the site with the worst headline score, among those that have one."""
    whole, facts = subsets.whole, []
    metric = whole.metric(whole.headline)
    sites = {site: one for site, one in subsets.by_site.items() if one.n_cases >= LEAST_SITE}
    merits = {site: metric.sign * one.mean(metric.key) for site, one in sites.items()}
    merits = {site: merit for site, merit in merits.items() if not np.isnan(merit)}
    if len(set(merits.values())) > 1:
        worst = min(merits, key=merits.__getitem__)
        text = f"{worst} ({sites[worst].n_cases} cases): {metric.name} "
        text += with_interval(sites[worst].estimate(metric.key), CI)
        if n_unscored := len(subsets.by_site) - len(merits):
            text += f"; {counted(n_unscored, 'other site')} had too few cases of some kind to be scored"
        facts.append(Fact("Weakest site", text))
    if len(subsets.by_site) > 1 and whole.cell.design == "random":
        fix = Settings({"protocol.holdout": "site"})
        facts.append(Fact("Caution", Message("it trained on these sites too; to test new ones, add: ", fix)))
    return facts


def _about_subgroups(subsets: Subsets) -> list[Fact]:
    """Give the headline score in each subgroup that is large enough. Of many, the worst come first."""
    metric, facts = subsets.whole.metric(subsets.whole.headline), []
    for column, parts in subsets.by_subgroup.items():
        scores = {value: one.mean(metric.key) for value, one in parts.items() if one.n_cases >= LEAST_SUBGROUP}
        scores = {value: score for value, score in scores.items() if not np.isnan(score)}
        order = list(scores)
        if len(order) > MAX_SUBGROUPS:
            order.sort(key=lambda value: metric.sign * scores[value])
        texts = [f'{scores[value]:.3f} for "{value}" (n = {parts[value].n_cases})' for value in order]
        small = [f'"{value}" (n = {one.n_cases})' for value, one in parts.items() if value not in scores]
        too_few = f"too few to score: {some(small, 2)}" if small else ""
        facts.append(Fact(f"By {column}", "; ".join(filter(None, [some(texts, MAX_SUBGROUPS), too_few]))))
    return facts


def about_calibration(assessment: Assessment) -> list[Fact]:
    """Give the calibration slope of the predictions that a model gives, and say what it means."""
    *_, slope = calibration_slopes(assessment).values() or [Estimate()]
    if np.isnan(slope.value):
        return []
    meaning = "where 1 is ideal"
    if not slope.low <= 1 <= slope.high:
        meaning = f"so its predictions are too {'cautious' if slope.value > 1 else 'extreme'}"
    return [Fact("Calibration slope", f"{with_interval(slope, CI)}, {meaning}", True)]
