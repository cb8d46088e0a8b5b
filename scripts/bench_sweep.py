"""`+experiment=topological_table` against a bare serial scikit-learn loop on ready-made pseudo-labels."""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import command
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from fewlabel.api.from_jobs import plan_study, run_options
from fewlabel.config.compose import Composer
from fewlabel.config.validate import validated
from fewlabel.preprocessing.encoding import TableEncoder
from fewlabel.study.splits import make_split


def bare_loop(settings):
    """Return the seconds that fitting and predicting take. Splitting, scaling and labelling are not counted."""
    jobs = validated(Composer(settings, multirun=True).jobs())
    spent = 0.0
    for plan in plan_study(jobs, run_options(jobs[0])).plans:
        for repeat, fold in itertools.product(range(plan.cell.repeats), range(plan.cell.folds)):
            dataset, split = plan.source, make_split(plan.source, plan.protocol, repeat, fold)
            encoder = TableEncoder().fit(dataset.examples.take(split.train))
            X, X_test = (encoder.transform(dataset.examples.take(rows)) for rows in (split.train, split.test))
            y = dataset.y[split.train] if plan.unlabelled == "revealed" else split.y_train
            if labeler := plan.method.learner.labeler:
                y = labeler.fit(X, y).transduction_
            known = np.flatnonzero(y != -1)
            start = time.perf_counter()
            if plan.cell.classifier == "svm":
                SVC(kernel="linear").fit(X[known], y[known]).decision_function(X_test)
            else:
                RandomForestClassifier(100, random_state=0).fit(X[known], y[known]).predict_proba(X_test)
            spent += time.perf_counter() - start
    return spent


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--repeats", type=int, default=5)
    options.add_argument("--out", type=Path, help="keep the study in this new folder")
    arguments = options.parse_args()
    settings = ["+experiment=topological_table", f"protocol.repeats={arguments.repeats}"]
    with tempfile.TemporaryDirectory() as scratch:
        study = arguments.out or Path(scratch)
        run = ["run", "-m", *settings, f"out={study}", "workers=2"]
        first, _ = command(*run, "tracker=none", "report=false")
        report, _ = command("report", study)
        mirror, _ = command("sync", study)
        stamps = {path: path.stat().st_mtime_ns for part in ("report", "wandb") for path in (study / part).rglob("*")}
        again, _ = command(*run)
        after = {path: path.stat().st_mtime_ns for part in ("report", "wandb") for path in (study / part).rglob("*")}
    print(f"fewlabel, two workers: {first:.0f} s")
    print(f"The report:            {report:.0f} s")
    print(f"W&B, offline:          {mirror:.0f} s, {mirror / first:.2f} of the run")
    print(f"Rerun, with both on:   {again:.1f} s, {again / first:.3f} of the run")
    print(f"Files of the report and W&B that the rerun wrote: {len(after.items() - stamps.items())}", flush=True)
    with threadpool_limits(1):
        bare = bare_loop(settings)
    print(f"Bare serial loop:      {bare:.0f} s, of which fewlabel takes {first / bare:.2f}")


if __name__ == "__main__":
    main()
