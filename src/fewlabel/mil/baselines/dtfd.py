"""DTFD-MIL (Zhang et al., 2022), with aggregated features as what is distilled."""

import torch
from torch import Tensor, nn

from fewlabel.checks import check_number
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import BagOutput, Blueprint
from fewlabel.mil.pooling import AttentionPooling


class DTFD(nn.Module):
    """Two tiers of attention: within pseudo-bags, which learn their bag's label too, and then over those.

    Training deals a bag's instances at random. Prediction deals them in the order of their attention, so that it
    depends on neither chance nor their order.

    Parameters
    ----------
    attention_width : int
    pseudo_bags : int
        Of each bag, or one for each instance of a smaller bag.
    """

    def __init__(self, blueprint: Blueprint, attention_width: int = 128, pseudo_bags: int = 5) -> None:
        super().__init__()
        check_number("method.attention_width", attention_width, 1, whole=True)
        check_number("method.pseudo_bags", pseudo_bags, 1, whole=True)
        self.pseudo_bags, self.outcome = pseudo_bags, blueprint.outcome
        self.first, self.second = (AttentionPooling(blueprint.width, attention_width, gated=True) for _ in range(2))
        self.first_head, self.head = (nn.Linear(blueprint.width, blueprint.n_classes) for _ in range(2))

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Pool within the pseudo-bags and then over them. An instance's attention is the product of the two."""
        n = self.pseudo_bags
        scores = self.first.scores(z).squeeze(1)
        dealt = layout.rank(torch.rand_like(scores) if self.training else scores) % n
        sizes = (layout.sizes[:, None] - torch.arange(n, device=z.device) + n - 1) // n  # (B, n); some may be 0
        pseudo = Layout(layout.bag * n + dealt, sizes.flatten())
        within = pseudo.softmax(scores)
        distilled = pseudo.sum(within[:, None] * z).unflatten(0, sizes.shape)  # (B, n, width)
        among = self.second.scores(distilled).squeeze(2).masked_fill(sizes == 0, -torch.inf).softmax(dim=1)
        logits = self.head((among[:, :, None] * distilled).sum(dim=1))
        return BagOutput(logits, within * among.flatten()[pseudo.bag], inner=(distilled, sizes > 0))

    def loss(self, z: Tensor, layout: Layout, output: BagOutput, y: Tensor) -> Tensor:
        """Return the loss of the pseudo-bags with their bag's label, as a mean over each bag's."""
        distilled, exists = output.inner
        losses = self.outcome.network_loss(self.first_head(distilled).mT, y[:, None].expand_as(exists))
        return (losses.where(exists, 0).sum(dim=1) / exists.sum(dim=1)).mean()
