"""A cell is recomputed when what it computes changes, and only then. Old and new are never shown together."""

import os
import shutil
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from helpers import BRIEF, ROOT, blobs, cases, forked, own_table, process, results, run, succeed, witness_bags
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fewlabel
from fewlabel.api.from_jobs import plan_study, run_options
from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.parts import catalogue
from fewlabel.parts.base import Part
from fewlabel.study import splits

pytestmark = pytest.mark.usefixtures("blank_pictures")


def key(data, method, **swept):
    jobs = jobs_from_arguments({"dataset": data, "method": method, **swept}, {"protocol.folds": 2, "tracker": "none"})
    return plan_study(jobs, run_options(jobs[0])).plans[-1].cell.cell_id


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.usefixtures("blank_pictures")
def test_cells_of_older_labels_leave_the_results_until_they_are_run_again():
    cases().to_csv("cases.csv", index=False)
    run(*own_table(), "method=poisson,committee")
    run("dataset=wine")
    cases(labelled=50).to_csv("cases.csv", index=False)
    assert "results of 4 earlier configurations are kept, but hidden" in run(
        *own_table(), "method=poisson", "report=true"
    )
    assert set(results().query("dataset == 'cases'").method) == {"poisson", "supervised"}
    assert "wine" in set(results().dataset)
    page = Path("study/report/index.html").read_text(encoding="utf-8")
    assert "committee" not in page.partition('id="verdicts"')[2]  # above, it may be an earlier round's answer
    cases().to_csv("cases.csv", index=False)
    assert "0 to compute" in run(*own_table(), "method=committee")
    assert "committee" in set(results().method)


def test_an_edited_default_leaves_one_cell_of_its_name_and_none_that_used_the_old():
    config = "_target_: sklearn.linear_model.LogisticRegression\nC: {}"
    own = ["--config-dir", "mine", "dataset=wine", "classifier=plain"]
    write("mine/classifier/plain.yaml", config.format(1.0))
    run(*own, "method=poisson")
    first = results().query("method == 'supervised'").auc.tolist()
    write("mine/classifier/plain.yaml", config.format(0.001))
    assert "2 to compute" in run(*own, "method=supervised")
    assert list(results().method) == ["supervised"] * 2
    assert results().auc.tolist() != first


def test_an_edited_function_inside_a_pipeline_is_recomputed():
    steps = "[[f, {_target_: sklearn.preprocessing.FunctionTransformer, func: {_target_: lab.shape, _partial_: true}}]"
    last = "[c, {_target_: sklearn.linear_model.LogisticRegression}]]"
    write("mine/classifier/piped.yaml", f"_target_: sklearn.pipeline.Pipeline\nsteps: {steps}, {last}")
    words = ["run", "--config-dir", "mine", *BRIEF, "dataset=wine", "classifier=piped"]
    for source, left in [("return X", 2), ('"""Nothing."""\n    return X  # as it is', 0), ("return X**2", 2)]:
        write("mine/lab.py", f"def shape(X):\n    {source}\n")
        done = forked(*words)
        assert f"{left} to compute" in done.out, done.err
        assert len(results()) == 2


NOTEBOOK = """
import numpy as np
from sklearn.base import BaseEstimator
WEIGHTS, CALLS = [1, 2], []

@np.vectorize
def scale(label):
    return label * 1

def shift(y):
    y = scale(y) + shift.offset
    return np.clip(y + 0, a_min=-1)

shift.offset = 0

class Mine(BaseEstimator):
    radius = 1

    def fit(self, X, y):
        CALLS.append(1)
        self.transduction_ = np.minimum(shift(y), WEIGHTS[0] * self.radius)
        return self
"""


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("def fit(self, X, y):", 'def fit(self, X, y):\n        """Label."""\n\n        # all rows', True),
        ("[1, 2], []", "[1, 2], [1, 1]", True),
        ("y + 0", "y + 1", False),
        ("[1, 2]", "[3, 2]", False),
        ("radius = 1", "radius = 2", False),
        ("label * 1", "label * 2", False),
        ("offset = 0", "offset = 1", False),
        ("minimum", "maximum", False),
        ("a_min=-1", "a_max=-1", False),
    ],
    ids=["words", "log", "helper", "variable", "class_attribute", "wrapped", "function_attribute", "call", "keyword"],
)
def test_a_notebooks_estimator_is_keyed_by_its_code(old, new, same):
    def defined(source):
        exec(source, cell := {"__name__": "__main__"})
        return cell["Mine"]()

    assert (key(blobs(), defined(NOTEBOOK)) == key(blobs(), defined(NOTEBOOK.replace(old, new)))) == same


