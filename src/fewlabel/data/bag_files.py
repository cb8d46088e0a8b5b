"""Reading one bag: a file of features, or a folder of images. Nothing here can run code from a file."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

FEATURE_SUFFIXES = (".h5", ".hdf5", ".pt", ".npy")  # in order of preference: only HDF5 has coordinates
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
MAX_BAG_BYTES = 4 * 2**30
_PLACE = re.compile(r"(?:^|[_-])x?(\d+)[_-]y?(\d+)$", re.IGNORECASE)

Bag = tuple[np.ndarray, np.ndarray | None]  # instances and coordinates


class BadBag(Exception):
    """Its message says what is wrong, in words that several bags can share."""


def visible(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(
        p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith(".") and not p.is_dir()
    )


def read_bag(path: Path, image_size: int | None = None, channels: int = 3) -> Bag:
    try:
        return _read_images(path, image_size, channels) if path.is_dir() else _read_features(path)
    except BadBag:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise BadBag(
            f"damaged, or holding objects that only running code could load ({type(error).__name__})"
        ) from error


def count_channels(folders: list[Path]) -> int:
    """Return 1 if every image is grey, else 3."""
    from PIL import Image

    for path in (path for folder in folders for path in visible(folder, IMAGE_SUFFIXES)):
        with suppress(OSError), Image.open(path) as image:  # reading the bag reports it
            if image.mode not in ("1", "L", "LA"):
                return 3
    return 1


def _read_features(path: Path) -> Bag:
    if path.suffix.lower() == ".npy":
        return _arrays({"features": np.load(path, mmap_mode="r", allow_pickle=False)})
    if path.suffix.lower() == ".pt":
        import torch

        _check_size(path.stat().st_size)
        content = torch.load(path, map_location="cpu", weights_only=True)
        named = content if isinstance(content, dict) else {"features": content}
        tensors = {key: value.detach() for key, value in named.items() if isinstance(value, torch.Tensor)}
        return _arrays({key: (t.float() if t.is_floating_point() else t).numpy() for key, t in tensors.items()})
    import h5py

    with h5py.File(path, "r") as file:
        return _arrays(file)


def _arrays(content: Any) -> Bag:
    key = next((key for key in ("features", "feats") if key in content), None)
    if key is None:
        if "attention_scores" in content:
            raise BadBag("attention scores from a heatmap run, with no features")
        if "coords" in content:
            raise BadBag("patch coordinates with no features (run the feature extraction step first)")
        raise BadBag("no array named features or feats")
    _check_size(4 * content[key].size)
    features = np.asarray(content[key])
    if features.ndim == 3 and len(features) == 1:
        features = features[0]
    if features.ndim not in (1, 2) or features.dtype.kind not in "biuf":
        raise BadBag("not a matrix of numbers, instances x features")
    if not features.size:
        raise BadBag("empty")
    with np.errstate(over="ignore"):
        features = np.array(features, dtype=np.float32, ndmin=2)
    coords = np.asarray(content["coords"]) if "coords" in content else None
    if coords is not None and coords.size != 2 * len(features):
        raise BadBag("coords that are not an (x, y) for each instance")
    return features, None if coords is None else coords.reshape(-1, 2)


def _read_images(folder: Path, size: int | None, channels: int) -> Bag:
    from PIL import Image

    paths, images = visible(folder, IMAGE_SUFFIXES), []
    for path in paths:
        with Image.open(path) as image:
            if image.mode.startswith(("I", "F")):
                raise BadBag("images of more than 8 bits a channel")
            _check_size(len(paths) * channels * (size**2 if size else image.width * image.height))
            converted = image.convert("L" if channels == 1 else "RGB")
        pixels = np.asarray(converted.resize((size, size)) if size else converted)
        images.append(np.atleast_3d(pixels).transpose(2, 0, 1))
    if not images:
        raise BadBag("empty")
    if len({image.shape for image in images}) > 1:
        raise BadBag("images of different sizes (dataset.image_size scales them to one)")
    places = [match.groups() for path in paths if (match := _PLACE.search(path.stem))]
    return np.stack(images), np.array(places, dtype=int) if len(places) == len(paths) else None


def _check_size(n_bytes: int) -> None:
    if n_bytes > MAX_BAG_BYTES:
        raise BadBag(f"over the limit of {MAX_BAG_BYTES // 2**30} GiB a bag")
