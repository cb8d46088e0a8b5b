"""Folds that train as one network get what they would get alone."""

import runpy
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import ROOT, configured, results, run, witness_bags
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fewlabel
from fewlabel.data.examples import Bags
from fewlabel.mil import stacked
from fewlabel.mil.aggregators import Attention
from fewlabel.mil.batches import SharedInstances
from fewlabel.mil.learner import BagLearner
from fewlabel.nn import stacking, training
from fewlabel.nn.streams import HashedStreams
from fewlabel.parts.context import FitContext
from fewlabel.study.fold import fit_method, score_fold
from fewlabel.study.splits import Protocol, make_split
from fewlabel.study.stacks import fit_together, stacks_of

BAGS = witness_bags(40)
UNEVEN = Bags.from_list([bag[: 1 + number % 7] for number, bag in enumerate(BAGS.examples)])
DATA = replace(BAGS, examples=UNEVEN, instance_labels=None)
SPLITS = [make_split(DATA, Protocol(folds=3), 0, fold) for fold in range(3)]  # of 26 or 27 bags
STUDY = ["dataset=wine", "method=ad_mil", "protocol.folds=4", "trainer.max_epochs=4"]


def records(splits, *settings, together=True):
    method, unlabelled = configured("bags", "method=ad_mil", "trainer.max_epochs=6", *settings)
    folds = list(zip(splits, count()))
    if together:
        fits = fit_together(method, unlabelled, folds, FitContext())
    else:
        fits = [fit_method(method, unlabelled, *fold, FitContext()) for fold in folds]
    return [score_fold(fit, 0, split, 0, fold) for fit, (split, fold) in zip(fits, folds, strict=True)]


def probabilities(out):
    """Return the predictions of a study's first repeat."""
    return np.concatenate([record.predictions for record in fewlabel.load_study(out).cells[0].records[:4]])


@pytest.fixture
def stack_sizes(monkeypatch):
    """The size of each stack that is tried."""
    sizes, run_stack = [], stacking._run_stack

    def counted(trainings, context):
        sizes.append(len(trainings))
        run_stack(trainings, context)

    monkeypatch.setattr(stacking, "_run_stack", counted)
    return sizes


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("pooling", ["gated", "mean", "max"])
def test_a_stacked_fold_learns_what_it_would_alone(pooling, stack_sizes):
    together, alone = (records(SPLITS, f"method.pooling={pooling}", together=way) for way in (True, False))
    assert stack_sizes == [3]
    for one, other in zip(together, alone, strict=True):
        assert_allclose(one.predictions, other.predictions, atol=1e-4)
        assert_allclose(one.history["loss"], other.history["loss"], atol=1e-4)


@pytest.mark.parametrize("longer", [False, True])
def test_changing_one_folds_data_changes_no_other(longer, stack_sizes):
    bags = Bags.from_list([np.tile(100 * bag[::-1] ** 2, (1 + 2 * longer, 1)) for bag in DATA.examples])
    changed = replace(SPLITS[0], dataset=replace(DATA, examples=bags), y_train=1 - SPLITS[0].y_train)
    before, after = records(SPLITS), records([changed, *SPLITS[1:]])
    assert stack_sizes == [3, 3]
    assert np.abs(before[0].predictions - after[0].predictions).max() > 0.01
    for one, other in zip(before[1:], after[1:], strict=True):  # more padding rounds differently
        assert_allclose(one.predictions, other.predictions, rtol=0, atol=1e-5 * longer)


def test_a_fold_with_another_number_of_steps_trains_by_itself(stack_sizes):
    splits = [*SPLITS[:2], make_split(DATA, Protocol(folds=3, labels=8), 0, 2)]
    together, alone = records(splits), records(splits, together=False)
    assert stack_sizes == [2]
    assert_array_equal(together[2].predictions, alone[2].predictions)


def test_each_fold_of_a_stack_is_prepared_and_finished_once(monkeypatch, stack_sizes):
    steps = []

    def watch(name):
        step = getattr(BagLearner, name)
        monkeypatch.setattr(BagLearner, name, lambda *given: (steps.append((name, len(stack_sizes))), step(*given))[1])

    watch("prepare_training")
    watch("finish_training")
    run(*STUDY)
    assert steps == [("prepare_training", 0)] * 4 + [("finish_training", 1)] * 4


class WithOwnFit(BagLearner):
    def fit(self, bags, y):
        super().fit(bags, y)
        self.notes_ = ["My fit ran."]
        return self


