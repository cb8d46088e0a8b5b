"""Attention-based deep multiple-instance learning (Ilse, Tomczak and Welling, 2018)."""

from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.core.checks import check_choice, check_number
from fewlabel.mil.learner import BagLearner, BagModule, Recipe
from fewlabel.mil.networks import Architecture
from fewlabel.mil.packing import Batch, Layout
from fewlabel.mil.pooling import POOLINGS, make_pooling


@dataclass(eq=False, repr=False, kw_only=True)
class AttentionMIL(BagLearner):
    pooling: str = "gated"
    attention_width: int = 128

    def check(self) -> None:
        super().check()
        check_choice("method.pooling", self.pooling, POOLINGS)
        check_number("method.attention_width", self.attention_width, 1, whole=True)

    def module(self, architecture: Architecture, recipe: Recipe) -> BagModule:
        return AttentionMILModule(self, architecture, recipe)


class AttentionMILModule(BagModule):
    def __init__(self, settings: AttentionMIL, architecture: Architecture, recipe: Recipe) -> None:
        super().__init__(architecture, recipe, settings.augment)
        self.pool = make_pooling(settings.pooling, architecture.width, settings.attention_width)
        self.head = nn.Linear(architecture.width, settings.n_classes_)

    def classify(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        h, attention = self.pool(z, layout)
        return self.head(h), attention

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        logits, _ = self(batch.labelled.x, batch.labelled.layout)
        return {"loss": F.cross_entropy(logits, batch.y)}
