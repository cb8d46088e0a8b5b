"""How good one cell is: its scores, with 95% intervals for the scores on new subjects."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from fewlabel.methods.balance import with_prevalence
from fewlabel.stats.calibration import Calibrator
from fewlabel.stats.held_out import HeldOut, Terms
from fewlabel.stats.metrics import CLASS_METRICS, LOSSES, PREDICTION_METRICS, confusion_counts, headline_metric
from fewlabel.stats.noise import error_over_folds, over_subjects, reuse_factor
from fewlabel.stats.records import CellResult, ModelRecord, Splitting


class Estimate(NamedTuple):
    value: float = np.nan  # where the score is undefined
    low: float = np.nan
    high: float = np.nan


class Assessment:
    """Everything that is said of a cell's held-out predictions. Each thing is computed when it is first needed."""

    def __init__(self, result: CellResult) -> None:
        self.result, self.cell = result, result.cell
        self.held_out = HeldOut(result.records, Splitting.of(result.cell))

    @cached_property
    def reuse(self) -> float:
        return reuse_factor(self.held_out, self.held_out.auc)

    @property
    def headline(self) -> str:
        """The headline metric, or accuracy where a class was never tested."""
        return headline_metric(self.cell.kind) if self.class_sizes.all() else "accuracy"

    @property
    def chance(self) -> float:
        """What guessing scores by the headline metric, or 0 where that depends on the classes' sizes."""
        return {"auc": 0.5, "balanced_accuracy": 1 / len(self.class_sizes)}.get(self.headline, 0.0)

    @property
    def n_trained(self) -> float:
        """The labels that a fold trained on."""
        return float(np.mean([record.n_labelled for record in self.result.records]))

    @property
    def n_labels(self) -> int:
        """The labels that a model of this cell would be fitted on."""
        return self.cell.labels or self.cell.n_labels or round(self.n_trained)

    @cached_property
    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.held_out.y[self.held_out.first_rows], minlength=self.held_out.n_classes)

    @cached_property
    def calibrator(self) -> Calibrator:
        return Calibrator(self.held_out)

    @cached_property
    def calibrated(self) -> np.ndarray:
        """Each row's probabilities as a model would give them, for classes as common as among these examples."""
        if isinstance(self.result.records[0], ModelRecord):
            return self.held_out.probabilities
        return with_prevalence(self.calibrator.cross_fitted(), self.calibrator.shares)

    @cached_property
    def confusion(self) -> np.ndarray:
        """The examples of each class (rows) that were called each class (columns), averaged over the repeats."""
        held_out = self.held_out
        return confusion_counts(held_out.y, held_out.predicted, held_out.n_classes, held_out.row_weights)

    def mean(self, metric: str) -> float:
        scores = self._scores(metric)
        return float(np.mean(scores)) if scores else np.nan

    def estimate(self, metric: str, lowered_by: float = 0.0) -> Estimate:
        """Return a prediction metric's mean, with an interval that spans those over subjects and over folds."""
        if not (scores := self._scores(metric)):
            return Estimate()
        held_out, mean = self.held_out, float(np.mean(scores)) - lowered_by
        _, low, high = self._of_share(held_out.terms(metric), mean)
        varies = len(scores) > 1 and not held_out.pooled and (self.cell.folds > 1 or self.cell.labels is not None)
        margin = error_over_folds(scores, held_out.splitting).margin if varies else 0.0
        return Estimate(mean, max(0.0, min(low, mean - margin)), min(1.0, max(high, mean + margin)))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {metric: self.estimate(metric) for metric in PREDICTION_METRICS} | {m: self._loss(m) for m in LOSSES}

    def class_estimate(self, metric: str, code: int) -> Estimate:
        terms = self.held_out.class_terms(metric, code)
        return Estimate() if terms is None else self._of_share(terms)

    @cached_property
    def class_estimates(self) -> dict[str, dict[str, Estimate]]:
        return {
            name: {metric: self.class_estimate(metric, code) for metric in CLASS_METRICS}
            for code, name in enumerate(self.cell.classes)
        }

    @property
    def weakest_class(self) -> int:
        """The tested class of which the smallest share is found, and of equals the rarest."""
        recalls = np.where(self.class_sizes, self.confusion.diagonal() / self.class_sizes.clip(1), np.inf)
        return int(np.lexsort((self.class_sizes, recalls.round(9)))[0])

    def _scores(self, metric: str) -> list[float]:
        return [score for record in self.result.records if (score := record.scores.get(metric)) is not None]

    def _of_share(self, terms: Terms, score: float | None = None) -> Estimate:
        """Return Wilson's interval for the number of independent trials that would give the score its variance.

        That number is at most that of the subjects, so a perfect score, which has no variance, still has an interval.
        """
        noise = over_subjects(self.held_out, terms)
        score = float(np.clip(noise.score, 0, 1)) if score is None else score
        shares = np.bincount(self.held_out.subjects[self.held_out.examples], terms.shares)
        n_trials = shares.sum() ** 2 / np.square(shares).sum()  # Kish's count, for subjects that count unequally
        if noise.variance and 0 < score < 1:
            n_trials = min(n_trials, score * (1 - score) / noise.variance)
        low, high = _wilson(score, n_trials / self.reuse, noise.error.critical_value)
        return Estimate(score, float(np.clip(low, 0, score)), float(np.clip(high, score, 1)))

    def _loss(self, metric: str) -> Estimate:
        """A loss is skewed, so its interval is symmetric in its logarithm."""
        truth, k = np.eye(self.held_out.n_classes)[self.held_out.y], self.held_out.n_classes
        if metric == "brier":
            losses, greatest = np.square(self.calibrated - truth).sum(axis=1) / (1 + (k == 2)), 1 + (k > 2)
        else:
            losses, greatest = -np.log((self.calibrated * truth).sum(axis=1).clip(1e-15)), np.inf
        noise = over_subjects(self.held_out, self.held_out.mean_of(losses))
        reach = np.exp(noise.error.margin * np.sqrt(self.reuse) / noise.score) if noise.score else 1.0
        return Estimate(noise.score, noise.score / reach, min(noise.score * reach, greatest))


def _wilson(share: float, n_trials: float, critical_value: float) -> tuple[float, float]:
    """
    >>> np.round(_wilson(1.0, 20, 1.96), 3)
    array([0.839, 1.   ])
    """
    pull = critical_value**2 / n_trials
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return float((centre - reach) / (1 + pull)), float((centre + reach) / (1 + pull))
