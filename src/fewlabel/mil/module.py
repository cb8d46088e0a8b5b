"""What `BagLearner` trains: a network that embeds instances and then classifies bags."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from fewlabel.checks import check_choice, check_number
from fewlabel.mil.augment import AUGMENTATIONS
from fewlabel.mil.inputs import Inputs
from fewlabel.mil.likelihoods import LIKELIHOODS
from fewlabel.mil.networks import Architecture, instances_a_chunk
from fewlabel.mil.packing import Batch, Layout
from fewlabel.nn.module import Trainable
from fewlabel.outcomes.base import Outcome


@dataclass(frozen=True)
class Recipe:
    """The defaults for one kind of instance, the same for every method. conf/recipe/ holds and explains them."""

    augmentation: str
    likelihood: str
    learning_rate: float
    weight_decay: float
    max_instances: int
    instance_drop: float = 0.0
    alpha: float = 100.0
    max_deviations: float = 8.0

    def __post_init__(self) -> None:
        check_choice("A recipe's augmentation", self.augmentation, AUGMENTATIONS)
        check_choice("A recipe's likelihood", self.likelihood, LIKELIHOODS)
        for name in ("learning_rate", "alpha", "max_deviations"):
            check_number(f"A recipe's {name}", getattr(self, name), 1e-12)
        check_number("A recipe's weight_decay", self.weight_decay)
        check_number("A recipe's max_instances", self.max_instances, 1, whole=True)
        check_number("A recipe's instance_drop", self.instance_drop, 0, 1)


class BagModule(Trainable):
    """A network in two stages, so that a huge bag can be embedded in chunks and pooled once."""

    outcome: Outcome  # set by the learner

    def __init__(self, architecture: Architecture, recipe: Recipe, augment: float) -> None:
        super().__init__(recipe.learning_rate, recipe.weight_decay)
        self.inputs = Inputs(architecture.shape, recipe.augmentation, augment, recipe.max_deviations)
        self.encoder = architecture.encoder()
        self.encoder_rate_share = architecture.rate_share

    def before_training(self) -> None:
        """Called once the network has its first weights."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the encoder's weights apart, if they have a learning rate of their own."""
        (group,) = super().parameter_groups()
        if self.encoder_rate_share == 1:
            return [group]
        of_encoder = set(self.encoder.parameters())
        own = {"params": [one for one in group["params"] if one in of_encoder], "rate_share": self.encoder_rate_share}
        return [own, {"params": [one for one in group["params"] if one not in of_encoder]}]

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
        """Embed and classify bags in one go."""
        return self.classify(self.embed(stored), layout)

    def embed_in_chunks(self, stored: Tensor) -> Tensor:
        """Do as `embed`, for more instances than the encoder could take at once."""
        return torch.cat([self.embed(chunk) for chunk in stored.split(instances_a_chunk(stored.shape[1:]))])

    def validation_step(self, batch: Batch) -> None:
        """Log the loss of held-out bags, with all their instances."""
        outputs, _ = self.classify(self.embed_in_chunks(batch.labelled.x), batch.labelled.layout)
        self.log_validation(self.outcome, outputs.float(), batch.y)

    def redraw(self, stored: Tensor) -> Tensor | None:
        """Return the images as a decoder draws them, in [0, 1], or None if there is no decoder."""
        return None
