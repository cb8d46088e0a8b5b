"""p(x|z) for each kind of instance. Each maps x and the decoder's output to log p(x|z) of shape (N,)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Bernoulli(nn.Module):
    """For grey images in [0, 1]."""

    def forward(self, x: Tensor, decoded: Tensor) -> Tensor:
        """Return log p(x|z), with the decoder's output as each pixel's logit."""
        return -F.binary_cross_entropy_with_logits(decoded, x, reduction="none").flatten(1).sum(dim=1)

    def mean(self, decoded: Tensor) -> Tensor:
        """Return the expected image."""
        return decoded.sigmoid()


class DiscretisedLogistic(nn.Module):
    """For 8-bit colour in [0, 1]: a logistic's mass over a pixel's bin. The end bins take the tails."""

    HALF_BIN = 0.5 / 255

    def __init__(self) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.tensor(math.log(0.06)))

    def forward(self, x: Tensor, decoded: Tensor) -> Tensor:
        """Return log p(x|z), with one learned scale for all pixels."""
        precision = (-self.log_scale).exp()
        centred, half = (x - self.mean(decoded)) * precision, self.HALF_BIN * precision
        top, bottom = x > 1 - self.HALF_BIN, x < self.HALF_BIN
        # σ(b) − σ(a) = σ(b) σ(−a) (1 − exp(a − b)), which stays finite far into the tails.
        below_top = F.logsigmoid(centred + half).masked_fill(top, 0)
        above_bottom = F.logsigmoid(half - centred).masked_fill(bottom, 0)
        log_mass = below_top + above_bottom
        n_inner = (~(top | bottom)).flatten(1).sum(dim=1)
        return log_mass.flatten(1).sum(dim=1) + n_inner * (-torch.expm1(-2 * half)).log()

    def mean(self, decoded: Tensor) -> Tensor:
        """Return the image at the logistics' centres."""
        return decoded.sigmoid()


class Gaussian(nn.Module):
    """For standardised features. The variance stays 1: a learned one collapses on constant features."""

    def forward(self, x: Tensor, decoded: Tensor) -> Tensor:
        """Return log p(x|z), with the decoder's output as the mean."""
        return -0.5 * ((x - decoded).square() + math.log(2 * math.pi)).flatten(1).sum(dim=1)

    def mean(self, decoded: Tensor) -> Tensor:
        """Return the expected features."""
        return decoded


LIKELIHOODS = {"bernoulli": Bernoulli, "logistic": DiscretisedLogistic, "gaussian": Gaussian}
