"""Choosing the device on which a network runs, and putting tensors on it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Settings

CPU = torch.device("cpu")
FREE_SHARE = 0.3  # of a GPU's memory, which data leave to the networks of all its workers
SMALL_SHARE = 0.002  # which a set of data may take however busy the card is


def training_device(settings: Mapping[str, Any] | None, gpu: int = 0) -> torch.device:
    """Return the device that the trainer settings ask for. Apple's GPU is taken only if a GPU is demanded."""
    asked = accelerator_of(settings)
    if asked in ("gpu", "mps") and torch.backends.mps.is_available():
        return torch.device("mps")
    device = inference_device(settings, gpu)
    if device == CPU and asked not in ("auto", "cpu"):
        raise InputError(
            Settings({"trainer.accelerator": asked}),
            ", but PyTorch finds no such GPU here that it can use. To train without one, add: ",
            Settings({"trainer.accelerator": "cpu"}),
        )
    return device


def inference_device(settings: Mapping[str, Any] | None, gpu: int = 0) -> torch.device:
    """Return the GPU of that index if there is one now, wherever the model was trained."""
    return torch.device("cuda", gpu) if accelerator_of(settings) not in ("cpu", "mps") and _cuda_works(gpu) else CPU


def device_name(device: torch.device) -> str:
    """Return the device as a fold's record names it: the model of a CUDA card, or CPU or MPS."""
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()


def has_bfloat16(device: torch.device) -> bool:
    """Tell whether the hardware computes in bfloat16 natively. Emulating it is slower than 32 bits."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == CPU and bool(torch.cpu._is_avx512_bf16_supported())


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep a GPU's convolutions and products from rounding to 10 bits, so that it predicts what a CPU does."""
    backends: list[Any] = [torch.backends.cudnn.conv, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision


def usable_cards() -> dict[int, tuple[int, int]]:
    """Return the free and the total bytes of each visible CUDA card that runs a kernel, by its index."""
    return {gpu: torch.cuda.mem_get_info(gpu) for gpu in range(torch.cuda.device_count()) if _cuda_works(gpu)}


def is_card_lost() -> bool:
    """Tell whether this process can no longer use CUDA, as after a device-side assert."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def send(tensor: Tensor, device: torch.device | None) -> Tensor:
    """Copy a tensor to a device. Only on CUDA is the copy not waited for: MPS could read a tensor after it is freed."""
    return tensor.to(device, non_blocking=device is not None and device.type == "cuda")


def reserve_on_gpu(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor | None:
    """Return an empty tensor on the card, or None if it would leave too little memory free.

    Workers share a card, so the memory is taken first, and what is left is checked afterwards.
    """
    torch.cuda.empty_cache()  # what earlier folds freed
    try:
        reserved = torch.empty(shape, dtype=dtype, device=device)
    except torch.OutOfMemoryError:
        return None
    free, total = torch.cuda.mem_get_info(device)
    if free >= FREE_SHARE * total or reserved.nbytes <= SMALL_SHARE * total:
        return reserved
    del reserved
    torch.cuda.empty_cache()
    return None


def accelerator_of(settings: Mapping[str, Any] | None) -> str:
    """Return the accelerator that the trainer settings ask for, which is "auto" by default."""
    return (settings or {}).get("accelerator") or "auto"


@cache
def _cuda_works(gpu: int) -> bool:
    """Run a kernel, since a card is also listed if its driver is too old or PyTorch was not built for it."""
    if not torch.cuda.is_available():
        return False
    try:
        return bool(torch.ones(1, device=torch.device("cuda", gpu)).item())
    except RuntimeError as error:
        if "out of memory" in str(error):  # it may pass, and then a cell's folds would be on different devices
            raise
        logging.getLogger(__name__).warning(
            "PyTorch cannot use the GPU: %s\nTo use it, install a build of PyTorch that suits the card and its driver.",
            str(error).partition("\n")[0],
        )
        return False
