"""Fitting and scoring one method on one split. This is the only code that holds both a method and hidden labels."""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewlabel.data.examples import Examples
from fewlabel.methods.base import Method, Prediction, checked_prediction, seeded
from fewlabel.outcomes.attention import attention_scores
from fewlabel.outcomes.metrics import Scores
from fewlabel.parts.base import parts_in
from fewlabel.parts.context import FitContext
from fewlabel.records.schema import COLUMNS_ALONE, POOL_PREDICTIONS, FoldRecord
from fewlabel.study.evidence import collect_evidence, worst_previews
from fewlabel.study.splits import Split

UNLABELLED_MODES = ("used", "ignored", "revealed")
# The unlabelled cases of a fold that show how often two cells disagree.
POOL_SAMPLE = {"table": 300, "images": 300, "bags": 100}


class Fit(NamedTuple):
    """A fitted method, and the labels of the training examples that it was given."""

    method: Method
    y: np.ndarray


def training_data(split: Split, unlabelled: str) -> tuple[Examples, np.ndarray, np.ndarray | None]:
    """Return the examples, labels and groups that a method is given.

    The unlabelled examples are `used`, or `ignored` (it never sees them), or have their labels `revealed`.
    """
    dataset = split.dataset
    y = dataset.y[split.train] if unlabelled == "revealed" else split.y_train
    shown = np.ones(len(y), dtype=bool) if unlabelled == "used" else dataset.outcome.known(y)
    rows = split.train[shown]
    return dataset.examples.take(rows), y[shown], None if dataset.groups is None else dataset.groups[rows]


def fit_method(method: Method, unlabelled: str, split: Split, seed: int, context: FitContext) -> Fit:
    """Fit a copy of the method on a split's training examples."""
    examples, y, groups = training_data(split, unlabelled)
    copy = seeded(method, seed, replace(context, outcome=split.dataset.outcome))
    return Fit(copy.fit(examples, y.copy(), groups), y)


def run_fold(
    method: Method, unlabelled: str, split: Split, seed: int, repeat: int, fold: int, context: FitContext | None = None
) -> FoldRecord:
    """Fit a copy of the method on a split, and return the record of its test cases."""
    for part in parts_in(method):
        part.warm_up()
    start = time.perf_counter()
    fit = fit_method(method, unlabelled, split, seed, context or FitContext())
    return score_fold(fit, time.perf_counter() - start, split, repeat, fold)


def score_fold(fit: Fit, fit_seconds: float, split: Split, repeat: int, fold: int) -> FoldRecord:
    """Predict a split's test cases with the method that was fitted on it, and return their record."""
    fitted, y = fit
    dataset = split.dataset
    start = time.perf_counter()
    tested = dataset.examples.take(split.test)
    prediction = checked_prediction(fitted, tested, dataset.outcome)
    seconds = fit_seconds + time.perf_counter() - start

    n_labelled = int(dataset.outcome.known(y).sum())
    inferred = fitted.transduction_ if n_labelled < len(y) else None
    evidence = collect_evidence(split, fitted, prediction, inferred, showcase=(repeat, fold) == (0, 0))
    if repeat == 0:
        evidence |= worst_previews(tested, dataset.outcome, dataset.y[split.test], prediction.values)
    if prediction.of_columns is not None:
        evidence[COLUMNS_ALONE] = prediction.of_columns
    sample = split.pool[: POOL_SAMPLE[dataset.kind]]
    if repeat == 0 and len(sample) and dataset.outcome.is_discrete:
        evidence[POOL_PREDICTIONS] = dataset.outcome.decide(fitted.infer(dataset.examples.take(sample)).values)
    return FoldRecord(
        repeat=repeat,
        fold=fold,
        n_labelled=n_labelled,
        n_unlabelled=len(y) - n_labelled,
        ids=dataset.ids[split.test],
        groups=(dataset.ids if dataset.groups is None else dataset.groups)[split.test],
        y_true=dataset.y[split.test],
        predictions=prediction.values,
        scores=_scores(split, prediction, inferred),
        seconds=seconds,
        sites=None if dataset.sites is None else dataset.sites[split.test],
        labelling_seconds=fitted.labelling_seconds_,
        history={name: list(map(float, values)) for name, values in (fitted.history_ or {}).items()},
        notes=list(fitted.notes_),
        evidence=evidence,
    )


def _scores(split: Split, prediction: Prediction, inferred: np.ndarray | None) -> Scores:
    dataset, outcome = split.dataset, split.dataset.outcome
    scores = outcome.scores(dataset.y[split.test], prediction.values)
    if inferred is not None:
        scores |= outcome.pseudo_label_scores(inferred[~outcome.known(split.y_train)], dataset.y[split.pool])
    if prediction.attention is not None and dataset.instance_labels is not None:
        scores |= attention_scores(prediction.attention, [dataset.instance_labels[bag] for bag in split.test])
    return scores
