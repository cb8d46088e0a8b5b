"""Patients with a marker, and a model of them that is fitted once for all the tests."""

import contextlib
import shutil
from functools import cache

import numpy as np
import pandas as pd
from helpers import own_table, succeed

QUICK = ["method=supervised", "classifier=logistic", "workers=1"]


def cohort(n=300, seed=0, prefix="S", labelled=None):
    """Two rows a patient, of whom a quarter are sick. Only `marker` tells."""
    rng, patients = np.random.default_rng(seed), np.arange(n) // 2
    sick = patients % 4 == 0
    table = pd.DataFrame(
        {
            "id": [f"{prefix}{number:03}" for number in range(n)],
            "patient": [f"{prefix}-P{number:03}" for number in patients],
            "marker": (10 + 2 * sick + rng.normal(size=n)).round(3),
            "=noise <b>": rng.normal(50, 5, n).round(3),
            "diagnosis": np.where(sick, "malignant", "benign"),
        }
    )
    return table.assign(diagnosis=table.diagnosis[:labelled])


def copy_fitted(tmp_path_factory):
    """Put cases.csv, new.csv and the model of the first, in mine/, into this folder. Return what `fit` printed."""
    folder, printed = _fitted(tmp_path_factory.getbasetemp() / "cohort")
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return printed


@cache
def _fitted(folder):
    folder.mkdir(exist_ok=True)
    with contextlib.chdir(folder):
        cohort(labelled=80).to_csv("cases.csv", index=False)
        cohort(400, 1, "T").to_csv("new.csv", index=False)
        return folder, succeed("fit", *own_table(), *QUICK, "out=mine")
