"""The callbacks that every training gets, and early stopping."""

import copy
import json
import math
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
from tqdm import tqdm

from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing
from fewlabel.nn.module import Trainable

CURVES_SECONDS = 2.0  # between two writes of the training curves


class Curves(pl.callbacks.Checkpoint):
    """Keeps the last value in each epoch of all that `self.log` was given, and shows the curves so far in a file.

    It is a Checkpoint since Lightning calls those after the module's own hooks.
    """

    def __init__(self, path: Path | None) -> None:
        self.path, self.written_at = path, 0.0
        self.logged: dict[str, list[float]] = {}

    def of(self, module: pl.LightningModule) -> dict[str, list[Any]]:
        """Return the logged curves with those that the module keeps itself. One that began late starts with NaN."""
        curves = self.logged | (module.history if isinstance(module, Trainable) else {})
        n_epochs = max(map(len, curves.values()), default=0)
        return {name: [math.nan] * (n_epochs - len(curve)) + curve for name, curve in curves.items()}

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Add the epoch's values, and now and then write the file, for a tracker that may be on another machine."""
        for name, value in trainer.callback_metrics.items():
            self.logged.setdefault(name, []).append(float(value))
        if self.path and time.monotonic() - self.written_at >= CURVES_SECONDS:
            means = {name: [float(np.mean(epoch)) for epoch in curve] for name, curve in self.of(module).items()}
            with suppress(PermissionError), replacing(self.path) as draft:  # on Windows, while it is being read
                draft.write_text(json.dumps(means), encoding="utf-8")
            self.written_at = time.monotonic()

    def state_dict(self) -> dict[str, Any]:
        """Return the curves, so that those of a resumed fit are whole."""
        return self.logged

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take the curves from a checkpoint."""
        self.logged = state_dict


class Resumable(pl.callbacks.Checkpoint):
    """Saves between epochs when enough time has passed."""

    def __init__(self, path: Path, seconds: float) -> None:
        self.path, self.seconds = path, seconds
        self.saved_at = time.monotonic()

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Save, unless a callback has just stopped the training: a resumed fit would not know that."""
        last = trainer.current_epoch + 1 == trainer.max_epochs
        is_due = time.monotonic() - self.saved_at >= self.seconds or (last and self.path.exists())
        if is_due and not trainer.should_stop:
            with replacing(self.path) as draft:
                trainer.save_checkpoint(draft)
            self.saved_at = time.monotonic()


class Undisturbed(pl.Callback):
    """Undoes two things that Lightning and PyTorch do to a training."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Hand SIGTERM back to the program, and on a CPU keep the optimisers from asking for CUDA in every step.

        Lightning would exit with 0, and would stop a job that is being requeued.
        """
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)
        for optimizer in trainer.optimizers if module.device.type == "cpu" else ():
            for check in ("_cuda_graph_capture_health_check", "_accelerator_graph_capture_health_check"):
                setattr(optimizer, check, lambda: None)


class StopAtBest(pl.callbacks.EarlyStopping):
    """Lightning's early stopping, which also goes back to the weights of the best epoch."""

    def __init__(self, monitor: str, mode: str | None = None, patience: int = 10, min_delta: float = 0.0) -> None:
        if mode is None and "loss" not in monitor:
            raise InputError(f"Is {monitor} best at its max or its min? Set that as the early stopping's mode.")
        super().__init__(monitor, min_delta, patience, mode=mode or "min")
        self.best_weights: dict[str, Any] = {}

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Check the figure, unless validation does."""
        self._watched(super().on_train_epoch_end, trainer, module)

    def on_validation_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Check the figure, unless the epoch's end does."""
        self._watched(super().on_validation_end, trainer, module)

    def on_fit_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Load the best weights."""
        if self.best_weights:
            module.load_state_dict(self.best_weights)

    def state_dict(self) -> dict[str, Any]:
        """Return the best weights too, for a resumed fit."""
        return super().state_dict() | {"best_weights": self.best_weights}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take them from a checkpoint."""
        super().load_state_dict(state_dict)
        self.best_weights = state_dict["best_weights"]

    def _watched(self, check: Any, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        before = self.best_score
        check(trainer, module)
        if self.best_score is not before:
            self.best_weights = copy.deepcopy(dict(module.state_dict()))


class Progress(pl.Callback):
    """A bar of epochs, which shows only in a terminal and after two seconds."""

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Open the bar."""
        self.bar = tqdm(total=trainer.max_epochs, unit="epoch", leave=False, disable=None, delay=2)

    def on_train_epoch_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Count an epoch."""
        self.bar.update()

    def on_train_end(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Close the bar."""
        self.bar.close()
