from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, cases, configured, own_table, results, run, succeed
from made_up_cells import noisy, result
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.multitest import multipletests

from fewlabel.outcomes.classes import ACCURACY, METRICS
from fewlabel.records.held_out import HeldOut
from fewlabel.records.schema import Cell, CellResult
from fewlabel.records.store import Store
from fewlabel.stats.comparison import Paired
from fewlabel.stats.findings import assess
from fewlabel.stats.noise import over_units
from fewlabel.stats.ranks import rank_methods
from fewlabel.stats.verdicts import holm, twin_verdicts
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, make_split

pytestmark = pytest.mark.usefixtures("blank_pictures")


def paired(dataset, folds=5, repeats=2, labels=12):
    places = list(np.ndindex(repeats, folds))
    splits = [make_split(dataset, Protocol(folds, labels=labels), *place) for place in places]
    sides = [configured("table", f"method={name}", "classifier=logistic") for name in ("bottleneck", "supervised")]
    records = ([run_fold(*side, s, 0, *place) for s, place in zip(splits, places, strict=True)] for side in sides)
    cell = replace(Cell.of_one_test("table", dataset.outcome, dataset="d", method="m"), folds=folds, design="random")
    return Paired(*(HeldOut(CellResult(cell, side)) for side in records))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_gain_is_the_mean_over_unequal_folds_by_either_route(n_classes):
    pair = paired(blobs(113, n_classes, gap=1))
    for metric in ("balanced_accuracy", "accuracy", "auc", "recall"):
        records = zip(pair.first.records, pair.second.records, strict=True)
        gain, comparison = np.mean([a.scores[metric] - b.scores[metric] for a, b in records]), pair.compare(metric)
        over_subjects = over_units(
            pair.first.terms(METRICS[metric]) - pair.second.terms(METRICS[metric]), pair.first.row_units[0]
        )
        assert comparison.gain == pytest.approx(gain)
        assert over_subjects.score == pytest.approx(gain, abs=1e-3)
        assert (comparison.p_value < 0.05) == (abs(comparison.gain) > comparison.margin)


def compared(y, P, Q, metric="accuracy", **settings):
    return Paired(*(assess(result(y, one, **settings)).held_out for one in (P, Q))).compare(metric)


def test_two_finished_models_get_a_paired_t_test_which_repeats_do_not_sharpen():
    (y, P), (_, Q) = noisy(signal=2), noisy(seed=1)
    expected = stats.ttest_rel(*((one.argmax(axis=1) == y).astype(float) for one in (P, Q)))
    assert compared(y, P, Q, folds=1).p_value == pytest.approx(expected.pvalue)
    assert compared(y, P, Q, repeats=7).margin == pytest.approx(compared(y, P, Q).margin, rel=0.01)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "auc"])
def test_a_clear_gain_is_found_whatever_the_number_of_folds(metric):
    (y, P), (_, Q) = noisy(600, signal=1.5), noisy(600, seed=1, signal=0.7)
    found = [compared(y, P, Q, metric, folds=k, n_labelled=600 - 600 // k) for k in (2, 3, 10)]
    assert all(one.p_value < 0.01 and one.error.df > 500 for one in found)
    assert found[0].margin < 1.15 * found[2].margin


def test_one_failed_fold_makes_no_verdict():
    y, P = noisy(2000, signal=3)
    Q = np.r_[P[:200, ::-1], P[200:]]
    assert compared(y, P, Q, folds=10, n_labelled=1800).p_value > 0.05


def test_folds_of_one_class_are_pooled():
    dataset = blobs(60, gap=1)
    pair = paired(replace(dataset, y=dataset.y * (np.arange(60) < 12)), folds=10, repeats=1, labels=20)
    comparison = pair.compare("auc")
    assert comparison.pooled
    assert comparison.gain == pytest.approx(
        roc_auc_score(pair.first.y, pair.first.predictions[:, 1])
        - roc_auc_score(pair.first.y, pair.second.predictions[:, 1])
    )


@pytest.mark.parametrize("seed", range(3))
def test_holms_correction_is_that_of_statsmodels(seed):
    p_values = (np.random.default_rng(seed).random(12) ** 3).round(2).tolist()  # with ties
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_a_real_gain_and_a_real_loss_are_found_with_holms_correction():
    words = ["dataset=moons", "dataset.n_rows=400", "protocol.labels=4", "protocol.folds=10", "protocol.repeats=2"]
    out = run(*words, "method=poisson,connectivity2,bottleneck_t0.8", "--verbose")
    verdicts = [v for v in twin_verdicts(Store(Path("study")).results()).given if v.is_headline]
    assert next(v.word for v in verdicts if v.cell.method == "poisson") == "helps"
    assert "unlabelled data help poisson" in out
    verdicts.sort(key=lambda v: v.comparison.p_value)
    stepped = np.maximum.accumulate([n * v.comparison.p_value for n, v in zip((3, 2, 1), verdicts, strict=True)])
    assert [v.p_value for v in verdicts] == pytest.approx(stepped.clip(max=1))
    compared = succeed("report", "study", "--compare", "supervised", "poisson")
    assert "supervised + svm_rbf is worse than poisson" in compared


def test_no_verdict_without_a_twin_or_unlabelled_data():
    out = run("dataset=wine", "method=poisson", "protocol.twins=false")
    command = out.partition("Add it with: fewlabel ")[2].splitlines()[0]
    assert "1 configuration x 2 folds" in out
    assert "(dataset wine, 50 labels)" in succeed(*command.split(), "workers=1", "tracker=none", "report=false")
    assert set(results().method) == {"poisson", "supervised"}
    cases(labelled=80).to_csv("cases.csv", index=False)
    assert "Every case has a label" in run(*own_table(), "method=poisson")


def test_ranks():
    scores = pd.DataFrame({"a": [3, 3, 3, 3, 3], "b": [2, 2, 2, 2, 1], "c": [1, 1, 1, 1, 2], "d": [9, 9, 9, 9, None]})
    ranking = rank_methods(scores, ACCURACY)
    assert ranking.mean_ranks.to_dict() == {"a": 1, "b": 2.2, "c": 2.8}
    assert ranking.p_value == pytest.approx(stats.chi2.sf(5 * (1 + 2.2**2 + 2.8**2 - 12), 2))
    assert ranking.critical_difference == pytest.approx(2.343 * (12 / 30) ** 0.5, abs=1e-3)  # Demšar's table 5
