"""Which instances of a picked bag to look at first."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags

SHOWN = 5  # of each bag
SAMPLE_BAGS, SAMPLE_INSTANCES = 100, 5000


def unusualness(bags: Bags, picked: Bags) -> list[np.ndarray]:
    """Return each picked instance's squared distance from the mean one, for when labels are too few for a model."""
    rng = np.random.default_rng(0)
    some_bags = bags.take(rng.permutation(len(bags))[:SAMPLE_BAGS])
    sample = np.vstack(some_bags.drawn(SAMPLE_INSTANCES, rng)).astype(np.float32)
    centre = sample.mean(axis=0)
    spread = sample.std(axis=0) + 0.1 * sample.std() + 1e-12
    return [np.square((bag - centre) / spread).reshape(len(bag), -1).sum(axis=1) for bag in picked]


def first_instances(weights: np.ndarray, n: int = SHOWN) -> np.ndarray:
    """Return the positions of a bag's instances that have the highest weights."""
    return np.argsort(-weights, kind="stable")[:n]


def instance_table(dataset: Dataset, positions: np.ndarray, weights: Sequence[np.ndarray], by: str) -> pd.DataFrame:
    """Return the instances of each bag that have the highest weights. They are numbered from 0, as they were read."""
    rows = []
    for position, of_bag in zip(positions, weights, strict=True):
        coords = dataset.coords[position] if dataset.coords else None
        for instance in first_instances(of_bag):
            x, y = (None, None) if coords is None else coords[instance]
            rows.append((dataset.ids[position], instance, x, y, by))
    return pd.DataFrame(rows, columns=["id", "instance", "x", "y", "by"])
