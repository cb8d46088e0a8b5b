"""Which method a study recommends, and how its cells are named and compared."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cases, cli, own_table, results, run, succeed
from made_up_cells import noisy, result

import fewlabel
from fewlabel.report.facts import expectation
from fewlabel.stats.answer import choose, optimism
from fewlabel.stats.findings import Findings, assess

pytestmark = pytest.mark.usefixtures("blank_pictures")


def rivals(signals, seed=0, n=60):
    cells = (result(*noisy(n, seed=[seed, at], signal=one), method=str(at)) for at, one in enumerate(signals))
    return list(map(assess, cells))


def test_the_best_of_twenty_guessers_is_expected_to_guess():
    answers = [choose(rivals([0] * 20, seed)) for seed in range(20)]
    assert np.mean([answer.best.mean("balanced_accuracy") for answer in answers]) > 0.6
    assert np.mean([answer.estimate.value for answer in answers]) == pytest.approx(0.5, abs=0.025)
    assert np.mean([len(answer.not_beaten) for answer in answers]) > 12


def test_the_correction_is_that_of_a_bootstrap_which_chooses_in_the_bag_and_scores_out_of_it():
    cells, rng = rivals([1.2] * 10, n=400), np.random.default_rng(0)
    hits = np.array([one.held_out.decided == one.held_out.y for one in cells], dtype=float)
    draws = rng.multinomial(400, np.full(400, 1 / 400), 4000)
    chosen = (draws @ hits.T + 1e-3 * rng.random((4000, 10))).argmax(axis=1)
    out_of_bag = np.mean([hits[best, drawn == 0].mean() for best, drawn in zip(chosen, draws, strict=True)])
    assert hits.mean(axis=1).max() - optimism(cells, "accuracy") == pytest.approx(out_of_bag, abs=0.003)


def test_a_clear_winner_keeps_its_score_and_only_its_equal_is_not_beaten():
    answer = choose(rivals([0, 0, 3], n=200))
    assert answer.estimate == pytest.approx(answer.best.estimate("balanced_accuracy"), abs=1e-4)
    assert (answer.best.cell.method, answer.not_beaten) == ("2", [])
    answer = choose(rivals([0, 2, 2], n=200))
    assert {one.cell.method for one in (answer.best, *answer.not_beaten)} == {"1", "2"}


def test_the_answer_is_for_a_model_that_has_all_the_labels_and_guessing_gains_nothing_from_them():
    def answer(P, folds):
        return choose([assess(result(y, P, folds=folds, n_labelled=60 - 60 // folds, n_labels=60))])

    y, P = noisy(60)
    halves, tenths = answer(P, 2), answer(P, 10)
    measured = halves.best.mean("balanced_accuracy")
    assert measured < tenths.estimate.value < measured + 0.01 < halves.estimate.value < measured + 0.05
    assert halves.best.estimate("balanced_accuracy") == pytest.approx((measured, *halves.estimate[1:]))
    assert "using all 60 labels, where a fold had 30" in expectation(halves.best, halves.estimate, 1)[1].text
    assert answer(np.tile([0.6, 0.4], (60, 1)), 2).estimate.value == 0.5


def test_with_four_labels_a_class_an_svm_is_expected_to_score_what_it_does():
    data, errors = blobs(600, 3, gap=2), []
    for start in range(0, 96, 12):
        rows = np.arange(start, start + 12)
        own = replace(data, examples=data.examples.take(rows), y=data.y[rows], ids=data.ids[rows])
        model = fewlabel.fit(own, "supervised", verbose=False)
        truth = np.mean(model.method.infer(data.examples).probabilities.argmax(axis=1)[96:] == data.y[96:])
        errors.append(model.card.expected["balanced_accuracy"][0] - truth)
    assert abs(np.mean(errors)) < 0.08


def test_the_ceiling_is_never_recommended_and_other_folds_get_their_own_answer():
    y, P = noisy()
    ceiling = result(y, np.eye(2)[y], method="top", settings={"method": {"unlabelled": "revealed"}})
    cells = [ceiling, result(y, P), result(y, P, pairing="other", labels=9)]
    assert list(Findings(cells).answer.method) == ["m", "m"]


@pytest.mark.parametrize(
    "asked", ["method=auto", "method=poisson classifier=logistic", "method=poisson protocol.labels=12"]
)
def test_each_cells_fit_command_reuses_its_folds(asked):
    cases().to_csv("cases.csv", index=False)
    run(*own_table(), *asked.split())
    for one in fewlabel.load_study("study").findings.complete:
        printed = succeed(*shlex.split(one.cell.fit_command)[1:], "out=study", "--overwrite")
        assert "come from the earlier run in study, 2 folds" in printed
        model = fewlabel.load_model("study")
        assert model.card.expected["auc"][0] == pytest.approx(one.expected("auc").value) or model.decider.offsets_.any()


def test_the_answer_comes_first_and_counts_the_users_labels():
    cases().to_csv("cases.csv", index=False)
    printed = run(*own_table(), "method=poisson", "report=true")
    (row,) = pd.read_csv("study/report/answer.csv").itertuples()
    opening, score = f"Best method: {row.method} + svm_rbf (dataset cases, 40 labels)", f"{row.estimate:.3f} (95% CI"
    page = Path("study/report/index.html").read_text(encoding="utf-8")
    for text, later in ((printed, "Report:"), (page, "<h2>The data as read")):
        assert text.index(opening) < text.index(score) < text.index("fewlabel fit dataset=table") < text.index(later)
        assert "all labels" not in text
    assert row.uncorrected == pytest.approx(results().groupby("method").balanced_accuracy.mean().max())


@pytest.fixture
def swept():
    run("dataset=wine", "method=supervised", "classifier=svm,logistic", "protocol.labels=12,50")
    run("dataset=wine", "method=label_spreading", "classifier=svm", "method.n_neighbors=3,10", "report=true")
    return fewlabel.load_study("study")


def test_swept_settings_are_columns_with_defaults_filled_in(swept):
    for frame in (results(), *(pd.read_csv(f"study/report/{name}.csv") for name in ("summary", "classes", "verdicts"))):
        assert list(frame.groupby("method.n_neighbors").groups) == [3, 10]
        assert (frame["method.n_neighbors"].isna() == (frame.method == "supervised")).all()


def test_two_methods_are_compared_with_the_same_classifier_settings():
    run("dataset=wine", "method=poisson", "classifier=logistic", "classifier.C=0.01,1")
    compared = fewlabel.load_study("study").compare("poisson", "supervised").query("metric == 'auc'")
    assert list(compared.variant) == list(compared.against_variant) and len(compared) == 2


def test_any_two_cells_can_be_compared(swept):
    def gain(first, second):
        return swept.compare(first, second).query("metric == 'balanced_accuracy'").gain.item()

    table = swept.results.fillna({"method.n_neighbors": 0})
    means = table.groupby(["classifier", "labels", "method.n_neighbors"]).balanced_accuracy.mean()
    assert gain("supervised+svm labels=12", "logistic") == pytest.approx(means["svm", 12, 0] - means["logistic", 12, 0])
    assert gain("method.n_neighbors=3", "n_neighbors=10") == pytest.approx(means["svm", 50, 3] - means["svm", 50, 10])
    assert gain("logistic labels=50", "logistic labels=12") == pytest.approx(means["logistic"].diff()[50, 0])
    first, second = (
        table.query(f"labels == 12 and classifier == '{name}'").cell_id.iloc[0] for name in ("svm", "logistic")
    )
    assert gain(first[:8], second) == gain("supervised + svm protocol.labels=12", "classifier=logistic")
    assert "Did you mean logistic?" in cli("report", "study", "--compare", "svm", "logistc").err
