"""What a dataset config's `_target_` returns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.core.hashing import digest
from fewlabel.data.examples import Examples
from fewlabel.data.identity import Values
from fewlabel.data.labels import UNLABELED
from fewlabel.data.picks import Picks, Sheet
from fewlabel.data.schema import Schema
from fewlabel.data.timeline import Timeline


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Examples with everything that is known about them. Only the runner sees the labels."""

    name: str
    examples: Examples
    y: np.ndarray  # (n,) positions in `classes`, or UNLABELED
    classes: tuple[str, ...]  # as written; of two classes the positive one is second
    ids: np.ndarray  # (n,) distinct text
    groups: np.ndarray | None = None  # (n,) text; a group stays on one side of a fold
    instance_labels: Sequence[np.ndarray] | None = None  # per bag, (size,) bool
    coords: Sequence[np.ndarray | None] | None = None  # per bag, (size, 2) as (x, y)
    pictures: Sequence[np.ndarray] | None = None  # per bag, the (height, width, 3) image it was cut from
    notes: tuple[str, ...] = ()  # what was left out or assumed, and why
    public: bool = False  # built-in data, whose images may be sent to a tracker
    reading: Schema = field(default_factory=Schema)  # how the data were read, to read new cases the same way
    settings: dict[str, Any] = field(default_factory=dict)  # the reader's arguments, but for data and the name
    inputs: tuple[Path, ...] = ()  # the files, and folders of a bag's images, that were read: no output replaces them
    sites: np.ndarray | None = None  # (n,) text: the hospital, batch or scanner; blank where it is not known
    picks: Picks | None = None  # where cases were picked for labelling
    sheet: Sheet | None = None  # where the data were read to pick more
    timeline: Timeline | None = None  # where the cases follow each other in time; `groups` are then its blocks

    def __repr__(self) -> str:
        from fewlabel.data.describe import short_description

        return short_description(self)

    @property
    def kind(self) -> str:
        return self.examples.kind

    @property
    def subjects(self) -> np.ndarray | None:
        """The groups of one subject or of copies, without the blocks of time."""
        return self.groups if self.timeline is None else self.timeline.subjects

    @cached_property
    def values(self) -> Values:
        """What the cases are known by, whatever their ids and order."""
        return Values.of(self.examples)

    @cached_property
    def y_scored(self) -> np.ndarray:
        """The labels that may score a model: all but those of the cases that a model chose."""
        if self.picks is None:
            return self.y
        return np.where(self.picks.chosen(self.subjects, self.y != UNLABELED), UNLABELED, self.y)

    @property
    def n_chosen(self) -> int:
        return int(np.count_nonzero(self.y != self.y_scored))

    @cached_property
    def fingerprint(self) -> str:
        more = ([] if self.sites is None else [self.sites]) + ([self.y_scored] if self.n_chosen else [])
        return digest(self.examples.digest(), self.y, self.classes, self.ids, self.groups, *more)


class GeneratedBags(ABC):
    """Bags that are drawn for each fold after their source images are split, so that no image is on both sides."""

    name: str
    classes: tuple[str, ...]
    fingerprint: str
    kind = "bags"
    public = True

    @abstractmethod
    def draw(self, seed: int, repeat: int, fold: int, folds: int) -> tuple[Dataset, np.ndarray]:
        """Return one fold's bags and a mask of its test bags. No id recurs in another fold or repeat."""

    @abstractmethod
    def whole(self, seed: int) -> Dataset:
        """Return bags drawn from all the training images, for `inspect` and `fit`."""


Source = Dataset | GeneratedBags
