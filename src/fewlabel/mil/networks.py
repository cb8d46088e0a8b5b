"""Instance encoders, and decoders that mirror them."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

KINDS = ("features", "grey", "colour")
CHUNK_VALUES = 2**19  # input values that go through an encoder at once outside training
Shape = tuple[int, ...]


def instance_kind(shape: Shape) -> str:
    """Return which of `KINDS` an instance of this shape is."""
    if len(shape) == 1:
        return "features"
    return "grey" if shape[0] == 1 else "colour"


def instances_a_chunk(shape: Shape) -> int:
    """Return how many such instances go through an encoder at once outside training."""
    return max(1, CHUNK_VALUES // math.prod(shape))


class Downsample(nn.Conv2d):
    """A convolution, 2 x 2 max pooling and ReLU. The last two commute, and this order is a quarter of the work."""

    in_stack = False  # of folds, where only PyTorch's own operations can be mapped

    def forward(self, x: Tensor) -> Tensor:
        """Apply the three steps. While training on a CPU, use the version with the sparse backward pass."""
        if self.in_stack or x.device.type != "cpu" or x.dtype == torch.float64 or not torch.is_grad_enabled():
            return nn.functional.max_pool2d(super().forward(x), 2).relu()
        from fewlabel.mil.cpu_conv import ConvPoolReLU  # a GPU needs no Numba

        padded = nn.functional.pad(x, [int(self.padding[0])] * 4) if self.padding[0] else x
        return ConvPoolReLU.apply(padded, self.weight, self.bias)


class Upsample(nn.Module):
    """A transposed convolution of stride 2, computed as a sub-pixel convolution, which CPUs run much faster."""

    def __init__(self, small: Shape, large: Shape) -> None:
        super().__init__()
        padding = math.ceil(max(large[1] - 2 * small[1], large[2] - 2 * small[2]) / 4) + 1
        self.conv = nn.Conv2d(small[0], 4 * large[0], 3, padding=padding)
        self.size = large[1:]

    def forward(self, x: Tensor) -> Tensor:
        """Double the height and width, and crop to the size that the encoder had here."""
        doubled = nn.functional.pixel_shuffle(self.conv(x.contiguous(memory_format=torch.channels_last)), 2)
        return doubled[:, :, : self.size[0], : self.size[1]]


@dataclass(frozen=True)
class Architecture:
    """Convolutions, each followed by 2 x 2 max pooling, and then dense layers."""

    shape: Shape  # of an instance
    convs: tuple[tuple[int, int, int], ...]  # (channels, kernel, padding)
    dense: tuple[int, ...]
    dropout: float

    takes_pixels: ClassVar[bool] = False  # in [0, 1], since it standardises them itself

    @property
    def rate_share(self) -> float:
        """The encoder's learning rate, relative to that of the other layers."""
        return 1.0

    def load_weights(self, encoder: nn.Module) -> None:
        """Give the layers that `encoder` made their pretrained weights. A fitted model has its own, and skips this."""

    @property
    def width(self) -> int:
        """The length of the vector that the encoder gives for an instance."""
        return self.dense[-1]

    @property
    def stages(self) -> list[Shape]:
        """The instance's shape before each convolution, and after the last."""
        shapes = [self.shape]
        for channels, kernel, padding in self.convs:
            shapes.append((channels, *((side + 2 * padding - kernel + 1) // 2 for side in shapes[-1][1:])))
        return shapes

    def encoder(self) -> nn.Sequential:
        """Make the layers that map (N, *shape) to (N, width)."""
        layers: list[nn.Module] = []
        for shape, (channels, kernel, padding) in zip(self.stages, self.convs, strict=False):
            layers.append(Downsample(shape[0], channels, kernel, padding=padding))
        layers.append(nn.Flatten())
        for n_in, n_out in itertools.pairwise((math.prod(self.stages[-1]), *self.dense)):
            layers += [nn.Linear(n_in, n_out), nn.ReLU()]
            if self.dropout:
                layers.append(nn.Dropout(self.dropout))
        return nn.Sequential(*layers)

    def decoder(self, latent: int) -> nn.Sequential:
        """Make the layers that map (N, latent) to (N, *shape), with no activation at the end."""
        layers: list[nn.Module] = []
        for n_in, n_out in itertools.pairwise((latent, *reversed(self.dense), math.prod(self.stages[-1]))):
            layers += [nn.ReLU(), nn.Linear(n_in, n_out)]
        layers.append(nn.Unflatten(1, self.stages[-1]))
        for small, large in itertools.pairwise(reversed(self.stages)):
            layers += [nn.ReLU(), Upsample(small, large)]
        return nn.Sequential(*layers[1:])


class Norm(nn.BatchNorm1d):
    """Batch normalisation whose statistics are frozen outside `learning_norms`: a few bags are too small a batch."""

    is_learning = False

    def forward(self, x: Tensor) -> Tensor:
        """Normalise by the batch while the statistics are being learned, and by the kept ones otherwise."""
        learning = self.is_learning and self.training
        return nn.functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, learning)


@contextmanager
def learning_norms(module: nn.Module) -> Iterator[None]:
    """Let every `Norm` in the module update its statistics for a while."""
    norms = [layer for layer in module.modules() if isinstance(layer, Norm)]
    for norm in norms:
        norm.is_learning = True
    yield
    for norm in norms:
        norm.is_learning = False


class NormalisedArchitecture(Architecture):
    """Convolutions of stride 2 in place of pooling, and a `Norm` after every layer."""

    @property
    def stages(self) -> list[Shape]:
        """The instance's shape before each convolution, and after the last. Odd sides are rounded up."""
        shapes = [self.shape]
        for channels, _, _ in self.convs:
            shapes.append((channels, *((side + 1) // 2 for side in shapes[-1][1:])))
        return shapes

    def encoder(self) -> nn.Sequential:
        """Make the layers that map (N, *shape) to (N, width). They need no biases, since each `Norm` has one."""
        layers: list[nn.Module] = []
        for shape, (channels, kernel, padding) in zip(self.stages, self.convs, strict=False):
            layers += [nn.Conv2d(shape[0], channels, kernel, 2, padding, bias=False), Norm(channels), nn.ReLU()]
        layers.append(nn.Flatten())
        for n_in, n_out in itertools.pairwise((math.prod(self.stages[-1]), *self.dense)):
            layers += [nn.Linear(n_in, n_out, bias=False), Norm(n_out), nn.ReLU(), nn.Dropout(self.dropout)]
        return nn.Sequential(*layers)
