"""Bags packed end to end, and reductions over each bag. Padding would leak into a per-instance loss."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.nn.devices import send


@dataclass  # Lightning cannot convert a frozen one to precision 64
class Layout:
    """Which of B bags each of N instances belongs to."""

    bag: Tensor  # (N,)
    sizes: Tensor  # (B,)

    @classmethod
    def of(cls, sizes: Tensor, device: torch.device | None = None) -> "Layout":
        """Make a layout from sizes on the CPU, where the number of instances is known without waiting for a GPU."""
        bag = torch.repeat_interleave(sizes)
        return cls(send(bag, device), send(sizes, device))

    def sum(self, values: Tensor) -> Tensor:
        """Reduce (N, ...) to (B, ...), as `mean`, `max` and `logsumexp` do."""
        return values.new_zeros(len(self.sizes), *values.shape[1:]).index_add(0, self.bag, values)

    def mean(self, values: Tensor) -> Tensor:
        return self.sum(values) / self.sizes.view(-1, *[1] * (values.ndim - 1))

    def max(self, values: Tensor) -> Tensor:
        index = self.bag.view(-1, *[1] * (values.ndim - 1)).expand_as(values)
        lowest = values.new_full((len(self.sizes), *values.shape[1:]), -torch.inf)
        return lowest.scatter_reduce(0, index, values, "amax")

    def logsumexp(self, values: Tensor) -> Tensor:
        peak = self.max(values.detach())
        return peak + self.sum((values - peak[self.bag]).exp()).log()

    def softmax(self, scores: Tensor) -> Tensor:
        """Map (N, ...) scores to weights that sum to 1 in each bag."""
        return (scores - self.logsumexp(scores)[self.bag]).exp()

    @property
    def starts(self) -> Tensor:
        """Each bag's first instance, as (B,)."""
        return self.sizes.cumsum(0) - self.sizes

    def rank(self, scores: Tensor) -> Tensor:
        """Map (N, ...) scores to their places in their bags, from 0 for the highest."""
        by_score = scores.argsort(dim=0, descending=True, stable=True)
        by_bag = by_score.gather(0, self.bag[by_score].argsort(dim=0, stable=True))
        return by_bag.argsort(dim=0) - self.starts[self.bag].view(-1, *[1] * (scores.ndim - 1))

    def padded(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Spread (N, ...) over (B, longest, ...) with zeros, and give a mask (B, longest) that is true at instances.

        Indexing anything of that shape by the mask packs it again.
        """
        mask = torch.arange(int(self.sizes.max()), device=self.sizes.device) < self.sizes[:, None]
        return values.new_zeros(*mask.shape, *values.shape[1:]).index_put((mask,), values), mask


@dataclass
class PackedBags:
    x: Tensor  # (N, *instance_shape), as stored
    layout: Layout


@dataclass
class Batch:
    labelled: PackedBags
    y: Tensor  # (B,)
    unlabelled: PackedBags | None = None
