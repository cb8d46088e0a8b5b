"""The 95% interval of a score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewlabel.outcomes.metrics import Metric, Terms
from fewlabel.records.held_out import HeldOut
from fewlabel.stats.noise import NORMAL_CRITICAL_VALUE, StandardError, effective_count, over_units

# An AUC's variance over that of a share of as many cases. At chance it is from 4/3 to, in folds of one pair, 2.
AUC_VARIANCE = 5 / 3
MAX_LOG_REACH = 20.0


class Estimate(NamedTuple):
    """A score and the ends of its interval."""

    value: float = np.nan  # where the score is undefined
    low: float = np.nan
    high: float = np.nan


def score_interval(
    held_out: HeldOut,
    metric: Metric,
    terms: Terms,
    reuse: float = 1.0,
    added: float = 0.0,
    score: float | None = None,
    at_new_sites: bool = True,
) -> Estimate:
    """Return Wilson's interval for the number of independent trials that would give the score its variance.

    That is `reuse` times the variance over subjects, plus `added`. Where sites were left out, the variance over those
    takes the place of the first part if it gives a wider interval. The score is taken as a share of the metric's range.
    A metric with no worst value gets a `loss_interval`.
    """
    if np.isinf(metric.span):
        return loss_interval(held_out, metric, terms, reuse, added, score, at_new_sites)
    terms = replace(terms, values=terms.values / metric.span)
    subjects, *sites = held_out.row_units
    noise = over_units(terms, subjects)
    score = noise.score * metric.span if score is None else score
    share = float(np.clip((score - metric.low) / metric.span, 0, 1))
    n_examples = effective_count(np.bincount(held_out.examples, terms.shares))
    n_subjects = effective_count(np.bincount(subjects, terms.shares))

    # One more error is counted than was seen. The fewer were seen, the likelier it is to be that of a whole subject,
    # so a perfect score is worth one trial for each subject.
    of_a_trial = share * (1 - share) + 1 / n_examples
    of_unseen_error = terms.counted * (share * (1 - share) + 1 / n_subjects) / of_a_trial / n_examples**2
    margin = StandardError(np.sqrt(noise.variance + of_unseen_error), noise.df).margin
    # However few the subjects are, they vary at most as if each were all right or all wrong.
    most = (AUC_VARIANCE if terms.counted == 2 else 1) * of_a_trial / n_subjects
    margin = np.sqrt(reuse) * min(margin, NORMAL_CRITICAL_VALUE * np.sqrt(most))
    if sites and at_new_sites:
        margin = max(margin, over_units(terms, sites[0]).error.margin)

    variance = (margin / NORMAL_CRITICAL_VALUE) ** 2 + added / metric.span**2
    low, high = _wilson(share, n_trials=of_a_trial / variance)
    shares = np.array([share, np.clip(low, 0, share), np.clip(high, share, 1)])
    return Estimate(*(metric.low + metric.span * shares).tolist())


def loss_interval(
    held_out: HeldOut,
    metric: Metric,
    terms: Terms,
    reuse: float,
    added: float = 0.0,
    score: float | None = None,
    at_new_sites: bool = True,
) -> Estimate:
    """A score's distance from the best one is skewed, so its interval is symmetric in the logarithm of that."""
    over_subjects, *over_sites = (over_units(terms, units) for units in held_out.row_units)
    score = over_subjects.score if score is None else score
    of_sites = [noise.error.margin for noise in over_sites] if at_new_sites else []
    margin = np.hypot(max([over_subjects.error.margin * np.sqrt(reuse), *of_sites]), NORMAL_CRITICAL_VALUE * added**0.5)
    loss = metric.gain(metric.best, over=score)
    reach = np.exp(min(margin / loss, MAX_LOG_REACH)) if loss > 0 else 1.0
    ends = metric.clip(metric.best - metric.sign * loss * np.array([1 / reach, reach]))
    return Estimate(score, float(ends.min()), float(ends.max()))


def _wilson(share: float, n_trials: float) -> tuple[float, float]:
    """
    >>> np.round(_wilson(1.0, 20), 3)
    array([0.839, 1.   ])
    """
    pull = NORMAL_CRITICAL_VALUE**2 / n_trials
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return float((centre - reach) / (1 + pull)), float((centre + reach) / (1 + pull))
