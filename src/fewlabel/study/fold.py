"""Fitting and scoring one method on one split. This is the only code that holds both a method and hidden labels."""

import time

import numpy as np

from fewlabel.core.errors import TrainingError
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.base import Method, Prediction, seeded
from fewlabel.methods.context import FitContext
from fewlabel.methods.part import parts_in
from fewlabel.stats.metrics import attention_scores, prediction_scores, pseudo_label_scores
from fewlabel.stats.records import FoldRecord
from fewlabel.stats.settling import POOL_PREDICTIONS
from fewlabel.study.evidence import collect_evidence
from fewlabel.study.splits import Split

UNLABELLED_MODES = ("used", "ignored", "revealed")
POOL_SAMPLE = {"table": 300, "bags": 100}  # unlabelled cases a fold that show how often two cells disagree


def fit_method(
    method: Method, unlabelled: str, split: Split, seed: int, context: FitContext
) -> tuple[Method, np.ndarray]:
    """Return a fitted copy, and the labels of the training examples that it was given.

    The unlabelled examples are `used`, or `ignored` (it never sees them), or have their labels `revealed`.
    """
    dataset = split.dataset
    y = dataset.y[split.train] if unlabelled == "revealed" else split.y_train
    shown = np.ones(len(y), dtype=bool) if unlabelled == "used" else y != UNLABELED
    rows = split.train[shown]
    groups = None if dataset.groups is None else dataset.groups[rows]
    return seeded(method, seed, context).fit(dataset.examples.take(rows), y[shown].copy(), groups), y[shown]


def check_prediction(prediction: Prediction, n_examples: int, n_classes: int) -> Prediction:
    if prediction.probabilities.shape != (n_examples, n_classes):
        raise TrainingError(f"Probabilities have shape {prediction.probabilities.shape}, not {n_examples, n_classes}.")
    if not np.isfinite(prediction.probabilities).all():
        raise TrainingError("The method predicted non-finite probabilities.")
    return prediction


def run_fold(
    method: Method, unlabelled: str, split: Split, seed: int, repeat: int, fold: int, context: FitContext | None = None
) -> FoldRecord:
    for part in parts_in(method):
        part.warm_up()
    dataset, start = split.dataset, time.perf_counter()
    fitted, y = fit_method(method, unlabelled, split, seed, context or FitContext())
    prediction = check_prediction(
        fitted.infer(dataset.examples.take(split.test)), len(split.test), len(dataset.classes)
    )
    seconds = time.perf_counter() - start

    pool = y == UNLABELED
    inferred = fitted.transduction_ if pool.any() else None
    scores = prediction_scores(dataset.y[split.test], prediction.probabilities)
    if inferred is not None:
        scores |= pseudo_label_scores(inferred[pool], dataset.y[split.train[pool]])
    if prediction.attention is not None and dataset.instance_labels is not None:
        scores |= attention_scores(prediction.attention, [dataset.instance_labels[bag] for bag in split.test])
    evidence = collect_evidence(split, fitted, prediction, inferred, showcase=(repeat, fold) == (0, 0))
    if not repeat and len(unlabelled_cases := split.train[split.y_train == UNLABELED][: POOL_SAMPLE[dataset.kind]]):
        called = fitted.infer(dataset.examples.take(unlabelled_cases)).probabilities.argmax(axis=1)
        evidence[POOL_PREDICTIONS] = called.astype(np.int16)
    return FoldRecord(
        repeat=repeat,
        fold=fold,
        n_labelled=int((~pool).sum()),
        n_unlabelled=int(pool.sum()),
        ids=dataset.ids[split.test],
        groups=(dataset.ids if dataset.groups is None else dataset.groups)[split.test],
        y_true=dataset.y[split.test],
        probabilities=prediction.probabilities,
        scores=scores,
        seconds=seconds,
        sites=None if dataset.sites is None else dataset.sites[split.test],
        labelling_seconds=fitted.labelling_seconds_,
        history={name: list(map(float, values)) for name, values in (fitted.history_ or {}).items()},
        notes=list(fitted.notes_),
        evidence=evidence,
    )
