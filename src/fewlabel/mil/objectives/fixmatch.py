"""FixMatch (Sohn et al., 2020): confident predictions for weak views become the labels of strong views."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.checks import check_number
from fewlabel.mil.packing import PackedBags
from fewlabel.mil.parts import Blueprint, Objective, Step

DRAWS = 16  # of RandAugment in a step. Each changes its share of the images alike, which is faster than one by one.


class FixMatch(Objective):
    """The cross-entropy of strongly augmented unlabelled bags, against the classes that their weak views are sure of.

    Parameters
    ----------
    confidence : float
        The probability from which a prediction becomes a label.
    unlabelled_weight : float
        The weight of this loss.
    strong_augment : float
        For features, the strong view's augmentation relative to the weak one's. Images get RandAugment and Cutout.
    unlabelled_batch_size : int
        Unlabelled bags a step.
    """

    uses_labels = False
    needs_classes = True

    def __init__(
        self,
        blueprint: Blueprint,
        confidence: float = 0.95,
        unlabelled_weight: float = 1.0,
        strong_augment: float = 3.0,
        unlabelled_batch_size: int = 56,
    ) -> None:
        super().__init__()
        check_number("method.confidence", confidence, 0, 1)
        check_number("method.unlabelled_weight", unlabelled_weight)
        check_number("method.strong_augment", strong_augment)
        self.confidence, self.weight, self.strong_augment = confidence, unlabelled_weight, strong_augment
        self.takes_images = blueprint.kind != "features"

    def forward(self, step: Step, network: Any) -> dict[str, Tensor]:
        """Return the loss, and the share of the bags that got a label. The twin has no unlabelled bags, and no loss."""
        bags = step.batch.unlabelled
        if bags is None:
            return {}
        with torch.no_grad():
            confidence, labels = network.output_for(bags).logits.float().softmax(dim=1).max(dim=1)
        is_sure = confidence >= self.confidence
        if self.takes_images:
            strong = network.output_for(PackedBags(_distorted(bags.x), bags.layout))
        else:
            strong = network.output_for(bags, boost=self.strong_augment)
        loss = F.cross_entropy(strong.logits.float(), labels, reduction="none").where(is_sure, 0).mean()
        return {"loss": self.weight * loss, "fixmatch": loss, "confident_share": is_sure.float().mean()}


def _distorted(images: Tensor) -> Tensor:
    from torchvision.transforms import v2

    distort = v2.Compose([v2.RandAugment(), v2.RandomErasing(p=1, scale=(0.02, 0.25), value=127)])
    with torch.autocast(images.device.type, enabled=False):
        return torch.cat([distort(chunk) for chunk in images.chunk(DRAWS)])
