"""Bags from a folder with a file of features, or a folder of images, for each bag."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fewlabel.checks import check_number
from fewlabel.data.bag_files import FEATURE_SUFFIXES, IMAGE_SUFFIXES, BadBag, count_channels, read_bag, visible
from fewlabel.data.examples import Bags
from fewlabel.data.found_bags import FoundBags, refuse, some
from fewlabel.errors import InputError
from fewlabel.hashing import digest

IN_MEMORY_BYTES = 128 * 2**20  # a larger cohort stays on disk


@dataclass(frozen=True)
class FileSource(Sequence[np.ndarray]):
    """Reads each bag when it is asked for."""

    paths: list[Path]
    image_size: int | None
    channels: int

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, position: Any) -> Any:
        try:
            return read_bag(self.paths[position], self.image_size, self.channels)[0]
        except BadBag as problem:
            raise InputError(f"{self.paths[position]} changed while it was in use. It is now: {problem}.") from problem


def bag_paths(path: Path) -> dict[str, Path]:
    """Return each bag's file or folder by its id. CLAM's h5_files or pt_files are looked into."""
    if path.is_file():
        return {path.stem: path}
    folder = next(
        (inner for inner in (path / "h5_files", path / "pt_files") if inner.is_dir() and any(inner.iterdir())), path
    )
    files = sorted(visible(folder, FEATURE_SUFFIXES), key=lambda file: -FEATURE_SUFFIXES.index(file.suffix.lower()))
    inner = sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__MACOSX")))
    if files:
        return dict(sorted({file.stem: file for file in files}.items()))
    if any(visible(bag, IMAGE_SUFFIXES) for bag in inner):
        return {bag.name: bag for bag in inner}
    raise InputError(
        f"{folder} holds no bags: neither {', '.join(FEATURE_SUFFIXES)} files of features nor a folder of images "
        f"for each bag. It holds: {some(sorted(p.name for p in folder.iterdir())) or 'nothing'}."
    )


def scan_bags(where: Path, paths: dict[str, Path], image_size: int | None, channels: int | None = None) -> FoundBags:
    """Read every bag once, to check and fingerprint it, and keep the bags only if they are small."""
    check_number("dataset.image_size", image_size, 2, whole=True, optional=True)
    channels = channels or count_channels([path for path in paths.values() if path.is_dir()])
    problems: dict[str, list[str]] = defaultdict(list)
    held: list[np.ndarray] = []
    shapes, sizes, coords, digests, n_bytes = {}, [], [], [], 0
    for path in tqdm(paths.values(), "Reading", unit="bag", leave=False, delay=2, disable=None):
        try:
            instances, xy = read_bag(path, image_size, channels)
            if not np.isfinite(instances).all():
                raise BadBag("missing or non-finite values")
        except BadBag as problem:
            problems[str(problem)].append(path.name)
            continue
        shapes[path.name] = instances.shape[1:]
        sizes.append(len(instances))
        coords.append(xy)
        digests.append(digest(instances))
        n_bytes += instances.nbytes
        held = [*held, instances] if n_bytes <= IN_MEMORY_BYTES else []
    usual = next(iter(Counter(shapes.values()).most_common(1)), ((), 0))[0]
    advice = " (dataset.image_size scales images to one size)" * (len(usual) == 3)
    odd = [f"{name} ({_shape_text(shape)})" for name, shape in shapes.items() if shape != usual]
    refuse(where, problems | {f"instances of another width than {_shape_text(usual)}{advice}": odd})
    source = FileSource([path.resolve() for path in paths.values()], image_size, channels)
    lazy = Bags(source, np.arange(len(sizes)), np.array(sizes), usual, source_digest=digest(digests))
    bags = Bags.from_list(held) if held else lazy
    return FoundBags(bags, list(paths), [""] * len(paths), coords=coords, reading={"image_size": image_size})


def _shape_text(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))
