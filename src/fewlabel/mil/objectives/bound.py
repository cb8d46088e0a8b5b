"""ssMILVAE's bound: the aggregator pools the codes of a variational auto-encoder that all bags train."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Normal
from torch.nn import functional as F

from fewlabel.checks import check_choice, check_number
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Settings
from fewlabel.data.examples import Bags
from fewlabel.mil.batches import BagBatches, BagLabels, BagReader
from fewlabel.mil.likelihoods import LIKELIHOODS
from fewlabel.mil.packing import Batch
from fewlabel.mil.parts import Blueprint, Codes, Objective, Preparation, Stage, Step


class GaussianCode(nn.Module):
    """q(z|x). Training draws from it, and prediction takes its mean."""

    def __init__(self, n_in: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.posterior = nn.Linear(n_in, 2 * width)

    def forward(self, h: Tensor) -> Codes:
        """Return the codes with the distribution that they come from."""
        mean, raw_scale = self.posterior(h).to(h.dtype).chunk(2, dim=1)
        q = Normal(mean, F.softplus(raw_scale - 2) + 1e-4, validate_args=False)  # checks wait for a GPU
        return Codes(mean + torch.randn_like(mean) * q.stddev if self.training else mean, q)


class VariationalBound(Objective):
    """With u_k = KL(q(z_k|x_k) ‖ p(z)) − log p(x_k|z_k), this and the label's loss add up to J / α, where J is

    - for `label`:  α mean_labelled[−log p(Y|Z)] + the mean u_k of all instances;
    - for `bound`, the paper's equation 10:  α mean_labelled[Σ_k u_k − log p(Y|Z)] + mean_unlabelled[Σ_k u_k].

    Dividing by α keeps the label's loss on AD-MIL's scale beside the weight decay.

    Parameters
    ----------
    alpha : float or None
        None takes the recipe's, as it does for `likelihood`.
    weighting : {"label", "bound"}
    latent : int
        The width of the code.
    likelihood : {"bernoulli", "logistic", "gaussian"} or None
    kl_warmup : float
        The share of training over which the KL term's weight rises to 1, so that the code is used before it is
        charged for.
    unlabelled_batch_size : int
        Unlabelled bags a step.
    schedule : {"short", "paper", "joint"}
        With `short`, the unlabelled bags are seen only during the labelled steps. With `paper`, the auto-encoder first
        passes over all the bags once for each of the trainer's epochs, and the KL term's weight rises during that.
        `joint` is equation 10 as published: each epoch sums α L over all the labelled bags and U over all the others.
        It sets `weighting`, `kl_warmup` and `unlabelled_batch_size` aside.
    """

    encodes_unlabelled = True
    uses_labels = False
    stackable = True

    def __init__(
        self,
        blueprint: Blueprint,
        alpha: float | None = None,
        weighting: str = "label",
        latent: int = 32,
        likelihood: str | None = None,
        kl_warmup: float = 0.3,
        unlabelled_batch_size: int = 8,
        schedule: str = "short",
    ) -> None:
        super().__init__()
        check_number("method.alpha", alpha, 1e-9, optional=True)
        check_choice("method.weighting", weighting, ("label", "bound"))
        check_number("method.latent", latent, 1, whole=True)
        check_choice("method.likelihood", likelihood, (None, *LIKELIHOODS))
        check_number("method.kl_warmup", kl_warmup, 0, 1)
        check_choice("method.schedule", schedule, ("short", "paper", "joint"))
        if blueprint.kind == "features" and likelihood not in (None, "gaussian"):
            raise InputError(Settings({"method.likelihood": likelihood}), " is for images. Use gaussian for features.")
        self.alpha = alpha or blueprint.recipe.alpha
        self.covers_all_bags = schedule == "joint"
        self.weighting, self.kl_warmup = ("bound", 0.0) if self.covers_all_bags else (weighting, kl_warmup)
        self.encoder_width, self.latent = blueprint.width, latent
        self.schedule, self.batch_size, self.recipe = schedule, unlabelled_batch_size, blueprint.recipe
        self.decoder = blueprint.architecture.decoder(latent)
        self.likelihood: Any = LIKELIHOODS[likelihood or blueprint.recipe.likelihood]()

    def code_layer(self) -> nn.Module:
        """Make the posterior, whose codes the aggregator pools."""
        return GaussianCode(self.encoder_width, self.latent)

    def prepare(self, network: Any, preparation: Preparation) -> None:
        """On the paper's schedule, pretrain the auto-encoder on all the bags."""
        if self.schedule == "paper":
            preparation.run(BoundStage(network, self, preparation.bags))

    def terms(self, x: Tensor, codes: Codes, progress: float) -> dict[str, Tensor]:
        """Return each instance's u_k at this point of the KL term's warm-up as "loss", and its two parts."""
        z, q = codes
        assert q is not None
        kl = (0.5 * (q.mean.square() + q.variance - 1) - q.stddev.log()).sum(dim=1)  # (N,)
        log_px = self.likelihood(x, self.decoder(z).to(x.dtype))  # (N,)
        kl_weight = min(1.0, progress / self.kl_warmup) if self.kl_warmup else 1.0
        return {"loss": kl_weight * kl - log_px, "kl": kl, "log_px": log_px}

    def forward(self, step: Step, network: Any) -> dict[str, Tensor]:
        """Return the bound's share of the loss, with the mean KL term and log-likelihood for the curves."""
        terms = self.terms(step.x, step.codes, network.progress if self.schedule == "short" else 1.0)
        each = torch.stack(list(terms.values()), dim=1)
        labelled, unlabelled = step.batch.labelled, step.batch.unlabelled
        of_labelled, n_instances = labelled.total(each[: len(labelled.x)]), labelled.n_instances
        of_unlabelled = torch.zeros_like(of_labelled)
        if unlabelled is not None:
            of_unlabelled, n_instances = unlabelled.total(each[len(labelled.x) :]), n_instances + unlabelled.n_instances
        means = dict(zip(terms, ((of_labelled + of_unlabelled) / n_instances).unbind(), strict=True))
        if self.weighting == "label":
            return means | {"loss": means["loss"] / self.alpha}
        # With the labelled bags' own divisor, an epoch's steps add up to a multiple of J.
        divisor = labelled.n_bags if self.covers_all_bags or unlabelled is None else unlabelled.n_bags
        return means | {"loss": of_labelled[0] / labelled.n_bags + of_unlabelled[0] / divisor / self.alpha}

    def decode(self, z: Tensor) -> Tensor:
        """Return the mean of p(x|z)."""
        return self.likelihood.mean(self.decoder(z))


