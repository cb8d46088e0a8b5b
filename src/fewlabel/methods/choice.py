"""Choosing among settings on validation labels that are paid for from the budget."""

from typing import Self

import numpy as np

from fewlabel.core.errors import TrainingError
from fewlabel.data.examples import Examples
from fewlabel.data.folds import assign_folds
from fewlabel.methods.base import Method, Prediction, seeded
from fewlabel.outcomes.base import UNLABELED

VALIDATION_PARTS = 5
MIN_VALIDATION = 10
MIN_TO_TRAIN = 2  # labels of each class


class ValidatedChoice(Method):
    """Pick the candidate of least log loss on held-out labels, and refit it on all.

    From 50 labels, one fifth is held out. With fewer, each fifth is in turn. If a class is too small for that,
    `default` is used.
    """

    def __init__(self, candidates: dict[str, Method], default: Method, random_state: int = 0) -> None:
        self.candidates = candidates
        self.default = default
        self.random_state = random_state

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        if not (parts := self._parts(y, groups)):
            chosen, note = self.default, "Used the default settings: some class has too few labels to hold any out."
        else:
            losses = {
                name: sum(self._loss(name, examples, y, groups, *part) for part in parts) for name in self.candidates
            }
            best = min(losses, key=losses.__getitem__)
            chosen, note = self.candidates[best], f"Validation chose {best}."
        self.chosen_ = seeded(chosen, self.random_state, self.context).fit(examples, y, groups)
        self.adopt(self.chosen_)
        self.notes_ = [note, *self.notes_]
        return self

    def infer(self, examples: Examples) -> Prediction:
        return self.chosen_.infer(examples)

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        return self.chosen_.reconstruct(instances)

    def _parts(self, y: np.ndarray, groups: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return the positions that train and a mask of those that validate, for each part that can be held out."""
        known, parts = y != UNLABELED, []
        # Drawn among the labelled examples alone, so that a method and its twin hold out the same ones.
        n_parts = min(VALIDATION_PARTS, known.sum() if groups is None else len(set(groups[known])))
        numbers = np.full(len(y), -1)
        if n_parts > 1:
            numbers[known] = assign_folds(y[known], _take(groups, known), int(n_parts), self.random_state)
        for number in range(1 if known.sum() >= VALIDATION_PARTS * MIN_VALIDATION else n_parts):
            held = numbers == number
            rest = np.flatnonzero(~held if groups is None else ~np.isin(groups, groups[held]))
            if held.any() and np.bincount(y[rest] + 1, minlength=y.max() + 2)[1:].min() >= MIN_TO_TRAIN:
                parts.append((rest, held))
        return parts

    def _loss(
        self,
        name: str,
        examples: Examples,
        y: np.ndarray,
        groups: np.ndarray | None,
        rest: np.ndarray,
        held: np.ndarray,
    ) -> float:
        try:
            method = seeded(self.candidates[name], self.random_state, self.context)
            method.fit(examples.take(rest), y[rest], _take(groups, rest))
        except TrainingError:  # a setting that diverges loses
            return np.inf
        probabilities = method.infer(examples.take(np.flatnonzero(held))).probabilities
        return float(-np.log(probabilities[np.arange(held.sum()), y[held]].clip(1e-6)).sum())


def _take(groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if groups is None else groups[rows]
