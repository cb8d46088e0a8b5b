"""From stored instances to network inputs."""

from typing import Self

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from fewlabel.data.examples import Bags
from fewlabel.mil.augment import AUGMENTATIONS
from fewlabel.preprocessing.encoding import InstanceCleaner

BLOCK_VALUES = 2**22
MOST_READ = 2**29  # bytes of bags, from which the scale is taken


class Inputs(nn.Module):
    """Scales images to [0, 1] and features to unit variance, and augments them while training.

    Features are clipped to about their training range, and then to `max_deviations`.
    """

    mean: Tensor
    scale: Tensor
    fences: Tensor  # (2, features)
    replacements: Tensor  # what a value below or above the fences becomes

    def __init__(self, shape: tuple[int, ...], augmentation: str, strength: float, max_deviations: float) -> None:
        super().__init__()
        self.images = len(shape) == 3
        self.strength, self.max_deviations = strength, max_deviations
        self.augmentation = AUGMENTATIONS[augmentation]()
        self.register_buffer("mean", torch.zeros((shape[0], 1, 1) if self.images else shape))
        self.register_buffer("scale", torch.ones_like(self.mean))
        if not self.images:
            self.register_buffer("fences", torch.tensor([[-torch.inf], [torch.inf]]).repeat(1, *shape))
            self.register_buffer("replacements", self.fences.clone())

    def calibrate(self, bags: Bags) -> Self:
        """Take each feature's or colour channel's mean and spread from the training bags, or a sample of them."""
        if self.images and len(self.mean) == 1:
            return self
        scaler = StandardScaler()
        if not self.images:
            cleaner = InstanceCleaner().fit(bags)
            self.fences.copy_(torch.from_numpy(cleaner.fences_))
            self.replacements.copy_(torch.from_numpy(cleaner.replacements_))
        bags = bags.take(np.arange(0, len(bags), bags.nbytes // MOST_READ + 1))  # the training order is random
        for positions in bags.blocks(BLOCK_VALUES // int(np.prod(bags.instance_shape)) + 1):
            x = np.concatenate(list(bags.take(positions)))
            if self.images:
                scaler.partial_fit(x[:, :, ::4, ::4].transpose(0, 2, 3, 1).reshape(-1, x.shape[1]) / 255)
            else:
                scaler.partial_fit(cleaner.transform(x))
        self.mean.view(-1).copy_(torch.from_numpy(scaler.mean_))
        self.scale.view(-1).copy_(torch.from_numpy(scaler.scale_))
        return self

    def forward(self, stored: Tensor, boost: float = 1.0) -> Tensor:
        """Return the instances as the likelihood sees them. `boost` multiplies the augmentation's strength."""
        x = stored / 255 if self.images else self._standardise(stored)
        if not (self.training and self.strength * boost):
            return x
        with torch.autocast(x.device.type, enabled=False):
            return self.augmentation(x, self.strength * boost)

    def for_encoder(self, x: Tensor) -> Tensor:
        """Standardise the channels of images, which a decoder redraws in [0, 1]. Features pass unchanged."""
        return ((x - self.mean) / self.scale).contiguous(memory_format=torch.channels_last) if self.images else x

    def _standardise(self, features: Tensor) -> Tensor:
        features = torch.where(features < self.fences[0], self.replacements[0], features)
        features = torch.where(features > self.fences[1], self.replacements[1], features)
        return (
            features.sub_(self.mean).div_(self.scale).clamp_min_(-self.max_deviations).clamp_max_(self.max_deviations)
        )
