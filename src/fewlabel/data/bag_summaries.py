"""A row for each bag, by which it is known again whatever its name, its precision and the order of its instances."""

import zlib

import numpy as np
import pandas as pd

from fewlabel.core.hashing import digest
from fewlabel.data.examples import Bags

SIZE, CHECKSUMS = "(instances)", ["(checksum 1)", "(checksum 2)", "(checksum 3)"]
IMAGE_MEASURES = ("level", "contrast within images", "variation between images", "sharpness")
MAX_VALUES, MAX_BLOCKS = 100_000, 12
NEGATIVE_ZERO = 0x8000  # in half precision
LEAST_BITS = 48  # a bag that holds less information may equal another by chance


def bag_summary(instances: np.ndarray) -> tuple[str, np.ndarray]:
    """Return a checksum of the instances in half precision, and a high value of each of several blocks of columns.

    The checksum is blank for a tiny bag of a few common values. The values are picked by rank, so rounding the bag
    rounds them alike.
    """
    flat = instances.reshape(len(instances), -1)
    flat = flat[:, :: min(flat.size // MAX_VALUES + 1, max(flat.shape[1] // MAX_BLOCKS, 1))]
    rank = -(-len(flat) // 2)
    blocks = np.array_split(flat, min(MAX_BLOCKS, flat.shape[1]), axis=1)
    high = np.array([np.partition(block.ravel(), -rank)[-rank] for block in blocks], dtype=float)
    with np.errstate(over="ignore"):
        halves = np.array(flat, dtype=np.uint8 if flat.dtype == np.uint8 else np.float16, order="C")
    bits = halves.view(f"u{halves.itemsize}")
    bits = np.where(bits == NEGATIVE_ZERO, 0, bits)
    if not (_is_telling(bits.ravel()[:256]) or _is_telling(bits)):
        return "", high
    return digest(np.sort([zlib.crc32(instance.data) for instance in bits])), high


def _is_telling(values: np.ndarray) -> bool:
    """Tell whether these values hold enough information, or mostly differ, as measurements do."""
    counts = np.unique(values, return_counts=True)[1]
    return -(counts * np.log2(counts / values.size)).sum() >= LEAST_BITS or len(counts) > max(values.size // 2, 2)


def summary_frame(bags: Bags) -> pd.DataFrame:
    """Return the bags' sizes and summaries. A whole image has only its checksum, since many have equal high values."""
    summaries = bags.each(bag_summary, "summaries")
    # In parts, since a text counts as one cell, and a checksum tells as much as several.
    parts = {name: [checksum[at::3] for checksum, _ in summaries] for at, name in enumerate(CHECKSUMS)}
    if bags.are_whole_images:
        return pd.DataFrame(parts)
    high = pd.DataFrame([values for _, values in summaries]).rename(columns=lambda block: f"(block {block + 1})")
    return high.assign(**{SIZE: bags.sizes.astype(float)}, **parts)


def image_measures(bag: np.ndarray) -> np.ndarray:
    """Return the `IMAGE_MEASURES` of each channel of a bag of images."""
    each = []
    for image in bag:  # one at a time, since a slide's patches would not fit in memory as floats
        pixels = image.astype(np.float32)
        steps = sum(np.abs(np.diff(pixels, axis=axis)).sum(axis=(1, 2)) for axis in (1, 2))
        each.append([pixels.mean(axis=(1, 2)), pixels.std(axis=(1, 2)), steps / (2 * pixels[0].size)])
    levels, contrasts, sharpness = np.array(each, dtype=np.float64).swapaxes(0, 1)
    return np.concatenate([levels.mean(axis=0), contrasts.mean(axis=0), levels.std(axis=0), sharpness.mean(axis=0)])
