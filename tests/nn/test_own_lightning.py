"""A researcher's own Lightning code runs as it is written."""

import bdb
import importlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import safetensors.numpy
import torch
from helpers import BRIEF, blobs, cli, forked, results, run, succeed, witness_bags, write_files_of
from made_up_outcomes import patients
from numpy.testing import assert_allclose, assert_array_equal
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from torch import nn
from torch.nn import functional as F

import fewlabel
from fewlabel.data.folds import held_out_share
from fewlabel.mil.aggregators import Attention
from fewlabel.mil.encoders import Encoder
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.lightning import LightningLearner
from fewlabel.mil.module import BagModule
from fewlabel.mil.networks import Architecture

DATA = witness_bags(24)
QUICK = {"folds": 2, "repeats": 1, "workers": 1, "report": False, "verbose": False, "out": "study"}
AD_MIL = ["dataset=wine", "method=ad_mil", "trainer.max_epochs=3"]
SEEN = []


@pytest.fixture(autouse=True)
def nothing_seen():
    SEEN.clear()


class Rates(pl.Callback):
    def on_train_batch_start(self, trainer, module, batch, number):
        if number == 0:
            SEEN.append([group["lr"] for group in trainer.optimizers[0].param_groups])


class OwnRates(BagModule):
    def __init__(self, architecture, recipe):
        super().__init__(architecture, recipe, augment=0)
        self.head = nn.Linear(architecture.width, 2)

    def classify(self, z, layout):
        return self.head(layout.mean(z)), layout.softmax(z[:, 0])

    def loss_terms(self, batch):
        self.log("seven", 7.0)
        return {"loss": F.cross_entropy(self(batch.labelled.x, batch.labelled.layout)[0], batch.y)}

    def configure_optimizers(self):
        groups = [{"params": self.encoder.parameters(), "lr": 0.0}, {"params": self.head.parameters(), "lr": 0.04}]
        optimizer = torch.optim.SGD(groups)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


class OwnLearner(BagLearner):
    def module(self, architecture, recipe):
        return OwnRates(architecture, recipe)


def test_a_modules_own_rates_hold_and_what_it_logs_joins_the_curves():
    fitted = OwnLearner(trainer={"max_epochs": 3, "callbacks": [Rates()]}).fit(DATA.examples, DATA.y)
    assert SEEN == [[0, 0.04], [0, 0.02], [0, 0.01]]
    assert fitted.history_["seven"] == [7, 7, 7]


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({}, [1, 1, 1, 1, 1, 0.5]),
        ({"scheduler": "constant", "optimizer": "sgd"}, [1] * 6),
        ({"scheduler": "cosine"}, (1 + np.cos(np.pi * np.arange(6) / 6)) / 2),
        ({"scheduler": partial(torch.optim.lr_scheduler.StepLR, step_size=2, gamma=0.1)}, [1, 1, 0.1, 0.1, 0.01, 0.01]),
        ({"optimizer": partial(torch.optim.RMSprop, lr=0.02), "scheduler": "constant"}, [1] * 6),
    ],
)
@pytest.mark.parametrize("accumulated", [1, 2])
def test_the_optimiser_and_the_scheduler_can_be_swapped(settings, shares, accumulated):
    trainer = {"max_epochs": 6, "callbacks": [Rates()], "accumulate_grad_batches": accumulated}
    BagLearner(learning_rate=0.01, trainer=trainer, **settings).fit(DATA.examples, DATA.y)
    assert_allclose(np.ravel(SEEN), 0.01 * np.array(shares))


LOADED = nn.Linear(5, 8).state_dict()


@dataclass(frozen=True)
class Pretrained(Architecture):
    def encoder(self):
        loaded, by_hand, plain = nn.Linear(5, 8), nn.Linear(8, 8), nn.Linear(8, 8)
        loaded.load_state_dict(LOADED)
        by_hand.weight.data.copy_(torch.eye(8))
        return nn.Sequential(loaded, by_hand, plain).requires_grad_(False)


class PretrainedEncoder(Encoder):
    def architecture(self, shape, dropout):
        return Pretrained(shape, (), (8,), 0.0)


def test_loaded_weights_are_kept_and_default_ones_drawn_anew():
    weights = BagLearner(encoder=PretrainedEncoder(), trainer={"max_epochs": 1}).fit(DATA.examples, DATA.y).weights_
    assert_array_equal(weights["encoder.0.weight"], LOADED["weight"])
    assert_array_equal(weights["encoder.0.bias"], LOADED["bias"])
    assert_array_equal(weights["encoder.1.weight"], np.eye(8))
    assert not weights["encoder.2.bias"].any()


