"""Training the networks of several folds as one, by mapping a single fold's module over stacked weights.

The folds' losses are added up and Adam treats each weight alone, so no fold learns from another. Each draws the random
numbers that it would draw alone, and so gets the weights that it would get alone, but for rounding.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from fewlabel.core.hashing import derive_seed
from fewlabel.nn.streams import OwnStreams
from fewlabel.nn.training import Batches, Trainable, seeded_for, train
from fewlabel.parts.context import FitContext

STACKABLE_SETTINGS = {"max_epochs", "accelerator"}  # of the Trainer. Others, such as clipping, may couple the folds.


class Padding(Protocol):
    def padded(self, batches: Sequence[Any]) -> tuple[tuple[Tensor, ...], list[int]]:
        """Return the folds' batches as tensors that start with the fold, and how many rows of the first are real."""

    def batch(self, *tensors: Tensor) -> Any:
        """Make one fold's batch of its part of those."""


@dataclass(frozen=True)
class Member:
    """One fold's training, as `train` takes it."""

    make_module: Callable[[], Trainable]
    make_batches: Callable[[torch.device], Batches]
    settings: Mapping[str, Any] | None
    seed: int
    context: FitContext
    padding: Padding
    shape: tuple[object, ...]  # equal for folds that have the same layers, and as many steps an epoch


def allows_stacking(settings: Mapping[str, Any] | None) -> bool:
    return {name for name, value in (settings or {}).items() if value is not None} <= STACKABLE_SETTINGS


def train_together(members: Sequence[Member]) -> dict[int, Trainable]:
    """Return the trained modules by the members' positions. One that is like no other is left out."""
    alike = defaultdict(list)
    for number, member in enumerate(members):
        alike[member.shape].append(number)
    trained: dict[int, Trainable] = {}
    for numbers in (numbers for numbers in alike.values() if len(numbers) > 1):
        trained |= zip(numbers, _train_stack([members[number] for number in numbers]), strict=True)
    return trained


def _train_stack(members: list[Member]) -> list[Trainable]:
    first, modules = members[0], []
    for member in members:
        with seeded_for(member.seed):
            modules.append(member.make_module())
    stack = _Stack(modules, first.padding)

    def make_batches(device: torch.device) -> _StackedBatches:
        return _StackedBatches([member.make_batches(device) for member in members], members, stack)

    train(lambda: stack, make_batches, first.settings, first.seed, first.context)
    stack.hand_back()
    return modules


class _Loss(nn.Module):
    def __init__(self, module: Trainable, padding: Padding) -> None:
        super().__init__()
        self.module, self.padding = module, padding

    def forward(self, *tensors: Tensor) -> dict[str, Tensor]:
        return self.module.loss_terms(self.padding.batch(*tensors))


class _Stack(Trainable):
    def __init__(self, modules: list[Trainable], padding: Padding) -> None:
        super().__init__(modules[0].learning_rate, modules[0].weight_decay)
        self.losses = [_Loss(module, padding) for module in modules]  # in a list, so they are not trained themselves
        weights, statistics = stack_module_state(self.losses)  # type: ignore[arg-type]
        self.names = [*weights, *statistics]
        # A matrix is kept as its gradient comes, transposed, which saves copying that in each step.
        self.weights = nn.ParameterList(_turned(value.detach()).contiguous() for value in weights.values())
        for number, value in enumerate(statistics.values()):
            self.register_buffer(f"statistic{number}", value)

    def state(self) -> dict[str, Tensor]:
        return dict(zip(self.names, [*map(_turned, self.weights), *self.buffers()], strict=True))

    def loss_terms(self, batch: tuple[tuple[Tensor, ...], list[int], list[torch.Generator]]) -> dict[str, Tensor]:
        tensors, n_rows, generators = batch

        def of_one_fold(state: dict[str, Tensor], own: tuple[Tensor, ...]) -> dict[str, Tensor]:
            with OwnStreams(generators, n_rows):
                return functional_call(self.losses[0], state, own, tie_weights=False)

        return vmap(of_one_fold)(self.state(), tensors)

    def hand_back(self) -> None:
        state = self.state()
        for number, loss in enumerate(self.losses):
            loss.load_state_dict({name: state[name][number] for name in loss.state_dict()})
            loss.module.history = {name: [epoch[number] for epoch in curve] for name, curve in self.history.items()}


def _turned(stacked: Tensor) -> Tensor:
    return stacked.mT if stacked.ndim == 3 else stacked


class _StackedBatches:
    def __init__(self, each: list[Batches], members: list[Member], stack: _Stack) -> None:
        self.each, self.members, self.stack = each, members, stack

    def __len__(self) -> int:
        return len(self.each[0])

    def epoch(self, rng: np.random.Generator) -> Iterator[Any]:
        seeds = [derive_seed(member.seed, self.stack.current_epoch) for member in self.members]
        generators = [torch.Generator(self.stack.device).manual_seed(seed) for seed in seeds]
        epochs = [batches.epoch(np.random.default_rng(seed)) for batches, seed in zip(self.each, seeds, strict=True)]
        for batches in zip(*epochs, strict=True):
            yield *self.members[0].padding.padded(batches), generators
