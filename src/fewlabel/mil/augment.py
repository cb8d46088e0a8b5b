"""Random changes that keep an instance's class, drawn for a whole batch on its device."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def _uniform(x: Tensor, *shape: int) -> Tensor:
    return x.new_empty(len(x), *shape, dtype=torch.get_default_dtype()).uniform_(-1, 1)


class Affine(nn.Module):
    """For digits: small shifts, and a random linear map near the identity, which turns, scales and shears."""

    stackable = True

    def forward(self, x: Tensor, strength: float) -> Tensor:
        """Move each image of (N, channels, height, width) by an affine map of its own."""
        theta = torch.eye(2, 3, device=x.device) + 0.2 * strength * _uniform(x, 2, 3)
        height, width = x.shape[2:]
        rows, columns = ((2 * torch.arange(n, device=x.device) + 1) / n - 1 for n in (height, width))
        points = torch.stack([columns.repeat(height), rows.repeat_interleave(width), x.new_ones(height * width)])
        grid = (theta.flatten(0, 1) @ points).view(-1, 2, height, width).permute(0, 2, 3, 1)  # faster than affine_grid
        return F.grid_sample(x, grid, align_corners=False)


class Tissue(nn.Module):
    """For H&E: flips and quarter turns, and more or less of each stain (colour deconvolution, Ruifrok and Johnston)."""

    stackable = True

    stains: Tensor
    unmix: Tensor

    def __init__(self) -> None:
        super().__init__()
        stains = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]]).T  # a column a stain
        self.register_buffer("stains", stains, persistent=False)
        self.register_buffer("unmix", stains.inverse(), persistent=False)

    def forward(self, x: Tensor, strength: float) -> Tensor:
        """Flip, turn and restain each image of (N, 3, height, width). Only square images are turned."""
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

    stackable = True

    def forward(self, x: Tensor, strength: float) -> Tensor:
        """Add Gaussian noise with a standard deviation of 0.2 times `strength`."""
        return torch.randn_like(x).mul_(0.2 * strength).add_(x)  # in place, since a batch of slides is large


class Warp(nn.Module):
    """For strokes: a linear map near the identity, a smooth bending, and thicker or thinner lines."""

    KNOTS = 4  # a side of the lattice that is moved, and between whose points the movement is interpolated

    def forward(self, x: Tensor, strength: float) -> Tensor:
        """Bend each image, and raise its values to a random power, which changes the strokes' thickness."""
        x = _bent(x, 0.2 * strength, 0.14 * strength, self.KNOTS, "zeros")
        return x.clamp(min=1e-4).log().mul((0.8 * strength * _uniform(x, 1, 1, 1)).exp()).exp()


class WarpedTissue(Tissue):
    """For H&E: `Tissue`'s changes, after a slight bending."""

    def forward(self, x: Tensor, strength: float) -> Tensor:
        """Bend each image, mirroring it at its edges, and then flip and restain it."""
        x = _bent(x, 0.12 * strength, 0.06 * strength, Warp.KNOTS, "reflection")
        return super().forward(x, 1.5 * strength)


def _bent(x: Tensor, linear: float, bending: float, knots: int, padding: str) -> Tensor:
    """Resample images through a lattice of `knots` x `knots` points, moved by a linear map and each at random."""
    steps = torch.linspace(-1, 1, knots, device=x.device, dtype=x.dtype)
    lattice = torch.stack([steps.repeat(knots), steps.repeat_interleave(knots), steps.new_ones(knots**2)])
    moved = (torch.eye(2, 3, device=x.device) + linear * _uniform(x, 2, 3)).to(x.dtype) @ lattice
    moved = moved + bending * _uniform(x, 2, knots**2)
    unit_moves = torch.eye(knots**2, device=x.device, dtype=x.dtype).view(-1, 1, knots, knots)
    basis = F.interpolate(unit_moves, x.shape[2:], mode="bicubic", align_corners=True).flatten(1)
    grid = (moved.flatten(0, 1) @ basis).view(len(x), 2, *x.shape[2:]).permute(0, 2, 3, 1)
    return F.grid_sample(x, grid, padding_mode=padding, align_corners=True)


class Swap(Noise):
    """For standardised features: noise, and a fifth of the values taken from other instances."""

    def forward(self, x: Tensor, strength: float) -> Tensor:
        """Swap values between the rows of (N, features), and then add noise."""
        others = x[torch.randperm(len(x), device=x.device)]
        return super().forward(torch.where(torch.rand_like(x) < 0.2 * strength, others, x), strength)


AUGMENTATIONS = {
    "affine": Affine,
    "tissue": Tissue,
    "noise": Noise,
    "warp": Warp,
    "warped_tissue": WarpedTissue,
    "swap": Swap,
}
