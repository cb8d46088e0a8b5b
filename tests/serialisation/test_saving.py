"""What a saved model holds, what it needs to load, and what it may name."""

import json
import os
import shutil
import sys
import threading
import warnings
from dataclasses import replace
from functools import partial
from hashlib import sha256
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import skops.io
from helpers import METHODS, answers, bare_model, blobs, cases, cli, configured, read, succeed, witness_bags
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import fewlabel
from fewlabel.core.conf import builtin_options
from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags, Table
from fewlabel.methods.rows import RowLearning
from fewlabel.serialisation.digests import with_digests
from fewlabel.serialisation.packing import pack
from fewlabel.serialisation.savable import check_savable
from fewlabel.serialisation.trust import Trust
from fewlabel.serialisation.unpacking import unpack
from fewlabel.study.splits import Protocol
from fewlabel.tabular import auto
from fewlabel.tabular.auto import AutoRows
from fewlabel.tabular.kernels import PlainView
from fewlabel.tabular.pseudo_label import PseudoLabelClassifier
from fewlabel.tabular.svm import SoftmaxSVC

DISTINCT = [name for name in METHODS if not name.endswith(("_t0.2", "_t0.4", "_t0.6"))]
ON_TABLES = [
    *(f"method={name}" for name in DISTINCT),
    *(f"method=poisson classifier={name}" for name in builtin_options("classifier")),
    "method=supervised classifier.C=[0.1,10]",
]
ON_BAGS = ["method=auto", "method=ssmilvae", "method=consistency_mil prelabel=poisson", "method=poisson embedding=vae"]
ROWS = blobs(n_classes=3)
X = ROWS.examples.frame.to_numpy()
OWN_CODE = """
from pathlib import Path

from sklearn.base import BaseEstimator
from sklearn.naive_bayes import GaussianNB

Path("imported").touch()


def halve(X, by=2):
    return X / by


class Keeping(BaseEstimator):
    def __init__(self, make=None):
        self.make = make

    def fit(self, X, y):
        self.bayes_, self.kept_ = GaussianNB().fit(X, y), self.make and self.make()
        return self

    def predict_proba(self, X):
        return self.bayes_.predict_proba(X)


class Forgetful(Keeping):
    def __getstate__(self):
        return {"make": None}


def a_lambda():
    return lambda: 0
"""


@pytest.fixture
def own_code(monkeypatch):
    Path("own_code.py").write_text(OWN_CODE)
    monkeypatch.syspath_prepend(Path.cwd())
    yield import_module("own_code")
    sys.modules.pop("own_code", None)


def supervised(classifier):
    return RowLearning(PseudoLabelClassifier(None, classifier))


def fitted(method, dataset=ROWS):
    return bare_model(dataset, method, "used", Protocol(labels=30))


def rewrite(folder, change=lambda about, learner: None):
    """Edit a model as its maker could, with digests that match."""
    about = json.loads((folder / "model.json").read_text())
    change(about, about["method"]["fitted"]["learner_"])
    files = {name: (folder / name).read_bytes() for name in about["file_digests"]}
    (folder / "model.json").write_bytes(with_digests(about, files))


@pytest.mark.parametrize(("kind", "setting"), [*(("table", s) for s in ON_TABLES), *(("bags", s) for s in ON_BAGS)])
def test_a_built_in_model_is_a_description_and_arrays_that_predict_the_same(kind, setting):
    dataset = read(cases(), "diagnosis") if kind == "table" else witness_bags(16)
    data = "cases.csv" if kind == "table" else list(dataset.examples)
    model = bare_model(dataset, *configured(kind, *setting.split(), "trainer.max_epochs=1"), Protocol(labels=10))
    loaded = fewlabel.load_model(model.save("m"))
    found = loaded.predict_proba(data)
    assert_allclose(found, model.predict_proba(data), rtol=0, atol=1e-10)
    assert {path.name for path in Path("m").glob("[!.]*")} == {"model.json", "weights.safetensors"}
    text = Path("m/model.json").read_text()
    assert not [word for word in ('"fewlabel.', '"object"', '"context"', "NaN", "Infinity") if word in text]
    assert (len(model.labels), loaded.labels, loaded.notes) == (len(dataset.y), None, [])
    assert_array_equal(fewlabel.load_model(loaded.save("again")).predict_proba(data), found)


