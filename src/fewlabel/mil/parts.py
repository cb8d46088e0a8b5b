"""What aggregators and objectives are given, and what they give back.

An aggregator is a module that is built from a `Blueprint` and its settings. Its `forward(z, layout)` returns a
`BagOutput`, or a tuple in that order. It may have:

- `loss(z, layout, output, y)`, a loss of its own on the labelled bags, or None;
- `chosen`, a dict of the settings that it filled in itself, which a fitted learner keeps;
- `stackable = True`, if it runs under `torch.vmap` and draws no random numbers, so that folds can train as one;
- `uses_coords = True`, so that a model that always had `layout.coords` in training refuses bags without them.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal

from fewlabel.core.hashing import derive_seed
from fewlabel.data.examples import Bags
from fewlabel.mil.module import Recipe
from fewlabel.mil.networks import Architecture, instance_kind
from fewlabel.mil.packing import Batch
from fewlabel.nn.module import Trainable
from fewlabel.nn.training import Batches
from fewlabel.outcomes.base import Outcome

History = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Blueprint:
    """The first argument of every aggregator and objective."""

    width: int  # of an instance's vector, as the part receives it
    outcome: Outcome
    architecture: Architecture
    recipe: Recipe

    @property
    def n_classes(self) -> int:
        """How many classes there are, for a part that classifies. Any other asks for `outcome.n_outputs`."""
        return self.outcome.n_outputs

    @property
    def kind(self) -> str:
        """The kind of the instances: "features", "grey" or "colour"."""
        return instance_kind(self.architecture.shape)


class BagOutput(NamedTuple):
    """What an aggregator returns for B bags that hold N instances in all."""

    logits: Tensor  # (B, outputs), from which the outcome makes predictions
    attention: Tensor  # (N,), summing to 1 in each bag
    instance_logits: Tensor | None = None  # (N, classes), where an instance has a class of its own
    inner: Any = None  # what the aggregator's own loss needs
    streams: Sequence[Tensor] = ()  # if given, the label's loss is the mean of these logits' losses


class Codes(NamedTuple):
    """The instances' vectors as the code layer gives them to the aggregator."""

    z: Tensor  # (N, width), which the aggregator pools
    q: Normal | None = None  # the distribution that z was drawn from, if it was drawn


@dataclass(frozen=True)
class Step:
    """The forward pass of one training step, which all objectives share.

    It covers the labelled bags' instances, followed by the unlabelled ones if an objective `encodes_unlabelled`.
    """

    batch: Batch
    x: Tensor  # (N, *instance_shape), scaled and augmented
    codes: Codes
    output: BagOutput | None  # for the labelled bags; None without an aggregator


class Stage(Trainable):
    """Label-free pretraining of some of the network's layers, before the main training.

    Its result is identified by `data_digest`, of all that it learns from, by its first weights, and by its objective's
    settings other than `unused_settings`.
    """

    unused_settings: tuple[str, ...] = ()

    def __init__(self, learning_rate: float, weight_decay: float, data_digest: str) -> None:
        super().__init__(learning_rate, weight_decay)
        self.data_digest = data_digest

    def batches(self, device: torch.device) -> Batches:
        """Return the batches that this stage trains on."""
        raise NotImplementedError


@dataclass(frozen=True)
class Preparation:
    """What an objective may use before the network trains on the bags."""

    bags: Bags
    y: np.ndarray  # the given labels: those that another method inferred are hidden
    seed: int
    run: Callable[[Stage], None]  # trains a stage, or loads what the same stage learnt for another budget

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a generator that depends only on the fit's seed and on this name."""
        return np.random.default_rng(derive_seed(purpose, self.seed))


class Objective(nn.Module):
    """A term of the loss. One that takes the setting `unlabelled_batch_size` gets that many unlabelled bags a step.

    `network` is the `ComposedModule` that is being trained.
    """

    encodes_unlabelled = False
    uses_labels = True
    needs_classes = False
    stackable = False  # it runs under `torch.vmap`, uses no hook, and leaves out the bags that pad a batch
    covers_all_bags = False  # an epoch then passes over every unlabelled bag, with one labelled bag a step

    @classmethod
    def uses_unlabelled(cls) -> bool:
        """Tell whether it sees unlabelled bags: in each step, or as it prepares. Its method then has a twin."""
        return "unlabelled_batch_size" in inspect.signature(cls).parameters or cls.prepare is not Objective.prepare

    def forward(self, step: Step, network: Any) -> dict[str, Tensor]:
        """Return the term as "loss", and under other names any figures for the training curves."""
        return {}

    def code_layer(self) -> nn.Module | None:
        """Make a layer to stand between the encoder and the aggregator. It has a `width`, and returns `Codes`."""
        return None

    def before_training(self, network: Any) -> None:
        """Called once the network has its first weights."""

    def prepare(self, network: Any, preparation: Preparation) -> None:
        """Called in each fit, in the objectives' order, once the network has seen the scale of its inputs."""

    def before_epoch(self, network: Any) -> None:
        """Called at the start of each epoch, when the network is on its device."""

    def after_step(self, network: Any) -> None:
        """Called after each update of the weights."""

    def after_training(self, network: Any) -> None:
        """Called once training has ended, before the weights are kept."""

    def found_signal(self, history: History) -> bool:
        """Tell whether the network learned enough from the labels for this objective to build on."""
        return True

    def notes(self, history: History, had_unlabelled: bool) -> list[str]:
        """Return sentences for the user about a finished training."""
        return []
