"""The Python API, which must do what the command does."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import (
    BLANK_PICTURES,
    OWN_SLIDES,
    ROOT,
    blobs,
    cases,
    own_table,
    results,
    run,
    succeed,
    witness_bags,
    write_slides,
)
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier

import fewlabel
from fewlabel.core.messages import Settings
from fewlabel.methods.base import Prediction
from fewlabel.tabular.propagation import PoissonLabeler

BRIEFLY = {"folds": 2, "repeats": 1, "workers": 1, "report": False, "out": "study"}


def study_of(data, methods, **arguments):
    return fewlabel.run(data, methods, **BRIEFLY | arguments)


def test_the_page_runs_as_a_script_on_two_workers():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    checks = "assert len(study.summary) == 88 and len(predictions) == 569, study.summary"
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    Path("page.py").write_text("\n".join([BLANK_PICTURES, *blocks, checks]), "utf-8")
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    assert results("runs/biopsies").groupby("method").balanced_accuracy.mean().min() > 0.8


def test_python_and_the_command_give_the_same_records():
    cases().to_csv("cases.csv", index=False)
    write_slides()
    run(*own_table(), "dataset.drop=[site]", "method=auto,poisson", "classifier=logistic", "protocol.labels=12")
    run(*OWN_SLIDES, "method=ssmilvae", "method.alpha=30", "trainer.max_epochs=2")
    run("dataset=wine", "method=supervised")
    frame = pd.read_csv("cases.csv", dtype={"id": str})
    table = fewlabel.read_table(frame, "diagnosis", name="cases", drop=["site"])
    study_of(table, ["auto", "poisson"], classifier="logistic", labels=12, out="python")
    slides, tuned = fewlabel.read_bags("slides", "labels.csv"), {"method.alpha": 30}
    study_of(slides, "ssmilvae", trainer={"max_epochs": 2}, settings=tuned, out="python")
    study = study_of("wine", "supervised", out="python")
    pd.testing.assert_frame_equal(
        *(results(out).drop(columns="seconds") for out in ("python", "study")), check_exact=True
    )
    assert list(study.results.cell_id) == list(fewlabel.load_study("study").results.cell_id)


def test_a_fitted_model_is_the_commands():
    cases().to_csv("cases.csv", index=False)
    succeed("fit", *own_table(), "protocol.folds=2", "out=command")
    data = fewlabel.read_table("cases.csv", "diagnosis")
    model = fewlabel.fit(data, settings={"protocol.folds": 2}, out="python")
    assert Path("python/labels.csv").read_text() == Path("command/labels.csv").read_text()
    assert_allclose(model.predict_proba("cases.csv"), fewlabel.load_model("command").predict_proba("cases.csv"))
    with pytest.raises(fewlabel.InputError, match="add: overwrite=True"):
        fewlabel.fit(data, out="python")


def test_an_estimator_scores_as_its_config_does():
    by_name = study_of(blobs(gap=1), "poisson", classifier="logistic", labels=10, out="named").results
    made = study_of(blobs(gap=1), PoissonLabeler(), classifier=LogisticRegression(max_iter=1000), labels=10).results
    assert list(made.method) == ["PoissonLabeler"] * 2 + ["supervised"] * 2
    assert list(made.auc) == list(by_name.auc)


class OwnClassifier(LogisticRegression):
    pass


class OwnSemiSupervised(BaseEstimator):
    def fit(self, X, y):
        self.inner_ = LogisticRegression().fit(X[y != -1], y[y != -1])
        return self

    def predict_proba(self, X):
        return self.inner_.predict_proba(X)


def test_only_an_estimator_that_reads_unlabelled_rows_is_given_them():
    methods = [LogisticRegression(), OwnClassifier(), OwnSemiSupervised(), SelfTrainingClassifier(LogisticRegression())]
    study = study_of(blobs(), methods, labels=10)
    assert study.results.groupby("method").n_unlabelled.max().to_dict() == {
        "LogisticRegression": 0,
        "OwnClassifier": 0,
        "OwnSemiSupervised": 20,
        "OwnSemiSupervised_twin": 0,
        "SelfTrainingClassifier": 20,
        "SelfTrainingClassifier_twin": 0,
    }


def test_estimators_of_one_class_are_told_apart():
    study = study_of(blobs(), [LogisticRegression(), LogisticRegression(C=0.01)])
    assert set(study.results.variant) == {"protocol.folds=2", "protocol.folds=2 method.C=0.01"}
    alike = [make_pipeline(FunctionTransformer(f), LogisticRegression()) for f in (lambda X: X, lambda X: X**2)]
    with pytest.raises(fewlabel.InputError, match="both named Pipeline"):
        study_of(blobs(), alike)
    assert {"a", "b"} <= set(study_of(blobs(), dict(zip("ab", alike, strict=True))).results.method)


class EpochCounter(BaseEstimator):
    def __init__(self, trainer=None):
        self.trainer = trainer

    def fit(self, bags, y):
        self.history_ = {"epochs": [self.trainer["max_epochs"]]}
        return self

    def infer(self, bags):
        return Prediction(np.full((len(bags), 2), 0.5))


def test_the_trainers_settings_reach_an_estimator():
    study = study_of(witness_bags(), EpochCounter({"max_epochs": 50}), trainer={"max_epochs": 3})
    assert {record.history["epochs"][0] for cell in study.cells for record in cell.records} == {3}


@pytest.mark.parametrize(
    ("own", "words", "epochs"),
    [
        ("", [], 100),
        ("", ["trainer.max_epochs=5"], 5),
        ("trainer: ${trainer}", ["trainer.max_epochs=5"], 5),
        ("trainer: {max_epochs: 50}", [], 50),
        ("trainer: {max_epochs: 50}", ["trainer.max_epochs=100"], 100),
        ("", ["trainer.max_epochs=5", "per_method.counter.trainer.max_epochs=7"], 7),
    ],
)
def test_the_trainers_settings_reach_a_users_config(own, words, epochs):
    Path("mine/method").mkdir(parents=True)
    Path("mine/method/counter.yaml").write_text(f"_target_: {__name__}.EpochCounter\nrole: bags\n{own}")
    run("--config-dir", "mine", "dataset=digit_bags", "method=counter", *words)
    cells = fewlabel.load_study("study").cells
    assert {record.history["epochs"][0] for cell in cells for record in cell.records} == {epochs}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: study_of(blobs(), "auto", folds=1), "^folds must be a whole number"),
        (lambda: study_of(blobs(), "auto", labels=500), "Set labels to 30 or less. To keep all, add: labels=None"),
        (lambda: study_of(blobs(), "auto", labels=[0, 1, 0]), "labels is a budget"),
        (lambda: study_of(cases(), "auto"), "go to read_table"),
        (lambda: study_of(blobs(), LogisticRegression(), settings={"method.C": 2}), "give C to the method itself"),
        (lambda: study_of(blobs(), {"supervised": LogisticRegression()}), "is the name of a config"),
        (lambda: study_of(blobs(), GridSearchCV(LabelSpreading(), {})), "cannot hold LabelSpreading"),
        (lambda: study_of(blobs(), FunctionTransformer()), "is no method"),
        (lambda: study_of(blobs(), "atuo"), "Did you mean auto"),
        (lambda: study_of(blobs(), LogisticRegression), r"as in LogisticRegression\(\)"),
        (lambda: study_of(np.ones((9, 2)), "auto"), r"read_table\(X, label=y\)"),
        (lambda: fewlabel.read_table(cases()), "Set label to a column"),
        (
            lambda: fewlabel.read_table(cases().assign(age=["ND", *cases().age[1:]]), "diagnosis"),
            r"add: missing=\['ND'\]",
        ),
        (lambda: fewlabel.load_study("nowhere"), "that `run` had as out="),
        (lambda: fewlabel.fit(blobs(), "supervised").predict(blobs().examples.frame * 1000), r"add: accept=\['x1'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_python_arguments(call, message):
    with pytest.raises(fewlabel.InputError, match=message) as raised:
        call()
    assert not re.search(r"dataset\.|protocol\.| --", str(raised.value))
    assert not Path("study").exists()


class Failing(BaseEstimator):
    def fit(self, X, y):
        raise ZeroDivisionError("no luck")


def test_a_failed_fold_is_raised_after_the_others_are_stored():
    with pytest.raises(fewlabel.TrainingError, match="2 of 2 folds: ZeroDivisionError: no luck"):
        study_of(blobs(), [Failing(), "poisson"], labels=10)
    assert set(fewlabel.load_study("study").results.method) == {"poisson", "supervised"}


class Diverging(BaseEstimator):
    def fit(self, X, y):
        raise fewlabel.TrainingError("Set ", Settings({"trainer.precision": 32}))


def test_a_failed_fold_names_settings_as_python_takes_them():
    with pytest.raises(fewlabel.TrainingError, match=r"2 of 2 folds: Set trainer=\{'precision': 32\}") as raised:
        study_of(blobs(), Diverging(), labels=10)
    assert "folds: Set trainer.precision=32" in raised.value.message


def test_the_call_that_adds_a_missing_twin_works_when_pasted():
    data = blobs()
    study_of(data, "poisson", labels=10, twins=False)
    call = succeed("report", "study").partition("Add it with: ")[2].splitlines()[0]
    assert "supervised" in set(eval(call, {"fewlabel": fewlabel, "data": data}).results.method)


def test_a_file_that_was_read_is_never_replaced():
    cases().to_csv("results.csv", index=False)
    with pytest.raises(fewlabel.InputError, match="destroy your input"):
        study_of(fewlabel.read_table("results.csv", "diagnosis"), "supervised", out=".")
