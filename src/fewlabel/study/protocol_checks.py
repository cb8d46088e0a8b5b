"""Refusing, before any training, a protocol that some fold could not run, with the settings that would work."""

from dataclasses import replace

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Phrase, Setting, Settings
from fewlabel.data.dataset import Dataset, Source
from fewlabel.study.designs import Design
from fewlabel.study.splits import Protocol, Split, whole_split

NEARBY_FOLDS = 20  # how many numbers of folds are tried for advice, before one fold for each example or group
LABELS, FOLDS = Setting("protocol.labels"), Setting("protocol.folds")


def check_protocol(source: Source, protocol: Protocol, repeats: int) -> None:
    """Raise an InputError that names the fix if any fold could not be run."""
    dataset, outcome = source.fixed, source.outcome
    if dataset and protocol.design is None:
        _check_random_folds(dataset, protocol, repeats)
    counts = _training_counts(source, protocol, repeats)
    if dataset and protocol.design is not None:
        _check_design(dataset, protocol.design, counts)
    if counts.min() < outcome.least_per_stratum:
        needed = f"{outcome.least_per_stratum} a {outcome.stratum_noun}"
        raise InputError(f"{source.name} has too few bags to train on {needed}. Draw more.")
    _check_least_labels(source, protocol)
    most = counts.sum(axis=1).min()
    _check_total(source, most)
    if protocol.labels is not None and protocol.labels > most:
        raise InputError(
            f"Cannot keep {protocol.labels} labels: with {protocol.folds} folds, a training part of {source.name} has "
            f"only {most}. Set ",
            LABELS,
            f" to {most} or less. To keep all, add: ",
            Settings({LABELS.key: None}),
        )


def checked_whole_split(dataset: Dataset, protocol: Protocol) -> Split:
    """Return the split that trains on every example, or raise an InputError if its labels are too few."""
    _check_least_labels(dataset, protocol)
    split, least = whole_split(dataset, protocol), dataset.outcome.least_per_stratum
    counts = dataset.outcome.stratum_sizes(split.y_train)
    _check_total(dataset, counts.sum())
    if counts.min() < least:
        raise InputError(
            f"{_stratum(dataset, counts.argmin())} has only {counts.min()} labelled, and {least} are needed. "
            "Check its spelling, or label more of it.",
            _leaving_out(dataset, counts >= least),
        )
    return split


def with_possible_folds(protocol: Protocol, source: Source) -> Protocol:
    """Early in the labelling loop, the cases that may score a model can be fewer than the folds."""
    dataset = source.fixed
    if protocol.design or dataset is None or not dataset.n_chosen:
        return protocol
    return replace(protocol, folds=int(np.clip(most_folds(dataset), 2, protocol.folds)))


def most_folds(dataset: Dataset) -> int:
    """Return how many random folds can each test a case of the kind that the outcome needs."""
    needed, _ = dataset.outcome.needed_in_tests(dataset.y_scored)
    return len(np.unique((dataset.ids if dataset.groups is None else dataset.groups)[needed]))


def _check_total(source: Source, n_labels: int) -> None:
    if n_labels < (least := source.outcome.least_labels):
        raise InputError(f"{source.name} leaves only {n_labels} labelled to train on, and {least} are needed.")


def _stratum(source: Source, number: int | np.integer) -> str:
    """Name a stratum at the start of a sentence."""
    outcome = source.outcome
    return f"{outcome.stratum_noun.capitalize()} {outcome.stratum_names[int(number)]!r} of {source.name}"


def _check_design(dataset: Dataset, design: Design, counts: np.ndarray) -> None:
    least = dataset.outcome.least_per_stratum
    enough = counts.min(axis=0) >= least
    if enough.all():
        return
    fold, rare = np.unravel_index(counts.argmin(), counts.shape)
    where = "at other sites" if design.kind == "sites" else "on its training side"
    raise InputError(
        f"{_stratum(dataset, rare)} has {counts[fold, rare]} labelled to train on in {design.fold_names[fold]}, and "
        f"{least} are needed. Label more of it {where}.",
        _leaving_out(dataset, enough),
    )


def _check_least_labels(source: Source, protocol: Protocol) -> None:
    outcome = source.outcome
    fewest = _fewest_labels(source)
    if protocol.labels is not None and protocol.labels < fewest:
        each = f"each {outcome.stratum_noun} of {source.name} needs {outcome.least_per_stratum}, and there are"
        why = f"{each} {len(outcome.stratum_names)}" if outcome.is_discrete else "that is too few"
        raise InputError(
            f"Cannot train on {protocol.labels} labels: {why}. Set ",
            LABELS,
            f" to {fewest} or more. For the fewest, add: ",
            Settings({LABELS.key: fewest}),
        )


def _fewest_labels(source: Source) -> int:
    outcome = source.outcome
    return max(outcome.least_per_stratum * len(outcome.stratum_names), outcome.least_labels)


