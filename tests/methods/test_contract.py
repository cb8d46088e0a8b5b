"""What every method config must keep to."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import METHODS, blobs, candidate, configured, witness_bags
from numpy.testing import assert_allclose, assert_array_equal

from fewlabel.data.examples import Bags, Table
from fewlabel.methods.rows import RowLearning
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, make_split

SETTINGS = [
    *(f"method={name}" for name in METHODS),
    *(f"method=wasserstein classifier={name}" for name in ("svm", "logistic", "mlp")),
    "method=poisson classifier=random_forest classifier.n_estimators=5",
    "method=poisson embedding=vae",
    "method=ssmilvae prelabel=wasserstein_t0.8",
]
DATA = {"table": blobs(48, 3), "bags": witness_bags(48)}


def with_noise(dataset, rows):
    """Replace these examples with others far away."""
    if dataset.kind == "table":
        X = dataset.examples.frame.to_numpy().copy()
        X[rows] = 30 * X[rows] + 100
        return replace(dataset, examples=Table.from_array(X))
    bags = [30 * bag + 100 if position in rows else bag for position, bag in enumerate(dataset.examples)]
    return replace(dataset, examples=Bags.from_list(bags))


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("setting", SETTINGS)
def test_contract(setting, kind):
    method, unlabelled = configured(kind, *setting.split(), "trainer.max_epochs=2")
    dataset = DATA[kind]
    split = make_split(dataset, Protocol(folds=4, labels=12), 0, 0)

    def predict(data):
        return run_fold(method, unlabelled, replace(split, dataset=data), 3, 0, 1).predictions

    first = predict(dataset)
    assert_allclose(first.sum(axis=1), 1)
    assert np.ptp(first, axis=0).max() > 0

    unseen = split.test if unlabelled == "revealed" else np.r_[split.test, split.train[split.y_train == -1]]
    y = dataset.y.copy()
    y[unseen] = (y[unseen] + 1) % len(dataset.classes)
    assert_array_equal(predict(replace(dataset, y=y)), first)  # which needs the same seed to give the same numbers

    assert_allclose(predict(with_noise(dataset, split.test[1:]))[0], first[0], atol=1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        *(
            f"method={name}"
            for name in ("committee", "auto", "ssmilvae", "consistency_mil", "contrastive_mil", "poisson")
        ),
        "method=poisson embedding=vae",
        "method=ad_mil prelabel=poisson",
        "method=ssmilvae prelabel=poisson",
    ],
)
def test_a_twin_sees_no_unlabelled_example_even_in_its_scaler(settings):
    method = candidate("bags", *settings.split(), "trainer.max_epochs=2")
    split = make_split(DATA["bags"], Protocol(folds=4, labels=12), 0, 0)
    changed = replace(split, dataset=with_noise(split.dataset, split.train[split.y_train == -1]))

    def predictions(one):
        return [run_fold(one.method, one.unlabelled, data, 3, 0, 1).predictions for data in (split, changed)]

    assert_array_equal(*predictions(method.twin))
    assert not np.array_equal(*predictions(method))


@pytest.mark.parametrize("grouped", [False, True])
def test_a_method_and_its_twin_hold_out_the_same_rows_to_choose_a_setting(grouped, monkeypatch):
    held, infer = [], RowLearning.infer
    monkeypatch.setattr(RowLearning, "infer", lambda self, rows: (held.append(rows.digest()), infer(self, rows))[1])
    dataset = replace(blobs(200), groups=(np.arange(200) // 4).astype(str) if grouped else None)
    split = make_split(dataset, Protocol(folds=4, labels=60), 0, 0)
    method = candidate("table", "method=poisson", "classifier.C=[0.1,10]")
    for one in (method, method.twin):
        assert run_fold(one.method, one.unlabelled, split, 3, 1, 0).notes[0].startswith("Validation chose")
    validation, test = held[0], dataset.examples.take(split.test).digest()
    assert held == [validation, validation, test] * 2
