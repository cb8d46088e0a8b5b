"""Running a LightningModule quietly, reproducibly and resumably."""

import json
import logging
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor
from tqdm import tqdm

from fewlabel.checks import check_choice
from fewlabel.core.environment import environment
from fewlabel.core.errors import InputError, TrainingError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import derive_seed
from fewlabel.core.messages import Message, Setting, Settings
from fewlabel.nn.devices import CPU, device_name, has_bfloat16, training_device
from fewlabel.parts.context import ACCELERATORS, FitContext

PRECISIONS = ("32", "32-true", "64", "64-true", "bf16", "bf16-mixed", "16", "16-mixed")
# Adam asks for CUDA in every step. With the check that Lightning sets, a machine with no driver seeks one each time.
CACHED_CUDA_CHECK = {"PYTORCH_NVML_BASED_CUDA_CHECK": "0"}
CURVES_SECONDS = 2.0  # between two writes of the training curves
AGAINST_DIVERGENCE = Message("Lower the learning_rate, or set ", Settings({"trainer.precision": 32}), ".")
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False, "enable_model_summary": False}


class Batches(Protocol):
    """A source of training batches, whose length is the steps of an epoch."""

    def __len__(self) -> int: ...

    def epoch(self, rng: np.random.Generator) -> Iterator[Any]:
        """Yield one epoch's batches, on the training device. All that is random in them comes from `rng`."""


class Trainable(pl.LightningModule):
    """Trains with Adam on the "loss" among its `loss_terms`, and keeps each term's mean per epoch in `history`.

    Terms are summed on the device and read once an epoch: `self.log` costs a millisecond a step.
    """

    def __init__(self, learning_rate: float, weight_decay: float) -> None:
        super().__init__()
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.history: dict[str, list[Any]] = {}  # in a stack of folds, each value is a list
        self.progress = 1.0  # the share of training that is done after the current epoch
        self.n_epochs = 1
        self._steps: list[dict[str, Tensor]] = []

    def loss_terms(self, batch: Any) -> dict[str, Tensor]:
        """Return what is minimised as "loss", and under other names any figures for the training curves."""
        raise NotImplementedError

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """Return Adam over the weights that are not frozen."""
        trained = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.Adam(
            trained, self.learning_rate, (0.9, 0.999), weight_decay=self.weight_decay, fused=self.may_fuse
        )

    @property
    def may_fuse(self) -> bool:
        """Whether the optimiser may be a fused one, whose gradients Lightning refuses to clip in mixed precision."""
        return not (self.trainer.gradient_clip_val and self.trainer.precision.endswith("mixed"))

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: torch.optim.Optimizer) -> None:
        """Drop the gradients directly, since the wrappers of `zero_grad` take 3% of a small network's step."""
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Leave a batch where it is, since batches are made on the device."""
        return batch

    def on_train_epoch_start(self) -> None:
        """Update `progress`, and set this epoch's learning rate."""
        self.n_epochs = max(1, round(self.trainer.estimated_stepping_batches / self.trainer.num_training_batches))
        self.progress = min(1.0, (self.current_epoch + 1) / self.n_epochs)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.learning_rate * self.rate_factor()

    def rate_factor(self) -> float:
        """Return the share of the learning rate that this epoch uses.

        The last weights are the ones that predict, so the rate falls linearly over the last third.
        """
        return min(1.0, 3 * (1 - self.progress + 1 / self.n_epochs))

    def training_step(self, batch: Any) -> Tensor:
        """Keep the step's terms and return its loss, which in a stack is the sum over the folds."""
        terms = self.loss_terms(batch)
        self._steps.append({name: value.detach() for name, value in terms.items()})
        return terms["loss"].sum()

    def on_train_epoch_end(self) -> None:
        """Add each term's mean to `history`, and raise a TrainingError if one is not finite."""
        if not self._steps:
            return
        means = [torch.stack([step[name] for step in self._steps]).float().mean(dim=0) for name in self._steps[0]]
        for name, mean in zip(self._steps[0], torch.stack(means).tolist(), strict=True):
            self.history.setdefault(name, []).append(mean)
            if not np.isfinite(mean).all():
                raise TrainingError(f"The {name} became {mean} in epoch {self.current_epoch + 1}. ", AGAINST_DIVERGENCE)
        self._steps.clear()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Put `history` into a checkpoint."""
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Take `history` from a checkpoint, so that the curves of a resumed fit are whole."""
        self.history = checkpoint["history"]


Module = TypeVar("Module", bound=Trainable)


class _Epochs:
    """Seeds each epoch from its number, so that a resumed fit needs no generator state."""

    def __init__(self, batches: Batches, trainer: pl.Trainer, seed: int) -> None:
        self.batches, self.trainer, self.seed = batches, trainer, seed

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Any]:
        seed = derive_seed(self.seed, self.trainer.current_epoch)
        _seed_torch(seed, self.trainer.strategy.root_device)
        yield from self.batches.epoch(np.random.default_rng(seed))


