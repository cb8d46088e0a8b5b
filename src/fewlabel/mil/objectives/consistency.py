"""An averaged teacher that labels the unlabelled instances or bags."""

import copy
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fewlabel.checks import check_number
from fewlabel.core.wording import WARNING
from fewlabel.mil.packing import PackedBags
from fewlabel.mil.parts import BagOutput, Blueprint, History, Objective, Step


class Consistency(Objective):
    """The network's cross-entropy, on strongly augmented unlabelled bags, with its teacher's confident labels.

    The teacher is a moving average of the network, and takes its place when training ends. It labels instances if
    the aggregator gives instance logits, and bags if not.

    Parameters
    ----------
    consistency : float
        The weight of this loss.
    confidence : float
        The probability that a teacher's label needs.
    start_accuracy, start_epochs : float, int
        The teacher is listened to once the training accuracy has averaged this much over so many epochs.
    teacher_decay : float
        The share of its weights that the teacher keeps at each step.
    strong_augment : float
        The augmentation of unlabelled instances, relative to that of labelled ones.
    unlabelled_batch_size : int
        Unlabelled bags a step.
    """

    uses_labels = False
    needs_classes = True

    def __init__(
        self,
        blueprint: Blueprint,
        consistency: float = 1.0,
        confidence: float = 0.9,
        start_accuracy: float = 0.85,
        start_epochs: int = 5,
        teacher_decay: float = 0.97,
        strong_augment: float = 1.5,
        unlabelled_batch_size: int = 16,
    ) -> None:
        super().__init__()
        check_number("method.consistency", consistency)
        check_number("method.confidence", confidence, 0, 1)
        check_number("method.start_accuracy", start_accuracy, 0, 1)
        check_number("method.start_epochs", start_epochs, 1, whole=True)
        check_number("method.teacher_decay", teacher_decay, 0, 1)
        check_number("method.strong_augment", strong_augment)
        self.weight, self.confidence, self.strong_augment = consistency, confidence, strong_augment
        self.start_accuracy, self.start_epochs, self.teacher_decay = start_accuracy, start_epochs, teacher_decay
        self.started = False
        self._weight_pairs: list[tuple[Tensor, Tensor]] = []

    def before_training(self, network: Any) -> None:
        """Make the teacher as a frozen copy of the network."""
        self.teacher = copy.deepcopy(network.stages()).requires_grad_(False)

    def before_epoch(self, network: Any) -> None:
        """Start to use the teacher's labels if the network fits the labelled bags by now."""
        self.started = self.found_signal(network.history)
        if not self._weight_pairs:  # only now is the network on its device
            self.teacher.eval()
            student = network.stages()
            self._weight_pairs = list(zip(self.teacher.parameters(), student.parameters(), strict=True))
            self._buffer_pairs = list(zip(self.teacher.buffers(), student.buffers(), strict=True))

    def forward(self, step: Step, network: Any) -> dict[str, Tensor]:
        """Return the loss, which is 0 until the teacher is used, and the training accuracy that decides when."""
        assert step.output is not None
        accuracy = (step.output.logits.argmax(dim=1) == step.batch.y).float().mean()
        bags = step.batch.unlabelled if self.started else None
        disagreement = step.x.new_zeros(()) if bags is None else self._cross_entropy(bags, network)
        return {
            "loss": self.weight * disagreement,
            "accuracy": accuracy,
            "consistency": disagreement,
            "consistency_on": step.x.new_full((), bags is not None),
        }

    @torch.no_grad()
    def after_step(self, network: Any) -> None:
        """Move the teacher's weights towards the network's."""
        decay = min(self.teacher_decay, 1 - 1 / max(1, network.global_step))
        for teachers, students in self._weight_pairs:
            teachers.lerp_(students, 1 - decay)
        for teachers, students in self._buffer_pairs:
            teachers.copy_(students)

    def after_training(self, network: Any) -> None:
        """Give the network the teacher's weights."""
        network.stages().load_state_dict(self.teacher.state_dict())

    def found_signal(self, history: History) -> bool:
        """Tell whether the training accuracy has ever averaged `start_accuracy` over `start_epochs`."""
        accuracies, n = history.get("accuracy", []), self.start_epochs
        return any(sum(accuracies[end - n : end]) / n >= self.start_accuracy for end in range(n, len(accuracies) + 1))

    def notes(self, history: History, had_unlabelled: bool) -> list[str]:
        """Warn if there were unlabelled bags and the teacher never labelled them."""
        if had_unlabelled and not any(history["consistency_on"]):
            return [f"{WARNING}Consistency never started, because the network did not fit the labelled bags."]
        return []

    def _cross_entropy(self, bags: PackedBags, network: Any) -> Tensor:
        with torch.no_grad():
            teacher = _finest_logits(network.output_for(bags, boost=0, stages=self.teacher))
        student = _finest_logits(network.output_for(bags, boost=self.strong_augment))
        confidence, labels = teacher.softmax(dim=1).max(dim=1)
        sure = F.one_hot(labels, teacher.shape[1]).where((confidence >= self.confidence)[:, None], 0)
        # Each class counts equally, or the many negative instances would drown the few positive ones.
        return -((sure * student.log_softmax(dim=1)).sum(dim=0) / sure.sum(dim=0).clamp(min=1)).mean()


def _finest_logits(output: BagOutput) -> Tensor:
    logits = output.logits if output.instance_logits is None else output.instance_logits
    return logits.to(torch.promote_types(logits.dtype, torch.float32))  # a head's output is bfloat16 in mixed precision
