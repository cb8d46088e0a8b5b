"""What a study's cells show, as the tables that users take away."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from fewlabel.stats.answer import Answer, answers
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.cell_columns import cell_frame
from fewlabel.stats.forecast import Outlook, outlook
from fewlabel.stats.metrics import PREDICTION_METRICS
from fewlabel.stats.records import Cell, CellResult
from fewlabel.stats.subsets import Subsets

SCORE_COLUMNS = ("metric", "estimate", "low", "high")
CASE_COLUMNS = ("id", "group", "label", "prediction")
SITE_METRICS = ("accuracy", "balanced_accuracy", "auc")


class Findings:
    """Superseded cells are left out, and only complete ones have scores. One that no fold defines is NaN."""

    def __init__(
        self, results: Sequence[CellResult], earlier: Callable[[Cell], list[CellResult]] = lambda cell: []
    ) -> None:
        """`earlier` gives the cells that were run on a cell's data when those had fewer labels."""
        self.results, self._earlier = results, earlier

    @cached_property
    def started(self) -> list[Assessment]:
        return [Assessment(result) for result in self.results if result.records and not result.superseded]

    @property
    def complete(self) -> list[Assessment]:
        return [one for one in self.started if one.result.complete]

    @cached_property
    def answers(self) -> list[Answer]:
        return answers(self.complete)

    @cached_property
    def outlooks(self) -> dict[Assessment, Outlook]:
        """By the recommended cell, for each dataset's greatest budget, if every class was tested."""
        found = {}
        for answer in {one.best.cell.task: one for one in self.answers}.values():
            best = answer.best
            smaller = [one for one in self.complete if one is not best and one.cell.curve == best.cell.curve]
            earlier = answers([Assessment(one) for one in self._earlier(best.cell) if one.complete])
            if best.chance:
                found[best] = outlook(answer, smaller, sorted(earlier, key=lambda one: one.best.n_labels))
        return found

    @cached_property
    def forecast(self) -> pd.DataFrame:
        def rows(one: Outlook) -> list[tuple[object, ...]]:
            return [(factor, n, one.answer.metric, *score, *gain) for factor, n, score, gain in one.steps]

        columns = ["factor", "n_labels", *SCORE_COLUMNS, "gain", "gain_low", "gain_high"]
        return _frame(((best.cell, rows(one)) for best, one in self.outlooks.items()), columns)

    @cached_property
    def rounds(self) -> pd.DataFrame:
        stages = [stage for one in self.outlooks.values() if one.earlier for stage in one.rounds]
        parts = ((s.best.cell, [(s.best.n_labels, s.best.class_sizes.sum(), s.metric, *s.estimate)]) for s in stages)
        frame = _frame(parts, ["n_labels", "n_scored", *SCORE_COLUMNS])
        return frame.sort_values(["dataset", "n_labels"], ignore_index=True)

    @cached_property
    def subsets(self) -> dict[Assessment, Subsets]:
        return {one: Subsets(one) for one in self.complete}

    @cached_property
    def answer(self) -> pd.DataFrame:
        columns = [*SCORE_COLUMNS, "uncorrected", "n_cells", "n_as_good", "weakest_class"]
        best = {answer.best: [_answer_row(answer)] for answer in self.answers}
        return _frame(((one.cell, best.get(one, [])) for one in self.complete), columns)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return _summary(self.complete)

    @cached_property
    def summary_at_these_sites(self) -> pd.DataFrame:
        left_out = (one for one in self.complete if one.cell.design == "sites")
        parts = ((one.cell, [(m, *one.of_these_models(m)) for m in PREDICTION_METRICS]) for one in left_out)
        return _frame(parts, SCORE_COLUMNS)

    @cached_property
    def summary_by_group(self) -> pd.DataFrame:
        return _summary(self._by_group)

    @cached_property
    def classes(self) -> pd.DataFrame:
        def rows(one: Assessment) -> list[tuple[object, ...]]:
            return [(name, m, *found) for name, scores in one.class_estimates.items() for m, found in scores.items()]

        return _frame(((one.cell, rows(one)) for one in self.complete), ["class", *SCORE_COLUMNS])

    @cached_property
    def confusion(self) -> pd.DataFrame:
        def rows(one: Assessment) -> list[tuple[object, ...]]:
            names = one.cell.classes
            return [(names[true], names[called], n) for (true, called), n in np.ndenumerate(one.confusion.round(6))]

        return _frame(((one.cell, rows(one)) for one in self.complete), ["label", "prediction", "cases"])

    @cached_property
    def sites(self) -> pd.DataFrame:
        def rows(by_site: dict[str, Assessment]) -> list[tuple[object, ...]]:
            sizes = {site: one.class_sizes.sum() for site, one in by_site.items()}
            return [(site, sizes[site], m, *one.estimate(m)) for site, one in by_site.items() for m in SITE_METRICS]

        parts = ((one.cell, rows(subsets.by_site)) for one, subsets in self.subsets.items() if subsets.by_site)
        return _frame(parts, ["site", "cases", *SCORE_COLUMNS])

    @cached_property
    def out_of_fold(self) -> pd.DataFrame:
        return cell_frame(((one.cell, cases_of(one)) for one in self.started), CASE_COLUMNS)

    @cached_property
    def pooled_predictions(self) -> pd.DataFrame:
        parts = ((one.cell, _own_predictions(one)) for one in self.started if one.result.pooled)
        return cell_frame(parts, ("repeat", "id", "label"))

    @cached_property
    def out_of_fold_by_group(self) -> pd.DataFrame:
        return cell_frame(((one.cell, cases_of(one).drop(columns="id")) for one in self._by_group), CASE_COLUMNS[1:])

    @property
    def _by_group(self) -> list[Assessment]:
        return [subsets.by_group for subsets in self.subsets.values() if subsets.by_group]


