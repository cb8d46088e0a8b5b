"""A plain LightningModule as a method."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Prediction
from fewlabel.mil.batches import BagBatches, BagLabels, BagReader, WholeBags
from fewlabel.mil.packing import PackedBags
from fewlabel.nn.devices import accelerator_of, full_precision, inference_device
from fewlabel.nn.trainer import make_trainer
from fewlabel.nn.training import CHECKED_BAGS, Batches, Training, check_restored, restore, seeded_for, weights_of
from fewlabel.outcomes.continuous import Continuous
from fewlabel.outcomes.kinds import OUTCOMES, stored_outcome
from fewlabel.parts.base import Part
from fewlabel.parts.building import made


@dataclass(eq=False, repr=False)
class LightningLearner(Part):
    """Makes a module anew for each fit, trains it as it is written, and predicts by its `forward`.

    A batch is `(x, y)`. Rows, images and texts come as one tensor, and bags as a list with a tensor for each. Images
    are in [0, 1]. `forward(x)` returns the logits.

    Parameters
    ----------
    module : class or functools.partial
        Of a LightningModule. If it has arguments named `input_shape`, `n_features`, `n_classes`, `n_outputs`,
        `outcome` or `batch_size`, it is given them.
    batch_size : int
        Labelled examples a step.
    unlabelled_batch_size : int
        If not 0, a batch is `(x, y, unlabelled)`. The last has so many examples, and in the twin it is None.
    trainer : dict or None
        Arguments of Lightning's Trainer, and `keep_weights`.
    random_state : int

    Attributes
    ----------
    instance_shape_ : tuple
    has_bags_ : bool
        Whether any training example had several instances.
    stored_outcome_ : dict
    weights_ : dict of arrays
    history_ : dict of lists
        All that the module logged, a value an epoch.
    """

    outcomes = tuple(OUTCOMES)

    module: Any
    batch_size: int = 8
    unlabelled_batch_size: int = 0
    trainer: dict[str, Any] | None = None
    random_state: int = 0

    def check(self) -> None:
        """Check the settings, and that the module is one of the Lightning that fewlabel trains with."""
        cls = getattr(self.module, "func", self.module)
        if not (isinstance(cls, type) and issubclass(cls, pl.LightningModule)):
            raise InputError(
                "Each fold makes its own module, so give a subclass of pytorch_lightning.LightningModule, or a "
                f"functools.partial of one, and not {type(cls).__name__ if not isinstance(cls, type) else cls}."
            )
        if cls.forward is pl.LightningModule.forward:
            raise InputError(f"{cls.__name__} needs a forward(x) that returns the logits, by which it predicts.")
        check_number("method.batch_size", self.batch_size, 1, whole=True)
        check_number("method.unlabelled_batch_size", self.unlabelled_batch_size, whole=True)
        make_trainer(self.trainer)

    def uses_unlabelled(self) -> bool:
        """Tell whether the module asks for unlabelled examples."""
        return bool(self.unlabelled_batch_size)

    def network_accelerator(self) -> str:
        """Return the accelerator that `trainer` asks for."""
        return accelerator_of(self.trainer)

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        """Fit on bags, of which `inferred` marks those whose label came from another method."""
        self.check()
        outcome = self.context.outcome_of(y).fitted_to(y)
        self.instance_shape_, self.has_bags_ = tuple(bags.instance_shape), bool(bags.sizes.max() > 1)
        self.stored_outcome_ = {"outcome": outcome.kind, **outcome.stored()}
        known = outcome.known(y)
        inferred = np.zeros(len(y), dtype=bool) if inferred is None else inferred
        labels = BagLabels(outcome.network_targets(y), known & ~inferred, inferred)

        def make_batches(device: torch.device) -> Batches:
            reader = BagReader(bags, device, int(bags.sizes.max()))
            batches = BagBatches(reader, labels, self.batch_size, self.unlabelled_batch_size)
            return _PlainBatches(batches, self.has_bags_, self.uses_unlabelled())

        def make_validation(device: torch.device) -> Batches:
            held_bags, held_y = self.context.held_out or ()  # type: ignore[misc]
            return _PlainBatches(WholeBags(held_bags, outcome.network_targets(held_y), device), self.has_bags_)

        with seeded_for(self.random_state):
            module = self._untrained()
        training = Training(module, make_batches, self.trainer, self.random_state)
        if self.context.held_out is not None:
            training = replace(training, make_validation=make_validation)
        training.run(self.context)
        self.weights_, self.history_ = weights_of(module), training.curves
        check_restored(module, self.network(), partial(self._outputs, bags.take(np.flatnonzero(known)[:CHECKED_BAGS])))
        if isinstance(outcome, Continuous):
            scores = self._outputs(bags.take(np.flatnonzero(known)), self.network())[:, 0].numpy()
            self.stored_outcome_ = outcome.with_training_scores(y[known], scores).stored()
        return self

    def network(self) -> Any:
        """Return the trained module, ready to predict."""
        return restore(self._as_trained, self.weights_, inference_device(self.trainer, self.context.gpu))

    def infer(self, bags: Bags) -> Prediction:
        """Predict each example from the module's logits."""
        return Prediction(
            stored_outcome(dict(self.stored_outcome_)).from_network(self._outputs(bags, self.network())).numpy()
        )

    def _outputs(self, bags: Bags, module: pl.LightningModule) -> Tensor:
        if not self.has_bags_ and bags.sizes.max() > 1:
            raise InputError("This module was trained on single instances, and these bags hold several.")
        n_outputs, outputs = stored_outcome(dict(self.stored_outcome_)).n_outputs, []
        with torch.inference_mode(), full_precision():
            whole = WholeBags(bags, np.zeros(len(bags), dtype=int), module.device)
            for batch in _PlainBatches(whole, self.has_bags_, self.uses_unlabelled()).epoch():
                x, y, *_ = module.on_after_batch_transfer(module.on_before_batch_transfer(batch, 0), 0)
                logits = module(x)
                if not isinstance(logits, Tensor) or logits.numel() != len(y) * n_outputs:
                    found = (
                        f"shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
                    )
                    raise InputError(
                        f"{type(module).__name__}.forward must return logits of shape {(len(y), n_outputs)} for "
                        f"{len(y)} examples. It returned {found}."
                    )
                outputs.append(logits.reshape(len(y), n_outputs).double().cpu())
        return torch.cat(outputs)

    def _as_trained(self) -> pl.LightningModule:
        """Make the module with the layers that its hooks add before a training."""
        module = self._untrained()
        module.trainer = make_trainer(None)
        module.setup("fit")
        module.configure_model()
        return module

    def _untrained(self) -> pl.LightningModule:
        outcome, make = stored_outcome(dict(self.stored_outcome_)), made(partial(self.module))
        facts: dict[str, Any] = {
            "batch_size": self.batch_size,
            "input_shape": self.instance_shape_,
            "n_features": int(np.prod(self.instance_shape_)),
        }
        facts |= {"n_classes": outcome.n_outputs, "n_outputs": outcome.n_outputs, "outcome": outcome}
        wanted = [name for name in inspect.signature(make).parameters if make.keywords.get(name) is None]
        return make(**{name: value for name, value in facts.items() if name in wanted})


@dataclass
class _PlainBatches:
    """Batches of packed bags, as the tuples that a LightningModule expects."""

    packed: Any
    has_bags: bool
    with_unlabelled: bool = False

    def __len__(self) -> int:
        return len(self.packed)

    def epoch(self, rng: np.random.Generator | None = None) -> Iterator[tuple[Any, ...]]:
        for batch in self.packed.epoch(rng):
            unlabelled = [batch.unlabelled and self._plain(batch.unlabelled)] if self.with_unlabelled else []
            yield self._plain(batch.labelled), batch.y, *unlabelled

    def _plain(self, bags: PackedBags) -> Tensor | list[Tensor]:
        x = bags.x / 255 if bags.x.dtype == torch.uint8 else bags.x
        return list(x.split(bags.layout.sizes.tolist())) if self.has_bags else x
