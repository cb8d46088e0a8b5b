"""A model's card, what `predict` adds to its probabilities, and `evaluate`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import OWN_SLIDES, cli, own_table, run, succeed, write_slides
from sklearn import metrics

import fewlabel
from fewlabel.fitting import estimating

QUICK = ["method=supervised", "classifier=logistic", "workers=1"]


def cohort(n=300, seed=0, prefix="S", labelled=None):
    """Two rows a patient, of whom a quarter are sick. Only `marker` tells."""
    rng, patients = np.random.default_rng(seed), np.arange(n) // 2
    sick = patients % 4 == 0
    table = pd.DataFrame(
        {
            "id": [f"{prefix}{number:03}" for number in range(n)],
            "patient": [f"{prefix}-P{number:03}" for number in patients],
            "marker": (10 + 2 * sick + rng.normal(size=n)).round(3),
            "=noise <b>": rng.normal(50, 5, n).round(3),
            "diagnosis": np.where(sick, "malignant", "benign"),
        }
    )
    return table.assign(diagnosis=table.diagnosis[:labelled])


@pytest.fixture
def printed():
    cohort(labelled=80).to_csv("cases.csv", index=False)
    cohort(400, 1, "T").to_csv("new.csv", index=False)
    return succeed("fit", *own_table(), *QUICK, "out=mine")


def test_the_card_tells_the_score_the_columns_and_the_limits(printed):
    model, card = fewlabel.load_model("mine"), Path("mine/model/model_card.md").read_text(encoding="utf-8")
    value, low, high = model.card.expected["balanced_accuracy"]
    assert low < 0.841 < high  # the best that these classes allow
    assert all(
        f"balanced accuracy {value:.3f} (95% interval {low:.3f} to {high:.3f})" in text for text in (printed, card)
    )
    assert "It relies most on: marker" in printed
    assert all(text in card for text in ("benign 60, malignant 20", "## Limits", "| marker |"))
    assert "<b>" not in card
    assert (model.save("copy") / "model_card.md").read_text(encoding="utf-8") == card
    pd.testing.assert_frame_equal(fewlabel.load_model("copy").predict("new.csv"), model.predict("new.csv"))


def test_predict_gives_true_probabilities_sets_doubts_and_patients(printed):
    new = pd.read_csv("new.csv")
    new.loc[5, "marker"] *= 100
    new.to_csv("new.csv", index=False)
    assert "'marker'" in succeed("predict", "mine", "new.csv")
    table, by_group = pd.read_csv("predictions.csv"), pd.read_csv("predictions_by_group.csv")
    assert list(table) == ["id", "prediction", "p_benign", "p_malignant", "prediction_set", "unfamiliar"]
    assert table.p_malignant.mean() == pytest.approx(0.25, abs=0.05)
    sets = table.prediction_set.str.split("|")
    assert all(called in classes for called, classes in zip(table.prediction, sets, strict=True))
    assert 0.84 < np.mean([label in classes for label, classes in zip(new.diagnosis, sets, strict=True)]) < 0.98
    assert table.unfamiliar[5] and table.unfamiliar.mean() < 0.06
    means = table.p_malignant.groupby(new.patient).mean()
    assert by_group.set_index("group").p_malignant.to_dict() == pytest.approx(means.to_dict())

    succeed("predict", "mine", "new.csv", "--sensitivity", "90%", "--prevalence", "malignant=0.01")
    wary = pd.read_csv("predictions.csv")
    assert (wary.prediction == "malignant").sum() > (table.prediction == "malignant").sum()
    assert wary.p_malignant.mean() < 0.1


def test_evaluate_scores_the_predictions_as_scikit_learn_does(printed):
    said = succeed("evaluate", "mine/model", "new.csv", "--out", "external")
    table, summary = pd.read_csv("external/predictions.csv"), pd.read_csv("external/summary.csv")
    assert " ".join(summary) == "dataset method classifier variant labels metric estimate low high"
    pd.testing.assert_series_equal(table.p_benign, fewlabel.load_model("mine").predict("new.csv").p_benign)
    truth = pd.read_csv("new.csv").diagnosis
    expected = {
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, table.prediction),
        "auc": metrics.roc_auc_score(truth, table.p_malignant),
        "log_loss": metrics.log_loss(truth, table.p_malignant),
    }
    assert summary.set_index("metric").estimate[list(expected)].to_dict() == pytest.approx(expected)
    assert said.startswith(f"On 400 cases of new: balanced accuracy {expected['balanced_accuracy']:.3f}")
    assert "Left out" not in said and "clearly lower" not in said
    assert said.partition("\n")[0] in Path("external/index.html").read_text(encoding="utf-8")
    for data in (pd.read_csv("new.csv"), fewlabel.read_table("new.csv", label="diagnosis")):
        assert list(fewlabel.evaluate("mine", data).summary.estimate) == pytest.approx(list(summary.estimate))


def test_a_shifted_cohort_is_said_to_score_lower(printed):
    evaluation = fewlabel.evaluate("mine", cohort(400, 1, "T").eval("marker = marker + 2.5"), accept=["marker"])
    assert "clearly lower" in " ".join(evaluation.answer)
    assert "'marker'" in " ".join(evaluation.notes)


def test_cases_and_patients_that_trained_it_are_left_out(printed):
    succeed("fit", *own_table(), "method=poisson", "out=mine", "--overwrite", "--no-estimate")
    trained, new = cohort(), cohort(100, 1, "T")
    new.loc[:3, ["marker", "=noise <b>"]] = trained.loc[:3, ["marker", "=noise <b>"]]  # under other names
    new.loc[10:15, "patient"] = trained.patient[10:16].str.lower()
    new.loc[20, "id"] = trained.id[20]
    evaluation = fewlabel.evaluate("mine", pd.concat([new, trained[100:110]], ignore_index=True))
    assert set(new.id) - set(evaluation.predictions.id) == set(new.id[[*range(4), *range(10, 16), 20]])
    assert all(text in str(evaluation) for text in ("Left out 11 cases", "6 belong to a patient", "10 cases were in"))
    status, _, message = cli("evaluate", "mine", "cases.csv")
    assert status == 2 and "No case is new" in message
    assert "flattered" in succeed("evaluate", "mine", "cases.csv", message.split()[-1])


def test_another_cohort_may_number_its_rows_alike():
    trained, new = (cohort(60, seed).drop(columns="patient").assign(id=range(5, 65)) for seed in (0, 1))
    model = fewlabel.fit(fewlabel.read_table(trained, label="diagnosis"), "supervised", verbose=False)
    assert len(fewlabel.evaluate(model, new).predictions) == 60


def test_a_cohort_of_one_class_has_a_recall_and_no_auc(printed):
    evaluation = fewlabel.evaluate("mine", cohort(400, 1, "T").query("diagnosis == 'benign'"), out="external")
    scores = evaluation.summary.set_index("metric").estimate
    assert np.isnan(scores["auc"])
    assert evaluation.classes.set_index(["class", "metric"]).estimate["benign", "recall"] == pytest.approx(
        scores["accuracy"]
    )
    assert "No tested case is malignant" in str(evaluation)


def test_an_evaluation_spares_the_other_files_of_its_folder(printed):
    run(*own_table(), *QUICK, "out=mine")
    succeed("evaluate", "mine", "new.csv", "--out", "mine")
    assert all(Path("mine", name).exists() for name in ("results.csv", "labels.csv", "index.html"))
    Path("external").mkdir()
    Path("new.csv").rename("external/predictions.csv")
    assert "destroy your input" in cli("evaluate", "mine", "external/predictions.csv", "--out", "external").err


@pytest.mark.usefixtures("blank_pictures")
def test_slides_are_scored_from_a_label_table():
    write_slides(n=40)
    labels = pd.read_csv("labels.csv")
    labels[:20].to_csv("labels.csv", index=False)
    labels[16:].to_csv("others.csv", index=False)
    succeed("fit", *OWN_SLIDES, *QUICK, "out=mine")
    said = succeed("evaluate", "mine", "slides", "--labels", "others.csv")
    assert said.startswith("On 16 cases of slides: AUC") and "4 are labelled cases that it was trained on" in said
    kept = {Path(name).stem for name in labels.slide_id[16:20]}
    for path in (path for path in Path("slides").iterdir() if path.stem not in kept):
        path.unlink()  # each would get a picture
    succeed("predict", "mine", "slides", "--heatmaps", "classes", "--clinical", "others.csv")
    sizes = pd.read_csv("predictions_by_group.csv").set_index("group").cases
    assert set(sizes[labels.case_id[16:20]]) == {2}
    assert {"p_normal", "p_tumour"} < set(pd.read_csv("predictions_attention.csv"))


def test_a_given_split_scores_the_model_and_all_labels_tell_the_prevalence():
    table = cohort(120).drop(columns="patient")
    tested = (table.diagnosis == "malignant") & (table.index < 40) | (table.index < 12)
    table = table.assign(diagnosis=table.diagnosis[:96])
    table[["id"]].assign(split=np.where(tested, "test", "train")).to_csv("split.csv", index=False)
    data, asked = (
        fewlabel.read_table(table, label="diagnosis"),
        {"splits": "split.csv", "out": "mine", "verbose": False},
    )
    study = fewlabel.run(data, "poisson", workers=1, **asked)
    assert len(study.verdicts) == 4
    model = fewlabel.fit(data, "poisson", **asked)
    assert "the study in mine, 1 given split" in model.card.text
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
