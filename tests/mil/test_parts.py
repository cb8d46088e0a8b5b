"""Encoders, aggregators and objectives in every combination, and a user's own."""

import importlib
import inspect
import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import BRIEF, ROOT, bare_model, cli, configured, results, succeed, witness_bags, write_files_of
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn
from torch.nn import functional as F

import fewlabel
from fewlabel.core import conf
from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags
from fewlabel.methods.bags import BagLearning
from fewlabel.mil.aggregators import Attention, InstanceScores, Witnesses
from fewlabel.mil.learner import BagLearner, BagModule
from fewlabel.mil.objectives.bound import VariationalBound
from fewlabel.mil.objectives.consistency import Consistency
from fewlabel.mil.objectives.contrast import Contrast
from fewlabel.mil.objectives.label import LabelLoss
from fewlabel.mil.objectives.region import RegionLabels
from fewlabel.mil.pooling import POOLINGS, make_pooling
from fewlabel.mil.vae_embedding import VAEEmbedding
from fewlabel.outcomes.classes import Classes
from fewlabel.outcomes.kinds import OUTCOMES
from fewlabel.parts.base import copy_for
from fewlabel.parts.building import tuned_part
from fewlabel.parts.context import FitContext, numbered_classes
from fewlabel.serialisation.format1_networks import upgraded
from fewlabel.study.splits import Protocol

PAGE = (ROOT / "docs/aggregators.md").read_text(encoding="utf-8")
SHORT = {"max_epochs": 2}
EAGER = partial(Consistency, start_accuracy=0, start_epochs=1, confidence=0)
AGGREGATORS = {name: partial(Attention, pooling=name) for name in POOLINGS} | {
    f"scores_{name}": partial(InstanceScores, pooling=name) for name in ("lse", "noisy_or", "mean")
}
AGGREGATORS["witnesses"] = Witnesses
AGGREGATORS |= {name: name for name in ("clam", "dsmil", "transmil", "dtfd", "acmil")}
OBJECTIVES = {
    "label": {"label": LabelLoss},
    "bound": {"label": LabelLoss, "bound": VariationalBound},
    "consistency": {"label": LabelLoss, "consistency": EAGER},
    "both": {"label": LabelLoss, "bound": VariationalBound, "consistency": EAGER},
    "regions": {
        "label": LabelLoss,
        "bound": VariationalBound,
        "contrast": partial(Contrast, contrast_steps=1),
        "region": partial(RegionLabels, decides="instance"),
    },
}
FEATURES = witness_bags(12).examples
IMAGES = Bags.from_list(
    np.split(np.random.default_rng(0).integers(0, 256, (36, 3, 8, 8), np.uint8), np.cumsum([2, 3, 4] * 4)[:-1])
)
Y = np.r_[np.arange(8) % 2, [-1] * 4]


@pytest.fixture
def top_k(monkeypatch):
    write_files_of("aggregators.md")
    monkeypatch.syspath_prepend(Path("mine").resolve())
    return importlib.reload(importlib.import_module("top_k")).TopK


@pytest.mark.parametrize("objectives", OBJECTIVES)
@pytest.mark.parametrize("aggregator", [*AGGREGATORS, "top_k"])
@pytest.mark.parametrize("bags", [FEATURES, IMAGES], ids=["features", "images"])
def test_a_bags_output_depends_on_neither_order_nor_neighbours(bags, aggregator, objectives, top_k):
    learner = BagLearner(
        aggregator=AGGREGATORS.get(aggregator, top_k), objectives=OBJECTIVES[objectives], trainer=SHORT
    )
    assert (learner.unlabelled_per_step() > 0) == (objectives != "label")
    learner.check_shape(bags.instance_shape, numbered_classes(2))
    together = learner.fit(bags, Y).infer(bags)
    order = slice(None, None, 1 if aggregator == "transmil" else -1)  # which reads positions from the order
    alone = learner.infer(Bags.from_list([bags[4][order]]))
    assert_allclose(alone.probabilities[0], together.probabilities[4], atol=1e-5)
    assert_allclose(alone.attention[0][order], together.attention[4], atol=1e-5)
    assert_allclose([weights.sum() for weights in together.attention], 1, atol=1e-5)
    assert any(learner.history_.get("consistency", [])) == (objectives in ("consistency", "both"))


@pytest.mark.parametrize("shape", [(5,), (1, 28, 28), (3, 27, 27), (3, 9, 40)], ids=str)
def test_the_bound_redraws_what_the_normalised_encoder_takes(shape):
    bags = Bags.from_list(list(np.random.default_rng(0).integers(0, 256, (len(Y), 2, *shape), np.uint8)))
    learner = BagLearner(encoder="normalised", objectives=OBJECTIVES["bound"], trainer=SHORT).fit(bags, Y)
    assert np.isfinite(learner.history_["loss"]).all()


