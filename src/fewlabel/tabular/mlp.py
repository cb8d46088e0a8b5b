"""A multilayer perceptron as a LightningModule behind scikit-learn's interface."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from fewlabel.checks import check_number
from fewlabel.methods.continuous import ScoreLearner
from fewlabel.nn.devices import CPU, accelerator_of
from fewlabel.nn.module import Trainable
from fewlabel.nn.trainer import make_trainer
from fewlabel.nn.training import Training, restore, seeded_for, weights_of
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.continuous import Continuous
from fewlabel.outcomes.kinds import CONTINUOUS
from fewlabel.outcomes.numbers import Numbers
from fewlabel.parts.context import numbered_classes
from fewlabel.tabular.base import RowClassifier

MAX_STEPS_PER_EPOCH = 16  # larger tables get larger batches


@dataclass(eq=False, repr=False)
class MLP(RowClassifier):
    """Dense layers with ReLU and dropout, trained with Adam.

    Parameters
    ----------
    width, depth : int
        The size and the number of the hidden layers.
    dropout, learning_rate, weight_decay : float
    batch_size : int
        Rows a step, or more where an epoch would take over 16 steps.
    trainer : dict or None
        Arguments of Lightning's Trainer.
    random_state : int

    Attributes
    ----------
    classes_ : array
    weights_ : dict of arrays
    history_ : dict of lists
        The loss, a value an epoch.
    """

    width: int = 64
    depth: int = 2
    dropout: float = 0.1
    learning_rate: float = 3e-3
    weight_decay: float = 1e-3
    batch_size: int = 256
    trainer: dict[str, Any] | None = None
    random_state: int = 0

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used, also among the trainer's."""
        for name in ("width", "depth", "batch_size"):
            check_number(f"classifier.{name}", getattr(self, name), 1, whole=True)
        for name in ("dropout", "learning_rate", "weight_decay"):
            check_number(f"classifier.{name}", getattr(self, name), 0, 1)
        make_trainer(self.trainer)

    def network_accelerator(self) -> str:
        """Return the device that the trainer asks for."""
        return accelerator_of(self.trainer)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the network on these rows, all of which must be labelled, and keep its weights as arrays."""
        rows, codes = self._prepare(X, y)
        self.train_on(rows, codes, numbered_classes(len(self.classes_)))
        return self

    def train_on(self, rows: np.ndarray, targets: np.ndarray, outcome: Outcome) -> None:
        """Train by an outcome's loss, on its `network_targets`."""
        steps = min(-(-len(rows) // self.batch_size), MAX_STEPS_PER_EPOCH)
        make_batches, make_validation = partial(RowBatches.on, rows, targets, steps), None
        if self.context.held_out is not None:
            held_rows, held_y = self.context.held_out
            make_validation = partial(RowBatches.on, held_rows, outcome.network_targets(held_y), 1)
        with seeded_for(self.random_state):
            module = MLPModule(self, rows.shape[1], outcome)
        training = Training(module, make_batches, self.trainer, self.random_state, make_validation=make_validation)
        training.run(self.context)
        self.weights_, self.history_ = weights_of(module), training.curves

    def outputs(self, X: np.ndarray, outcome: Outcome) -> Tensor:
        """Return the last layer."""
        module = restore(lambda: MLPModule(self, X.shape[1], outcome), self.weights_, CPU).double()
        with torch.inference_mode():
            return module.layers(torch.tensor(X, dtype=torch.float64))

    def _probabilities(self, X: np.ndarray) -> np.ndarray:
        return self.outputs(X, numbered_classes(len(self.classes_))).softmax(dim=1).numpy()


class ScoreMLP(MLP, ScoreLearner):
    """The same network with one output, for a number or for survival."""

    outcomes = CONTINUOUS

    def fit(self, X: np.ndarray, y: np.ndarray, outcome: Continuous) -> Self:  # type: ignore[override]
        """Train on the labelled rows."""
        known = outcome.known(y)
        self.train_on(X[known], outcome.network_targets(y[known]), outcome)
        return self

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Return each row's score. Every continuous outcome has one output."""
        return self.outputs(X, Numbers())[:, 0].numpy()


class MLPModule(Trainable):
    """The network that an `MLP` trains."""

    def __init__(self, settings: MLP, n_features: int, outcome: Outcome) -> None:
        super().__init__(settings.learning_rate, settings.weight_decay)
        layers: list[nn.Module] = []
        for n_in, n_out in itertools.pairwise([n_features, *[settings.width] * settings.depth]):
            layers += [nn.Linear(n_in, n_out), nn.ReLU(), nn.Dropout(settings.dropout)]
        self.layers = nn.Sequential(*layers, nn.Linear(settings.width, outcome.n_outputs))
        self.outcome = outcome

    def loss_terms(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        """Return the mean loss of a batch of rows and their targets."""
        return {"loss": self.outcome.network_loss(self.layers(batch[0]), batch[1]).mean()}

    def validation_step(self, batch: tuple[Tensor, Tensor]) -> None:
        """Log the loss of held-out rows."""
        self.log_validation(self.outcome, self.layers(batch[0]), batch[1])


@dataclass
class RowBatches:
    """Rows and their targets on the training device, which each epoch splits into `steps` batches."""

    X: Tensor
    y: Tensor
    steps: int

    @classmethod
    def on(cls, rows: np.ndarray, targets: np.ndarray, steps: int, device: torch.device) -> Self:
        """Copy rows and their targets to a device."""
        return cls(torch.tensor(rows, dtype=torch.float32).to(device), torch.tensor(targets).to(device), steps)

    def __len__(self) -> int:
        return self.steps

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield every row once, in shuffled batches of about equal size."""
        for rows in torch.from_numpy(rng.permutation(len(self.y))).to(self.y.device).tensor_split(self.steps):
            yield self.X[rows], self.y[rows]
