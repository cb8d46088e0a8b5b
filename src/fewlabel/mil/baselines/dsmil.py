"""DSMIL (Li, Li and Eliceiri, 2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.checks import check_number
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import BagOutput, Blueprint


class DSMIL(nn.Module):
    """Average two streams: the critical instance, which scores highest, and the bag weighed by likeness to that one.

    Each stream has its own loss, as its authors train it. Two classes have one critical instance, for the second. More
    have one each.

    Parameters
    ----------
    attention_width : int
        Of the queries, by which instances are compared.
    """

    def __init__(self, blueprint: Blueprint, attention_width: int = 128) -> None:
        super().__init__()
        check_number("method.attention_width", attention_width, 1, whole=True)
        width = blueprint.width
        n_streams = 1 if blueprint.n_classes == 2 else blueprint.n_classes
        self.n_outputs = blueprint.outcome.n_outputs
        self.instance_head = nn.Linear(width, n_streams)
        self.query = nn.Sequential(
            nn.Linear(width, attention_width), nn.ReLU(), nn.Linear(attention_width, attention_width), nn.Tanh()
        )
        self.head = nn.Linear(n_streams * width, n_streams)

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Return the mean of the two streams' logits, and the attention of the stream with the highest."""
        scores = self.instance_head(z).to(z.dtype)  # (N, streams)
        queries = self.query(z).to(z.dtype)[:, None]  # (N, 1, attention_width)
        highest = layout.max(scores)  # (B, streams)
        ties = (scores == highest[layout.bag]).to(z.dtype)[:, :, None]
        critical = layout.sum(ties * queries) / layout.sum(ties)  # the mean query of the instances that score highest
        weights = layout.softmax((critical[layout.bag] * queries).sum(dim=2) / queries.shape[2] ** 0.5)
        of_bag = self.head(layout.sum(weights[:, :, None] * z[:, None]).flatten(1))
        strongest = (highest + of_bag).argmax(dim=1)
        attention = torch.take_along_dim(weights, strongest[layout.bag, None], dim=1).squeeze(1)
        streams = [F.pad(logits, (self.n_outputs - logits.shape[1], 0)) for logits in (highest, of_bag)]
        return BagOutput((streams[0] + streams[1]) / 2, attention, streams=streams)
