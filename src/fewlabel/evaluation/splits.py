"""Folds and label budgets. They depend on the data, seed, repeat and fold, and never on the method."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fewlabel.data.dataset import Dataset, GeneratedBags, Source
from fewlabel.errors import InputError
from fewlabel.hashing import derive_seed
from fewlabel.labels import UNLABELED

MIN_LABELS_PER_CLASS = 2


@dataclass(frozen=True)
class Protocol:
    folds: int = 10
    seed: int = 0
    labels: int | None = None
    sampling: str = "balanced"


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    train: np.ndarray  # positions in the dataset, shuffled, so that a file's order tells nothing
    y_train: np.ndarray  # the labels that a method may see; UNLABELED elsewhere
    test: np.ndarray  # positions of labelled examples


def make_split(source: Source, protocol: Protocol, repeat: int, fold: int) -> Split:
    if isinstance(source, GeneratedBags):
        dataset, held_out = source.draw(protocol.seed, repeat, fold, protocol.folds)
    else:
        dataset, held_out = source, _fold_numbers(source, protocol.folds, protocol.seed, repeat) == fold
    rng = np.random.default_rng(derive_seed("labels", protocol.seed, repeat, fold))
    train = rng.permutation(np.flatnonzero(~held_out))
    y_train = keep_labels(dataset.y[train], protocol.labels, protocol.sampling)
    return Split(dataset, train, y_train, np.flatnonzero(held_out & (dataset.y != UNLABELED)))


def whole_split(dataset: Dataset, protocol: Protocol) -> Split:
    """Return a split that trains on every example and tests none."""
    train = np.random.default_rng(derive_seed("labels", protocol.seed)).permutation(len(dataset.y))
    y_train = keep_labels(dataset.y[train], protocol.labels, protocol.sampling)
    counts = np.bincount(y_train[y_train != UNLABELED], minlength=len(dataset.classes))
    if counts.min() < MIN_LABELS_PER_CLASS:
        raise InputError(
            f"Class {dataset.classes[counts.argmin()]!r} of {dataset.name} has only {counts.min()} labelled, and "
            f"{MIN_LABELS_PER_CLASS} are needed. Check its spelling, label more of it, or leave it out with "
            "dataset.classes."
        )
    return Split(dataset, train, y_train, train[:0])


def keep_labels(y: np.ndarray, budget: int | None, sampling: str) -> np.ndarray:
    """Hide all but `budget` labels of a shuffled `y`. A smaller budget keeps a subset of a larger one.

    `balanced` takes the classes in turn as far as they reach. `proportional` does so for two labels a class,
    and then follows the classes' shares.

    >>> keep_labels(np.array([0, 0, 0, 1, 0, 1]), 4, "balanced")
    array([ 0,  0, -1,  1, -1,  1])
    """
    if budget is None:
        return y.copy()
    turn = np.full(len(y), np.inf)
    for label in np.unique(y[y != UNLABELED]):
        members = np.flatnonzero(y == label)
        rank = np.arange(len(members))
        by_share = MIN_LABELS_PER_CLASS + (rank + 0.5) / len(members)
        turn[members] = rank if sampling == "balanced" else np.where(rank < MIN_LABELS_PER_CLASS, rank, by_share)
    kept = np.full_like(y, UNLABELED)
    chosen = np.argsort(turn, kind="stable")[:budget]
    kept[chosen] = y[chosen]
    return kept


def assign_folds(y: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """Return each example's fold, stratified by label with groups kept whole.

    An unlabelled example takes its group's fold. If its group has no label it gets -1, and always trains.
    """
    rng = np.random.default_rng(seed)
    labelled = rng.permutation(np.flatnonzero(y != UNLABELED))
    numbers = np.full(len(y), -1)
    if groups is None:
        numbers[labelled[np.argsort(y[labelled], kind="stable")]] = np.arange(len(labelled)) % folds
        return numbers
    names, codes = np.unique(groups, return_inverse=True)
    codes = rng.permutation(len(names))[codes]
    counts = np.zeros((len(names), y.max() + 1))
    np.add.at(counts, (codes[labelled], y[labelled]), 1)
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    filled = np.zeros((folds, shares.shape[1]))
    fold_of_group = np.full(len(names), -1)
    # Largest groups first, each to the fold that has least of its classes. Empty folds are filled first.
    for group in np.argsort(-shares.sum(axis=1), kind="stable")[: np.count_nonzero(counts.any(axis=1))]:
        fold_of_group[group] = fold = np.lexsort((filled.sum(axis=1), filled @ shares[group]))[0]
        filled[fold] += shares[group]
    return fold_of_group[codes]


@lru_cache(maxsize=16)
def _fold_numbers(dataset: Dataset, folds: int, seed: int, repeat: int) -> np.ndarray:
    return assign_folds(dataset.y, dataset.groups, folds, derive_seed("folds", seed, repeat))


def check_protocol(source: Source, protocol: Protocol, repeats: int) -> None:
    """Raise an InputError that names the fix if any fold could not be run."""
    if isinstance(source, Dataset):
        known = source.y != UNLABELED
        units = known.sum() if source.groups is None else len(np.unique(source.groups[known]))
        if units < protocol.folds:
            what = "examples" if source.groups is None else "groups"
            raise InputError(
                f"Cannot make {protocol.folds} folds: {source.name} has {units} labelled {what}. "
                f"Set protocol.folds to {units} or less."
            )
    least = MIN_LABELS_PER_CLASS * len(source.classes)
    if protocol.labels is not None and protocol.labels < least:
        raise InputError(
            f"Cannot train on {protocol.labels} labels: each of the {len(source.classes)} classes of {source.name} "
            f"needs {MIN_LABELS_PER_CLASS}. Set protocol.labels to {least} or more."
        )
    # Generated folds all have the same class counts.
    folds = [(0, 0)] if isinstance(source, GeneratedBags) else np.ndindex(repeats, protocol.folds)
    whole = Protocol(protocol.folds, protocol.seed)
    labels = (make_split(source, whole, repeat, fold).y_train for repeat, fold in folds)
    counts = np.array([np.bincount(y[y != UNLABELED], minlength=len(source.classes)) for y in labels])
    if counts.min() < MIN_LABELS_PER_CLASS:
        raise InputError(
            f"Class {source.classes[counts.min(axis=0).argmin()]!r} of {source.name} has only {counts.min()} labelled "
            f"in the training part of a fold, and {MIN_LABELS_PER_CLASS} are needed. Label more of it, raise "
            "protocol.folds, or leave it out with dataset.classes."
        )
    most = counts.sum(axis=1).min()
    if protocol.labels is not None and protocol.labels > most:
        raise InputError(
            f"Cannot keep {protocol.labels} labels: with {protocol.folds} folds, a training part of {source.name} has "
            f"only {most}. Set protocol.labels to {most} or less, or to null to keep all."
        )
