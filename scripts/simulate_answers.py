"""How often the answer's 95% interval covers what `auto` truly scores, on tasks of the suite.

    python scripts/simulate_answers.py --trials 20 colorectal ag_news concrete gbsg2

A trial draws some of a task's cases, runs 10 x 1 folds on them, and fits a model as `fit` does. The truth is its
score on all the other cases. With `--budget`, all the drawn cases have labels and the protocol hides them. Without it,
only the task's first budget of them, or `--times` as many, have labels. `--shuffled` first shuffles the outcome.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import fewlabel
from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.config.candidates import candidate_of
from fewlabel.core.conf import tuned_values
from fewlabel.parts.context import FitContext
from fewlabel.records.schema import CellResult
from fewlabel.stats.findings import assess
from fewlabel.study.budgets import keep_labels
from fewlabel.study.fold import fit_method, run_fold
from fewlabel.study.plan import Planner
from fewlabel.study.splits import Protocol, make_split, whole_split

MAX_DRAWN = 600


def part_of(dataset, positions):
    groups = None if dataset.groups is None else dataset.groups[positions]
    examples, y, ids = dataset.examples.take(positions), dataset.y[positions], dataset.ids[positions]
    return replace(dataset, examples=examples, y=y, ids=ids, groups=groups, timeline=None, sites=None)


def trial(dataset, candidate, n_labels, seed, arguments):
    rng, outcome = np.random.default_rng(seed), dataset.outcome
    if arguments.shuffled:
        dataset = replace(dataset, y=rng.permutation(dataset.y))
    units = pd.factorize(dataset.ids if dataset.groups is None else dataset.groups)[0]
    places = rng.permutation(units.max() + 1)[units]
    last = np.sort(places)[min(MAX_DRAWN, len(places) // 3)]
    drawn, rest = part_of(dataset, rng.permutation(np.flatnonzero(places <= last))), np.flatnonzero(places > last)
    if not arguments.budget:
        labels = outcome.hide(drawn.y, np.arange(len(drawn.y)) >= n_labels)
        drawn = replace(
            drawn, y=keep_labels(outcome, drawn.y, n_labels, "proportional") if outcome.is_discrete else labels
        )
    protocol = Protocol(10, seed, n_labels if arguments.budget else None, "proportional")
    try:
        (plan,) = Planner().plans(candidate, drawn, protocol, 1, twins=False)
    except fewlabel.InputError:  # too few labels of some stratum were drawn
        return None
    splits = (make_split(drawn, protocol, 0, fold) for fold in range(10))
    records = [run_fold(plan.method, "used", split, seed, 0, fold) for fold, split in enumerate(splits)]
    assessment = assess(CellResult(plan.cell, records))
    model = fit_method(plan.method, "used", whole_split(drawn, protocol), seed, FitContext()).method
    truth = outcome.scores(dataset.y[rest], model.infer(dataset.examples.take(rest)).values)[assessment.headline]
    value, low, high = assessment.expected(assessment.headline)
    return {
        "estimate": value,
        "truth": truth,
        "width": high - low,
        "covered": low <= truth <= high,
        "over": truth < low,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--times", type=int, default=1)
    parser.add_argument("--budget", action="store_true")
    parser.add_argument("--shuffled", action="store_true")
    arguments, rows = parser.parse_args(), []
    for task in arguments.tasks:
        dataset = fewlabel.load_dataset("suite", task=task)
        (job,) = jobs_from_arguments({"dataset": dataset, "method": "auto"})
        n_labels = arguments.times * tuned_values("dataset", "suite")["labels"][task][0]
        trials = (
            trial(dataset, candidate_of(job, dataset), n_labels, seed, arguments) for seed in range(arguments.trials)
        )
        rows += [{"task": task, **found} for found in trials if found]
    frame = pd.DataFrame(rows)
    print(frame.groupby("task", sort=False).mean().round(3).to_string())
    print(f"All {len(frame)} trials:", frame.drop(columns="task").mean().round(3).to_dict())


if __name__ == "__main__":
    main()
