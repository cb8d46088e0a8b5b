from functools import partial

import numpy as np
import pytest
import torch
from helpers import BRIEF, cli, configured, results, witness_bags
from numpy.testing import assert_allclose, assert_array_equal

from fewlabel.core.errors import TrainingError
from fewlabel.data.examples import Bags
from fewlabel.mil import batches
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.objectives.consistency import Consistency
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, make_split

SHORT = {"max_epochs": 3}
WITH_BOUND = {"label": "label", "bound": "bound"}
WITH_TEACHER = {"label": "label", "consistency": partial(Consistency, start_accuracy=0, start_epochs=1, confidence=0)}


def images(n=12, shape=(3, 12, 12)):
    rng = np.random.default_rng(0)
    return Bags.from_list([rng.integers(0, 256, (2 + i % 3, *shape), dtype=np.uint8) for i in range(n)])


@pytest.mark.parametrize("objectives", [WITH_BOUND, WITH_TEACHER], ids=["bound", "consistency"])
@pytest.mark.parametrize("aggregator", ["attention", "instance_scores"])
def test_unlabelled_bags_reach_the_loss(aggregator, objectives):
    learner = BagLearner(aggregator=aggregator, objectives=objectives, trainer=SHORT)
    # Grey images are not standardised, so the unlabelled ones have no other way in.
    bags, y = images(shape=(1, 8, 8)), np.r_[0, 1, 0, 1, [-1] * 8]
    other = Bags.from_list([bag if label >= 0 else 255 - bag for bag, label in zip(bags, y, strict=True)])
    first, second = (learner.fit(data, y).weights_["encoder.0.weight"] for data in (bags, other))
    assert np.abs(first - second).max() > 1e-4


def test_a_method_and_its_twin_take_the_same_labelled_steps():
    bags, y = witness_bags(30).examples, np.r_[np.arange(20) % 2, [-1] * 10]

    def steps(n):
        reader = batches.BagReader(bags.take(np.arange(n)), torch.device("cpu"), 4)
        labels = batches.BagLabels(y[:n], y[:n] >= 0, np.zeros(n, bool))
        return list(batches.BagBatches(reader, labels, 8, 8).epoch(np.random.default_rng(0)))

    for ours, twins in zip(steps(30), steps(20), strict=True):
        assert_array_equal(ours.labelled.x, twins.labelled.x)
        assert ours.labelled.layout.sizes.max() <= 4
        assert (len(ours.unlabelled.layout.sizes), twins.unlabelled) == (8, None)


@pytest.mark.parametrize(("method", "n_classes"), [("ad_mil", 3), ("ssmilvae", 2), ("consistency_mil", 2), ("auto", 2)])
def test_methods_learn_and_attend_to_the_witness(method, n_classes):
    split = make_split(witness_bags(160, n_classes), Protocol(folds=3, labels=80), 0, 0)
    record = run_fold(*configured("bags", f"method={method}", "trainer.max_epochs=20"), split, 0, 0, 0)
    assert record.scores["auc"] > 0.9
    assert record.scores["instance_auc"] > 0.8
    assert len(record.evidence["attention"]) == split.dataset.examples.sizes[split.test].sum()


@pytest.mark.parametrize("channels", [1, 3], ids=["grey", "colour"])
@pytest.mark.parametrize("name", ["ad_mil", "ssmilvae", "consistency_mil", "contrastive_mil", "auto"])
def test_methods_learn_from_images(name, channels):
    """A positive bag has one image with a ring, and all others have a disc that is as bright in all."""
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    radius = np.hypot(*np.mgrid[-5.5:6, -5.5:6])
    pictures = rng.integers(0, 80, (80, 3, channels, 12, 12)) + 160 * (radius < 3)
    pictures[y == 1, 0] += 160 * ((radius > 3.6) & (radius < 4.8)) - 160 * (radius < 3)
    bags = Bags.from_list(list(pictures.astype(np.uint8)))
    contrast = {"contrastive_mil": "method", "auto": "method.bags.image_network.objectives.contrast"}
    shorter = [f"{contrast[name]}.contrast_steps=4"] if name in contrast else []
    method, _ = configured("bags", f"method={name}", "trainer.max_epochs=15", *shorter)
    method.fit(bags.take(np.arange(48)), np.where(np.arange(48) < 32, y[:48], -1))
    prediction = method.infer(bags.take(np.arange(48, 80)))
    assert (prediction.probabilities.argmax(axis=1) == y[48:]).mean() > 0.9
    assert np.mean([weights.argmax() == 0 for weights in prediction.attention[1::2]]) > 0.9


def test_bags_of_one_and_of_a_hundred_thousand():
    rng = np.random.default_rng(0)
    bags = Bags.from_list([rng.normal(size=(n, 8)) for n in (1, 100_000, 1, 3)])
    learner = BagLearner(objectives=WITH_BOUND, trainer=SHORT).fit(bags, np.array([0, 1, 1, 0]))
    prediction = learner.infer(bags)
    with torch.no_grad():
        module = learner.network()
        whole = module(
            torch.tensor(bags[1]).to(module.device), batches.Layout.of(torch.tensor([100_000]), module.device)
        )
    assert_allclose(prediction.probabilities[1], whole[0].softmax(dim=1)[0].cpu(), atol=1e-4)
    assert [len(weights) for weights in prediction.attention] == [1, 100_000, 1, 3]


def test_bags_read_from_disk_train_as_those_in_memory(monkeypatch):
    dataset = witness_bags(12)
    resident = BagLearner(trainer=SHORT).fit(dataset.examples, dataset.y).history_
    monkeypatch.setattr(batches, "HOST_BYTES", 0)
    assert batches.BagReader(dataset.examples, torch.device("cpu"), 4).resident is None
    assert BagLearner(trainer=SHORT).fit(dataset.examples, dataset.y).history_ == resident


def test_a_non_finite_loss_fails_the_fold_and_is_never_scored():
    with pytest.raises(TrainingError, match="learning_rate"):
        BagLearner(learning_rate=1e30, trainer=SHORT).fit(witness_bags().examples, witness_bags().y)
    words = ["dataset=wine", "method=ad_mil,supervised", "method.learning_rate=1e30", "trainer.max_epochs=2"]
    status, _, err = cli("run", "-m", *words, *BRIEF)
    assert status == 1
    assert "The loss became" in err
    assert list(results().method) == ["supervised"] * 2


CHOSE = "Validation chose method.learning_rate=0.003"


@pytest.mark.parametrize(("labels", "note"), [(60, CHOSE), (30, CHOSE), (4, "default")])
def test_validation_is_paid_from_the_budget(labels, note):
    method = configured("bags", "method=ad_mil", "method.learning_rate=[1e-9,0.003]", "trainer.max_epochs=8")
    split = make_split(witness_bags(120), Protocol(folds=3, labels=labels), 0, 0)
    record = run_fold(*method, split, 0, 0, 0)
    assert note in record.notes[0]
    assert record.n_labelled == labels


def test_prelabelled_bags_are_trained_on():
    split = make_split(witness_bags(60), Protocol(folds=3, labels=16), 0, 0)
    method, unlabelled = configured("bags", "method=ad_mil", "prelabel=poisson", "trainer.max_epochs=2")
    record = run_fold(method, unlabelled, split, 0, 0, 0)
    assert record.scores["coverage"] == 1
    unused = run_fold(method.set_params(prelabeler=None), unlabelled, split, 0, 0, 0)
    assert record.history["loss"] != unused.history["loss"]
