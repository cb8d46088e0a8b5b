"""Choosing among settings by validation within the labels that a method is given."""

from typing import Self

import numpy as np

from fewlabel.core.errors import TrainingError
from fewlabel.core.wording import WARNING
from fewlabel.data.examples import Examples
from fewlabel.data.folds import InnerFold, inner_folds
from fewlabel.methods.base import Method, Prediction, held_out_prediction, seeded
from fewlabel.outcomes.kinds import OUTCOMES

VALIDATION_FOLDS = 5
LABELS_FOR_ONE_FOLD = 50  # with so many, a single fold holds out enough

CHOSEN = "Validation chose "  # starts the note on what was chosen


class ValidatedChoice(Method):
    """Pick the candidate of least loss on held-out labels, and refit it on all.

    From 50 labels, one fifth is held out. With fewer, each fifth is in turn. If a class is too small for that,
    `default` is used.
    """

    outcomes = tuple(OUTCOMES)

    def __init__(self, candidates: dict[str, Method], default: Method, random_state: int = 0) -> None:
        self.candidates = candidates
        self.default = default
        self.random_state = random_state

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Choose a candidate, fit it on all the examples as `chosen_`, and say in `notes_` which it was."""
        folds = self._folds(y, groups)
        if folds:
            losses = {
                name: sum(self._loss(candidate, examples, y, groups, fold) for fold in folds)
                for name, candidate in self.candidates.items()
            }
            best = min(losses, key=losses.__getitem__)
            chosen, note = self.candidates[best], f"{CHOSEN}{best}."
        else:
            chosen = self.default
            note = f"{WARNING}Used the default settings: some class has too few labels to hold any out."
        self.chosen_ = seeded(chosen, self.random_state, self.context).fit(examples, y, groups)
        self.adopt(self.chosen_)
        self.notes_ = [note, *self.notes_]
        return self

    def infer(self, examples: Examples) -> Prediction:
        """Return the chosen candidate's prediction."""
        return self.chosen_.infer(examples)

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return the chosen candidate's redrawn images, if it has a decoder."""
        return self.chosen_.reconstruct(instances)

    def _folds(self, y: np.ndarray, groups: np.ndarray | None) -> list[InnerFold]:
        """Return the inner folds that leave enough labels to train on."""
        outcome = self.context.outcome_of(y)
        folds = inner_folds(outcome.strata(y), groups, VALIDATION_FOLDS, self.random_state)
        if outcome.known(y).sum() >= LABELS_FOR_ONE_FOLD:
            folds = folds[:1]
        return [fold for fold in folds if outcome.can_train_on(y[fold.train])]

    def _loss(
        self, candidate: Method, examples: Examples, y: np.ndarray, groups: np.ndarray | None, fold: InnerFold
    ) -> float:
        try:
            predicted = held_out_prediction(
                seeded(candidate, self.random_state, self.context), examples, y, groups, fold
            )
        except TrainingError:  # a setting that diverges loses
            return np.inf
        return float(self.context.outcome_of(y).misfit(y[fold.test], predicted.values).sum())
