"""From a method's probabilities to what a user is told: true probabilities, a prediction and a set of classes."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Self

import numpy as np

from fewlabel.calibration.prevalence import prior_that_gives, shares_with_pool
from fewlabel.calibration.temperature import Calibration, Calibrator, spread_over_classes
from fewlabel.core.errors import InputError
from fewlabel.core.wording import some, suggestion
from fewlabel.parts.base import Part
from fewlabel.preprocessing.balance import with_prevalence
from fewlabel.records.held_out import HeldOut

Shares = float | Mapping[str, float] | None  # by class; a lone number is for the positive one of two

MAX_KEPT = 40_000  # held-out probabilities that a model keeps
LEAST_KEPT = 100  # rows of each class


@dataclass(frozen=True)
class Rule:
    """How one call of `predict` treats the probabilities. With no `calibration`, they stay the method's own."""

    calibration: Calibration | None
    prevalence: np.ndarray  # by which the calibration's probabilities, for equally common classes, are multiplied
    sought: tuple[int, float] | None = None  # a class, and the probability from which it is predicted
    least_in_set: float | None = None  # the probability from which any class joins a set
    notes: tuple[str, ...] = ()

    def probabilities(self, of_method: np.ndarray) -> np.ndarray:
        if self.calibration is None:
            return of_method
        return with_prevalence(self.calibration.balanced(of_method), self.prevalence)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the classes that are best for balanced accuracy: the most probable if all were equally common."""
        likelihoods = probabilities / self.prevalence
        if self.sought:
            code, threshold = self.sought
            likelihoods[:, code] = np.where(probabilities[:, code] >= threshold, np.inf, -1)
        return likelihoods.argmax(axis=1)

    def sets(self, probabilities: np.ndarray) -> np.ndarray | None:
        """Mark the classes of each case's set, as (cases, classes)."""
        if self.least_in_set is None:
            return None
        return (probabilities >= self.least_in_set) | self.always_in_sets(probabilities)

    def always_in_sets(self, probabilities: np.ndarray) -> np.ndarray:
        """Mark each case's prediction and its most probable class."""
        marks = probabilities == probabilities.max(axis=1, keepdims=True)
        marks[np.arange(len(marks)), self.decide(probabilities)] = True
        return marks


