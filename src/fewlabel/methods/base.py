"""The one contract between the runner and a method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewlabel.core.errors import TrainingError
from fewlabel.data.examples import Examples
from fewlabel.data.folds import InnerFold
from fewlabel.outcomes.base import Outcome
from fewlabel.parts.base import Estimator, Part, copy_for
from fewlabel.parts.context import FitContext


@dataclass(frozen=True)
class Prediction:
    """A method's predictions for some examples, with the attention of their instances if it has any."""

    probabilities: np.ndarray  # (n_examples, n_classes)
    attention: Sequence[np.ndarray] | None = None  # per bag, (size,), summing to 1
    of_columns: np.ndarray | None = None  # what the columns beside bags or text would predict alone

    @property
    def values(self) -> np.ndarray:
        """The predictions under the name that fits every outcome, as (n_examples, n_predicted)."""
        return self.probabilities


class Method(Part, ABC):
    """Learns from labelled and unlabelled training examples, and never holds a hidden or a test label.

    All randomness comes from the arguments named `random_state`. Fitted attributes are plain values, NumPy arrays
    and other estimators, so that they can be saved without pickle.
    """

    transduction_: np.ndarray | None = None  # y with inferred labels filled in; UNLABELED where it abstains
    history_: Mapping[str, Sequence[float]] | None = None  # training curves, a value per epoch
    notes_: Sequence[str] = ()  # sentences for the user, such as what was chosen
    labelling_seconds_: float | None = None  # the time that inferring labels took

    @abstractmethod
    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Fit on `y`, which holds every stratum of the outcome at least once, and may have no unlabelled example.

        `self.context.outcome_of(y)` is that outcome.
        """

    @abstractmethod
    def infer(self, examples: Examples) -> Prediction:
        """Predict each example on its own, deterministically."""

    def stack_size(self, examples: Examples, n_labels: int, card_bytes: int) -> int:
        """Return how many folds of such data to train at once on a GPU with so much memory, or with 0 on a CPU.

        Above 1, the next two methods must be implemented.
        """
        return 1

    def prepare_training(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Any:
        """Do the part of `fit` before the training loop, and return a `StackableTraining` for the caller to run."""
        raise NotImplementedError

    def finish_training(self, training: Any) -> Self:
        """Do the rest of `fit`, once that training has run."""
        raise NotImplementedError

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return uint8 images as the method's decoder redraws them, or None if it has no decoder."""
        return None

    def adopt(self, fitted: object) -> None:
        """Copy the inferred labels, training curves and notes of a fitted estimator inside this method."""
        for name in ("transduction_", "history_", "notes_", "labelling_seconds_"):
            if hasattr(fitted, name):
                setattr(self, name, getattr(fitted, name))


def checked_prediction(method: Method, examples: Examples, outcome: Outcome) -> Prediction:
    """Return a fitted method's prediction, or raise a TrainingError if it cannot be scored."""
    prediction, shape = method.infer(examples), (len(examples), outcome.n_predicted)
    if prediction.values.shape != shape:
        raise TrainingError(f"Probabilities have shape {prediction.values.shape}, not {shape}.")
    if not np.isfinite(prediction.values).all():
        raise TrainingError("The method predicted non-finite probabilities.")
    return prediction


def held_out_prediction(
    method: Method, examples: Examples, y: np.ndarray, groups: np.ndarray | None, fold: InnerFold
) -> Prediction:
    """Fit a method on an inner fold's training examples, and predict its test examples."""
    method.fit(examples.take(fold.train), y[fold.train], None if groups is None else groups[fold.train])
    return method.infer(examples.take(fold.test))


def seeded(estimator: Estimator, seed: int, context: FitContext) -> Estimator:
    """Return an unfitted copy with every `random_state` in it, however deep, set to `seed`."""
    copy = copy_for(estimator, context)
    names = [name for name in copy.get_params() if name.rpartition("__")[2] == "random_state"]
    return copy.set_params(**dict.fromkeys(names, seed))
