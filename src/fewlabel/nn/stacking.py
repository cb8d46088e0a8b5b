"""Training the networks of several folds as one, by mapping a single fold's module over stacked weights.

The folds' losses are added up and Adam treats each weight alone, so no fold learns from another. Each draws the random
numbers that it would draw alone, and so gets the weights that it would get alone, but for rounding.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from fewlabel.core.hashing import derive_seed
from fewlabel.nn.module import Trainable
from fewlabel.nn.streams import OwnStreams
from fewlabel.nn.training import Training
from fewlabel.parts.context import FitContext

STACKABLE_SETTINGS = {"max_epochs", "accelerator"}  # of the Trainer. Others, such as clipping, may couple the folds.


class Padding(Protocol):
    """Gives the batches of several folds one shape, without changing any fold's loss."""

    def padded(self, batches: Sequence[Any]) -> tuple[tuple[Tensor, ...], list[int]]:
        """Return the folds' batches as tensors that start with the fold, and how many rows of the first are real."""

    def batch(self, *tensors: Tensor) -> Any:
        """Make one fold's batch from its slices of the tensors that `padded` returned."""


@dataclass(frozen=True, kw_only=True)
class StackableTraining(Training):
    """A training that can also run together with those of other folds."""

    padding: Padding
    shape: tuple[object, ...]  # equal for folds that have the same layers, and as many steps an epoch


def allows_stacking(settings: Mapping[str, Any] | None) -> bool:
    """Tell whether these trainer settings are known to keep the folds of a stack independent."""
    return {name for name, value in (settings or {}).items() if value is not None} <= STACKABLE_SETTINGS


def run_together(trainings: Sequence[StackableTraining], context: FitContext) -> None:
    """Run every training: those of one shape as a stack, and one whose shape no other has by itself."""
    by_shape = defaultdict(list)
    for training in trainings:
        by_shape[training.shape].append(training)
    for alike in by_shape.values():
        if len(alike) == 1:
            alike[0].run(context)
        else:
            _run_stack(alike, context)


def _run_stack(trainings: list[StackableTraining], context: FitContext) -> None:
    first = trainings[0]
    stack = _Stack([training.module for training in trainings], first.padding)
    Training(stack, partial(_StackedBatches, trainings, stack), first.settings, first.seed).run(context)
    stack.copy_to_modules()
    for training in trainings:
        training.curves.update(training.module.history)


class _Loss(nn.Module):
    """A module's loss as a `forward`, which is all that `functional_call` can call."""

    def __init__(self, module: Trainable, padding: Padding) -> None:
        super().__init__()
        self.module, self.padding = module, padding

    def forward(self, *tensors: Tensor) -> dict[str, Tensor]:
        return self.module.loss_terms(self.padding.batch(*tensors))


class _Stack(Trainable):
    """The weights of several modules of one shape, each stacked along a first axis that is the fold."""

    def __init__(self, modules: list[Trainable], padding: Padding) -> None:
        super().__init__(modules[0].learning_rate, modules[0].weight_decay)
        self.losses = [_Loss(module, padding) for module in modules]  # in a list, so they are not trained themselves
        weights, statistics = stack_module_state(self.losses)  # type: ignore[arg-type]
        self.names = [*weights, *statistics]
        # A matrix is kept as its gradient comes, transposed, which saves copying that in each step.
        self.weights = nn.ParameterList(_transposed(value.detach()).contiguous() for value in weights.values())
        for number, value in enumerate(statistics.values()):
            self.register_buffer(f"statistic{number}", value)

    def state(self) -> dict[str, Tensor]:
        return dict(zip(self.names, [*map(_transposed, self.weights), *self.buffers()], strict=True))

    def loss_terms(self, batch: tuple[tuple[Tensor, ...], list[int], list[torch.Generator]]) -> dict[str, Tensor]:
        tensors, n_rows, generators = batch

        def of_one_fold(state: dict[str, Tensor], own: tuple[Tensor, ...]) -> dict[str, Tensor]:
            with OwnStreams(generators, n_rows):
                return functional_call(self.losses[0], state, own, tie_weights=False)

        return vmap(of_one_fold)(self.state(), tensors)

    def copy_to_modules(self) -> None:
        state = self.state()
        for number, loss in enumerate(self.losses):
            loss.load_state_dict({name: state[name][number] for name in loss.state_dict()})
            loss.module.history = {name: [epoch[number] for epoch in curve] for name, curve in self.history.items()}


def _transposed(stacked: Tensor) -> Tensor:
    return stacked.mT if stacked.ndim == 3 else stacked


class _StackedBatches:
    """Each fold's batches as it would draw them alone, padded to one shape, with its generator for noise."""

    def __init__(self, trainings: list[StackableTraining], stack: _Stack, device: torch.device) -> None:
        self.stack = stack
        self.padding = trainings[0].padding
        self.seeds = [training.seed for training in trainings]
        self.each = [training.make_batches(device) for training in trainings]

    def __len__(self) -> int:
        return len(self.each[0])

    def epoch(self, rng: np.random.Generator) -> Iterator[Any]:
        seeds = [derive_seed(seed, self.stack.current_epoch) for seed in self.seeds]
        generators = [torch.Generator(self.stack.device).manual_seed(seed) for seed in seeds]
        epochs = [batches.epoch(np.random.default_rng(seed)) for batches, seed in zip(self.each, seeds, strict=True)]
        for batches in zip(*epochs, strict=True):
            yield *self.padding.padded(batches), generators
