"""Whether the forecast's band holds the score that more labels really give, on the suite. Needs FEWLABEL_DATA.

Each trial gives `fewlabel.run` a task's smallest budget of labels, and the other cases of its pool as unlabelled.
`auto` is then fitted with more of the pool labelled, and scored on the cases outside it.
"""

import argparse
import tempfile
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from simulate_trust import TABLES, table

import fewlabel
from fewlabel.core.conf import tuned_values
from fewlabel.datasets.suite import LONG_TABLES, SLIDES
from fewlabel.study.budgets import keep_labels

BUDGETS = {task: budgets[0] for task, budgets in tuned_values("dataset", "suite")["labels"].items()}
MAX_POOL, POOL_SHARE, MAX_TESTED = 600, 0.7, 1500


def pool_and_others(task, seed):
    """Return the cases that a user has, all labelled, and others of other subjects."""
    whole, rng = table(task), np.random.default_rng(seed)
    subjects = np.unique(whole.ids if whole.groups is None else whole.groups, return_inverse=True)[1]
    places = rng.permutation(subjects.max() + 1)[subjects]
    in_pool = places < np.sort(places)[min(MAX_POOL, int(POOL_SHARE * len(places)))]
    own, others = (rng.permutation(np.flatnonzero(side)) for side in (in_pool, ~in_pool))
    return part(whole, own), part(whole, others[:MAX_TESTED])


def part(whole, rows):
    groups = None if whole.groups is None else whole.groups[rows]
    cases = {"examples": whole.examples.take(rows), "y": whole.y[rows], "ids": whole.ids[rows], "groups": groups}
    return replace(whole, **cases, sites=None)


def true_score(data, others):
    model = fewlabel.fit(data, estimate=False, verbose=False)
    return data.outcome.scores(others.y, model.method.infer(others.examples).probabilities)[
        data.outcome.headline(data.kind).key
    ]


def trial(task, seed):
    pool, others = pool_and_others(task, seed)
    with tempfile.TemporaryDirectory() as out:
        data = replace(pool, y=keep_labels(pool.outcome, pool.y, BUDGETS[task], "proportional"))
        try:
            study = fewlabel.run(data, repeats=1, twins=False, out=out, workers=1, report=False, verbose=False)
        except fewlabel.InputError:  # copied rows left some class too few subjects
            return None
        steps = study.forecast[study.forecast.n_labels <= len(pool.y)]
    later = [
        true_score(replace(pool, y=keep_labels(pool.outcome, pool.y, n, "proportional")), others)
        for n in steps.n_labels
    ]
    return steps.assign(truth=later, true_gain=np.array(later) - true_score(data, others))


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--seeds", type=int, nargs="+", default=[100, 101], help="the slope was set on 1 and 2")
    options.add_argument("--bags", action="store_true", help="in place of the tables")
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    tasks = [*LONG_TABLES, *SLIDES] if arguments.bags else TABLES
    trials = pd.concat(Parallel(arguments.jobs)(delayed(trial)(*place) for place in product(tasks, arguments.seeds)))
    figures = {
        "band holds": trials.truth.between(trials.low, trials.high),
        "its width": trials.high - trials.low,
        "forecast minus truth": trials.estimate - trials.truth,
        "gain's band holds": trials.true_gain.between(trials.gain_low, trials.gain_high),
        "gain": trials.gain,
        "true gain": trials.true_gain,
    }
    by_factor = pd.DataFrame(figures).groupby(trials.factor.to_numpy())
    print(by_factor.mean().round(3).assign(trials=by_factor.size()).to_string())


if __name__ == "__main__":
    main()
