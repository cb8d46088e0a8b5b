"""The numbers behind the ROC and learning curves, which the page and W&B both draw."""

from collections.abc import Iterable

import numpy as np

from fewlabel.records.schema import CellResult, joined_predictions
from fewlabel.report.names import defined_scores, mean_and_sd
from fewlabel.report.overview import Overview, grouped

FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)

LearningCurve = list[tuple[int, float, float]]  # labels, mean, SD


def roc(result: CellResult, of_class: int | None = None) -> np.ndarray | None:
    """Return the true positive rates at FALSE_POSITIVE_RATES, averaged as the cell's AUC is, or as one class's is."""
    if not result.cell.outcome.is_discrete:
        return None
    k = len(result.cell.outcome.stratum_names)
    codes = [of_class] if of_class is not None else [1] if k == 2 else range(k)
    curves = []
    for y, probabilities in map(
        joined_predictions, result.scored_together() if of_class is None else result.by_repeat()
    ):
        for code in codes:
            positive, score = y == code, probabilities[:, code]
            if 0 < positive.sum() < len(positive):
                order = np.argsort(-score)
                ends = np.append(np.flatnonzero(np.diff(score[order])), len(score) - 1)  # ties move together
                tp, fp = (np.append(0, np.cumsum(side[order])[ends]) for side in (positive, ~positive))
                curves.append(np.interp(FALSE_POSITIVE_RATES, fp / fp[-1], tp / tp[-1]))
    return np.mean(curves, axis=0) if curves else None


def learning_curves(overview: Overview) -> dict[tuple[str, str], dict[str, LearningCurve]]:
    """Return each learner's headline score against the labels, for each dataset and metric with several budgets."""
    found = {}
    for name, same in grouped(overview.complete, lambda result: overview.data(result.cell)).items():
        metric = same[0].cell.headline.key
        if len({result.cell.labels for result in same}) > 1:
            learners = grouped(same, lambda result: overview.learner(result.cell))
            found[name, metric] = {
                learner: curve for learner, results in learners.items() if (curve := _curve(results, metric))
            }
    return found


def _curve(results: Iterable[CellResult], metric: str) -> LearningCurve:
    scored = ((result, defined_scores(result, metric)) for result in results)
    return sorted((r.cell.labels or r.records[0].n_labelled, *mean_and_sd(scores)) for r, scores in scored if scores)
