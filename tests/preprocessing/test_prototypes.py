import numpy as np
import pytest
from helpers import bare_model, configured, witness_bags
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score

import fewlabel
from fewlabel.data.examples import Bags
from fewlabel.preprocessing.prototypes import PrototypeEmbedding
from fewlabel.study.splits import Protocol


def test_a_row_holds_the_greatest_cosines_and_the_mean():
    bags = witness_bags(30).examples
    embedding = PrototypeEmbedding(prototypes=7, whitening=0).fit(bags)
    every = np.vstack(list(bags)).astype(float)
    centres = embedding.prototypes_ @ embedding.axes_.T  # without whitening, the axes only rotate
    cosines = 1 - cdist((bags[3] - every.mean(axis=0)) / every.std(axis=0), centres, "cosine")
    assert_allclose(embedding.transform(bags)[3], np.r_[cosines.max(axis=0), bags[3].mean(axis=0)], atol=1e-5)


def test_prototypes_find_a_witness_that_the_mean_hides():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    instances = rng.normal(size=(300, 20, 30))
    instances[:, :2, :10] += 2.5 * y[:, None, None] * np.array([1, -1])[:, None]  # two witnesses that cancel
    bags, areas = Bags.from_list(list(instances)), {}
    for name in ("mean", "prototypes"):
        method = configured("bags", "method=supervised", "classifier=logistic", f"embedding={name}")[0]
        method.fit(bags.take(np.arange(200)), np.where(np.arange(200) < 40, y[:200], -1))
        areas[name] = roc_auc_score(y[200:], method.infer(bags.take(np.arange(200, 300))).probabilities[:, 1])
    assert areas["mean"] < 0.7 < 0.9 < areas["prototypes"]


@pytest.mark.parametrize("bag", [np.ones((1, 3)), np.zeros((2, 1, 4, 4), np.uint8)], ids=["constant", "images"])
def test_few_and_constant_instances_give_finite_rows(bag):
    assert np.isfinite(PrototypeEmbedding().fit_transform(Bags.from_list([bag] * 4))).all()


def test_a_saved_model_keeps_its_prototypes():
    data = witness_bags(30)
    model = bare_model(data, *configured("bags", "method=poisson", "embedding=prototypes"), Protocol(labels=10))
    bags = list(data.examples)
    assert_allclose(fewlabel.load_model(model.save("m")).predict_proba(bags), model.predict_proba(bags))
