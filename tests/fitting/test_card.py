"""What a model's card says of the model itself."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases, noise, succeed
from made_up_outcomes import patients
from safetensors.numpy import load_file
from small_encoders import CELLS, store_network, write_cells

import fewlabel


def section(model, title):
    return model.card.text.partition(f"## {title}\n")[2].partition("\n## ")[0]


def test_it_names_the_label_the_columns_and_the_tested_cases_and_its_examples_run(monkeypatch):
    model = fewlabel.fit(fewlabel.read_table(cases(), "diagnosis"), "supervised", out="mine")
    assert '"diagnosis": "benign" or "Malignant" (positive)' in section(model, "What it predicts")
    assert re.search(r"3 columns: age \(usually \d.*marker .*site \(.*lyon", section(model, "Input"))
    assert "support vector machine" in section(model, "How it works")
    assert "40 cases" in section(model, "Who it was tested on")
    command, call = re.findall(r"(.*)\n```\n", section(model, "How to run it"))
    monkeypatch.chdir("mine")
    cases(seed=1).to_csv("new_cases.csv", index=False)
    succeed(*shlex.split(command)[1:])
    assert list(eval(call).prediction) == list(pd.read_csv("predictions.csv").prediction)


def test_it_names_the_event_and_the_encoder():
    data = fewlabel.read_table(
        patients()[["months", "died"]].join(noise(160).drop(columns="label")), "months", event="died"
    )
    assert 'the event in "died"' in section(fewlabel.fit(data, estimate=False), "What it predicts")
    store_network()
    write_cells()
    succeed("fit", *CELLS, "--no-estimate", "out=mine")
    encoder = next(word for word in CELLS if word.startswith("embedding.model=")).partition("=")[2]
    assert f"pretrained encoder {encoder}" in section(fewlabel.load_model("mine"), "Input")


@pytest.mark.parametrize("is_number", [False, True])
@pytest.mark.parametrize("classifier", [None, "svm_rbf", "linear", "random_forest"])
def test_it_says_that_it_holds_training_cases_just_if_its_files_do(classifier, is_number):
    table = noise(40, width=7)
    table = table.assign(label=np.random.default_rng(1).normal(size=40)) if is_number else table
    method = {"method": "supervised", "classifier": classifier} if classifier else {}
    model = fewlabel.fit(table, **method, estimate=False, out="mine")
    rows = table.drop(columns="label").to_numpy()
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    arrays = [one for one in load_file(Path("mine/model/weights.safetensors")).values() if one.shape[1:] == (7,)]
    holds_rows = any(np.abs(one[:, None] - rows).max(axis=2).min(initial=1) < 1e-4 for one in arrays)
    said = section(model, "Training data")
    assert ("It holds the features" in said, "no copy of a case" in said) == (holds_rows, not holds_rows)
