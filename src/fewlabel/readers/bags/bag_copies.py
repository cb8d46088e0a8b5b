"""Finding bags that are copies of each other, which a fold must not part."""

import zlib
from collections.abc import Sequence

import numpy as np

from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags
from fewlabel.readers.bags.found_bags import members

CHANCE = 1e-3  # equal bags are copies if any two of the cohort would be equal less often than this
_SAMPLED_BAGS, _SAMPLED_INSTANCES, _SAMPLED_VALUES = 64, 8, 4096


def content_key(instances: np.ndarray) -> str:
    """Return what bags of the same instances, in any order, have in common."""
    checksums = np.sort([zlib.crc32(instance.data) for instance in np.ascontiguousarray(instances)])
    return digest(checksums, instances.max(axis=0))


def copies(bags: Bags, keys: Sequence[str] | None = None) -> list[np.ndarray]:
    """Return the positions of each set of equal bags. Tiny bags of a few common values are equal by chance."""
    equal = list(members(np.array(keys or [content_key(bag) for bag in bags])).values())
    repeated = [positions for positions in equal if len(positions) > 1]
    if not repeated:
        return []
    sampled = equal[:: -(-len(equal) // _SAMPLED_BAGS)]
    usual = np.concatenate([_thinned(bags[positions[0]][:_SAMPLED_INSTANCES]) for positions in sampled])
    limit = np.log(CHANCE / (len(bags) * (len(bags) - 1) / 2))
    return [positions for positions in repeated if _log_chance(_thinned(bags[positions[0]]), usual) < limit]


def _thinned(instances: np.ndarray) -> np.ndarray:
    """Return (instances, values), with evenly spaced values of a wide instance."""
    flat = instances.reshape(len(instances), -1)
    return flat[:, :: -(-flat.shape[1] // _SAMPLED_VALUES)].copy()


def _log_chance(instances: np.ndarray, usual: np.ndarray) -> float:
    """Return the log probability of drawing these values, each from its own column of `usual`."""
    enough = instances[: max(8, _SAMPLED_VALUES // instances.shape[1])]
    matches = (enough[:, None] == usual[None]).sum(axis=1)
    return float(np.log(np.maximum(matches, 1) / len(usual)).sum())
