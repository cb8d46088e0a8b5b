"""Whether the probabilities and the prediction sets hold, on the suite's tables.

Each trial labels 60 rows in proportion to the classes, or 4 a class if that is more. The other rows give the truth.

`auto` goes through `fewlabel.fit`, with 300 of the other rows as unlabelled data. `winner` cross-validates 20 quick
learners at 10 x 5, and takes the study's answer. `sought` is `auto` with equally many labels of each class, where all
classes but the first are made five times as rare. Needs FEWLABEL_DATA.
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.spatial.distance import cdist
from scipy.special import softmax
from simulated_studies import TABLES, fold_record

import fewlabel
from fewlabel.calibration.classes import ClassCalibration
from fewlabel.outcomes.base import UNLABELED
from fewlabel.preprocessing.encoding import TableEncoder
from fewlabel.records.schema import Cell, CellResult
from fewlabel.stats.answer import choose
from fewlabel.stats.assessment import Assessment
from fewlabel.study.budgets import keep_labels
from fewlabel.study.splits import Protocol, make_split

POOL = 300


@cache
def table(task):
    return fewlabel.load_dataset("suite", task=task)


def draw(task, seed, sought=False):
    """Return the data as a user has them, and the other rows with their classes."""
    whole, rng = table(task), np.random.default_rng(seed)
    order = rng.permutation(len(whole.y))
    budget = max(60, 4 * len(whole.classes))
    given = keep_labels(whole.outcome, whole.y[order], budget, "balanced" if sought else "proportional") != UNLABELED
    others = order[~given]
    others = others[(whole.y[others] == 0) | (rng.random(len(others)) < 0.2)] if sought else others
    rows = np.concatenate([order[given], others[:POOL]])
    y = np.where(np.arange(len(rows)) < budget, whole.y[rows], UNLABELED)
    groups = None if whole.groups is None else whole.groups[rows]
    data = replace(whole, examples=whole.examples.take(rows), y=y, ids=whole.ids[rows], groups=groups)
    return data, whole.examples.take(others), whole.y[others]


def kernel_ridge(columns, gamma, penalty, X, y, new):
    """Regress balanced one-hot labels on a Gaussian kernel of some columns."""
    X, new, sizes = X[:, columns], new[:, columns], np.bincount(y)
    among, to_new = (np.exp(-gamma * cdist(rows, X, "sqeuclidean") / X.shape[1]) for rows in (X, new))
    return softmax(
        4 * to_new @ np.linalg.solve(among + penalty * np.eye(len(y)), np.eye(len(sizes))[y] - sizes / len(y)), 1
    )


def quick_learners(width, rng):
    """Twelve differ in their settings, and eight see a random half of the columns, so that they err differently."""
    every = [(np.arange(width), *settings) for settings in product((0.05, 0.25, 1, 4), (0.03, 0.3, 3))]
    halves = [(rng.permutation(width)[: -(-width // 2)], 0.25, 0.3) for _ in range(8)]
    return [partial(kernel_ridge, *settings) for settings in every + halves]


def winner_trial(task, seed):
    data, others, truth = draw(task, seed)
    encoder, known = TableEncoder().fit(data.examples), data.y != UNLABELED
    X, new = encoder.transform(data.examples), encoder.transform(others)
    splits = {place: make_split(data, Protocol(seed=seed), *place) for place in np.ndindex(5, 10)}
    cell = Cell.of_one_test("table", data.outcome, dataset=task, method="")
    cell, learners = replace(cell, folds=10, repeats=5, design="random"), {}
    for learner in quick_learners(X.shape[1], np.random.default_rng(seed)):
        records = []
        for place, split in splits.items():
            train = split.train[split.y_train != UNLABELED]
            records.append(fold_record(split, *place, learner(X[train], data.y[train], X[split.test])))
        learners[Assessment(CellResult(cell, records))] = learner
    answer = choose(list(learners))
    own = learners[answer.best](X[known], data.y[known], new)
    rule = ClassCalibration().fit(answer.best.held_out, own[:POOL]).rule(data.outcome)
    return figures(rule, own, truth)


def auto_trial(task, seed, sought=False):
    data, others, truth = draw(task, seed, sought)
    model = fewlabel.fit(data, seed=seed, verbose=False, settings={"workers": 1})
    if model.decider is None:  # copied rows left some class too few subjects
        return {}
    own = model.method.infer(others).probabilities
    return figures(model.rule(), own, truth)


def figures(rule, own, truth):
    rows, probabilities = np.arange(len(truth)), rule.calibrated(own)
    predicted, shares = rule.decide(probabilities), np.bincount(truth, minlength=own.shape[1]) / len(truth)
    return {
        "overconfidence": probabilities[rows, predicted].mean() - (predicted == truth).mean(),
        "uncalibrated": own.max(axis=1).mean() - np.mean(own.argmax(axis=1) == truth),
        "set coverage": rule.sets(probabilities)[rows, truth].mean(),
        "prevalence error": np.abs(probabilities.mean(axis=0) - shares).sum() / 2,
    }


def report(trials):
    print(f"  {len(trials)} trials")
    for name in ("overconfidence", "uncalibrated"):
        print(f"  {name}: {trials[name].mean():+.3f} on average, and {trials[name].abs().mean():.3f} in size")
    print(trials[["set coverage", "prevalence error"]].mean().round(3).add_prefix("  ").to_string(), flush=True)


KINDS = {"winner": (winner_trial, 12), "auto": (auto_trial, 4), "sought": (partial(auto_trial, sought=True), 1)}


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("kinds", nargs="*", default=list(KINDS))
    options.add_argument("--seed", type=int, default=0, help="the first. The rules were developed from 1000 on.")
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    for kind in arguments.kinds:
        trial, each = KINDS[kind]
        places = product(TABLES, range(arguments.seed, arguments.seed + each))
        print(kind)
        report(pd.DataFrame(filter(None, Parallel(arguments.jobs)(delayed(trial)(*place) for place in places))))


if __name__ == "__main__":
    import simulate_trust  # workers find its cached functions only under this name

    simulate_trust.main()
