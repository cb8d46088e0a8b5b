"""A dataset, and the interface that it shares with data that are generated for each fold."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from fewlabel.core.hashing import derive_seed, digest
from fewlabel.core.messages import for_python, joined
from fewlabel.data.describe import is_quick_to_read, shape_text, wild_value_notes
from fewlabel.data.examples import Examples
from fewlabel.data.folds import assign_folds, common_sizes
from fewlabel.data.identity import Values
from fewlabel.data.picks import Picks, Sheet
from fewlabel.data.schema import ENGLISH, Schema
from fewlabel.data.timeline import Timeline
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.classes import Classes


class Fold(NamedTuple):
    """The cases of one fold, and the side that each is on. A case may be on neither."""

    dataset: "Dataset"
    trains: np.ndarray  # (n,) bool
    held_out: np.ndarray  # (n,) bool
    most_labels: np.ndarray | None = None  # of each stratum, that the fold may train on


class Source(ABC):
    """Where a study's cases come from: a `Dataset`, or a generator that draws new ones for each fold."""

    name: str
    outcome: Outcome
    public: bool  # built-in data, whose images may be sent to a tracker
    inputs: tuple[Path, ...]  # the files, and folders of a bag's images, that were read: no output replaces them

    @property
    @abstractmethod
    def kind(self) -> str:
        """The kind of its examples: "table", "bags" or "images"."""

    @property
    def content(self) -> str:
        """What decides which method and encoder suit it: its kind, or "text" or "other_languages" for free text."""
        return self.kind

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of everything in the data that a result depends on."""

    @property
    def fixed(self) -> "Dataset | None":
        """The cases that all folds share, or None if each fold draws its own."""
        return None

    @abstractmethod
    def whole(self, seed: int = 0) -> "Dataset":
        """Return the cases that `fit` trains on and `inspect` shows."""

    @abstractmethod
    def fold(self, seed: int, repeat: int, fold: int, folds: int) -> Fold:
        """Return one of `folds` random folds. Generated cases have ids that recur in no other fold or repeat."""

    def description(self) -> str:
        """Say in a line what the data are, with a further line for each note."""
        dataset = self.whole()
        shape = shape_text(dataset.examples) + ("" if self.fixed else ", drawn for each fold")
        parts = [shape, dataset.outcome.summary(dataset.y)]
        if n_unlabelled := len(dataset.y) - dataset.n_labels:
            parts.append(f"{n_unlabelled} unlabelled")
        if dataset.groups is not None:
            parts.append(f"{len(set(dataset.groups))} groups")
        if dataset.sites is not None:
            parts.append(f"{len(set(dataset.sites) - {''})} sites")
        notes = [*dataset.notes, *dataset.pick_notes]
        if is_quick_to_read(dataset.examples):
            notes += wild_value_notes(dataset.examples, dataset.ids, limit=3)
        return joined("\n  ", [f"{self.name}: {'; '.join(parts)}", *notes])

    def __repr__(self) -> str:
        return for_python(self.description())


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Source):
    """Examples with everything that is known about them. A method never sees this, only its examples and some labels.

    Give either the names of the `classes`, or none and an `outcome`.
    """

    name: str
    examples: Examples
    y: np.ndarray  # (n,) positions in `classes`, or -1 for no label; or as another `outcome` has its labels
    classes: tuple[str, ...]  # as written; of two classes the positive one is second
    ids: np.ndarray  # (n,) distinct text
    groups: np.ndarray | None = None  # (n,) text; a group stays on one side of a fold
    instance_labels: Sequence[np.ndarray] | None = None  # per bag, (size,) bool
    pictures: Sequence[np.ndarray] | None = None  # per bag, the (height, width, 3) image it was cut from
    notes: tuple[str, ...] = ()  # what was left out or assumed, and why
    public: bool = False
    reading: Schema = field(default_factory=Schema)  # how the data were read, to read new cases the same way
    settings: dict[str, Any] = field(default_factory=dict)  # the reader's arguments, but for data and the name
    inputs: tuple[Path, ...] = ()
    sites: np.ndarray | None = None  # (n,) text: the hospital, batch or scanner; blank where it is not known
    picks: Picks | None = None  # where cases were picked for labelling
    sheet: Sheet | None = None  # where the data were read to pick more
    timeline: Timeline | None = None  # where the cases follow each other in time; `groups` are then its blocks
    # The file's columns as they are written, by id, but for the numbers and free text that `examples` holds.
    other_columns: pd.DataFrame | None = field(default=None, kw_only=True)
    outcome: Outcome = field(default=Classes(()), kw_only=True)

    def __post_init__(self) -> None:
        if len(self.classes):
            object.__setattr__(self, "outcome", Classes(tuple(self.classes)))
        elif isinstance(self.outcome, Classes):
            object.__setattr__(self, "classes", self.outcome.names)

    @property
    def kind(self) -> str:
        """The kind of its examples: "table", "bags" or "images"."""
        return self.examples.kind

    @property
    def content(self) -> str:
        """What decides which method and encoder suit it: its kind, or "text" or "other_languages" for free text."""
        languages = {column.language for column in self.reading.columns.values()} - {None, ENGLISH}
        return "other_languages" if languages else self.examples.content

    @property
    def coords(self) -> Sequence[np.ndarray | None] | None:
        """The coordinates of each bag's instances, if it has bags with any."""
        return getattr(self.examples, "coords", None)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the examples, labels, ids, groups, sites and picks."""
        parts = [self.examples.digest(), self.y, self.classes, self.ids, self.groups]
        if not self.outcome.is_discrete:
            parts.append(self.outcome.kind)
        if self.sites is not None:
            parts.append(self.sites)
        if self.n_chosen:
            parts.append(self.y_scored)
        return digest(*parts)

    @property
    def fixed(self) -> Self:
        """All folds share these cases."""
        return self

    def whole(self, seed: int = 0) -> Self:
        """Return the dataset itself."""
        return self

    def fold(self, seed: int, repeat: int, fold: int, folds: int) -> Fold:
        """Return a stratified fold that keeps groups whole, and trains on nothing next to it in time."""
        numbers, most_labels = _random_folds(self, folds, derive_seed("folds", seed, repeat))
        held_out = numbers == fold
        withheld = held_out if self.timeline is None else self.timeline.beside(held_out, folds)
        return Fold(self, ~withheld, held_out, most_labels)

    def with_outcome(self, outcome: Outcome, y: np.ndarray) -> Self:
        """Return the same cases with the labels of another outcome."""
        return replace(self, y=y, classes=(), outcome=outcome)

    @property
    def labelled(self) -> np.ndarray:
        """Marks the cases that have a label."""
        return self.outcome.known(self.y)

    @property
    def scorable(self) -> np.ndarray:
        """Marks the cases whose labels may score a model."""
        return self.outcome.known(self.y_scored)

    @cached_property
    def y_scored(self) -> np.ndarray:
        """The labels that may score a model: all but those of the cases that a model chose."""
        if self.picks is None:
            return self.y
        return self.outcome.hide(self.y, self.picks.chosen(self.subjects, self.labelled))

    @property
    def n_labels(self) -> int:
        """How many cases have a label."""
        return int(np.count_nonzero(self.labelled))

    @property
    def n_chosen(self) -> int:
        """How many of the labelled cases a model chose."""
        return self.n_labels - int(np.count_nonzero(self.scorable))

    @property
    def pick_notes(self) -> list[str]:
        """A note on the labelled cases that a model chose, if there are any."""
        if not self.n_chosen:
            return []
        chosen = f"A model chose {self.n_chosen} of the labelled cases, so they only train."
        return [f"{chosen} The other {self.n_labels - self.n_chosen} score it."]

    @property
    def subjects(self) -> np.ndarray | None:
        """The groups of one subject or of copies, without the blocks of time."""
        return self.groups if self.timeline is None else self.timeline.subjects

    @cached_property
    def values(self) -> Values:
        """What the cases are known by, whatever their ids and order."""
        return Values.of(self.examples)


@lru_cache(maxsize=16)
def _random_folds(dataset: Dataset, folds: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each case's fold, and the labels of each stratum that a fold may train on."""
    outcome = dataset.outcome
    numbers = assign_folds(outcome.strata(dataset.y_scored), dataset.groups, folds, seed)
    return numbers, common_sizes(outcome.strata(dataset.y), len(outcome.stratum_names), numbers, folds)
