"""Bags from a folder with a file of features, or a folder of images, for each bag."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from fewlabel.checks import check_number
from fewlabel.core.errors import InputError
from fewlabel.core.hashing import digest
from fewlabel.core.messages import Phrase
from fewlabel.core.wording import some
from fewlabel.data.examples import Bags
from fewlabel.data.schema import Schema
from fewlabel.readers.bags.bag_facts import BagFacts, cached_pixels, read_facts
from fewlabel.readers.bags.bag_files import (
    BadBag,
    EmptyBag,
    count_channels,
    extractor_of,
    files_of,
    is_features,
    read_bag,
)
from fewlabel.readers.bags.bag_search import find_bags, unused
from fewlabel.readers.bags.found_bags import FoundBags, odd_shapes, refuse_bags

IN_MEMORY_BYTES = 128 * 2**20  # a larger cohort stays on disk
NO_INSTANCES = "Left out, since they have no instances"
ALL_ZERO = "Left out, since all their features are 0, as when an extraction has failed"


class BagFile(NamedTuple):
    """A bag's file or folder, and what it held when it was read."""

    path: Path
    stamp: str  # see `_stamp`
    facts: BagFacts


class FileSource(Sequence[np.ndarray]):
    """Reads each bag when it is asked for, and refuses one that is no longer what was fingerprinted."""

    def __init__(self, files: list[BagFile], image_size: int | None, channels: int) -> None:
        self.files, self.image_size, self.channels = files, image_size, channels
        # For `Bags.each`, so that no bag is read again to be recognised or compared.
        self.digests = [file.facts.digest for file in files]
        self.summaries = [(file.facts.checksum, file.facts.high_values) for file in files]
        self.measures = [file.facts.measures for file in files]
        self.ranges = [file.facts.ranges for file in files if file.facts.ranges is not None]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, position: Any) -> Any:
        file = self.files[position]
        try:
            instances = read_bag(file.path, self.image_size, self.channels)[0]
            if _stamp(file.path) != file.stamp and digest(instances) != file.facts.digest:
                raise BadBag("a bag of other values")
        except BadBag as bad:
            again = Phrase("Run the command again.", "Read the data again.")
            raise InputError(f"{file.path} changed while it was in use. It is now: ", bad.message, ". ", again) from bad
        return instances

    def instances(self, position: int, picks: np.ndarray) -> np.ndarray:
        """Return some instances of a bag. Of a file of features, the others are not read."""
        file = self.files[position]
        with suppress(BadBag):  # reading all of it says what is wrong
            if is_features(file.path) and _stamp(file.path) == file.stamp:
                return read_bag(file.path, picks=picks)[0]
        return self[position][picks]


def bag_paths(path: Path) -> dict[str, Path]:
    """Return each bag's file or folder by its id."""
    return {path.stem: path} if path.is_file() else find_bags(path)


def scan_bags(
    where: Path,
    paths: dict[str, Path],
    image_size: int | None,
    channels: int | None = None,
    tables: Sequence[Path] = (),
    needed: Collection[str] = (),
) -> FoundBags:
    """Read every bag once, to check and fingerprint it, and keep the bags only if they are small.

    A note names whatever else lies in `where`, the label `tables` aside. An empty bag is named and left out, unless
    its id is `needed`. So is one whose features are all 0.
    """
    check_number("dataset.image_size", image_size, 2, whole=True, optional=True)
    channels = channels or count_channels(list(paths.values()))
    problems: dict[str, list[str]] = defaultdict(list)
    extractors: dict[str, list[str]] = defaultdict(list)
    files: dict[str, BagFile] = {}
    held: dict[int, np.ndarray] = {}
    n_bytes = 0
    left_out: dict[str, dict[str, str]] = {NO_INSTANCES: {}, ALL_ZERO: {}}  # by cause, each bag's file by its id
    for bag_id, path in tqdm(paths.items(), "Reading", unit="bag", leave=False, delay=2, disable=None):
        name = path.name if path == where else path.relative_to(where).as_posix()
        try:
            stamp = _stamp(path)
            facts, instances = read_facts(path, image_size, channels)
        except BadBag as problem:
            if isinstance(problem, EmptyBag) and bag_id not in needed:
                left_out[NO_INSTANCES][bag_id] = name
            else:
                problems[problem.message].append(name)
            continue
        if facts.is_all_zero and is_features(path):
            left_out[ALL_ZERO][bag_id] = name
            continue
        if instances is not None:
            held[len(files)] = instances
        files[name] = BagFile(path.resolve(), stamp, facts)
        extractors[extractor_of(path)].append(name)
        n_bytes += facts.n_bytes
        if n_bytes > IN_MEMORY_BYTES:
            held.clear()
    if problems or not files:
        problems["empty"] += left_out[NO_INSTANCES].values()
        problems["nothing but zeros"] += left_out[ALL_ZERO].values()
    refuse_bags(where, problems | odd_shapes([(name, tuple(file.facts.shape[1:])) for name, file in files.items()]))

    source = FileSource(list(files.values()), image_size, channels)
    sizes, shape = np.array([file.facts.shape[0] for file in source.files]), tuple(source.files[0].facts.shape[1:])
    bags = Bags(source, np.arange(len(sizes)), sizes, shape, source_digest=digest(source.digests))
    if n_bytes <= IN_MEMORY_BYTES:
        bags = Bags.from_list(cached_pixels(source.digests, source, held) if bags.are_images else list(held.values()))
    notes = [f"{cause}: {some(names.values(), 20)}." for cause, names in left_out.items() if names]
    if others := unused(where, [*tables, *(file for path in paths.values() for file in files_of(path))]):
        notes.append(f"Not read, of what {where} holds: {some(others)}.")
    if len(named := [f"{extractor} ({some(names, 3)})" for extractor, names in extractors.items() if extractor]) > 1:
        notes.append(f"The files name different extractors, whose features cannot be compared: {some(named)}.")
    coords, means = [file.facts.coords for file in source.files], [file.facts.mean for file in source.files]
    bags = replace(bags, coords=coords)
    ids = [bag_id for bag_id in paths if not any(bag_id in names for names in left_out.values())]
    return FoundBags(
        bags,
        ids,
        notes=notes,
        means=means,
        reading=Schema(image_size=image_size),
    )


def _stamp(bag: Path) -> str:
    """Return what changes whenever one of a bag's files is written, and is quicker to get than their digest."""
    try:
        states = [file.stat() for file in files_of(bag)]
    except OSError as error:
        raise BadBag(f"not readable ({error.strerror})") from error
    return digest([(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states])
