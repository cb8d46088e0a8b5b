"""Drawing training batches, from memory on the device where the bags fit and from their source where not."""

from collections.abc import Iterator

import numpy as np
import torch

from fewlabel.data.examples import Bags
from fewlabel.data.labels import UNLABELED
from fewlabel.mil.packing import Batch, Layout, PackedBags
from fewlabel.nn.devices import reserve_on_gpu, send

HOST_BYTES = 256 * 2**20  # a worker copies no more than this; larger sets are read as they are needed


class BagReader:
    """Packs chosen bags, each cut to a random `max_instances` of its instances after `drop` of them are left out."""

    def __init__(self, bags: Bags, device: torch.device, max_instances: int, drop: float = 0.0) -> None:
        self.bags, self.device, self.max_instances, self.drop = bags, device, max_instances, drop
        self.starts = np.cumsum(bags.sizes) - bags.sizes
        shape, dtype = (int(bags.sizes.sum()), *bags.instance_shape), torch.uint8 if bags.are_images else torch.float32
        if device.type == "cuda":
            self.resident = reserve_on_gpu(shape, dtype, device)
        else:
            self.resident = torch.empty(shape, dtype=dtype, device=device) if bags.nbytes <= HOST_BYTES else None
        if self.resident is not None:
            for start, bag in zip(self.starts, bags, strict=True):
                self.resident[start : start + len(bag)] = torch.tensor(bag)

    def pack(self, positions: np.ndarray, rng: np.random.Generator) -> PackedBags:
        sizes = self.bags.sizes[positions]
        kept = np.clip(rng.binomial(sizes, 1 - self.drop), 1, self.max_instances)
        picks = [np.arange(n) if k == n else rng.choice(n, k, replace=False) for n, k in zip(sizes, kept, strict=True)]
        if self.resident is None:
            x = self.send(np.concatenate([self.bags[bag][pick] for bag, pick in zip(positions, picks, strict=True)]))
        else:
            x = self.resident.index_select(0, self.send(np.concatenate(picks) + self.starts[positions].repeat(kept)))
        return PackedBags(x, Layout.of(torch.from_numpy(kept), self.device))

    def send(self, array: np.ndarray) -> torch.Tensor:
        return send(torch.from_numpy(array), self.device)


class BagBatches:
    """An epoch is one pass over the given labels, so a method and its twin take the same labelled steps.

    Each step also draws up to `batch_size` bags with `inferred` labels and `n_unlabelled` with none.
    """

    def __init__(
        self, reader: BagReader, y: np.ndarray, inferred: np.ndarray, batch_size: int, n_unlabelled: int
    ) -> None:
        self.reader, self.y, self.batch_size, self.n_unlabelled = reader, y, batch_size, n_unlabelled
        self.given = np.flatnonzero((y != UNLABELED) & ~inferred)
        self.inferred, self.pool = np.flatnonzero(inferred), np.flatnonzero(y == UNLABELED)

    def __len__(self) -> int:
        return -(-len(self.given) // self.batch_size)

    def epoch(self, rng: np.random.Generator) -> Iterator[Batch]:
        order, labelled_rng, extra_rng = rng.spawn(3)
        for given in np.array_split(order.permutation(self.given), len(self)):
            chosen = np.concatenate([given, _sample(self.inferred, self.batch_size, extra_rng)])
            others = _sample(self.pool, self.n_unlabelled, extra_rng)
            unlabelled = self.reader.pack(others, extra_rng) if len(others) else None
            yield Batch(self.reader.pack(chosen, labelled_rng), self.reader.send(self.y[chosen]), unlabelled)


def _sample(positions: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(positions, min(n, len(positions)), replace=False) if n and len(positions) else positions[:0]