@dataclass(eq=False, repr=False)
class Decider(Part):
    """What a model learnt from its method's held-out predictions. It keeps some, to make rules from.

    Parameters
    ----------
    coverage : float
        How often a prediction set holds the true class.

    Attributes
    ----------
    offsets_, sharpness_
        The `Calibration`.
    prevalence_ : ndarray
        The classes' shares among the labelled cases, or if `from_pool_` among all the training cases.
    unlike_pool_ : bool
        Whether the unlabelled cases differ from the labelled ones, and not as a mixture of the same classes would.
    enrichment_ : ndarray or None
        If a model chose cases that the calibration rests on: the factor on each class's prevalence that undoes this.
    balanced_, labels_ : ndarray
        Held-out probabilities for equally common classes, and the true classes.
    subjects_ : ndarray
        How many had each class, of those that no model chose.
    """

    coverage: float = 0.9
    unlike_pool_ = False
    enrichment_ = None

    def fit(
        self,
        calibrator: Calibrator,
        of_pool: np.ndarray,
        counts: np.ndarray | None = None,
        is_mixture: Callable[[np.ndarray], bool] = lambda shares: True,
    ) -> Self:
        """Learn from held-out predictions, and the fitted method's probabilities for the unlabelled training cases.

        `counts` are the labels of each class, if the tested cases are not a fair sample of them. `is_mixture` says
        whether the unlabelled cases look like a mixture of the classes that gives all the cases certain shares.
        """
        held_out, calibration, balanced = calibrator.held_out, calibrator.fitted(), calibrator.cross_fitted()
        y = held_out.of_examples("y_true")
        self.offsets_, self.sharpness_ = calibration
        counts = np.bincount(y, minlength=held_out.outcome.n_outputs).clip(0.5) if counts is None else counts
        self.prevalence_, self.from_pool_ = counts / counts.sum(), False
        with_pool = shares_with_pool(held_out.by_example(balanced), y, counts, calibration.balanced(of_pool))
        if with_pool is not None and is_mixture(with_pool):
            self.prevalence_, self.from_pool_ = with_pool, True
        self.unlike_pool_ = with_pool is not None and not self.from_pool_
        self._keep(held_out, balanced, np.ones(len(y), dtype=bool))
        return self

    def fit_with_chosen(self, calibrator: Calibrator, of_pool: np.ndarray, are_checks: np.ndarray) -> Self:
        """Learn from held-out predictions of cases that a model chose too. `are_checks` marks the other examples.

        Choosing cases by their features changes how common a class is among them, but not its probability in any one
        case. So they calibrate the probabilities, and the prevalence is the mean of those over all the training cases.
        """
        held_out, calibration, balanced = calibrator.held_out, calibrator.fitted(), calibrator.cross_fitted()
        counts = np.bincount(held_out.of_examples("y_true"), minlength=held_out.outcome.n_outputs).clip(0.5)
        self.offsets_, self.sharpness_ = calibration
        prior = prior_that_gives(counts / counts.sum(), balanced)
        totals = counts + with_prevalence(calibration.balanced(of_pool), prior).sum(axis=0)
        self.prevalence_, self.from_pool_ = totals / totals.sum(), True
        self.enrichment_ = prior / self.prevalence_
        self._keep(held_out, balanced, are_checks)
        return self

    def _keep(self, held_out: HeldOut, balanced: np.ndarray, are_checks: np.ndarray) -> None:
        """Chosen cases are harder than others, so they stand only for a class that has no check."""
        k, y = held_out.outcome.n_outputs, held_out.of_examples("y_true")
        self.subjects_ = np.array([len(set(held_out.subjects[are_checks & (y == code)])) for code in range(k)])
        rows = np.flatnonzero((are_checks | (self.subjects_[y] == 0))[held_out.examples])
        kept = rows[spread_over_classes(held_out.y[rows], max(MAX_KEPT // k**2, LEAST_KEPT))]
        self.balanced_, self.labels_ = balanced[kept], held_out.y[kept]

    def rule(self, classes: Sequence[str], prevalence: Shares = None, sensitivity: Shares = None) -> Rule:
        """Return how to treat the method's probabilities, given what the user said of these cases."""
        shares = self.prevalence_ if prevalence is None else self._stated(_by_code("--prevalence", prevalence, classes))
        prior = shares if self.enrichment_ is None else shares * self.enrichment_
        rule = Rule(Calibration(self.offsets_, self.sharpness_), prior)
        probabilities = with_prevalence(self.balanced_, prior)
        weights = (shares / np.bincount(self.labels_, minlength=len(classes)).clip(1))[self.labels_]
        if sensitivity is not None:
            rule = self._seeking(rule, _by_code("--sensitivity", sensitivity, classes), classes, probabilities, weights)
        needed = np.where(rule.always_in_sets(probabilities), np.inf, probabilities)
        of_label = needed[np.arange(len(weights)), self.labels_]
        least = _conformal_bound(of_label, weights, self.coverage, self.subjects_.sum())
        return replace(rule, least_in_set=least or 0.0)

    def _stated(self, stated: dict[int, float]) -> np.ndarray:
        """Classes that were not named share the rest as they did."""
        others, total = np.setdiff1d(range(len(self.prevalence_)), list(stated)), sum(stated.values())
        if total >= 1 if len(others) else abs(total - 1) > 0.02:
            raise InputError(f"The shares of --prevalence add up to {total:g}. With all the classes they must make 1.")
        shares = self.prevalence_ * (1 - total) / (self.prevalence_[others].sum() or 1)
        shares[list(stated)] = list(stated.values())
        return shares / shares.sum()

    def _seeking(
        self,
        rule: Rule,
        wanted: dict[int, float],
        classes: Sequence[str],
        probabilities: np.ndarray,
        weights: np.ndarray,
    ) -> Rule:
        if len(wanted) != 1:
            raise InputError("Give --sensitivity for one class.")
        ((code, share),) = wanted.items()
        own, n, name = self.labels_ == code, self.subjects_[code], classes[code]
        threshold = _conformal_bound(probabilities[own, code], weights[own], share, n)
        if threshold is None:
            raise InputError(
                f"{n} labelled subjects of {name} cannot vouch for a sensitivity of {share:g}, which takes "
                f"{np.ceil(share / (1 - share) - 1e-9):.0f}. Label more, or ask for at most "
                f"{1000 * n // (n + 1) / 1000}."
            )
        specificity = np.average(probabilities[~own, code] < threshold, weights=weights[~own])
        note = (
            f"To find {100 * share:g}% of {name}, it is predicted from a probability of {threshold:.3g}. That rests on "
            f"{n} labelled subjects of it. Expect a specificity of about {specificity:.2f}."
        )
        return replace(rule, sought=(code, threshold), notes=(note,))


def _conformal_bound(values: np.ndarray, weights: np.ndarray, chance: float, n_subjects: int) -> float | None:
    """Return what a new subject's value reaches with this chance, or None if the subjects are too few to tell.

    >>> _conformal_bound(np.arange(1.0, 20), np.ones(19), 0.9, 19)
    2.0
    """
    level = chance * (n_subjects + 1) / n_subjects - 1e-9 if n_subjects else np.inf
    return -float(np.quantile(-values, level, weights=weights, method="inverted_cdf")) if level <= 1 else None


def _by_code(option: str, shares: Shares, classes: Sequence[str]) -> dict[int, float]:
    if not isinstance(shares, Mapping):
        if len(classes) != 2:
            example = shlex.quote(f"{classes[-1]}=0.9")
            raise InputError(f"Say which class {option} is for, as in {example}. There are: {some(classes, 20)}.")
        shares = {classes[1]: shares}  # type: ignore[dict-item]
    for name, share in shares.items():
        if str(name) not in classes:
            raise InputError(
                f"{option} names {name!r}, and the classes are: {some(classes, 20)}.{suggestion(name, classes)}"
            )
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise InputError(f"{option} takes a share between 0 and 1, such as 0.05 for 5%, and not {share!r}.")
    return {list(classes).index(str(name)): float(share) for name, share in shares.items()}
