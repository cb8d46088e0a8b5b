"""CLAM (Lu et al., 2021), with a single attention branch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.checks import check_choice, check_number
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import BagOutput, Blueprint
from fewlabel.mil.pooling import AttentionPooling


class CLAM(nn.Module):
    """Gated attention, with a loss that sets a bag's most attended instances apart from its least attended.

    Parameters
    ----------
    attention_width : int
    k : int
        The instances at each end of the attention, or half of a smaller bag.
    instance_weight : float
        Of their loss, beside the bag's. The paper's 0.3 against 0.7 is 0.43.
    subtyping : bool or None
        Whether the classes exclude each other, so that the most attended are also negatives for the other classes.
        None takes that from there being more than two.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        attention_width: int = 128,
        k: int = 8,
        instance_weight: float = 0.43,
        subtyping: bool | None = None,
    ) -> None:
        super().__init__()
        check_number("method.attention_width", attention_width, 1, whole=True)
        check_number("method.k", k, 1, whole=True)
        check_number("method.instance_weight", instance_weight)
        check_choice("method.subtyping", subtyping, (None, True, False))
        self.k, self.instance_weight = k, instance_weight
        self.subtyping = blueprint.n_classes > 2 if subtyping is None else subtyping
        self.pool = AttentionPooling(blueprint.width, attention_width, gated=True)
        self.head = nn.Linear(blueprint.width, blueprint.n_classes)
        self.instance_head = nn.Linear(blueprint.width, blueprint.n_classes)  # each class's evidence for or against

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Pool by gated attention and classify. The instances' head serves only `loss`."""
        h, attention = self.pool(z, layout)
        return BagOutput(self.head(h), attention)

    def loss(self, z: Tensor, layout: Layout, output: BagOutput, y: Tensor) -> Tensor:
        """Return the smooth hinge loss of the instances at both ends, as a mean over each bag's classes."""
        rank = layout.rank(output.attention)
        sizes = layout.sizes[layout.bag]
        k = (sizes // 2).clamp(1, self.k)
        top = (rank < k)[:, None]
        bottom = (rank >= (sizes - k).clamp(min=1))[:, None]
        evidence = self.instance_head(z).to(z.dtype)  # (N, classes)
        # A continuous outcome has one output, which counts as every bag's class.
        codes = torch.zeros_like(y, dtype=torch.long) if y.is_floating_point() else y
        own = F.one_hot(codes, evidence.shape[1]).bool()[layout.bag]
        counted = (own & (top | bottom) | (top & self.subtyping)).to(z.dtype)
        hinges = F.softplus(1 - torch.where(own & top, evidence, -evidence))
        n_counted = layout.sum(counted)  # (B, classes)
        by_class = layout.sum(hinges * counted) / n_counted.clamp(min=1)
        return self.instance_weight * (by_class.sum(dim=1) / (n_counted > 0).sum(dim=1)).mean()
