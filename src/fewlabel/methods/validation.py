"""Holding out some of a fold's labels for a network's validation loop."""

from dataclasses import replace
from typing import Self

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Settings
from fewlabel.data.examples import Examples
from fewlabel.data.folds import held_out_share
from fewlabel.methods.base import Method, Prediction
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.base import copy_for


class WithValidation(Method):
    """Fit `method` without a `share` of the labelled examples, and hand those to its networks to validate on.

    Which are held out depends on the labelled examples alone, so a method and its twin validate on the same ones.
    Unlabelled examples of their groups do not train.
    """

    outcomes = tuple(OUTCOMES)

    def __init__(self, method: Method, share: float, random_state: int = 0) -> None:
        self.method = method
        self.share = share
        self.random_state = random_state

    def fit(self, examples: Examples, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Fit a copy of the method as `method_`."""
        outcome = self.context.outcome_of(y)
        train, held = held_out_share(outcome.strata(y), groups, self.share, self.random_state)
        if not len(held) or not outcome.can_train_on(y[train]):
            raise InputError(
                Settings({"protocol.validation": self.share}),
                f" leaves too few of the {outcome.known(y).sum()} labels to {'train' if len(held) else 'validate'} on.",
            )
        context = replace(self.context, outcome=outcome, held_out=(examples.take(held), y[held]))
        self.method_ = copy_for(self.method, context)
        self.adopt(self.method_.fit(examples.take(train), y[train], None if groups is None else groups[train]))
        if self.transduction_ is not None:
            inferred, self.transduction_ = self.transduction_, y.copy()
            self.transduction_[train] = inferred
        return self

    def infer(self, examples: Examples) -> Prediction:
        """Return the method's prediction."""
        return self.method_.infer(examples)

    def reconstruct(self, instances: np.ndarray) -> np.ndarray | None:
        """Return the method's redrawn images, if it has a decoder."""
        return self.method_.reconstruct(instances)