@pytest.mark.parametrize(
    ("words", "has_twin"),
    [
        ("method=ad_mil", False),
        ("method=ad_mil +objective@method.objectives.x=consistency", True),
        ("method=clam method.objectives.x=contrast method.contrast_steps=1", True),
        ("method=ssmilvae method.objectives.bound=null", False),
    ],
)
def test_whether_a_method_uses_unlabelled_bags_follows_from_its_objectives(words, has_twin):
    run("dataset=wine", "trainer.max_epochs=1", *words.split())
    table = results()
    assert table.method.str.endswith("_twin").any() == has_twin == (table.n_unlabelled > 0).any()


def test_each_fold_has_a_folder_for_its_logs_profile_and_weights():
    watched = ["trainer.logger=[csv,tensorboard]", "trainer.profiler=simple", "trainer.keep_weights=true"]
    assert "Logs:     study/logs" in run(*AD_MIL, *watched)
    folders = sorted(Path("study/logs").glob("wine-ad_mil-*/*"))
    assert [folder.name for folder in folders] == ["r0f0", "r0f1"]
    (cell,) = fewlabel.load_study("study").cells
    for folder, record in zip(folders, cell.records, strict=True):
        assert_allclose(pd.read_csv(folder / "csv/version_0/metrics.csv").loss, record.history["loss"], rtol=1e-6)
        assert (
            list(folder.glob("tensorboard/*/events.*")) and "training_step" in (folder / "fit-profile.txt").read_text()
        )
        assert "aggregator.head.weight" in safetensors.numpy.load_file(folder / "weights.safetensors")
    run(*AD_MIL, "out=plain")
    assert list(results().auc) == list(results("plain").auc)


def test_objects_from_python_are_copied_for_each_fold_and_found_again():
    def trainer():
        callbacks = [Rates(), EarlyStopping("loss"), ModelCheckpoint("kept", monitor="loss")]
        return {"max_epochs": 2, "logger": CSVLogger("mine", name="net"), "callbacks": callbacks}

    for _ in range(2):
        study = fewlabel.run(DATA, "ad_mil", trainer=trainer(), **QUICK)
    assert len(SEEN) == 2 * 2
    assert len(list(Path("mine/net").glob("*/r0f?/metrics.csv"))) == len(list(Path("kept").glob("*/r0f?/*.ckpt"))) == 2
    fewlabel.fit(DATA, **study.cells[0].cell.fit_arguments, estimate=False, verbose=False).save("model")
    assert len(SEEN) == 3 * 2
    assert len(fewlabel.load_model("model").predict(list(DATA.examples))) == 24


def test_a_fast_dev_run_takes_one_step_a_fold():
    fewlabel.run(DATA, "ad_mil", trainer={"fast_dev_run": True, "callbacks": [Rates()]}, **QUICK)
    assert len(SEEN) == 2


class Validated(pl.Callback):
    def on_validation_batch_start(self, trainer, module, batch, number):
        SEEN.append(("validation", batch.labelled.x[:, 0].tolist()))

    def on_train_batch_start(self, trainer, module, batch, number):
        others = [] if batch.unlabelled is None else batch.unlabelled.x[:, 0].tolist()
        SEEN.append(("training", batch.labelled.x[:, 0].tolist() + others))


def test_a_method_and_its_twin_validate_on_the_same_bags_which_neither_trains_nor_tests_on():
    data = witness_bags(60)
    options = {"labels": 20, "validation": 0.2, "trainer": {"max_epochs": 1, "callbacks": [Validated()]}}
    study = fewlabel.run(data, "ssmilvae", **QUICK | options)
    bag_of = {value: name for name, bag in zip(data.ids, data.examples, strict=True) for value in bag[:, 0].tolist()}
    fits, trained = [], set()
    for stage, values in SEEN:
        if stage == "training":
            trained |= set(map(bag_of.get, values))
        else:
            fits.append(frozenset(map(bag_of.get, values)))
            assert len(fits[-1]) == 4 and not fits[-1] & trained
            trained = set()
    assert len(fits) == 4 and len(set(fits)) == 2
    for record in study.cells[0].records:
        assert sum(not held & set(record.ids) for held in set(fits)) == 1
        assert len(record.history["val_loss"]) == 1


@pytest.mark.parametrize("share", [0.1, 0.2, 0.25, 0.4])
def test_the_validation_share_is_stratified_and_keeps_groups_whole(share):
    strata, groups = np.r_[np.arange(120) % 2, [-1] * 60], np.arange(180) % 60
    train, held = held_out_share(strata, groups, share, seed=0)
    assert np.bincount(strata[held]).tolist() == pytest.approx([60 * share] * 2, abs=2)
    assert not set(groups[train]) & set(groups[held]) and len(set(groups[train]) | set(groups[held])) == 60


