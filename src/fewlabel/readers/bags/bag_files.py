"""Reading one bag: a file of features, a folder of images or a many-page image. Nothing here runs code from a file."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewlabel.core.errors import ExplainedError
from fewlabel.core.messages import Setting
from fewlabel.core.outputs import LEDGER, written_in

if TYPE_CHECKING:
    from PIL.Image import Image

FEATURE_SUFFIXES = (".h5", ".hdf5", ".pt", ".npy")  # in order of preference: only HDF5 has coordinates
TIFF_SUFFIXES = (".tif", ".tiff")
_READ_IMAGES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".webp", ".gif", ".avif", ".ppm", ".pgm")
_REFUSED_IMAGES = (".jp2", ".j2k", ".jxl", ".heic", ".heif", ".dcm", ".exr", ".tga", ".pbm", ".pnm")
IMAGE_SUFFIXES = _READ_IMAGES + _REFUSED_IMAGES
MAX_BAG_BYTES = 4 * 2**30
_PLACE = re.compile(r"(?:^|[_-])x?(\d+)[_-]y?(\d+)$", re.IGNORECASE)
_THUMBNAIL = re.compile(r"(^|[\W_])thumb(nail)?$", re.IGNORECASE)
_BITS_PER_SAMPLE = 258  # a TIFF tag

Bag = tuple[np.ndarray, np.ndarray | None]  # instances and coordinates


class BadBag(ExplainedError):
    """A bag cannot be read. The message says what is wrong, in words that several bags can share."""


class EmptyBag(BadBag):
    """The bag has no instances, as a slide with no tissue has."""


class NoFeatures(BadBag):
    """The file is sound, and holds something else."""


def contents(folder: Path) -> list[Path]:
    """Return what a folder holds, without the files that operating systems hide there and fewlabel's own results."""
    hidden = (".", "__MACOSX", "Thumbs.db", "desktop.ini")
    ours = {path.name for path in written_in(folder) if path.parent == folder}
    with os.scandir(folder) as entries:
        found = sorted((one.name, one.is_dir()) for one in entries if not one.name.startswith(hidden))
    paths = ((folder / name, is_folder) for name, is_folder in found if name not in ours)
    return [path for path, is_folder in paths if not (is_folder and (path / LEDGER).exists()) or contents(path)]


def is_features(path: Path) -> bool:
    """Tell by its ending whether a path is a file of features."""
    return path.suffix.lower() in FEATURE_SUFFIXES and not path.is_dir()


def is_image(path: Path) -> bool:
    """Tell by its ending whether a path is an image file, be its format read or refused."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.is_dir()


def files_of(bag: Path) -> list[Path]:
    """Return the files that a bag is read from."""
    if not bag.is_dir():
        return [bag]
    images = list(filter(is_image, contents(bag)))
    return [path for path in images if not _THUMBNAIL.search(path.stem)] or images


def read_bag(path: Path, image_size: int | None = None, channels: int = 3, picks: np.ndarray | None = None) -> Bag:
    """Return a bag's instances and, if it has them, their coordinates.

    `picks` are the instances to read of a file of features, which then comes without coordinates.
    """
    try:
        return _read_features(path, picks) if is_features(path) else _read_images(files_of(path), image_size, channels)
    except BadBag:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        kind = type(error).__name__
        raise BadBag(f"damaged, or holding objects that only running code could load ({kind})") from error


def extractor_of(path: Path) -> str:
    """Return the encoder that an HDF5 file names, as those of STAMP and TRIDENT do, or a blank."""
    if path.suffix.lower() not in (".h5", ".hdf5") or path.is_dir():
        return ""
    import h5py

    with h5py.File(path, "r") as file:
        about = {**file.attrs, **file.get("features", file).attrs}
    return str(about.get("extractor", about.get("encoder", "")))


def count_channels(bags: list[Path]) -> int:
    """Return 1 if every image is grey, else 3."""
    for path in (path for bag in bags for path in files_of(bag) if is_image(path)):
        with suppress(Exception):  # reading the bag reports it
            if any(page.mode not in ("1", "L", "LA") for page in _pages(path)):
                return 3
    return 1


def has_many_pages(path: Path) -> bool:
    """Tell whether an image file is a stack, which may be a bag by itself."""
    with suppress(Exception):  # reading the bag reports it
        return sum(1 for _ in _pages(path)) > 1
    return False


def as_features(array: np.ndarray) -> np.ndarray:
    """Return a copy of one bag's numbers, as float32 (instances, features)."""
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise BadBag("not a matrix of numbers, instances x features")
    if not array.size:
        raise EmptyBag("empty")
    with np.errstate(over="ignore"):
        return np.array(array, dtype=np.float32, ndmin=2)


def check_format(images: list[Path]) -> None:
    """Refuse the formats of images that are known, and not read."""
    if refused := sorted({path.suffix.lower() for path in images}.intersection(_REFUSED_IMAGES)):
        raise BadBag(f"{refused[0]} images, which are not read (save them as PNG)")