def _check_random_folds(dataset: Dataset, protocol: Protocol, repeats: int) -> None:
    units = _unit_counts(dataset)
    if dataset.n_chosen and most_folds(dataset) < 2:
        raise InputError(
            f"A model chose the labelled cases of {dataset.name}, so they cannot score one, and fewer than two others "
            f"are {dataset.outcome.needed_in_tests(dataset.y)[1]}. Label the cases that ",
            Phrase("`fewlabel suggest`", "`suggest`"),
            " marks as check.",
        )
    _check_that_some_folds_work(dataset, units, protocol, repeats)
    if _folds_work(dataset, protocol, repeats):
        return
    settings = Settings(_working_settings(dataset, protocol, repeats))
    if (n_units := most_folds(dataset)) < protocol.folds:
        what = dataset.outcome.needed_in_tests(dataset.y)[1] + (" examples" if dataset.groups is None else " groups")
        fewer_work = n_units > 2 and _folds_work(dataset, replace(protocol, folds=2), repeats)
        raise InputError(
            f"Cannot make {protocol.folds} folds: {dataset.name} has {n_units} {what}",
            "" if n_units == len(units) else ", so some fold would test no event",
            ". Set ",
            FOLDS,
            f" to {n_units}{' or less' if fewer_work else ''}. To test each in turn, add: ",
            settings,
        )
    fewest = _training_counts(dataset, protocol, repeats).min(axis=0)
    raise InputError(
        f"{_stratum(dataset, fewest.argmin())} has only {fewest.min()} labelled in the training part of a fold, and "
        f"{dataset.outcome.least_per_stratum} are needed. To train on more, add: ",
        settings,
    )


def _check_that_some_folds_work(dataset: Dataset, units: np.ndarray, protocol: Protocol, repeats: int) -> None:
    """Leaving out one unit at a time trains on the most labels that any folds can."""
    outcome, least = dataset.outcome, dataset.outcome.least_per_stratum
    totals = outcome.stratum_sizes(dataset.y)
    spare = totals - units.max(axis=0, initial=0)
    if spare.min() >= least:
        return
    rare = spare.argmin()
    grouped = "" if dataset.groups is None else f", {totals[rare] - spare[rare]} of them in one group"
    fit_works = Message(" ", Phrase("`fewlabel fit`", "`fit`"), " works, as it tests nothing.")
    raise InputError(
        f"No number of folds works: {outcome.stratum_noun} {outcome.stratum_names[rare]!r} of {dataset.name} has only "
        f"{totals[rare]} labelled{grouped}, and each fold needs {least} left to train on. Label more of it.",
        fit_works if totals.min() >= least else "",
        _leaving_out(dataset, spare >= least, protocol, repeats),
    )


def _unit_counts(dataset: Dataset) -> np.ndarray:
    """Return the labels of each stratum (columns) in each group that is scored, or example if there are none (rows)."""
    units = np.arange(len(dataset.y)) if dataset.groups is None else dataset.groups
    counted = dataset.labelled & np.isin(units, units[dataset.scorable])
    names, codes = np.unique(units[counted], return_inverse=True)
    counts = np.zeros((len(names), len(dataset.outcome.stratum_names)), dtype=int)
    np.add.at(counts, (codes, dataset.outcome.strata(dataset.y)[counted]), 1)
    return counts


def _training_counts(source: Source, protocol: Protocol, repeats: int) -> np.ndarray:
    """Return the labels of each stratum (columns) in each training part (rows), before any budget."""
    n_repeats = replace(protocol, labels=None).useful_repeats(repeats)
    places = np.ndindex(n_repeats, protocol.folds) if source.fixed else [(0, 0)]  # generated folds all count alike
    folds = (protocol.fold_of(source, *place) for place in places)
    return np.array([source.outcome.stratum_sizes(fold.dataset.y[fold.trains]) for fold in folds])


def _folds_work(dataset: Dataset, protocol: Protocol, repeats: int) -> bool:
    if most_folds(dataset) < protocol.folds:
        return False
    return bool(_training_counts(dataset, protocol, repeats).min() >= dataset.outcome.least_per_stratum)


def _working_settings(dataset: Dataset, protocol: Protocol, repeats: int) -> dict[str, object]:
    """Return what to change so that every fold can be run, given that one fold for each unit can."""
    n_units = most_folds(dataset)
    nearby = (replace(protocol, folds=n) for n in range(protocol.folds, min(protocol.folds + NEARBY_FOLDS, n_units)))
    found = next((one for one in nearby if _folds_work(dataset, one, repeats)), replace(protocol, folds=n_units))
    settings: dict[str, object] = {}
    if found.folds != protocol.folds:
        settings[FOLDS.key] = found.folds
    if protocol.labels is not None:
        most = _training_counts(dataset, found, repeats).sum(axis=1).min()
        if not _fewest_labels(dataset) <= protocol.labels <= most:
            settings[LABELS.key] = None
    return settings


def _leaving_out(dataset: Dataset, enough: np.ndarray, protocol: Protocol | None = None, repeats: int = 1) -> str:
    """Say how to go on with just the strata that have `enough` labels, if the outcome allows that."""
    if (narrowed := dataset.outcome.narrowed(dataset.y, enough)) is None:
        return ""
    settings = dict(narrowed.settings.values)
    if protocol:
        settings |= _working_settings(dataset.with_outcome(narrowed.outcome, narrowed.y), protocol, repeats)
    return Message(" To leave it out, add: ", Settings(settings))
