"""Bags that are given in memory: a list or dict of arrays."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.bag_files import BadBag, as_features
from fewlabel.readers.bags.found_bags import FoundBags, checked_bags, odd_shapes, refuse_bags
from fewlabel.readers.tables.raw import cell_text


def holds_arrays(data: object) -> bool:
    """Tell whether there is an item for each bag, where a long table has a row for each instance."""
    if isinstance(data, np.ndarray):
        return data.ndim > 2 or (data.ndim == 1 and data.dtype == object)
    return isinstance(data, Mapping | list | tuple | pd.Series) or getattr(data, "ndim", 0) > 2


def bag_keys(data: Any) -> pd.Index | None:
    """Return the keys of a dict or Series of bags."""
    return pd.Index(list(data.keys())) if isinstance(data, Mapping | pd.Series) else None


def read_arrays(data: Any, image_size: int | None = None) -> FoundBags:
    """Check and copy the bags. Their ids are their keys, or else their numbers from 1."""
    check_number("dataset.image_size", image_size, 2, whole=True, optional=True)
    keys = bag_keys(data)
    arrays = list(data.values() if isinstance(data, Mapping) else data)
    where = f"the {type(data).__name__}"
    if not arrays:
        raise InputError(f"There are no bags in {where}.")
    ids = [cell_text(key) for key in (range(1, len(arrays) + 1) if keys is None else keys)]
    bags = []
    problems: dict[str, list[str]] = defaultdict(list)
    for name, array in zip(ids, arrays, strict=True):
        try:
            if list(getattr(array, "columns", [])) != list(getattr(arrays[0], "columns", [])):
                raise BadBag("other columns than the first bag has")
            bags.append(_instances(np.asarray(array), image_size))
        except BadBag as problem:
            problems[problem.message].append(name)
        except ValueError:
            problems["instances of different sizes"].append(name)
    refuse_bags(where, problems)
    refuse_bags(where, odd_shapes([(name, bag.shape[1:]) for name, bag in zip(ids, bags, strict=True)]))
    return FoundBags(checked_bags(where, ids, bags), ids, reading=Schema(image_size=image_size))


def _instances(array: np.ndarray, image_size: int | None) -> np.ndarray:
    """Return one bag as float32 features, or as uint8 images with their channels first."""
    if array.ndim < 3 or (array.ndim == 3 and len(array) == 1 and array.dtype != np.uint8):
        return as_features(array)
    if array.dtype != np.uint8 or array.ndim > 4:
        raise BadBag("neither instances x features nor images, which must be uint8, from 0 to 255")
    if not array.size:
        raise BadBag("empty")
    images = _channels_first(array)
    return images if image_size is None else _resized(images, image_size)


def _channels_first(images: np.ndarray) -> np.ndarray:
    """Return (instances, channels, height, width). Grey images may lack the axis of channels."""
    if images.ndim == 3:
        return images[:, None]
    are_first = images.shape[1] in (1, 3) or images.shape[1] <= images.shape[-1]
    return images if are_first else np.ascontiguousarray(images.transpose(0, 3, 1, 2))


def _resized(images: np.ndarray, size: int) -> np.ndarray:
    from PIL import Image

    return np.array([[np.asarray(Image.fromarray(plane).resize((size, size))) for plane in image] for image in images])