@pytest.mark.parametrize("method", ["method=ad_mil method.learning_rate=0.05", "method=poisson classifier=mlp"])
def test_early_stopping_stops_and_the_best_epoch_predicts(method):
    words = ["dataset=wine", *method.split(), "trainer.callbacks=early_stopping", "trainer.callbacks.patience=2"]
    assert "protocol.validation=0.2" in cli("run", *BRIEF, *words, "out=refused").err
    usual = [
        "protocol.validation=0.2",
        "protocol.twins=false",
        "method.scheduler=constant" if "ad_mil" in method else "report=false",
    ]
    run(*words, *usual, "trainer.max_epochs=400")
    records = fewlabel.load_study("study").cells[0].records
    stopped = min(records, key=lambda record: len(record.history["val_loss"]))
    best = int(np.argmin(stopped.history["val_loss"]))
    assert len(stopped.history["val_loss"]) == best + 3 < 400
    if "ad_mil" in method:
        run(*words[:-2], *usual, f"trainer.max_epochs={best + 1}", "out=until_best")
        assert_array_equal(
            fewlabel.load_study("until_best").cells[0].records[stopped.fold].predictions, stopped.predictions
        )


def test_a_checkpoints_best_epoch_predicts():
    def weights(epochs, *callbacks):
        learner = BagLearner(scheduler="constant", trainer={"max_epochs": epochs, "callbacks": list(callbacks)})
        return learner.fit(DATA.examples, DATA.y).weights_["aggregator.head.weight"]

    assert_array_equal(weights(4, ModelCheckpoint(monitor="epoch", mode="min")), weights(1))


def test_validation_leaves_a_method_without_a_network_as_it_is():
    run("dataset=wine")
    assert "0 to compute" in run("dataset=wine", "protocol.validation=0.2")


@pytest.fixture
def net(monkeypatch):
    commands = write_files_of("lightning.md")
    monkeypatch.syspath_prepend(Path("mine").resolve())
    return importlib.reload(importlib.import_module("my_net")).Net, commands


def test_the_pages_commands_work(net):
    for words in net[1]:
        small = ["dataset.n_train=12", "dataset.n_test=6", "protocol.labels=8"] if "dataset=digit_bags" in words else []
        succeed(*words, *(BRIEF[:-1] if words[0] == "run" else ["protocol.folds=2"]), "trainer.max_epochs=9", *small)
    assert results("runs/net").query("method == 'net'").accuracy.mean() > 0.85
    stored = safetensors.numpy.load_file("runs/net/model/weights.safetensors")
    assert (16, 13) in [array.shape for array in stored.values()]
    fewlabel.load_dataset("wine").examples.frame.to_csv("new.csv", index=False)
    assert "--trust=my_net" in forked("predict", "runs/net/model", "new.csv").err
    assert forked("predict", "runs/net/model", "new.csv", "--config-dir", "mine").status == 0


def test_a_module_from_python_is_fitted_saved_and_loaded(net):
    data = blobs(90, 3)
    model = fewlabel.fit(data, partial(net[0], hidden=8), trainer={"max_epochs": 9}, estimate=False, verbose=False)
    loaded = fewlabel.load_model(model.save("model"), trusted=["my_net"])
    assert_array_equal(loaded.predict_proba(data.examples.frame), model.predict_proba(data.examples.frame))
    assert (loaded.predict_proba(data.examples.frame).argmax(axis=1) == data.y).mean() > 0.85
    with pytest.raises(fewlabel.InputError, match="makes its own module"):
        fewlabel.run(data, net[0](4, 3), **QUICK)


TEMPLATE = """
import pytorch_lightning as pl
from torch.nn import functional as F

class Lit(pl.LightningModule):
    def __init__(self, net, optimizer):
        super().__init__()
        self.save_hyperparameters(ignore=["net"])
        self.net = net
    def forward(self, x):
        return self.net(x)
    def training_step(self, batch, batch_idx):
        return F.cross_entropy(self(batch[0]), batch[1])
    def configure_optimizers(self):
        return self.hparams.optimizer(self.parameters())
"""


def test_a_config_may_nest_its_network_and_optimiser_and_each_fold_seeds_them():
    Path("mine/method").mkdir(parents=True)
    Path("mine/templated.py").write_text(TEMPLATE)
    Path("mine/method/lit.yaml").write_text(
        "_target_: templated.Lit\nnet: {_target_: torch.nn.Linear, in_features: 13, out_features: 3}\n"
        "optimizer: {_target_: torch.optim.SGD, _partial_: true, lr: 0.1}"
    )
    words = ["--config-dir", "mine", "dataset=wine", "method=lit", "method.optimizer.lr=0.05", "trainer.max_epochs=2"]
    for out in ("first", "second"):
        run(*words, f"out={out}")
    assert list(results("first").auc) == list(results("second").auc)
    succeed("fit", *words, "out=first", "protocol.folds=2")
    assert fewlabel.load_model("first", trusted=["templated", "torch"]).method.learner_.network().net.in_features == 13


