"""`embedding=pretrained`, on a small network with random weights that is stored as timm stores one."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from helpers import results, run
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from numpy.testing import assert_allclose
from safetensors.torch import save_file

from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags
from fewlabel.mil import pretrained
from fewlabel.mil.pretrained import PretrainedEmbedding

BAGS = Bags.from_list(list(np.random.default_rng(0).integers(0, 256, (2, 3, 3, 64, 64), dtype=np.uint8)))


def store(folder="network", seed=0, mean=0.5):
    torch.manual_seed(seed)
    network = timm.create_model("test_resnet").eval()
    Path(folder).mkdir(exist_ok=True)
    save_file(network.state_dict(), f"{folder}/model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": network.pretrained_cfg | {"mean": [mean] * 3}}
    Path(folder, "config.json").write_text(json.dumps(config))
    return network


def test_a_bags_row_is_the_mean_of_its_features():
    network = store(mean=0.3)
    network.reset_classifier(0)
    spread = torch.tensor(network.pretrained_cfg["std"])[:, None, None]
    with torch.no_grad():
        expected = [network((torch.tensor(bag) / 255 - 0.3) / spread).mean(dim=0) for bag in BAGS]
    assert_allclose(PretrainedEmbedding("network").fit(BAGS).transform(BAGS), np.stack(expected), atol=1e-4)


def test_the_digest_follows_weights_and_preprocessing_alone():
    def digest(folder="network", **changes):
        store(folder, **changes)
        return PretrainedEmbedding(folder).weights_digest()

    assert digest() == digest("elsewhere")
    assert len({digest(), digest(seed=1), digest(mean=0.4)}) == 3


def test_a_fitted_embedding_refuses_other_weights():
    store()
    embedding = PretrainedEmbedding("network").fit(BAGS)
    before = embedding.transform(BAGS)
    store(seed=1)
    with pytest.raises(InputError, match="have changed since this model was fitted"):
        embedding.transform(BAGS)
    store()
    assert_allclose(embedding.transform(BAGS), before)


def test_features_are_cached_and_serve_both_families(monkeypatch):
    store()
    small = ["dataset=digit_bags", "dataset.n_train=12", "dataset.n_test=4", "dataset.bag_size=2", "protocol.labels=8"]
    words = [*small, "embedding=pretrained", "embedding.model=network", "embedding.size=32", "trainer.max_epochs=1"]
    run(*words, "method=label_spreading")
    monkeypatch.delattr(pretrained._Features, "_compute")
    run(*words, "method=ad_mil")
    assert len(results()) == 6
    assert results().variant.str.contains("embedding=pretrained").all()


def test_the_default_model_loads():
    embedding = PretrainedEmbedding()
    try:
        hf_hub_download(embedding.model, "config.json")
    except LocalEntryNotFoundError:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("huggingface.co cannot be reached")
    assert embedding.fit(BAGS).transform(BAGS).shape == (2, 512)
