"""Attention for a method that has none: what it predicts for each instance as a bag of one."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fewlabel.data.examples import Bags

BLOCK_VALUES = 2**21  # of the instances that are scored at once


class InstanceShares(Sequence[np.ndarray]):
    """Each bag's instance scores, as shares of their sum. They are computed only when they are read.

    `score` maps instances (N, features), and the position of each one's bag, to scores that are not negative.
    """

    def __init__(self, bags: Bags, score: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        self.bags, self.score = bags, score

    def __len__(self) -> int:
        return len(self.bags)

    def __getitem__(self, position: Any) -> Any:
        return self._shares[position]

    @cached_property
    def _shares(self) -> list[np.ndarray]:
        bags, shares = self.bags, []
        at_once = max(1, BLOCK_VALUES // bags.instance_shape[0])
        for positions in filter(len, bags.blocks(at_once)):
            instances, owners = np.concatenate(list(bags.take(positions))), positions.repeat(bags.sizes[positions])
            chunks = (slice(start, start + at_once) for start in range(0, len(owners), at_once))
            scores = np.concatenate([self.score(instances[chunk], owners[chunk]) for chunk in chunks]) + 1e-12
            shares += [own / own.sum() for own in np.split(scores, np.cumsum(bags.sizes[positions])[:-1])]
        return shares
