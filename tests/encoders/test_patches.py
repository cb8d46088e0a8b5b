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
from small_encoders import store_network

from fewlabel.core.errors import InputError
from fewlabel.data.examples import Bags
from fewlabel.encoders.embedding import PretrainedEmbedding
from fewlabel.encoders.images import ImageEncoder
from fewlabel.outcomes.classes import Classes

BAGS = Bags.from_list(list(np.random.default_rng(0).integers(0, 256, (2, 3, 3, 64, 64), dtype=np.uint8)))


def test_a_bags_row_is_the_mean_of_its_features():
    network = store_network(mean=[0.3] * 3, crop_pct=1)
    network.reset_classifier(0)
    spread = torch.tensor(network.pretrained_cfg["std"])[:, None, None]
    with torch.no_grad():
        expected = [network((torch.tensor(bag) / 255 - 0.3) / spread).mean(dim=0) for bag in BAGS]
    assert_allclose(PretrainedEmbedding("network").fit(BAGS).transform(BAGS), np.stack(expected), atol=1e-4)


def test_the_digest_follows_weights_and_preprocessing_alone():
    def digest(folder="network", **changes):
        store_network(folder, **changes)
        return PretrainedEmbedding(folder).weights_digest()

    assert digest() == digest("elsewhere")
    assert len({digest(), digest(seed=1), digest(mean=[0.4] * 3)}) == 3


def test_a_fitted_embedding_refuses_other_weights():
    store_network()
    embedding = PretrainedEmbedding("network").fit(BAGS)
    before = embedding.transform(BAGS)
    store_network(seed=1)
    with pytest.raises(InputError, match="have changed since this model was fitted"):
        embedding.transform(BAGS)
    store_network()
    assert_allclose(embedding.transform(BAGS), before)


def test_features_are_cached_and_serve_both_families(monkeypatch):
    store_network()
    small = ["dataset=digit_bags", "dataset.n_train=12", "dataset.n_test=4", "dataset.bag_size=2", "protocol.labels=8"]
    words = [*small, "embedding=pretrained", "embedding.model=network", "embedding.size=32", "trainer.max_epochs=1"]
    run(*words, "method=label_spreading")
    monkeypatch.setattr(ImageEncoder, "compute", None)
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


def store_transformer():
    """As Virchow is stored: with layers that its name does not give, and with no pooling."""
    layers = {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": torch.nn.SiLU, "init_values": 0.5}
    network = timm.create_model("test_vit", num_classes=0, global_pool="", img_size=64, **layers).eval()
    Path("vit").mkdir()
    save_file(network.state_dict(), "vit/model.safetensors")
    preprocessing = network.pretrained_cfg | {"input_size": [3, 64, 64], "num_classes": 0, "crop_pct": 1}
    config = {"architecture": "test_vit", "model_args": {"global_pool": "", "img_size": 64}}
    Path("vit/config.json").write_text(json.dumps(config | {"pretrained_cfg": preprocessing}))
    return network, {"mlp_layer": "timm.layers.SwiGLUPacked", "act_layer": "torch.nn.SiLU", "init_values": 0.5}


def test_a_network_gets_its_constructors_arguments():
    network, arguments = store_transformer()
    with torch.no_grad():
        tokens = network(torch.tensor(BAGS[0]) / 127.5 - 1)
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)
    found = [
        PretrainedEmbedding("vit", arguments=arguments, precision=precision).fit(BAGS).encode_instances(BAGS)[0]
        for precision in (None, "bf16-mixed")
    ]
    assert_allclose(found[0], expected, atol=1e-4)
    assert 1e-4 < np.abs(found[1] - found[0]).max() < 0.1
    small = ["dataset=digit_bags", "dataset.n_train=12", "dataset.n_test=4", "dataset.bag_size=2", "protocol.labels=8"]
    typed = [f"embedding.arguments.{name}={value}" for name, value in arguments.items()]
    run(*small, "embedding=pretrained", "embedding.model=vit", *typed)
    assert len(results()) == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"arguments": None}, "embedding.arguments"),
        ({"size": 40}, "cannot encode images of 40 pixels"),
        ({"arguments": {"act_layer": "os.system"}}, "must name a layer"),
    ],
)
def test_a_network_that_cannot_work_is_refused_before_training(changes, message):
    embedding = PretrainedEmbedding("vit", arguments=store_transformer()[1]).set_params(**changes)
    with pytest.raises(InputError, match=message):
        embedding.check_data(BAGS, Classes(("a", "b")))
