"""A study's intervals and out-of-fold predictions."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from helpers import results, run, succeed
from scipy import stats
from sklearn.metrics import f1_score, precision_score
from statsmodels.stats.proportion import proportion_confint

from fewlabel.stats.held_out import HeldOut
from fewlabel.stats.metrics import PREDICTION_METRICS, prediction_scores
from fewlabel.stats.noise import over_subjects
from fewlabel.stats.out_of_fold import out_of_fold_frame
from fewlabel.stats.records import CellResult, FoldRecord
from fewlabel.stats.summary import estimates, interval_over_subjects, summary_frame
from fewlabel.study.store import Store


def result(y, probabilities, groups=None, folds=5, repeats=1, classes="abc", dataset="d"):
    """A cell whose folds are runs of rows. `probabilities` are the same in each repeat, or have an axis for them."""
    ids, records = np.arange(len(y)).astype(str), []
    groups = ids if groups is None else groups.astype(str)
    for repeat, P in enumerate(np.broadcast_to(probabilities, (repeats, *probabilities.shape[-2:]))):
        for fold, rows in enumerate(np.array_split(np.arange(len(y)), folds)):
            scores = prediction_scores(y[rows], P[rows])
            records.append(FoldRecord(repeat, fold, 0, 0, ids[rows], groups[rows], y[rows], P[rows], scores, 0))
    names = {"dataset": dataset, "method": "m", "classifier": "", "variant": [], "labels": None}
    cell = SimpleNamespace(**names, folds=folds, repeats=repeats, classes=list(classes[: P.shape[1]]))
    return CellResult(cell, records)


def noisy(n=120, k=2, seed=0):
    y = np.arange(n) % k
    scores = np.exp(np.random.default_rng(seed).normal(size=(n, k)) + 1.2 * np.eye(k)[y])
    return y, scores / scores.sum(axis=1, keepdims=True)


def wilson(share, n, df):
    return proportion_confint(share * n, n, alpha=2 * stats.norm.sf(stats.t.isf(0.025, df)), method="wilson")


def test_a_perfect_score_has_wilsons_interval_over_subjects_however_many_repeats_and_rows():
    y = np.arange(60) % 2
    for repeats in (1, 7):
        assert estimates(result(y, np.eye(2)[y], repeats=repeats))["accuracy"] == pytest.approx((1, *wilson(1, 60, 59)))
    grouped = estimates(result(y, np.eye(2)[y], groups=np.arange(60) // 4))
    assert grouped["accuracy"][1:] == pytest.approx(wilson(1, 15, 14))
    assert estimates(result(y, np.eye(2)[y]))["recall"][1:] == pytest.approx(wilson(1, 30, 29))
    assert all(0 < low < 0.9 and high == 1 for _, low, high in grouped.values())


def test_copies_of_a_subjects_row_add_nothing():
    y, P = noisy()
    once, thrice = result(y, P), result(y.repeat(3), P.repeat(3, axis=0), groups=np.arange(360) // 3)
    for metric in PREDICTION_METRICS:
        intervals = [interval_over_subjects(HeldOut(one.records), metric, 0.8) for one in (once, thrice)]
        assert intervals[0] == pytest.approx(intervals[1])


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(("metric", "score"), [("precision", precision_score), ("f1", f1_score)])
def test_the_variance_of_a_ratio_is_the_jackknifes(metric, score, k):
    y, P = noisy(90, k)
    average, called = "binary" if k == 2 else "macro", P.argmax(axis=1)
    without = [score(np.delete(y, row), np.delete(called, row), average=average) for row in range(90)]
    held_out = HeldOut(result(y, P).records)
    total, variance, _ = over_subjects(held_out, held_out.terms(metric))
    assert total == pytest.approx(score(y, called, average=average))
    assert variance == pytest.approx(89 * np.var(without), rel=0.1)


def test_the_interval_spans_the_corrected_one_over_folds():
    y, P = noisy(1000)
    P[:100] = P[:100, ::-1]  # one fold's model fails
    one = result(y, P, folds=10)
    scores = one.scores("accuracy")
    margin = stats.t.isf(0.025, 9) * np.std(scores, ddof=1) * (1 / 10 + 1 / 9) ** 0.5
    assert estimates(one)["accuracy"] == pytest.approx(np.mean(scores) + np.array([0, -margin, margin]))


def test_undefined_scores_are_empty_and_unfinished_cells_are_left_out():
    y = (np.arange(60) % 30 == 0).astype(int)  # so most folds lack a class
    never_positive = result(y, np.tile([0.9, 0.1], (60, 1)))
    unfinished = replace(never_positive, records=never_positive.records[:2])
    summary = summary_frame([never_positive, unfinished]).set_index("metric")[["estimate", "low", "high"]]
    assert list(summary.index) == list(PREDICTION_METRICS)
    assert summary.loc["precision"].isna().all()
    assert summary.drop("precision").eval("0 <= low <= estimate <= high <= 1 and low < high").all()
    assert summary_frame([]).empty
    assert list(out_of_fold_frame([]))[-4:] == ["id", "group", "label", "prediction"]


def test_out_of_fold_averages_repeats_and_holds_datasets_of_other_classes():
    (y, P), (_, Q) = noisy(30), noisy(30, seed=1)
    cells = [
        result(y, np.array([P, Q]), np.arange(30) // 2, repeats=2),
        result(*noisy(30, 3), classes="bxy", dataset="e"),
    ]
    frame = out_of_fold_frame(cells)
    first, second = frame[:30], frame[30:]
    assert list(first.id) == list(map(str, range(30)))
    assert list(first.group) == [str(n // 2) for n in range(30)]
    assert first[["p_a", "p_b"]].to_numpy() == pytest.approx((P + Q) / 2)
    assert list(first.label) == ["ab"[code] for code in y]
    assert list(first.prediction) == ["ab"[code] for code in (P + Q).argmax(axis=1)]
    assert second[["p_b", "p_x", "p_y"]].to_numpy() == pytest.approx(noisy(30, 3)[1])
    assert second.p_a.isna().all()


def test_the_reports_summary_has_the_means_of_results_csv():
    run("dataset=wine", "method=poisson", "protocol.repeats=2")
    succeed("report", "study")
    summary = pd.read_csv("study/report/summary.csv")
    assert " ".join(summary) == "dataset method classifier variant labels metric estimate low high"
    means = results().groupby("method")[list(PREDICTION_METRICS)].mean().stack()
    assert summary.set_index(["method", "metric"]).estimate.to_dict() == pytest.approx(means.to_dict())
    assert len(out_of_fold_frame(Store(Path("study")).results())) == 2 * 178
