"""How often a study claims a difference that is not there, and finds one that is.

Each study draws a new table and runs real learners through the real splitter at 10 folds x 5 repeats. Two learners
see different halves of the features. The halves are alike, so the learners truly tie, unless one is planted to be
stronger.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from scipy.special import expit
from sklearn import config_context
from sklearn.linear_model import LogisticRegression

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.stats.comparison import Paired
from fewlabel.stats.held_out import HeldOut
from fewlabel.stats.metrics import prediction_scores
from fewlabel.stats.noise import LEVEL
from fewlabel.stats.records import FoldRecord, Splitting
from fewlabel.study.splits import Protocol, make_split

WIDTH = 5  # features of each learner
METRICS = ("balanced_accuracy", "auc")


@dataclass(frozen=True)
class Scenario:
    name: str
    n: int  # labelled rows
    prevalence: float
    signal: float  # the distance between the class means, in SDs
    planted: float = 0.0  # added to the first learner's signal
    budget: int | None = None


SCENARIOS = [
    Scenario("60 labels, balanced", 60, 0.5, 1.5),
    Scenario("60 labels, 10% positive", 60, 0.1, 1.5),
    Scenario("60 labels, weak signal", 60, 0.5, 0.3),
    Scenario("60 labels, 10% positive, weak signal", 60, 0.1, 0.3),
    Scenario("500 rows, budget 50", 500, 0.5, 1.5, budget=50),
    Scenario("500 rows, budget 50, planted gain", 500, 0.5, 1.5, planted=1.0, budget=50),
    Scenario("60 labels, planted gain", 60, 0.5, 1.0, planted=2.5),
]


def fitted_logistic(X, y, split):
    """Fit the split's labelled rows, and return the function that gives the probabilities of other rows."""
    train = split.train[split.y_train != -1]
    with config_context(assume_finite=True, skip_parameter_validation=True):
        model = LogisticRegression(solver="liblinear", class_weight="balanced").fit(X[train], y[train])
    return lambda rows: expit(np.outer(rows @ model.coef_[0] + model.intercept_, [-1, 1]))


def fold_record(dataset, split, repeat, fold, probabilities):
    ids, truth = dataset.ids[split.test], dataset.y[split.test]
    groups = ids if dataset.groups is None else dataset.groups[split.test]
    n_labelled, scores = np.count_nonzero(split.y_train != -1), prediction_scores(truth, probabilities)
    return FoldRecord(repeat, fold, n_labelled, 0, ids, groups, truth, probabilities, scores, 0)


def study(scenario, seed):
    y = (np.arange(scenario.n) < scenario.prevalence * scenario.n).astype(int)
    shift = np.repeat([scenario.signal + scenario.planted, scenario.signal], WIDTH) / np.sqrt(WIDTH)
    X = np.random.default_rng(seed).normal(size=(scenario.n, 2 * WIDTH)) + y[:, None] * shift
    dataset = Dataset("simulated", Table.from_array(X), y, ("a", "b"), np.arange(scenario.n).astype(str))
    sides = [], []
    for repeat, fold in np.ndindex(5, 10):
        split = make_split(dataset, Protocol(seed=seed, labels=scenario.budget), repeat, fold)
        for records, half in zip(sides, np.hsplit(X, 2), strict=True):
            probabilities = fitted_logistic(half, y, split)(half[split.test])
            records.append(fold_record(dataset, split, repeat, fold, probabilities))
    paired = Paired(*(HeldOut(records, Splitting(folds=10)) for records in sides))
    return [(one.gain, one.p_value < LEVEL) for one in map(paired.compare, METRICS)]


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--studies", type=int, default=500)
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    for scenario in SCENARIOS:
        found = Parallel(arguments.jobs)(delayed(study)(scenario, seed) for seed in range(arguments.studies))
        means = zip(METRICS, np.mean(found, axis=0), strict=True)
        rates = [f"{metric}: mean gain {100 * gain:+5.1f}, claimed in {rate:6.1%}" for metric, (gain, rate) in means]
        print(f"{scenario.name:38}", *rates, sep="   ", flush=True)


if __name__ == "__main__":
    main()
