"""The built-in aggregators, which turn the instances' vectors into the bags' logits. `parts.py` has their contract."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.checks import check_choice, check_number
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Settings
from fewlabel.mil.packing import Layout
from fewlabel.mil.parts import BagOutput, Blueprint
from fewlabel.mil.pooling import POOLINGS, make_pooling


class Attention(nn.Module):
    """Pool each bag into one vector, and classify that (Ilse, Tomczak and Welling, 2018).

    Parameters
    ----------
    pooling : {"gated", "attention", "mean", "max"}
    attention_width : int
        The width of the layer that scores the instances.
    head_width : int or None
        The width of a hidden layer between the pooled vector and the logits.
    """

    stackable = True

    def __init__(
        self, blueprint: Blueprint, pooling: str = "gated", attention_width: int = 128, head_width: int | None = None
    ) -> None:
        super().__init__()
        check_choice("method.pooling", pooling, POOLINGS)
        check_number("method.attention_width", attention_width, 1, whole=True)
        check_number("method.head_width", head_width, 1, whole=True, optional=True)
        self.pool = make_pooling(pooling, blueprint.width, attention_width)
        self.hidden = nn.Sequential(nn.Linear(blueprint.width, head_width), nn.ReLU()) if head_width else nn.Identity()
        self.head = nn.Linear(head_width or blueprint.width, blueprint.outcome.n_outputs)

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Return the logits of the pooled vectors, and the weights of the pooling."""
        h, attention = self.pool(z, layout)
        return BagOutput(self.head(self.hidden(h)), attention)


class InstanceScores(nn.Module):
    """Classify each instance, and pool the scores.

    Parameters
    ----------
    pooling : {"lse", "noisy_or", "mean"} or None
        With `lse` or `noisy_or`, one positive instance makes a bag positive. With `mean` the whole bag decides, and
        an instance has no class of its own. None is `lse` for two classes of images, and `mean` otherwise.
    """

    def __init__(self, blueprint: Blueprint, pooling: str | None = None) -> None:
        super().__init__()
        check_choice("method.pooling", pooling, (None, "lse", "noisy_or", "mean"))
        if blueprint.n_classes != 2 and pooling in ("lse", "noisy_or"):
            raise InputError(
                Settings({"method.pooling": pooling}),
                " needs two classes. Use ",
                Settings({"method.pooling": "mean"}),
                ".",
            )
        if pooling is None:
            pooling = "lse" if blueprint.n_classes == 2 and blueprint.kind != "features" else "mean"
        self.pooling = pooling
        self.chosen = {"pooling": self.pooling}
        self.head = nn.Linear(blueprint.width, blueprint.n_classes)

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Return the pooled scores, and the instances' own unless the pooling is `mean`."""
        scores = self.head(z).to(z.dtype)  # (N, classes)
        if self.pooling == "mean":
            return _by_mean(scores, layout)
        s = scores[:, 1] - scores[:, 0]  # (N,) log-odds that an instance is positive
        if self.pooling == "lse":
            log_odds = layout.logsumexp(s) - layout.sizes.log()
        else:
            surprise = layout.sum(F.softplus(s)).clamp(min=1e-12)  # −log Π(1 − p_k)
            log_odds = surprise + (-torch.expm1(-surprise)).log()
        # Weights follow the instances' probabilities. By their odds, one would leave the rest of a heatmap dark.
        attention = layout.softmax(F.logsigmoid(s.detach()))
        return BagOutput(torch.stack([torch.zeros_like(log_odds), log_odds], dim=1), attention, scores)

    def loss(self, z: Tensor, layout: Layout, output: BagOutput, y: Tensor) -> Tensor | None:
        """Return the cross-entropy of the instances of negative bags, all of which are negative."""
        if output.instance_logits is None:
            return None
        negative = (y == 0)[layout.bag]
        log_p = output.instance_logits.log_softmax(dim=1)[:, 0]
        return -log_p.where(negative, 0).sum() / negative.sum().clamp(min=1)


class Witnesses(nn.Module):
    """Classify each instance. A bag is of a class if it holds one such instance, and of the background class if none.

    The objective `region` may name another background class than the first, or none: then the whole bag decides, by
    the mean of its instances' scores.
    """

    background: Tensor  # a class, or -1

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.head = nn.Linear(blueprint.width, blueprint.n_classes)
        self.register_buffer("background", torch.tensor(0 if blueprint.outcome.is_discrete else -1))

    def set_background(self, code: int | None) -> None:
        """Name the class whose bags hold no witness, or None to let the whole bag decide."""
        self.background.fill_(-1 if code is None else code)

    def forward(self, z: Tensor, layout: Layout) -> BagOutput:
        """Return each class's log-odds against the background, pooled by log-mean-exp over the instances."""
        scores = self.head(z).to(z.dtype)
        background = int(self.background)
        if background < 0:
            return _by_mean(scores, layout)
        log_odds = scores - scores[:, background, None]  # (N, classes), against the background
        logits = layout.logsumexp(log_odds) - layout.sizes.log()[:, None]
        others = log_odds.detach().index_fill(1, self.background[None], -torch.inf)
        return BagOutput(logits, layout.softmax(F.logsigmoid(others.logsumexp(dim=1))), scores)

    def loss(self, z: Tensor, layout: Layout, output: BagOutput, y: Tensor) -> Tensor | None:
        """Return the instances' loss for being of neither their bag's class nor the background."""
        if output.instance_logits is None:
            return None
        n_classes = output.instance_logits.shape[1]
        allowed = (F.one_hot(y[layout.bag], n_classes) + F.one_hot(self.background, n_classes)) > 0
        return -output.instance_logits.log_softmax(dim=1).masked_fill(~allowed, -torch.inf).logsumexp(dim=1).mean()


def _by_mean(scores: Tensor, layout: Layout) -> BagOutput:
    """Average the instances' scores. An instance's attention is its support for the bag's class, or its one score."""
    logits = layout.mean(scores)
    if scores.shape[1] == 1:
        return BagOutput(logits, layout.softmax(scores.detach()[:, 0]))
    winner = logits.argmax(dim=1)[layout.bag, None]
    support = scores.detach().log_softmax(dim=1).gather(1, winner).squeeze(1)
    return BagOutput(logits, layout.softmax(support))
