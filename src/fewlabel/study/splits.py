"""The split of one fold. It depends on the data, seed, repeat and fold, and never on the method."""

from dataclasses import dataclass

import numpy as np

from fewlabel.core.hashing import derive_seed, digest
from fewlabel.data.dataset import Dataset, Fold, Source
from fewlabel.parts.base import FrozenEmbedding
from fewlabel.study.budgets import first_of_each_stratum, given_labels
from fewlabel.study.designs import Design


@dataclass(frozen=True)
class Protocol:
    """How a dataset is cross-validated, as the `protocol.*` settings say."""

    folds: int = 10
    seed: int = 0
    labels: int | None = None  # the budget of a fold; None keeps all
    sampling: str = "balanced"
    design: Design | None = None  # fixed folds, as many as `folds`, in place of random ones
    embedding: FrozenEmbedding | None = None  # by whose vectors the labels of images or texts are chosen

    def settings(self) -> dict[str, object]:
        """Return what decides the splits, as plain values that key records."""
        plain = {name: value for name, value in vars(self).items() if name not in ("design", "embedding")}
        if self.embedding is not None:
            settings = self.embedding.resolved_settings() | {"model": self.embedding.weights_digest()}
            plain["chosen_by"] = digest(settings | {"accelerator": None})
        return plain if self.design is None else plain | {"design": self.design.kind, "splits": self.design.key}

    def useful_repeats(self, asked: int) -> int:
        """Fixed folds are repeated only where a budget draws other labels each time."""
        return asked if self.design is None or self.labels is not None else 1

    def fold_of(self, source: Source, repeat: int, fold: int) -> Fold:
        """Return the cases of one fold, before any label is hidden."""
        if self.design is None:
            return source.fold(self.seed, repeat, fold, self.folds)
        return Fold(source.whole(), self.design.train[fold], self.design.test[fold])


@dataclass(frozen=True)
class Split:
    """The cases that train in one fold, the labels that they are given, and the cases that test."""

    dataset: Dataset
    train: np.ndarray  # positions in the dataset, shuffled, so that a file's order tells nothing
    y_train: np.ndarray  # their labels, with those hidden that a method may not see
    test: np.ndarray  # positions of labelled examples

    @property
    def pool(self) -> np.ndarray:
        """The positions of the training cases that are given no label."""
        return self.train[~self.dataset.outcome.known(self.y_train)]


def make_split(source: Source, protocol: Protocol, repeat: int, fold: int) -> Split:
    """Return the split of one fold, with the labels beyond the budget hidden."""
    dataset, trains, held_out, most_labels = protocol.fold_of(source, repeat, fold)
    rng = np.random.default_rng(derive_seed("labels", protocol.seed, repeat, fold))
    train = rng.permutation(np.flatnonzero(trains))
    y_train = given_labels(dataset, train, protocol.labels, protocol.sampling, protocol.embedding)
    if most_labels is not None:
        kept = first_of_each_stratum(dataset.outcome, y_train, most_labels)
        train, y_train = train[kept], y_train[kept]
    return Split(dataset, train, y_train, np.flatnonzero(held_out & dataset.scorable))


def whole_split(dataset: Dataset, protocol: Protocol) -> Split:
    """Return a split that trains on every example and tests none."""
    train = np.random.default_rng(derive_seed("labels", protocol.seed)).permutation(len(dataset.y))
    return Split(
        dataset, train, given_labels(dataset, train, protocol.labels, protocol.sampling, protocol.embedding), train[:0]
    )


def method_seed(protocol: Protocol, repeat: int, fold: int) -> int:
    """Return the seed that every method gets in one fold."""
    return derive_seed("method", protocol.seed, repeat, fold)
