"""How good one cell is: its scores, with 95% intervals for what its fitted model scores on new subjects."""

from functools import cached_property

import numpy as np

from fewlabel.methods.balance import with_prevalence
from fewlabel.stats.calibration import Calibrator
from fewlabel.stats.held_out import HeldOut
from fewlabel.stats.intervals import Estimate, share_interval
from fewlabel.stats.learning_curve import gain, rise_to_all_labels, skill
from fewlabel.stats.metrics import CLASS_METRICS, LOSSES, PREDICTION_METRICS, confusion_counts, headline_metric
from fewlabel.stats.noise import model_variance, over_units
from fewlabel.stats.records import CellResult, ModelRecord, Splitting


class Assessment:
    """Everything that is said of a cell's held-out predictions. Each thing is computed when it is first needed."""

    def __init__(self, result: CellResult) -> None:
        self.result, self.cell = result, result.cell
        self.held_out = HeldOut(result.records, Splitting.of(result.cell))
        self._reuse_of: dict[str, float] = {}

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
        return self.held_out.n_trained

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
        """Each row's probabilities as a model would give them, for classes as common as among these examples.

        One calibration serves all the rows. One for each part would change their order, and so lower their AUC.
        """
        if isinstance(self.result.records[0], ModelRecord):
            return self.held_out.probabilities
        return with_prevalence(self.calibrator.fitted().balanced(self.held_out.probabilities), self.calibrator.shares)

    @cached_property
    def confusion(self) -> np.ndarray:
        """The examples of each class (rows) that were called each class (columns), averaged over the repeats."""
        held_out = self.held_out
        return confusion_counts(held_out.y, held_out.predicted, held_out.n_classes, held_out.row_weights)

    def mean(self, metric: str) -> float:
        scores = self._scores(metric)
        return float(np.mean(scores)) if scores else np.nan

    def expected(self, metric: str, lowered_by: float = 0.0) -> Estimate:
        """Return what the model that `fit` trains will score on new subjects, by a prediction metric.

        That is one more model, which differs from the folds' as they do from each other, and may have more labels.
        """
        measured = self._of_folds(metric, is_new_model=True, lowered_by=lowered_by)
        chance = self.held_out.skill_metric(metric)[1]
        rises = rise_to_all_labels(metric, self.n_trained, self.n_labels, self.held_out.n_classes)
        moved = np.array(measured) + gain(np.array(measured), chance, rises[0])
        gains = gain(measured.value, chance, rises)
        below, above = np.hypot(moved[1:] - moved[0], gains[1:] - gains[0])
        return Estimate(*np.clip([moved[0], moved[0] - below, moved[0] + above], 0, 1).tolist())

    def estimate(self, metric: str) -> Estimate:
        """Return a prediction metric's mean over the folds, with the interval of the model that `fit` trains."""
        mean, (_, low, high) = self.mean(metric), self.expected(metric)
        return Estimate(mean, min(low, mean), max(high, mean))

    def of_these_models(self, metric: str) -> Estimate:
        """Return the mean with an interval for the folds' own models, and at these sites if any were left out."""
        return self._of_folds(metric, is_new_model=False)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {metric: self.estimate(metric) for metric in PREDICTION_METRICS} | {m: self._loss(m) for m in LOSSES}

    def class_estimate(self, metric: str, code: int) -> Estimate:
        terms = self.held_out.class_terms(metric, code, self.calibrated)
        return Estimate() if terms is None else share_interval(self.held_out, terms, self.reuse(metric))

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

    def _of_folds(self, metric: str, is_new_model: bool, lowered_by: float = 0.0) -> Estimate:
        if not (scores := self._scores(metric)):
            return Estimate()
        held_out, terms = self.held_out, self.held_out.terms(metric)
        between_models, by_labels = model_variance(held_out, terms, scores)
        added = between_models / len(held_out.records) + (lowered_by / 2) ** 2  # the correction is itself in doubt
        if is_new_model:  # it draws a seed, and with a budget its labels too
            added += between_models if self.cell.labels else max(between_models - by_labels, 0.0)
        score = float(np.mean(scores)) - lowered_by
        return share_interval(held_out, terms, self.reuse(metric), added, score, at_new_sites=is_new_model)

    def reuse(self, metric: str) -> float:
        """Return the factor on the variance over subjects, for their also training the models that score the others.

        If two cases that look alike share a label by chance, each helps the other, so their errors are correlated. That
        doubles the variance where a model has learnt nothing else, and matters ever less as its skill grows. The skill
        is taken at the low end of its interval, so that a lucky score cannot vouch for itself.
        """
        held_out, (metric, chance) = self.held_out, self.held_out.skill_metric(metric)
        if not held_out.share_reused:
            return 1.0
        if metric not in self._reuse_of:
            least = chance
            if self.class_sizes.all():
                least = share_interval(held_out, held_out.terms(metric), at_new_sites=False).low
            free = 1 - held_out.n_classes / self.n_trained  # each class's mean takes a degree of freedom
            self._reuse_of[metric] = 1 + held_out.share_reused * free * float(1 - skill(least, chance)) ** 2
        return self._reuse_of[metric]

    def _loss(self, metric: str) -> Estimate:
        """A loss is skewed, so its interval is symmetric in its logarithm."""
        truth, k = np.eye(self.held_out.n_classes)[self.held_out.y], self.held_out.n_classes
        if metric == "brier":
            losses, greatest = np.square(self.calibrated - truth).sum(axis=1) / (1 + (k == 2)), 1 + (k > 2)
        else:
            losses, greatest = -np.log((self.calibrated * truth).sum(axis=1).clip(1e-15)), np.inf
        over_subjects, *over_sites = (over_units(self.held_out.mean_of(losses), one) for one in self.held_out.row_units)
        mean, margin = over_subjects.score, over_subjects.error.margin * np.sqrt(self.reuse("auc"))
        margin = max([margin, *(noise.error.margin for noise in over_sites)])
        reach = np.exp(margin / mean) if mean else 1.0
        return Estimate(mean, mean / reach, min(mean * reach, greatest))
