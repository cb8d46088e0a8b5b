"""From stored instances to network inputs."""

from typing import Self

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from fewlabel.data.examples import Bags
from fewlabel.mil.augment import AUGMENTATIONS

MAX_DEVIATIONS = 8.0  # a feature that barely varied in training must not swamp a test bag
BLOCK_VALUES = 2**22


class Inputs(nn.Module):
    """Scales images to [0, 1] and features to unit variance, and augments them while training."""

    mean: Tensor
    scale: Tensor

    def __init__(self, shape: tuple[int, ...], augmentation: str, strength: float) -> None:
        super().__init__()
        self.images, self.strength = len(shape) == 3, strength
        self.augmentation = AUGMENTATIONS[augmentation]()
        self.register_buffer("mean", torch.zeros((shape[0], 1, 1) if self.images else shape))
        self.register_buffer("scale", torch.ones_like(self.mean))

    def calibrate(self, bags: Bags) -> Self:
        """Take each feature's or colour channel's mean and spread from the training bags, a block at a time."""
        if self.images and len(self.mean) == 1:
            return self
        scaler = StandardScaler()
        for positions in bags.blocks(BLOCK_VALUES // int(np.prod(bags.instance_shape)) + 1):
            x = np.concatenate(list(bags.take(positions)))
            scaler.partial_fit(
                x[:, :, ::4, ::4].transpose(0, 2, 3, 1).reshape(-1, x.shape[1]) / 255 if self.images else x
            )
        self.mean.view(-1).copy_(torch.from_numpy(scaler.mean_))
        self.scale.view(-1).copy_(torch.from_numpy(scaler.scale_))
        return self

    def forward(self, stored: Tensor, boost: float = 1.0) -> Tensor:
        """Return the instances as the likelihood sees them. `boost` multiplies the augmentation's strength."""
        x = stored / 255 if self.images else ((stored - self.mean) / self.scale).clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        if not (self.training and self.strength * boost):
            return x
        with torch.autocast(x.device.type, enabled=False):
            return self.augmentation(x, self.strength * boost)

    def for_encoder(self, x: Tensor) -> Tensor:
        return ((x - self.mean) / self.scale).contiguous(memory_format=torch.channels_last) if self.images else x
