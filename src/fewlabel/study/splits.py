"""Folds and label budgets. They depend on the data, seed, repeat and fold, and never on the method."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fewlabel.core.errors import InputError, as_typed
from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Dataset, GeneratedBags, Source
from fewlabel.data.folds import assign_folds
from fewlabel.data.labels import UNLABELED
from fewlabel.study.designs import Design

MIN_LABELS_PER_CLASS = 2
LEAST_KEPT = 0.75  # of a class's labels in the average fold, so that one large group does not starve every fold
NEARBY_FOLDS = 20  # how many numbers of folds are tried for advice, before one fold for each example or group


@dataclass(frozen=True)
class Protocol:
    folds: int = 10
    seed: int = 0
    labels: int | None = None
    sampling: str = "balanced"
    design: Design | None = None  # fixed folds, as many as `folds`, in place of random ones

    def settings(self) -> dict[str, object]:
        """Return what decides the splits, as plain values that key records."""
        plain = {name: value for name, value in vars(self).items() if name != "design"}
        return plain if self.design is None else plain | {"design": self.design.kind, "splits": self.design.key}

    def useful_repeats(self, asked: int) -> int:
        """Fixed folds are repeated only where a budget draws other labels each time."""
        return asked if self.design is None or self.labels is not None else 1


@dataclass(frozen=True)
class Split:
    dataset: Dataset
    train: np.ndarray  # positions in the dataset, shuffled, so that a file's order tells nothing
    y_train: np.ndarray  # the labels that a method may see; UNLABELED elsewhere
    test: np.ndarray  # positions of labelled examples


def make_split(source: Source, protocol: Protocol, repeat: int, fold: int) -> Split:
    dataset, trains, tests = _sides(source, protocol, repeat, fold)
    rng = np.random.default_rng(derive_seed("labels", protocol.seed, repeat, fold))
    train = rng.permutation(np.flatnonzero(trains))
    test = np.flatnonzero(tests & (dataset.y_scored != UNLABELED))
    y_train = _given_labels(dataset, train, protocol)
    if isinstance(source, Dataset) and protocol.design is None:
        kept = _within(y_train, _common_class_sizes(source, protocol.folds, protocol.seed, repeat))
        train, y_train = train[kept], y_train[kept]
    return Split(dataset, train, y_train, test)


@lru_cache(maxsize=16)
def _common_class_sizes(dataset: Dataset, folds: int, seed: int, repeat: int) -> np.ndarray:
    """Return the labels of each class that every fold has left to train on. No fold trains on more.

    Otherwise a class is rarest in training just when it is tested, and a learner that favours the commoner class
    scores far too low: with four labels a class, an SVM that is right in 70% of new cases is right in 43% of these.
    """
    known = dataset.y != UNLABELED
    held_out = np.zeros((folds + 1, len(dataset.classes)), dtype=int)  # the last row is for those that always train
    np.add.at(held_out, (_fold_numbers(dataset, folds, seed, repeat)[known], dataset.y[known]), 1)
    left = held_out.sum(axis=0) - held_out[:folds]
    return np.maximum(left.min(axis=0), (LEAST_KEPT * left.mean(axis=0)).astype(int))


def _within(y: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Mark the unlabelled examples, and the first `sizes` of each class."""
    kept = np.ones(len(y), dtype=bool)
    for code, size in enumerate(sizes):
        kept[np.flatnonzero(y == code)[size:]] = False
    return kept


def _sides(source: Source, protocol: Protocol, repeat: int, fold: int) -> tuple[Dataset, np.ndarray, np.ndarray]:
    """Return a fold's dataset, with masks of the examples that train and of those that are held out to test."""
    if isinstance(source, GeneratedBags):
        dataset, held_out = source.draw(protocol.seed, repeat, fold, protocol.folds)
        return dataset, ~held_out, held_out
    if protocol.design is not None:
        return source, protocol.design.train[fold], protocol.design.test[fold]
    held_out = _fold_numbers(source, protocol.folds, protocol.seed, repeat) == fold
    withheld = held_out if source.timeline is None else source.timeline.beside(held_out, protocol.folds)
    return source, ~withheld, held_out


def method_seed(protocol: Protocol, repeat: int, fold: int) -> int:
    return derive_seed("method", protocol.seed, repeat, fold)


