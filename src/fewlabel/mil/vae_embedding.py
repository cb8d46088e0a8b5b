"""`embedding=vae`: a bag's row from the latent codes of a variational auto-encoder, which needs no labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags, Examples
from fewlabel.mil.learner import BagLearner, embedded
from fewlabel.mil.tuned import tuned_part
from fewlabel.outcomes.base import Outcome


@dataclass(eq=False, repr=False, kw_only=True)
class VAEEmbedding(BagLearner):
    """The learner with the bound alone. A bag's row is the mean and the maximum of its instances' posterior means.

    Its parameters and attributes are `BagLearner`'s, except that it has no aggregator and augments nothing.
    """

    augment: float = 0.0  # with it, the code would be spent on poses that real instances do not have

    def check(self) -> None:
        with _as_embedding():
            super().check()
        if self.aggregator is not None:
            raise InputError("embedding=vae has no aggregator. Leave out embedding.aggregator.")

    def check_data(self, examples: Examples, outcome: Outcome) -> None:
        with _as_embedding():
            self.check_shape(examples.instance_shape if isinstance(examples, Bags) else (1,), 1)

    def fit(self, bags: Bags, y: Any = None, inferred: Any = None) -> Self:
        return super().fit(bags, np.zeros(len(bags), dtype=int))  # one class for all, so an epoch covers every bag

    def transform(self, bags: Bags) -> np.ndarray:
        with torch.inference_mode():
            rows = [torch.cat([layout.mean(z), layout.max(z)], dim=1) for z, layout in embedded(self.network(), bags)]
        return torch.cat(rows).double().cpu().numpy()

    def _aggregator(self) -> None:
        return None

    def _objectives(self) -> dict[str, partial]:
        if self.objectives is None:
            return {"bound": partial(tuned_part("objective", "bound"), alpha=1.0)}
        return super()._objectives()


@contextmanager
def _as_embedding() -> Iterator[None]:
    """The learner and its parts name their settings as a method's."""
    try:
        yield
    except InputError as error:
        raise InputError(error.message.replace("method.", "embedding.")) from None
