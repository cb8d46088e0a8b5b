"""Cells made from given predictions, with no training."""

from dataclasses import replace

import numpy as np

from fewlabel.outcomes.classes import Classes
from fewlabel.records.schema import Cell, CellResult, FoldRecord


def result(y, probabilities, groups=None, folds=5, repeats=1, classes="abc", sites=None, n_labelled=0, **fields):
    """A cell whose folds are runs of rows. `probabilities` are the same in each repeat, or have an axis for them."""
    ids, records = np.arange(len(y)).astype(str), []
    groups = ids if groups is None else groups.astype(str)
    for repeat, P in enumerate(np.broadcast_to(probabilities, (repeats, *probabilities.shape[-2:]))):
        for fold, rows in enumerate(np.array_split(np.arange(len(y)), folds)):
            record = FoldRecord(repeat, fold, n_labelled, 0, ids[rows], groups[rows], y[rows], P[rows], {}, 0)
            records.append(replace(record, sites=None if sites is None else sites[rows]))
    cell = Cell.of_one_test("table", Classes(tuple(classes[: P.shape[1]])), dataset="d", method="m")
    return CellResult(
        replace(cell, **{"folds": folds, "repeats": repeats, "design": "random"} | fields), records
    ).rescored()


def noisy(n=120, k=2, seed=0, signal=1.2, y=None):
    """Return labels and probabilities. For equally common classes, the true ones are these to the power `signal`."""
    y = np.arange(n) % k if y is None else y
    scores = np.exp(np.random.default_rng(seed).normal(size=(n, k)) + signal * np.eye(k)[y])
    return y, scores / scores.sum(axis=1, keepdims=True)
