"""The variational auto-encoder over instances."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.distributions import Normal

from fewlabel.mil.learner import BagModule, Recipe
from fewlabel.mil.likelihoods import LIKELIHOODS
from fewlabel.mil.networks import Architecture


@dataclass(frozen=True)
class Bound:
    """One sample of each instance's evidence lower bound, log p(x|z) − KL(q(z|x) ‖ p(z))."""

    z: Tensor  # (N, latent)
    log_px: Tensor  # (N,)
    kl: Tensor  # (N,)


class InstanceVAE(BagModule):
    def __init__(self, architecture: Architecture, recipe: Recipe, augment: float, latent: int, warmup: float) -> None:
        super().__init__(architecture, recipe, augment)
        self.posterior = nn.Linear(architecture.width, 2 * latent)
        self.decoder = architecture.decoder(latent)
        self.likelihood = LIKELIHOODS[recipe.likelihood]()
        self.warmup = warmup

    @property
    def kl_weight(self) -> float:
        """Rises to 1 over the first `warmup` of training, so that the code is used before it is charged for."""
        return min(1.0, self.progress / self.warmup) if self.warmup else 1.0

    def q(self, x: Tensor) -> Normal:
        mean, raw_scale = self.posterior(self.encode(x)).to(x.dtype).chunk(2, dim=1)
        return Normal(mean, nn.functional.softplus(raw_scale - 2) + 1e-4, validate_args=False)  # checks wait for a GPU

    def bound(self, stored: Tensor) -> Bound:
        x = self.inputs(stored)
        q = self.q(x)
        z = q.rsample()
        kl = (0.5 * (q.mean.square() + q.variance - 1) - q.stddev.log()).sum(dim=1)
        return Bound(z, self.likelihood(x, self.decoder(z).to(x.dtype)), kl)

    def embed(self, stored: Tensor) -> Tensor:
        return self.q(self.inputs(stored)).mean

    @torch.inference_mode()
    def redraw(self, stored: Tensor) -> Tensor:
        """Return uint8 images decoded from the posterior's mean."""
        decoded = self.decoder(self.embed(stored.to(self.device)))
        return (255 * self.likelihood.mean(decoded).clamp(0, 1)).round().byte().cpu()
