"""Numbers and survival through every method and command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, answers, cli, results, run, succeed
from made_up_outcomes import BOTH, NUMBER, SURVIVAL, patients, slide_settings, write_slides
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sksurv.linear_model import CoxPHSurvivalAnalysis
from small_encoders import CELLS, NOTES, notes, store_network, store_reader, write_cells

import fewlabel
from fewlabel.core.conf import builtin_options
from fewlabel.methods import continuous

pytestmark = pytest.mark.usefixtures("blank_pictures")
QUIETLY = {"workers": 1, "report": False, "verbose": False}
HEADLINE, GOOD = {"number": "r2", "survival": "c_index"}, {"number": 0.6, "survival": 0.66}
either = pytest.mark.parametrize("kind", BOTH)


def read(kind, table):
    if kind == "number":
        return fewlabel.read_table(table, "ki67", drop=["months", "died"])
    return fewlabel.read_table(table, "months", event="died", drop=["ki67"])


@either
@pytest.mark.parametrize(
    "method", ["auto", *(f"supervised classifier={name}" for name in builtin_options("classifier"))]
)
def test_each_learner_learns_and_is_saved_as_arrays(kind, method):
    patients().to_csv("cases.csv", index=False)
    succeed("fit", *BOTH[kind], *f"method={method}".split(), "trainer.max_epochs=25", "--no-estimate", "out=mine")
    summary = fewlabel.evaluate("mine", patients(400, 400, seed=1)).summary.set_index("metric")
    assert summary.estimate[HEADLINE[kind]] > GOOD[kind]
    assert kind == "number" or summary.estimate["integrated_brier"] < 0.2
    assert '"has_skops": false' in Path("mine/model/model.json").read_text()


@either
def test_a_method_runs_or_is_refused_with_those_that_would(kind):
    write_slides(14, 12)
    words = [*slide_settings(kind), "trainer.max_epochs=1", "protocol.twins=false"]
    run(*words, f"method={','.join(continuous.METHODS)}")
    assert results()[HEADLINE[kind]].notna().all()
    for method in set(METHODS) - set(continuous.METHODS):
        status, _, message = cli("run", *words, f"method={method}", "protocol.folds=2")
        assert status == 2 and f"{method} needs classes" in message and "auto, supervised" in message
    assert not Path("runs").exists()


@either
@pytest.mark.parametrize("method", ["ssmilvae", "contrastive_mil"])
def test_every_aggregator_goes_with_the_bound_and_the_contrastive_stage(kind, method):
    write_slides(12, 10)
    aggregators = ",".join(builtin_options("aggregator"))
    words = [f"method={method}", f"method.aggregator={aggregators}", "trainer.max_epochs=1", "protocol.twins=false"]
    run(*slide_settings(kind), *words, *(["method.contrast_steps=1"] if method == "contrastive_mil" else []))
    assert results()[HEADLINE[kind]].notna().sum() == 2 * len(builtin_options("aggregator"))


@either
def test_a_network_learns_from_slides(kind):
    write_slides(80, 80)
    run(*slide_settings(kind), "method=ad_mil", "trainer.max_epochs=15", "protocol.folds=3")
    assert results()[HEADLINE[kind]].mean() > {"number": 0.25, "survival": 0.6}[kind]


@either
def test_a_study_has_the_outcomes_columns_pictures_and_runs(kind):
    patients().assign(centre=np.resize(["x", "y", "z"], 160)).to_csv("cases.csv", index=False)
    words = ["method=auto,supervised", "dataset.site=centre", "protocol.labels=30,45", "report=true", "tracker=wandb"]
    printed = run(*BOTH[kind], *words)
    names = {"number": ["r2", "mae", "rmse", "spearman"], "survival": ["c_index", "integrated_brier"]}[kind]
    assert list(results().loc[:, "n_test":"coverage"])[1:-1] == names
    assert "no clear effect on auto" in printed and "Weakest site" in printed
    assert Path("study/report/figures/details_1.png").exists()
    run(*BOTH[kind], "dataset.site=centre", "protocol.holdout=site", "report=true")


def test_small_folds_are_scored_together():
    study = fewlabel.run(read("number", patients()), "supervised", classifier="linear", repeats=1, **QUIETLY)
    assert_allclose(study.results.r2, r2_score(study.out_of_fold.label, study.out_of_fold.prediction))


@either
def test_shuffled_outcomes_score_at_chance(kind):
    table = patients(300, 300)
    table[["a", "b", "c"]] = np.random.default_rng(0).permutation(table[["a", "b", "c"]])
    (answer,) = fewlabel.run(read(kind, table), "auto", labels=100, repeats=1, **QUIETLY).answer.itertuples()
    chance = {"number": 0, "survival": 0.5}[kind]
    assert answer.low < chance and answer.estimate == pytest.approx(chance, abs=0.06)


def test_a_budget_keeps_the_share_of_events():
    table = patients(400, 400)
    table.loc[:150, "died"] = 0
    labels = fewlabel.fit(read("survival", table), labels=100, estimate=False, verbose=False).labels
    assert abs(labels.event.mean() - table.died.mean()) < 0.02 and abs(table.died.mean() - 0.5) > 0.04


def test_folds_with_no_event_are_refused():
    table = patients()
    table.loc[table.died.cumsum() > 6, "died"] = 0
    table.to_csv("cases.csv", index=False)
    status, _, message = cli("run", *SURVIVAL)
    assert status == 2 and "no event" in message and "protocol.folds=6" in message
    run(*SURVIVAL, "protocol.folds=6")


def test_intervals_of_a_number_hold_nine_times_in_ten():
    new, held = patients(1500, 1500, seed=99), []
    for seed in range(6):
        predicted = fewlabel.fit(read("number", patients(seed=seed)), verbose=False).predict(new)
        held.append(new.ki67.between(predicted.low, predicted.high).mean())
    assert list(predicted) == ["id", "prediction", "low", "high", "unfamiliar"] and 0.87 < np.mean(held) < 0.94


def test_survival_is_predicted_as_the_true_model_has_it():
    patients(500, 500).to_csv("cases.csv", index=False)
    new = patients(200, 0, seed=1)
    new.to_csv("new.csv", index=False)
    succeed("fit", *SURVIVAL, "workers=1", "out=mine")
    for _ in range(2):  # the second replaces the first
        succeed("predict", "mine", "new.csv", "--times", "12,24", "36")
    predicted, rates = pd.read_csv("predictions.csv"), np.exp(new.a + 0.5 * new.b) / 30
    assert list(predicted)[1:-1] == ["risk", "median_time", "survival_12", "survival_24", "survival_36"]
    assert np.abs(predicted.survival_24 - np.exp(-24 * rates)).mean() < 0.05
    assert np.abs(np.log(predicted.median_time * rates / np.log(2))).median() < 0.2
    assert "longest follow-up" in cli("predict", "mine", "new.csv", "--times", "999").err
    assert "Leave out --prevalence" in cli("predict", "mine", "new.csv", "--prevalence", "0.1").err


def test_evaluate_reads_events_as_training_did():
    def reversed_(table):
        return table.assign(died=1 - table.died).rename(columns={"died": "censorship"}).drop(columns="ki67")

    model = fewlabel.fit(fewlabel.read_table(reversed_(patients()), "months", event="censorship", positive=0))
    new = patients(100, 100, seed=1)
    assert list(fewlabel.evaluate(model, reversed_(new), out="tested").predictions.event) == list(new.died)
    assert list(fewlabel.evaluate(model, new, event="died").predictions.event) == list(new.died)


@pytest.mark.parametrize(("kind", "estimator"), [("number", Ridge()), ("survival", CoxPHSurvivalAnalysis(1))])
def test_a_users_own_regressor_runs(kind, estimator):
    study = fewlabel.run(read(kind, patients()), estimator, folds=3, repeats=1, **QUIETLY)
    assert study.results[HEADLINE[kind]].mean() > GOOD[kind]


def test_a_regressor_that_knows_no_censoring_is_refused():
    with pytest.raises(fewlabel.InputError, match="Ridge knows no censoring"):
        fewlabel.run(read("survival", patients()), Ridge(), **QUIETLY)


def test_settings_reach_a_counterpart_and_can_be_chosen_by_validation():
    patients().to_csv("cases.csv", index=False)
    printed = run(*NUMBER, "classifier=linear", "classifier.penalty=[1,100000]", "--verbose")
    assert "Validation chose classifier.penalty=1." in printed


@pytest.mark.parametrize("kind", [*BOTH, "classes"])
def test_slides_are_joined_and_the_clinical_columns_have_their_own_score(kind):
    table, new = write_slides(70, 60), write_slides(20, 20, "new", seed=1)
    settings = [*slide_settings("number")[:3], "dataset.label=high"] if kind == "classes" else slide_settings(kind)
    for one, name in ((table, "slides.csv"), (new, "new.csv")):
        one.assign(high=(one.ki67 > 40).where(one.ki67.notna())).to_csv(name, index=False)
    words = [*settings, "dataset.bag=case_id", "dataset.clinical=[stage]", "method=supervised", "classifier=linear"]
    assert "Clinical columns" in run(*words, "protocol.folds=3")
    study, key = fewlabel.load_study("study"), HEADLINE.get(kind, "auc")
    assert sorted(study.out_of_fold.id) == sorted(set(table.case_id[:120]))
    scores = study.summary.set_index("metric").estimate
    assert scores[key] > scores[f"clinical_{key}"] + 0.03 > 0.2

    succeed("fit", *words, "out=study", "protocol.folds=3", "workers=1")
    succeed("predict", "study", "new", "--clinical", "new.csv")
    assert sorted(pd.read_csv("predictions.csv").id) == sorted(set(new.case_id))
    assert "On 20 cases" in succeed("evaluate", "study", "new", "--labels", "new.csv")
    succeed("suggest", *words, "n=3", "out=study")
    assert list(pd.read_csv("study/to_label.csv").dropna(subset="pick").case_id.value_counts()) == [2, 2, 2]


@either
def test_the_labelling_loop_goes_from_no_labels_to_a_study(kind):
    truth, table = patients(200, 200), patients(200, 0)
    for _ in range(3):
        table.to_csv("cases.csv", index=False)
        succeed("suggest", *BOTH[kind], "out=study", *(["dataset.outcome=number"] if kind == "number" else []))
        picked = pd.read_csv("study/to_label.csv").pick.notna()
        table[picked] = truth[picked]
    table.to_csv("cases.csv", index=False)
    assert "A model chose 30 of the labelled cases" in run(*BOTH[kind], "method=auto")
    run(*BOTH[kind], "protocol.sampling=chosen", "protocol.labels=25")


def test_images_and_texts_can_have_a_number():
    store_network()
    store_reader()
    rng, colours = np.random.default_rng(0), write_cells(labelled=0, unlabelled=14)
    redness = [10.0 * (colour == "red") + rng.normal() for colour in colours.values()]
    pd.DataFrame({"file": list(colours), "label": redness}).to_csv("labels.csv", index=False)
    table = notes(60, 60)
    table.assign(label=10.0 * (table.label == "lung") + rng.normal(size=60)).to_csv("notes.csv", index=False)
    run(*CELLS, "dataset.labels=labels.csv", "method=auto")
    run(*NOTES, "method=auto", "report=true")
    assert results().r2.min() > 0.6


def test_evaluate_asks_about_other_codes_and_refuses_another_unit():
    patients().to_csv("cases.csv", index=False)
    succeed("fit", *SURVIVAL, "method=supervised", "classifier=linear", "protocol.folds=3", "out=m")
    new = patients(80, 80, seed=1)
    plain = fewlabel.evaluate("m", new).answer
    new.assign(died=new.died + 1).to_csv("codes.csv", index=False)
    as_events = answers(cli("evaluate", "m", "codes.csv").err)[1]
    assert plain[0].partition(": ")[2] in succeed("evaluate", "m", "codes.csv", *as_events)
    new.assign(months=30 * new.months).to_csv("days.csv", index=False)
    refusal = cli("evaluate", "m", "days.csv").err
    assert "another unit" in refusal
    succeed("evaluate", "m", "days.csv", *refusal.split("add: ")[1].split(), "--out", "days")
    assert abs(fewlabel.load_model("m").predict("cases.csv").risk[:100].mean()) < 0.1
