"""What the terminal, results.csv and the report say, against scores taken afresh from the predictions."""

from dataclasses import replace
from pathlib import Path

import made_up_cells
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, results, run, succeed
from scipy.special import softmax
from sklearn import metrics

from fewlabel.records.store import Store
from fewlabel.report.answers import Answers
from fewlabel.report.curves import FALSE_POSITIVE_RATES, roc
from fewlabel.report.export import as_frame
from fewlabel.report.facts import weaknesses
from fewlabel.report.overview import Overview
from fewlabel.report.overview_figure import overview_figures
from fewlabel.report.sentences import sentence
from fewlabel.report.tables import score_tables, verdict_frame, verdict_table
from fewlabel.stats.comparison import Comparison
from fewlabel.stats.findings import Findings
from fewlabel.stats.noise import StandardError
from fewlabel.stats.ranks import mean_by_dataset
from fewlabel.stats.verdicts import Verdicts, twin_verdicts

pytestmark = pytest.mark.usefixtures("blank_pictures")


def pooled_by_scikit_learn(records):
    y, P = np.concatenate([r.y_true for r in records]), np.concatenate([r.predictions for r in records])
    called, binary = P.argmax(axis=1), P.shape[1] == 2
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        y, called, average="binary" if binary else "macro", zero_division=0
    )
    return {
        "accuracy": metrics.accuracy_score(y, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, called),
        "auc": metrics.roc_auc_score(y, P[:, 1] if binary else P, multi_class="ovr"),
    } | {"recall": recall, "precision": precision, "f1": f1}


def auc_of(cases):
    said = cases.filter(regex="^p_")
    return np.mean([metrics.roc_auc_score("p_" + cases.label == name, said[name]) for name in said])


@pytest.mark.parametrize("lacks_a_class", [False, True])
def test_with_sites_left_out_the_auc_of_all_cases_is_that_of_the_out_of_fold_file(lacks_a_class):
    rng, sites = np.random.default_rng(0), np.arange(4).repeat(50)
    y = (rng.random(200) < np.array([0 if lacks_a_class else 0.1, 0.2, 0.3, 0.5])[sites]).astype(int)
    P = softmax(np.outer(y + rng.normal(size=200) + np.array([-2, 0, 1, -2])[sites], [0, 1]), axis=1)
    findings = Findings([made_up_cells.result(y, P, folds=4, sites=sites.astype(str), design="sites", kind="bags")])
    (answer,), together = findings.answers, auc_of(findings.out_of_fold)
    assert together == pytest.approx(metrics.roc_auc_score(y, P[:, 1]))
    assert list(findings.classes.query("metric == 'auc'").estimate) == pytest.approx([together] * 2)
    if lacks_a_class:
        assert answer.estimate.value == pytest.approx(together)
    else:
        assert f"AUC across sites: {together:.3f};" in " ".join(fact.sentence for fact in weaknesses(answer.best))


def headline_table():
    return as_frame(score_tables(Overview(Store(Path("study")).results()))[0]).set_index("Method")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_rarer_than_the_folds_is_scored_on_pooled_predictions(n_classes):
    dataset = blobs(30 * n_classes, n_classes)
    table = dataset.examples.frame.assign(label=np.array(dataset.classes)[dataset.y])
    table.drop(np.flatnonzero(dataset.y == n_classes - 1)[4:]).to_csv("rare.csv", index=False)
    words = ["dataset=table", "dataset.path=rare.csv", "dataset.label=label", "method=poisson", "classifier=logistic"]
    out = run(*words, "protocol.folds=6", "protocol.repeats=2", "protocol.labels=14", "--verbose")
    store = Store(Path("study"))
    for result in store.results():  # as f5cf172 stored them, each fold has a score of its own
        for record in result.records:
            store.write(result.cell, replace(record, scores=record.scores | {"balanced_accuracy": 1.0, "auc": 1.0}))
    succeed("report", "study")

    expected = {}
    for result in store.results():
        method = result.cell.method
        repeats = pd.DataFrame([pooled_by_scikit_learn(result.records[start : start + 6]) for start in (0, 6)])
        expected[method] = repeats.mean()
        shown = results().set_index("method").loc[method, repeats.columns]
        assert shown.mean().to_dict() == pytest.approx(repeats.mean().to_dict())
        mean, sd = repeats.balanced_accuracy.agg(["mean", "std"])
        assert f"{mean:.3f} ± {sd:.3f}" in out
        assert headline_table().loc[method].item() == f"{100 * mean:.1f} ({100 * sd:.1f}) [pooled]"
        assert np.trapezoid(roc(result), FALSE_POSITIVE_RATES) == pytest.approx(repeats.auc.mean(), abs=0.01)
    for method, own in pd.read_csv("study/report/pooled_predictions.csv").groupby("method"):
        scores = [auc_of(repeat) for _, repeat in own.groupby("repeat")]
        assert np.mean(scores) == pytest.approx(expected[method].auc)
    gains = pd.read_csv("study/report/verdicts.csv").set_index("metric").gain
    assert gains.to_dict() == pytest.approx((expected["poisson"] - expected["supervised"])[gains.index].to_dict())


def test_a_method_stands_under_no_classifier_that_it_lacks_and_a_dataset_counts_once():
    words = ["method=supervised,committee", "protocol.labels=12", "protocol.twins=false"]
    run("dataset=wine", "protocol.seed=0,1", *words)
    table = headline_table()
    assert not any(name.startswith("Mean") for name in table)
    assert (table.filter(like="svm_rbf").loc["committee"] == "").all()
    assert (table.filter(like="no classifier").loc["committee"] != "").tolist() == [True, True]

    run("dataset=moons", *words)
    means = results().query("method == 'supervised'").groupby("dataset").balanced_accuracy.mean()
    assert headline_table().loc["supervised", "Mean / svm_rbf"] == f"{100 * means.mean():.1f} ({100 * means.std():.1f})"


def test_methods_are_averaged_over_the_same_variants():
    scores = pd.DataFrame({"a": {("x", 0): 9, ("x", 1): 1, ("x", 2): 3}, "b": {("x", 1): 2, ("x", 2): 4}})
    assert mean_by_dataset(scores).to_dict("index") == {"x": {"a": 2, "b": 3}}


def test_no_interval_or_detectable_gain_exceeds_what_scores_can_differ_by():
    run("dataset=wine", "method=poisson")
    stored = Store(Path("study")).results()
    verdict = replace(twin_verdicts(stored).given[0], comparison=Comparison(0.1, StandardError(0.2, 1), pooled=False))
    assert verdict_frame([verdict])[["low", "high"]].to_numpy().tolist() == [[-1, 1]]
    assert "-100.0 to +100.0" in sentence(verdict, (), Path())
    assert "could have detected" not in sentence(verdict, (), Path())
    row = as_frame(verdict_table(Overview(stored), [verdict], "", "")).iloc[0]
    assert (row["95% CI"], row["Detectable"]) == ("-100.0 to +100.0", "none")
    (picture,) = overview_figures(Answers(Findings(stored), Verdicts([verdict], []), Path()))
    assert picture.figure.axes[1].collections[-1].get_segments()[0][:, 0] == pytest.approx([-100, 100])
