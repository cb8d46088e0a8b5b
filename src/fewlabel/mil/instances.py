"""Samples of the training instances, for work that does not go bag by bag."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags

MAX_BYTES = 256 * 2**20
CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Instances:
    """Instances that were drawn from bags, with the bag that each came from."""

    stored: Tensor  # (N, *instance_shape)
    bag: Tensor  # (N,) each one's bag, ascending

    def __len__(self) -> int:
        return len(self.bag)

    def digest(self) -> str:
        """Return a digest of the sample, by which a stage that learnt from it is found again."""
        return digest(self.stored.numpy(), self.bag.numpy())


def sample_instances(bags: Bags, most: int, rng: np.random.Generator) -> Instances:
    """Return all the instances or `most` of them, shared as evenly among the bags as their sizes allow.

    Each bag is read once, and one that gives nothing is not read, so the cost does not grow with the cohort.
    """
    most = min(most, max(2, MAX_BYTES * int(bags.sizes.sum()) // bags.nbytes))
    quotas = _even_quotas(bags.sizes, most, rng)
    chosen = np.flatnonzero(quotas)
    parts = [bags[bag][np.sort(rng.choice(bags.sizes[bag], quotas[bag], replace=False))] for bag in chosen.tolist()]
    return Instances(torch.from_numpy(np.concatenate(parts)), torch.from_numpy(chosen.repeat(quotas[chosen])))


def _even_quotas(sizes: np.ndarray, total: int, rng: np.random.Generator) -> np.ndarray:
    """Share `total` among bags as evenly as their sizes allow.

    >>> _even_quotas(np.array([1, 50, 900]), 21, np.random.default_rng(0))
    array([ 1, 10, 10])
    """
    if sizes.sum() <= total:
        return sizes
    ordered = np.sort(sizes)
    smaller = np.cumsum(ordered) - ordered  # what the smaller bags give, whole
    level = ((total - smaller) // np.arange(len(sizes), 0, -1))[smaller <= total].max()
    quotas = np.minimum(sizes, level)
    quotas[rng.choice(np.flatnonzero(sizes > level), total - quotas.sum(), replace=False)] += 1
    return quotas


def nearest(codes: Tensor, among: Tensor, k: int, bags: tuple[Tensor, Tensor] | None = None) -> Tensor:
    """Return the positions of each unit vector's `k` nearest. Given both sides' `bags`, those of other bags come first.

    Instances of one bag share its stain or scanner, which says nothing about what they are.
    """
    found = []
    for start in range(0, len(codes), CHUNK_ROWS):
        rows = slice(start, start + CHUNK_ROWS)
        cosines = codes[rows] @ among.T
        if bags is not None:
            same_bag = bags[0][rows, None] == bags[1]
            cosines = torch.where(same_bag, cosines - 4, cosines)  # below every cosine, and still in order
        found.append(cosines.topk(min(k, len(among))).indices)
    return torch.cat(found)
