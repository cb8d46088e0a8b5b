"""`contrastive_mil`: its samples, its regions, what it learns, and the stage that a fold keeps."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import configured, run, scores
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from fewlabel.data.examples import Bags
from fewlabel.mil.instances import nearest, sample_instances
from fewlabel.mil.objectives.contrast import ContrastStage
from fewlabel.mil.objectives.region import share_between_bags
from fewlabel.mil.regions import find_region, graph_embedding, whole_bag_accuracy

KINDS = 5 * np.eye(8, 12)  # the centres of eight kinds of instance
STUDY = ["dataset=digit_bags", "dataset.n_train=20", "dataset.n_test=10", "method=contrastive_mil"]
STUDY += ["trainer.max_epochs=4", "method.contrast_steps=2", "method.pairs=16", "method.region_batch_size=16"]
STUDY += ["dataset.bag_size=4", "protocol.twins=false"]


def bags_of_kinds(n, witnesses, seed=0):
    """Bags of the kinds 3 to 7. One of class c also holds a single instance of the kind `witnesses[c]`, if any."""
    rng, y = np.random.default_rng(seed), np.arange(n) % len(witnesses)
    kinds = rng.integers(3, 8, (n, 8))
    kinds[:, 0] = [kinds[bag, 0] if witnesses[code] is None else witnesses[code] for bag, code in enumerate(y)]
    return Bags.from_list(list(KINDS[kinds] + 0.5 * rng.normal(size=(n, 8, 12)))), y


def fitted(bags, y, n_labelled, *settings):
    method, _ = configured(
        "bags",
        "method=contrastive_mil",
        "method.contrast_steps=2",
        "method.pairs=64",
        "trainer.max_epochs=50",
        *settings,
    )
    return method.learner.fit(bags, np.where(np.arange(len(y)) < n_labelled, y, -1))


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_is_shared_as_evenly_as_the_bags_allow(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 60, rng.integers(1, 30))
    bags = Bags.from_list([np.column_stack([np.full(size, bag), np.arange(size)]) for bag, size in enumerate(sizes)])
    most = int(rng.integers(2, sizes.sum() + 20))
    sample = sample_instances(bags, most, rng)
    assert len(sample) == len(sample.stored.unique(dim=0)) == min(most, sizes.sum())
    assert_array_equal(sample.stored[:, 0], sample.bag)
    taken = np.bincount(sample.bag, minlength=len(sizes))
    assert (taken[taken < sizes] >= taken.max() - 1).all()


def test_neighbours_come_from_other_bags():
    codes, bag = normalize(np.random.default_rng(0).normal(size=(1500, 6))), np.arange(1500) // 750
    found = nearest(torch.tensor(codes), torch.tensor(codes), 3, (torch.tensor(bag),) * 2)
    expected = NearestNeighbors(n_neighbors=3).fit(codes[:750]).kneighbors(codes[750:], return_distance=False)
    assert_array_equal(found[750:], expected)


def test_the_embedding_joins_each_ring_of_a_stack_and_parts_it_from_the_next():
    rng, ring = np.random.default_rng(0), np.arange(600) % 6
    angle = rng.uniform(0, 2 * np.pi, 600)
    points = np.column_stack([np.cos(angle), np.sin(angle), 2 * ring]) + 0.2 * rng.normal(size=(600, 3))
    embedded = graph_embedding(NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False))
    cosines, same = embedded @ embedded.T, ring[:, None] == ring
    assert cosines[same].min() > cosines[~same].max()


def test_a_region_is_the_kind_that_only_the_classs_bags_hold():
    bags, y = bags_of_kinds(12, [None, 0])
    embedded, bag = normalize(np.concatenate(list(bags))), np.arange(12).repeat(8)
    region, other = (find_region(embedded, bag, y == code, np.random.default_rng(0)) for code in (1, 0))
    assert_array_equal(region.probabilities(normalize(KINDS)) > 0.5, np.arange(8) == 0)
    assert region.left_out_accuracy == 1
    assert region.log_evidence > 0 > other.log_evidence


def test_a_region_has_a_part_for_each_kind_that_makes_the_class():
    bags, code = bags_of_kinds(36, [None, 0, None, 0, None, 1])
    embedded, bag = normalize(np.concatenate(list(bags))), np.arange(36).repeat(8)
    region = find_region(embedded, bag, code % 2 == 1, np.random.default_rng(0))
    assert_array_equal(region.probabilities(normalize(KINDS)) > 0.5, np.arange(8) < 2)
    assert region.left_out_accuracy == 1


def test_a_lone_bag_is_not_found_by_its_own_instances():
    bags, y = bags_of_kinds(6, [None] * 5 + [0])
    region = find_region(
        normalize(np.concatenate(list(bags))), np.arange(6).repeat(8), y == 5, np.random.default_rng(0)
    )
    assert region.left_out_accuracy == 0.5


def test_labels_that_mean_nothing_give_regions_no_credit():
    accuracies = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        embedded, in_class = normalize(rng.normal(size=(80, 30))), np.arange(10) % 2 == 0
        accuracies.append(find_region(embedded, np.arange(10).repeat(8), in_class, rng).left_out_accuracy)
    assert np.mean(accuracies) < 0.6


def test_whole_bags_are_scored_as_by_refitting_without_each():
    rng, in_class = np.random.default_rng(0), np.arange(30) % 3 == 0
    means = rng.normal(size=(30, 5)) + in_class[:, None] * 0.7
    kernel = (means - means.mean(axis=0)) @ (means - means.mean(axis=0)).T
    ridge, targets = KernelRidge(0.3, kernel="precomputed"), np.where(in_class, 3, -1.5)
    said = cross_val_predict(ridge, kernel / kernel.diagonal().mean() + 1, targets, cv=LeaveOneOut()) > 0
    assert_allclose(whole_bag_accuracy(means, in_class), balanced_accuracy_score(in_class, said))


@pytest.mark.parametrize("share", [0, 0.2])
def test_the_share_between_bags_is_the_one_that_the_codes_were_drawn_with(share):
    rng, bag = np.random.default_rng(0), 3 * np.arange(400).repeat(5)
    codes = np.sqrt(share) * rng.normal(size=(1200, 32))[bag] + np.sqrt(1 - share) * rng.normal(size=(2000, 32))
    assert share_between_bags(torch.tensor(codes), torch.tensor(bag)) == pytest.approx(share, abs=0.015)


@pytest.mark.parametrize("witnesses", [[None, 0], [0, None], [1, None, 0]], ids=["second", "first", "three"])
def test_it_finds_each_classs_instance_whichever_class_has_none(witnesses):
    learner = fitted(*bags_of_kinds(120, witnesses), 6 * len(witnesses))
    bags, y = bags_of_kinds(60, witnesses, seed=1)
    prediction = learner.infer(bags)
    assert learner.found_signal_
    assert (prediction.probabilities.argmax(axis=1) == y).mean() >= 0.95
    attended = [
        weights.argmax() for weights, code in zip(prediction.attention, y, strict=True) if witnesses[code] is not None
    ]
    assert set(attended) == {0}
    alone = learner.infer(Bags.from_list([bags[5][::-1]]))
    assert_allclose(alone.probabilities[0], prediction.probabilities[5], atol=1e-5)


def test_where_the_mixture_decides_it_judges_whole_bags():
    rng, y = np.random.default_rng(0), np.arange(160) % 2
    kinds = rng.random((160, 30)) < np.where(y, 0.7, 0.3)[:, None]
    bags = Bags.from_list(list(KINDS[kinds.astype(int)] + 0.5 * rng.normal(size=(160, 30, 12))))
    learner = fitted(bags.take(np.arange(100)), y[:100], 12)
    assert "whole bags" in learner.notes_[0]
    assert not learner.found_signal_
    assert (learner.infer(bags.take(np.arange(100, 160))).probabilities.argmax(axis=1) == y[100:]).mean() >= 0.9


@pytest.mark.parametrize("decides", ["null", "instance", "bag"])
@pytest.mark.parametrize("shape", [(1, 4), (3, 1), (2, 1, 5, 9), (2, 3, 3, 3)], ids=str)
def test_the_smallest_data_train(shape, decides):
    bags = Bags.from_list(list(np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)))
    learner = fitted(
        bags, np.arange(2), 2, "trainer.max_epochs=2", "method.contrast_steps=2", f"method.decides={decides}"
    )
    assert_allclose(learner.infer(bags).probabilities.sum(axis=1), 1, atol=1e-5)


@pytest.fixture
def stage_epochs(monkeypatch):
    """The epochs of label-free stages, as they are begun."""
    begun, hook = [], ContrastStage.on_train_epoch_start
    monkeypatch.setattr(
        ContrastStage, "on_train_epoch_start", lambda self: (begun.append(self.current_epoch), hook(self))
    )
    return begun


def test_a_fold_runs_its_stage_once_for_all_budgets_and_gives_the_same_results(stage_epochs):
    run(*STUDY, "protocol.labels=6,10")
    run(*STUDY, "protocol.labels=8", "method.learning_rate=1e-4")
    assert stage_epochs.count(0) == 2
    run(*STUDY, "protocol.labels=10", "out=alone")
    together = scores().query("labels == 10").reset_index(drop=True).drop(columns="method.learning_rate")
    pd.testing.assert_frame_equal(together, scores("alone"), check_exact=True)


@pytest.mark.parametrize(
    "change", ["method.temperature=0.2", "method.augment=0.5", "dataset.bag_size=6", "protocol.seed=1"]
)
def test_another_stage_is_not_taken_for_a_kept_one(stage_epochs, change):
    run(*STUDY, "protocol.labels=6")
    run(*STUDY, "protocol.labels=6", change)
    assert stage_epochs.count(0) == 4


def test_a_twin_runs_a_stage_of_its_own_on_the_labelled_bags(monkeypatch):
    seen, hook = [], ContrastStage.on_train_start
    monkeypatch.setattr(ContrastStage, "on_train_start", lambda self: (seen.append(len(self.bag.unique())), hook(self)))
    run(*STUDY, "protocol.labels=6", "protocol.twins=true")
    assert sorted(seen) == [6, 6, 20, 20]


def test_a_damaged_stage_is_run_again(stage_epochs):
    run(*STUDY, "protocol.labels=6")
    next(Path("study/stages").glob("*.npz")).write_bytes(b"PK")
    run(*STUDY, "protocol.labels=8")
    assert stage_epochs.count(0) == 3


@pytest.mark.parametrize("stop", [2, 3])
def test_an_interrupted_stage_resumes(stage_epochs, monkeypatch, stop):
    def end_of_epoch(self, hook=ContrastStage.on_train_epoch_end):
        if stage_epochs == list(range(stop + 1)):
            raise RuntimeError("a power cut")
        hook(self)

    monkeypatch.setenv("FEWLABEL_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(ContrastStage, "on_train_epoch_end", end_of_epoch)
    with pytest.raises(AssertionError, match="power cut"):
        run(*STUDY, "protocol.labels=6")
    stage_epochs.clear()
    run(*STUDY, "protocol.labels=6")
    assert stage_epochs == list(range(stop, 4))
    run(*STUDY, "protocol.labels=6", "out=whole")
    pd.testing.assert_frame_equal(scores(), scores("whole"), check_exact=True)


@pytest.mark.parametrize("bright", [True, False], ids=["witness", "nothing"])
def test_auto_trusts_it_alone_only_if_it_finds_the_deciding_instances(bright):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    images = rng.integers(0, 60, (40, 6, 1, 8, 8), np.uint8)
    images[y == 1, 0, :, 2:6, 2:6] += np.uint8(190 * bright)
    bags = Bags.from_list(list(images))
    shorter = ["trainer.max_epochs=15", "method.bags.image_network.objectives.contrast.contrast_steps=4"]
    auto = configured("bags", "method=auto", *shorter)[0].learner.fit(bags, np.r_[y[:12], [-1] * 28])
    assert (auto.partner_ is None) == bright
    parts = [auto.network_.infer(bags).probabilities, (auto.partner_ or auto.network_).infer(bags).probabilities]
    assert_allclose(auto.infer(bags).probabilities, np.mean(parts, axis=0), atol=1e-6)


def test_it_says_so_where_the_labels_point_to_no_instance():
    bags, y = bags_of_kinds(120, [None, 0])
    doubts = [
        any("It is unsure" in note for note in fitted(bags, labels, 12).notes_)
        for labels in (y, np.arange(120) // 2 % 2)
    ]
    assert doubts == [False, True]
