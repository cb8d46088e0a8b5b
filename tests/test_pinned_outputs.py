"""A built-in method may change its predictions only together with its key, or stored records would go stale.

If this fails because a change was meant, raise the changed part's version in methods/catalogue.py, and then run this
file to pin the new outputs.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import METHODS, blobs, configured, witness_bags

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.methods.part import parts_in
from fewlabel.study.fold import run_fold
from fewlabel.study.identity import Fingerprints
from fewlabel.study.splits import Protocol, make_split

PINS = Path(__file__).with_name("pinned_outputs.json")
PINNED_TORCH = "2.14"
NETWORKS = ["method=ad_mil", "method=ssmilvae", "method=consistency_mil method.start_accuracy=0", "method=auto"]
NETWORKS += ["method=contrastive_mil method.contrast_steps=2 method.decides=instance"]
CASES = [
    *(("table", f"method={name}") for name in METHODS if not name.endswith(("_t0.2", "_t0.4", "_t0.6"))),
    *(("table", f"classifier={name}") for name in ("svm", "logistic", "random_forest", "mlp")),
    ("table", "classifier.C=[0.01,10]"),
    ("features", "embedding=prototypes"),
    *((data, settings) for data in ("features", "grey", "colour") for settings in NETWORKS),
    *(("features", settings) for settings in ("method=poisson", "embedding=vae", "method=ad_mil prelabel=poisson")),
]


def dataset(kind):
    if kind in ("table", "features"):
        return blobs(160, 3, gap=1.5) if kind == "table" else witness_bags(48)
    rng, y = np.random.default_rng(0), np.arange(48) % 2
    shape = (3, 1 if kind == "grey" else 3, 8, 8)
    bags = Bags.from_list([rng.integers(0, 160 + 90 * label, shape, dtype=np.uint8) for label in y])
    return Dataset(kind, bags, y, ("a", "b"), np.arange(48).astype(str))


def has_network(kind, settings):
    method, _ = configured("table" if kind == "table" else "bags", *settings.split())
    return any(part.network_accelerator() for part in parts_in(method))


def outputs(kind, settings):
    data = dataset(kind)
    words = [*settings.split(), "trainer.max_epochs=7", "trainer.precision=32", "trainer.accelerator=cpu"]
    method, unlabelled = configured(data.kind, *words)
    split = make_split(data, Protocol(folds=8, labels=50 if kind == "table" else 12, sampling="proportional"), 0, 0)
    probabilities = run_fold(method, unlabelled, split, 1, 0, 0).probabilities
    return {"key": Fingerprints().of(method), "probabilities": probabilities[:6, 0].round(5).tolist()}


@pytest.mark.parametrize(("kind", "settings"), CASES)
def test_outputs_change_only_with_the_key(kind, settings):
    pinned, found = json.loads(PINS.read_text())[f"{kind} {settings}"], outputs(kind, settings)
    assert found["key"] == pinned["key"], "A version or a default changed. Run this file to pin the new outputs."
    if has_network(kind, settings) and torch.__version__ < PINNED_TORCH:
        pytest.skip("An older PyTorch draws other random numbers, and its version is in a cell's key.")
    assert found["probabilities"] == pytest.approx(pinned["probabilities"], abs=2e-3), "Raise the part's version."


if __name__ == "__main__":
    old = json.loads(PINS.read_text()) if PINS.exists() else {}
    new = {" ".join(case): outputs(*case) for case in CASES}
    # Outputs under an old key are not pinned anew: that would hide the change that the test is there to show.
    kept = {name: old[name] if old.get(name, {}).get("key") == pin["key"] else pin for name, pin in new.items()}
    PINS.write_text(
        "{\n" + ",\n".join(f" {json.dumps(name)}: {json.dumps(pin)}" for name, pin in kept.items()) + "\n}\n"
    )