class BoundStage(Stage):
    """The auto-encoder alone, in epochs that each pass over all the bags."""

    unused_settings = ("alpha", "weighting")

    def __init__(self, network: Any, bound: VariationalBound, bags: Bags) -> None:
        recipe = bound.recipe
        read_as = (recipe.max_instances, type(bound.likelihood).__name__)
        super().__init__(recipe.learning_rate, recipe.weight_decay, digest(bags.digest(), *read_as))
        self.inputs, self.encoder, self.code, self.bound = network.inputs, network.encoder, network.code, bound
        self.bags = bags

    def batches(self, device: torch.device) -> BagBatches:
        """Return batches that pass over every bag once an epoch."""
        reader = BagReader(self.bags, device, self.bound.recipe.max_instances)
        every_bag = np.ones(len(self.bags), dtype=bool)  # an epoch passes over the bags whose labels are given
        labels = BagLabels(np.zeros(len(self.bags), dtype=np.int64), given=every_bag, inferred=~every_bag)
        return BagBatches(reader, labels, self.bound.batch_size, n_unlabelled=0)

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """Return the negative bound as a mean over the instances."""
        x = self.inputs(batch.labelled.x)
        h = self.encoder(self.inputs.for_encoder(x)).to(x.dtype)
        return {name: values.mean() for name, values in self.bound.terms(x, self.code(h), self.progress).items()}
