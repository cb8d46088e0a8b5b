"""A study's intervals and out-of-fold predictions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import results, run, succeed
from made_up_cells import noisy, result
from scipy.special import softmax
from sklearn import metrics
from sklearn.metrics import f1_score, precision_score
from statsmodels.stats.proportion import proportion_confint

from fewlabel.outcomes.classes import METRICS
from fewlabel.report.facts import weaknesses
from fewlabel.stats.findings import Findings, assess
from fewlabel.stats.noise import over_units

pytestmark = pytest.mark.usefixtures("blank_pictures")


def estimates(one):
    return {metric: assess(one).estimate(metric) for metric in METRICS}


def wilson(share, n):
    return proportion_confint(share * n, n, method="wilson")


def width(estimate):
    return estimate.high - estimate.low


def test_a_perfect_score_has_wilsons_interval_over_subjects_however_many_repeats_and_rows():
    y = np.arange(60) % 2
    for repeats in (1, 7):
        assert estimates(result(y, np.eye(2)[y], repeats=repeats))["accuracy"] == pytest.approx((1, *wilson(1, 60)))
    grouped = estimates(result(y, np.eye(2)[y], groups=np.arange(60) // 4))
    assert grouped["accuracy"][1:] == pytest.approx(wilson(1, 15))
    assert estimates(result(y, np.eye(2)[y]))["recall"][1:] == pytest.approx(wilson(1, 30))
    assert all(0 < low < 0.9 and high == 1 for _, low, high in grouped.values())


def test_copies_of_a_subjects_row_add_nothing():
    y, P = noisy()
    once, thrice = result(y, P), result(y.repeat(3), P.repeat(3, axis=0), groups=np.arange(360) // 3)
    for metric in METRICS:
        assert estimates(once)[metric] == pytest.approx(estimates(thrice)[metric], abs=0.01)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(("metric", "score"), [("precision", precision_score), ("f1", f1_score)])
def test_the_variance_of_a_ratio_is_the_jackknifes(metric, score, k):
    y, P = noisy(90, k)
    average, called = "binary" if k == 2 else "macro", P.argmax(axis=1)
    without = [score(np.delete(y, row), np.delete(called, row), average=average) for row in range(90)]
    held_out = assess(result(y, P)).held_out
    found = over_units(held_out.terms(METRICS[metric]), held_out.row_units[0])
    assert found.score == pytest.approx(score(y, called, average=average))
    assert found.variance == pytest.approx(89 * np.var(without), rel=0.1)


@pytest.mark.parametrize(("folds", "rows_a_unit"), [(20, 1), (5, 1), (10, 20), (5, 20)])
def test_the_variance_of_a_mean_of_small_folds_aucs_is_that_between_samples(folds, rows_a_unit):
    n, found = 40 if rows_a_unit == 1 else 200, []
    for seed in range(200):
        rng, y, units = np.random.default_rng(seed), np.arange(n) % 2, np.arange(n) // rows_a_unit
        P = softmax(np.outer(rng.normal(size=n) + y * rng.normal(0.5, 0.5, n)[units], [0, 1]), axis=1)
        held_out = assess(result(y, P, units, folds)).held_out
        found.append(over_units(held_out.terms(METRICS["auc"]), held_out.row_units[0]))
    assert np.mean([one.variance for one in found]) == pytest.approx(np.var([one.score for one in found]), rel=0.25)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "auc"])
def test_the_width_hardly_depends_on_the_number_of_folds(metric):
    y, P = noisy(600, signal=0.6)
    found = [estimates(result(y, P, folds=k, n_labelled=600 - 600 // k, n_labels=600))[metric] for k in (2, 3, 10)]
    assert all(one.low > 0.55 and 0.07 < width(one) < 1.45 * width(found[-1]) < 0.16 for one in found)


def test_a_few_large_groups_that_do_not_differ_cost_little_width():
    y, P = noisy(800)
    alone, in_blocks = (estimates(result(y, P, groups, folds=10)) for groups in (None, np.arange(800) // 80))
    assert all(0.6 < width(in_blocks[metric]) / width(alone[metric]) < 1.6 for metric in METRICS)


def test_the_interval_allows_for_a_training_that_sometimes_fails():
    y, P = noisy(1000, signal=3)
    steady = estimates(result(y, P, folds=10, n_labelled=900))["accuracy"]
    P[:100] = P[:100, ::-1]
    assert width(steady) < 0.04 < 0.5 < width(estimates(result(y, P, folds=10, n_labelled=900))["accuracy"])


def test_with_a_budget_the_interval_is_for_one_more_draw_of_labels():
    def draw(rng):
        y, right = np.arange(2000) % 2, rng.random(2000) < rng.normal(0.75, 0.06, 10).repeat(200)
        return result(y, np.eye(2)[np.where(right, y, 1 - y)], folds=10, n_labelled=20, labels=20)

    found = [assess(draw(np.random.default_rng(seed))) for seed in range(20)]
    assert np.mean([width(one.estimate("accuracy")) for one in found]) == pytest.approx(3.92 * 0.06, rel=0.15)
    assert np.mean([width(one.of_these_models("accuracy")) for one in found]) < 0.1


def test_undefined_scores_are_empty_and_unfinished_cells_are_left_out():
    y = (np.arange(60) % 30 == 0).astype(int)  # so most folds lack a class
    never_positive = result(y, np.tile([0.9, 0.1], (60, 1)))
    unfinished = replace(never_positive, records=never_positive.records[:2])
    summary = Findings([never_positive, unfinished]).summary.set_index("metric")[["estimate", "low", "high"]]
    assert list(summary.index) == [*METRICS, "brier", "log_loss"]
    assert summary.loc["precision"].isna().all()
    assert summary.drop("precision").eval("0 <= low <= estimate <= high <= 1 and low < high").all()
    assert Findings([]).summary.empty
    assert list(Findings([]).out_of_fold)[-4:] == ["id", "group", "label", "prediction"]


def test_out_of_fold_averages_repeats_and_holds_datasets_of_other_classes():
    (y, P), (_, Q) = noisy(30), noisy(30, seed=1)
    cells = [
        result(y, np.array([P, Q]), np.arange(30) // 2, repeats=2),
        result(*noisy(30, 3), classes="bxy", dataset="e"),
    ]
    frame = Findings(cells).out_of_fold
    first, second = frame[:30], frame[30:]
    assert list(first.id) == list(map(str, range(30)))
    assert list(first.group) == [str(n // 2) for n in range(30)]
    calibrated = assess(cells[0]).calibrated
    assert first[["p_a", "p_b"]].to_numpy() == pytest.approx((calibrated[:30] + calibrated[30:]) / 2)
    assert list(first.label) == ["ab"[code] for code in y]
    assert list(first.prediction) == ["ab"[code] for code in (P + Q).argmax(axis=1)]
    assert second[["p_b", "p_x", "p_y"]].to_numpy() == pytest.approx(assess(cells[1]).calibrated)
    assert second.p_a.isna().all()


def test_the_reports_summary_has_the_means_of_results_csv():
    run("dataset=wine", "method=poisson", "protocol.repeats=2")
    succeed("report", "study")
    summary = pd.read_csv("study/report/summary.csv")
    assert " ".join(summary) == "dataset method classifier variant labels metric estimate low high"
    means = results().groupby("method")[list(METRICS)].mean().stack()
    assert summary.query("metric in @METRICS").set_index(["method", "metric"]).estimate.to_dict() == pytest.approx(
        means.to_dict()
    )
    assert len(pd.read_csv("study/report/out_of_fold.csv")) == 2 * 178


@pytest.mark.parametrize("k", [2, 3])
def test_class_scores_losses_and_confusion_are_scikit_learns_on_the_out_of_fold_file(k):
    y, P = noisy(91, k)
    findings = Findings([result(y, P, folds=1)])
    cases, classes = findings.out_of_fold, findings.classes.set_index(["class", "metric"]).estimate
    for name in "abc"[:k]:
        actual, called = cases.label == name, cases.prediction == name
        expected = {
            "recall": metrics.recall_score(actual, called),
            "precision": precision_score(actual, called),
            "specificity": metrics.recall_score(~actual, ~called),
            "f1": f1_score(actual, called),
            "auc": metrics.roc_auc_score(actual, cases[f"p_{name}"]),
        }
        assert classes[name].to_dict() == pytest.approx(expected)
    summary, said = findings.summary.set_index("metric").estimate, cases.filter(like="p_").to_numpy()
    assert summary["log_loss"] == pytest.approx(metrics.log_loss(cases.label, said))
    assert summary["brier"] == pytest.approx(metrics.brier_score_loss(cases.label, said, pos_label="b"))
    assert list(findings.confusion.cases) == list(metrics.confusion_matrix(cases.label, cases.prediction).ravel())
    assert findings.classes.eval("0 <= low <= estimate <= high <= 1 and low < high").all()


def test_a_class_that_is_never_called_has_no_precision_and_is_the_weakest():
    y, P = noisy(60, 3)
    findings = Findings([result(y, P * [1, 1, 0])])
    scores = findings.classes.set_index(["class", "metric"]).loc["c"]
    assert np.isnan(scores.estimate["precision"])
    assert scores.estimate["recall"] == 0 < scores.high["recall"] < 0.5
    assert findings.answer.weakest_class.item() == "c"


def test_flipped_labels_are_the_most_suspect():
    y, P = noisy(200, signal=5)
    y[[3, 70, 151]] ^= 1
    assert set(Findings([result(y, P)]).out_of_fold.nsmallest(3, "suspect").id) == {"3", "70", "151"}


def test_a_group_is_scored_by_its_mean_and_one_of_mixed_classes_is_left_out():
    y, groups = (np.arange(120) // 3) % 2, np.arange(120) // 3
    P = noisy(120, y=y)[1]
    y[0] = 1
    findings = Findings([result(y, P, groups)])
    called = P.reshape(40, 3, 2).mean(axis=1).argmax(axis=1)
    by_group = findings.out_of_fold_by_group
    assert list(by_group.group) == list(map(str, range(1, 40)))
    assert list(by_group.prediction) == ["ab"[code] for code in called[1:]]
    accuracy = findings.summary_by_group.set_index("metric").estimate["accuracy"]
    assert accuracy == pytest.approx((called == y[::3])[1:].mean(), abs=0.01)  # a mean over folds of unequal size
    assert Findings([result(y, P)]).summary_by_group.empty


def test_each_site_is_scored_alone():
    (y, P), sites = noisy(90), np.array(["x", "y", ""]).repeat(30)
    by_site = Findings([result(y, P, sites=sites, repeats=2)]).sites.set_index(["site", "metric"])
    assert set(by_site.index.levels[0]) == {"x", "y"}
    assert by_site.estimate["y", "auc"] == pytest.approx(metrics.roc_auc_score(y[30:60], P[30:60, 1]))
    assert by_site.estimate["x", "accuracy"] == pytest.approx((P.argmax(axis=1) == y)[:30].mean())


def coverage(draw, truth, trials=300):
    found = (assess(draw(np.random.default_rng(seed))).estimate("accuracy") for seed in range(trials))
    return np.mean([low <= truth <= high for _, low, high in found])


def test_with_sites_left_out_the_interval_allows_for_how_sites_differ():
    def draw(rng, design):
        y = np.r_[np.zeros(50, int), np.arange(350) % 2]  # one site lacks a class, so the folds are pooled
        right = rng.random(400) < rng.beta(6, 2, 8).repeat(50)
        P = np.eye(2)[np.where(right, y, 1 - y)]
        return result(y, P, folds=8, sites=np.arange(8).repeat(50).astype(str), design=design)

    assert coverage(lambda rng: draw(rng, "random"), 0.75) < 0.8 < 0.92 < coverage(lambda rng: draw(rng, "sites"), 0.75)


def test_few_sites_that_differ_are_named_as_the_cause_beside_the_interval_for_them():
    def said(shares_right):
        y, sites = np.arange(800) % 2, np.arange(4).repeat(200)
        right = np.arange(800) % 200 < 200 * np.array(shares_right)[sites]
        cell = result(y, np.eye(2)[np.where(right, y, 1 - y)], folds=4, sites=sites.astype(str), design="sites")
        findings = Findings([cell])
        here = findings.summary_at_these_sites.set_index("metric").loc["balanced_accuracy"]
        assert [here.low, here.high] == pytest.approx(wilson(0.75, 800), abs=0.002)
        return " ".join(fact.sentence for fact in weaknesses(findings.answers[0].best))

    assert "there are only 4" in said([0.6, 0.7, 0.8, 0.9])
    assert "there are only 4" not in said([0.75] * 4)
    assert "At these 4 sites: 0.750" in said([0.75] * 4)


def test_a_single_split_has_wilsons_interval():
    y, P = noisy(80)
    value, *interval = assess(result(y, P, folds=1, design="given")).estimate("accuracy")
    assert interval == pytest.approx(wilson(value, 80))
