"""Random numbers under `vmap` over folds. By itself it would draw all the folds' numbers from one stream."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode


class OwnStreams(TorchFunctionMode):
    """Draws each fold's noise and dropout from its own generator, for its own rows. `vmap` refuses any other draw."""

    def __init__(self, generators: list[torch.Generator], n_rows: list[int]) -> None:
        super().__init__()
        self.generators, self.n_rows = generators, n_rows

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.randn_like:
            return self._drawn(args[0], Tensor.normal_)
        if func is F.dropout and kwargs["training"]:
            kept = 1 - kwargs["p"]
            return args[0] * self._drawn(args[0], Tensor.bernoulli_, kept).div_(kept)
        return func(*args, **kwargs or {})

    def _drawn(self, like: Tensor, fill: Callable[..., Tensor], *settings: float) -> Tensor:
        def draw() -> Tensor:
            values = torch.zeros(len(self.n_rows), *like.shape, dtype=like.dtype, device=like.device)
            for rows, n_rows, generator in zip(values, self.n_rows, self.generators, strict=True):
                fill(rows[:n_rows], *settings, generator=generator)
            return values

        return _ForAllFolds.apply(draw, like.detach())


class _ForAllFolds(torch.autograd.Function):
    """Steps out of `vmap` to make a tensor whose first axis is the fold. `mapped` is any tensor that is mapped."""

    @staticmethod
    def forward(make: Callable[[], Tensor], mapped: Tensor) -> Tensor:
        raise RuntimeError("There are no folds outside vmap.")

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None: ...

    @staticmethod
    def vmap(info: Any, in_dims: Any, make: Callable[[], Tensor], mapped: Tensor) -> tuple[Tensor, int]:
        return make(), 0
