"""Running the command as a user would, and small data to run it on."""

import contextlib
import io
import multiprocessing
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from fewlabel.cli.main import main
from fewlabel.config.candidates import candidate_of
from fewlabel.config.compose import Composer
from fewlabel.config.data import load_source
from fewlabel.config.validate import validated
from fewlabel.core.conf import builtin_options
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Table
from fewlabel.fitting.final_model import fit_model
from fewlabel.readers.user_table import read_table
from fewlabel.study.plan import Candidate

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "fewlabel"]
BRIEF = ["protocol.folds=2", "protocol.repeats=1", "workers=1", "tracker=none", "report=false", "out=study"]
FIRST_IMPORT_PATH = sys.path.copy()
METHODS = builtin_options("method")
# The fixture `blank_pictures`, as the first lines of a script.
BLANK_PICTURES = """
from matplotlib.figure import Figure
Figure.savefig = lambda _, *where, save=Figure.savefig, **how: save(Figure(figsize=(0.1, 0.1)), *where, **how)
"""


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def cli(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main([str(word) for word in words])
    return Finished(status, out.getvalue(), err.getvalue())


def succeed(*words):
    status, out, err = cli(*words)
    assert status == 0, err
    return out


def run(*words):
    """Run a brief study into ./study. Later settings win."""
    return succeed("run", "-m", *BRIEF, *words)


def process(*words, **options):
    return subprocess.run([*COMMAND, *map(str, words)], capture_output=True, text=True, timeout=600, **options)


def forked(*words):
    """Run the command in a process that knows no user's module. Unlike `process`, it has fewlabel imported already."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", *(f"fewlabel.cli.{name}" for name in ("run", "fit", "predict"))])
    with pytest.MonkeyPatch.context() as patch, ProcessPoolExecutor(1, context) as pool:
        patch.setattr(sys, "path", FIRST_IMPORT_PATH.copy())  # without the folders of earlier tests
        return pool.submit(cli, *words).result(600)


def results(folder="study"):
    return pd.read_csv(Path(folder) / "results.csv")


def scores(folder="study"):
    return results(folder).drop(columns="seconds")


def program(name):
    """Return a program's path. A test that needs it skips without it, except in CI."""
    return shutil.which(name) or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def candidate(kind, *overrides):
    """Return the method that these settings make, with its twin."""
    (job,) = validated(Composer(overrides).jobs())
    return candidate_of(job, blobs() if kind == "table" else image_bags(), with_twin=True)


def image_bags():
    """Data for which a method of bags keeps all of its parts."""
    return replace(blobs(4), examples=Bags.from_list(np.zeros((4, 2, 1, 8, 8), np.uint8)))


def configured(kind, *overrides):
    """Return the method that these settings make, and how it treats unlabelled examples."""
    found = candidate(kind, *overrides)
    return found.method, found.unlabelled


def bare_model(dataset, method, unlabelled, protocol):
    """Return a model that is the fitted method alone, with no estimate or calibration."""
    return fit_model(dataset, Candidate("mine", method, unlabelled), protocol)


def blobs(n=60, n_classes=2, seed=0, gap=2.5):
    y = np.arange(n) % n_classes
    X = np.random.default_rng(seed).normal(size=(n, 4)) + gap * np.eye(4)[y]
    return Dataset("blobs", Table.from_array(X), y, tuple("abcd"[:n_classes]), np.arange(n).astype(str))


def witness_bags(n=40, n_classes=2, seed=0, width=5):
    """Bags of noise. In a bag of class c > 0 the first instance is far out along feature c."""
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    bags = [rng.normal(size=(rng.integers(2, 7), width)) for _ in y]
    for bag, label in zip(bags, y, strict=True):
        bag[0, label] += 6 * (label > 0)
    truth = [(np.arange(len(bag)) == 0) & (label > 0) for bag, label in zip(bags, y, strict=True)]
    ids, classes = np.arange(n).astype(str), tuple("abcd"[:n_classes])
    return Dataset("witness", Bags.from_list(bags), y, classes, ids, instance_labels=truth)


def cases(n=80, labelled=40, seed=0):
    """A lab's table: ids with leading zeros, numbers, text, gaps, and blank labels."""
    rng = np.random.default_rng(seed)
    sick = np.arange(n) % 3 == 0
    return pd.DataFrame(
        {
            "id": [f"{number:03}" for number in rng.permutation(n)],
            "age": (50 + 8 * sick + 6 * rng.normal(size=n)).round(1),
            "marker": np.where(np.arange(n) % 11 == 5, np.nan, (1.5 * sick + rng.normal(size=n)).round(2)),
            "site": rng.choice(["Zürich", "Köln", "Lyon"], n),
            "diagnosis": np.where(np.arange(n) < labelled, np.where(sick, "Malignant", "benign"), ""),
        }
    )


def own_table(path="cases.csv"):
    return ["dataset=table", f"dataset.path={path}", "dataset.label=diagnosis"]


def write_slides(folder=Path("slides"), n=24):
    """Write .h5 files as CLAM does, and labels.csv with two slides a patient. The last four have no row."""
    import h5py

    dataset = witness_bags(n)
    folder.mkdir()
    names = [f"P{number // 4}{number % 2}-{number}.A1" for number in range(n)]
    for name, bag in zip(names, dataset.examples, strict=True):
        with h5py.File(folder / f"{name}.h5", "w") as file:
            file["features"], file["coords"] = bag, 256 * np.column_stack(np.divmod(np.arange(len(bag)), 3))
    table = {"case_id": [name[:3] for name in names], "slide_id": [f"{name}.svs" for name in names]}
    pd.DataFrame(table | {"label": np.array(["normal", "tumour"])[dataset.y]})[:-4].to_csv("labels.csv", index=False)
    return dict(zip(names, dataset.examples, strict=True))


OWN_SLIDES = ["dataset=bags", "dataset.path=slides", "dataset.labels=labels.csv"]


def write_files_of(page):
    """Write the files that a page of the docs shows, and return its commands."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    for name, content in re.findall(r"`(mine/\S+)`\n```\w+\n(.*?)```", text, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    return [shlex.split(line) for line in re.findall("^fewlabel (.*)$", text, re.MULTILINE)]


def answers(message):
    """Return the settings that a question offers for each answer, as a shell would split them."""
    return [shlex.split(line.rpartition(", add: ")[2]) for line in message.splitlines() if ", add: " in line]


def read(table, label="label", name="cases.csv", **settings):
    """Save a DataFrame or a text, and read it as the command would."""
    Path(name).write_text(table if isinstance(table, str) else table.to_csv(index=False), encoding="utf-8")
    return read_table(name, label, **settings)


def noise(n=120, width=4, seed=0):
    """Measurements, and labels that have nothing to do with them."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n, width)).round(3)).add_prefix("x").assign(label=rng.choice(["a", "b"], n))


def asked(table, *settings, name="cases.csv"):
    """Return the question that `inspect` stops at, and the dataset that each answer gives when it is pasted."""
    Path(name).write_text(table if isinstance(table, str) else table.to_csv(index=False), encoding="utf-8")
    words = ["dataset=table", f"dataset.path={name}", *settings]
    status, _, message = cli("inspect", *words)
    assert status == 2
    jobs = [Composer([*words, *answer]).jobs()[0] for answer in answers(message)]
    return message, [load_source(job.settings["dataset"]) for job in jobs]