def is_deep(page: "Image") -> bool:
    """Tell whether Pillow would cut an image down: it keeps the high byte of 16-bit colour, and four channels."""
    return _has_many_bits(page) or len(_tiff_bits(page)) > len(page.getbands())


def on_white(page: "Image") -> "Image":
    """Make what is transparent white, as the glass of a slide is."""
    from PIL import Image

    if not page.has_transparency_data:
        return page
    return Image.alpha_composite(Image.new("RGBA", page.size, "white"), page.convert("RGBA"))


def _read_features(path: Path, picks: np.ndarray | None) -> Bag:
    if path.suffix.lower() == ".npy":
        return _arrays({"features": np.load(path, mmap_mode="r", allow_pickle=False)}, picks)
    if path.suffix.lower() == ".pt":
        return _arrays(_read_torch(path), picks)
    import h5py

    with h5py.File(path, "r") as file:
        return _arrays(file, picks)


def _read_torch(path: Path) -> dict[str, np.ndarray]:
    import torch

    _check_size(path.stat().st_size)
    # TRIDENT saves NumPy arrays. These names rebuild arrays of numbers, and no other object.
    rebuild = np.empty(0).__reduce__()[0]
    number_types = [type(np.dtype(code)) for code in "efdil"]
    allowed: list[Any] = [np.ndarray, np.dtype, *number_types, rebuild, (rebuild, "numpy.core.multiarray._reconstruct")]
    with torch.serialization.safe_globals(allowed):
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    named = content if isinstance(content, dict) else {"features": content}
    arrays = {}
    for key, value in named.items():
        if isinstance(value, torch.Tensor | np.ndarray):
            tensor = torch.as_tensor(value).detach()
            arrays[key] = (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    return arrays


def _arrays(content: Any, picks: np.ndarray | None) -> Bag:
    key = next((key for key in ("features", "feats") if key in content), None)
    if key is None:
        if "attention_scores" in content:
            raise NoFeatures("attention scores from a heatmap run, with no features")
        if "coords" in content:
            raise NoFeatures("patch coordinates with no features (run the feature extraction step first)")
        raise NoFeatures("no array named features or feats")
    if picks is not None:
        ascending, places = np.unique(picks, return_inverse=True)  # as HDF5 needs them
        return as_features(content[key][..., ascending, :])[places], None
    _check_size(4 * content[key].size)
    features = as_features(np.asarray(content[key]))
    coords = np.asarray(content["coords"]) if "coords" in content else None
    if coords is not None and coords.size != 2 * len(features):
        if len(features) == 1:  # one vector for a slide, beside the places of the patches that it sums up
            return features, None
        raise BadBag("coords that are not an (x, y) for each instance")
    return features, None if coords is None else coords.reshape(-1, 2)


def _read_images(paths: list[Path], size: int | None, channels: int) -> Bag:
    """Read each page of each file as an instance."""
    check_format(paths)
    images: list[np.ndarray] = []
    for path in paths:
        page_sizes = set()
        for page in _pages(path):
            page_sizes.add(page.size)
            if len(page_sizes) > 1:
                raise BadBag("pages of different sizes in one file, as in a whole slide (cut it into patches)")
            _check_size(max(len(paths), len(images) + 1) * channels * (size**2 if size else page.width * page.height))
            images.append(_pixels(page, size, channels))
    if not images:
        raise EmptyBag("empty, or without images")
    if len({image.shape for image in images}) > 1:
        raise BadBag("images of different sizes (", Setting("dataset.image_size"), " scales them to one)")
    places = [match.groups() for path in paths if (match := _PLACE.search(path.stem))]
    return np.stack(images), np.array(places, dtype=int) if len(places) == len(images) else None


def _pages(path: Path) -> Iterator["Image"]:
    from PIL import Image, ImageSequence

    with Image.open(path) as image:
        yield from [image] if image.format == "MPO" else ImageSequence.Iterator(image)  # a camera's JPEG has previews


def _pixels(page: "Image", size: int | None, channels: int) -> np.ndarray:
    """Return (channels, height, width) bytes."""
    if _has_many_bits(page):
        raise BadBag("images of more than 8 bits a channel, such as 16-bit (scale them all alike to 8 bits)")
    if is_deep(page):
        raise BadBag("images with more channels than red, green and blue")
    converted = on_white(page).convert("L" if channels == 1 else "RGB")
    return np.atleast_3d(np.asarray(converted.resize((size, size)) if size else converted)).transpose(2, 0, 1)


def _has_many_bits(page: Any) -> bool:
    decoding = str([tile[3] for tile in page.tile]) if page.format in ("PNG", "PPM") else ""
    return page.mode.startswith(("I", "F")) or max(_tiff_bits(page)) > 8 or bool(re.search(r";16B|65535", decoding))


def _tiff_bits(page: Any) -> tuple[int, ...]:
    return getattr(page, "tag_v2", {}).get(_BITS_PER_SAMPLE, (8,))


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BAG_BYTES:
        raise BadBag(f"over the limit of {MAX_BAG_BYTES // 2**30} GiB a bag")
