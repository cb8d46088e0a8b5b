"""Running a LightningModule quietly, reproducibly and resumably."""

import copy
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import pytorch_lightning as pl
import safetensors.numpy
import torch
from pytorch_lightning.utilities.exceptions import SIGTERMException

from fewlabel.core.errors import InputError, TrainingError
from fewlabel.core.files import replacing
from fewlabel.core.hashing import derive_seed
from fewlabel.core.messages import Settings
from fewlabel.nn.callbacks import Curves, Progress, Resumable, Undisturbed
from fewlabel.nn.devices import CPU, device_name, training_device
from fewlabel.nn.module import AGAINST_DIVERGENCE, Trainable
from fewlabel.nn.trainer import KEEP_WEIGHTS, make_trainer, quiet, without_callbacks
from fewlabel.parts.context import FitContext

CHECKED_BAGS = 4  # by `check_restored`

Module = TypeVar("Module", bound=pl.LightningModule)


class Batches(Protocol):
    """A source of training batches, whose length is the steps of an epoch."""

    def __len__(self) -> int: ...

    def epoch(self, rng: np.random.Generator) -> Iterator[Any]:
        """Yield one epoch's batches, on the training device. All that is random in them comes from `rng`."""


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


class _SameEpochs(_Epochs):
    """The batches of validation, which leave the training's random numbers alone."""

    def __iter__(self) -> Iterator[Any]:
        yield from self.batches.epoch(np.random.default_rng(self.seed))


@dataclass(frozen=True)
class Training:
    """A network with its first weights, and all that the training loop needs. `run` trains the network in place."""

    module: Any  # a LightningModule
    make_batches: Callable[[torch.device], Batches]
    settings: Mapping[str, Any] | None  # of Lightning's Trainer
    seed: int
    mixed: bool = False  # as in `make_trainer`
    make_validation: Callable[[torch.device], Batches] | None = None
    is_pretraining: bool = False  # it uses no labels, and gets none of the user's callbacks
    curves: dict[str, list[Any]] = field(default_factory=dict)  # filled by `run`, with a value for each epoch

    def run(self, context: FitContext) -> None:
        """Run the loop, from the fold's last checkpoint if there is one."""
        device, module = training_device(self.settings, context.gpu), self.module
        checkpoint = context.checkpoints.next() if context.checkpoints else None
        curves = Curves(checkpoint.with_suffix(".curves") if checkpoint else None)
        trainer = self._trainer(context, device, curves, checkpoint)
        context.note_device(f"{device_name(device)}, {trainer.precision.removesuffix('-true')}")
        with quiet(), seeded_for(self.seed, device):
            epochs = _Epochs(self.make_batches(device), trainer, self.seed)
            validation = self.make_validation and _SameEpochs(self.make_validation(device), trainer, self.seed)
            try:
                trainer.fit(module, epochs, validation, ckpt_path=checkpoint if _is_readable(checkpoint) else None)
            except SIGTERMException:  # it came before training started
                raise SystemExit(128 + signal.SIGTERM) from None
            finally:
                del epochs.batches  # a Trainer's reference cycles would keep the data in memory during later folds
        self.curves.update(curves.of(module))
        _load_best(trainer, module)
        if isinstance(module, Trainable):
            module.after_training()
        if not all(parameter.isfinite().all() for parameter in module.parameters()):
            raise TrainingError("The weights became non-finite. ", AGAINST_DIVERGENCE)
        if (self.settings or {}).get(KEEP_WEIGHTS):
            with replacing(Path(trainer.default_root_dir, "weights.safetensors")) as draft:
                safetensors.numpy.save_file(weights_of(module), draft)

    def _trainer(
        self, context: FitContext, device: torch.device, curves: Curves, checkpoint: Path | None
    ) -> pl.Trainer:
        settings = without_callbacks(self.settings) if self.is_pretraining else self.settings
        logs = context.logs and context.logs.next("pretraining" if self.is_pretraining else "")
        if logs:  # an estimator may train twice, and callbacks and loggers keep a state
            settings = copy.deepcopy(settings)
        last = Resumable(checkpoint, context.checkpoints.seconds) if checkpoint and context.checkpoints else Progress()
        ours = [Undisturbed(), curves, last]
        trainer = make_trainer(settings, device, self.mixed, ours, logs)
        theirs = [one for one in trainer.callbacks if one not in ours]  # type: ignore[attr-defined]
        if self.make_validation is None:
            of_module = self.module.configure_callbacks()
            _check_monitors([*theirs, *(of_module if isinstance(of_module, Sequence) else [of_module])])
        if isinstance(self.module, Trainable):
            self.module.logs_terms = bool(theirs or trainer.loggers)
        return trainer


def _check_monitors(callbacks: Iterable[pl.Callback]) -> None:
    for callback in callbacks:
        if str(monitor := getattr(callback, "monitor", None)).startswith("val"):
            raise InputError(
                f"{type(callback).__name__} watches {monitor}, and no labels are held out for validation. Add: ",
                Settings({"protocol.validation": 0.2}),
            )


def _load_best(trainer: pl.Trainer, module: pl.LightningModule) -> None:
    """If a ModelCheckpoint watched some figure, the weights of its best epoch are the ones that predict."""
    for callback in trainer.checkpoint_callbacks:
        if isinstance(callback, pl.callbacks.ModelCheckpoint) and callback.monitor and callback.best_model_path:
            best = torch.load(callback.best_model_path, map_location="cpu", weights_only=False)  # this fit wrote it
            module.load_state_dict(best["state_dict"])
            return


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


def check_restored(trained: Any, restored: Any, predict: Callable[[Any], torch.Tensor]) -> None:
    """Refuse a module that predicts otherwise once it is made anew from its weights, as it is for every prediction."""
    trained = trained.to(restored.device, restored.dtype).eval()
    outputs = []
    for module in (trained, restored):
        with seeded_for(0), torch.inference_mode():
            outputs.append(predict(module))
    if not torch.allclose(outputs[0], outputs[1], rtol=1e-3, atol=1e-3):
        raise InputError(
            "The network predicts otherwise when it is made anew from its state_dict, so some of its "
            "state lies outside that. Keep each tensor that is drawn or learnt as a Parameter, or by register_buffer."
        )


def _seed_torch(seed: int, device: torch.device) -> None:
    # torch.manual_seed also queues a call for every kind of device, which costs a millisecond.
    torch.default_generator.manual_seed(seed)
    if device != CPU:
        torch.get_device_module(device).manual_seed(seed)  # seeds the current card, which Lightning has set


def _is_readable(checkpoint: Path | None) -> bool:
    if checkpoint is None or not checkpoint.exists():
        return False
    try:
        torch.load(checkpoint, map_location="cpu", weights_only=True)
    except Exception:  # it is damaged, and training from the start gives the same weights
        return False
    return True
