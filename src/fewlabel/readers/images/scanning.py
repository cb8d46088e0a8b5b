"""Checking every image file once, and keeping a small copy of each. The cache spares a later command the decoding."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import joblib
import numpy as np
from tqdm import tqdm

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.item_cache import ItemCache, from_bytes, to_bytes
from fewlabel.core.messages import Phrase, Setting
from fewlabel.core.wording import some
from fewlabel.data.examples import Bags, PackedArrays
from fewlabel.data.previews import as_jpeg
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.bag_files import MAX_BAG_BYTES, BadBag, check_format
from fewlabel.readers.bags.found_bags import refuse_bags
from fewlabel.readers.images.decoding import Ranges, as_picture, decode, in_8_bits

if TYPE_CHECKING:
    from PIL.Image import Image

USUAL_SIZE = 32
PREVIEW_SIDE = 128
VERSION = 1  # of what the cache holds
FILES_A_STEP = 256
OUTER_SHARE = 0.001  # of a deep image's values at each end, such as hot pixels, that do not count for its range


class _Scanned(NamedTuple):
    """What is kept of one file."""

    small: np.ndarray  # (channels, size, size), as bytes or in single precision
    number_type: str  # of a deep image, or blank
    extremes: list[float]  # of a deep image's values
    preview: np.ndarray  # the bytes of a JPEG


class ImageFiles(PackedArrays):
    """The small copy of each image as a bag of one, and the way back to its file."""

    def __init__(self, small: np.ndarray, paths: list[Path], file_digests: list[str], ranges: Ranges) -> None:
        super().__init__(small, np.ones(len(small), dtype=int))
        self.paths, self.file_digests, self.ranges = paths, file_digests, ranges
        scaling = digest(ranges) if ranges else ""
        self.digests = [one + scaling for one in file_digests]

    def picture(self, position: int) -> "Image":
        """Return an image at its full size, in RGB."""
        path = self.paths[position]
        content = path.read_bytes() if path.is_file() else b""
        if _digest_of(content) != self.file_digests[position]:
            again = Phrase("Run the command again.", "Read the data again.")
            raise InputError(f"{path} changed while it was in use. ", again)
        return as_picture(content, self.ranges)

    def preview(self, position: int) -> bytes:
        """Return an image as a small JPEG, or nothing if the cache has lost it."""
        key = self.file_digests[position]
        stored = _cache(self.values.shape[-1]).get([key]).get(key)
        return _Scanned(*from_bytes(stored)).preview.tobytes() if stored else b""


def scan_images(where: Path, paths: dict[str, Path], size: int | None, model: Schema | None) -> tuple[Bags, Schema]:
    """Return the images as bags of one, and how they were read. With a `model`, they are read as its own were."""
    check_number("dataset.image_size", size, 2, whole=True, optional=True)
    side = size or USUAL_SIZE
    if 3 * side**2 * len(paths) > MAX_BAG_BYTES:
        raise InputError(
            f"{len(paths):,} images of {side} pixels would take over {MAX_BAG_BYTES // 2**30} GiB. Lower ",
            Setting("dataset.image_size"),
            ", which only the neural methods use.",
        )
    keys, found = _scanned(where, paths, side)
    ranges = _ranges(found) if model is None else model.pixel_ranges
    if odd := [name for name, one in zip(paths, found, strict=True) if one.number_type not in ("", *ranges)]:
        raise InputError(
            f"The model was trained on no images that are stored as these are, with more than 8 bits: {some(odd)}. "
            "So it has no scale for them. Save them as its training images were saved."
        )
    if model is not None and (
        odd := [name for name, one in zip(paths, found, strict=True) if _is_off_scale(one, ranges)]
    ):
        scales = some(f"{low:g} to {high:g}" for low, high in ranges.values())
        raise InputError(
            f"These images lie mostly outside the model's scale of {scales}: {some(odd)}. They may come from a camera "
            "with another number of bits. Scale them as the training images were, or remove them."
        )
    is_grey = all(len(one.small) == 1 for one in found) if model is None else model.instance_shape[0] == 1
    small = np.stack([_pixels(one, ranges, is_grey) for one in found])
    source = ImageFiles(small, [path.resolve() for path in paths.values()], keys, ranges)
    positions, ones, whole = np.arange(len(small)), np.ones(len(small), dtype=int), digest(source.digests, side)
    bags = Bags(source, positions, ones, small.shape[1:], source_digest=whole, are_whole_images=True)
    return bags, Schema(image_size=side, pixel_ranges={name: list(ends) for name, ends in ranges.items()})


def _scanned(where: Path, paths: dict[str, Path], side: int) -> tuple[list[str], list[_Scanned]]:
    """Return each file's digest and what is kept of it, or raise one error that names all that cannot be read."""
    cache, names = _cache(side), list(paths)
    keys: list[str] = []
    found: list[_Scanned] = []
    problems: dict[str, list[str]] = defaultdict(list)
    bar = tqdm(desc="Reading", total=len(names), unit="image", leave=False, delay=2, disable=None)
    with bar, ThreadPoolExecutor(joblib.cpu_count()) as threads:
        for start in range(0, len(names), FILES_A_STEP):
            step = names[start : start + FILES_A_STEP]
            of_step = [_file_digest(paths[name]) for name in step]
            stored = cache.get(of_step)
            lacking = [(name, key) for name, key in zip(step, of_step, strict=True) if key not in stored]
            results = threads.map(partial(_scan, side=side), [paths[name] for name, _ in lacking])
            new = {}
            for (name, key), result in zip(lacking, results, strict=True):
                if isinstance(result, BadBag):
                    problems[result.message].append(
                        paths[name].relative_to(where).as_posix() if where in paths[name].parents else name
                    )
                else:
                    new[key] = to_bytes(*result)
            cache.put(new)
            stored |= new
            keys += of_step
            kept = (_Scanned(*from_bytes(stored[key])) for key in of_step if key in stored)
            found += [one._replace(preview=np.empty(0)) for one in kept]  # previews are read when they are shown
            bar.update(len(step))
    refuse_bags(where, problems, "images")
    return keys, found