class _Resumable(pl.callbacks.Checkpoint):
    """Saves between epochs when enough time has passed. Lightning calls a Checkpoint after the module's own hook."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self.saved_at = time.monotonic()
        self.curves_at = 0.0

    def on_train_epoch_end(self, trainer: pl.Trainer, module: Any) -> None:
        last = trainer.current_epoch + 1 == trainer.max_epochs
        if time.monotonic() - self.saved_at >= self.seconds or (last and self.path.exists()):
            with replacing(self.path) as draft:
                trainer.save_checkpoint(draft)
            self.saved_at = time.monotonic()
        if time.monotonic() - self.curves_at >= CURVES_SECONDS:  # for a tracker, which may be on another machine
            means = {name: [float(np.mean(epoch)) for epoch in curve] for name, curve in module.history.items()}
            with replacing(self.path.with_suffix(".curves")) as draft:
                draft.write_text(json.dumps(means), encoding="utf-8")
            self.curves_at = time.monotonic()


class _OwnSignals(pl.Callback):
    """Hands SIGTERM back to the program. Lightning would exit with 0, and would stop a job that is being requeued."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)


class _Progress(pl.Callback):
    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar = tqdm(total=trainer.max_epochs, unit="epoch", leave=False, disable=None, delay=2)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar.update()

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        self.bar.close()


def make_trainer(
    settings: Mapping[str, Any] | None, device: torch.device = CPU, mixed: bool = False, callback: Any = None
) -> pl.Trainer:
    """Make a Trainer on `device`. The default checks the settings on any machine, such as a cluster's login node.

    `mixed` allows bfloat16 where the hardware has it and no precision is set.
    """
    given = {name: value for name, value in (settings or {}).items() if value is not None}
    if given.get("devices", 1) != 1:
        raise InputError(
            Setting("trainer.devices"), " must be 1: folds are spread over the GPUs in CUDA_VISIBLE_DEVICES instead."
        )
    if given.get("max_epochs") == 0 or given.get("max_steps") == 0:
        raise InputError(Setting("trainer.max_epochs"), " and ", Setting("trainer.max_steps"), " must be 1 or more.")
    check_choice("trainer.accelerator", given.get("accelerator", "auto"), ACCELERATORS)
    check_choice("trainer.precision", str(given.get("precision", 32)), PRECISIONS)
    if mixed and has_bfloat16(device):
        given.setdefault("precision", "bf16-mixed")
    place = {"accelerator": device.type, "devices": [device.index] if device.type == "cuda" else 1}
    arguments = {"max_epochs": 100, **QUIET, **given, **place}
    if callback is not None:
        arguments |= {"callbacks": [callback, _OwnSignals()], "enable_checkpointing": isinstance(callback, _Resumable)}
    with _quiet():
        try:
            return pl.Trainer(plugins=[LightningEnvironment()], **arguments)  # never joins the tasks of a Slurm job
        except Exception as error:
            raise InputError(f"Lightning refuses the trainer settings: {error}") from error


@dataclass(frozen=True)
class Training:
    """A network with its first weights, and all that the training loop needs. `run` trains the network in place."""

    module: Trainable
    make_batches: Callable[[torch.device], Batches]
    settings: Mapping[str, Any] | None  # of Lightning's Trainer
    seed: int
    mixed: bool = False  # as in `make_trainer`

    def run(self, context: FitContext) -> None:
        """Run the loop, from the fold's last checkpoint if there is one."""
        device = training_device(self.settings, context.gpu)
        if context.checkpoints is None:
            trainer = make_trainer(self.settings, device, self.mixed, _Progress())
            resume_from = None
        else:
            path = context.checkpoints.next()
            trainer = make_trainer(self.settings, device, self.mixed, _Resumable(path, context.checkpoints.seconds))
            resume_from = path if _is_readable(path) else None
        context.note_device(f"{device_name(device)}, {trainer.precision.removesuffix('-true')}")
        with _quiet(), seeded_for(self.seed, device), environment(CACHED_CUDA_CHECK):
            epochs = _Epochs(self.make_batches(device), trainer, self.seed)
            try:
                trainer.fit(self.module, epochs, ckpt_path=resume_from)
            except SIGTERMException:  # it came before training started
                raise SystemExit(128 + signal.SIGTERM) from None
            finally:
                del epochs.batches  # a Trainer's reference cycles would keep the data in memory during later folds
        if not all(parameter.isfinite().all() for parameter in self.module.parameters()):
            raise TrainingError("The weights became non-finite. ", AGAINST_DIVERGENCE)


@contextmanager
def seeded_for(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed the CPU, where first weights are drawn, and afterwards restore its generator and the device's."""
    with torch.random.fork_rng([device.index] if device.type == "cuda" else []):
        _seed_torch(seed, CPU)
        yield


def weights_of(module: torch.nn.Module) -> dict[str, np.ndarray]:
    """Return a module's weights and buffers as NumPy arrays, which can be saved without pickle."""
    return {name: value.cpu().contiguous().numpy() for name, value in module.state_dict().items()}


def restore(make_module: Callable[[], Module], weights: Mapping[str, np.ndarray], device: torch.device) -> Module:
    """Make a module with these weights, ready to predict. The caller's random numbers are left as they were."""
    with torch.random.fork_rng([]):
        module = make_module()
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return module.to(device).eval()


def _seed_torch(seed: int, device: torch.device) -> None:
    # torch.manual_seed also queues a call for every kind of device, which costs a millisecond.
    torch.default_generator.manual_seed(seed)
    if device != CPU:
        torch.get_device_module(device).manual_seed(seed)  # seeds the current card, which Lightning has set


def _is_readable(checkpoint: Path) -> bool:
    if not checkpoint.exists():
        return False
    try:
        torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception:  # it is damaged, and training from the start gives the same weights
        return False
    return True


@contextmanager
def _quiet() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        for logger in loggers:
            logger.setLevel(logging.ERROR)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
