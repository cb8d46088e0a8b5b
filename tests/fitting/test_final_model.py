"""Where a fit gets its held-out predictions, and what its card says."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, own_table, succeed
from made_up_cohorts import QUICK, cohort, copy_fitted

import fewlabel
from fewlabel.fitting import estimating


@pytest.fixture
def printed(tmp_path_factory):
    return copy_fitted(tmp_path_factory)


def test_the_card_tells_the_score_the_columns_and_the_limits(printed):
    model, card = fewlabel.load_model("mine"), Path("mine/model/model_card.md").read_text(encoding="utf-8")
    value, low, high = model.card.expected["balanced_accuracy"]
    assert low < 0.841 < high  # the best that these classes allow
    assert all(f"Balanced accuracy: {value:.3f} (95% CI {low:.3f} to {high:.3f})" in text for text in (printed, card))
    assert "It relies most on: marker" in printed
    assert all(text in card for text in ('60 labelled "benign"', "## Limits", "| marker |"))
    assert "<b>" not in card
    assert (model.save("copy") / "model_card.md").read_text(encoding="utf-8") == card
    pd.testing.assert_frame_equal(fewlabel.load_model("copy").predict("new.csv"), model.predict("new.csv"))


def test_a_given_split_scores_the_model_and_all_labels_tell_the_prevalence():
    table = cohort(120).drop(columns="patient")
    tested = (table.diagnosis == "malignant") & (table.index < 40) | (table.index < 12)
    table = table.assign(diagnosis=table.diagnosis[:96])
    table[["id"]].assign(split=np.where(tested, "test", "train")).to_csv("split.csv", index=False)
    data, asked = (
        fewlabel.read_table(table, label="diagnosis"),
        {"splits": "split.csv", "out": "mine", "verbose": False},
    )
    study = fewlabel.run(data, "poisson", workers=1, report=False, **asked)
    assert len(study.verdicts) == 4
    model = fewlabel.fit(data, "poisson", **asked)
    assert "the earlier run in mine, 1 given split" in model.card.text
    assert model.decider.prevalence_ == pytest.approx([0.75, 0.25])


def test_labels_beyond_the_budget_play_no_part():
    table = cohort().drop(columns="patient")
    model = fewlabel.fit(fewlabel.read_table(table, label="diagnosis"), "supervised", labels=30, verbose=False)
    assert model.decider.subjects_.sum() == len(model.seen.ids_) == 30


def test_slow_estimating_is_announced_and_can_be_skipped(printed, monkeypatch):
    assert "more fits" not in printed
    monkeypatch.setattr(estimating, "SLOW_SECONDS", 0)
    words = ["fit", *own_table(), *QUICK, "out=mine", "--overwrite"]
    assert "takes 10 more fits" in succeed(*words)
    assert "no expected score" in succeed(*words, "--no-estimate")
    assert "no calibration" in succeed("predict", "mine", "new.csv")
    assert pd.read_csv("predictions.csv").prediction_set.isna().all()
    assert "need calibrated" in cli("predict", "mine", "new.csv", "--prevalence", "0.1").err


def test_two_labels_a_class_give_a_model_that_says_it_was_not_tested():
    table = cohort(labelled=4).drop(columns="patient")
    model = fewlabel.fit(fewlabel.read_table(table, label="diagnosis"), "supervised", verbose=False)
    assert "too few labels to hold any out" in model.card.text
    assert len(model.predict(table)) == 300
