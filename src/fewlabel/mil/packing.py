"""Bags packed end to end, and reductions over each bag. Padding would leak into a per-instance loss."""

from dataclasses import dataclass

import torch
from torch import Tensor

from fewlabel.nn.devices import send


@dataclass  # Lightning cannot convert a frozen one to precision 64
class Layout:
    """Which of B bags each of N instances belongs to, and where it lies."""

    bag: Tensor  # (N,)
    sizes: Tensor  # (B,)
    coords: Tensor | None = None  # (N, 2) as (x, y), if the data have any; NaN in a bag that has none

    @classmethod
    def of(cls, sizes: Tensor, device: torch.device | None = None, coords: Tensor | None = None) -> "Layout":
        """Make a layout from sizes on the CPU, where the number of instances is known without waiting for a GPU."""
        bag = torch.repeat_interleave(sizes)
        return cls(send(bag, device), send(sizes, device), None if coords is None else send(coords, device))

    def sum(self, values: Tensor) -> Tensor:
        """Add up the values of each bag, from (N, ...) to (B, ...)."""
        index = _broadcastable(self.bag, values).expand_as(
            values
        )  # under vmap, `index_add` would take each fold in turn
        return values.new_zeros(len(self.sizes), *values.shape[1:]).scatter_add(0, index, values)

    def mean(self, values: Tensor) -> Tensor:
        """Average the values of each bag, from (N, ...) to (B, ...)."""
        return self.sum(values) / _broadcastable(self.sizes, values)

    def max(self, values: Tensor) -> Tensor:
        """Take the largest values of each bag, from (N, ...) to (B, ...)."""
        index = _broadcastable(self.bag, values).expand_as(values)
        lowest = values.new_full((len(self.sizes), *values.shape[1:]), -torch.inf)
        return lowest.scatter_reduce(0, index, values, "amax")

    def logsumexp(self, values: Tensor) -> Tensor:
        """Take log Σ exp over each bag without overflow, from (N, ...) to (B, ...)."""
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
        return by_bag.argsort(dim=0) - _broadcastable(self.starts[self.bag], scores)

    def padded(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """Spread (N, ...) over (B, longest, ...) with zeros, and give a mask (B, longest) that is true at instances.

        Indexing anything of that shape by the mask packs it again.
        """
        mask = torch.arange(int(self.sizes.max()), device=self.sizes.device) < self.sizes[:, None]
        return values.new_zeros(*mask.shape, *values.shape[1:]).index_put((mask,), values), mask


def _broadcastable(vector: Tensor, values: Tensor) -> Tensor:
    """View (n,) as (n, 1, ...), with as many axes as `values` has."""
    return vector.view(-1, *[1] * (values.ndim - 1))


@dataclass
class PackedBags:
    """The instances of several bags in one tensor."""

    x: Tensor  # (N, *instance_shape), as stored
    layout: Layout
    n_real: Tensor | None = None  # in a stack of folds, the bags after so many only pad the batch

    @property
    def n_bags(self) -> Tensor | int:
        """How many bags there are, without those that pad a stack."""
        return len(self.layout.sizes) if self.n_real is None else self.n_real

    def total(self, values: Tensor) -> Tensor:
        """Add up (N, ...) over the instances, without those that pad a stack."""
        if self.n_real is not None:
            values = values.where(_broadcastable(self.layout.bag < self.n_real, values), 0)
        return values.sum(dim=0)

    @property
    def n_instances(self) -> Tensor | int:
        """How many instances there are, without those that pad a stack."""
        return len(self.x) if self.n_real is None else (self.layout.bag < self.n_real).sum()


@dataclass
class Batch:
    """The bags of one training step."""

    labelled: PackedBags
    y: Tensor  # (B,)
    unlabelled: PackedBags | None = None
