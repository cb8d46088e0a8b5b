"""Drawing training batches, from memory on the device where the bags fit and from their source where not."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from fewlabel.data.examples import Bags
from fewlabel.mil.networks import instances_a_chunk
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.nn.devices import reserve_on_gpu, send

HOST_BYTES = 256 * 2**20  # a worker copies no more than this; larger sets are read as they are needed

Step = TypeVar("Step")


class Drawn(NamedTuple):
    """The instances of some bags that a step takes."""

    places: np.ndarray  # among all the bags' instances, end to end
    sizes: np.ndarray  # of the bags, as drawn
    values: np.ndarray | None  # if they are not on the device already


class BagLabels(NamedTuple):
    """The training bags' labels, and where each came from. A bag that neither mask marks is unlabelled."""

    y: np.ndarray
    given: np.ndarray  # (bags,) bool
    inferred: np.ndarray  # (bags,) bool: by another method


class SharedInstances:
    """The instances of the bags of one or more folds, each bag once. They are on the device if they fit there."""

    def __init__(self, folds: Sequence[Bags], device: torch.device) -> None:
        self._starts: dict[tuple[int, int], int] = {}  # by a bag's source and its position there
        distinct, n_instances = [], 0
        for bags in folds:
            new = []
            for at, (position, size) in enumerate(zip(bags.positions.tolist(), bags.sizes.tolist(), strict=True)):
                if (id(bags.source), position) not in self._starts:
                    self._starts[id(bags.source), position] = n_instances
                    n_instances += size
                    new.append(at)
            distinct.append(bags.take(np.array(new, dtype=int)))
        has_coords = any(bags.are_placed.any() for bags in distinct)
        self.coords = torch.cat([coords_of(bags) for bags in distinct if len(bags)]) if has_coords else None
        shape, dtype = (n_instances, *folds[0].instance_shape), torch.uint8 if folds[0].are_images else torch.float32
        self.resident: torch.Tensor | None = None
        if device.type == "cuda":
            self.resident = reserve_on_gpu(shape, dtype, device)
        elif sum(bags.nbytes for bags in distinct) <= HOST_BYTES:
            self.resident = torch.empty(shape, dtype=dtype, device=device)
        if self.resident is not None:
            self._fill(self.resident, distinct)

    def starts_of(self, bags: Bags) -> np.ndarray:
        """Return the place of each of these bags' first instance."""
        return np.array([self._starts[id(bags.source), position] for position in bags.positions.tolist()])

    @staticmethod
    def _fill(resident: torch.Tensor, folds: list[Bags]) -> None:
        start = 0
        for bags in filter(len, folds):
            for positions in bags.blocks(instances_a_chunk(bags.instance_shape)):
                values = torch.from_numpy(np.concatenate(list(bags.take(positions))))
                resident[start : start + len(values)] = values
                start += len(values)


