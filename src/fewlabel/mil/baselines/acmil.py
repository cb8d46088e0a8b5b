"""ACMIL (Zhang et al., 2024)."""

import torch
from torch import Tensor, nn

from fewlabel.checks import check_number
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import BagOutput, Blueprint
from fewlabel.mil.pooling import AttentionPooling


class ACMIL(nn.Module):
    """The mean of several attentions, each of which must predict the label alone and differ from the others.

    Parameters
    ----------
    attention_width, branches : int
    k : int
        The most attended instances of a branch, or half of a smaller bag, which training may hide from it.
    masking : float
        The chance that each of those is hidden.
    """

    def __init__(
        self, blueprint: Blueprint, attention_width: int = 128, branches: int = 5, k: int = 10, masking: float = 0.6
    ) -> None:
        super().__init__()
        check_number("method.attention_width", attention_width, 1, whole=True)
        check_number("method.branches", branches, 1, whole=True)
        check_number("method.k", k, 0, whole=True)
        check_number("method.masking", masking, 0, 1)
        self.k, self.masking, self.outcome = k, masking, blueprint.outcome
        self.pool = AttentionPooling(blueprint.width, attention_width, gated=True, branches=branches)
        self.branch_head = nn.Linear(blueprint.width, branches * blueprint.n_classes)
        self.head = nn.Linear(blueprint.width, blueprint.n_classes)

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Pool by the branches' mean attention, and keep each branch's weights for `loss`."""
        scores = self.pool.scores(z)  # (N, branches)
        if self.training:
            on_top = layout.rank(scores) < (layout.sizes // 2).clamp(max=self.k)[layout.bag, None]
            scores = scores.masked_fill(on_top & (torch.rand_like(scores) < self.masking), -torch.inf)
        weights = layout.softmax(scores)
        attention = weights.mean(dim=1)
        return BagOutput(self.head(layout.sum(attention[:, None] * z)), attention, inner=weights)

    def loss(self, z: Tensor, layout: Layout, output: BagOutput, y: Tensor) -> Tensor:
        """Return the branches' mean loss, plus the mean cosine between their attentions."""
        weights, n = output.inner, output.inner.shape[1]
        scores = self.branch_head(z).to(z.dtype).unflatten(1, (-1, n))  # (N, classes, branches)
        semantic = self.outcome.network_loss(layout.sum(weights[:, None] * scores), y[:, None].expand(-1, n)).mean()
        unit = weights / layout.sum(weights.square()).sqrt()[layout.bag]
        cosines = layout.sum(unit.sum(dim=1).square()) - n  # summed over the ordered pairs
        return semantic + cosines.mean() / max(n * (n - 1), 1)
