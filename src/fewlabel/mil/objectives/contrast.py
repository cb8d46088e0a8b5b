"""Learning what the instances are from all the bags, before any label is used."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.checks import check_number
from fewlabel.mil.instances import Instances, nearest, sample_instances
from fewlabel.mil.networks import instances_a_chunk, learning_norms
from fewlabel.mil.parts import Blueprint, Objective, Preparation, Stage
from fewlabel.nn.schedules import WarmCosine

WARM_UP = 0.3  # the share of the stage over which the rate rises. After it, neighbours serve as second views.
REFRESHES = 10  # of the neighbours


class Contrast(Objective):
    """A label-free stage in which the encoder learns to give two views of an instance one code (InfoNCE).

    After a while the second view is of a near instance from another bag, which draws each kind of instance together.

    Parameters
    ----------
    contrast_steps : int
        Steps in each of the trainer's epochs.
    contrast_rate, temperature : float
    pairs : int
        Pairs of views a step.
    neighbours : int
        Among which the second view is drawn.
    code_width : int
    most_instances : int
        Of more, a sample is taken.
    """

    uses_labels = False

    def __init__(
        self,
        blueprint: Blueprint,
        contrast_steps: int = 20,
        contrast_rate: float = 1e-2,
        temperature: float = 0.5,
        pairs: int = 128,
        neighbours: int = 8,
        code_width: int = 32,
        most_instances: int = 8000,
    ) -> None:
        super().__init__()
        counts = {"contrast_steps": contrast_steps, "pairs": pairs, "neighbours": neighbours, "code_width": code_width}
        for name, count in (counts | {"most_instances": most_instances}).items():
            check_number(f"method.{name}", count, 1, whole=True)
        check_number("method.contrast_rate", contrast_rate, 1e-12)
        check_number("method.temperature", temperature, 1e-3)
        self.steps, self.rate, self.temperature, self.pairs = contrast_steps, contrast_rate, temperature, pairs
        self.neighbours, self.most_instances = neighbours, most_instances
        self.projection = nn.Linear(blueprint.width, code_width)

    def prepare(self, network: Any, preparation: Preparation) -> None:
        """Pretrain the encoder on a sample of the instances, and then freeze the projection."""
        instances = sample_instances(preparation.bags, self.most_instances, preparation.rng("contrast"))
        with learning_norms(network.encoder):
            preparation.run(ContrastStage(network, self, instances))
        self.projection.requires_grad_(False)


@torch.no_grad()
def unit_codes(network: Any, projection: nn.Module, stored: Tensor) -> Tensor:
    """Return the instances' codes, without augmentation, as unit vectors."""
    was_training = network.encoder.training
    network.encoder.eval()
    rows = instances_a_chunk(stored.shape[1:])
    chunks = [_project(network, projection, network.inputs(chunk, 0)) for chunk in stored.split(rows)]
    network.encoder.train(was_training)
    return torch.cat(chunks)


def _project(network: Any, projection: nn.Module, x: Tensor) -> Tensor:
    return F.normalize(projection(network.encoder(network.inputs.for_encoder(x))).to(x.dtype), dim=1)


class ContrastStage(Stage):
    """The contrastive pretraining of the encoder. It holds its instances, and so is its own source of batches."""

    stored: Tensor
    bag: Tensor
    partners: Tensor  # (N, k): whose views serve as each instance's second one

    def __init__(self, network: Any, objective: Contrast, instances: Instances) -> None:
        super().__init__(objective.rate, weight_decay=0.01, data_digest=instances.digest())
        self.make_optimizer, self.make_scheduler = torch.optim.AdamW, partial(WarmCosine, warm_up=WARM_UP)
        self.inputs, self.encoder, self.projection = network.inputs, network.encoder, objective.projection
        self.steps, self.temperature, self.pairs = objective.steps, objective.temperature, objective.pairs
        self.register_buffer("stored", instances.stored, persistent=False)
        self.register_buffer("bag", instances.bag, persistent=False)
        k = min(objective.neighbours, len(instances))
        self.register_buffer("partners", torch.arange(len(instances))[:, None].repeat(1, k))

    def batches(self, device: torch.device) -> Self:
        """Return itself, since the instances move to the device with it."""
        return self

    def __len__(self) -> int:
        return self.steps

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield for each step the instances to use, and which of its partners gives each its second view."""
        n, k = self.partners.shape
        size = min(self.pairs, n)
        draws = [(rng.choice(n, size, replace=False), rng.integers(k, size=size)) for _ in range(self.steps)]
        return ((anchors, choices) for anchors, choices in torch.from_numpy(np.array(draws)).to(self.device))

    def on_train_epoch_start(self) -> None:
        """After the warm-up, look again now and then for each instance's nearest neighbours in other bags."""
        first = math.ceil(WARM_UP * self.n_epochs)
        since = self.current_epoch - first
        every = math.ceil((self.n_epochs - first) / REFRESHES)
        if since >= 0 and since % every == 0:
            codes = unit_codes(self, self.projection, self.stored)
            self.partners.copy_(nearest(codes, codes, self.partners.shape[1], (self.bag, self.bag)))

    def loss_terms(self, batch: tuple[Tensor, Tensor]) -> dict[str, Tensor]:
        """Return InfoNCE: the cross-entropy of picking each view's partner among all the views of the step."""
        anchors, choices = batch
        views = self.inputs(self.stored[torch.cat([anchors, self.partners[anchors, choices]])])
        codes = _project(self, self.projection, views)
        with torch.autocast(codes.device.type, enabled=False):
            logits = (codes @ codes.T / self.temperature).fill_diagonal_(-torch.inf)
            return {"loss": F.cross_entropy(logits, torch.arange(len(codes), device=codes.device).roll(len(anchors)))}