def test_a_subclass_is_fitted_by_its_own_fit(stack_sizes):
    run("dataset=wine", "method=ad_mil", f"method._target_={__name__}.WithOwnFit", "trainer.max_epochs=1")
    assert [record.notes for record in fewlabel.load_study("study").cells[0].records] == [["My fit ran."]] * 2
    assert stack_sizes == []


@pytest.mark.parametrize(
    ("setting", "sizes"),
    [("method.dropout=0.1", [4]), ("+trainer.gradient_clip_val=1", []), ("method.aggregator=clam", [])],
)
def test_a_study_stacks_only_what_stays_independent(stack_sizes, setting, sizes):
    assert "(device, precision): CPU, 32" in run(*STUDY, setting, "--verbose")
    assert stack_sizes == sizes and set(results().device) == {"CPU, 32"}


@pytest.mark.parametrize("method", ["ad_mil", "ssmilvae"])
@pytest.mark.parametrize("shape", [(600, 384), (10, 1, 28, 28), (32, 3, 27, 27)], ids=["slides", "grey", "colour"])
def test_the_main_job_is_stacked_on_a_gpu_alone(method, shape):
    method, bags = configured("bags", f"method={method}")[0], Bags.from_list([np.zeros(shape, np.uint8)] * 2)
    assert method.stack_size(bags, 60, card_bytes=0) == 1
    assert 1 < method.stack_size(bags, 60, 8 * 2**30) <= method.stack_size(bags, 60, 80 * 2**30) == 50


class Subclass(Attention):
    pass


class SaysSo(Attention):
    stackable = True


def test_each_part_says_for_itself_whether_it_can_be_stacked():
    sizes = [BagLearner(aggregator=one).stack_size(UNEVEN, 20, 0) for one in (Attention, Subclass, SaysSo, "clam")]
    assert sizes == [10, 1, 10, 1]


def in_64_bits(kind, *settings):
    """Return a method, and three folds of uneven bags. In 64 bits, rounding hides no difference."""
    shape = {"features": (5,), "grey": (1, 8, 8), "colour": (3, 8, 8)}[kind]
    rng = np.random.default_rng(0)
    data = replace(DATA, examples=Bags.from_list([rng.integers(0, 256, (n, *shape), np.uint8) for n in UNEVEN.sizes]))
    method, _ = configured("bags", "trainer.max_epochs=2", "trainer.precision=64", "method.dropout=0.2", *settings)
    return method, [(make_split(data, Protocol(folds=3, labels=13), 0, fold), fold) for fold in range(3)]