class MeanOfBag(pl.LightningModule):
    def __init__(self, n_features, outcome):
        super().__init__()
        self.layer, self.outcome = nn.Linear(n_features, outcome.n_outputs), outcome

    def forward(self, x):
        return self.layer(torch.stack([bag.mean(dim=0) for bag in x]) if isinstance(x, list) else x)

    def training_step(self, batch):
        x, y, unlabelled = batch
        if isinstance(x, list):
            SEEN.append(unlabelled and len(unlabelled))
        return self.outcome.network_loss(self(x), y).mean()

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.03)


def test_a_module_gets_bags_as_lists_and_unlabelled_ones_unless_it_is_the_twin():
    learner = LightningLearner(MeanOfBag, unlabelled_batch_size=3, trainer={"max_epochs": 1})
    fewlabel.run(DATA, {"mean": learner}, labels=8, **QUICK)
    assert set(results().method) == {"mean", "mean_twin"} and sorted(SEEN, key=str) == [3, 3, None, None]


@pytest.mark.parametrize(("label", "event", "metric"), [("ki67", None, "r2"), ("months", "died", "c_index")])
def test_a_module_learns_a_number_or_survival(label, event, metric):
    data = fewlabel.read_table(patients()[["a", "b", "c", label, *filter(None, [event])]], label, event=event)
    fewlabel.run(data, LightningLearner(MeanOfBag, 16, 1, {"max_epochs": 15}), twins=False, **QUICK)
    assert results()[metric].mean() > 0.65


class Faulty(pl.Callback):
    def on_train_start(self, trainer, module):
        raise KeyError("a fault of mine")


@pytest.mark.parametrize("workers", [1, 2])
def test_a_failing_folds_traceback_is_the_cause(workers):
    with pytest.raises(fewlabel.TrainingError) as caught:
        fewlabel.run(DATA, "ad_mil", trainer={"callbacks": [Faulty()]}, **QUICK | {"workers": workers})
    cause = caught.value.__cause__
    assert isinstance(cause, KeyError) if workers == 1 else "in on_train_start" in str(cause)


def test_hydras_variable_shows_the_traceback_and_quitting_the_debugger_ends_the_command(monkeypatch):
    Path("mine/callbacks").mkdir(parents=True)
    Path("mine/callbacks/faulty.yaml").write_text(f"_target_: {__name__}.Faulty")
    words = ["run", *BRIEF, "--config-dir", "mine", *AD_MIL, "trainer.callbacks=faulty"]
    assert cli(*words).status == 1
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    with pytest.raises(fewlabel.TrainingError) as caught:
        cli(*words)
    assert isinstance(caught.value.__cause__, KeyError)

    def quit_debugger(*_):
        SEEN.append("stopped")
        raise bdb.BdbQuit

    monkeypatch.setattr(Faulty, "on_train_start", quit_debugger)
    assert cli(*words).status == 130
    assert SEEN.count("stopped") == 1


class WithHooks(pl.LightningModule):
    def __init__(self, n_features, batch_size, forgets=False):
        super().__init__()
        self.n_features, self.batch_size = n_features, batch_size
        self.shift = torch.randn(n_features) if forgets else 0

    def setup(self, stage):
        self.layer = nn.Linear(self.n_features, 2)

    def on_after_batch_transfer(self, batch, dataloader_idx):
        return -batch[0], batch[1]

    def forward(self, x):
        return self.layer(x + self.shift)

    def training_step(self, batch):
        assert len(batch[1]) == self.batch_size
        return F.cross_entropy(self(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.3)


def test_prediction_runs_the_hooks_that_training_does_and_lost_state_is_refused():
    trainer = {"max_epochs": 5, "callbacks": [Rates()], "logger": "csv"}
    fewlabel.run(blobs(), partial(WithHooks, batch_size=15), trainer=trainer, **QUICK)
    assert results().accuracy.mean() > 0.85 and len(SEEN) == 10
    with pytest.raises(fewlabel.TrainingError, match="register_buffer"):
        fewlabel.run(blobs(), partial(WithHooks, batch_size=15, forgets=True), trainer={"max_epochs": 1}, **QUICK)


class RandomFeatures(Attention):
    def __init__(self, blueprint):
        super().__init__(blueprint)
        self.shift = torch.randn(blueprint.width)

    def forward(self, z, layout):
        return super().forward(z + self.shift, layout)


def test_an_aggregator_whose_state_would_be_lost_is_refused():
    with pytest.raises(fewlabel.InputError, match="register_buffer"):
        BagLearner(aggregator=RandomFeatures, trainer={"max_epochs": 1}).fit(DATA.examples, DATA.y)
