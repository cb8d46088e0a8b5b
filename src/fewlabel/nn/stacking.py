"""Training the networks of several folds as one, by mapping a single fold's module over stacked weights.

The folds' losses are added up and Adam treats each weight alone, so no fold learns from another. Each draws the random
numbers that it would draw alone, and so gets the weights that it would get alone, but for rounding. On a GPU that holds
because a fold that is alone there trains as a stack of one.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from fewlabel.core.hashing import derive_seed
from fewlabel.nn.devices import training_device
from fewlabel.nn.module import Trainable
from fewlabel.nn.streams import GeneratorStreams, HashedStreams
from fewlabel.nn.training import Training
from fewlabel.parts.context import FitContext

# Of the Trainer. Others may couple the folds, as clipping does, and as the loss scaling of 16-mixed does.
STACKABLE_SETTINGS = {"max_epochs", "accelerator"}
STACKABLE_PRECISIONS = ("32", "32-true", "64", "64-true", "bf16", "bf16-mixed")


class StackedStep(NamedTuple):
    """One step's batches of several folds, with one shape. Each tensor's first axis is the fold."""

    tensors: tuple[Tensor, ...]
    rows: Tensor  # (folds, rows): each padded row's place among its fold's real ones
    n_rows: list[int]  # the real ones
    keys: Tensor  # (folds,): a random integer of each fold's own


class StackedBatches(Protocol):
    """Gives the batches of several folds one shape, without changing any fold's loss."""

    def __len__(self) -> int: ...

    def epoch(self, seeds: Sequence[int]) -> Iterator[StackedStep]:
        """Yield one epoch's steps, in which each fold has the batches that its seed would give it alone."""

    def batch(self, *tensors: Tensor) -> Any:
        """Make one fold's batch from its slices of a step's tensors."""


@dataclass(frozen=True, kw_only=True)
class StackableTraining(Training):
    """A training that may also run together with those of other folds."""

    stack_batches: Callable[[Sequence[Any], torch.device], StackedBatches]  # is given all their trainings
    shape: tuple[object, ...]  # equal for folds that have the same layers, and as many steps an epoch


def allows_stacking(settings: Mapping[str, Any] | None) -> bool:
    """Tell whether these trainer settings are known to keep the folds of a stack independent."""
    given = {name: value for name, value in (settings or {}).items() if value is not None}
    return str(given.pop("precision", 32)) in STACKABLE_PRECISIONS and given.keys() <= STACKABLE_SETTINGS


def is_stackable(part: type) -> bool:
    """Tell whether a class says that it is `stackable`. A subclass may compute otherwise, so it must say so itself."""
    return bool(vars(part).get("stackable"))


def hashes_noise(device: torch.device) -> bool:
    """Tell whether a stack on this device draws by `HashedStreams`, since each operation costs it a launch."""
    return device.type == "cuda"


def run_together(trainings: Sequence[StackableTraining], context: FitContext) -> None:
    """Run every training: those of one shape as a stack, and one whose shape no other has by itself."""
    by_shape = defaultdict(list)
    for training in trainings:
        by_shape[training.shape].append(training)
    for alike in by_shape.values():
        if len(alike) == 1 and not hashes_noise(training_device(alike[0].settings, context.gpu)):
            alike[0].run(context)
        else:
            _run_stack(alike, context)


def _run_stack(trainings: list[StackableTraining], context: FitContext) -> None:
    first = trainings[0]
    stack = _Stack(trainings)
    Training(stack, stack.on, first.settings, first.seed, first.mixed).run(context)
    stack.copy_to_trainings()


class _Loss(nn.Module):
    """A module's loss as a `forward`, which is all that `functional_call` can call."""

    def __init__(self, module: Trainable) -> None:
        super().__init__()
        self.module = module

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.module.loss_terms(batch)


class _Stack(Trainable):
    """The weights of several modules of one shape, each stacked along a first axis that is the fold.

    It is its own source of batches.
    """

    def __init__(self, trainings: list[StackableTraining]) -> None:
        first = trainings[0].module
        super().__init__(first.learning_rate, first.weight_decay)
        self.trainings = trainings
        self.mapped = [_Loss(copy.deepcopy(first))]  # in a list, so that it is not trained itself
        for layer in self.mapped[0].modules():
            layer.in_stack = True  # type: ignore[assignment]
        weights, statistics = stack_module_state([_Loss(training.module) for training in trainings])
        self.names = [*weights, *statistics]
        # A matrix is kept as its gradient comes, transposed, which saves copying that in each step.
        self.weights = nn.ParameterList(
            nn.Parameter(_transposed(value.detach()).contiguous(), value.requires_grad) for value in weights.values()
        )
        for number, value in enumerate(statistics.values()):
            self.register_buffer(f"statistic{number}", value)

    def on(self, device: torch.device) -> Self:
        self.batches = self.trainings[0].stack_batches(self.trainings, device)
        return self

    def __len__(self) -> int:
        return len(self.batches)

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[StackedStep, list[torch.Generator]]]:
        seeds = [derive_seed(training.seed, self.current_epoch) for training in self.trainings]
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        return ((step, generators) for step in self.batches.epoch(seeds))

    def on_fit_start(self) -> None:
        self.mapped[0].module.trainer = self.trainer  # for its `progress`

    def teardown(self, stage: str) -> None:
        del self.batches  # a Trainer's reference cycles would keep the data on the card

    def state(self) -> dict[str, Tensor]:
        return dict(zip(self.names, [*map(_transposed, self.weights), *self.buffers()], strict=True))

    def loss_terms(self, batch: tuple[StackedStep, list[torch.Generator]]) -> dict[str, Tensor]:
        (tensors, rows, n_rows, keys), generators = batch
        streams = HashedStreams(keys, rows) if hashes_noise(self.device) else GeneratorStreams(generators, rows, n_rows)

        def of_one_fold(state: dict[str, Tensor], own: tuple[Tensor, ...]) -> dict[str, Tensor]:
            with streams:
                return functional_call(self.mapped[0], state, (self.batches.batch(*own),), tie_weights=False)

        return vmap(of_one_fold)(self.state(), tensors)

    def copy_to_trainings(self) -> None:
        state = self.state()
        for number, training in enumerate(self.trainings):
            loss = _Loss(training.module.to(self.weights[0].dtype))
            loss.load_state_dict({name: state[name][number] for name in loss.state_dict()})
            loss.module.history = {name: [epoch[number] for epoch in curve] for name, curve in self.history.items()}
            training.curves.update(loss.module.history)


def _transposed(stacked: Tensor) -> Tensor:
    return stacked.mT if stacked.ndim == 3 else stacked
