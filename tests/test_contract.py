"""What every method config must keep to."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import METHODS, blobs, configured, witness_bags
from numpy.testing import assert_allclose, assert_array_equal

from fewlabel.data.examples import Bags, Table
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
        return run_fold(method, unlabelled, replace(split, dataset=data), 3, 0, 1).probabilities

    first = predict(dataset)
    assert_allclose(first.sum(axis=1), 1)
    assert np.ptp(first, axis=0).max() > 0

    unseen = split.test if unlabelled == "revealed" else np.r_[split.test, split.train[split.y_train == -1]]
    y = dataset.y.copy()
    y[unseen] = (y[unseen] + 1) % len(dataset.classes)
    assert_array_equal(predict(replace(dataset, y=y)), first)  # which needs the same seed to give the same numbers

    assert_allclose(predict(with_noise(dataset, split.test[1:]))[0], first[0], atol=1e-6)


@pytest.mark.parametrize("setting", ["method=committee", "method=auto", "method=ssmilvae", "embedding=vae"])
def test_a_twin_sees_no_unlabelled_example_even_in_its_scaler(setting):
    method, _ = configured("bags", setting, "trainer.max_epochs=2")
    split = make_split(DATA["bags"], Protocol(folds=4, labels=12), 0, 0)
    changed = replace(split, dataset=with_noise(split.dataset, split.train[split.y_train == -1]))
    first, second = (run_fold(method, "ignored", one, 3, 0, 1) for one in (split, changed))
    assert_array_equal(first.probabilities, second.probabilities)
    assert first.n_unlabelled == 0
