"""What a study's cells show, as the tables that users take away."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.outcomes.classes import Classes
from fewlabel.records.cell_columns import cell_frame
from fewlabel.records.schema import Cell, CellResult
from fewlabel.stats.answer import Answer, answers
from fewlabel.stats.assessment import CASE_COLUMNS, Assessment
from fewlabel.stats.by_class import ClassAssessment
from fewlabel.stats.calibration_slope import calibration_slopes
from fewlabel.stats.forecast import Forecast, forecast_of
from fewlabel.stats.subsets import Subsets

SCORE_COLUMNS = ("metric", "estimate", "low", "high")
N_SITE_METRICS = 3  # each site is scored by the outcome's first metrics
ASSESSMENTS: dict[str, type[Assessment]] = {Classes.kind: ClassAssessment}

Rows = list[tuple[object, ...]]


def assess(result: CellResult) -> Assessment:
    """Return a cell's assessment, of the kind that its outcome has."""
    return ASSESSMENTS.get(result.cell.outcome.kind, Assessment)(result)


def site_metrics(assessment: Assessment) -> list[str]:
    """Return the keys of the metrics by which single sites are scored."""
    return list(assessment.outcome.metrics)[:N_SITE_METRICS]


class Findings:
    """Superseded cells are left out, and only complete ones have scores. One that no fold defines is NaN."""

    def __init__(
        self, results: Sequence[CellResult], earlier: Callable[[Cell], list[CellResult]] = lambda cell: []
    ) -> None:
        """`earlier` gives the cells that were run on a cell's data when those had fewer labels."""
        self.results, self._earlier = results, earlier

    @cached_property
    def started(self) -> list[Assessment]:
        """The current cells that have at least one record."""
        return [assess(result) for result in self.results if result.records and not result.superseded]

    @property
    def complete(self) -> list[Assessment]:
        """The current cells that have all their records."""
        return [one for one in self.started if one.result.complete]

    @cached_property
    def answers(self) -> list[Answer]:
        """The best cell for each dataset and protocol."""
        return answers(self.complete)

    @cached_property
    def forecasts(self) -> dict[Assessment, Forecast]:
        """By the recommended cell, for each dataset's greatest budget, if it is known what guessing scores."""
        found = {}
        for answer in {one.best.cell.task: one for one in self.answers}.values():
            best = answer.best
            if best.chance is not None:
                smaller = [one for one in self.complete if one is not best and one.cell.curve == best.cell.curve]
                earlier = answers([assess(one) for one in self._earlier(best.cell) if one.complete])
                earlier.sort(key=lambda one: one.best.n_labels)
                found[best] = forecast_of(answer, best.chance, smaller, earlier)
        return found

    @cached_property
    def subsets(self) -> dict[Assessment, Subsets]:
        """Each complete cell by group and by site."""
        return {one: Subsets(one) for one in self.complete}

    @cached_property
    def answer(self) -> pd.DataFrame:
        """For each dataset and budget, the cell to use, and what its fitted model is expected to score."""
        columns = [*SCORE_COLUMNS, "uncorrected", "n_cells", "n_as_good", "weakest_class"]
        best = {answer.best: [_answer_row(answer)] for answer in self.answers}
        return _frame({one: best.get(one, []) for one in self.complete}, columns)

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """The recommended cell's score with 1.5, 2 and 4 times the labels."""
        rows: dict[Assessment, Rows] = {
            best: [(step.factor, step.n_labels, best.headline, *step.score, *step.gain) for step in forecast.steps]
            for best, forecast in self.forecasts.items()
        }
        return _frame(rows, ["factor", "n_labels", *SCORE_COLUMNS, "gain", "gain_low", "gain_high"])

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """The answers from when the data had fewer labels, and today's."""
        given = [answer for one in self.forecasts.values() if one.earlier for answer in one.rounds]
        rows: dict[Assessment, Rows] = {
            one.best: [(one.best.n_labels, one.best.n_cases, one.metric, *one.estimate)] for one in given
        }
        frame = _frame(rows, ["n_labels", "n_scored", *SCORE_COLUMNS])
        return frame.sort_values(["dataset", "n_labels"], ignore_index=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each cell and metric, with the `estimate` and its 95% interval from `low` to `high`."""
        return _summary(self.complete)

    @cached_property
    def summary_at_these_sites(self) -> pd.DataFrame:
        """Where sites were left out, the summary with intervals for new cases at these sites, and not at new ones."""
        rows: dict[Assessment, Rows] = {
            one: [(key, *one.of_these_models(key)) for key in one.outcome.metrics]
            for one in self.complete
            if one.cell.design == "sites"
        }
        return _frame(rows, SCORE_COLUMNS)

    @cached_property
    def summary_by_group(self) -> pd.DataFrame:
        """The summary with each group, such as a patient, judged as a whole."""
        return _summary(self._by_group)

    @cached_property
    def classes(self) -> pd.DataFrame:
        """Each class's scores against the rest."""
        rows: dict[Assessment, Rows] = {
            one: [(name, key, *found) for name, scores in one.class_estimates.items() for key, found in scores.items()]
            for one in self._of_classes
        }
        return _frame(rows, ["class", *SCORE_COLUMNS])

    @cached_property
    def confusion(self) -> pd.DataFrame:
        """How many cases of each class were called each class."""
        rows: dict[Assessment, Rows] = {}
        for one in self._of_classes:
            counts = np.ndenumerate(one.confusion.round(6))
            rows[one] = [(one.classes[true], one.classes[called], count) for (true, called), count in counts]
        return _frame(rows, ["label", "prediction", "cases"])

    @cached_property
    def sites(self) -> pd.DataFrame:
        """Each site's scores."""
        rows: dict[Assessment, Rows] = {}
        for one, subsets in self.subsets.items():
            for site, there in subsets.by_site.items():
                scores = [(site, there.n_cases, key, *there.estimate(key)) for key in site_metrics(one)]
                rows.setdefault(one, []).extend(scores)
        return _frame(rows, ["site", "cases", *SCORE_COLUMNS])

    @cached_property
    def subgroups(self) -> pd.DataFrame:
        """The scores for each value of the columns that `by` named."""
        rows: dict[Assessment, Rows] = {}
        for one, subsets in self.subsets.items():
            for column, parts in subsets.by_subgroup.items():
                for value, part in parts.items():
                    scores = [(column, value, part.n_cases, key, *part.estimate(key)) for key in one.outcome.metrics]
                    rows.setdefault(one, []).extend(scores)
        return _frame(rows, ["column", "value", "cases", *SCORE_COLUMNS])

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The calibration slope of each recommended cell."""
        rows: dict[Assessment, Rows] = {
            best: [(name, "calibration_slope", *slope) for name, slope in calibration_slopes(best).items()]
            for best in (answer.best for answer in self.answers)
        }
        return _frame(rows, ["predictions", *SCORE_COLUMNS])

    @cached_property
    def out_of_fold(self) -> pd.DataFrame:
        """A row for each cell and labelled case, with the predictions of the models that did not train on it."""
        return cell_frame(((one.cell, one.cases()) for one in self.started), CASE_COLUMNS)

    @cached_property
    def out_of_fold_by_group(self) -> pd.DataFrame:
        """The same for each group."""
        return cell_frame(((one.cell, one.cases().drop(columns="id")) for one in self._by_group), CASE_COLUMNS[1:])

    @cached_property
    def pooled_predictions(self) -> pd.DataFrame:
        """Where folds are pooled, the method's own predictions for each case in each repeat, which were scored."""
        parts = ((one.cell, _own_predictions(one)) for one in self.started if one.result.pooled)
        return cell_frame(parts, ("repeat", "id", "label"))

    @property
    def _by_group(self) -> list[Assessment]:
        return [subsets.by_group for subsets in self.subsets.values() if subsets.by_group]

    @property
    def _of_classes(self) -> list[ClassAssessment]:
        return [one for one in self.complete if isinstance(one, ClassAssessment)]


def _own_predictions(assessment: Assessment) -> pd.DataFrame:
    held_out, outcome = assessment.held_out, assessment.outcome
    ids = held_out.of_examples("ids")[held_out.examples]
    names = {"repeat": held_out.repeats, "id": ids} | outcome.label_columns(held_out.y)
    return pd.DataFrame(names | (outcome.columns(held_out.predictions) or outcome.decided_columns(held_out.decided)))


def _frame(rows: dict[Assessment, Rows], columns: Sequence[str]) -> pd.DataFrame:
    return cell_frame(((one.cell, pd.DataFrame(own, columns=columns)) for one, own in rows.items()), columns)


def _summary(assessments: Sequence[Assessment]) -> pd.DataFrame:
    rows: dict[Assessment, Rows] = {}
    for one in assessments:
        rows[one] = [(key, *found) for key, found in one.estimates.items()]
        if one.of_columns:
            rows[one].append((f"clinical_{one.headline}", *one.of_columns.estimate(one.headline)))
    return _frame(rows, SCORE_COLUMNS)


def _answer_row(answer: Answer) -> tuple[object, ...]:
    best = answer.best
    weakest = best.classes[best.weakest_class] if isinstance(best, ClassAssessment) else None
    return answer.metric, *answer.estimate, best.mean(answer.metric), answer.n_cells, len(answer.not_beaten), weakest
