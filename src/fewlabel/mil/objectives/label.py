"""Learning the bags' labels."""

from typing import Any

from torch import Tensor

from fewlabel.mil.parts import Blueprint, Objective, Step


class LabelLoss(Objective):
    """The mean of the outcome's loss over the labelled bags. For classes that is −log p(Y|Z)."""

    stackable = True

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.outcome = blueprint.outcome

    def forward(self, step: Step, network: Any) -> dict[str, Tensor]:
        """Return the loss, and a copy of it for the training curves."""
        assert step.output is not None
        streams, y = step.output.streams or [step.output.logits], step.batch.y
        first, *others = (self.outcome.network_loss(logits, y).sum() for logits in streams)
        loss = sum(others, start=first) / (step.batch.labelled.n_bags * len(streams))
        return {"loss": loss, "label_loss": loss}
