"""Every command and Python call on a small, a tall and a wide table, against its floor, and some known hard cases.

A command's floor is a process that imports scikit-learn and pandas, and reads the same file. A call's floor is reading
the file and, if it trains, fitting scikit-learn's random forest as often.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd
from measure import command, seconds
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import fewlabel
from fewlabel.study.workers import one_thread
from fewlabel.tabular import graph
from fewlabel.tabular.auto import AutoRows
from fewlabel.tabular.propagation import LabelPropagation, LabelSpreading, PoissonLabeler

SHAPES = {"small": (500, 20), "tall": (20_000, 50), "wide": (100, 20_000)}
N_LABELS, N_NEW, FOLDS = 60, 60, 2


def cases(n_rows, n_columns, n_labels=N_LABELS):
    """Return rows, their classes, and those with all but the first hidden."""
    X, y = make_classification(n_rows, n_columns, n_informative=10, random_state=7)
    return X.round(4), y, np.where(np.arange(n_rows) < n_labels, y, -1)


def table(X, y):
    return pd.DataFrame(X).add_prefix("x").assign(label=np.array(["a", "b", ""])[y])


def write_tables(n_rows, n_columns):
    X, y, given = cases(n_rows + N_NEW, n_columns)
    table(X[:n_rows], given[:n_rows]).to_csv("cases.csv", index=False)
    table(X[n_rows:], y[n_rows:]).to_csv("new.csv", index=False)


def show(name, took, floor, more=""):
    print(f"{name:28}{took:7.2f} s{took / floor:7.1f} x its floor of {floor:.3f} s{more}", flush=True)


def commands(size):
    data = ["dataset=table", "dataset.path=cases.csv", "out=study"]
    lines = {
        "inspect": data,
        "fit": data,
        "predict": ["study/model", "new.csv", "--out", "predictions.csv"],
        "evaluate": ["study/model", "new.csv", "--out", "external"],
        "suggest": data,
        "run": [*data, "method=auto", f"protocol.folds={FOLDS}", "protocol.repeats=1", "tracker=none", "report=false"],
        "report": ["study"],
        "sync": ["study"],
    }
    floors = {
        file: seconds(
            subprocess.run,
            [sys.executable, "-Wignore", "-c", f"import pandas, sklearn; pandas.read_csv({file!r})"],
            rounds=2,
        )
        for file in ("cases.csv", "new.csv")
    }
    for name, words in lines.items():
        took, memory = command(name, *words)
        show(f"{size}: {name}", took, floors["new.csv" if "new.csv" in words else "cases.csv"], f", {memory:.1f} GiB")


def calls(size):
    reading, frame = seconds(pd.read_csv, "cases.csv", rounds=2), pd.read_csv("cases.csv")[:N_LABELS]
    training = seconds(RandomForestClassifier().fit, frame.drop(columns="label"), frame.label, rounds=2)
    results = {}

    def timed(name, floor, call):
        show(f"{size}: {name}()", seconds(lambda: results.update({name: call()})), floor)

    timed("read_table", reading, partial(fewlabel.read_table, "cases.csv"))
    data, quiet = results["read_table"], {"verbose": False}
    timed("fit", training, partial(fewlabel.fit, data, estimate=False, **quiet))
    timed("predict", seconds(pd.read_csv, "new.csv", rounds=2), partial(results["fit"].predict, "new.csv"))
    timed("evaluate", training, partial(fewlabel.evaluate, results["fit"], "new.csv"))
    timed("suggest", training, partial(fewlabel.suggest, data, **quiet))
    study = {"folds": FOLDS, "repeats": 1, "out": "python", "workers": 1, "report": False}
    timed("run", 2 * FOLDS * training, partial(fewlabel.run, data, **study, **quiet))


def auto_fold():
    X, _, given = cases(5000, 50)
    with one_thread():
        took = seconds(lambda: AutoRows().fit(X[:4500], given[:4500]).predict(X[4500:]), rounds=3)
        twin = seconds(lambda: AutoRows().fit(X[:N_LABELS], given[:N_LABELS]).predict(X[4500:]), rounds=3)
    print(f"auto on 5,000 rows, one thread: {took:.2f} s a fold, {took / twin:.1f} times its twin")


def graphs():
    X, y, given = cases(60_000, 50, n_labels=100)
    labellers, accuracies = (LabelPropagation(), LabelSpreading(), PoissonLabeler()), []
    for most_exact in (graph.MOST_EXACT, len(X)):
        graph.MOST_EXACT = most_exact
        accuracies.append([100 * np.mean(one.fit(X / X.std(axis=0), given).transduction_ == y) for one in labellers])
    for labeller, approximate, exact in zip(labellers, *accuracies, strict=True):
        print(f"{labeller!r:20} on 60,000 rows: {approximate:.1f}% right, and {exact:.1f}% with exact neighbours")


def million():
    X, _, given = cases(1_000_000, 50, n_labels=100)
    table(X, given).to_parquet("million.parquet")
    del X
    took, memory = command("fit", "dataset=table", "dataset.path=million.parquet", "method=poisson", "--no-estimate")
    print(f"fit method=poisson on 1,000,000 x 50: {took:.0f} s, {memory:.1f} GiB")


def main():
    warnings.simplefilter("ignore")
    by_size, others = {"commands": commands, "calls": calls}, {"auto": auto_fold, "graphs": graphs, "million": million}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--parts", nargs="+", choices=[*by_size, *others], default=[*by_size, *others])
    options.add_argument("--sizes", nargs="+", choices=SHAPES, default=list(SHAPES))
    asked = options.parse_args()
    if "calls" in asked.parts:  # so that no call pays for an import
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(None):
            write_tables(*SHAPES["small"])
            calls("")
    for size in asked.sizes if by_size.keys() & set(asked.parts) else ():
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            write_tables(*SHAPES[size])
            for name in filter(by_size.__contains__, asked.parts):
                by_size[name](size)
    for name in filter(others.__contains__, asked.parts):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            others[name]()


if __name__ == "__main__":
    main()
