"""How good each cell is: its mean scores, with 95% intervals for the scores on new subjects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewlabel.stats.cell_columns import NAMES, cell_columns, sorted_by_cell
from fewlabel.stats.held_out import HeldOut, Terms
from fewlabel.stats.metrics import PREDICTION_METRICS
from fewlabel.stats.noise import StandardError, error_over_folds, over_subjects, reuse_factor
from fewlabel.stats.records import CellResult

ESTIMATE_COLUMNS = ("estimate", "low", "high")


def summary_frame(results: Sequence[CellResult]) -> pd.DataFrame:
    """Return a row for each complete cell and prediction metric. A score that no fold defines is NaN."""
    rows = [
        (*cell_columns(result.cell).values(), metric, *estimate)
        for result in results
        if result.complete
        for metric, estimate in estimates(result).items()
    ]
    frame = pd.DataFrame(rows, columns=[*NAMES, "metric", *ESTIMATE_COLUMNS])
    return sorted_by_cell(frame.astype(dict.fromkeys(ESTIMATE_COLUMNS, float)))


def estimates(result: CellResult) -> dict[str, tuple[float, float, float]]:
    """Return each prediction metric's mean, and the ends of an interval that spans those over subjects and folds."""
    held_out, folds = HeldOut(result.records), result.cell.folds
    reuse = reuse_factor(held_out, folds, held_out.auc)
    found = dict.fromkeys(PREDICTION_METRICS, (np.nan, np.nan, np.nan))
    for metric in PREDICTION_METRICS:
        scores = [score for record in result.records if (score := record.scores.get(metric)) is not None]
        if not scores:
            continue
        mean = float(np.mean(scores))
        low, high = interval_over_subjects(held_out, metric, mean, reuse)
        margin = 0.0 if held_out.pooled or len(scores) < 2 else error_over_folds(scores, folds).margin
        found[metric] = mean, max(0.0, min(low, mean - margin)), min(1.0, max(high, mean + margin))
    return found


def interval_over_subjects(held_out: HeldOut, metric: str, score: float, reuse: float = 1.0) -> tuple[float, float]:
    """Return Wilson's interval for the number of independent trials that would give the score its variance.

    That number is at most that of the subjects, so a perfect score, which has no variance, still has an interval.
    `reuse` multiplies the variance, and is 1 for a model that none of these subjects trained.
    """
    terms = held_out.terms(metric)
    _, variance, df = over_subjects(held_out, terms)
    n_trials = _effective_subjects(held_out, terms)
    if variance and 0 < score < 1:
        n_trials = min(n_trials, score * (1 - score) / variance)
    return _wilson(score, n_trials / reuse, StandardError(np.sqrt(variance), df).critical_value)


def _effective_subjects(held_out: HeldOut, terms: Terms) -> float:
    """Return Kish's count: subjects that count unequally in a score are worth fewer that count alike."""
    shares = np.bincount(held_out.subjects[held_out.examples], terms.shares)
    return float(shares.sum() ** 2 / np.square(shares).sum())


def _wilson(share: float, n_trials: float, critical_value: float) -> tuple[float, float]:
    """
    >>> np.round(_wilson(1.0, 20, 1.96), 3)
    array([0.839, 1.   ])
    """
    pull = critical_value**2 / n_trials
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return float((centre - reach) / (1 + pull)), float((centre + reach) / (1 + pull))
