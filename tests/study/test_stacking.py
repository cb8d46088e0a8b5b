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
from fewlabel.mil import stacked
from fewlabel.mil.learner import BagLearner
from fewlabel.nn import stacking, training
from fewlabel.parts.context import FitContext
from fewlabel.study.fold import fit_method, score_fold
from fewlabel.study.splits import Protocol, make_split
from fewlabel.study.stacks import fit_together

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
    assert "Networks ran on: CPU, 32" in run(*STUDY, setting)
    assert stack_sizes == sizes and set(results().device) == {"CPU, 32"}


def test_large_steps_are_stacked_on_a_gpu_alone():
    method, slides = configured("bags", "method=ad_mil")[0], Bags.from_list([np.zeros((600, 384))] * 2)
    assert (method.stack_size(slides, 60, on_gpu=False), method.stack_size(slides, 60, on_gpu=True)) == (1, 50)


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
    run(*STUDY)
    monkeypatch.setattr(stacked, "ON_CPU", 1)
    run(*STUDY, "out=alone")
    assert stack_sizes == [4]
    assert_array_equal(probabilities("study"), probabilities("alone"))


def test_a_cell_that_mixes_devices_says_so(monkeypatch):
    run(*STUDY)
    next(Path("study").rglob("r0f2.npz")).unlink()
    monkeypatch.setattr(training, "device_name", lambda device: "Card")
    assert "3 ran on CPU, 32 and 1 ran on Card, 32" in run(*STUDY)
