"""A model as a user meets it: fitted, saved, and applied to new cases."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import OWN_SLIDES, cases, cli, own_table, run, succeed, write_slides
from numpy.testing import assert_allclose, assert_array_equal

import fewlabel
from fewlabel.core.errors import InputError


@pytest.fixture(scope="module")
def fitted_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    with contextlib.chdir(folder):
        cases().to_csv("cases.csv", index=False)
        return folder, succeed("fit", *own_table(), "method=wasserstein_t0.8", "protocol.folds=2", "out=mine")


@pytest.fixture
def fitted(fitted_once):
    folder, printed = fitted_once
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    return printed


def read(path):
    return pd.read_csv(path, dtype={"id": str})


def test_labels_file(fitted):
    labels, source = read("mine/labels.csv"), cases()
    assert list(labels.id) == list(source.id)
    assert list(labels.label[:40]) == list(source.diagnosis[:40])
    assert (set(labels.source[:40]), set(labels.source[40:])) == ({"given"}, {"inferred", "abstained"})
    assert list(labels.label.isna()) == list(labels.source == "abstained")
    assert sorted(labels.label_next[40:]) == list(range(1, 41))
    assert f"labelling next: {labels.id[labels.label_next.idxmin()]}" in fitted


@pytest.mark.filterwarnings("ignore:site has values")
def test_predict_matches_columns_by_name(fitted):
    new = cases(seed=1)
    new.loc[0, "site"] = "never seen"
    new[["site", "id", "marker", "age"]].rename(columns=str.upper).to_csv("new.csv", sep=";", decimal=",", index=False)
    succeed("predict", "mine/model", "new.csv", "--out", "out/p.csv")
    written = read("out/p.csv")
    assert list(written) == ["id", "prediction", "p_benign", "p_Malignant", "prediction_set", "unfamiliar"]
    pd.testing.assert_frame_equal(written, fewlabel.load_model("mine/model").predict(new), check_dtype=False)
    assert ((written.prediction == "Malignant") == (np.arange(80) % 3 == 0)).mean() > 0.75
    new.drop(columns="age").to_csv("short.csv")
    assert "lacks columns that the model needs: age" in cli("predict", "mine/model", "short.csv").err


def test_nothing_is_overwritten_unasked(fitted):
    before = Path("mine/model/model.json").read_text()
    assert "--overwrite" in cli("fit", *own_table(), "out=mine").err
    assert Path("mine/model/model.json").read_text() == before
    assert "your input" in cli("predict", "mine/model", "cases.csv", "--out", "cases.csv").err
    assert "Fitted auto" in succeed("fit", *own_table(), "out=mine", "--overwrite", "--no-estimate")
    write_slides()
    assert "destroy your input" in cli("fit", *OWN_SLIDES, "out=.", "--overwrite").err


@pytest.mark.usefixtures("blank_pictures")
def test_bags_get_attention_with_coordinates_and_heatmaps_on_any_device():
    bags = write_slides(n=12)
    succeed("fit", *OWN_SLIDES, "method=ad_mil", "trainer.max_epochs=2", "protocol.folds=2", "out=mine")
    succeed("predict", "mine/model", "slides")
    attention = read("predictions_attention.csv")
    assert attention.groupby("id").size().to_dict() == {name: len(bag) for name, bag in bags.items()}
    assert_allclose(attention.groupby("id").attention.sum(), 1, atol=1e-5)
    assert_array_equal(attention[["x", "y"]], 256 * np.column_stack(np.divmod(attention.instance, 3)))
    assert {path.stem for path in Path("predictions_heatmaps").glob("*.png")} == set(bags)
    model = fewlabel.load_model("mine/model")
    assert_allclose(
        model.predict_proba([bags["P00-0.A1"]])[0], read("predictions.csv").iloc[0, 2:4].astype(float), 1e-5
    )
    with pytest.raises(InputError, match="trained on 5"):
        model.predict([np.ones((2, 3))])

    # A model that was trained for a GPU predicts where there is none.
    expected = model.predict_proba("slides")
    model.method.learner_.trainer["accelerator"] = "cuda"
    assert_array_equal(model.predict_proba("slides"), expected)


def test_a_newer_format_is_refused():
    cases().to_csv("cases.csv", index=False)
    Path("mine/model").mkdir(parents=True)
    Path("mine/model/model.json").write_text(json.dumps({"format": 99}))
    assert "newer fewlabel" in cli("predict", "mine/model", "cases.csv").err


@pytest.mark.parametrize("name", ["my cases, été [v2] a=b (1).csv", "${x}'s.csv", "2024"])
def test_paths_work_as_typed(name, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    cases().to_csv(name, index=False)
    run(*own_table(f"~/{name}"), f"out=~/{name} study")
    succeed("fit", *own_table(name), "method=supervised", "--no-estimate", f"out={name} fit")
    succeed("predict", f"~/{name} fit/model", name, "--out", f"{name} out.csv")
    assert len(read(f"{name} study/results.csv")) == 2
    assert len(read(f"{name} out.csv")) == 80


def test_no_cell_runs_as_a_formula():
    table = cases().replace({"benign": "=1+1", "Malignant": "-1"})
    table.assign(id="@" + table.id).to_csv("cases.csv", index=False)
    succeed("fit", *own_table(), "method=supervised", "--no-estimate", "out=mine")
    succeed("predict", "mine/model", "cases.csv")
    for written, column in ((read("mine/labels.csv"), "label"), (read("predictions.csv"), "prediction")):
        assert set(written[column]) == {"'=1+1", "-1"}
        assert written.id.str.startswith("'@").all()
