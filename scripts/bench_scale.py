"""Time and memory of whole commands at one and ten times the rows, bags and stored folds."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import command
from sklearn.datasets import make_classification


def show(job, sizes, measured):
    (small, low), (large, high) = measured
    print(
        f"{job:34}{sizes[0]:>7,}: {small:5.1f} s {low:.2f} GiB {sizes[1]:>9,}: {large:5.1f} s {high:.2f} GiB   "
        f"time x {large / small:.1f}, memory x {high / low:.1f}",
        flush=True,
    )


def rows(folder):
    sizes = (10_000, 100_000)
    for n in sizes:
        X, y = make_classification(n, 50, n_informative=10, random_state=0)
        table = pd.DataFrame(X).add_prefix("x").assign(label=np.where(np.arange(n) < 100, y.astype(str), ""))
        table.to_parquet(folder / f"{n}.parquet")
    methods = ("auto", "label_propagation", "poisson", "wasserstein_t0.8")
    fits = ["fit method=auto", *(f"fit method={method} --no-estimate" for method in methods)]
    for job in ["suggest", *(f"{fit} --overwrite" for fit in fits)]:
        words = [*job.split(), "dataset=table", f"out={folder}"]
        show(f"{job}, rows", sizes, [command(*words, f"dataset.path={folder}/{n}.parquet") for n in sizes])


def bags(folder):
    sizes, measured, rng = (100, 1000), [], np.random.default_rng(0)
    (folder / "slides").mkdir()
    for start, n in zip((0, sizes[0]), sizes, strict=True):
        for number in range(start, n):
            np.save(folder / f"slides/s{number}.npy", rng.random((1000, 1024), np.float32) + 0.01 * (number % 2))
        pd.DataFrame({"slide_id": [f"s{i}" for i in range(n)], "label": np.arange(n) % 2}).to_csv(folder / "labels.csv")
        data = ["dataset=bags", f"dataset.path={folder}/slides", f"dataset.labels={folder}/labels.csv"]
        brief = ["method=ad_mil", "trainer.max_epochs=2", "--no-estimate"]
        measured.append(command("fit", *data, *brief, f"out={folder}/{n}"))
    show("fit ad_mil, slides of 1000 x 1024", sizes, measured)


def folds(folder):
    sizes, measured = (800, 8000), []
    study = ["dataset=wine,breast_cancer", "method=glob(*_t0.*,exclude=wasserstein_t0.2)", "classifier=logistic"]
    for n in sizes:  # seven labellers and their twin on two tables
        run = ["run", "-m", *study, f"protocol.repeats={n // 160}", "tracker=none", "report=false", f"out={folder}"]
        command(*run)
        measured.append((command(*run), command("report", folder)))
    for job, pairs in zip(("finished run, folds", "report, folds"), zip(*measured, strict=True), strict=True):
        show(job, sizes, pairs)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rows, bags, folds)}
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--only", choices=parts)
    only = options.parse_args().only
    for name in [only] if only else parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
