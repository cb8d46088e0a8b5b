"""What is said of a cell only where its outcome is classes: calibration, confusion and each class's scores."""

from functools import cached_property

import numpy as np

from fewlabel.calibration.temperature import Calibrator
from fewlabel.outcomes.classes import AUC, F1, PRECISION, RECALL, SPECIFICITY, Classes
from fewlabel.outcomes.metrics import ScoredRows
from fewlabel.preprocessing.balance import with_prevalence
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.intervals import Estimate, score_interval

CLASS_METRICS = {metric.key: metric for metric in (RECALL, PRECISION, SPECIFICITY, F1, AUC)}  # of one against the rest


class ClassAssessment(Assessment):
    """The assessment of a cell that predicts classes."""

    outcome: Classes

    @property
    def classes(self) -> tuple[str, ...]:
        """Their names. Of two, the positive one is second."""
        return self.outcome.names

    @cached_property
    def class_sizes(self) -> np.ndarray:
        """The tested cases of each class."""
        return self.outcome.stratum_sizes(self.held_out.of_examples("y_true"))

    @cached_property
    def calibrator(self) -> Calibrator:
        """What the held-out predictions show of the method's calibration."""
        return Calibrator(self.held_out)

    @cached_property
    def calibrated(self) -> np.ndarray:
        """Each row's probabilities as a model would give them, for classes as common as among these examples.

        One calibration serves all the rows. One for each part would change their order, and so lower their AUC.
        """
        if self.result.rule:
            return self.held_out.predictions
        return with_prevalence(self.calibrator.fitted().balanced(self.held_out.predictions), self.calibrator.shares)

    @cached_property
    def confusion(self) -> np.ndarray:
        """The examples of each class (rows) that were called each class (columns), averaged over the repeats."""
        return self.outcome.confusion(self.held_out.y, self.held_out.decided, self.held_out.row_weights)

    def class_estimate(self, key: str, code: int) -> Estimate:
        """Return a score of one class against the rest, with all cases counted together."""
        held_out, metric = self.held_out, CLASS_METRICS[key]
        rows = ScoredRows(held_out.y, self.calibrated, held_out.decided, batches=held_out.repeats, folds=None)
        terms = self.outcome.terms_of_class(metric, code, rows, held_out.row_weights)
        return Estimate() if terms is None else score_interval(held_out, metric, terms, self.reuse(metric))

    @cached_property
    def class_estimates(self) -> dict[str, dict[str, Estimate]]:
        """Each class's scores, by its name and the metric's key."""
        return {
            name: {key: self.class_estimate(key, code) for key in CLASS_METRICS}
            for code, name in enumerate(self.classes)
        }

    @property
    def weakest_class(self) -> int:
        """The tested class of which the smallest share is found, and of equals the rarest."""
        recalls = np.where(self.class_sizes, self.confusion.diagonal() / self.class_sizes.clip(1), np.inf)
        return int(np.lexsort((self.class_sizes, recalls.round(9)))[0])

    def _plausibility(self, y: np.ndarray, decided: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """A label is in doubt if its case was called wrongly, and the more so the less probable it is."""
        return np.where(decided == y, np.nan, predictions[np.arange(len(y)), y])
