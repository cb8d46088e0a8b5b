"""FixMatch, and fine-tuning a pretrained network."""

import shutil
from functools import partial

import numpy as np
import pytest
import torch
from helpers import results, run, succeed, witness_bags
from numpy.testing import assert_allclose, assert_array_equal
from small_encoders import store_network, write_cells
from torch.nn import functional as F

import fewlabel
from fewlabel.data.examples import Bags
from fewlabel.mil.backbones import Timm
from fewlabel.mil.learner import BagLearner
from fewlabel.mil.objectives.fixmatch import FixMatch
from fewlabel.mil.packing import Batch, Layout, PackedBags

IMAGES = Bags.from_list(list(np.random.default_rng(0).integers(0, 256, (8, 2, 3, 32, 32), np.uint8)))
TUNED = ["dataset=images", "dataset.path=cells", "method=fixmatch", "method.encoder=timm", "method.model=network"]


def test_only_confident_predictions_teach_and_the_mean_is_over_all_bags():
    data = witness_bags(24)
    objectives = {"label": "label", "fixmatch": partial(FixMatch, confidence=0.6)}
    network = BagLearner(objectives=objectives, trainer={"max_epochs": 15}).fit(data.examples, data.y).network()
    bags = PackedBags(torch.tensor(np.concatenate(list(data.examples))), Layout.of(torch.tensor(data.examples.sizes)))
    with torch.no_grad():  # outside training nothing is augmented, so both views are the same
        terms = network.loss_terms(Batch(bags, torch.tensor(data.y), bags))
        highest = F.softmax(network(bags.x, bags.layout)[0], dim=1).max(dim=1).values.numpy()
    assert 0 < terms["confident_share"] < 1
    assert terms["fixmatch"].item() == pytest.approx(-np.log(highest[highest >= 0.6]).sum() / 24, rel=1e-5)


def test_a_backbone_starts_from_its_weights_and_only_its_unfrozen_layers_move():
    original = store_network()
    encoder = Timm(model="network", side=None, frozen=0.5, encoder_rate=0.1)
    learner = BagLearner(encoder=encoder, learning_rate=1e-3, trainer={"max_epochs": 1, "precision": 32})
    tuned = learner.fit(IMAGES, np.arange(8) % 2).network().encoder[0].network.state_dict()
    moved = {name: (value - original.state_dict()[name]).abs().max().item() for name, value in tuned.items()}
    assert moved["conv1.0.weight"] == 0 and not any(size for name, size in moved.items() if "running" in name)
    assert max(moved.values()) == pytest.approx(1e-4, rel=0.01)  # Adam's first step is as large as its rate


def test_a_frozen_backbone_gives_timms_own_features():
    original = store_network()
    learner = BagLearner(encoder=Timm(model="network", side=None, frozen=1, encoder_rate=1), trainer={"max_epochs": 1})
    network, pixels = learner.fit(IMAGES, np.arange(8) % 2).network(), torch.tensor(IMAGES[0])
    mean, std = (torch.tensor(original.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    with torch.no_grad():
        expected = original.forward_head(original.forward_features((pixels / 255 - mean) / std), pre_logits=True)
        assert_allclose(network.embed(pixels), expected, atol=1e-5)


def test_fixmatch_fine_tunes_on_images_and_its_model_needs_no_other_file():
    store_network()
    write_cells()
    brief = ["trainer.max_epochs=2", "method.confidence=0", "method.side=48"]
    run(*TUNED, *brief)
    assert set(results().method) == {"fixmatch", "fixmatch_twin"}
    curves = {cell.cell.method: cell.records[0].history for cell in fewlabel.load_study("study").cells}
    assert curves["fixmatch"]["confident_share"] == [1, 1] and "fixmatch" not in curves["fixmatch_twin"]
    succeed("fit", *TUNED, *brief, "--no-estimate", "out=mine")
    before = fewlabel.load_model("mine").predict_proba("cells")
    shutil.rmtree("network")
    assert_array_equal(fewlabel.load_model("mine").predict_proba("cells"), before)
