"""Images and text through every command."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, cli, results, run, succeed
from numpy.testing import assert_allclose
from PIL import Image
from small_encoders import CELLS, NOTES, notes, picture, store_network, store_reader, write_cells

import fewlabel

pytestmark = pytest.mark.usefixtures("blank_pictures")
QUIETLY = {"workers": 1, "report": False, "verbose": False}


def test_every_method_runs_on_images():
    store_network()
    write_cells(labelled=4, unlabelled=2)
    run(*CELLS, "dataset.image_size=12", f"method={','.join(METHODS)}", "trainer.max_epochs=1", "protocol.twins=false")
    assert set(results().method) == set(METHODS)


def test_networks_train_on_pixels_and_show_no_attention():
    write_cells()
    words = ["dataset=images", "dataset.path=cells", "dataset.image_size=8", "method=ad_mil", "trainer.max_epochs=15"]
    assert "  Balanced accuracy  " in run(*words, "report=true")
    assert results().balanced_accuracy.mean() > 0.9
    succeed("fit", *words, "--no-estimate", "out=study")
    succeed("predict", "study/model", "cells")
    assert not [*Path().rglob("*attention*"), *Path().rglob("*heatmaps*")]


def test_a_model_of_images_predicts_and_leaves_out_those_that_it_saw():
    store_network()
    write_cells()
    truth = write_cells("new", 4, 0, seed=1)
    succeed("fit", *CELLS, "protocol.folds=3", "workers=1", "out=study")
    assert "network" in Path("study/model/model_card.md").read_text()
    Image.fromarray(np.random.default_rng(0).integers(0, 2, (40, 40), dtype=np.uint8) * 255).save("new/noise.png")
    succeed("predict", "study/model", "new")
    predicted = pd.read_csv("predictions.csv", index_col="id")
    assert predicted.prediction.drop("noise.png").to_dict() == truth
    assert predicted.unfamiliar["noise.png"] and predicted.unfamiliar.sum() <= 2

    one = next(Path("new/red").iterdir())
    assert_allclose(fewlabel.load_model("study").predict(one).p_red, predicted.p_red[one.name], atol=1e-5)
    Image.open(next(Path("cells/red").iterdir())).save("new/red/again.jpg", quality=80)
    assert fewlabel.evaluate(fewlabel.load_model("study"), "new").confusion.cases.sum() == len(truth)


def test_a_model_keeps_the_scale_of_16_bit_images():
    store_network()
    for number in range(12):
        name, gain = [("dim", 3), ("bright", 15)][number % 2]
        Path("cells", name).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(picture(number).convert("L"), np.uint16) * gain).save(f"cells/{name}/{number}.tif")
    succeed("fit", *CELLS, "--no-estimate", "out=study")
    model = fewlabel.load_model("study")
    assert set(model.predict("cells/dim").prediction) == {"dim"}  # alone, they would have got a scale of their own
    Image.fromarray(np.asarray(picture(0).convert("L"), np.uint16) * 256).save("deeper.tif")
    with pytest.raises(fewlabel.InputError, match="mostly outside the model's scale"):
        model.predict("deeper.tif")
    Image.fromarray(np.ones((8, 8), np.float32)).save("fractions.tif")
    with pytest.raises(fewlabel.InputError, match="no scale"):
        model.predict("fractions.tif")


def test_picks_are_known_after_they_were_moved_into_their_folders():
    store_network()
    truth = write_cells()
    succeed("suggest", *CELLS, "n=8", "check=2", "out=study")
    picks = pd.read_csv("study/to_label.csv").dropna(subset="pick")
    for name in picks.id:
        shutil.move(f"cells/unlabelled/{name}", f"cells/{truth[name]}/new_{name}")
    run(*CELLS, "method=supervised")
    scored = set(fewlabel.load_study("study").out_of_fold.id)
    assert [f"new_{name}" in scored for name in picks.id] == list(picks.pick == "check")


def test_class_folders_that_are_read_as_bags_are_pointed_to_images():
    write_cells()
    assert "dataset=images" in cli("run", "dataset=bags", "dataset.path=cells").err


def test_a_model_of_text_predicts_new_and_empty_texts():
    store_reader()
    notes().to_csv("notes.csv", index=False)
    succeed("fit", *NOTES, "protocol.folds=3", "workers=1", "out=study")
    new = notes(20, seed=1).assign(id=[f"n{number}" for number in range(20)])
    new.loc[0, "report"] = ""
    new.to_csv("new.csv", index=False)
    succeed("predict", "study/model", "new.csv")
    predicted = pd.read_csv("predictions.csv")
    assert list(predicted.prediction[1:]) == list(new.label[1:])
    assert predicted.unfamiliar[0]
    assert list(fewlabel.load_model("study").predict(list(new.report[1:])).prediction) == list(new.label[1:])


@pytest.mark.parametrize("telling", ["report", "marker"])
def test_text_and_other_columns_are_each_used_where_they_tell(telling):
    store_reader()
    rng, table = np.random.default_rng(0), notes(80, 80)
    table["marker"] = rng.normal(size=80).round(2) + (5 * (table.label == "lung") if telling == "marker" else 0)
    if telling == "marker":
        table["report"] = rng.permutation(table.report)
    data = fewlabel.read_table(table, "label", text=["report"])
    study = fewlabel.run(data, "auto", folds=3, repeats=1, settings={"embedding.model": "reader"}, **QUIETLY)
    assert study.results.balanced_accuracy.mean() > 0.9


def test_the_report_quotes_a_wrong_label_as_text_and_wandb_does_not():
    store_reader()
    table = notes(40, 30)
    table.loc[0, ["report", "label"]] = [table.report[0] + " <b>secret</b>", "lung"]
    table.to_csv("notes.csv", index=False)
    run(*NOTES, "method=auto", "report=true", "tracker=wandb")
    assert "&lt;b&gt;secret" in Path("study/report/index.html").read_text()
    sent = [path.read_bytes() for path in Path("study/wandb").rglob("*") if path.is_file()]
    assert sent and not any(b"secret" in content for content in sent)


def test_the_default_encoder_learns_from_unlabelled_reviews(real_data):
    reviews = pd.read_csv(real_data / "suite/text/customer_reviews.csv.gz")[:400]
    data, budget = fewlabel.read_table(reviews, "label"), {"labels": 8, "sampling": "proportional"}
    try:
        study = fewlabel.run(data, ["auto", "supervised"], classifier="logistic", repeats=1, **budget, **QUIETLY)
    except fewlabel.InputError as error:
        if os.environ.get("CI") or "cannot be downloaded" not in str(error):
            raise
        pytest.skip("huggingface.co cannot be reached")
    scores = study.results.groupby("method").balanced_accuracy.mean()
    assert scores["auto"] > max(0.8, scores["supervised"] + 0.05)
