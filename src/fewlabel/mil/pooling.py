"""Layers that pool each bag's instances into one vector, and say how much each instance counted."""

import torch
from torch import Tensor, nn

from fewlabel.mil.packing import Layout

POOLINGS = ("gated", "attention", "mean", "max")


class AttentionPooling(nn.Module):
    """h = Σ_k a_k z_k, where a = softmax_k wᵀ(tanh(V z_k) ⊙ sigm(U z_k)). Plain attention has no gate U."""

    def __init__(self, width: int, hidden: int, gated: bool, branches: int = 1) -> None:
        super().__init__()
        self.V = nn.Linear(width, hidden)
        self.U = nn.Linear(width, hidden) if gated else None
        self.w = nn.Linear(hidden, branches, bias=False)

    def scores(self, z: Tensor) -> Tensor:
        """Map (..., width) to (..., branches), before the softmax."""
        hidden = self.V(z).tanh()
        if self.U is not None:
            hidden = hidden * self.U(z).sigmoid()
        return self.w(hidden).to(z.dtype)

    def forward(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Return the bags' vectors (B, width) and the instances' weights (N,)."""
        a = layout.softmax(self.scores(z).squeeze(1))  # (N,)
        return layout.sum(a[:, None] * z), a


class MeanPooling(nn.Module):
    """The mean of each feature. All instances of a bag weigh the same."""

    def forward(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Return the bags' means (B, width) and the instances' weights (N,)."""
        return layout.mean(z), (1 / layout.sizes.to(z.dtype))[layout.bag]


class MaxPooling(nn.Module):
    """The maximum of each feature. An instance's weight is its share of those maxima."""

    def forward(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Return the bags' maxima (B, width) and the instances' weights (N,)."""
        h = layout.max(z)
        with torch.no_grad():
            wins = (z == h[layout.bag]).to(z.dtype)
            return h, (wins / layout.sum(wins)[layout.bag]).mean(dim=1)


def make_pooling(name: str, width: int, hidden: int) -> nn.Module:
    """Make the layer for one of `POOLINGS`. `hidden` is the width of the layer that scores the instances."""
    if name in ("gated", "attention"):
        return AttentionPooling(width, hidden, gated=name == "gated")
    return MeanPooling() if name == "mean" else MaxPooling()
