"""Instance scores pooled into a bag's label, with an averaged teacher that labels unlabelled instances."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fewlabel.core.checks import check_choice, check_number
from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags
from fewlabel.data.labels import UNLABELED
from fewlabel.mil.learner import BagLearner, BagModule, Recipe
from fewlabel.mil.networks import Architecture
from fewlabel.mil.packing import Batch, Layout, PackedBags

STRONG = 1.5  # the student's augmentation on unlabelled instances, relative to that on labelled ones
SIGNAL_EPOCHS = 5  # over which the training accuracy is averaged


@dataclass(eq=False, repr=False, kw_only=True)
class ConsistencyMIL(BagLearner):
    pooling: str | None = None
    consistency: float = 1.0
    confidence: float = 0.9
    start_accuracy: float = 0.85
    teacher_decay: float = 0.97
    unlabelled_batch_size: int = 16

    def check(self) -> None:
        super().check()
        check_choice("method.pooling", self.pooling, (None, "lse", "noisy_or", "mean"))
        check_number("method.consistency", self.consistency)
        for name in ("confidence", "start_accuracy", "teacher_decay"):
            check_number(f"method.{name}", getattr(self, name), 0, 1)
        check_number("method.unlabelled_batch_size", self.unlabelled_batch_size, 1, whole=True)

    def unlabelled_per_step(self) -> int:
        return self.unlabelled_batch_size

    def module(self, architecture: Architecture, recipe: Recipe) -> BagModule:
        if self.n_classes_ > 2 and self.pooling in ("lse", "noisy_or"):
            raise InputError(f"method.pooling={self.pooling} needs two classes. Use method.pooling=mean.")
        return ConsistencyModule(self, architecture, recipe)

    def fit(self, bags: Bags, y: np.ndarray, inferred: np.ndarray | None = None) -> Self:
        super().fit(bags, y, inferred)
        self.found_signal_ = self.has_signal(self.history_["accuracy"])
        unused = (y == UNLABELED).any() and not any(self.history_["consistency_on"])
        self.notes_ = ["Consistency never started, so the network learned from the labelled bags alone."] * int(unused)
        return self

    def has_signal(self, accuracies: list[float]) -> bool:
        """Tell whether the training accuracy has reached `start_accuracy` over some run of epochs."""
        runs = (accuracies[end - SIGNAL_EPOCHS : end] for end in range(SIGNAL_EPOCHS, len(accuracies) + 1))
        return any(sum(run) / SIGNAL_EPOCHS >= self.start_accuracy for run in runs)


class ConsistencyModule(BagModule):
    """With `lse` or `noisy_or` one positive instance makes a bag positive. With `mean` the whole bag decides."""

    def __init__(self, settings: ConsistencyMIL, architecture: Architecture, recipe: Recipe) -> None:
        super().__init__(architecture, recipe, settings.augment)
        self.settings = settings
        self.pooling = settings.pooling or ("lse" if settings.n_classes_ == 2 and self.inputs.images else "mean")
        self.head = nn.Linear(architecture.width, settings.n_classes_)
        self.teacher = copy.deepcopy(nn.Sequential(self.encoder, self.head)).requires_grad_(False)
        self.started = False

    def embed(self, stored: Tensor) -> Tensor:
        """Return the teacher's instance logits for instances that are not augmented."""
        x = self.inputs(stored, boost=0)
        return self.teacher.eval()(self.inputs.for_encoder(x)).to(x.dtype)

    def student(self, stored: Tensor, boost: float = 1.0) -> Tensor:
        x = self.inputs(stored, boost)
        return self.head(self.encode(x)).to(x.dtype)

    def classify(self, z: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
        if self.pooling == "mean":
            logits = layout.mean(z)
            support = z.log_softmax(dim=1).gather(1, logits.argmax(dim=1)[layout.bag, None]).squeeze(1)
            return logits, layout.softmax(support)
        s = z[:, 1] - z[:, 0]  # (N,) log-odds that an instance is positive
        if self.pooling == "lse":
            log_odds = layout.logsumexp(s) - layout.sizes.log()
        else:
            surprise = layout.sum(F.softplus(s)).clamp(min=1e-12)  # −log Π(1 − p_k)
            log_odds = surprise + (-torch.expm1(-surprise)).log()
        # Weights follow the instances' probabilities. By their odds, one would leave the rest of a heatmap dark.
        return torch.stack([torch.zeros_like(log_odds), log_odds], dim=1), layout.softmax(F.logsigmoid(s))

    def loss_terms(self, batch: Batch) -> dict[str, Tensor]:
        layout = batch.labelled.layout
        z = self.student(batch.labelled.x)
        logits, _ = self.classify(z, layout)
        label_loss = F.cross_entropy(logits, batch.y)
        loss = label_loss
        if self.pooling != "mean":
            negative = (batch.y == 0)[layout.bag]  # every instance of a negative bag is negative
            loss = loss - (z.log_softmax(dim=1)[:, 0] * negative).sum() / negative.sum().clamp(min=1)
        terms = {"label_loss": label_loss, "accuracy": (logits.argmax(dim=1) == batch.y).float().mean()}
        consistency = loss.new_zeros(())
        if self.started and batch.unlabelled is not None:
            consistency = self._consistency(batch.unlabelled)
        on = loss.new_full((), self.started and batch.unlabelled is not None)
        loss = loss + self.settings.consistency * consistency
        return {"loss": loss, **terms, "consistency": consistency, "consistency_on": on}

    def _consistency(self, bags: PackedBags) -> Tensor:
        """Cross-entropy with the teacher's confident labels: of instances, or of bags if the whole bag decides."""
        with torch.no_grad():
            teacher = self.embed(bags.x)
        student = self.student(bags.x, STRONG)
        if self.pooling == "mean":
            teacher, student = bags.layout.mean(teacher), bags.layout.mean(student)
        confidence, labels = teacher.softmax(dim=1).max(dim=1)
        sure = F.one_hot(labels, teacher.shape[1]) * (confidence >= self.settings.confidence)[:, None]
        # Each class counts equally, or the many negative instances would drown the few positive ones.
        return -((sure * student.log_softmax(dim=1)).sum(dim=0) / sure.sum(dim=0).clamp(min=1)).mean()

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        self.started = self.settings.has_signal(self.history.get("accuracy", []))

    def on_train_batch_end(self, *_: Any) -> None:
        decay = min(self.settings.teacher_decay, 1 - 1 / max(1, self.global_step))
        with torch.no_grad():
            students = [*self.encoder.parameters(), *self.head.parameters()]
            for teacher, student in zip(self.teacher.parameters(), students, strict=True):
                teacher.lerp_(student, 1 - decay)
