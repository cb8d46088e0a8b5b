"""A built-in method may change its predictions only together with its key, or stored records would go stale.

If this fails because a change was meant, raise the changed part's version in parts/catalogue.py, and then run this
file to pin the new outputs.

Networks run in 64 bits here. Each CPU's kernels round their sums differently, and training amplifies the difference
until it changes a choice, such as an instance's nearest neighbour. In 32 bits, that moves a probability by up to 0.06.
"""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import METHODS, blobs, configured, witness_bags

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.parts.base import parts_in
from fewlabel.study.fingerprints import Fingerprints
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, make_split

PINS = Path(__file__).with_name("pinned_outputs.json")
PINNED_TORCH = "2.14"
NETWORKS = [
    "method=ad_mil",
    "method=ssmilvae",
    "method=consistency_mil method.start_accuracy=0 method.confidence=0.5",  # so that the teacher counts in 7 epochs
    "method=contrastive_mil method.contrast_steps=2 method.decides=instance",
]
AUTO_CONTRAST = "method.bags.image_network.objectives.contrast"
CASES = [
    *(("table", f"method={name}") for name in METHODS if not name.endswith(("_t0.2", "_t0.4", "_t0.6"))),
    *(("table", f"classifier={name}") for name in ("svm", "logistic", "random_forest", "mlp")),
    ("table", "classifier.C=[0.01,10]"),
    ("features", "embedding=prototypes"),
    *((data, settings) for data in ("features", "grey", "colour") for settings in NETWORKS),
    ("features", "method=auto"),
    *((data, f"method=auto {AUTO_CONTRAST}.contrast_steps=2") for data in ("grey", "colour")),
    *(("features", settings) for settings in ("method=poisson", "embedding=vae", "method=ad_mil prelabel=poisson")),
]


def dataset(kind):
    if kind in ("table", "features"):
        return blobs(160, 3, gap=1.5) if kind == "table" else witness_bags(48)
    rng, y = np.random.default_rng(0), np.arange(48) % 2
    shape = (3, 1 if kind == "grey" else 3, 8, 8)
    bags = Bags.from_list([rng.integers(0, 160 + 90 * label, shape, dtype=np.uint8) for label in y])
    return Dataset(kind, bags, y, ("a", "b"), np.arange(48).astype(str))


@contextmanager
def in_64_bits():
    """Draw the first weights and the augmentations in 64 bits too, and predict in them."""
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def method_of(kind, settings):
    words = [*settings.split(), "trainer.max_epochs=7", "trainer.precision=64", "trainer.accelerator=cpu"]
    return configured("table" if kind == "table" else "bags", *words)


def outputs(kind, method, unlabelled):
    protocol = Protocol(folds=8, labels=50 if kind == "table" else 12, sampling="proportional")
    with in_64_bits():
        probabilities = run_fold(method, unlabelled, make_split(dataset(kind), protocol, 0, 0), 1, 0, 0).predictions
    return {"key": Fingerprints().of(method), "probabilities": probabilities[:6, 0].round(9).tolist()}


@pytest.mark.parametrize(("kind", "settings"), CASES)
def test_outputs_change_only_with_the_key(kind, settings):
    method, unlabelled = method_of(kind, settings)
    pinned, found = json.loads(PINS.read_text())[f"{kind} {settings}"], outputs(kind, method, unlabelled)
    assert found["key"] == pinned["key"], "A version or a default changed. Run this file to pin the new outputs."
    has_network = any(part.network_accelerator() for part in parts_in(method))
    if has_network and torch.__version__ < PINNED_TORCH:
        pytest.skip("An older PyTorch draws other random numbers, and its version is in a cell's key.")
    tolerance = 1e-6 if has_network else 1e-4  # of the others, some stop an optimiser early or filter in 32 bits
    assert found["probabilities"] == pytest.approx(pinned["probabilities"], abs=tolerance), "Raise the part's version."


if __name__ == "__main__":
    old, pins = json.loads(PINS.read_text()) if PINS.exists() else {}, {}
    for kind, settings in CASES:
        name, (method, unlabelled) = f"{kind} {settings}", method_of(kind, settings)
        # Outputs under an old key are not pinned anew: that would hide the change that the test is there to show.
        has_old_key = old.get(name, {}).get("key") == Fingerprints().of(method)
        pins[name] = old[name] if has_old_key else outputs(kind, method, unlabelled)
    PINS.write_text(
        "{\n" + ",\n".join(f" {json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items()) + "\n}\n"
    )
