"""What the multiple-instance methods share: settings, the training call and chunked prediction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import clone
from torch import Tensor

from fewlabel.core.checks import check_choice, check_number
from fewlabel.data.examples import Bags
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.base import Prediction
from fewlabel.methods.part import Part
from fewlabel.mil.batches import BagBatches, BagReader
from fewlabel.mil.inputs import Inputs
from fewlabel.mil.networks import ENCODERS, Architecture, architecture, he_initialise
from fewlabel.mil.packing import Layout
from fewlabel.nn.devices import full_precision, inference_device
from fewlabel.nn.training import Trainable, make_trainer, restore, train, weights_of

CHUNK_VALUES = 2**19  # input values that go through an encoder at once when predicting


@dataclass(frozen=True)
class Recipe:
    """The defaults for one kind of instance, the same for every method."""

    augmentation: str
    likelihood: str
    learning_rate: float
    weight_decay: float
    max_instances: int
    instance_drop: float = 0.0


RECIPES = {
    "grey": Recipe("affine", "bernoulli", 1e-3, 1e-4, 256),
    "colour": Recipe("tissue", "logistic", 5e-4, 5e-4, 32),
    "features": Recipe("noise", "gaussian", 3e-4, 5e-3, 512, instance_drop=0.1),
}


def instance_kind(shape: tuple[int, ...]) -> str:
    return "features" if len(shape) == 1 else "grey" if shape[0] == 1 else "colour"


class BagModule(Trainable):
    """A network in two stages, so that a huge bag can be embedded in chunks and pooled once."""

    def __init__(self, architecture: Architecture, recipe: Recipe, augment: float) -> None:
        super().__init__(recipe.learning_rate, recipe.weight_decay)
        self.inputs = Inputs(architecture.shape, recipe.augmentation, augment)
        self.encoder = architecture.encoder()

    def encode(self, x: Tensor) -> Tensor:
        """Map prepared instances to (N, width), in full precision whatever the encoder ran in."""
        return self.encoder(self.inputs.for_encoder(x)).to(x.dtype)

    def embed(self, stored: Tensor) -> Tensor:
        """Map stored instances to what `classify` pools. Deterministic outside training."""
        return self.encode(self.inputs(stored))

    def classify(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Return the bags' logits (B, classes) and the instances' weights (N,)."""
        raise NotImplementedError

    def forward(self, stored: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        return self.classify(self.embed(stored), layout)


@dataclass(eq=False, repr=False, kw_only=True)
class BagLearner(Part, ABC):
    """A scikit-learn-style estimator on bags. Settings that are None follow the instances' shape."""

    encoder: str | None = None
    dropout: float | None = None
    augment: float = 1.0
    learning_rate: float | None = None
    weight_decay: float | None = None
    max_instances: int | None = None
    batch_size: int | None = None
    trainer: dict[str, Any] | None = None
    random_state: int = 0

    @abstractmethod
    def module(self, architecture: Architecture, recipe: Recipe) -> BagModule: ...

    def unlabelled_per_step(self) -> int:
        return 0

    def check(self) -> None:
        check_choice("method.encoder", self.encoder, (None, *ENCODERS))
        check_number("method.dropout", self.dropout, 0, 0.99, optional=True)
        check_number("method.augment", self.augment, 0, 3)
        check_number("method.learning_rate", self.learning_rate, 1e-12, optional=True)
        check_number("method.weight_decay", self.weight_decay, optional=True)
        check_number("method.max_instances", self.max_instances, 1, whole=True, optional=True)
        check_number("method.batch_size", self.batch_size, 1, whole=True, optional=True)
        make_trainer(self.trainer)

    def network_accelerator(self) -> str:
        return (self.trainer or {}).get("accelerator") or "auto"

    def check_shape(self, shape: tuple[int, ...], n_classes: int) -> None:
        """Raise an InputError if the settings do not suit such instances."""
        trial = clone(self)
        trial.instance_shape_, trial.n_classes_ = tuple(shape), n_classes
        with torch.random.fork_rng([]):
            trial._untrained()

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        """Fit on bags, of which `inferred` marks those whose label came from another method."""
        self.check()
        self.instance_shape_, self.n_classes_ = tuple(bags.instance_shape), int(y.max()) + 1
        recipe = self._recipe()
        marks = np.zeros(len(y), dtype=bool) if inferred is None else inferred
        # Few labels need every step that they can get. With more, larger steps are faster and learn as well.
        batch_size = self.batch_size or int(np.clip(np.count_nonzero((y != UNLABELED) & ~marks) // 12, 8, 32))

        def make_module() -> BagModule:
            module = self._untrained()
            module.inputs.calibrate(bags)
            return module

        def make_batches(device: torch.device) -> BagBatches:
            reader = BagReader(bags, device, recipe.max_instances, recipe.instance_drop if self.augment else 0.0)
            return BagBatches(reader, y.astype(np.int64), marks, batch_size, self.unlabelled_per_step())

        module = train(make_module, make_batches, self.trainer, self.random_state, self.context, mixed=bags.are_images)
        self.weights_, self.history_ = weights_of(module), module.history
        return self

    def network(self) -> Any:
        """Return the trained module, ready to predict."""
        return restore(self._untrained, self.weights_, inference_device(self.trainer))

    def infer(self, bags: Bags) -> Prediction:
        module, probabilities, attention = self.network(), [], []
        with torch.inference_mode():
            for z, layout in embedded(module, bags):
                logits, weights = module.classify(z, layout)
                probabilities.append(logits.double().softmax(dim=1).cpu().numpy())
                attention += np.split(weights.cpu().numpy(), layout.sizes.cumsum(0).tolist()[:-1])
        return Prediction(np.concatenate(probabilities), attention)

    def _recipe(self) -> Recipe:
        given = {name: getattr(self, name) for name in ("learning_rate", "weight_decay", "max_instances")}
        usual = RECIPES[instance_kind(self.instance_shape_)]
        return replace(usual, **{name: value for name, value in given.items() if value is not None})

    def _untrained(self) -> BagModule:
        module = self.module(architecture(self.encoder, self.instance_shape_, self.dropout), self._recipe())
        module.apply(he_initialise)
        # He's scale suits layers that feed a ReLU. Outputs start small, so that attention and classes start even.
        for name, parameter in module.named_parameters():
            if name.endswith(("w.weight", "head.weight", "posterior.weight")):
                parameter.data *= 0.1
        return module.to(memory_format=torch.channels_last)


def embedded(module: BagModule, bags: Bags) -> Iterator[tuple[Tensor, Layout]]:
    """Embed every instance, several small bags or a chunk of a large one at a time."""
    chunk = max(1, CHUNK_VALUES // int(np.prod(bags.instance_shape)))
    for positions in bags.blocks(chunk):
        stored = torch.from_numpy(np.concatenate(list(bags.take(positions))))
        with full_precision():
            z = torch.cat([module.embed(part.to(module.device)) for part in stored.split(chunk)])
        yield z, Layout.of(torch.from_numpy(bags.sizes[positions]), module.device)
