"""The network that joins an encoder, an aggregator and objectives."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from fewlabel.core.errors import InputError
from fewlabel.mil.module import BagModule
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.mil.parts import BagOutput, Blueprint, Codes, Objective, Step


class Unchanged(nn.Module):
    """The code layer where no objective brings one."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, h: Tensor) -> Codes:
        """Return the encoder's vectors as the codes."""
        return Codes(h)


class ComposedModule(BagModule):
    """Instances pass through `inputs`, `encoder`, `code` and `aggregator`. The loss is the sum of all parts' losses."""

    def __init__(
        self,
        blueprint: Blueprint,
        augment: float,
        aggregator: Callable[[Blueprint], nn.Module] | None,
        objectives: Mapping[str, Callable[[Blueprint], Objective]],
    ) -> None:
        super().__init__(blueprint.architecture, blueprint.recipe, augment)
        made = {name: make(blueprint) for name, make in objectives.items()}
        layers = {name: layer for name, objective in made.items() if (layer := objective.code_layer()) is not None}
        if len(layers) > 1:
            raise InputError(f"The objectives {' and '.join(layers)} each recode the instances. Keep one of them.")
        if aggregator is not None and not any(objective.uses_labels for objective in made.values()):
            raise InputError("No objective uses the labels, so the aggregator would learn nothing. Add `label`.")
        code: Any = next(iter(layers.values()), Unchanged(blueprint.width))
        # First weights are drawn in this order.
        self.code: Any = code
        self.objectives: Any = nn.ModuleDict(made)
        self.aggregator: Any = None if aggregator is None else aggregator(replace(blueprint, width=code.width))
        self.encodes_unlabelled = any(objective.encodes_unlabelled for objective in made.values())
        self.without_loss: set[str] = set()  # the objectives that returned figures alone

    def before_training(self) -> None:
        """Let each objective set itself up on the first weights."""
        for objective in self.objectives.values():
            objective.before_training(self)

    def after_training(self) -> None:
        """Call each objective's `after_training`."""
        for objective in self.objectives.values():
            objective.after_training(self)

    @torch.no_grad()
    def check_output(self, n_outputs: int) -> None:
        """Try the aggregator on three bags, so that a wrong shape is named before any training."""
        if self.aggregator is None:
            return
        layout = Layout.of(torch.tensor([4, 1, 2]), coords=torch.arange(14.0).view(7, 2))
        output = self.aggregator.eval()(torch.randn(7, self.code.width), layout)
        parts = output[:3] if isinstance(output, tuple) else [output]
        found = [tuple(part.shape) for part in parts if part is not None]
        wanted = [(3, n_outputs), (7,), (7, n_outputs)]
        if found not in (wanted[:2], wanted):
            raise InputError(
                f"For 3 bags with 7 instances in all, {type(self.aggregator).__name__} must return logits of shape "
                f"{wanted[0]}, attention of shape {wanted[1]} and perhaps instance logits of shape {wanted[2]}. "
                f"It returned {', '.join(map(str, found))}."
            )

    def embed(self, stored: Tensor) -> Tensor:
        """Map stored instances to their codes."""
        return self.code(super().embed(stored)).z

    def classify(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        """Return the aggregator's logits and attention."""
        return self.aggregator(z, layout)[:2]

    def redraw(self, stored: Tensor) -> Tensor | None:
        """Return the images as the first objective with a decoder draws them, or None if there is none."""
        for objective in self.objectives.values():
            if hasattr(objective, "decode"):
                return objective.decode(self.embed(stored))
        return None

    def stages(self) -> nn.ModuleDict:
        """Return the layers that prediction uses."""
        return nn.ModuleDict({"encoder": self.encoder, "code": self.code, "aggregator": self.aggregator})

    def output_for(self, bags: PackedBags, boost: float = 1.0, stages: Any = None) -> BagOutput:
        """Run bags through the network, or through a copy of its `stages`, with `boost` times the augmentation."""
        stages = self if stages is None else stages
        x = self.inputs(bags.x, boost)
        h = stages.encoder(self.inputs.for_encoder(x)).to(x.dtype)
        return BagOutput(*stages.aggregator(stages.code(h).z, bags.layout))

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """Run one forward pass, and add up the losses that the aggregator and the objectives take from it."""
        labelled = batch.labelled
        stored = labelled.x
        if self.encodes_unlabelled and batch.unlabelled is not None:
            stored = torch.cat([stored, batch.unlabelled.x])
        x = self.inputs(stored)
        codes = self.code(self.encode(x))
        z = codes.z if stored is labelled.x else codes.z[: len(labelled.x)]
        output = None if self.aggregator is None else BagOutput(*self.aggregator(z, labelled.layout))

        losses = []
        if hasattr(self.aggregator, "loss"):
            losses.append(self.aggregator.loss(z, labelled.layout, output, batch.y))
        step = Step(batch, x, codes, output)
        figures: dict[str, Tensor] = {}
        for name, objective in self.objectives.items():
            terms = objective(step, self)
            if terms and "loss" not in terms:
                self.without_loss.add(name)
            figures |= terms
            losses.append(figures.pop("loss", None))
        first, *others = (loss for loss in losses if loss is not None)
        return {"loss": sum(others, start=first), **figures}

    def on_train_epoch_start(self) -> None:
        """Call each objective's `before_epoch`."""
        for objective in self.objectives.values():
            objective.before_epoch(self)

    def on_train_batch_end(self, *_: Any) -> None:
        """Call each objective's `after_step`."""
        for objective in self.objectives.values():
            objective.after_step(self)
