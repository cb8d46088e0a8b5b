"""Compare `auto` with other libraries on the suite's numbers and cohorts, on the folds of a finished study.

    fewlabel run -m +experiment=numbers_and_survival out=runs/outcomes
    python scripts/bench_outcomes.py runs/outcomes

It needs lifelines and scikit-survival. It also gives how often a fitted model's 90% intervals hold.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from simulate_answers import part_of
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import StratifiedKFold
from sksurv.ensemble import RandomSurvivalForest
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

import fewlabel
from fewlabel.datasets.suite import COHORTS, NUMBERS
from fewlabel.outcomes.hazards import had_event
from fewlabel.preprocessing.encoding import TableEncoder
from fewlabel.study.splits import Protocol, make_split

PENALTIES = (0.01, 0.1, 1.0, 10.0)


def c_index(y, risks):
    return concordance_index_censored(had_event(y), np.abs(y), risks)[0]


def lifelines_cox(X, y, new):
    def risks(rows, penalty, of):
        varies = X[rows].std(axis=0) > 1e-9
        frame = pd.DataFrame(X[rows][:, varies]).add_prefix("x").assign(time=np.abs(y[rows]), event=had_event(y[rows]))
        return of[:, varies] @ CoxPHFitter(penalizer=penalty).fit(frame, "time", "event").params_.to_numpy()

    folds = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, had_event(y)))
    best = max(PENALTIES, key=lambda one: sum(c_index(y[test], risks(train, one, X[test])) for train, test in folds))
    return risks(np.arange(len(y)), best, new)


def survival_forest(X, y, new):
    return RandomSurvivalForest(random_state=0).fit(X, Surv.from_arrays(had_event(y), np.abs(y))).predict(new)


PEERS = {
    "number": {
        "ridge": lambda X, y, new: RidgeCV(np.logspace(-2, 5, 29)).fit(X, y).predict(new),
        "forest": lambda X, y, new: RandomForestRegressor(random_state=0).fit(X, y).predict(new),
    },
    "survival": {"lifelines": lifelines_cox, "survival forest": survival_forest},
}


def peers_on(dataset, n_labels):
    """Yield each peer's score and seconds in each fold."""
    for fold in range(10):
        split = make_split(dataset, Protocol(labels=n_labels), 0, fold)
        labelled, y = split.train[~np.isnan(split.y_train)], dataset.y
        encoder = TableEncoder().fit(dataset.examples.take(labelled), y[labelled])
        X, new = (encoder.transform(dataset.examples.take(rows)) for rows in (labelled, split.test))
        for name, peer in PEERS[dataset.outcome.kind].items():
            start = time.perf_counter()
            predicted, true = peer(X, y[labelled], new), y[split.test]
            seconds = time.perf_counter() - start
            is_number = dataset.outcome.kind == "number"
            score = 1 - np.mean((predicted - true) ** 2) / true.var() if is_number else c_index(true, predicted)
            yield {"dataset": dataset.name, "method": name, "score": score, "seconds": seconds}


def coverage(dataset, seed):
    """Fit on 50 labels that are drawn at random from half of the cases, and predict the other half."""
    first, second = np.array_split(np.random.default_rng(seed).permutation(len(dataset.y)), 2)
    training = part_of(dataset, first)
    training = training.with_outcome(dataset.outcome, np.where(np.arange(len(first)) < 50, training.y, np.nan))
    model = fewlabel.fit(training, verbose=False)
    rule = model.rule()
    ends = rule.uncertainty_columns(rule.calibrated(model.method.infer(dataset.examples.take(second)).values))
    return np.mean((ends["low"] <= dataset.y[second]) & (dataset.y[second] <= ends["high"]))


def main():
    warnings.simplefilter("ignore")
    ours = fewlabel.load_study(sys.argv[1]).results
    ours = ours.assign(method=ours.classifier.replace("", None).fillna(ours.method), score=ours.r2.fillna(ours.c_index))
    for tasks, n_labels in ((NUMBERS, 50), (COHORTS, 100)):
        datasets = [fewlabel.load_dataset("suite", task=task) for task in tasks]
        theirs = pd.DataFrame(row for dataset in datasets for row in peers_on(dataset, n_labels))
        both = pd.concat([ours[ours.dataset.isin(tasks)], theirs])
        table = both.pivot_table("score", "dataset", "method")
        if n_labels == 50:
            table["auto's coverage"] = {
                one.name: np.mean([coverage(one, seed) for seed in range(5)]) for one in datasets
            }
        table.loc["mean"], table.loc["seconds a fold"] = table.mean(), both.groupby("method").seconds.mean()
        print(table.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
