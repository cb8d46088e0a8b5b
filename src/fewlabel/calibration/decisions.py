"""From a method's class probabilities to what a user is told: true probabilities, a class and a set of classes."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fewlabel.calibration.base import Rule
from fewlabel.calibration.temperature import TemperatureScaling
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Option, Phrase, as_argument
from fewlabel.core.wording import some, suggestion
from fewlabel.preprocessing.balance import with_prevalence

Shares = float | Mapping[str, float] | None  # by class; a lone number is for the positive one of two


@dataclass(frozen=True)
class ClassRule(Rule):
    """The rule for classes. With no `scaling`, the probabilities stay the method's own."""

    scaling: TemperatureScaling | None
    prevalence: np.ndarray  # by which the scaled probabilities, for equally common classes, are multiplied
    threshold: tuple[int, float] | None = None  # a class, and the probability from which it is predicted
    least_in_set: float | None = None  # the probability from which any class joins a set. None gives no sets.

    def calibrated(self, predictions: np.ndarray) -> np.ndarray:
        """Return the probabilities for classes that are as common as `prevalence` says."""
        if self.scaling is None:
            return predictions
        return with_prevalence(self.scaling.balanced(predictions), self.prevalence)

    def decide(self, calibrated: np.ndarray) -> np.ndarray:
        """Return the classes that are best for balanced accuracy: the most probable if all were equally common."""
        likelihoods = calibrated / self.prevalence
        if self.threshold:
            code, least = self.threshold
            likelihoods[:, code] = np.where(calibrated[:, code] >= least, np.inf, -1)
        return likelihoods.argmax(axis=1)

    def sets(self, calibrated: np.ndarray) -> np.ndarray | None:
        """Mark the classes of each case's prediction set, as (cases, classes)."""
        if self.least_in_set is None:
            return None
        return (calibrated >= self.least_in_set) | self.always_in_sets(calibrated)

    def always_in_sets(self, calibrated: np.ndarray) -> np.ndarray:
        """Mark each case's prediction and its most probable class."""
        marks = calibrated == calibrated.max(axis=1, keepdims=True)
        marks[np.arange(len(marks)), self.decide(calibrated)] = True
        return marks

    def uncertainty_columns(self, calibrated: np.ndarray) -> dict[str, Any]:
        """Return `prediction_set`, which is empty if the model gives no sets."""
        sets, classes = self.sets(calibrated), np.array(self.outcome.stratum_names)
        return {"prediction_set": None if sets is None else ["|".join(classes[marks]) for marks in sets]}

    def summary(self, calibrated: np.ndarray) -> tuple[list[str], str]:
        """Count the sets that hold several classes, and the predictions of each class."""
        doubts, sets = [], self.sets(calibrated)
        if sets is not None and (n_unsure := (sets.sum(axis=1) > 1).sum()):
            doubts.append(f"Unsure: {n_unsure} of {len(sets)} cases have several classes in their prediction_set.")
        counts = Counter(self.outcome.texts(self.decide(calibrated)))
        return doubts, some(f'{count} as "{name}"' for name, count in counts.most_common())

    def confidence(self, calibrated: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return the probability of each case's class in `y`."""
        return calibrated[np.arange(len(y)), y]

    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return the probability that has gone to another class."""
        return np.abs(after - before).sum(axis=-1) / 2

    def on_cohort(self, calibrated: np.ndarray, y: np.ndarray, scores: Mapping[str, str]) -> list[str]:
        """Compare confidence with accuracy, and say how often the sets hold the label."""
        confidence = self.confidence(calibrated, self.decide(calibrated)).mean()
        lines = [f"Its accuracy is {scores['accuracy']}, and on average it is {confidence:.0%} sure."]
        if (sets := self.sets(calibrated)) is not None:
            coverage = sets[np.arange(len(y)), y].mean()
            size = sets.sum(axis=1).mean()
            lines.append(
                f"Its prediction sets hold the label in {coverage:.0%} of cases, and {size:.1f} classes on average."
            )
        return lines


def shares_by_code(option: str, shares: Shares, classes: Sequence[str]) -> dict[int, float]:
    """Check the shares that a user gave for an option, and return them by the classes' positions."""
    named, listing = Option(option), some(classes, 20)
    if not isinstance(shares, Mapping):
        if len(classes) != 2:
            example = Phrase(shlex.quote(f"{classes[-1]}=0.9"), as_argument(option, {str(classes[-1]): 0.9}))
            raise InputError("Say which class ", named, " is for, as in ", example, f". There are: {listing}.")
        shares = {classes[1]: shares}  # type: ignore[dict-item]
    for name, share in shares.items():
        if str(name) not in classes:
            raise InputError(named, f" names {name!r}, and the classes are: {listing}.{suggestion(name, classes)}")
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise InputError(named, f" takes a share between 0 and 1, such as 0.05 for 5%, and not {share!r}.")
    return {list(classes).index(str(name)): float(share) for name, share in shares.items()}
