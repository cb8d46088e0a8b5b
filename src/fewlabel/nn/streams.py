"""Random numbers under `vmap` over folds. By itself it would draw all the folds' numbers from one stream."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

# The increment and the two multipliers of SplitMix64 (Steele, Lea and Flood, 2014), as signed integers.
GOLDEN, FIRST_MIX, SECOND_MIX = (-0x61C8864680B583EB, -0x40A7B892E31B1A47, -0x6B2FB644ECCEEE15)
VALUES_A_DRAW = 2**32  # that one row may take in one draw
KEPT_BITS = 23


class OwnStreams(TorchFunctionMode, ABC):
    """Gives each fold its own noise, augmentation and dropout, a row for each instance. `vmap` refuses any other draw.

    What a fold draws depends neither on the other folds nor on the rows that pad its batch.
    """

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.randn_like:
            return _for_all_folds(self.normal, args[0])
        if func is Tensor.uniform_ and args[1:] == (-1, 1):
            return _for_all_folds(self.uniform, args[0])
        if func is F.dropout and kwargs["training"]:
            kept = 1 - kwargs["p"]
            return args[0] * _for_all_folds(lambda like: self.bernoulli(like, kept).div_(kept), args[0])
        if func is Tensor.contiguous:  # `vmap` knows no other order in memory than the usual one
            return args[0]
        return func(*args, **kwargs or {})

    @abstractmethod
    def normal(self, like: Tensor) -> Tensor:
        """Return standard normal values for every fold, where `like` is one fold's tensor."""

    @abstractmethod
    def uniform(self, like: Tensor) -> Tensor:
        """Do the same with values from -1 to 1."""

    @abstractmethod
    def bernoulli(self, like: Tensor, chance: float) -> Tensor:
        """Do the same with 1 by this chance, and otherwise 0."""


class GeneratorStreams(OwnStreams):
    """For a CPU: each fold draws in turn from its generator, and so gets just what it would get alone.

    `rows` is (folds, rows): the place of each padded row among its fold's `n_rows` real ones.
    """

    def __init__(self, generators: list[torch.Generator], rows: Tensor, n_rows: list[int]) -> None:
        super().__init__()
        self.generators, self.rows, self.n_rows = generators, rows, n_rows

    def normal(self, like: Tensor) -> Tensor:
        """Draw as `torch.randn_like` does."""
        return self._drawn(like, Tensor.normal_)

    def uniform(self, like: Tensor) -> Tensor:
        """Draw as `Tensor.uniform_` does."""
        return self._drawn(like, Tensor.uniform_, -1, 1)

    def bernoulli(self, like: Tensor, chance: float) -> Tensor:
        """Draw as dropout does."""
        return self._drawn(like, Tensor.bernoulli_, chance)

    def _drawn(self, like: Tensor, fill: Callable[..., Tensor], *settings: float) -> Tensor:
        values = torch.empty(sum(self.n_rows), *like.shape[1:], dtype=like.dtype, device=like.device)
        for own, generator in zip(values.split(self.n_rows), self.generators, strict=True):
            fill(own, *settings, generator=generator)
        return values[self.rows + torch.tensor(np.cumsum(self.n_rows) - self.n_rows)[:, None]]


class HashedStreams(OwnStreams):
    """For a GPU: a value is a hash of its fold's key and its own place, so all folds draw in the same few operations.

    `keys` is (folds,), and is new in each step. `rows` is as in `GeneratorStreams`.
    """

    def __init__(self, keys: Tensor, rows: Tensor) -> None:
        super().__init__()
        self.row_keys = _mixed(torch.add(keys[:, None], rows, alpha=GOLDEN))
        self.n_draws = 0

    def normal(self, like: Tensor) -> Tensor:
        """Draw by the inverse of the normal distribution function."""
        return self._uniform(like).erfinv_().mul_(math.sqrt(2)).to(like.dtype)

    def uniform(self, like: Tensor) -> Tensor:
        """Draw from the hash's highest bits."""
        return self._uniform(like).to(like.dtype)

    def bernoulli(self, like: Tensor, chance: float) -> Tensor:
        """Draw by whether the hash lies in that share of its range."""
        return (self._hashed(like) <= min(round((2 * chance - 1) * 2**63), 2**63 - 1)).to(like.dtype)

    def _uniform(self, like: Tensor) -> Tensor:
        """Each value is the middle of its step, so none is -1 or 1."""
        return ((self._hashed(like) >> (63 - KEPT_BITS)) | 1) / 2**KEPT_BITS

    def _hashed(self, like: Tensor) -> Tensor:
        first = self.n_draws * VALUES_A_DRAW
        self.n_draws += 1
        places = torch.arange(first, first + math.prod(like.shape[1:]), device=like.device)
        return _mixed(torch.add(self.row_keys[:, :, None], places, alpha=GOLDEN)).view(-1, *like.shape)


def _mixed(z: Tensor) -> Tensor:
    """Scramble 64-bit integers in place, so that their highest bits depend on all the others."""
    z.bitwise_xor_(z >> 30).mul_(FIRST_MIX)
    return z.bitwise_xor_(z >> 27).mul_(SECOND_MIX)


def _for_all_folds(draw: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
    return _ForAllFolds.apply(draw, like.detach())


class _ForAllFolds(torch.autograd.Function):
    """Steps out of `vmap` to draw a tensor whose first axis is the fold. `like` must be a tensor that is mapped."""

    @staticmethod
    def forward(draw: Callable[[Tensor], Tensor], like: Tensor) -> Tensor:
        raise RuntimeError("There are no folds outside vmap.")

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None: ...

    @staticmethod
    def vmap(info: Any, in_dims: Any, draw: Callable[[Tensor], Tensor], like: Tensor) -> tuple[Tensor, int]:
        return draw(like.select(in_dims[1], 0)), 0
