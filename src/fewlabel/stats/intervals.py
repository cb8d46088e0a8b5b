"""The 95% interval of a score between 0 and 1."""

from typing import NamedTuple

import numpy as np

from fewlabel.stats.held_out import HeldOut, Terms
from fewlabel.stats.noise import NORMAL_CRITICAL_VALUE, StandardError, effective_count, over_units

# An AUC's variance over that of a share of as many cases. At chance it is from 4/3 to, in folds of one pair, 2.
AUC_VARIANCE = 5 / 3


class Estimate(NamedTuple):
    value: float = np.nan  # where the score is undefined
    low: float = np.nan
    high: float = np.nan


def share_interval(
    held_out: HeldOut,
    terms: Terms,
    reuse: float = 1.0,
    added: float = 0.0,
    score: float | None = None,
    at_new_sites: bool = True,
) -> Estimate:
    """Return Wilson's interval for the number of independent trials that would give the score its variance.

    That is `reuse` times the variance over subjects, plus `added`. Where sites were left out, the variance over those
    takes the place of the first part if it gives a wider interval.
    """
    subjects, *sites = held_out.row_units
    noise = over_units(terms, subjects)
    score = float(np.clip(noise.score if score is None else score, 0, 1))
    n_examples, n_subjects = (effective_count(np.bincount(one, terms.shares)) for one in (held_out.examples, subjects))

    # One more error is counted than was seen. The fewer were seen, the likelier it is to be that of a whole subject,
    # so a perfect score is worth one trial for each subject.
    of_a_trial = score * (1 - score) + 1 / n_examples
    of_unseen_error = terms.counted * (score * (1 - score) + 1 / n_subjects) / of_a_trial / n_examples**2
    margin = StandardError(np.sqrt(noise.variance + of_unseen_error), noise.df).margin
    # However few the subjects are, they vary at most as if each were all right or all wrong.
    most = (AUC_VARIANCE if terms.counted == 2 else 1) * of_a_trial / n_subjects
    margin = np.sqrt(reuse) * min(margin, NORMAL_CRITICAL_VALUE * np.sqrt(most))
    if sites and at_new_sites:
        margin = max(margin, over_units(terms, sites[0]).error.margin)

    low, high = _wilson(score, of_a_trial / ((margin / NORMAL_CRITICAL_VALUE) ** 2 + added))
    return Estimate(score, float(np.clip(low, 0, score)), float(np.clip(high, score, 1)))


def _wilson(share: float, n_trials: float) -> tuple[float, float]:
    """
    >>> np.round(_wilson(1.0, 20), 3)
    array([0.839, 1.   ])
    """
    pull = NORMAL_CRITICAL_VALUE**2 / n_trials
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return float((centre - reach) / (1 + pull)), float((centre + reach) / (1 + pull))