def test_the_pages_commands_work(top_k):
    small = ["dataset.n_train=12", "dataset.n_test=6", "protocol.labels=8", "trainer.max_epochs=2"]
    for words in write_files_of("aggregators.md") + write_files_of("objectives.md"):
        succeed(*words, *BRIEF[:-1], *small)
    table = results("runs/top_k")
    assert set(table.method) == {"ad_mil", "ssmilvae", "ssmilvae_twin", "consistency_mil", "consistency_mil_twin"}
    assert table.variant.str.contains("top_k").all()
    assert set(results("runs/both").method) == {"both", "both_twin"}
    added = results("runs/mine")
    assert set(added.method) == {"ad_mil", "ad_mil_twin"}
    assert added.variant.str.contains("method.objectives.mine=my_fixmatch").all()


@pytest.mark.parametrize("objectives", [None, OBJECTIVES["consistency"]], ids=["bound", "consistency"])
def test_the_pages_aggregator_learns(top_k, objectives):
    made = {}
    exec(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], made)
    learner = made["learner"].set_params(
        trainer={"max_epochs": 25}, objectives=objectives or made["learner"].objectives
    )
    train, test = witness_bags(120), witness_bags(60, seed=1)
    prediction = learner.fit(train.examples, np.where(np.arange(120) < 80, train.y, -1)).infer(test.examples)
    assert (prediction.probabilities.argmax(axis=1) == test.y).mean() > 0.85
    assert {np.count_nonzero(weights) for weights in prediction.attention} == {2}


@pytest.mark.parametrize("group", ["aggregator", "objective"])
def test_a_bare_class_has_the_values_of_its_config(group):
    for name in conf.builtin_options(group):
        part = tuned_part(group, name)
        settings = list(inspect.signature(part.func).parameters.values())[1:]
        assert {setting.name: setting.default for setting in settings} == part.keywords


def test_a_learner_made_in_python_is_ad_mil():
    method, _ = configured("bags", "method=ad_mil", "trainer.max_epochs=2")
    ours, theirs = (learner.fit(FEATURES, Y).infer(FEATURES) for learner in (BagLearner(trainer=SHORT), method))
    assert_array_equal(ours.probabilities, theirs.probabilities)


def test_retuning_changes_the_settings_and_no_fitted_model(monkeypatch):
    learner = BagLearner(objectives={"label": "label", "bound": "bound"}, trainer=SHORT).fit(FEATURES, Y)
    before = learner.infer(FEATURES).probabilities
    folder = Path(shutil.copytree(conf.CONF, "conf"))
    for name, old, new in [
        ("encoder/mlp", "256", "16"),
        ("aggregator/attention", "pooling: gated", "pooling: max"),
        ("objective/bound", "latent: 32", "latent: 4"),
        ("recipe/features", "max_deviations: 8.0", "max_deviations: 0.5"),
    ]:
        (folder / f"{name}.yaml").write_text((folder / f"{name}.yaml").read_text().replace(old, new))
    monkeypatch.setattr(conf, "CONF", folder)
    assert_array_equal(learner.infer(FEATURES).probabilities, before)
    now = learner.resolved_settings()
    assert now["encoder"].resolved_settings()["features"].dense[0] == 16
    assert (now["aggregator"].keywords["pooling"], now["objectives"]["bound"].keywords["latent"]) == ("max", 4)
    assert now["recipes"]["features"]["max_deviations"] == 0.5


@pytest.mark.parametrize(("bags", "pooling"), [(FEATURES, "mean"), (IMAGES, "lse")], ids=["features", "images"])
def test_a_default_pooling_is_kept(bags, pooling):
    assert BagLearner(aggregator=InstanceScores, trainer=SHORT).fit(bags, Y).aggregator_.keywords["pooling"] == pooling


class Flat(Attention):
    def forward(self, z, layout):
        logits, attention = super().forward(z, layout)[:2]
        return logits, attention[:, None]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"aggregator": Flat}, r"Flat must return .* It returned \(3, 2\), \(7, 1\)"),
        ({"aggregator": nn.Identity()}, "functools.partial"),
        ({"objectives": {"bound": "bound"}}, "No objective uses the labels"),
        ({"objectives": {"label": "label", "a": "bound", "b": "bound"}}, "a and b"),
        ({"objectives": [LabelLoss]}, "by name"),
        ({"recipes": {"features": {"rate": 1}}}, "learning_rate"),
        ({"recipes": {"features": {"max_instances": 0}}}, "max_instances"),
    ],
)
def test_parts_that_cannot_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        BagLearner(**settings).check_shape((5,), numbered_classes(2))


