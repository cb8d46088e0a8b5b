"""The LightningModule that the built-in networks are made from."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import Tensor

from fewlabel.core.errors import TrainingError
from fewlabel.core.messages import Message, Settings
from fewlabel.nn.schedules import LinearDecay, scheduler_for

AGAINST_DIVERGENCE = Message("Lower the learning_rate, or set ", Settings({"trainer.precision": 32}), ".")
VALIDATION_LOSS = "val_loss"


class Trainable(pl.LightningModule):
    """Minimises the "loss" among its `loss_terms`, and keeps each term's mean per epoch in `history`.

    Terms are summed on the device and read once an epoch: `self.log` costs a millisecond a step. A subclass may
    override any of Lightning's hooks, `configure_optimizers` included.
    """

    def __init__(self, learning_rate: float, weight_decay: float) -> None:
        super().__init__()
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.make_optimizer: Callable[..., torch.optim.Optimizer] = torch.optim.Adam
        self.make_scheduler: Callable[..., Any] = LinearDecay
        self.history: dict[str, list[Any]] = {}  # in a stack of folds, each value is a list
        self.logs_terms = False  # to Lightning too, for a logger, a callback or a scheduler to read
        self._steps: list[dict[str, Tensor]] = []

    def loss_terms(self, batch: Any) -> dict[str, Tensor]:
        """Return what is minimised as "loss", and under other names any figures for the training curves."""
        raise NotImplementedError

    def after_training(self) -> None:
        """Called once the loop has ended, before the weights are kept."""

    @cached_property
    def n_epochs(self) -> int:
        """How many epochs the trainer will run, unless it is stopped early."""
        trainer = self.trainer
        n_steps = trainer.estimated_stepping_batches  # which also counts an epoch's batches
        return max(1, math.ceil(n_steps / math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)))

    @property
    def progress(self) -> float:
        """The share of training that is done after the current epoch. Outside training it is 1."""
        return 1.0 if self._trainer is None else min(1.0, (self.current_epoch + 1) / self.n_epochs)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the weights that are not frozen, as an optimiser takes them. `rate_share` scales a group's rate."""
        return [{"params": [parameter for parameter in self.parameters() if parameter.requires_grad]}]

    def configure_optimizers(self) -> Any:
        """Return the optimiser, and the scheduler that steps after each epoch."""
        make = self.make_optimizer
        usual: dict[str, Any] = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        # Lightning refuses to clip a fused optimiser's gradients in mixed precision.
        is_clipped = self.trainer.gradient_clip_val and self.trainer.precision.endswith("mixed")
        if getattr(make, "func", make) in (torch.optim.Adam, torch.optim.AdamW) and not is_clipped:
            usual["fused"] = True
        optimizer = make(self.parameter_groups(), **usual | getattr(make, "keywords", {}))
        for group in optimizer.param_groups:
            group["lr"] *= group.pop("rate_share", 1)
        schedule = {"scheduler": scheduler_for(self.make_scheduler, optimizer, self.n_epochs)}
        if isinstance(schedule["scheduler"], torch.optim.lr_scheduler.ReduceLROnPlateau):
            self.logs_terms = True
            schedule["monitor"] = VALIDATION_LOSS if self.trainer.enable_validation else "loss"  # type: ignore[assignment]
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: torch.optim.Optimizer) -> None:
        """Drop the gradients directly, since the wrappers of `zero_grad` take 3% of a small network's step."""
        for group in optimizer.param_groups:
            for parameter in group["params"]:
                parameter.grad = None

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Leave a batch where it is, since batches are made on the device."""
        return batch

    def training_step(self, batch: Any) -> Tensor:
        """Keep the step's terms and return its loss, which in a stack is the sum over the folds."""
        terms = self.loss_terms(batch)
        self._steps.append({name: value.detach() for name, value in terms.items()})
        return terms["loss"].sum()

    def on_train_epoch_end(self) -> None:
        """Add each term's mean to `history`, and raise a TrainingError if one is not finite."""
        if not self._steps:
            return
        names = list(dict.fromkeys(name for step in self._steps for name in step))
        means = [torch.stack([one[name] for one in self._steps if name in one]).float().mean(dim=0) for name in names]
        for name, mean in zip(names, torch.stack(means).tolist(), strict=True):
            self.history.setdefault(name, []).append(mean)
            if not np.isfinite(mean).all():
                raise TrainingError(f"The {name} became {mean} in epoch {self.current_epoch + 1}. ", AGAINST_DIVERGENCE)
            if self.logs_terms:
                self.log(name, mean)
        self._steps.clear()

    def log_validation(self, outcome: Any, outputs: Tensor, y: Tensor) -> None:
        """Log the outcome's loss on held-out examples, and for classes their accuracy."""
        self.log(VALIDATION_LOSS, outcome.network_loss(outputs, y).mean(), batch_size=len(y))
        if outcome.is_discrete:
            self.log("val_accuracy", (outputs.argmax(dim=1) == y).float().mean(), batch_size=len(y))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Put `history` into a checkpoint."""
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Take `history` from a checkpoint, so that the curves of a resumed fit are whole."""
        self.history = checkpoint["history"]
