"""TransMIL (Shao et al., 2021), with the exact attention that the paper approximates by Nyström's method."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import BagOutput, Blueprint


class SelfAttention(nn.Module):
    """A residual layer on (bags, tokens, width)."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.qkv, self.w = nn.Linear(width, 3 * width, bias=False), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        """Add to each token what it reads from all the tokens of its bag."""
        q, k, v = self._split(x)
        return x + self._joined(F.scaled_dot_product_attention(q, k, v))

    def first_token(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the first token alone, in linear time, and its attention to all as a mean over the heads."""
        q, k, v = self._split(x)
        weights = (q[:, :, :1] @ k.mT / q.shape[3] ** 0.5).softmax(dim=3)
        return x[:, 0] + self._joined(weights @ v)[:, 0], weights.mean(dim=(1, 2))

    def _split(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.qkv(self.norm(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()

    def _joined(self, by_head: Tensor) -> Tensor:
        return self.w(by_head.transpose(1, 2).flatten(2))


class TransMIL(nn.Module):
    """A class token reads the instances through two layers of self-attention.

    Between those, convolutions mix the instances as they lie on a square: by their coordinates if they have any,
    and otherwise in their order, which then matters.

    Parameters
    ----------
    heads : int or None
        None is 8, or as many fewer as divide the width.
    """

    uses_coords = True

    def __init__(self, blueprint: Blueprint, heads: int | None = None) -> None:
        super().__init__()
        check_number("method.heads", heads, 1, whole=True, optional=True)
        width = blueprint.width
        heads = heads or math.gcd(width, 8)
        if width % heads:
            raise InputError(
                Setting("method.heads"), f" must divide the instances' width, {width}, which {heads} does not."
            )
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.first, self.second = SelfAttention(width, heads), SelfAttention(width, heads)
        self.kernels: Any = nn.ModuleList(nn.Conv2d(width, width, side, groups=width) for side in (7, 5, 3))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, blueprint.outcome.n_outputs)

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Classify each bag by its class token. Bags with squares of one size go together, so nothing is padded."""
        sides = [math.isqrt(size - 1) + 1 for size in layout.sizes.tolist()]
        order = _row_by_row(layout, torch.tensor(sides, device=z.device))
        vectors = z.new_zeros(len(sides), z.shape[1])
        attention = z.new_zeros(len(z))
        for side in sorted(set(sides)):
            bags = torch.tensor([bag for bag, own in enumerate(sides) if own == side], device=z.device)
            # The first instances are repeated to fill the square.
            places = layout.starts[bags, None] + torch.arange(side**2, device=z.device) % layout.sizes[bags, None]
            places = order[places]
            read, weights = self._read(z[places], side)
            vectors = vectors.index_copy(0, bags, read.to(z.dtype))
            attention = attention.index_add(0, places.flatten(), weights[:, 1:].flatten().to(z.dtype))
        return BagOutput(self.head(self.norm(vectors)), layout.softmax(attention.clamp(min=1e-30).log()))

    def _read(self, instances: Tensor, side: int) -> tuple[Tensor, Tensor]:
        x = self.first(torch.cat([self.token.expand(len(instances), -1, -1), instances], dim=1))
        square = x[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
        # The three convolutions are added up, so one with the sum of their kernels does the same.
        kernel = torch.stack([F.pad(one.weight, [number] * 4) for number, one in enumerate(self.kernels)]).sum(dim=0)
        bias = torch.stack([one.bias for one in self.kernels]).sum(dim=0)
        mixed = square + F.conv2d(square, kernel, bias, padding=3, groups=len(kernel))
        return self.second.first_token(torch.cat([x[:, :1], mixed.flatten(2).mT], dim=1))


def _row_by_row(layout: Layout, sides: Tensor) -> Tensor:
    """Return the instances in the order in which they fill each bag's square: rows from the top, each from the left.

    A row takes the next instances by y, whatever lies between them. So neighbours stay near each other, both in a
    whole slide and in the sample of it that a training step draws.
    """
    order = torch.arange(len(layout.bag), device=layout.bag.device)
    if layout.coords is None:
        return order
    row = (order - layout.starts[layout.bag]) // sides[layout.bag]  # of each place, once they are sorted by y
    x, y = layout.coords.nan_to_num().unbind(dim=1)
    for key in (x, y, layout.bag):
        order = order[key[order].argsort(stable=True)]
    by_x = x[order].argsort(stable=True)
    bag_and_row = layout.bag * sides.max() + row
    return order[by_x[bag_and_row[by_x].argsort(stable=True)]]
