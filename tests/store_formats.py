"""Store what this version writes in formats/, for every later version to open: `python tests/store_formats.py`.

The archive holds its inputs, a study with its report, a labelling loop in `loop/`, and a model of every family with its
predictions. To keep it small, the networks' weights are rounded before they predict, and the two large image encoders
are left out.
"""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from helpers import OWN_SLIDES, cases, own_table, run, succeed, witness_bags, write_slides
from made_up_outcomes import patients
from PIL import Image
from small_encoders import CELLS, NOTES, notes, store_network, store_reader, write_cells

from fewlabel.models.folder import ABOUT, ARRAYS
from fewlabel.records import store
from fewlabel.serialisation import packing
from fewlabel.serialisation.digests import with_digests

FORMATS = Path(__file__).resolve().parent / "formats"
CURRENT = f"records{store.FORMAT_VERSION}_models{packing.FORMAT_VERSION}"
BRIEFLY = "trainer.max_epochs=3"


def images(folder):
    return ["dataset=bags", f"dataset.path={folder}", "dataset.labels=image_labels.csv"]


DATA = {
    "cases.csv": own_table(),
    "three.csv": own_table("three.csv"),
    "slides": OWN_SLIDES,
    "long.csv": ["dataset=bags", "dataset.path=long.csv"],
    "number.csv": ["dataset=table", "dataset.path=number.csv", "dataset.label=ki67"],
    "survival.csv": ["dataset=table", "dataset.path=survival.csv", "dataset.label=months", "dataset.event=died"],
    "cells": CELLS,
    "notes.csv": NOTES,
    "grey": images("grey"),
    "colour": images("colour"),
}
LABELLERS = [
    *("supervised", "all_labels", "bottleneck", "wasserstein_t0.8", "wasserstein_rounds", "connectivity"),
    *("connectivity1", "label_propagation", "label_spreading", "poisson", "self_training"),
]
CLASSIFIERS = ["svm", "logistic", "random_forest", "gradient_boosting", "mlp"]
COUNTERPARTS = ["linear", "svm_rbf", "gradient_boosting"]
MODELS = {
    "cases.csv": [
        *(f"method={name}" for name in (*LABELLERS, "committee", "auto", "ad_mil")),
        *(f"method=poisson classifier={name}" for name in CLASSIFIERS),
        "method=supervised classifier.C=[0.1,10]",
    ],
    "three.csv": ["method=auto", "method=committee", "method=supervised", "method=poisson classifier=logistic"],
    "slides": [
        *(f"method={name}" for name in ("auto", "ad_mil", "ssmilvae", "consistency_mil", "poisson")),
        *(f"method={name}" for name in ("clam", "dsmil", "transmil", "dtfd", "acmil")),
        "method=ad_mil method.pooling=max prelabel=poisson",
        "method=ad_mil protocol.validation=0.3 trainer.callbacks=early_stopping",
        "method=consistency_mil method.pooling=noisy_or",
        "method=contrastive_mil method.decides=instance",
        "method=poisson embedding=vae",
        "method=supervised embedding=prototypes",
    ],
    "long.csv": ["method=ad_mil method.pooling=attention"],
    **{
        data: ["method=auto", "method=ad_mil", *(f"method=supervised classifier={name}" for name in COUNTERPARTS)]
        for data in ("number.csv", "survival.csv")
    },
    "cells": ["method=auto", "method=fixmatch method.encoder=timm method.model=network"],
    "notes.csv": ["method=auto"],
    "grey": [
        *(f"method={name}" for name in ("auto", "ssmilvae", "consistency_mil", "supervised")),
        "method=ad_mil method.pooling=mean",
        "method=supervised embedding=vae",
    ],
    "colour": [
        "method=ssmilvae",
        "method=supervised embedding=pretrained embedding.size=32",
        "method=ad_mil embedding=pretrained embedding.size=32",
    ],
}


