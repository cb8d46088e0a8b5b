"""From the `trainer.*` settings to Lightning's Trainer, with a folder for what it writes."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.profilers import PassThroughProfiler

from fewlabel.checks import check_choice
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.nn.devices import CPU, has_bfloat16
from fewlabel.parts.building import tuned_part
from fewlabel.parts.context import ACCELERATORS, LogFolder

PRECISIONS = ("32", "32-true", "64", "64-true", "bf16", "bf16-mixed", "16", "16-mixed")
KEEP_WEIGHTS = "keep_weights"  # the one setting that is not Lightning's
USUAL = {
    "max_epochs": 100,
    "logger": False,
    "enable_model_summary": False,
    "num_sanity_val_steps": 0,
}


def make_trainer(
    settings: Mapping[str, Any] | None,
    device: torch.device = CPU,
    mixed: bool = False,
    callbacks: Sequence[pl.Callback] = (),
    logs: LogFolder | None = None,
) -> pl.Trainer:
    """Make a Trainer on `device`. The default checks the settings on any machine, such as a cluster's login node.

    `mixed` allows bfloat16 where the hardware has it and no precision is set. `callbacks` follow the user's own.
    """
    given = {name: value for name, value in (settings or {}).items() if value is not None}
    _check(given)
    given.pop(KEEP_WEIGHTS, None)
    if mixed and has_bfloat16(device):
        given.setdefault("precision", "bf16-mixed")
    folder = Path(given.get("default_root_dir") or (logs.root if logs else ""), logs.name if logs else "")
    own_callbacks = _listed("callbacks", given.get("callbacks"))
    if given.get("enable_checkpointing") and not any(isinstance(one, ModelCheckpoint) for one in own_callbacks):
        own_callbacks.append(ModelCheckpoint())
    if strays := [one for one in own_callbacks if not isinstance(one, pl.Callback)]:
        raise InputError(
            Setting("trainer.callbacks"),
            f" holds {strays[0]!r}, which is no Callback of pytorch_lightning. Of several, each has its settings under "
            "its name.",
        )
    given.setdefault("enable_progress_bar", any(isinstance(one, pl.callbacks.ProgressBar) for one in own_callbacks))
    all_callbacks = [*own_callbacks, *callbacks]
    place = {"accelerator": device.type, "devices": [device.index] if device.type == "cuda" else 1}
    arguments: dict[str, Any] = USUAL | given | place | {"default_root_dir": folder, "callbacks": all_callbacks}
    arguments["enable_checkpointing"] = any(isinstance(one, pl.callbacks.Checkpoint) for one in all_callbacks)
    with quiet():
        try:
            if not isinstance(arguments["logger"], bool):
                arguments["logger"] = [_logger(one, folder) for one in _listed("logger", arguments["logger"])]
            trainer = pl.Trainer(plugins=[LightningEnvironment()], **arguments)  # never joins the tasks of a Slurm job
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"Lightning refuses the trainer settings: {error}") from error
    if logs:
        _keep_folds_apart(trainer, folder, logs.name)
    return trainer


def without_callbacks(settings: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """Return the settings for a pretraining. Callbacks such as early stopping are meant for the training on labels."""
    return None if settings is None else {name: value for name, value in settings.items() if name != "callbacks"}


@contextmanager
def quiet() -> Iterator[None]:
    """Silence Lightning's notes and warnings, but for a profiler's report."""
    levels = {"pytorch_lightning": logging.ERROR, "lightning_fabric": logging.ERROR}
    levels["pytorch_lightning.profilers"] = logging.INFO
    before = {name: logging.getLogger(name).level for name in levels}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)
        try:
            yield
        finally:
            for name, level in before.items():
                logging.getLogger(name).setLevel(level)


def _check(given: dict[str, Any]) -> None:
    if given.get("devices", 1) != 1:
        raise InputError(
            Setting("trainer.devices"), " must be 1: folds are spread over the GPUs in CUDA_VISIBLE_DEVICES instead."
        )
    if given.get("max_epochs") == 0 or given.get("max_steps") == 0:
        raise InputError(Setting("trainer.max_epochs"), " and ", Setting("trainer.max_steps"), " must be 1 or more.")
    if given.get("max_epochs") == -1 and "max_steps" not in given:
        raise InputError(Setting("trainer.max_epochs"), " must be a number of epochs, which the schedule follows.")
    check_choice("trainer.accelerator", given.get("accelerator", "auto"), ACCELERATORS)
    check_choice("trainer.precision", str(given.get("precision", 32)), PRECISIONS)
    check_choice(f"trainer.{KEEP_WEIGHTS}", given.get(KEEP_WEIGHTS, False), (True, False))


def _listed(group: str, given: Any) -> list[Any]:
    """Return the callbacks or loggers of a setting, which is one, a list or a dict of them. A name is a config's."""
    if isinstance(given, str):
        given = tuned_part(group, given, f"trainer.{group}")
    if isinstance(given, dict | list | tuple):
        return [one for item in (given.values() if isinstance(given, dict) else given) for one in _listed(group, item)]
    return [] if given is None else [given]


def _logger(given: Any, folder: Path) -> pl.loggers.Logger:
    """A logger that is given as a class or a partial is made in the fold's folder."""
    if not isinstance(given, type | partial):
        return given
    has_folder = "save_dir" in getattr(given, "keywords", {}) or "save_dir" not in inspect.signature(given).parameters
    return given() if has_folder else given(save_dir=folder)


def _keep_folds_apart(trainer: pl.Trainer, folder: Path, name: str) -> None:
    """Where the user has named one place for all the folds, give this one a folder inside it."""
    for logger in trainer.loggers:
        if isinstance(logger, pl.loggers.CSVLogger | pl.loggers.TensorBoardLogger) and Path(logger.save_dir) != folder:
            # Neither has a public way to change its version, and a new logger would lack the user's other arguments.
            logger._version = str(Path(str(logger._version or ""), name))
    for callback in trainer.checkpoint_callbacks:
        if isinstance(callback, ModelCheckpoint):
            callback.dirpath = Path(callback.dirpath, name) if callback.dirpath else folder / "checkpoints"
    profiler = trainer.profiler  # type: ignore[attr-defined]
    if not isinstance(profiler, PassThroughProfiler):
        profiler.dirpath = Path(profiler.dirpath, name) if profiler.dirpath else folder
        profiler.filename = profiler.filename or "profile"
