"""The sources of noise in a cross-validated score, or in the difference of two.

The first is which subjects were collected, which no number of repeats averages away. It grows where the same subjects
also train the models. The second is how far models differ by the labels that they drew, and by their seeds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax, stdtrit

from fewlabel.outcomes.metrics import Terms
from fewlabel.records.held_out import HeldOut

LEVEL = 0.05
NORMAL_CRITICAL_VALUE = float(ndtri(1 - LEVEL / 2))
# The variance between the true scores of models that are trained on n labels each, as a share of the variance of a
# score that is measured on n cases. On the suite's tables it is within a factor of three of this for most learners.
USUAL_MODEL_VARIANCE = 0.4
LEAST_REDRAWN = 0.05  # models differ by their seeds too, so they never count as having drawn fewer labels anew
LOG_FACTORS = np.linspace(-6, 12, 73)  # on the usual variance, which the folds' scores choose among


class StandardError(NamedTuple):
    """A standard error with its degrees of freedom."""

    size: float
    df: float  # degrees of freedom

    @property
    def critical_value(self) -> float:
        """How many standard errors a 95% interval reaches to each side."""
        return float(-stdtrit(self.df, LEVEL / 2))

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return self.size * self.critical_value


class OverSubjects(NamedTuple):
    """A score, with its noise if the subjects were drawn anew and the models stayed the same."""

    score: float
    influence: np.ndarray  # (n_subjects,) how far each moves the score
    df: float

    @property
    def variance(self) -> float:
        """The score's variance, to which each subject adds the square of its influence."""
        return float(np.square(self.influence).sum())

    @property
    def error(self) -> StandardError:
        """The score's standard error."""
        return StandardError(float(np.sqrt(self.variance)), self.df)


def over_units(terms: Terms, units: np.ndarray) -> OverSubjects:
    """Return the cluster-robust noise of a score. `units` codes each row's subject, or whatever else is drawn anew.

    A unit pulls its stratum's mean towards itself, which Bell and McCaffrey's correction undoes.
    """
    total = 0.0
    influence, counted = np.zeros((2, units.max() + 1))
    parts, dfs = [], []  # each stratum's, of the variance and its degrees of freedom
    for stratum in np.flatnonzero(terms.weights):
        inside, weight = terms.strata == stratum, terms.weights[stratum]
        values, shares = terms.values[inside], terms.row_weights[inside] / terms.row_weights[inside].sum()
        mean = shares @ values
        leverage = np.bincount(units[inside], shares, len(influence))
        moves = np.bincount(units[inside], shares * (values - mean).round(12), len(influence))
        moves *= weight / np.sqrt((1 - leverage).clip(1e-6))
        total += weight * mean
        influence += moves
        counted += weight * leverage
        parts.append(weight**2 / effective_count(leverage))
        dfs.append(max(effective_count(leverage) - 1, 1))
    # Satterthwaite's, as if the strata varied alike: a few cases that happen to agree must not seem to be many.
    df = min(sum(parts) ** 2 / (np.square(parts) / dfs).sum(), max(effective_count(counted) - 1, 1))
    return OverSubjects(float(total / terms.counted), influence / np.sqrt(_overcounting(terms, units)), df)


def _overcounting(terms: Terms, units: np.ndarray) -> float:
    """Return DeLong's variance of a mean of folds' AUCs over the true one, which is 1 if a fold holds many units.

    Both members of a pair count its result. That doubles the influence of a pair within one unit, such as a site that
    is a fold. And a unit that meets few others takes on their luck, which doubles the variance if a fold is one pair.
    """
    if terms.paired_within is None:
        return 1.0
    n_folds, n_units = terms.paired_within.max() + 1, units.max() + 1
    n_strata = len(terms.weights)
    places = pd.factorize(units * n_folds + terms.paired_within)[0]
    n_places = places.max() + 1
    # A pair's members are of two strata or, where there is only one, any two rows.
    shares = terms.row_weights
    if n_strata > 1:
        shares = np.bincount(places * n_strata + terms.strata, terms.row_weights, n_places * n_strata)
    of_pairs = np.square(np.bincount(places, terms.row_weights)).sum() - shares @ shares
    within = of_pairs / (n_folds * max(n_strata * (n_strata - 1), 1))  # the share of the pairs
    n_met = n_places / n_folds * n_places / n_units  # in all the folds that test a unit
    return float((1 + within) ** 2 + 3 * (1 - within) / (n_met + 1))


def effective_count(weights: np.ndarray) -> float:
    """Return Kish's number of equally weighted units that these are worth.

    >>> effective_count(np.array([2, 1, 1, 0]))
    2.6666666666666665
    """
    return float(weights.sum() ** 2 / np.square(weights).sum())


class ModelVariance(NamedTuple):
    """The variance between the true scores of models that are trained alike."""

    size: float
    usual: float  # what the folds' different labels would explain


def model_variance(held_out: HeldOut, terms: Terms, scores: Sequence[float]) -> ModelVariance:
    """Return the variance between the true scores of the folds' models, given their measured `scores`.

    Two or three folds cannot tell it, and ten small ones hardly can. So it starts from the usual size, and moves as far
    as the scores' spread is likelier under another, beside what their test cases add to that spread.
    """
    n_folds, over_subjects = len(held_out.records), over_units(terms, held_out.row_units[0]).variance
    usual = USUAL_MODEL_VARIANCE * over_subjects * max(held_out.redrawn, LEAST_REDRAWN if n_folds > 1 else 0)
    if len(scores) < 2 or not usual or held_out.pooled or held_out.cell.design == "sites":
        return ModelVariance(usual, usual)  # the scores' spread is not that of single models on like cases
    of_one_fold = n_folds * over_units(terms, held_out.subjects_by_fold).variance
    of_cases = max(of_one_fold - over_subjects, 0) * n_folds / (n_folds - 1)
    spreads = of_cases + usual * np.exp(LOG_FACTORS)
    log_likelihoods = -(len(scores) - 1) / 2 * (np.log(spreads) + np.var(scores, ddof=1) / spreads)
    log_prior = -2.5 * np.log1p(LOG_FACTORS**2 / 4)  # Student's t, whose heavy tails yield to clear evidence
    return ModelVariance(usual * float(np.exp(softmax(log_likelihoods + log_prior) @ LOG_FACTORS)), usual)
