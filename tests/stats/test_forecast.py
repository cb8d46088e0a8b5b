"""What more labels would give, and the rounds so far."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases, own_table, run
from made_up_cells import noisy, result
from scipy.special import expit, logit

import fewlabel
from fewlabel.stats.findings import Findings
from fewlabel.stats.learning_curve import USUAL_SLOPE

pytestmark = pytest.mark.usefixtures("blank_pictures")


def cell(accuracy, labels, n=20_000):
    """A cell of two equal classes that calls exactly this share rightly."""
    y = np.arange(n) % 2
    called = np.where(np.random.default_rng(0).permutation(n) < accuracy * n, y, 1 - y)
    return result(y, 0.2 + 0.6 * np.eye(2)[called], n_labelled=labels, labels=labels, pairing=str(labels))


def test_one_budget_grows_by_the_usual_slope_in_the_log_odds_of_its_skill():
    forecast = Findings([cell(0.8, 50)]).forecast
    assert forecast.n_labels.tolist() == [75, 100, 200]
    expected = 0.5 + 0.5 * expit(logit(0.6) + USUAL_SLOPE * np.log2([1.5, 2, 4]))
    assert forecast.estimate.to_numpy() == pytest.approx(expected, abs=0.002)
    assert (forecast.high - forecast.low).is_monotonic_increasing


@pytest.mark.parametrize("slope", [0.0, 0.9])
def test_a_sure_curve_of_smaller_budgets_is_followed(slope):
    truth = 0.5 + 0.5 * expit(slope * np.arange(-1, 3))
    (twice,) = Findings(list(map(cell, truth[:3], [25, 50, 100]))).forecast.query("factor == 2").itertuples()
    assert (twice.labels, twice.n_labels) == (100, 200)
    assert twice.estimate == pytest.approx(truth[3], abs=0.004)


@pytest.mark.parametrize("signal", [-1, 0, 1.2, 50])
def test_a_band_holds_the_doubt_about_todays_score_and_stays_a_share(signal):
    findings = Findings([result(*noisy(60, signal=signal), n_labelled=54, n_labels=60)])
    (now,), forecast = findings.answer.itertuples(), findings.forecast
    assert (forecast.high - forecast.low > 0.4 * (now.high - now.low)).all()
    assert (np.diff(forecast.assign(least=0, most=1)[["least", "low", "estimate", "high", "most"]]) >= 0).all()
    assert (forecast.estimate >= now.estimate).all()


def test_a_class_that_was_never_tested_leaves_no_forecast():
    y, probabilities = noisy(60, k=3, y=np.arange(60) % 2)
    assert Findings([result(y, probabilities, n_labelled=54)]).forecast.empty


def test_the_rounds_are_the_answers_that_were_given_with_fewer_labels():
    data, answers = cases(200, 200), []
    for n_labels, method in ((30, "supervised"), (50, "committee"), (70, "supervised")):
        data.assign(diagnosis=data.diagnosis.where(data.index < n_labels)).to_csv("cases.csv", index=False)
        printed = run(*own_table(), f"method={method}", f"report={n_labels == 70}")
        answers.append(fewlabel.load_study("study").answer)
    rounds, answers = pd.read_csv("study/report/rounds.csv"), pd.concat(answers)
    assert rounds.n_labels.tolist() == [30, 50, 70]
    assert rounds[["estimate", "low"]].to_numpy() == pytest.approx(answers[["estimate", "low"]].to_numpy())
    assert f"{answers.estimate.iloc[0]:.3f} with 30, " in printed
    assert "With 140 labels" in printed
    assert Path("study/report/figures/more_labels.png").exists()

    other = fewlabel.read_table("cases.csv", label="diagnosis")
    study = fewlabel.run(replace(other, name="other"), "supervised", repeats=1, out="study", workers=1, report=False)
    assert set(study.rounds.dataset) == {"cases"}
