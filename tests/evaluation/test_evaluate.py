"""What `predict` adds to a model's probabilities, and `evaluate`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import OWN_SLIDES, cli, own_table, run, succeed, write_slides
from made_up_cohorts import QUICK, cohort, copy_fitted
from sklearn import metrics

import fewlabel

pytestmark = pytest.mark.usefixtures("blank_pictures")


@pytest.fixture
def printed(tmp_path_factory):
    return copy_fitted(tmp_path_factory)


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
    assert "keep_seen=True scores them too" in str(evaluation)
    status, _, message = cli("evaluate", "mine", "cases.csv")
    assert status == 2 and "No case is new" in message
    assert "The scores are too high" in succeed("evaluate", "mine", "cases.csv", message.split()[-1])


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
    assert 'no tested case is "malignant"' in str(evaluation)


def test_an_evaluation_spares_the_other_files_of_its_folder(printed):
    run(*own_table(), *QUICK, "out=mine")
    succeed("evaluate", "mine", "new.csv", "--out", "mine")
    assert all(Path("mine", name).exists() for name in ("results.csv", "labels.csv", "index.html"))
    Path("external").mkdir()
    Path("new.csv").rename("external/predictions.csv")
    assert "destroy your input" in cli("evaluate", "mine", "external/predictions.csv", "--out", "external").err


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