def _scan(path: Path, side: int) -> _Scanned | BadBag:
    from PIL import Image

    try:
        check_format([path])
        image = decode(path.read_bytes(), least_side=2 * max(side, PREVIEW_SIDE))
    except OSError as error:
        return BadBag(f"not readable ({error.strerror})")
    except BadBag as problem:
        return problem
    if not isinstance(image, np.ndarray):
        small = np.atleast_3d(np.asarray(image.resize((side, side)))).transpose(2, 0, 1)
        return _Scanned(small, "", [], _as_preview(image))
    finite = image[np.isfinite(image)]
    extremes = np.quantile(finite, [OUTER_SHARE, 1 - OUTER_SHARE]).tolist() if finite.size else [0.0, 0.0]
    planes = [Image.fromarray(np.nan_to_num(plane).astype(np.float32)) for plane in np.moveaxis(image, 2, 0)]
    small = np.stack([np.asarray(plane.resize((side, side))) for plane in planes])
    shown = in_8_bits(image, {image.dtype.name: _rounded_range(*extremes)})  # a preview has its own scale
    return _Scanned(small, image.dtype.name, extremes, _as_preview(Image.fromarray(np.squeeze(shown))))


def _as_preview(image: "Image") -> np.ndarray:
    return np.frombuffer(as_jpeg(image, PREVIEW_SIDE), dtype=np.uint8)


def _ranges(found: Sequence[_Scanned]) -> Ranges:
    """Return one scale for all deep images of a type, so that a dim image stays dimmer than a bright one."""
    ranges = {}
    for number_type in sorted({one.number_type for one in found} - {""}):
        lows, highs = np.array([one.extremes for one in found if one.number_type == number_type]).T
        low, high = np.quantile(lows, 0.02, method="nearest"), np.quantile(highs, 0.98, method="nearest")
        ranges[number_type] = _rounded_range(low, high)
    return ranges


def _rounded_range(low: float, high: float) -> list[float]:
    """Widen a range to round binary numbers, so that a few more images seldom change it.

    >>> _rounded_range(37, 3900), _rounded_range(1010, 1290)
    ([0.0, 4096.0], [960.0, 1344.0])
    """
    step = 2.0 ** np.floor(np.log2(high - low)) / 4 if high > low else 1.0
    return [float(np.floor(low / step) * step), float((np.floor(high / step) + 1) * step)]


def _is_off_scale(one: _Scanned, ranges: Ranges) -> bool:
    """Tell whether most of a deep image would be white, or all of it black."""
    low, high = ranges.get(one.number_type, (-np.inf, np.inf))
    return bool(np.median(one.small) > high or one.small.max() < low)


def _pixels(one: _Scanned, ranges: Ranges, is_grey: bool) -> np.ndarray:
    small = in_8_bits(one.small, {"float32": ranges[one.number_type]}) if one.number_type else one.small
    if is_grey and len(small) == 3:
        return small.mean(axis=0, keepdims=True).round().astype(np.uint8)
    return small if is_grey or len(small) == 3 else small.repeat(3, axis=0)


def _cache(side: int) -> ItemCache:
    return ItemCache(f"images/{side}-{VERSION}")


def _file_digest(path: Path) -> str:
    """Return a blank for a file that cannot be read, which scanning it then reports."""
    try:
        return _digest_of(path.read_bytes())
    except OSError:
        return ""


def _digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