def cases_of(assessment: Assessment) -> pd.DataFrame:
    """Return a row for each tested case, from its probabilities averaged over the repeats.

    `p_<class>` is calibrated. `suspect` ranks the cases that were called wrongly, from the least probable label.
    """
    held_out, classes = assessment.held_out, np.array(assessment.cell.classes)
    ids, y, calibrated = held_out.of_examples("ids"), held_out.of_examples("y_true"), assessment.calibrated
    predicted = held_out.records[0].classes_of(held_out.by_example(held_out.probabilities))
    probabilities = held_out.by_example(calibrated)
    suspicion = pd.Series(probabilities[np.arange(len(y)), y]).where(predicted != y)
    frame = pd.DataFrame(
        dict(zip(CASE_COLUMNS, (ids, held_out.of_examples("groups"), classes[y], classes[predicted]), strict=True))
        | {f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
        | {"suspect": suspicion.rank(method="first").astype("Int64")}
        | ({"site": held_out.of_examples("sites")} if all(r.sites is not None for r in held_out.records) else {})
    )
    return frame.iloc[np.lexsort((ids, frame["id"].str.len()))]  # so that 2 comes before 10


def _own_predictions(assessment: Assessment) -> pd.DataFrame:
    """Return a row for each case in each repeat, with the method's own probabilities, which pooled scores are of."""
    held_out, classes = assessment.held_out, np.array(assessment.cell.classes)
    return pd.DataFrame(
        {"repeat": held_out.repeats, "id": held_out.of_examples("ids")[held_out.examples], "label": classes[held_out.y]}
        | {f"p_{name}": column for name, column in zip(classes, held_out.probabilities.T, strict=True)}
    )


def _frame(parts: Iterable[tuple[Cell, Sequence[tuple[object, ...]]]], columns: Sequence[str]) -> pd.DataFrame:
    return cell_frame(((cell, pd.DataFrame(rows, columns=columns)) for cell, rows in parts), columns)


def _summary(assessments: Sequence[Assessment]) -> pd.DataFrame:
    parts = ((one.cell, [(metric, *found) for metric, found in one.estimates.items()]) for one in assessments)
    return _frame(parts, SCORE_COLUMNS)


def _answer_row(answer: Answer) -> tuple[object, ...]:
    best, counts = answer.best, (answer.n_cells, len(answer.as_good))
    return answer.metric, *answer.estimate, best.mean(answer.metric), *counts, best.cell.classes[best.weakest_class]
