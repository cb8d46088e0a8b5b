"""Which labels and unlabelled cases a model's probabilities are calibrated on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fewlabel.calibration.decisions import Decider
from fewlabel.calibration.prevalence import is_mixture
from fewlabel.data.dataset import Dataset
from fewlabel.fitting.estimating import NoValidation, Validation
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.outcomes.base import UNLABELED
from fewlabel.stats.by_class import ClassAssessment

FEW_CHECKS = 5  # of a class. Fewer show too little of how common it is, and of what its probabilities mean.


def fit_decider(
    dataset: Dataset,
    assessment: ClassAssessment,
    of_method: np.ndarray,
    familiarity: Familiarity,
    validate: Callable[[Dataset], Validation],
) -> Decider:
    """Calibrate on the assessment's held-out predictions. `of_method` has the fitted method's for the whole dataset.

    Where a class has few checks, `validate` is asked for held-out predictions of the cases that a model chose too.
    """
    pool, scored = dataset.y == UNLABELED, dataset.y_scored != UNLABELED
    counts = np.bincount(dataset.y_scored[scored], minlength=len(dataset.classes))
    if dataset.n_chosen and counts.min() < FEW_CHECKS:
        with suppress(NoValidation):
            calibrator = validate(replace(dataset, picks=None)).assessment.calibrator
            are_checks = np.isin(calibrator.held_out.of_examples("ids"), dataset.ids[scored])
            return Decider().fit_with_chosen(calibrator, of_method[pool], are_checks)

    def fits_pool(shares: np.ndarray) -> bool:
        rows = familiarity.rows(dataset.examples)
        return is_mixture(rows[scored], dataset.y[scored], rows[pool], shares)

    is_fair_sample = assessment.cell.design == "random"
    return Decider().fit(
        assessment.calibrator, of_method[pool], None if is_fair_sample else counts.clip(0.5), fits_pool
    )