def test_a_module_that_was_edited_and_not_reloaded_does_not_pass_for_the_new_code(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("edited_lab.py", NOTEBOOK)
    loaded = __import__("edited_lab").Mine()
    write("edited_lab.py", NOTEBOOK.replace("y + 0", "y + 10"))
    stale = key(blobs(), loaded)
    del sys.modules["edited_lab"]
    assert key(blobs(), __import__("edited_lab").Mine()) != stale


@pytest.fixture
def lab(tmp_path, monkeypatch, request):
    """A module of the user's, imported in this session."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write("session_lab.py", "N = 4\n\ndef first(X):\n    return X[:, :N]\n")
    yield import_module("session_lab")
    del sys.modules["session_lab"]


def piped(function):
    return make_pipeline(FunctionTransformer(function), LogisticRegression())


def test_a_module_imported_inside_a_function_is_in_the_key(lab):
    def lazily(X):
        from session_lab import first

        return first(X)

    before = key(blobs(), piped(lazily))
    lab.N = 1
    assert key(blobs(), piped(lazily)) != before


def test_workers_run_a_module_as_it_is_in_the_session(lab):
    def scores(workers, out):
        arguments = {"folds": 2, "repeats": 1, "report": False, "workers": workers, "out": out}
        return list(fewlabel.run(blobs(gap=1), piped(lab.first), **arguments).results.auc)

    as_on_disk, lab.N = scores(1, "a"), 1
    assert scores(2, "b") == scores(1, "c") != as_on_disk


def test_seeds_wiring_instance_labels_and_versions_are_in_the_key(monkeypatch):
    bags = witness_bags()
    keys = [key(bags, "poisson")]
    assert key(witness_bags(), "poisson") == keys[0]
    keys.append(key(replace(bags, instance_labels=[~truth for truth in bags.instance_labels]), "poisson"))
    entry = catalogue.CATALOGUE["pseudo_label_classifier"]
    monkeypatch.setitem(catalogue.CATALOGUE, "pseudo_label_classifier", entry._replace(version=entry.version + 1))
    keys.append(key(bags, "poisson"))
    seed = splits.derive_seed
    monkeypatch.setattr(splits, "derive_seed", lambda *names: seed(*names) + (names[0] == "method"))
    keys.append(key(bags, "poisson"))
    assert len(set(keys)) == 4


class FromWeights(Part):
    def weights_digest(self):
        return Path("weights").read_text()

    def fit(self, bags):
        return self


def test_pretrained_weights_are_in_the_key():
    keys = [write("weights", text) or key(witness_bags(), "poisson", embedding=FromWeights()) for text in "aab"]
    assert keys[0] == keys[1] != keys[2]


def test_moving_or_rewording_built_in_code_recomputes_nothing_and_strands_no_model():
    words = [*BRIEF, "dataset=wine", "method=poisson,auto"]
    succeed("run", "-m", *words)
    succeed("fit", "dataset=wine", "method=poisson", "out=mine")
    shutil.copytree(ROOT / "src/fewlabel", "new/fewlabel")
    shutil.copytree(ROOT / "conf", "new/fewlabel/conf")
    Path("new/fewlabel/tabular/propagation.py").rename("new/fewlabel/tabular/spreading.py")
    for path in [*Path("new").rglob("*.py"), *Path("new").rglob("*.yaml")]:
        before = path.read_text(encoding="utf-8")
        text = before.replace("tabular.propagation", "tabular.spreading").replace("PoissonLabeler", "Poisson")
        if (text := text.replace("are needed", "are a must")) != before:  # the others need not be compiled again
            path.write_text(text, encoding="utf-8")
    moved = os.environ | {"PYTHONPATH": str(Path("new").resolve())}
    assert "8 already done, 0 to compute" in process("run", "-m", *words, env=moved).stdout
    columns = fewlabel.load_model("mine").schema.columns
    pd.DataFrame([{name: column.low for name, column in columns.items()}]).to_csv("new.csv", index=False)
    assert process("predict", "mine", "new.csv", env=moved).returncode == 0
