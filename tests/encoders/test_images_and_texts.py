"""The encoders against their libraries' own loops, and what their cache spares."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import timm
import torch
from helpers import cli, results, run
from numpy.testing import assert_allclose
from PIL import Image, ImageFile
from sklearn.preprocessing import normalize
from small_encoders import CELLS, NOTES, TOPICS, notes, picture, store_network, store_reader, write_cells

from fewlabel import InputError, read_images
from fewlabel.data.examples import Table
from fewlabel.encoders.embedding import PretrainedEmbedding
from fewlabel.encoders.images import ImageEncoder
from fewlabel.readers.bags import folder_bags
from fewlabel.study import runner, workers


def vectors(texts, **settings):
    table = Table(pd.DataFrame({"text": texts}), ("text",))
    return PretrainedEmbedding("reader", **settings).fit(table).transform(table)


def test_images_get_their_models_own_preprocessing():
    network = store_network(interpolation="bicubic", crop_pct=0.8, mean=[0.2, 0.4, 0.6], input_size=[3, 64, 64])
    network.reset_classifier(0)
    write_cells(labelled=2, unlabelled=0)
    dataset = read_images("cells")
    transform = timm.data.create_transform(
        64, crop_pct=0.8, interpolation="bicubic", mean=(0.2, 0.4, 0.6), std=(0.5,) * 3
    )
    files = [next(Path("cells").rglob(name)) for name in dataset.ids.tolist()]
    with torch.no_grad():
        expected = network(torch.stack([transform(Image.open(path)) for path in files]))
    found = PretrainedEmbedding("network").fit(dataset.examples).transform(dataset.examples)
    assert_allclose(found, normalize(expected), atol=1e-5)


def test_texts_get_their_models_own_prompt():
    model, texts = store_reader(prompts={"query": "the patient "}), list(notes(6).report)
    assert_allclose(vectors(texts), normalize(model.encode(texts, prompt="the patient ")), atol=1e-5)
    assert_allclose(vectors(texts, prompt=""), normalize(model.encode(texts)), atol=1e-5)


def test_the_end_of_a_long_text_counts_and_an_empty_one_has_no_vector():
    store_reader()
    start = "the " * 200
    heart, lung, empty = vectors([start + TOPICS["heart"], start + TOPICS["lung"], None])
    assert np.abs(heart - lung).max() > 0.005 and np.isnan(empty).all()


def forbid_decoding(monkeypatch):
    monkeypatch.setattr(ImageFile.ImageFile, "load", None)
    monkeypatch.setattr(ImageEncoder, "compute", None)


def test_a_second_command_decodes_no_image_even_if_it_was_renamed(monkeypatch):
    store_network()
    write_cells()
    run(*CELLS, "method=supervised")
    first = next(Path("cells/red").iterdir())
    first.rename(first.with_stem("renamed"))
    forbid_decoding(monkeypatch)
    run(*CELLS, "method=auto", "out=second")
    assert len(results("second")) == 4


@pytest.mark.parametrize("in_memory", [0, 2**30])
def test_nor_does_it_decode_the_patches_of_bags(monkeypatch, in_memory):
    monkeypatch.setattr(folder_bags, "IN_MEMORY_BYTES", in_memory)
    store_network()
    for bag, patch in np.ndindex(12, 2):
        Path(f"bags/b{bag}").mkdir(parents=True, exist_ok=True)
        picture((bag, patch)).save(f"bags/b{bag}/{patch}.png")
    pd.DataFrame({"bag": [f"b{bag}" for bag in range(8)], "label": ["a", "b"] * 4}).to_csv("labels.csv", index=False)
    words = ["dataset=bags", "dataset.path=bags", "dataset.labels=labels.csv", *CELLS[2:], "method=supervised"]
    run(*words)
    forbid_decoding(monkeypatch)
    run(*words, "out=second")
    pd.testing.assert_frame_equal(results().drop(columns="seconds"), results("second").drop(columns="seconds"))


def test_no_fold_needs_the_network(monkeypatch):
    store_reader()
    notes().to_csv("notes.csv", index=False)

    def run_folds(folds, *others):
        workers.encode_ahead(folds)
        monkeypatch.setattr("fewlabel.encoders.texts._load", None)
        workers.run_folds(folds, *others)

    monkeypatch.setattr(runner, "run_folds", run_folds)
    run(*NOTES, "method=auto", "protocol.sampling=chosen", "protocol.labels=6")
    assert len(results()) == 4


def test_a_models_own_code_is_never_run():
    store_reader()
    Path("reader/mine.py").write_text("open('ran', 'w')\nclass Mine: ...")
    modules = json.loads(Path("reader/modules.json").read_text())
    modules[-1]["type"] = "mine.Mine"
    Path("reader/modules.json").write_text(json.dumps(modules))
    with pytest.raises(InputError, match="no code of its own"):
        vectors(["a cough"])
    assert not Path("ran").exists()


def test_without_a_network_the_message_says_what_to_download(monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    notes().to_csv("notes.csv", index=False)
    status, _, message = cli("run", *NOTES[:2], "embedding.model=lab/reader")
    assert status == 2 and "hf download lab/reader" in message


def test_an_encoder_for_the_other_kind_of_data_is_refused():
    store_network()
    shutil.copytree("network", "reader")
    notes().to_csv("notes.csv", index=False)
    assert "Text needs a model of sentence-transformers" in cli("run", *NOTES).err
