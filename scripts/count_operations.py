"""Count the operations of a training step, for one fold and for a stack of folds. A GPU launches each of them.

    python scripts/count_operations.py --folds 50

It needs no GPU: the stack runs on the CPU as it would on a card. Views are not counted, since they launch nothing.
"""

import argparse
from dataclasses import replace
from unittest import mock

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fewlabel.data.examples import Bags
from fewlabel.mil import batches, packing, stacked
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.networks import Downsample
from fewlabel.nn import stacking
from fewlabel.parts.context import FitContext

SHAPES = {"features": (32,), "grey": (1, 28, 28), "colour": (3, 27, 27)}
OBJECTIVES = {"ad_mil": ["label"], "ssmilvae": ["label", "bound"]}
STEPS = 2  # an epoch
NO_LAUNCH = ("empty", "lift_fresh", "record_function", "unsafe_view", "local_scalar")


class Counter(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = self.copies = 0

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.operations += not (func.is_view or any(word in func.name() for word in NO_LAUNCH))
        return func(*args, **kwargs or {})

    def send(self, tensor, device):
        self.copies += 1
        return tensor


def counts(method, kind, n_folds):
    """Return the operations and the copies to the device in one step. One fold trains alone, and more as a stack."""
    rng = np.random.default_rng(0)
    bags = Bags.from_list([rng.integers(0, 256, (rng.integers(1, 3), *SHAPES[kind]), dtype=np.uint8) for _ in range(9)])
    y = np.r_[0, 1, 0, 1, [-1] * 5]

    def of_epochs(n_epochs):
        learner = BagLearner(objectives={name: name for name in OBJECTIVES[method]}, batch_size=4 // STEPS)
        trainer = {"max_epochs": n_epochs, "accelerator": "cpu", "precision": 32}
        trainings = [
            replace(learner, trainer=trainer, random_state=n).prepare_training(bags, y) for n in range(n_folds)
        ]
        with Counter() as counter, mock.patch.object(Downsample, "in_stack", True):
            sends = [mock.patch.object(module, "send", counter.send) for module in (batches, packing, stacked)]
            with sends[0], sends[1], sends[2], mock.patch.object(stacking, "hashes_noise", lambda _: n_folds > 1):
                stacking.run_together(trainings, FitContext())
        return np.array([counter.operations, counter.copies])

    return (of_epochs(2) - of_epochs(1)) / STEPS


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--folds", type=int, default=50)
    n_folds = options.parse_args().folds
    torch.set_num_threads(1)
    print(f"{'method':10}{'bags':10}{'one fold':>9}{'copies':>8}{'stack':>8}{'copies':>8}{'ratio':>7}")
    for method in OBJECTIVES:
        for kind in SHAPES:
            one, stack = counts(method, kind, 1), counts(method, kind, n_folds)
            print(
                f"{method:10}{kind:10}{one[0]:9.0f}{one[1]:8.1f}{stack[0]:8.0f}{stack[1]:8.1f}{stack[0] / one[0]:7.2f}"
            )


if __name__ == "__main__":
    main()
