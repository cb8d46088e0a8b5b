"""The callbacks that every training gets, beside the user's own."""

import json
import math
import signal
import threading
import time
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
from tqdm import tqdm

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
            with replacing(self.path) as draft:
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


class OwnSignals(pl.Callback):
    """Hands SIGTERM back to the program. Lightning would exit with 0, and would stop a job that is being requeued."""

    def __init__(self) -> None:
        self.handler = signal.getsignal(signal.SIGTERM)

    def on_train_start(self, trainer: pl.Trainer, module: pl.LightningModule) -> None:
        """Put the program's handler back."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, self.handler)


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