def whole_split(dataset: Dataset, protocol: Protocol) -> Split:
    """Return a split that trains on every example and tests none."""
    _check_least_labels(dataset, protocol)
    train = np.random.default_rng(derive_seed("labels", protocol.seed)).permutation(len(dataset.y))
    y_train = _given_labels(dataset, train, protocol)
    counts = np.bincount(y_train[y_train != UNLABELED], minlength=len(dataset.classes))
    if counts.min() < MIN_LABELS_PER_CLASS:
        raise InputError(
            f"Class {dataset.classes[counts.argmin()]!r} of {dataset.name} has only {counts.min()} labelled, and "
            f"{MIN_LABELS_PER_CLASS} are needed. Check its spelling, or label more of it."
            + _leaving_out(dataset, counts >= MIN_LABELS_PER_CLASS)
        )
    return Split(dataset, train, y_train, train[:0])


def _given_labels(dataset: Dataset, train: np.ndarray, protocol: Protocol) -> np.ndarray:
    if protocol.sampling != "chosen" or protocol.labels is None:
        return keep_labels(dataset.y[train], protocol.labels, protocol.sampling)
    from fewlabel.labelling.simulation import chosen_labels

    return chosen_labels(dataset, train, protocol.labels, MIN_LABELS_PER_CLASS)


def with_possible_folds(protocol: Protocol, source: Source) -> Protocol:
    """Early in the labelling loop, the cases that may score a model can be fewer than the folds."""
    if protocol.design or not isinstance(source, Dataset) or not source.n_chosen:
        return protocol
    return replace(protocol, folds=int(np.clip(len(_unit_counts(source)), 2, protocol.folds)))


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


@lru_cache(maxsize=16)
def _fold_numbers(dataset: Dataset, folds: int, seed: int, repeat: int) -> np.ndarray:
    return assign_folds(dataset.y_scored, dataset.groups, folds, derive_seed("folds", seed, repeat))


def check_protocol(source: Source, protocol: Protocol, repeats: int) -> None:
    """Raise an InputError that names the fix if any fold could not be run."""
    if isinstance(source, Dataset) and protocol.design is None:
        _check_folds(source, protocol, repeats)
    counts = _training_counts(source, protocol, repeats)
    if protocol.design is not None:
        _check_design(source, protocol.design, counts)
    if counts.min() < MIN_LABELS_PER_CLASS:
        raise InputError(f"{source.name} has too few bags to train on {MIN_LABELS_PER_CLASS} a class. Draw more.")
    _check_least_labels(source, protocol)
    most = counts.sum(axis=1).min()
    if protocol.labels is not None and protocol.labels > most:
        raise InputError(
            f"Cannot keep {protocol.labels} labels: with {protocol.folds} folds, a training part of {source.name} has "
            f"only {most}. Set protocol.labels to {most} or less. To keep all, add: protocol.labels=null"
        )


def _check_design(source: Source, design: Design, counts: np.ndarray) -> None:
    enough = counts.min(axis=0) >= MIN_LABELS_PER_CLASS
    if not enough.all():
        fold, rare = np.unravel_index(counts.argmin(), counts.shape)
        where = "at other sites" if design.kind == "sites" else "on its training side"
        raise InputError(
            f"Class {source.classes[rare]!r} of {source.name} has {counts[fold, rare]} labelled to train on in "
            f"{design.fold_names[fold]}, and {MIN_LABELS_PER_CLASS} are needed. Label more of it {where}."
            + (_leaving_out(source, enough) if isinstance(source, Dataset) else "")
        )


def _check_least_labels(source: Source, protocol: Protocol) -> None:
    least = MIN_LABELS_PER_CLASS * len(source.classes)
    if protocol.labels is not None and protocol.labels < least:
        raise InputError(
            f"Cannot train on {protocol.labels} labels: each of the {len(source.classes)} classes of {source.name} "
            f"needs {MIN_LABELS_PER_CLASS}. Set protocol.labels to {least} or more. For the fewest, add: "
            f"protocol.labels={least}"
        )