@pytest.mark.parametrize(
    "words",
    [
        "method=ad_mil method.pooling=lse",
        "method=ad_mil method.attention_width=0",
        "method=ad_mil method.encoder=resnet",
        "method=ssmilvae method.alpha=-1",
        "method=ssmilvae method.likelihood=bernoulli",
        "method=ssmilvae method.unlabelled_batch_size=many",
        "method=consistency_mil method.confidence=2",
        "method=consistency_mil method.pooling=noisy_or",
        "embedding=vae embedding.latent=0",
        "embedding=vae embedding.encoder=colon",
    ],
)
def test_a_bad_setting_is_named_before_training(words):
    status, _, err = cli("run", *BRIEF, "dataset=wine", *words.split(), "--dry-run")
    assert status == 2
    assert words.split()[-1].partition("=")[0] in err


def test_an_embeddings_error_names_its_own_settings_in_both_syntaxes():
    embedding = VAEEmbedding(objectives={"bound": partial(VariationalBound, likelihood="bernoulli")})
    with pytest.raises(InputError) as caught:
        embedding.check_data(FEATURES, numbered_classes(2))
    assert caught.value.message.startswith("embedding.likelihood=bernoulli is for images")
    assert str(caught.value).startswith("settings={'embedding.likelihood': 'bernoulli'} is for images")


class Doses(Classes):
    """A stand-in for an outcome that is a number: one output, a squared error, and no activation."""

    kind, n_outputs = "doses", 1

    def network_loss(self, outputs, y):
        return (outputs[:, 0] - y).square()

    def from_network(self, outputs):
        return outputs


def test_the_outcome_gives_a_network_its_size_loss_and_activation(monkeypatch):
    monkeypatch.setitem(OUTCOMES, Doses.kind, Doses)
    data = witness_bags(16)
    learner = BagLearner(learning_rate=0.003, dropout=0, augment=0, trainer={"max_epochs": 20})
    fitted = copy_for(learner, FitContext(outcome=Doses(()))).fit(data.examples, 3 * data.y)
    del fitted.context  # which a saved model does not hold
    assert_allclose(fitted.infer(data.examples).values, 3 * data.y[:, None], atol=0.7)


@dataclass(eq=False, repr=False, kw_only=True)
class WholeLearner(BagLearner):
    """A subclass that gives its own network."""

    pooling: str = "gated"

    def module(self, architecture, recipe):
        return WholeModule(self, architecture, recipe)


class WholeModule(BagModule):
    def __init__(self, settings, architecture, recipe):
        super().__init__(architecture, recipe, settings.augment)
        self.pool = make_pooling(settings.pooling, architecture.width, 128)
        self.head = nn.Linear(architecture.width, settings.n_classes_)

    def classify(self, z, layout):
        h, attention = self.pool(z, layout)
        return self.head(h), attention

    def loss_terms(self, batch):
        return {"loss": F.cross_entropy(self(batch.labelled.x, batch.labelled.layout)[0], batch.y)}


@pytest.mark.parametrize("bags", [FEATURES, IMAGES], ids=["features", "images"])
def test_a_whole_network_trains_as_the_same_one_in_parts(bags):
    whole, composed = (learner(trainer=SHORT).fit(bags, Y).infer(bags) for learner in (WholeLearner, BagLearner))
    assert_array_equal(whole.probabilities, composed.probabilities)


@pytest.mark.parametrize("own", ["network", "aggregator"])
def test_a_users_part_is_saved_and_predicts(own, top_k):
    learner = WholeLearner() if own == "network" else BagLearner(aggregator=top_k, objectives=OBJECTIVES["both"])
    model = bare_model(witness_bags(12), BagLearning(learner.set_params(trainer=SHORT)), "used", Protocol(labels=8))
    loaded = fewlabel.load_model(model.save("model"), trusted=[__name__, "top_k"])
    assert_array_equal(loaded.predict_proba(list(FEATURES)), model.predict_proba(list(FEATURES)))


def test_a_whole_network_of_format_1_predicts_as_it_did():
    fitted = WholeLearner(trainer=SHORT).fit(FEATURES, Y)
    newer = {"aggregator", "objectives", "recipes", "encoder_", "recipe_"}
    old = WholeLearner.__new__(WholeLearner)
    vars(old).update({name: value for name, value in vars(fitted).items() if name not in newer})
    old.weights_ = {
        name: value for name, value in fitted.weights_.items() if name not in ("inputs.fences", "inputs.replacements")
    }
    assert_array_equal(upgraded(old).infer(FEATURES).probabilities, fitted.infer(FEATURES).probabilities)
