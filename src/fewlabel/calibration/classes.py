"""The calibration of a model of classes: a temperature, the classes' prevalence, and conformal prediction sets."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewlabel.calibration.base import Calibration, CardSentences
from fewlabel.calibration.decisions import ClassRule, Shares, shares_by_code
from fewlabel.calibration.prevalence import is_mixture, prior_that_gives, shares_with_pool
from fewlabel.calibration.temperature import Calibrator, TemperatureScaling, spread_over_classes
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.outcomes.base import Outcome
from fewlabel.parts.base import StoredPart
from fewlabel.preprocessing.balance import with_prevalence
from fewlabel.records.held_out import HeldOut

MAX_KEPT = 40_000  # held-out probabilities that a model keeps
LEAST_KEPT = 100  # rows of each class
FEW_CHECKS = 5  # of a class. Fewer show too little of how common it is, and of what its probabilities mean.
FEW_LABELS = 10  # of a class, below which the card names it
PREVALENCE, SENSITIVITY = Option("prevalence"), Option("sensitivity")
UNCALIBRATED = (
    "This model was not cross-validated, so it has no calibration and no prediction sets. Refit it for those."
)
UNLIKE_POOL = Message(
    "The unlabelled cases differ from the labelled ones, and do not look like another mix of the same classes. "
    "They may come from another device, or hold another class. If only the mix differs, use ",
    PREVALENCE,
    ".",
)
IMPORTANCE = (
    "It is how much the probabilities change when the column is shuffled among training cases. That shows "
    "what the model uses, and not what causes a class. Columns that say the same thing share their importance."
)


@dataclass(eq=False, repr=False)
class ClassCalibration(Calibration):
    """Makes probabilities true and finds prediction sets. It keeps some held-out predictions, to make rules from.

    A *check* is a labelled case that no model chose for labelling.

    Parameters
    ----------
    coverage : float
        How often a prediction set holds the true class.

    Attributes
    ----------
    offsets_, inverse_temperature_
        The `TemperatureScaling`.
    prevalence_ : ndarray
        The classes' shares among the labelled cases, or if `from_pool_` among all the training cases.
    unlike_pool_ : bool
        Whether the unlabelled cases differ from the labelled ones, and not as a mixture of the same classes would.
    enrichment_ : ndarray or None
        If a model chose cases that the calibration rests on: the factor on each class's prevalence that undoes this.
    balanced_, labels_ : ndarray
        Held-out probabilities for equally common classes, and the true classes.
    subjects_ : ndarray
        The subjects of each class among the checks.
    """

    coverage: float = 0.9
    options = ("prevalence", "sensitivity")
    unlike_pool_ = False
    enrichment_ = None

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Older models have another name for the inverse temperature."""
        stored.rename("sharpness_", "inverse_temperature_")

    def fit(
        self,
        held_out: HeldOut,
        of_pool: np.ndarray,
        dataset: Dataset | None = None,
        familiarity: Familiarity | None = None,
    ) -> Self:
        """The prevalence is that of the labels, unless the unlabelled cases are clearly another mix of the classes."""
        y = held_out.of_examples("y_true")
        balanced = self._fit_held_out(held_out, are_checks=np.ones(len(y), dtype=bool))
        is_fair_sample = held_out.cell.design == "random"
        labels = y if is_fair_sample or dataset is None else dataset.y_scored
        counts = held_out.outcome.stratum_sizes(labels).clip(0.5)
        with_pool = shares_with_pool(held_out.by_example(balanced), y, counts, self._scaling.balanced(of_pool))
        if with_pool is not None and dataset is not None and familiarity is not None:
            rows, checks = familiarity.rows(dataset.examples), dataset.scorable
            self.unlike_pool_ = not is_mixture(rows[checks], dataset.y[checks], rows[~dataset.labelled], with_pool)
        self.prevalence_ = counts / counts.sum()
        self.from_pool_ = False
        if with_pool is not None and not self.unlike_pool_:
            self.prevalence_ = with_pool
            self.from_pool_ = True
        return self

    def needs_chosen(self, dataset: Dataset) -> bool:
        """They are needed if some class has few checks."""
        return dataset.n_chosen > 0 and dataset.outcome.stratum_sizes(dataset.y_scored).min() < FEW_CHECKS

    def fit_with_chosen(self, held_out: HeldOut, of_pool: np.ndarray, dataset: Dataset) -> Self:
        """Let the chosen cases calibrate the probabilities, and take the mean of those as the prevalence.

        Choosing cases by their features changes how common a class is among them, but not its probability in any one.
        """
        are_checks = np.isin(held_out.of_examples("ids"), dataset.ids[dataset.scorable])
        balanced = self._fit_held_out(held_out, are_checks)
        counts = held_out.outcome.stratum_sizes(held_out.of_examples("y_true")).clip(0.5)
        prior = prior_that_gives(counts / counts.sum(), balanced)
        totals = counts + with_prevalence(self._scaling.balanced(of_pool), prior).sum(axis=0)
        self.prevalence_ = totals / totals.sum()
        self.from_pool_ = True
        self.enrichment_ = prior / self.prevalence_
        return self

    def rule(self, outcome: Outcome, prevalence: Shares = None, sensitivity: Shares = None) -> ClassRule:
        """`prevalence` says how common the classes are, and `sensitivity` how much of one must be found."""
        classes = outcome.stratum_names
        if not self._is_fitted:
            if prevalence is not None or sensitivity is not None:
                raise InputError(PREVALENCE, " and ", SENSITIVITY, f" need calibrated probabilities. {UNCALIBRATED}")
            return ClassRule(outcome, None, np.ones(len(classes)), notes=(UNCALIBRATED,))
        shares = self.prevalence_
        if prevalence is not None:
            shares = self._completed(shares_by_code("prevalence", prevalence, classes))
        prior = shares if self.enrichment_ is None else shares * self.enrichment_
        rule = ClassRule(outcome, self._scaling, prior)
        probabilities = with_prevalence(self.balanced_, prior)
        weights = (shares / outcome.stratum_sizes(self.labels_).clip(1))[self.labels_]
        if sensitivity is not None:
            rule = self._with_sensitivity(rule, sensitivity, probabilities, weights)
        needed = np.where(rule.always_in_sets(probabilities), np.inf, probabilities)
        of_label = needed[np.arange(len(weights)), self.labels_]
        least = _conformal_bound(of_label, weights, self.coverage, self.subjects_.sum())
        return replace(rule, least_in_set=least or 0.0)

    def scoring_rule(self, held_out: HeldOut) -> ClassRule | None:
        """Only a prior correction changes which class is predicted."""
        if not self.offsets_.any():
            return None
        return ClassRule(held_out.outcome, self._scaling, Calibrator(held_out).shares)

    def card_sentences(self, dataset: Dataset) -> CardSentences:
        """Say what the probabilities and the sets mean, and which classes have few labels."""
        classes, sizes = dataset.classes, dataset.outcome.stratum_sizes(dataset.y)
        few = [f'"{name}" ({size})' for name, size in zip(classes, sizes, strict=True) if size < FEW_LABELS]
        cautions = [f"Few labels, so little is known of: {some(few)}."] if few else []
        if self.unlike_pool_:
            cautions.append(UNLIKE_POOL)
        limit = (
            f"It gives one of its {len(classes)} classes to every case, also to one that has none of them. "
            "Do not rely on a case that is marked unfamiliar."
        )
        about = self._about_probabilities(classes) if self._is_fitted else []
        return CardSentences("Probabilities", about, cautions, [limit], IMPORTANCE)

    @property
    def _is_fitted(self) -> bool:
        return hasattr(self, "offsets_")

    @property
    def _scaling(self) -> TemperatureScaling:
        return TemperatureScaling(self.offsets_, self.inverse_temperature_)

    def _fit_held_out(self, held_out: HeldOut, are_checks: np.ndarray) -> np.ndarray:
        """Fit the scaling, keep some rows, and return all rows' cross-fitted probabilities for equally common classes.

        Chosen cases are harder than others, so they are kept only for a class that has no check.
        """
        calibrator = Calibrator(held_out)
        self.offsets_, self.inverse_temperature_ = calibrator.fitted()
        balanced = calibrator.cross_fitted()
        k, y = held_out.outcome.n_outputs, held_out.of_examples("y_true")
        self.subjects_ = np.array([len(set(held_out.subjects[are_checks & (y == code)])) for code in range(k)])
        rows = np.flatnonzero((are_checks | (self.subjects_[y] == 0))[held_out.examples])
        kept = rows[spread_over_classes(held_out.y[rows], max(MAX_KEPT // k**2, LEAST_KEPT))]
        self.balanced_, self.labels_ = balanced[kept], held_out.y[kept]
        return balanced

    def _completed(self, stated: dict[int, float]) -> np.ndarray:
        """Return every class's share. Those that were not stated share the rest as they did."""
        others = np.setdiff1d(range(len(self.prevalence_)), list(stated))
        total = sum(stated.values())
        is_possible = total < 1 if len(others) else abs(total - 1) <= 0.02
        if not is_possible:
            raise InputError(
                "The shares of ", PREVALENCE, f" add up to {total:g}. With all the classes they must make 1."
            )
        shares = self.prevalence_ * (1 - total) / (self.prevalence_[others].sum() or 1)
        shares[list(stated)] = list(stated.values())
        return shares / shares.sum()

    def _with_sensitivity(
        self, rule: ClassRule, sensitivity: Shares, probabilities: np.ndarray, weights: np.ndarray
    ) -> ClassRule:
        """Give the rule the threshold that finds enough of one class among the rows that were kept."""
        wanted = shares_by_code("sensitivity", sensitivity, rule.outcome.stratum_names)
        if len(wanted) != 1:
            raise InputError("Give ", SENSITIVITY, " for one class.")
        ((code, share),) = wanted.items()
        name, n = rule.outcome.stratum_names[code], self.subjects_[code]
        own = self.labels_ == code
        threshold = _conformal_bound(probabilities[own, code], weights[own], share, n)
        if threshold is None:
            raise InputError(
                f"{n} labelled subjects of {name} cannot vouch for a sensitivity of {share:g}, which takes "
                f"{np.ceil(share / (1 - share) - 1e-9):.0f}. Label more, or ask for at most "
                f"{1000 * n // (n + 1) / 1000}."
            )
        specificity = np.average(probabilities[~own, code] < threshold, weights=weights[~own])
        note = (
            f'To find {100 * share:g}% of the class "{name}", it is predicted wherever its probability reaches '
            f"{threshold:.3g}. That rests on {n} labelled subjects of it. "
            f"Expect a specificity of about {specificity:.2f}."
        )
        return replace(rule, threshold=(code, threshold), notes=(note,))

    def _about_probabilities(self, classes: tuple[str, ...]) -> list[str]:
        shares = some((f'{share:.1%} "{name}"' for name, share in zip(classes, self.prevalence_, strict=True)), 12)
        among = (
            "all its training cases, whose mix is not that of the labelled ones" if self.from_pool_ else "the labels"
        )
        return [
            f"Probabilities are calibrated for classes as common as among {among}: {shares}.",
            Message("Where they are more or less common, tell predict with ", PREVALENCE, "."),
            "So that a rare class is not missed more often than others, it may be predicted although it is not "
            "the most probable. " + Message(SENSITIVITY, " sets how much of one class is found."),
            f"The prediction set holds the true class for at least {self.coverage:.0%} of cases like these, "
            "on average.",
        ]


def _conformal_bound(values: np.ndarray, weights: np.ndarray, chance: float, n_subjects: int) -> float | None:
    """Return what a new subject's value reaches with this chance, or None if the subjects are too few to tell.

    >>> _conformal_bound(np.arange(1.0, 20), np.ones(19), 0.9, 19)
    2.0
    """
    level = chance * (n_subjects + 1) / n_subjects - 1e-9 if n_subjects else np.inf
    return -float(np.quantile(-values, level, weights=weights, method="inverted_cdf")) if level <= 1 else None
