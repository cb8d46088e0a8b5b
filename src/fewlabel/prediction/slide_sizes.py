"""The size of a slide and of its patches, as TRIDENT and CLAM note them on the `coords` of an HDF5 file."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fewlabel.core.errors import InputError


class SlideSize(NamedTuple):
    """The size of a slide and of its patches, in pixels at full resolution, as the coordinates are."""

    width: float
    height: float
    patch_side: float | None
    source: Path


def read_slide_size(path: Path) -> SlideSize | None:
    """Return None unless this is an HDF5 file that tells the slide's size."""
    if path.suffix.lower() not in (".h5", ".hdf5") or not path.is_file():
        return None
    import h5py

    try:
        with h5py.File(path, "r") as file:
            lengths = _lengths(file["coords"].attrs if "coords" in file else {})
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read the slide's size in {path}: {error}. Mend the file.") from error
    if lengths is None:
        return None
    if not all(0 < length < np.inf for length in lengths):
        raise InputError(f"{path} gives its slide or patches a size that is not above 0. Mend its attributes.")
    width, height, *side = lengths
    return SlideSize(width, height, side[0] if side else None, path)


def _lengths(attributes: Any) -> list[float] | None:
    """Return the width, the height and, if it is there, the patches' side."""
    if "level0_width" in attributes and "level0_height" in attributes:  # TRIDENT
        keys = ("level0_width", "level0_height", "patch_size_level0")
        return [float(np.asarray(attributes[key]).item()) for key in keys if key in attributes]
    if "downsampled_level_dim" in attributes and "downsample" in attributes:  # CLAM, at the level that it cut
        downsample = np.asarray(attributes["downsample"], dtype=float)
        width, height = np.asarray(attributes["downsampled_level_dim"], dtype=float) * downsample
        sides = [float(attributes["patch_size"]) * downsample.flat[0]] if "patch_size" in attributes else []
        return [float(length) for length in (width, height, *sides)]
    return None
