"""How much chosen labels give `auto`, beside other ways of choosing, on the suite's tables. Needs FEWLABEL_DATA.

Each trial spends a table's smallest budget in its pool, in the rounds of `protocol.sampling=chosen`, and scores `auto`
on the cases outside the pool. The rivals are scikit-activeml's, so `pip install scikit-activeml` first. Those that ask
a model ask our committee, and start from 20 random labels.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from simulate_forecast import BUDGETS, pool_and_others, true_score
from simulate_trust import TABLES
from skactiveml import pool as strategies
from skactiveml.classifier import ParzenWindowClassifier, SklearnClassifier

from fewlabel.labelling.selector import Pool
from fewlabel.labelling.simulation import chosen_labels, round_size, with_every_stratum
from fewlabel.stats.multipliers import labels_needed
from fewlabel.study.budgets import keep_labels
from fewlabel.tabular.committee import Committee

RIVALS = {  # and the model that each asks
    "margin": (partial(strategies.UncertaintySampling, method="margin_sampling"), "committee"),
    "Falcun": (strategies.Falcun, "committee"),
    "ProbabilisticAL": (strategies.ProbabilisticAL, "parzen"),
    "TypiClust": (strategies.TypiClust, None),
    "MaxHerding": (strategies.MaxHerding, None),
}


def rival_picks(name, X, y, budget, seed):
    (make, judge), seen, picks = RIVALS[name], np.full(len(y), np.nan), []
    while len(picks) < budget:
        size, sizes = round_size(len(picks)), np.bincount(y[picks], minlength=y.max() + 1)
        if judge and np.count_nonzero(sizes >= 2) < 2:
            batch = np.flatnonzero(np.isnan(seen))[:size]
        else:
            asked = {"clf": fitted_judge(judge, X, seen, sizes), "fit_clf": False} if judge else {}
            batch = make(random_state=seed).query(X, seen, batch_size=size, **asked)
        picks += list(batch)
        seen[picks] = y[picks]
    return picks[:budget]


def fitted_judge(judge, X, seen, sizes):
    classes = np.arange(len(sizes))
    if judge == "parzen":
        return ParzenWindowClassifier(classes=classes, metric_dict={"gamma": "mean"}).fit(X, seen)
    learnable = np.where(np.isin(seen, classes[sizes >= 2]), seen, np.nan)
    return SklearnClassifier(Committee(rounds=0), classes=classes).fit(X, learnable)


def trial(task, seed):
    (pool, others), budget = pool_and_others(task, seed), BUDGETS[task]
    X, y, least = Pool.of(pool.examples, None).X, pool.y, pool.outcome.least_per_stratum
    with warnings.catch_warnings(action="ignore"):
        picks = {name: rival_picks(name, X, y, budget, seed) for name in RIVALS} | {"random": list(range(budget))}
    labels = {name: with_every_stratum(pool.outcome, y, taken, least) for name, taken in picks.items()}
    labels["chosen"] = chosen_labels(pool, np.arange(len(y)), budget, least)
    labels |= {factor: keep_labels(pool.outcome, y, int(factor * budget), "proportional") for factor in (0.5, 1, 2)}
    return {name: true_score(replace(pool, y=given), others) for name, given in labels.items()}


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--seeds", type=int, nargs="+", default=range(100, 104), help="the rule was set on 1 to 9")
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    places = list(product(TABLES, arguments.seeds))
    scores = 100 * pd.DataFrame(Parallel(arguments.jobs)(delayed(trial)(*place) for place in places))
    curve = {factor: scores.pop(factor) for factor in (0.5, 1, 2)}
    gains, means = scores.sub(curve[1], axis=0), {factor: one.mean() for factor, one in curve.items()}
    by_table = gains.groupby(np.array(places)[:, 0]).mean()
    figures = {
        "gain": gains.mean(),
        "standard error": gains.sem(),
        "worst table": by_table.min(),
        "multiplier": scores.mean().map(lambda score: labels_needed(means, score, 1)[0]),
    }
    print(f"Proportional labels, by multiple of the budget: {pd.Series(means).round(1).to_dict()}")
    print(pd.DataFrame(figures).sort_values("gain", ascending=False).round(2).to_string())


if __name__ == "__main__":
    main()
