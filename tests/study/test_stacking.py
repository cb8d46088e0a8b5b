"""Folds that train as one network get what they would get alone."""

from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import configured, results, run, witness_bags
from numpy.testing import assert_allclose, assert_array_equal

import fewlabel
from fewlabel.data.examples import Bags
from fewlabel.nn import stacking, training
from fewlabel.parts.context import FitContext
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, make_split
from fewlabel.study.stacks import seats_after_training

BAGS = witness_bags(40)
UNEVEN = Bags.from_list([bag[: 1 + number % 7] for number, bag in enumerate(BAGS.examples)])
DATA = replace(BAGS, examples=UNEVEN, instance_labels=None)
SPLITS = [make_split(DATA, Protocol(folds=3), 0, fold) for fold in range(3)]  # of 26 or 27 bags
STUDY = ["dataset=wine", "method=ad_mil", "protocol.folds=4", "trainer.max_epochs=4"]


def records(splits, *settings, together=True):
    method, unlabelled = configured("bags", "method=ad_mil", "trainer.max_epochs=6", *settings)
    seats = seats_after_training(method, unlabelled, zip(splits, count()), FitContext()) if together else {}
    assert len(seats) == 3 * together
    return [run_fold(method, unlabelled, s, n, 0, n, FitContext(seat=seats.get(n))) for n, s in enumerate(splits)]


@pytest.fixture
def stack_sizes(monkeypatch):
    sizes, train = [], stacking._train_stack

    def counted(members):
        modules = train(members)
        sizes.append(len(members))
        return modules

    monkeypatch.setattr(stacking, "_train_stack", counted)
    return sizes


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("pooling", ["gated", "mean", "max"])
def test_a_stacked_fold_learns_what_it_would_alone(pooling):
    together, alone = (records(SPLITS, f"method.pooling={pooling}", together=way) for way in (True, False))
    for one, other in zip(together, alone, strict=True):
        assert_allclose(one.predictions, other.predictions, atol=1e-4)
        assert_allclose(one.history["loss"], other.history["loss"], atol=1e-4)


@pytest.mark.parametrize("longer", [False, True])
def test_changing_one_folds_data_changes_no_other(longer):
    bags = Bags.from_list([np.tile(100 * bag[::-1] ** 2, (1 + 2 * longer, 1)) for bag in DATA.examples])
    changed = replace(SPLITS[0], dataset=replace(DATA, examples=bags), y_train=1 - SPLITS[0].y_train)
    before, after = records(SPLITS), records([changed, *SPLITS[1:]])
    assert np.abs(before[0].predictions - after[0].predictions).max() > 0.01
    for one, other in zip(before[1:], after[1:], strict=True):  # more padding rounds differently
        assert_allclose(one.predictions, other.predictions, rtol=0, atol=1e-5 * longer)


@pytest.mark.parametrize(
    ("setting", "sizes"),
    [("method.dropout=0.1", [4]), ("+trainer.gradient_clip_val=1", []), ("method.aggregator=clam", [])],
)
def test_a_study_stacks_only_what_stays_independent(stack_sizes, setting, sizes):
    assert "Networks ran on: CPU, 32" in run(*STUDY, setting)
    assert stack_sizes == sizes and set(results().device) == {"CPU, 32"}


def test_large_steps_are_stacked_on_a_gpu_alone():
    method, slides = configured("bags", "method=ad_mil")[0], Bags.from_list([np.zeros((600, 384))] * 2)
    assert (method.stack_size(slides, 60, on_gpu=False), method.stack_size(slides, 60, on_gpu=True)) == (1, 50)


def test_scores_depend_on_neither_interruptions_nor_workers_nor_later_repeats(monkeypatch, stack_sizes):
    def probabilities(out):
        return np.concatenate([record.predictions for record in fewlabel.load_study(out).cells[0].records[:4]])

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
    assert stack_sizes == [4, 4]
    assert_array_equal(probabilities("study"), probabilities("whole"))


def test_if_a_stack_fails_each_fold_trains_alone(monkeypatch):
    monkeypatch.setattr(stacking._Stack, "loss_terms", lambda stack, _: {"loss": stack.weights[0][:, 0, 0] * np.nan})
    run(*STUDY)
    assert len(results()) == 4


def test_a_cell_that_mixes_devices_says_so(monkeypatch):
    run(*STUDY)
    next(Path("study").rglob("r0f2.npz")).unlink()
    monkeypatch.setattr(training, "device_name", lambda device: "Card")
    assert "3 ran on CPU, 32 and 1 ran on Card, 32" in run(*STUDY)
