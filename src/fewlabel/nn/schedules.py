"""Learning rate schedulers that step once an epoch, and making any scheduler for a training of known length."""

import inspect
import math
from collections.abc import Callable

from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler

from fewlabel.checks import check_number

LENGTH_ARGUMENTS = ("n_epochs", "T_max", "total_iters", "total_steps")  # as ours and PyTorch's name a training's length


def scheduler_for(make: Callable[..., LRScheduler], optimizer: Optimizer, n_epochs: int) -> LRScheduler:
    """Make a scheduler. One that takes the length of the training, and has not been given it, gets the epochs."""
    takes, given = inspect.signature(make).parameters, getattr(make, "keywords", {})
    return make(optimizer, **{name: n_epochs for name in LENGTH_ARGUMENTS if name in takes and name not in given})


class LinearDecay(LRScheduler):
    """Keeps the rate, and lets it fall linearly over the last `decay_share` of the epochs.

    The last weights are the ones that predict, and a falling rate lets them settle.
    """

    def __init__(self, optimizer: Optimizer, n_epochs: int, decay_share: float = 1 / 3) -> None:
        check_number("method.decay_share", decay_share, 1e-9, 1)
        self.n_epochs, self.decay_share = n_epochs, decay_share
        super().__init__(optimizer)

    def get_lr(self) -> list:
        """Return each group's rate for the epoch that is starting."""
        left = max(0.0, 1 - self.last_epoch / self.n_epochs)
        return [rate * min(1.0, left / self.decay_share) for rate in self.base_lrs]


class WarmCosine(LRScheduler):
    """Raises the rate over the first `warm_up` of the epochs, and then lets it fall along a cosine."""

    def __init__(self, optimizer: Optimizer, n_epochs: int, warm_up: float) -> None:
        self.n_epochs, self.warm_up = n_epochs, warm_up
        super().__init__(optimizer)

    def get_lr(self) -> list:
        """Return each group's rate for the middle of the epoch that is starting."""
        done = min(1.0, (self.last_epoch + 0.5) / self.n_epochs)
        if done < self.warm_up:
            share = done / self.warm_up
        else:
            share = (1 + math.cos(math.pi * (done - self.warm_up) / (1 - self.warm_up))) / 2
        return [rate * share for rate in self.base_lrs]
