"""Whether the score that `run` reports stays true in the labelling loop, and what 30 labels can settle.

Both use the suite's tables, whose other rows give the truth. Needs FEWLABEL_DATA.

`rounds` goes through the commands: from 40 random labels, or from none, two rounds of `suggest` with 20 each, and then
`run` and `fit` with `auto`. `settle` draws among the disagreements of pairs of models.
"""

import argparse
import contextlib
import io
import tempfile
import warnings
from itertools import chain, combinations, product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from simulate_trust import TABLES, draw, quick_learners
from sklearn.metrics import balanced_accuracy_score

import fewlabel
from fewlabel.cli.main import main as command
from fewlabel.datasets.fetch import find
from fewlabel.outcomes.base import UNLABELED
from fewlabel.preprocessing.encoding import TableEncoder
from fewlabel.stats.settling import SETTLE_LABELS, HeadToHead

MAX_ROWS = 400  # that the user has


def rounds_trial(task, seed, n_first):
    """Return the reported score minus the true one, or NaN if the labels are too few for some class to be learnt."""
    whole = pd.read_csv(find(f"suite/tables/{task}.csv"), dtype=str).sample(
        frac=1, random_state=seed, ignore_index=True
    )
    own, others = whole[: min(MAX_ROWS, len(whole) // 2)], whole[min(MAX_ROWS, len(whole) // 2) :]
    words, known = ["dataset=table", "dataset.path=cases.csv", "out=study"], own.index < n_first
    silent = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(silent):
        for _ in range(2):
            own.assign(label=own.label.where(known)).to_csv("cases.csv", index=False)
            command(["suggest", *words])
            known |= pd.read_csv("study/to_label.csv").pick.notna().to_numpy()
        own.assign(label=own.label.where(known)).to_csv("cases.csv", index=False)
        brief = [
            "method=auto",
            "protocol.repeats=1",
            "protocol.twins=false",
            "workers=1",
            "tracker=none",
            "report=false",
        ]
        with contextlib.redirect_stderr(silent):
            if command(["run", *words, *brief]) or command(["fit", *words]):
                return np.nan
        (answer,) = fewlabel.load_study("study").answer.itertuples()
        with warnings.catch_warnings(action="ignore"):
            called = fewlabel.load_model("study").predict(others, accept=list(others.columns)).prediction.to_numpy()
    truth = (
        (called == others.label).mean()
        if answer.metric == "accuracy"
        else balanced_accuracy_score(others.label, called)
    )
    return answer.estimate - truth


def settle_trials(task, seed):
    """Draw among the disagreements of `auto` with its twin, and of quick learners with each other."""
    data, others, truth = draw(task, seed)
    encoder, known, rng = TableEncoder().fit(data.examples), data.y != UNLABELED, np.random.default_rng(seed)
    X, new = encoder.transform(data.examples), encoder.transform(others)
    quick = [learner(X[known], data.y[known], new) for learner in quick_learners(X.shape[1], rng)[:12:2]]
    auto = [
        fewlabel.fit(data, settings={"method.unlabelled": use}, estimate=False, verbose=False).method.infer(others)
        for use in ("used", "ignored")
    ]
    pairs = [("quick learners", *pair) for pair in combinations(quick, 2)]
    pairs += [("auto and its twin", *(one.probabilities for one in auto))] * 15
    return [
        (name, *head_to_head(first.argmax(axis=1), second.argmax(axis=1), truth, rng)) for name, first, second in pairs
    ]


def head_to_head(first, second, truth, rng):
    """Return the true difference, whether a draw claimed its direction, and whether it claimed any."""
    drawn = rng.permutation(np.flatnonzero(first != second))[:SETTLE_LABELS]
    texts = [side[drawn].astype(str).tolist() for side in (first, second, truth)]
    outcome = HeadToHead(["first", "second"], texts[:2], (first != second).mean(), texts[2]).sign_test()
    gain, word = (first == truth).mean() - (second == truth).mean(), outcome.word if outcome else "unclear"
    return abs(gain), word == ("helps" if gain > 0 else "hurts"), word != "unclear"


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("kinds", nargs="*", default=["settle", "rounds"])
    options.add_argument("--jobs", type=int, default=-1)
    arguments = options.parse_args()
    if "settle" in arguments.kinds:
        found = Parallel(arguments.jobs)(delayed(settle_trials)(*place) for place in product(TABLES, range(5)))
        trials = pd.DataFrame(chain(*found), columns=["pair", "difference", "found", "claimed"])
        sizes = pd.cut(trials.difference, [-1, 0.003, 0.01, 0.03, 1])
        by_size = trials.groupby(["pair", sizes])
        print(by_size[["found", "claimed"]].mean().round(3).assign(draws=by_size.size()), flush=True)
    for n_first in (40, 0) if "rounds" in arguments.kinds else ():
        errors = pd.Series(Parallel(arguments.jobs)(delayed(rounds_trial)(task, 0, n_first) for task in TABLES))
        print(f"From {n_first} labels, {errors.count()} tables: reported minus true {errors.mean():+.3f}", end=" ")
        print(f"(standard error {errors.sem():.3f})", flush=True)


if __name__ == "__main__":
    main()
