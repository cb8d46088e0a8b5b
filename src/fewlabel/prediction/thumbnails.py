"""Finding each slide's thumbnail, and laying it under the patches at a scale that is known and checked."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option
from fewlabel.core.wording import some
from fewlabel.prediction.slide_sizes import SlideSize, read_slide_size
from fewlabel.readers.bags.bag_files import BadBag, contents, has_many_pages, is_image, read_bag
from fewlabel.readers.bags.folder_bags import bag_paths
from fewlabel.readers.bags.id_matching import slide_key
from fewlabel.report.heatmaps import Backdrop, grid_step

ROUNDING = 2  # pixels by which a thumbnail's sides may be off
MAX_SIDE = 1500  # pixels that are drawn
GLASS = 225  # bare glass is brighter than this in every channel
LEAST_ON_TISSUE = 0.5  # the share of a slide's patches below which its scale is in doubt
SCALE = Option("thumbnail_scale")
_ENDING = re.compile(r"[\W_]thumb(nail)?$")


@dataclass(frozen=True)
class Thumbnails:
    """A folder with a picture of each whole slide, named like its bag.

    Parameters
    ----------
    folder : Path
    scale : float, optional
        The units of the patches' coordinates in one pixel of a thumbnail. It is needed for slides of unknown size.
    data : Path, optional
        Where the bags were read. Their HDF5 files may tell the slides' sizes.

    Attributes
    ----------
    notes : list of str
        What `check` found that the user should be told.
    """

    folder: Path
    scale: float | None = None
    data: Path | None = None
    notes: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        check_number(SCALE.for_command(), self.scale, 1e-3, 1e6, optional=True)
        if not self.folder.is_dir():
            raise InputError(
                Option("thumbnails"), f" {self.folder} is not a folder. Give one with an image for each slide."
            )

    def check(self, coords: Mapping[str, np.ndarray]) -> None:
        """Raise an InputError unless some of these bags have a thumbnail, and each such thumbnail fits its patches."""
        missing, off_tissue, shapes = [], [], set()
        for name, places in coords.items():
            if (backdrop := self.backdrop(name, places)) is None:
                missing.append(name)
                continue
            if _share_on_tissue(backdrop, places) < LEAST_ON_TISSUE:
                off_tissue.append(name)
            if self._slide_size(name) is None:
                shapes.add((backdrop.width, backdrop.height))
        if len(missing) == len(coords):
            held = some((paths[0].name for paths in self._images.values()), 3) or "no PNG, JPEG or TIFF image"
            raise InputError(f"No image in {self.folder} is named like a bag: {some(missing, 3)}. It holds: {held}.")
        self.notes.clear()
        if missing:
            self.notes.append(f"No thumbnail in {self.folder}, so drawn without: {some(missing)}.")
        if off_tissue:
            self.notes.append(
                f"Most patches lie on bare glass in the thumbnails of: {some(off_tissue)}. Check the scale."
            )
        if len(shapes) > 1 and len(set(map(max, shapes))) == 1:
            doubt = "The thumbnails are all equally long, so their scales may differ and "
            self.notes.append(Message(doubt, SCALE, " fit only some."))

    def backdrop(self, name: str, coords: np.ndarray) -> Backdrop | None:
        """Return a bag's thumbnail with its extent, or None if it has none."""
        paths = self._images.get(slide_key(name)) or self._images.get(f"{slide_key(name)} thumbnail")
        if not paths:
            return None
        if len(paths) > 1:
            raise InputError(
                f"{name} has several thumbnails in {self.folder}: {some(p.name for p in paths)}. Keep one."
            )
        path, slide = paths[0], self._slide_size(name)
        pixels = _read_pixels(path)
        shape = np.array(pixels.shape[1::-1])
        width, height = self._extent(path, shape, slide)
        scale = width / shape[0]
        origin = f"the slide's size in {slide.source.name}" if slide else SCALE.for_command()
        outside = ((coords < -ROUNDING * scale) | (coords > np.array([width, height]) + ROUNDING * scale)).any(axis=1)
        if outside.any():
            raise InputError(
                f"{outside.sum()} of the {len(coords)} patches of {name} lie outside {path}. They reach "
                f"{_size_text(coords.max(axis=0))}, and by {origin} the image covers {_size_text([width, height])}. "
                "Check the scale, and that the image shows the whole of that slide."
            )
        side = slide.patch_side if slide and slide.patch_side else max(grid_step(coords), scale)
        step = math.ceil(shape.max() / MAX_SIDE)
        return Backdrop(pixels[::step, ::step], width, height, side, f"Over {path.name} at 1:{scale:.4g}, by {origin}.")

    def _extent(self, path: Path, shape: np.ndarray, slide: SlideSize | None) -> np.ndarray:
        """Return the width and height that an image of this shape covers."""
        if slide is None:
            if self.scale is None:
                raise InputError(
                    f"The scale of {path} is not known, as no HDF5 file tells its slide's size. "
                    "Give the slide's width over the thumbnail's, such as: ",
                    Option("thumbnail_scale", 32),
                )
            return shape * self.scale
        size = np.array([slide.width, slide.height])
        both = f"{path} has {_size_text(shape)} pixels, and by {slide.source} its slide has {_size_text(size)}"
        if np.abs(size * shape.max() / size.max() - shape).max() > ROUNDING:
            raise InputError(f"{both}, which is another shape. Give the whole slide, not cropped, padded or turned.")
        if self.scale and np.abs(size / self.scale - shape).max() > ROUNDING + shape.max() / 500:
            scale = size.max() / shape.max()
            raise InputError(f"{both}. So its scale is {scale:.4g}, not {self.scale:g}. Leave out ", SCALE, ".")
        return size

    def _slide_size(self, name: str) -> SlideSize | None:
        """Look in the bag's own file, as TRIDENT writes it, and then where CLAM puts `patches/` beside `masks/`."""
        for path in (self._bag_files.get(name), self._patch_files.get(slide_key(name))):
            if path and (size := read_slide_size(path)):
                return size
        return None

    @cached_property
    def _bag_files(self) -> dict[str, Path]:
        return {} if self.data is None else bag_paths(self.data)

    @cached_property
    def _patch_files(self) -> dict[str, Path]:
        return {slide_key(path.name): path for path in (self.folder.resolve().parent / "patches").glob("*.h5")}

    @cached_property
    def _images(self) -> dict[str, list[Path]]:
        """By their slide's key. One whose name ends in "thumbnail" is also under "<key> thumbnail"."""
        found = defaultdict(list)
        for path in filter(is_image, contents(self.folder)):
            key = slide_key(path.stem)
            found[key].append(path)
            if _ENDING.search(key):
                found[f"{slide_key(_ENDING.sub('', key))} thumbnail"].append(path)
        return dict(found)


def _read_pixels(path: Path) -> np.ndarray:
    try:
        if has_many_pages(path):
            raise BadBag("a file of several pages, as a whole slide is (save one small level of it)")
        return read_bag(path)[0][0].transpose(1, 2, 0)
    except BadBag as problem:
        raise InputError(f"Cannot use the thumbnail {path}: {problem}.") from problem


def _share_on_tissue(backdrop: Backdrop, coords: np.ndarray) -> float:
    shape = np.array(backdrop.pixels.shape[1::-1])
    centres = (coords + backdrop.patch_side / 2) / [backdrop.width, backdrop.height]
    columns, rows = (centres * shape).astype(int).clip(0, shape - 1).T
    return float((backdrop.pixels[rows, columns].min(axis=1) < GLASS).mean())


def _size_text(lengths: np.ndarray | list[float]) -> str:
    return " x ".join(f"{length:.0f}" for length in lengths)
