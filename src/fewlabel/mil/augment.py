"""Random changes that keep an instance's class, drawn for a whole batch on its device."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _uniform(x: Tensor, *shape: int) -> Tensor:
    return torch.empty(len(x), *shape, device=x.device).uniform_(-1, 1)


class Affine(nn.Module):
    """For digits: small shifts, and a random linear map near the identity, which turns, scales and shears."""

    def forward(self, x: Tensor, strength: float) -> Tensor:
        theta = torch.eye(2, 3, device=x.device) + 0.2 * strength * _uniform(x, 2, 3)
        height, width = x.shape[2:]
        rows, columns = ((2 * torch.arange(n, device=x.device) + 1) / n - 1 for n in (height, width))
        points = torch.stack([columns.repeat(height), rows.repeat_interleave(width), x.new_ones(height * width)])
        grid = (theta.flatten(0, 1) @ points).view(-1, 2, height, width).permute(0, 2, 3, 1)  # faster than affine_grid
        return F.grid_sample(x, grid, align_corners=False)


class Tissue(nn.Module):
    """For H&E: flips and quarter turns, and more or less of each stain (colour deconvolution, Ruifrok and Johnston)."""

    stains: Tensor
    unmix: Tensor

    def __init__(self) -> None:
        super().__init__()
        stains = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]]).T  # a column a stain
        self.register_buffer("stains", stains, persistent=False)
        self.register_buffer("unmix", stains.inverse(), persistent=False)

    def forward(self, x: Tensor, strength: float) -> Tensor:
        coins = _uniform(x, 3, 1, 1, 1) > 0
        x = torch.where(coins[:, 0], x.flip(2), x)
        x = torch.where(coins[:, 1], x.flip(3), x)
        if x.shape[2] == x.shape[3]:
            x = torch.where(coins[:, 2], x.transpose(2, 3), x)
        remix = (self.stains * (1 + 0.25 * strength * _uniform(x, 1, 3))) @ self.unmix  # (N, 3, 3)
        offset = self.stains @ (0.05 * strength * _uniform(x, 3, 1))
        return torch.baddbmm(offset, remix, x.clamp(min=1 / 255).log().flatten(2)).exp().clamp(max=1).view(x.shape)


class Noise(nn.Module):
    """For standardised features."""

    def forward(self, x: Tensor, strength: float) -> Tensor:
        return x + 0.2 * strength * torch.randn_like(x)


AUGMENTATIONS = {"affine": Affine, "tissue": Tissue, "noise": Noise}