def assert_same_weights(fits, others):
    for fit, other in zip(fits, others, strict=True):
        ours, theirs = fit.method.learner_, other.method.learner_
        assert_allclose(ours.history_["loss"], theirs.history_["loss"], rtol=1e-5)
        for name, weights in ours.weights_.items():
            assert_allclose(weights, theirs.weights_[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("kind", ["features", "grey", "colour"])
@pytest.mark.parametrize("settings", ["method=ad_mil", "method=ssmilvae", "method=ssmilvae method.weighting=bound"])
def test_the_main_jobs_folds_learn_in_a_stack_what_they_would_alone(kind, settings, stack_sizes, monkeypatch):
    method, folds = in_64_bits(kind, *settings.split())
    torch.set_default_dtype(torch.float64)
    try:
        alone = [fit_method(method, "used", *fold, FitContext()) for fold in folds]
        assert_same_weights(fit_together(method, "used", folds, FitContext()), alone)
        monkeypatch.setattr(stacking, "hashes_noise", lambda device: True)  # as on a GPU
        alone = [fit_together(method, "used", [fold], FitContext())[0] for fold in folds[1:]]
        assert_same_weights(fit_together(method, "used", folds, FitContext())[1:], alone)
    finally:
        torch.set_default_dtype(torch.float32)
    assert stack_sizes == [3, 1, 1, 3]


def test_images_are_stacked_in_mixed_precision():
    method, folds = in_64_bits("colour", "method=ssmilvae", "trainer.precision=bf16-mixed")
    stacked_loss = fit_together(method, "used", folds, FitContext())[0].method.history_["loss"]
    assert_allclose(
        stacked_loss, fit_method(method, "used", *folds[0], FitContext()).method.history_["loss"], rtol=0.05
    )


def test_hashed_noise_has_its_distribution_and_is_shared_by_no_folds_rows_or_draws():
    streams, like = HashedStreams(torch.arange(4), torch.arange(50).expand(4, -1)), torch.empty(50, 500)
    normal, uniform, coins = streams.normal(like), streams.uniform(like), streams.bernoulli(like, 0.8)
    assert stats.kstest(normal.ravel(), "norm").pvalue > 1e-3 < stats.kstest(uniform.ravel(), "uniform", (-1, 2)).pvalue
    assert coins.mean() == pytest.approx(0.8, abs=0.005)
    draws = torch.stack([normal, uniform, coins]).numpy()
    for axis in range(4):
        series = np.moveaxis(draws - draws.mean(axis=(1, 2, 3), keepdims=True), axis, 0).reshape(draws.shape[axis], -1)
        correlations = np.corrcoef(series)[np.triu_indices(len(series), 1)]
        assert np.abs(correlations).max() < 6 / np.sqrt(series.shape[1])


def test_the_folds_of_a_stack_share_one_copy_of_the_bags():
    shared = SharedInstances([split.dataset.examples.take(split.train) for split in SPLITS], torch.device("cpu"))
    assert len(shared.resident) == UNEVEN.sizes.sum()
    for start, bag in zip(shared.starts_of(UNEVEN), UNEVEN, strict=True):
        assert_array_equal(shared.resident[start : start + len(bag)], bag)


@pytest.mark.parametrize(("method", "kind"), [("ad_mil", "features"), ("ssmilvae", "grey")])
def test_a_stacks_step_takes_at_most_twice_the_operations_of_one_fold(method, kind):
    counts = runpy.run_path(ROOT / "scripts/count_operations.py")["counts"]
    (operations, _), (in_stack, copies) = (
        counts(method, kind, 1),
        counts(method, kind, 50 if kind == "features" else 12),
    )
    assert in_stack <= 2 * operations and copies <= 8


def test_a_stack_stays_within_its_launched_job():
    cell = SimpleNamespace(folds=10, repeats=5, labels=20)
    plan = SimpleNamespace(cell=cell, accelerators={"auto"}, source=DATA, method=configured("bags", "method=ad_mil")[0])
    for repeats_per_job, sizes in [(None, {50}), (1, {10}), (2, {20, 10})]:
        stacks = set(stacks_of(plan, 2**36, repeats_per_job).values())
        assert set(map(len, stacks)) == sizes
        assert all(len({repeat // (repeats_per_job or 5) for repeat, _ in stack}) == 1 for stack in stacks)


def test_scores_depend_on_neither_interruptions_nor_workers_nor_later_repeats(monkeypatch, stack_sizes):
    run(*STUDY, "protocol.repeats=2", "workers=2", "out=whole")
    end_epoch, epochs = training.Trainable.on_train_epoch_end, []

    def interrupted(module):
        epochs.append(module.current_epoch)
        if epochs == [0, 1, 2]:
            raise SystemExit(1)
        end_epoch(module)

    monkeypatch.setenv("FEWLABEL_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(training.Trainable, "on_train_epoch_end", interrupted)
    with pytest.raises(SystemExit):
        fewlabel.run("wine", "ad_mil", folds=4, repeats=1, trainer={"max_epochs": 4}, workers=1, out="study")
    run(*STUDY)
    assert epochs == [0, 1, 2, 2, 3] and not list(Path("study").rglob("*.checkpoints"))
    assert_array_equal(probabilities("study"), probabilities("whole"))
    next(Path("study").rglob("r0f2.npz")).unlink()
    run(*STUDY)
    assert stack_sizes == [4, 4, 4]
    assert_array_equal(probabilities("study"), probabilities("whole"))


def test_if_a_stack_fails_each_fold_trains_alone(monkeypatch, stack_sizes):
    monkeypatch.setattr(stacking._Stack, "loss_terms", lambda stack, _: {"loss": stack.weights[0][:, 0, 0] * np.nan})
    out = run(*STUDY)
    monkeypatch.setattr(stacked, "ON_CPU", 1)
    run(*STUDY, "out=alone")
    assert stack_sizes == [4]
    assert_array_equal(probabilities("study"), probabilities("alone"))
    assert "(4 of 4 folds): It trained alone, since its stack of 4 folds failed: The loss became" in out


def test_a_cell_that_mixes_devices_says_so(monkeypatch):
    run(*STUDY)
    next(Path("study").rglob("r0f2.npz")).unlink()
    monkeypatch.setattr(training, "device_name", lambda device: "Card")
    assert "3 ran on CPU, 32 and 1 ran on Card, 32" in run(*STUDY)
