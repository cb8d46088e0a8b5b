"""When the folds of a multiple-instance learner train as a stack, and how their batches get one shape."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fewlabel.data.examples import Bags
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.nn.devices import send

ON_CPU, ON_GPU = 10, 50  # folds a stack
# Instances and input values in a fold's step, beyond which padding costs a CPU more than a stack saves.
MOST_INSTANCES, MOST_VALUES = 100, 2**14
MOST_HELD = 32 * 2**20  # bytes of data on a CPU, where each fold of a stack copies its own
MOST_ON_GPU = 2**29  # input and hidden values in a whole stack's step, to bound its memory
HIDDEN_VALUES = 1024  # of an instance, roughly


def stack_size(bags: Bags, batch_size: int, max_instances: int, on_gpu: bool) -> int:
    """Return how many folds of such bags to train at once, which is 1 where a stack would be slower."""
    instances = batch_size * bags.sizes.clip(max=max_instances).mean()
    width = bags.instance_shape[0]
    if on_gpu:
        return int(np.clip(MOST_ON_GPU // (instances * (width + HIDDEN_VALUES)), 1, ON_GPU))
    is_small = instances <= MOST_INSTANCES and instances * width <= MOST_VALUES and bags.nbytes <= MOST_HELD
    return ON_CPU if is_small else 1


class FillerBags:
    """Pads labelled bags with bags of zeros. Their label is `no_label`, so they add nothing to the loss."""

    def __init__(self, no_label: float) -> None:
        self.no_label = no_label

    def padded(self, batches: Sequence[Batch]) -> tuple[tuple[Tensor, ...], list[int]]:
        """Return the tensors that `batch` takes, with the fold as a first axis, and each fold's real instances."""
        n_rows, n_bags = np.array([(len(batch.labelled.x), len(batch.y)) for batch in batches]).T
        device = batches[0].y.device
        most_bags = int(n_bags.max()) + 1
        most_rows = int((n_rows + most_bags - n_bags).max())  # no filler is empty
        # Each filler gets one of the padded rows, and the last gets all that are left.
        fillers = np.minimum(np.arange(most_rows) + (n_bags - n_rows)[:, None], most_bags - 1)
        bag = _filled([batch.labelled.layout.bag for batch in batches], most_rows, -1)
        tensors = (
            _filled([batch.labelled.x for batch in batches], most_rows, 0),
            torch.where(bag < 0, send(torch.from_numpy(fillers), device), bag),
            _filled([batch.labelled.layout.sizes for batch in batches], most_bags, 1),
            _filled([batch.y for batch in batches], most_bags, self.no_label),
            send(torch.from_numpy(most_bags - n_bags), device),
        )
        if batches[0].labelled.layout.coords is not None:
            tensors += (_filled([batch.labelled.layout.coords for batch in batches], most_rows, 0),)  # type: ignore[assignment,misc]
        return tensors, n_rows.tolist()

    def batch(self, *tensors: Tensor) -> Batch:
        """Make one fold's batch from its slices of those tensors."""
        x, bag, sizes, y, n_fillers, *coords = tensors
        return Batch(PackedBags(x, Layout(bag, sizes, *coords)), y, n_fillers=n_fillers)


def _filled(parts: list[Tensor], length: int, value: float) -> Tensor:
    longest = parts[0].new_empty(length, *parts[0].shape[1:])
    return pad_sequence([*parts, longest], batch_first=True, padding_value=value)[:-1]
