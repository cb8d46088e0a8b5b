"""Learning the bags' labels."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from fewlabel.mil.parts import Blueprint, Objective, Step


class LabelLoss(Objective):
    """The mean over the labelled bags of −log p(Y|Z)."""

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()

    def forward(self, step: Step, network: Any) -> dict[str, Tensor]:
        assert step.output is not None
        loss = F.cross_entropy(step.output.logits, step.batch.y)
        return {"loss": loss, "label_loss": loss}
