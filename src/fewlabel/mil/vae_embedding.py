"""`embedding=vae`: a bag's row from the latent codes of a variational auto-encoder, which needs no labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting, Settings, Term
from fewlabel.data.examples import Bags, Examples
from fewlabel.mil.learner import BagLearner, embedded
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.building import tuned_part
from fewlabel.parts.context import numbered_classes

ONE_CLASS = numbered_classes(1)  # every bag trains as a labelled one, so that an epoch covers them all


@dataclass(eq=False, repr=False, kw_only=True)
class VAEEmbedding(BagLearner):
    """The learner with the bound alone. A bag's row is the mean and the maximum of its instances' posterior means.

    Its parameters and attributes are `BagLearner`'s, except that it has no aggregator and augments nothing.
    """

    outcomes = tuple(OUTCOMES)
    learns_labels = False

    augment: float = 0.0  # with it, the code would be spent on poses that real instances do not have

    def check(self) -> None:
        """Check the learner's settings, and that no aggregator is given."""
        with _as_embedding():
            super().check()
        if self.aggregator is not None:
            raise InputError(
                Settings({"embedding": "vae"}), " has no aggregator. Leave out ", Setting("embedding.aggregator"), "."
            )

    def check_data(self, examples: Examples, outcome: Outcome) -> None:
        """Raise an InputError if the settings do not suit such instances."""
        with _as_embedding():
            self.check_shape(examples.instance_shape if isinstance(examples, Bags) else (1,), ONE_CLASS)

    def fit(self, bags: Bags, y: Any = None, inferred: Any = None) -> Self:
        """Train the auto-encoder on all the bags. Labels are ignored."""
        return super().fit(bags, np.zeros(len(bags), dtype=int))

    def transform(self, bags: Bags) -> np.ndarray:
        """Return a row for each bag, twice as wide as the code."""
        with torch.inference_mode():
            rows = [torch.cat([layout.mean(z), layout.max(z)], dim=1) for z, layout in embedded(self.network(), bags)]
        return torch.cat(rows).double().cpu().numpy()

    def _outcome_of(self, y: np.ndarray) -> Outcome:
        return ONE_CLASS

    def _aggregator(self) -> None:
        return None

    def _objectives(self) -> dict[str, partial]:
        if self.objectives is None:
            return {"bound": partial(tuned_part("objective", "bound"), alpha=1.0)}
        return super()._objectives()


@contextmanager
def _as_embedding() -> Iterator[None]:
    """Rename the settings in an error. The learner and its parts call them `method.x`, which here is `embedding.x`."""
    try:
        yield
    except InputError as error:
        raise InputError(_renamed(error.message)) from None


def _renamed(part: str | Term) -> Any:
    if isinstance(part, Message):
        return Message(*map(_renamed, part.parts))
    if isinstance(part, Setting):
        return Setting(part.key.replace("method.", "embedding."))
    if isinstance(part, Settings):
        return Settings({_renamed(Setting(key)).key: value for key, value in part.values.items()})
    return part
