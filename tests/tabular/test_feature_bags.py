"""`auto` for bags of features."""

import subprocess
import sys

import numpy as np
import pytest
from helpers import OWN_SLIDES, configured, witness_bags, write_slides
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


@pytest.mark.parametrize("n_classes", [2, 3])
def test_autos_attention_is_its_own_prediction_for_each_instance_and_finds_the_witness(n_classes):
    data, test = witness_bags(60, n_classes), witness_bags(30, n_classes, seed=1)
    method = configured("bags", "method=auto")[0].fit(data.examples, data.y)
    prediction = method.infer(test.examples)
    shown = 1 if n_classes == 2 else prediction.values[4].argmax()
    alone = method.infer(Bags.from_list(list(test.examples[4][:, None]))).values[:, shown]
    assert prediction.attention[4] == pytest.approx(alone / alone.sum(), rel=1e-4)
    assert np.mean([weights.argmax() == 0 for weights, y in zip(prediction.attention, test.y, strict=True) if y]) > 0.9


def test_auto_on_features_imports_no_torch():
    write_slides()
    script = (
        "import sys; from fewlabel.cli.main import main; assert not main(sys.argv[1:]); print('torch' in sys.modules)"
    )
    words = [sys.executable, "-c", script, "suggest", *OWN_SLIDES, "n=2"]
    assert subprocess.run(words, capture_output=True, text=True, check=True).stdout.endswith("False\n")
