"""What is kept of a bag's file after its one reading. For images it is cached, so a later command decodes none."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fewlabel.core.hashing import digest, file_digest
from fewlabel.core.item_cache import ItemCache, from_bytes, to_bytes
from fewlabel.data.bag_summaries import bag_summary, image_measures
from fewlabel.data.wild_values import feature_ranges
from fewlabel.readers.bags.bag_files import BadBag, files_of, is_features, read_bag
from fewlabel.readers.bags.found_bags import NOT_FINITE, mean_instance

VERSION = 1  # of what the caches hold


class BagFacts(NamedTuple):
    """All that reading data, and knowing a bag again, need of its instances."""

    digest: str
    shape: Sequence[int]  # the number of instances comes first
    n_bytes: int
    coords: np.ndarray | None
    checksum: str
    high_values: np.ndarray
    mean: np.ndarray
    measures: np.ndarray | None  # of images
    is_all_zero: bool
    ranges: np.ndarray | None = None  # of features


def read_facts(path: Path, image_size: int | None, channels: int) -> tuple[BagFacts, np.ndarray | None]:
    """Return a bag's facts, and its instances if they had to be read."""
    if is_features(path):
        return _read(path, image_size, channels)
    cache = ItemCache(f"images/bags-{VERSION}")
    try:
        key = digest([(file.name, file_digest(file)) for file in files_of(path)], [image_size, channels])
    except OSError as error:
        raise BadBag(f"not readable ({error.strerror})") from error
    if stored := cache.get([key]).get(key):
        return BagFacts(*from_bytes(stored)), None
    facts, instances = _read(path, image_size, channels)
    cache.put({key: to_bytes(*facts)})
    return facts, instances


def cached_pixels(digests: Sequence[str], bags: Sequence[np.ndarray], held: dict[int, np.ndarray]) -> list[np.ndarray]:
    """Return all the bags of a small cohort of images. Only those that are neither `held` nor cached are decoded."""
    cache = ItemCache(f"images/pixels-{VERSION}")
    stored = cache.get(digests)
    new = {key: to_bytes(held[at] if at in held else bags[at]) for at, key in enumerate(digests) if key not in stored}
    cache.put(new)
    stored |= new
    return [from_bytes(stored[key])[0] for key in digests]


def _read(path: Path, image_size: int | None, channels: int) -> tuple[BagFacts, np.ndarray]:
    instances, coords = read_bag(path, image_size, channels)
    if not np.isfinite(instances).all():
        raise BadBag(NOT_FINITE)
    checksum, high_values = bag_summary(instances)
    facts = BagFacts(
        digest=digest(instances),
        shape=instances.shape,
        n_bytes=instances.nbytes,
        coords=coords,
        checksum=checksum,
        high_values=high_values,
        mean=mean_instance(instances),
        measures=None if is_features(path) else image_measures(instances),
        is_all_zero=not instances.any(),
        ranges=feature_ranges(instances) if is_features(path) else None,
    )
    return facts, instances