def test_retuned_constants_and_defaults_change_no_saved_model(monkeypatch):
    moons, y = make_moons(300, noise=0.06, random_state=1)
    table = Table.from_array(np.column_stack([moons, moons.sum(axis=1)]))
    monkeypatch.setattr(auto, "ProcessBlend", partial(auto.ProcessBlend, least_share=0, left_out_temperature=100))
    model = fitted(RowLearning(AutoRows()), replace(blobs(300), examples=table, y=y))
    views = model.method.learner_.members_[0].views_
    assert len(views) == 7
    expected, folder = model.predict_proba(table.frame), model.save("m")

    def retuned(value):
        if type(value) is tuple:
            return tuple(map(retuned, value))
        return 2 * value if type(value) in (int, float, np.ndarray) else value

    for name, module in list(sys.modules.items()):
        for key, value in list(vars(module).items()) if name.startswith(("fewlabel.tabular", "fewlabel.meth")) else ():
            if key.isupper():
                monkeypatch.setattr(module, key, retuned(value))
            elif getattr(value, "__module__", None) == name:
                function = value.__init__ if isinstance(value, type) else value
                if getattr(function, "__defaults__", None):
                    monkeypatch.setattr(function, "__defaults__", retuned(function.__defaults__))
    assert PlainView().sharpness != views["features"].sharpness
    assert_allclose(fewlabel.load_model(folder).predict_proba(table.frame), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("setting", ["method=supervised", "method=ad_mil"])
def test_a_pretrained_encoder_is_named_and_its_weights_are_checked(setting):
    images = list(np.random.default_rng(0).integers(0, 256, (6, 2, 3, 8, 8), dtype=np.uint8))
    dataset = replace(witness_bags(6), examples=Bags.from_list(images), instance_labels=None)
    method = configured("bags", setting, "embedding=pretrained", "embedding.size=32", "trainer.max_epochs=1")
    model = bare_model(dataset, *method, Protocol())
    path, loaded = model.save("m") / "model.json", fewlabel.load_model("m")
    assert "pretrained encoder timm/resnet18" in model.notes[0]
    assert json.loads(path.read_text())["notes"] == loaded.notes == model.notes
    assert_allclose(loaded.predict_proba(images), model.predict_proba(images))
    path.write_text(path.read_text().replace(model.method.embedding.weights_digest(), "another"))
    rewrite(path.parent)
    with pytest.raises(InputError, match="earlier weights"):
        fewlabel.load_model("m").predict(images)


def test_a_model_that_fails_to_load_names_the_scikit_learn_that_saved_it():
    folder = fitted(supervised(GaussianNB())).save("m")
    rewrite(folder, lambda about, _: about.update(versions={"scikit-learn": "0.1"}, method={"unknown": 1}))
    with pytest.raises(InputError, match=r"scikit-learn 0\.1,"):
        fewlabel.load_model(folder)


@pytest.mark.parametrize("change", [{"settings": {"since_removed": 1}}, {"name": "SinceRemoved"}], ids=str)
def test_what_scikit_learn_has_since_removed_does_not_stop_a_model(change):
    model = fitted(supervised(LogisticRegression()))
    rewrite(model.save("m"), lambda _, learner: learner["settings"]["classifier"].update(change))
    assert_allclose(fewlabel.load_model("m").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("change", [{"version": 1000}, {"part": "invented_later"}], ids=str)
def test_a_newer_part_is_refused(change):
    rewrite(fitted(supervised(SoftmaxSVC())).save("m"), lambda _, learner: learner.update(change))
    with pytest.raises(InputError, match="newer fewlabel"):
        fewlabel.load_model("m")


def test_an_edited_forest_is_an_error():
    folder = fitted(supervised(RandomForestClassifier(3))).save("m")
    arrays = safetensors.numpy.load_file(folder / "weights.safetensors")
    damaged = {key: array + 10**6 if key.endswith("roots") else array for key, array in arrays.items()}
    safetensors.numpy.save_file(damaged, folder / "weights.safetensors")
    rewrite(folder)
    with pytest.raises(IndexError):
        fewlabel.load_model(folder).predict(X)


def as_format_2(folder):
    about = json.loads((folder / "model.json").read_text())
    del about["digest"], about["file_digests"]
    (folder / "model.json").write_text(json.dumps(about | {"format": 2}, indent=1))
    written = {path.name: [sha256(path.read_bytes()).hexdigest()] for path in folder.glob("[!.]*")}
    (folder / ".fewlabel.json").write_text(json.dumps({"written": written}))


def test_a_changed_model_of_format_2_opens_with_a_warning():
    folder = fitted(supervised(SoftmaxSVC())).save("m")
    as_format_2(folder)
    with warnings.catch_warnings(action="error"):
        fewlabel.load_model(folder)
    content = (folder / "weights.safetensors").read_bytes()
    (folder / "weights.safetensors").write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.warns(UserWarning, match="weights.safetensors has changed since it was saved"):
        fewlabel.load_model(folder)


def test_a_damaged_file_is_refused_by_name():
    method = supervised(GradientBoostingClassifier(n_estimators=2))
    model = fitted(method)
    folder, other = model.save("m"), fitted(method, blobs(n_classes=3, gap=1.0)).save("other")
    (folder / ".fewlabel.json").unlink()  # as `cp m/* copy/` leaves it behind
    about, weights, estimator = (folder / name for name in ("model.json", "weights.safetensors", "estimator.skops"))
    whole = {path: path.read_bytes() for path in (about, weights, estimator)}
    damages = [
        (weights, whole[weights][:-1] + bytes([whole[weights][-1] ^ 1])),
        (weights, whole[weights][:-64] + bytes(64)),
        (weights, whole[weights][:-64]),
        (weights, (other / weights.name).read_bytes()),
        (estimator, (other / estimator.name).read_bytes()),
        (estimator, bytes(64) + whole[estimator][64:]),
        (about, whole[about].replace(b'"version": 1', b'"version": 0', 1)),
        (about, whole[about].replace(b'"format": 3', b'"format": 2')),
    ]
    for path, content in damages:
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{path.name} is damaged"):
            fewlabel.load_model(folder)
        path.write_bytes(whole[path])
    about.write_bytes(whole[about].replace(b"\n", b"\r\n"))
    assert_array_equal(fewlabel.load_model(shutil.move(folder, "moved")).predict_proba(X), model.predict_proba(X))


def test_saving_replaces_a_model_only_when_told_to():
    first, second = fitted(supervised(GradientBoostingClassifier(n_estimators=2))), fitted(supervised(SoftmaxSVC()))
    assert first.save("out/model") == Path("out/model")
    assert Path("out/model/estimator.skops").exists()
    for folder in ("out/model", "out"):
        with pytest.raises(InputError, match="overwrite=True"):
            second.save(folder)
    assert_allclose(fewlabel.load_model(second.save("out", overwrite=True)).predict_proba(X), second.predict_proba(X))
    assert not Path("out/model/estimator.skops").exists()


@pytest.mark.parametrize(
    "classifier",
    [
        GaussianNB(),
        KNeighborsClassifier(),
        HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2),
        make_pipeline(FunctionTransformer(np.tanh), RandomForestClassifier(3)),
        VotingClassifier([("svm", SoftmaxSVC()), ("bayes", GaussianNB())], voting="soft"),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_other_scikit_learn_classifiers_need_no_trust(classifier):
    check_savable(supervised(classifier), ROWS)
    model = fitted(supervised(classifier))
    assert_allclose(fewlabel.load_model(model.save("m")).predict_proba(X), model.predict_proba(X))
    assert '"fewlabel.' not in Path("m/model.json").read_text()


def test_xgboost_is_saved_and_then_trusted():
    from xgboost import XGBClassifier

    method = supervised(XGBClassifier(n_estimators=5))
    check_savable(method, ROWS)
    model = fitted(method)
    ROWS.examples.frame.to_csv("new.csv", index=False)
    (answer,) = answers(cli("predict", model.save("m"), "new.csv").err)
    assert answer == ["--trust=xgboost"]
    succeed("predict", "m", "new.csv", *answer)
    with pytest.raises(InputError, match=r"add: trusted=\['xgboost'\]$"):
        fewlabel.load_model("m")
    assert_array_equal(fewlabel.load_model("m", trusted=["xgboost"]).predict_proba(X), model.predict_proba(X))


def test_values_come_back_as_they_were(own_code):
    values = {
        "plain": [None, True, 1, 0.1, "é", (1, [2]), {1: "a", (2, 3): "b"}, {"array": "dict"}, -np.inf, b"\0", {4}],
        "arrays": [np.float32(0.1), np.array(3), np.eye(3)[::2].T, np.array([["a", "bc"]]), np.empty((0, 2))],
        "objects": np.array([[1, "a"], [None, 2.5]], dtype=object),
        "code": [own_code.halve, own_code.Keeping, PlainView],
        "factories": [partial(own_code.halve, by=4), partial(PlainView, sharpness=(1.0,))],
    }
    found = unpack(pack(own_code.Keeping(values)), Trust(["own_code"]))["method"].make
    assert repr(found) == repr(values)


@pytest.mark.parametrize(
    "named",
    [
        {"object": {"module": "own_code", "name": "Keeping"}, "state": None},
        {"module": "own_code", "name": "Keeping", "settings": {}},
        {"factory": {"module": "own_code", "name": "halve"}, "settings": {}},
        {"code": {"module": "fewlabel.core.files", "name": "Path"}},
        {"code": {"module": "sklearn.datasets", "name": "fetch_openml"}},
        {"code": {"module": "helpers", "name": "os.getcwd"}},
    ],
    ids=str,
)
def test_an_edited_description_imports_and_names_nothing_untrusted(named, own_code):
    del sys.modules["own_code"]
    Path("imported").unlink()
    rewrite(fitted(supervised(SoftmaxSVC())).save("m"), lambda _, learner: learner["fitted"].update(extra_=named))
    with pytest.raises(InputError, match="not fewlabel's"):
        fewlabel.load_model("m", trusted=["helpers", "own"])
    assert not Path("imported").exists()


def test_an_edited_skops_file_is_refused():
    folder = fitted(supervised(GradientBoostingClassifier(n_estimators=2))).save("m")
    skops.io.dump([os.getcwd], folder / "estimator.skops")
    rewrite(folder)
    with pytest.raises(InputError, match="not fewlabel's"):
        fewlabel.load_model(folder)


def test_what_cannot_be_saved_is_named_before_training(own_code):
    class Local(GaussianNB): ...

    unsavable = {
        r"classifier\.steps\.func: .*<lambda>": make_pipeline(FunctionTransformer(lambda X: X), GaussianNB()),
        r"classifier: .*Local": Local(),
        r"classifier_\.kept_: .*<lambda>": own_code.Keeping(own_code.a_lambda),
        r"classifier_\.kept_: .*lock": own_code.Keeping(threading.Lock),
        "saved and loaded .*bayes_": own_code.Forgetful(),
    }
    for message, classifier in unsavable.items():
        with pytest.raises(InputError, match=message):
            check_savable(supervised(classifier), ROWS)


def test_built_in_parts_get_no_trial_fit(monkeypatch):
    fits = []
    monkeypatch.setattr(RowLearning, "fit", lambda self, *_: fits.append(type(self.learner.classifier)))
    for classifier in (SoftmaxSVC(), LogisticRegression(), GaussianNB()):
        check_savable(supervised(classifier), ROWS)
    assert set(fits) == {GaussianNB}