def write_inputs():
    patients(60, 40).drop(columns=["months", "died"]).to_csv("number.csv", index=False)
    patients(60, 40).drop(columns="ki67").to_csv("survival.csv", index=False)
    notes().to_csv("notes.csv", index=False)
    write_cells(labelled=3, unlabelled=2)
    store_network()
    store_reader()
    cases(60, 30).to_csv("cases.csv", index=False)
    rng, y = np.random.default_rng(0), np.arange(120) % 3
    angle = 2 * np.pi * rng.random(120)
    rings = pd.DataFrame({"u": (1 + 2 * y) * np.cos(angle), "v": (1 + 2 * y) * np.sin(angle)}).round(3)
    rings.assign(diagnosis=np.where(np.arange(120) < 24, np.array(list("abc"))[y], "")).to_csv("three.csv", index=False)
    write_slides(n=16)
    source = witness_bags(12)
    long = pd.DataFrame(np.concatenate(list(source.examples)).round(3)).add_prefix("f")
    sizes = source.examples.sizes
    long.assign(bag=np.repeat(source.ids, sizes), label=np.repeat(source.y, sizes)).to_csv("long.csv", index=False)
    for folder, shape in {"grey": (8, 8), "colour": (8, 8, 3)}.items():
        for bag, number in np.ndindex(8, 2):
            Path(folder, f"b{bag}").mkdir(parents=True, exist_ok=True)
            pixels = rng.integers(0, 128 + 127 * (bag % 2), shape, dtype=np.uint8)
            Image.fromarray(pixels).save(Path(folder, f"b{bag}", f"patch_{20 * number}_0.png"))
    Path("image_labels.csv").write_text("slide,label\n" + "".join(f"b{n},{'ab'[n % 2]}\n" for n in range(6)))


def label_in_rounds():
    """Leave two rounds of picks, a study and a model in loop/. loop_picks.csv says which cases were picked."""
    truth, settings = cases(200, 200, seed=1).diagnosis, [*own_table("loop.csv"), "out=loop"]
    table = cases(200, 20, seed=1)
    for _ in range(2):
        table.to_csv("loop.csv", index=False)
        succeed("suggest", *settings, "n=16")
        picks = pd.read_csv("loop/to_label.csv").pick.fillna("")
        table["diagnosis"] = table.diagnosis.mask(picks != "", truth)
    table.to_csv("loop.csv", index=False)
    table.assign(pick=picks)[["id", "pick"]].to_csv("loop_picks.csv", index=False)
    run(*settings, "method=supervised")
    succeed("fit", *settings, "method=supervised", "protocol.folds=2")


def coarsen(path):
    """Round large weight matrices to a few levels, which compress well."""
    arrays = safetensors.numpy.load_file(path)
    for key, array in arrays.items():
        if ".weights_." in key and array.ndim > 1 and array.size > 1000:
            step = 2.0 ** np.round(np.log2(array.std()))
            arrays[key] = ((array / step).round() * step + 0.0).astype(array.dtype)
    safetensors.numpy.save_file(arrays, path)
    described = path.with_name(ABOUT)
    about = json.loads(described.read_text())
    files = {name: path.with_name(name).read_bytes() for name in about["file_digests"]}
    described.write_bytes(with_digests(about, files))


def main():
    os.environ |= {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        write_inputs()
        run(*own_table(), "method=poisson,auto", "classifier=svm,logistic")
        run(*OWN_SLIDES, "method=ssmilvae,ad_mil", BRIEFLY, "report=true")
        label_in_rounds()
        listed = {}
        for data, settings in ((data, settings) for data, same in MODELS.items() for settings in same):
            folder = f"models/{len(listed):02}"
            estimate = "protocol.folds=2" if settings in ("method=auto", "method=ad_mil") else "--no-estimate"
            succeed("fit", *DATA[data], *settings.split(), BRIEFLY, estimate, f"out={folder}")
            coarsen(Path(folder, "model", ARRAYS))
            succeed("predict", f"{folder}/model", data, "--out", f"{folder}/predictions.csv")
            if data != "slides" or settings != "method=ad_mil":
                shutil.rmtree(f"{folder}/predictions_heatmaps", ignore_errors=True)
            listed[folder] = {"data": data, "settings": settings}
        Path("models.json").write_text(json.dumps(listed, indent=1))
        shutil.make_archive(str(FORMATS / CURRENT), "xztar")


if __name__ == "__main__":
    main()
