"""How often the 95% interval of summary.csv holds the true score.

Each study draws a new table and runs a logistic regression through the real splitter at 10 folds x 5 repeats. The truth
is the mean score of the folds' models on fresh rows.
"""

import argparse
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from joblib import Parallel, delayed
from simulate_verdicts import WIDTH, fitted_logistic, fold_record

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Table
from fewlabel.stats.assessment import Assessment
from fewlabel.stats.metrics import PREDICTION_METRICS, prediction_scores
from fewlabel.stats.records import CellResult
from fewlabel.study.splits import Protocol, make_split

FRESH_ROWS = 3000


@dataclass(frozen=True)
class Scenario:
    name: str
    n: int  # labelled rows
    prevalence: float = 0.5
    signal: float = 1.5  # the distance between the class means, in SDs
    budget: int | None = None
    rows_a_subject: int = 1


SCENARIOS = [
    Scenario("60 labels", 60),
    Scenario("60 labels, weak signal", 60, signal=0.3),
    Scenario("60 labels, nearly perfect", 60, signal=4.5),
    Scenario("60 labels, 10% positive", 60, prevalence=0.1),
    Scenario("500 labels", 500),
    Scenario("500 rows, a budget of 50", 500, budget=50),
    Scenario("500 rows of 50 subjects", 500, rows_a_subject=10),
]


def draw(scenario, n, rows_a_subject, rng):
    """Return features, labels and subjects. Four fifths of the variance of a row is its subject's."""
    subjects = np.arange(n) // rows_a_subject
    y = (np.arange(n) < scenario.prevalence * n).astype(int)
    noise = np.sqrt(0.8) * rng.normal(size=(n, WIDTH))[subjects] + np.sqrt(0.2) * rng.normal(size=(n, WIDTH))
    return noise + y[:, None] * scenario.signal / np.sqrt(WIDTH), y, subjects.astype(str)


def study(scenario, seed):
    rng = np.random.default_rng(seed)
    X, y, subjects = draw(scenario, scenario.n, scenario.rows_a_subject, rng)
    fresh, fresh_y, _ = draw(scenario, FRESH_ROWS, 1, rng)
    groups = subjects if scenario.rows_a_subject > 1 else None
    dataset = Dataset("simulated", Table.from_array(X), y, ("a", "b"), np.arange(scenario.n).astype(str), groups)
    records, truths = [], []
    for repeat, fold in np.ndindex(5, 10):
        split = make_split(dataset, Protocol(seed=seed, labels=scenario.budget), repeat, fold)
        predict = fitted_logistic(X, y, split)
        records.append(fold_record(dataset, split, repeat, fold, predict(X[split.test])))
        truths.append(list(prediction_scores(fresh_y, predict(fresh)).values()))
    truth = np.nanmean(np.array(truths, dtype=float), axis=0)
    assessment = Assessment(CellResult(SimpleNamespace(folds=10, design="random", test_ratio=None), records))
    _, low, high = np.array([assessment.estimate(metric) for metric in PREDICTION_METRICS]).T
    return (low <= truth) & (truth <= high), high - low


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--studies", type=int, default=200)
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    print("Coverage (mean width) of", *PREDICTION_METRICS)
    for scenario in SCENARIOS:
        found = Parallel(arguments.jobs)(delayed(study)(scenario, seed) for seed in range(arguments.studies))
        cells = [f"{coverage:.1%} ({width:.2f})" for coverage, width in np.mean(found, axis=0).T]
        print(f"{scenario.name:28}", *cells, sep="   ", flush=True)


if __name__ == "__main__":
    main()