def _check_folds(dataset: Dataset, protocol: Protocol, repeats: int) -> None:
    units = _unit_counts(dataset)
    what = "examples" if dataset.groups is None else "groups"
    # Leaving out one unit at a time trains on the most that any folds can.
    totals = np.bincount(dataset.y[dataset.y != UNLABELED], minlength=len(dataset.classes))
    spare = totals - units.max(axis=0, initial=0)
    if dataset.n_chosen and len(units) < 2:
        raise InputError(
            f"A model chose the labelled cases of {dataset.name}, so they cannot score one. Label the cases that "
            "`fewlabel suggest` marks as check."
        )
    if spare.min() < MIN_LABELS_PER_CLASS:
        rare = spare.argmin()
        grouped = "" if dataset.groups is None else f", {totals[rare] - spare[rare]} of them in one group"
        fit = " `fewlabel fit` works, as it tests nothing." * bool(totals.min() >= MIN_LABELS_PER_CLASS)
        enough = spare >= MIN_LABELS_PER_CLASS
        raise InputError(
            f"No number of folds works: class {dataset.classes[rare]!r} of {dataset.name} has only {totals[rare]} "
            f"labelled{grouped}, and each fold needs {MIN_LABELS_PER_CLASS} left to train on. Label more of it.{fit}"
            + _leaving_out(dataset, enough, protocol, repeats)
        )
    if _folds_work(dataset, protocol, repeats):
        return
    settings = _working_settings(dataset, protocol, repeats)
    if len(units) < protocol.folds:
        fewer = " or less" * (len(units) > 2 and _folds_work(dataset, replace(protocol, folds=2), repeats))
        raise InputError(
            f"Cannot make {protocol.folds} folds: {dataset.name} has {len(units)} labelled {what}. "
            f"Set protocol.folds to {len(units)}{fewer}. To test each in turn, add: {' '.join(settings)}"
        )
    fewest = _training_counts(dataset, protocol, repeats).min(axis=0)
    raise InputError(
        f"Class {dataset.classes[fewest.argmin()]!r} of {dataset.name} has only {fewest.min()} labelled in the "
        f"training part of a fold, and {MIN_LABELS_PER_CLASS} are needed. To train on more, add: {' '.join(settings)}"
    )


def _unit_counts(dataset: Dataset) -> np.ndarray:
    """Return the labels of each class (columns) in each group that is scored, or example if there are none (rows)."""
    known = np.flatnonzero(dataset.y != UNLABELED)
    units = np.arange(len(dataset.y)) if dataset.groups is None else dataset.groups
    known = known[np.isin(units[known], units[dataset.y_scored != UNLABELED])]
    names, codes = np.unique(units[known], return_inverse=True)
    counts = np.zeros((len(names), len(dataset.classes)), dtype=int)
    np.add.at(counts, (codes, dataset.y[known]), 1)
    return counts


def _training_counts(source: Source, protocol: Protocol, repeats: int) -> np.ndarray:
    """Return the labels of each class (columns) in each training part (rows), before any budget."""
    whole = replace(protocol, labels=None)
    # Generated folds all have the same class counts.
    folds = [(0, 0)] if isinstance(source, GeneratedBags) else np.ndindex(whole.useful_repeats(repeats), whole.folds)
    labels = (dataset.y[trains] for dataset, trains, _ in (_sides(source, whole, *place) for place in folds))
    return np.array([np.bincount(y[y != UNLABELED], minlength=len(source.classes)) for y in labels])


def _folds_work(dataset: Dataset, protocol: Protocol, repeats: int) -> bool:
    if len(_unit_counts(dataset)) < protocol.folds:
        return False
    return bool(_training_counts(dataset, protocol, repeats).min() >= MIN_LABELS_PER_CLASS)


def _working_settings(dataset: Dataset, protocol: Protocol, repeats: int) -> list[str]:
    """Return what to change so that every fold can be run, given that one fold for each unit can."""
    n_units = len(_unit_counts(dataset))
    nearby = (replace(protocol, folds=n) for n in range(protocol.folds, min(protocol.folds + NEARBY_FOLDS, n_units)))
    found = next((one for one in nearby if _folds_work(dataset, one, repeats)), replace(protocol, folds=n_units))
    settings = [f"protocol.folds={found.folds}"] if found.folds != protocol.folds else []
    if protocol.labels is not None:
        most = _training_counts(dataset, found, repeats).sum(axis=1).min()
        if not MIN_LABELS_PER_CLASS * len(dataset.classes) <= protocol.labels <= most:
            settings.append("protocol.labels=null")
    return settings


def _leaving_out(dataset: Dataset, enough: np.ndarray, protocol: Protocol | None = None, repeats: int = 1) -> str:
    """Return how to go on with just the classes that have `enough` labels, if there are two."""
    if enough.sum() < 2:
        return ""
    names = tuple(name for name, kept in zip(dataset.classes, enough, strict=True) if kept)
    settings = [as_typed("dataset.classes", names)]
    if protocol:
        codes = np.append(np.where(enough, np.cumsum(enough) - 1, UNLABELED), UNLABELED)  # UNLABELED indexes the last
        settings += _working_settings(replace(dataset, y=codes[dataset.y], classes=names), protocol, repeats)
    return f" To leave it out, add: {' '.join(settings)}"
