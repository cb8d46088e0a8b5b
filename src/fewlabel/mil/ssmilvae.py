"""ssMILVAE: attention pooling over the latent codes of a variational auto-encoder that all bags train."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.core.checks import check_choice, check_number
from fewlabel.core.errors import InputError
from fewlabel.mil.ad_mil import AttentionMIL
from fewlabel.mil.learner import BagModule, Recipe, instance_kind
from fewlabel.mil.likelihoods import LIKELIHOODS
from fewlabel.mil.networks import Architecture
from fewlabel.mil.packing import Batch, Layout
from fewlabel.mil.pooling import make_pooling
from fewlabel.mil.vae import InstanceVAE

ALPHA = {"grey": 100.0, "colour": 1000.0, "features": 100.0}


@dataclass(eq=False, repr=False, kw_only=True)
class SemiSupervisedMILVAE(AttentionMIL):
    alpha: float | None = None
    weighting: str = "label"
    latent: int = 32
    likelihood: str | None = None
    kl_warmup: float = 0.3
    unlabelled_batch_size: int = 8

    def check(self) -> None:
        super().check()
        check_number("method.alpha", self.alpha, 1e-9, optional=True)
        check_choice("method.weighting", self.weighting, ("label", "bound"))
        check_number("method.latent", self.latent, 1, whole=True)
        check_choice("method.likelihood", self.likelihood, (None, *LIKELIHOODS))
        check_number("method.kl_warmup", self.kl_warmup, 0, 1)
        check_number("method.unlabelled_batch_size", self.unlabelled_batch_size, 1, whole=True)

    def unlabelled_per_step(self) -> int:
        return self.unlabelled_batch_size

    def module(self, architecture: Architecture, recipe: Recipe) -> BagModule:
        if len(architecture.shape) == 1 and self.likelihood not in (None, "gaussian"):
            raise InputError(f"method.likelihood={self.likelihood} is for images. Use gaussian for features.")
        return SSMILVAEModule(self, architecture, replace(recipe, likelihood=self.likelihood or recipe.likelihood))

    def reconstruct(self, instances: np.ndarray) -> np.ndarray:
        return self.network().redraw(torch.tensor(instances)).numpy()


class SSMILVAEModule(InstanceVAE):
    def __init__(self, settings: SemiSupervisedMILVAE, architecture: Architecture, recipe: Recipe) -> None:
        super().__init__(architecture, recipe, settings.augment, settings.latent, settings.kl_warmup)
        self.pool = make_pooling(settings.pooling, settings.latent, settings.attention_width)
        self.hidden = nn.Sequential(nn.Linear(settings.latent, 64), nn.ReLU())
        self.head = nn.Linear(64, settings.n_classes_)
        self.alpha = settings.alpha or ALPHA[instance_kind(architecture.shape)]
        self.weighting = settings.weighting

    def classify(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        h, attention = self.pool(z, layout)
        return self.head(self.hidden(h)), attention

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        """Return J / α, which keeps the label's loss on AD-MIL's scale beside the weight decay.

        With u_k = KL(q(z_k|x_k) ‖ p(z)) − log p(x_k|z_k) and means over the batch's bags:

        - `bound` is equation 10:  J = α mean_labelled[Σ_k u_k − log p(Y|Z)] + mean_unlabelled[Σ_k u_k].
        - `label` weights the label alone:  J = α mean_labelled[−log p(Y|Z)] + the mean u_k of all instances.
        """
        labelled, unlabelled, n = batch.labelled, batch.unlabelled, len(batch.labelled.x)
        bound = self.bound(labelled.x if unlabelled is None else torch.cat([labelled.x, unlabelled.x]))
        u = self.kl_weight * bound.kl - bound.log_px  # (N,)
        label_loss = F.cross_entropy(self.classify(bound.z[:n], labelled.layout)[0], batch.y)
        if self.weighting == "label":
            J = self.alpha * label_loss + u.mean()
        else:
            J = self.alpha * (u[:n].sum() / len(batch.y) + label_loss)
            if unlabelled is not None:
                J = J + u[n:].sum() / len(unlabelled.layout.sizes)
        return {"loss": J / self.alpha, "label_loss": label_loss, "kl": bound.kl.mean(), "log_px": bound.log_px.mean()}
