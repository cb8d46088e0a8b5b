"""`auto` for bags of features."""

import numpy as np
import pytest
from helpers import configured, witness_bags
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from small_forests import small_forests  # noqa: F401

from fewlabel.data.examples import Bags
from fewlabel.tabular.feature_bags import InstanceTrees


def blend():
    return configured("bags", "method=auto")[0].learner.features


def test_a_bags_probabilities_are_the_mean_of_its_instances():
    data = witness_bags(30, n_classes=3)
    trees = InstanceTrees(sample=8).fit(data.examples, data.y)  # so few that the bags come in several blocks
    expected = [trees.trees_.predict_proba(bag).mean(axis=0) for bag in data.examples]
    assert_allclose(trees.predict_proba(data.examples), expected)


def test_neither_large_bags_nor_a_common_class_sway_the_trees():
    bags = Bags.from_list([np.zeros((size, 2)) for size in [50, 40, 30, 20, 2]])
    assert_allclose(InstanceTrees().fit(bags, np.array([0, 0, 0, 0, 1])).predict_proba(bags), 0.5)


@pytest.mark.parametrize("signal", ["witnesses that cancel", "a slight shift of every instance"])
def test_it_finds_what_one_instance_or_the_whole_bag_shows(signal):
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    instances = rng.normal(size=(300, 20, 30))
    if signal == "witnesses that cancel":
        instances[:, :2, :10] += 2.5 * y[:, None, None] * np.array([1, -1])[:, None]
    else:
        instances[:, :, :10] += 0.25 * y[:, None, None]
    bags = Bags.from_list(list(instances))
    fitted = blend().fit(bags.take(np.arange(200)), np.where(np.arange(200) < 40, y[:200], -1))
    assert roc_auc_score(y[200:], fitted.infer(bags.take(np.arange(200, 300))).probabilities[:, 1]) > 0.93
