"""Finding the bags in a folder, at any depth, and accounting for everything else in it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Phrase
from fewlabel.core.wording import some
from fewlabel.readers.bags.bag_files import (
    FEATURE_SUFFIXES,
    TIFF_SUFFIXES,
    BadBag,
    NoFeatures,
    contents,
    has_many_pages,
    is_features,
    is_image,
    read_bag,
)
from fewlabel.readers.bags.found_bags import refuse_bags

_CLAM_FOLDERS = {"h5_files", "pt_files"}  # the same features twice
_TILES = re.compile(r"tiles?|patch(es)?|images?|imgs?|crops?|instances|(level|mag)[_-]?\d+|[\d.]+x|", re.I)

Named = tuple[str, Path]  # a bag's id, and its file or folder


class SeveralSets(InputError):
    """Several folders hold bags of the same names, as the features of two encoders do."""

    def __init__(self, where: Path, folders: list[Path]) -> None:
        self.cause = f"{where} holds different bags of the same names in {len(folders)} folders."
        super().__init__(f"{self.cause} Give one of them: {some(folders)}.")
        self.folders, self.args = folders, (where, folders)


@dataclass(frozen=True)
class Folder:
    """A folder's visible contents, which are listed once for the whole search."""

    path: Path
    files: list[Path]
    inner: list["Folder"]
    images: list[Path]

    @classmethod
    def read(cls, path: Path, above: tuple[Path, ...] = ()) -> "Folder":
        """Read a tree. Links are followed, unless they lead back up."""
        entries, above = contents(path), (*above, path.resolve())
        inner = [
            cls.read(entry, above)
            for entry in entries
            if entry.is_dir() and not any(outer.is_relative_to(entry.resolve()) for outer in above)
        ]
        files = [entry for entry in entries if not entry.is_dir()]
        return cls(path, files, inner, list(filter(is_image, files)))

    def walk(self) -> Iterator["Folder"]:
        """Yield this folder, and then all those inside it at any depth."""
        yield self
        for folder in self.inner:
            yield from folder.walk()

    @property
    def n_images(self) -> int:
        """The number of images at any depth."""
        return sum(len(folder.images) for folder in self.walk())


def find_bags(path: Path) -> dict[str, Path]:
    """Return each bag's file or folder by its id: the files of features if there are any, else the bags of images."""
    root = Folder.read(path)
    found = _feature_files(root) or _image_bags(root)
    if not found:
        raise InputError(
            f"{path} holds no bags: neither {', '.join(FEATURE_SUFFIXES)} files of features nor a folder of images "
            f"or a many-page TIFF for each bag. It holds: {some(p.name for p in contents(path)) or 'nothing'}.",
            Message(" If each image is a case, use ", Phrase("dataset=images", "read_images"), ".")
            if root.images
            else "",
        )
    return _one_per_name(path, found)


def unused(where: Path, used: Iterable[Path]) -> list[str]:
    """Name every file under `where` that is not `used`. A folder of nothing but such files is named in their place."""
    if not where.is_dir():
        return []
    files = {path.absolute() for path in used}
    needed = {parent for folder in {path.parent for path in files} for parent in (folder, *folder.parents)}
    root = Folder.read(where.absolute())
    folders, loose = [], []
    for folder in (folder for folder in root.walk() if folder.path in needed):
        loose += [file.relative_to(root.path).as_posix() for file in folder.files if file not in files]
        for inner in (inner for inner in folder.inner if inner.path not in needed):
            count = sum(len(part.files) for part in inner.walk())
            folders.append(
                f"{inner.path.relative_to(root.path).as_posix()}/ ({count} {'file' if count == 1 else 'files'})"
            )
    return folders + loose


def _feature_files(root: Folder) -> list[Named]:
    """Return the files of features, but not arrays that go with a bag's images, nor folders of coordinates alone."""
    sets = []
    for folder in root.walk():
        files = list(filter(is_features, folder.files))
        if files and (folder is root or len(files) >= folder.n_images):
            sets.append(files)
    if len(sets) > 1:
        sets = [files for files in sets if any(map(_may_hold_features, files))] or sets
    return [(_bag_name(file), file) for files in sets for file in files]


