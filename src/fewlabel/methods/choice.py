"""Choosing among settings on validation labels that are paid for from the budget."""

from typing import Self

import numpy as np

from fewlabel.core.errors import TrainingError
from fewlabel.data.examples import Examples
from fewlabel.data.folds import assign_folds
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.base import Method, Prediction, seeded

VALIDATION_PARTS = 5
MIN_VALIDATION = 10


class ValidatedChoice(Method):
    """Hold out a fifth of the labelled examples, pick the candidate of least log loss on them, and refit it on all.

    With fewer than 10 to hold out, `default` is used.
    """

    def __init__(self, candidates: dict[str, Method], default: Method, random_state: int = 0) -> None:
        self.candidates = candidates
        self.default = default
        self.random_state = random_state

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        known = y != UNLABELED
        # Drawn among the labelled examples alone, so that a method and its twin hold out the same ones.
        held = np.zeros(len(y), dtype=bool)
        held[known] = assign_folds(y[known], _take(groups, known), VALIDATION_PARTS, self.random_state) == 0
        rest = np.flatnonzero(~held if groups is None else ~np.isin(groups, groups[held]))
        if known.sum() < VALIDATION_PARTS * MIN_VALIDATION or set(y[known]) - set(y[rest]):
            chosen = self.default
            note = f"Used the default settings: the labels are too few to hold out {MIN_VALIDATION} for validation."
        else:
            losses = {name: self._loss(name, examples, y, groups, rest, held) for name in self.candidates}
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
        return float(-np.log(probabilities[np.arange(held.sum()), y[held]].clip(1e-6)).mean())


def _take(groups: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if groups is None else groups[rows]