class BagReader:
    """Reads the bags of a training step, from the device if they are `resident` there.

    Each bag loses a random share `drop` of its instances, and gives at most `max_instances`.
    """

    def __init__(
        self,
        bags: Bags,
        device: torch.device,
        max_instances: int,
        drop: float = 0.0,
        shared: SharedInstances | None = None,
    ) -> None:
        self.bags, self.device, self.max_instances, self.drop = bags, device, max_instances, drop
        shared = shared or SharedInstances([bags], device)
        self.starts, self.resident, self.coords = shared.starts_of(bags), shared.resident, shared.coords

    def draw(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        """Choose the instances of these bags, and read them if they are not resident. This needs no device."""
        sizes = self.bags.sizes[positions]
        kept = np.clip(rng.binomial(sizes, 1 - self.drop), 1, self.max_instances)
        picks = [np.arange(n) if k == n else rng.choice(n, k, replace=False) for n, k in zip(sizes, kept, strict=True)]
        places = np.concatenate(picks) + self.starts[positions].repeat(kept)
        if self.resident is None:
            return Drawn(places, kept, np.concatenate(list(map(self.bags.instances, positions, picks))))
        return Drawn(places, kept, None)

    def pack(self, drawn: Drawn) -> PackedBags:
        """Put what `draw` chose into one tensor on the device."""
        places, sizes, values = drawn
        x = self.send(values) if self.resident is None else self.resident.index_select(0, self.send(places))  # type: ignore[arg-type]
        coords = None if self.coords is None else self.coords[places]
        return PackedBags(x, Layout.of(torch.from_numpy(sizes), self.device, coords))

    def send(self, array: np.ndarray) -> torch.Tensor:
        """Copy an array to the device."""
        return send(torch.from_numpy(array), self.device)


class BagBatches:
    """An epoch is one pass over the given labels, so a method and its twin take the same labelled steps.

    Each step also draws up to `batch_size` bags with inferred labels and `n_unlabelled` with none. If that is None,
    an epoch also passes once over all the unlabelled bags.
    """

    def __init__(self, reader: BagReader, labels: BagLabels, batch_size: int, n_unlabelled: int | None) -> None:
        self.reader, self.y, self.batch_size, self.n_unlabelled = reader, labels.y, batch_size, n_unlabelled
        self.given = np.flatnonzero(labels.given)
        self.inferred = np.flatnonzero(labels.inferred)
        self.pool = np.flatnonzero(~labels.given & ~labels.inferred)

    def __len__(self) -> int:
        return math.ceil(len(self.given) / self.batch_size)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield one epoch's batches, with the given labels in a random order."""
        reader, steps = self.reader, self.drawn_steps(rng)
        if reader.resident is None:
            steps = _read_ahead(steps)
        for labelled, y, others in steps:
            yield Batch(reader.pack(labelled), reader.send(y), None if others is None else reader.pack(others))

    def drawn_steps(self, rng: np.random.Generator) -> Iterator[tuple[Drawn, np.ndarray, Drawn | None]]:
        """Yield what each step takes: its labelled bags, their labels, and any unlabelled bags."""
        order, labelled_rng, extra_rng = rng.spawn(3)
        shares = np.array_split(extra_rng.permutation(self.pool), len(self)) if self.n_unlabelled is None else []
        for step, given in enumerate(np.array_split(order.permutation(self.given), len(self))):
            chosen = np.concatenate([given, _sample(self.inferred, self.batch_size, extra_rng)])
            others = shares[step] if self.n_unlabelled is None else _sample(self.pool, self.n_unlabelled, extra_rng)
            unlabelled = self.reader.draw(others, extra_rng) if len(others) else None
            yield self.reader.draw(chosen, labelled_rng), self.y[chosen], unlabelled


class WholeBags:
    """Labelled bags with all their instances, in their order, several small ones or a large one at a time."""

    def __init__(self, bags: Bags, y: np.ndarray, device: torch.device) -> None:
        self.bags, self.y, self.device = bags, y, device
        self.blocks = bags.blocks(instances_a_chunk(bags.instance_shape))

    def __len__(self) -> int:
        return len(self.blocks)

    def epoch(self, rng: np.random.Generator | None = None) -> Iterator[Batch]:
        """Yield the bags on the device."""
        has_coords = self.bags.are_placed.any()
        for positions in self.blocks:
            block = self.bags.take(positions)
            layout = Layout.of(torch.from_numpy(block.sizes), self.device, coords_of(block) if has_coords else None)
            x = torch.from_numpy(np.concatenate(list(block))).to(self.device)
            yield Batch(PackedBags(x, layout), torch.from_numpy(self.y[positions]).to(self.device))


def coords_of(bags: Bags) -> torch.Tensor:
    """Return the instances' coordinates end to end, with NaN for a bag that has none."""
    return torch.tensor(bags.packed_coords(), dtype=torch.get_default_dtype())


def _read_ahead(steps: Iterator[Step]) -> Iterator[Step]:
    """Read the next step's files while this one trains."""
    with ThreadPoolExecutor(1) as reading:
        coming = reading.submit(next, steps, None)
        while (step := coming.result()) is not None:
            coming = reading.submit(next, steps, None)
            yield step


def _sample(positions: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(positions, min(n, len(positions)), replace=False) if n and len(positions) else positions[:0]