def _bag_name(file: Path) -> str:
    """Name s1.h5 and s1/features.h5 alike."""
    return file.absolute().parent.name if file.stem in ("features", "feats") else file.stem


def _may_hold_features(file: Path) -> bool:
    try:
        read_bag(file)
    except BadBag as problem:
        return not isinstance(problem, NoFeatures)
    return True


def _image_bags(root: Folder) -> list[Named]:
    """Return the folders of images and the many-page TIFFs that are bags. A bag's images may lie in a subfolder."""
    stacked = any(map(has_many_pages, _tiffs(root)))
    if not stacked and not any(folder.n_images for folder in root.inner):
        return []
    name_counts = Counter(folder.path.name for folder in root.walk())

    def bags_in(folder: Folder, name: str) -> list[Named]:
        """Return a folder as the bag `name`, or the bags that it collects."""
        inner = [part for part in folder.inner if part.n_images]
        tiles = [part for part in inner if _TILES.fullmatch(part.path.name.removeprefix(name).strip("_- "))]
        if stacked and len(_tiffs(folder)) > 1 and any(map(has_many_pages, _tiffs(folder))):
            return collected(folder)
        if not inner or len(folder.images) >= max(2, *(part.n_images for part in inner)):
            return [(name, folder.path)]
        if not tiles and len(inner) == 1 and name_counts[inner[0].path.name] > 1:  # every bag has such a folder
            tiles = inner
        return [bag for part in tiles for bag in bags_in(part, name)] or collected(folder)

    def collected(folder: Folder) -> list[Named]:
        """Return the bags in a folder that is no bag itself."""
        stacks = [(file.stem, file) for file in _tiffs(folder)] if stacked else []
        parts = [part for part in folder.inner if part.n_images or not stacks]
        return stacks + [bag for part in parts for bag in bags_in(part, part.path.name)]

    if len(root.inner) == 1 and _TILES.fullmatch(root.inner[0].path.name) and not stacked:
        return bags_in(root.inner[0], root.path.resolve().name)
    return collected(root)


def _tiffs(folder: Folder) -> list[Path]:
    return [file for file in folder.images if file.suffix.lower() in TIFF_SUFFIXES]


def _one_per_name(where: Path, found: list[Named]) -> dict[str, Path]:
    """Keep one of the copies that share a name, and refuse different bags that do."""
    preference = {suffix: rank for rank, suffix in enumerate(FEATURE_SUFFIXES)}
    by_name: dict[str, list[Path]] = defaultdict(list)
    for name, path in sorted(found, key=lambda bag: (bag[0], preference.get(bag[1].suffix.lower(), 0))):
        by_name[name].append(path)
    clashes = [paths for paths in by_name.values() if not all(_alike(paths[0], other) for other in paths[1:])]
    homes = sorted({_home(path) for paths in clashes for path in paths})
    are_nested = any(parent in homes for home in homes for parent in home.parents)
    are_in_different_homes = all(len(set(map(_home, paths))) > 1 for paths in clashes)
    if clashes and are_in_different_homes and not are_nested and len(homes) <= len(by_name):
        raise SeveralSets(where, homes)
    listed = [" and ".join(path.relative_to(where).as_posix() for path in paths[:3]) for paths in clashes]
    refuse_bags(where, {"one bag's name for different contents": listed})
    return {name: paths[0] for name, paths in by_name.items()}


def _home(bag: Path) -> Path:
    """Return the folder that one would give to read this bag and its like."""
    return bag.parent.parent if bag.parent.name in _CLAM_FOLDERS else bag.parent


def _alike(first: Path, second: Path) -> bool:
    if {first.parent.name, second.parent.name} == _CLAM_FOLDERS and _home(first) == _home(second):
        return True
    try:
        return np.array_equal(read_bag(first)[0], read_bag(second)[0], equal_nan=True)
    except BadBag:
        return False
