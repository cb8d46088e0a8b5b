"""When the folds of a multiple-instance learner train as a stack, and how their batches get one shape."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewlabel.core.errors import TrainingError
from fewlabel.data.examples import Bags
from fewlabel.mil.batches import BagBatches, Drawn, SharedInstances
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.nn.devices import send
from fewlabel.nn.stacking import StackedStep

ON_CPU, ON_GPU = 10, 50  # folds a stack
# Instances and input values in a fold's step, beyond which padding costs a CPU more than a stack saves.
MOST_INSTANCES, MOST_VALUES = 100, 2**14
MOST_HELD = 32 * 2**20  # bytes of data on a CPU
STACK_SHARE = 0.3  # of a card's memory, for one stack's step
# What a step holds of an instance, roughly: so many bytes for each of its values, and its hidden layers.
BYTES_A_FEATURE, BYTES_A_PIXEL, HIDDEN_BYTES = 40, 400, 16_000


def stack_size(bags: Bags, bags_a_step: float, max_instances: int, card_bytes: int) -> int:
    """Return how many folds of such bags to train at once on a card of this size, or with 0 on a CPU."""
    instances = bags_a_step * bags.sizes.clip(max=max_instances).mean()
    width = math.prod(bags.instance_shape)
    if card_bytes:
        each = instances * (width * (BYTES_A_PIXEL if bags.are_images else BYTES_A_FEATURE) + HIDDEN_BYTES)
        fits = bags.nbytes <= STACK_SHARE * card_bytes
        return int(np.clip(STACK_SHARE * card_bytes // each, 1, ON_GPU)) if fits else 1
    is_small = instances <= MOST_INSTANCES and instances * width <= MOST_VALUES and bags.nbytes <= MOST_HELD
    return ON_CPU if is_small and not bags.are_images else 1


class StackedBags:
    """The batches of several folds, from one copy of their bags. An epoch's indices go to the device at once.

    Each fold's bags are followed by fillers, which have no label and count for nothing.
    """

    def __init__(self, trainings: Sequence[Any], device: torch.device) -> None:
        self.shared = SharedInstances([training.bags for training in trainings], device)
        if self.shared.resident is None:
            raise TrainingError("The bags do not fit into the device's memory.")
        self.coords = None if self.shared.coords is None else self.shared.coords.to(device)
        self.folds: list[BagBatches] = [training.make_batches(device, self.shared) for training in trainings]
        self.device, self.no_label = device, trainings[0].no_label

    def __len__(self) -> int:
        return len(self.folds[0])

    def epoch(self, seeds: Sequence[int]) -> Iterator[StackedStep]:
        """Yield steps whose tensors are the labels, and then those of the labelled and of any unlabelled bags."""
        rngs = list(map(np.random.default_rng, seeds))
        drawn = zip(*(fold.drawn_steps(rng) for fold, rng in zip(self.folds, rngs, strict=True)), strict=True)
        keys = np.stack([rng.integers(2**63, size=len(self)) for rng in rngs], axis=1)
        steps = [
            self._padded(list(zip(*of_folds, strict=True)), own) for of_folds, own in zip(drawn, keys, strict=True)
        ]
        indices = iter(self._sent([array for _, arrays, _ in steps for array in arrays]))
        for y, (_, arrays, n_rows) in zip(self._sent([y for y, _, _ in steps]), steps, strict=True):
            step_keys, rows, *of_bags = (next(indices) for _ in arrays)
            yield StackedStep((y, *of_bags), rows, n_rows, step_keys[:, 0])

    def batch(self, *tensors: Tensor) -> Batch:
        """Make one fold's batch from its slices of those tensors."""
        y, *of_bags = tensors
        return Batch(self._packed(*of_bags[:4]), y, self._packed(*of_bags[4:]) if of_bags[4:] else None)

    def _packed(self, places: Tensor, bag: Tensor, sizes: Tensor, n_bags: Tensor) -> PackedBags:
        assert self.shared.resident is not None
        layout = Layout(bag, sizes, None if self.coords is None else self.coords[places])
        return PackedBags(self.shared.resident[places], layout, n_bags[0])

    def _padded(self, step: list[Any], keys: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[int]]:
        """Return a step's labels, its indices and each fold's real rows. Each array is (folds, something)."""
        labelled, labels, unlabelled = step
        arrays, rows, n_rows = [], [], np.zeros(len(keys), dtype=int)
        for drawn in (labelled, unlabelled) if any(unlabelled) else (labelled,):
            arrays += _with_fillers(drawn)
            n_real = np.array([len(one.places) if one else 0 for one in drawn])
            places = np.arange(arrays[-4].shape[1])
            rows.append(np.where(places < n_real[:, None], n_rows[:, None] + places, 0))
            n_rows += n_real
        y = _filled(labels, arrays[2].shape[1], self.no_label)
        return y, [keys[:, None], np.hstack(rows), *arrays], n_rows.tolist()

    def _sent(self, arrays: list[np.ndarray]) -> list[Tensor]:
        """Copy arrays to the device as one."""
        joined = send(torch.from_numpy(np.concatenate([array.ravel() for array in arrays])), self.device)
        parts = joined.split([array.size for array in arrays])
        return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]


def _with_fillers(drawn: Sequence[Drawn | None]) -> list[np.ndarray]:
    """Return the instances' places and bags, the bags' sizes, and how many bags are real. No filler is empty."""
    nothing = np.empty(0, dtype=int)
    places, sizes = zip(*((one.places, one.sizes) if one else (nothing, nothing) for one in drawn), strict=True)
    n_bags = np.array(list(map(len, sizes)))
    all_sizes = _filled(sizes, n_bags.max() + 1, 1)
    n_rows = all_sizes.sum(axis=1)
    all_sizes[:, -1] += n_rows.max() - n_rows
    bag = np.tile(np.arange(all_sizes.shape[1]), len(drawn)).repeat(all_sizes.ravel()).reshape(len(drawn), -1)
    return [_filled(places, n_rows.max(), 0), bag, all_sizes, n_bags[:, None]]


def _filled(parts: Sequence[np.ndarray], length: int, value: float) -> np.ndarray:
    filled = np.full((len(parts), length), value, dtype=parts[0].dtype)
    for row, part in zip(filled, parts, strict=True):
        row[: len(part)] = part
    return filled
