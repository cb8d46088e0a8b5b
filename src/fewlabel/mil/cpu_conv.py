"""Convolution, 2 x 2 max pooling and ReLU as one step, for training on a CPU. The results are PyTorch's.

Only one output in four wins its pool and about half of those pass the ReLU, so seven eighths of a dense backward
pass multiply by zero. This one visits the rest alone. By `scripts/bench_mil.py --convolution`, that makes a whole fit
1.3 (grey) to 1.5 (colour) times as fast in full precision, and 1.2 to 1.0 times in bfloat16.
"""

from typing import Any

import numpy as np
import torch
from numba import njit, uint64
from torch import Tensor
from torch.nn import functional as F

VECTOR = 32  # kernels are padded to a multiple of this, so that no loop ends in a slow scalar tail


class ConvPoolReLU(torch.autograd.Function):
    """The fused step as a function for autograd. It takes no padding, so pad the images first."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """Compute the step with PyTorch, and keep which output won each pool."""
        pooled, winners = F.max_pool2d(F.conv2d(x, weight, bias), 2, return_indices=True)
        context.save_for_backward(x, weight, pooled.relu_(), winners)
        return pooled

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        """Return the gradients of the images, the kernels and the bias, from the winning outputs alone."""
        x, weight, pooled, winners = context.saved_tensors
        passed = torch.ops.aten.threshold_backward(gradient, pooled, 0).to(weight.dtype)
        x, kernels, g, winners = (
            tensor.detach().permute(0, 2, 3, 1).contiguous() for tensor in (x.to(weight.dtype), weight, passed, winners)
        )
        wanted = context.needs_input_grad[0]
        padded = F.pad(kernels.flatten(1), (0, -kernels[0].numel() % VECTOR))
        dx, dw = torch.zeros_like(x if wanted else x[:0]), torch.zeros_like(padded)
        tensors = x, padded, g.flatten(1, 2), winners.flatten(1, 2), dx, dw
        _accumulate(weight.shape[-1], *(tensor.numpy() for tensor in tensors))
        dw = dw[:, : kernels[0].numel()].reshape(kernels.shape).contiguous()
        return dx.permute(0, 3, 1, 2) if wanted else None, dw.permute(0, 3, 1, 2), g.sum(dim=(0, 1, 2))


@njit(cache=True, nogil=True, fastmath={"contract"})
def _accumulate(
    side: int, x: np.ndarray, kernels: np.ndarray, g: np.ndarray, winners: np.ndarray, dx: np.ndarray, dw: np.ndarray
) -> None:
    """Add to `dw`, and to `dx` unless it is empty. Channels are last, so each line of a window is one run of memory."""
    n_images, height, width, channels = x.shape
    rows, columns = height - side + 1, width - side + 1
    run = uint64(side * channels)
    x, dx = x.ravel(), dx.ravel()
    windows = np.zeros((rows * columns, kernels.shape[1]), x.dtype)
    total = np.empty_like(kernels[:1])
    starts = np.array([(r * width + c) * channels for r in range(rows) for c in range(columns)])
    # The non-zero gradients, listed for one kernel and for each window.
    places, by_kernel = np.zeros((1, g.shape[1] + 4), np.uint32), np.zeros((1, g.shape[1] + 4), x.dtype)
    won = np.zeros((len(windows), len(dw) + 4), np.uint32)
    by_window = np.zeros((len(windows), len(dw) + 4), x.dtype)
    counts = np.zeros(len(windows), np.int64)
    for image in range(n_images):
        for window in range(len(windows)):
            for line in range(side):
                start, inside = uint64(starts[window] + (image * height + line) * width * channels), uint64(line) * run
                for t in range(run):  # unsigned indices need no check for wrapping, so such loops vectorise
                    windows[window, inside + t] = x[start + t]
        counts[:] = 0
        for kernel in range(len(dw)):
            found = 0
            for pool in range(g.shape[1]):
                window, factor = uint64(winners[image, pool, kernel]), g[image, pool, kernel]
                places[0, found], by_kernel[0, found] = window, factor
                found += factor != 0
                if len(dx):
                    won[window, counts[window]], by_window[window, counts[window]] = kernel, factor
                    counts[window] += factor != 0
            _add_rows(dw, kernel, windows, places, by_kernel, 0, found)
        for window in range(len(windows) if len(dx) else 0):
            total[:] = 0
            _add_rows(total, 0, kernels, won, by_window, window, counts[window])
            for line in range(side):
                start, inside = uint64(starts[window] + (image * height + line) * width * channels), uint64(line) * run
                for t in range(run):
                    dx[start + t] += total[0, inside + t]


@njit(cache=True, inline="always")
def _add_rows(
    out: np.ndarray, row: int, source: np.ndarray, chosen: np.ndarray, factors: np.ndarray, entry: int, n: int
) -> None:
    """out[row] += factors[entry, :n] @ source[chosen[entry, :n]], four rows at a time, which saves most stores."""
    for k in range(n, n + 3):
        factors[entry, k] = 0
    for k in range(0, n, 4):
        a, b, c, d = chosen[entry, k], chosen[entry, k + 1], chosen[entry, k + 2], chosen[entry, k + 3]
        p, q, r, s = factors[entry, k], factors[entry, k + 1], factors[entry, k + 2], factors[entry, k + 3]
        for t in range(out.shape[1]):
            out[row, t] += p * source[a, t] + q * source[b, t] + r * source[c, t] + s * source[d, t]
