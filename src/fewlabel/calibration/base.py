"""The interface by which a model turns its method's predictions into what `predict` writes, whatever the outcome."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.outcomes.base import Outcome
from fewlabel.parts.base import Part
from fewlabel.parts.catalogue import class_named
from fewlabel.records.held_out import HeldOut


@dataclass(frozen=True)
class Rule(ABC):
    """How one call of `predict` treats a method's predictions. All predictions have shape (cases, n_predicted)."""

    outcome: Outcome
    notes: tuple[str, ...] = field(default=(), kw_only=True)  # for the user

    @abstractmethod
    def calibrated(self, predictions: np.ndarray) -> np.ndarray:
        """Return the model's predictions, given its method's. The other methods take the result."""

    @abstractmethod
    def decide(self, calibrated: np.ndarray) -> np.ndarray:
        """Return the label that is predicted for each case."""

    def columns(self, calibrated: np.ndarray) -> dict[str, np.ndarray]:
        """Return the columns that give the prediction for a case, or for a group from the mean of its cases."""
        return self.outcome.decided_columns(self.decide(calibrated)) | self.outcome.columns(calibrated)

    @abstractmethod
    def uncertainty_columns(self, calibrated: np.ndarray) -> dict[str, Any]:
        """Return the further columns that say how sure it is of each case, such as a prediction set."""

    @abstractmethod
    def summary(self, calibrated: np.ndarray) -> tuple[list[str], str]:
        """Return what `predict` prints: any sentences on how sure it is, and the predictions in a few words."""

    @abstractmethod
    def confidence(self, calibrated: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return how far each prediction supports the label in `y`, from 0 to 1."""

    @abstractmethod
    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return how far each prediction has moved, along the last axis. It measures a column's importance."""

    @abstractmethod
    def on_cohort(self, calibrated: np.ndarray, y: np.ndarray, scores: Mapping[str, str]) -> list[str]:
        """Say how well the calibration holds on labelled cases. `scores` has each metric's value, as it is printed."""


class CardSentences(NamedTuple):
    """What a model's card says because of its outcome and its calibration."""

    title: str  # of the section on calibration
    calibration: list[str]  # that section, of which `fit` prints the first sentence
    cautions: list[str]  # about this model, which `fit` prints too
    limits: list[str]  # of every model of this outcome
    importance: str  # explains the table of the columns' importance


class Calibration(Part, ABC):
    """What a model learns from its method's held-out predictions. `Outcome.calibration` names the kind to use.

    An unfitted one serves a model that was not cross-validated: its rule leaves the predictions as they are.
    """

    options: ClassVar[tuple[str, ...]] = ()  # of `predict`, that `rule` takes

    @abstractmethod
    def fit(
        self,
        held_out: HeldOut,
        of_pool: np.ndarray,
        dataset: Dataset | None = None,
        familiarity: Familiarity | None = None,
    ) -> Self:
        """Learn from held-out predictions, and from the fitted method's for the unlabelled training cases.

        `dataset` has the training cases, and `familiarity` was fitted on them. Without these two, the held-out cases
        are taken for a fair sample of the labelled ones, and the unlabelled cases for cases of the same kind.
        """

    def needs_chosen(self, dataset: Dataset) -> bool:
        """Tell whether the labels that score are so few that those which a model chose should be held out too."""
        return False

    def fit_with_chosen(self, held_out: HeldOut, of_pool: np.ndarray, dataset: Dataset) -> Self:
        """Learn as `fit` does, where `needs_chosen` has had the cases that a model chose held out too."""
        raise NotImplementedError

    @abstractmethod
    def rule(self, outcome: Outcome, *asked: Any, **options: Any) -> Rule:
        """Return how to treat the method's predictions, given the options of `predict` that belong to the outcome."""

    def scoring_rule(self, held_out: HeldOut) -> Rule | None:
        """Return the rule by which to score held-out predictions, if the model predicts other labels than those."""
        return None

    @abstractmethod
    def card_sentences(self, dataset: Dataset) -> CardSentences:
        """Return its part of the card of a model that was trained on this dataset."""


def unfitted_calibration(outcome: Outcome) -> Calibration:
    """Return a new calibration of the kind that the outcome names."""
    return class_named(outcome.calibration)()
