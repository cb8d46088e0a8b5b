"""`embedding=vae`: a bag's row from the latent codes of a variational auto-encoder, which needs no labels."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from fewlabel.core.checks import check_number
from fewlabel.data.examples import Bags
from fewlabel.mil.learner import BagLearner, BagModule, Recipe, embedded
from fewlabel.mil.networks import Architecture
from fewlabel.mil.packing import Batch
from fewlabel.mil.vae import InstanceVAE


@dataclass(eq=False, repr=False, kw_only=True)
class VAEEmbedding(BagLearner):
    """A bag's row is the mean and the maximum of its instances' posterior means."""

    latent: int = 32
    augment: float = 0.0  # with it, the code would be spent on poses that real instances do not have

    def check(self) -> None:
        super().check()
        check_number("embedding.latent", self.latent, 1, whole=True)

    def module(self, architecture: Architecture, recipe: Recipe) -> BagModule:
        return VAEModule(architecture, recipe, self.augment, self.latent, warmup=0.3)

    def fit(self, bags: Bags, y: Any = None, inferred: Any = None) -> Self:
        return super().fit(bags, np.zeros(len(bags), dtype=int))  # one class for all, so an epoch covers every bag

    def transform(self, bags: Bags) -> np.ndarray:
        with torch.inference_mode():
            rows = [torch.cat([layout.mean(z), layout.max(z)], dim=1) for z, layout in embedded(self.network(), bags)]
        return torch.cat(rows).double().cpu().numpy()


class VAEModule(InstanceVAE):
    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        bound = self.bound(batch.labelled.x)
        return {"loss": (self.kl_weight * bound.kl - bound.log_px).mean()}
