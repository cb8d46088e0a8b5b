"""The metrics and estimators of numbers, survival and ordered classes, against other libraries'."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import spearmanr
from sklearn import metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored, integrated_brier_score
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

from fewlabel.outcomes.classes import Classes
from fewlabel.outcomes.hazards import cox_coefficients, had_event, kaplan_meier
from fewlabel.outcomes.metrics import ScoredRows
from fewlabel.outcomes.numbers import Numbers
from fewlabel.outcomes.survival import Survival
from fewlabel.stats.noise import over_units


def cohort(seed, n=150):
    """Whole times, so that many are tied."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    event, lost = rng.exponential(20 * np.exp(-X[:, 0])), rng.uniform(0, 60, n)
    texts = [f"{min(one, other):.0f}{'+' if other < one else ''}" for one, other in zip(event, lost, strict=True)]
    outcome, y, *_ = Survival.read(texts, "cohort")
    return X, y, outcome, Surv.from_arrays(had_event(y), np.abs(y))


@pytest.mark.parametrize("seed", range(3))
def test_scores_of_numbers(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 30, 50).astype(float)
    predicted = (y + 8 * rng.normal(size=50)).round()
    expected = {
        "r2": metrics.r2_score(y, predicted),
        "mae": metrics.mean_absolute_error(y, predicted),
        "rmse": metrics.root_mean_squared_error(y, predicted),
        "spearman": spearmanr(y, predicted).statistic,
    }
    assert Numbers().scores(y, predicted[:, None]) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_scores_of_survival(seed):
    X, y, outcome, structured = cohort(seed)
    risks, times = X[:, 0].round(1), outcome.scored_times
    predictions = outcome.with_training_scores(y, risks).from_scores(risks)
    assert outcome.scores(y, predictions) == pytest.approx(
        {
            "c_index": concordance_index_censored(had_event(y), np.abs(y), risks)[0],
            "integrated_brier": integrated_brier_score(
                structured, structured, predictions[:, 2 : 2 + len(times)], times
            ),
        }
    )


@pytest.mark.parametrize("penalty", [1e-9, 20])
def test_coxs_coefficients_and_curves(penalty):
    X, y, outcome, structured = cohort(0)
    coefficients, expected = cox_coefficients(X, y, penalty), CoxPHSurvivalAnalysis(penalty).fit(X, structured)
    assert_allclose(coefficients, expected.coef_, atol=1e-3)
    if penalty < 1:
        assert_allclose(coefficients, PHReg(np.abs(y), X, had_event(y)).fit().params, atol=1e-3)
    curves = outcome.with_training_scores(y, X @ coefficients).curves(X[:5] @ coefficients)
    assert_allclose(curves, [one(outcome.times) for one in expected.predict_survival_function(X[:5])], atol=1e-3)


def test_kaplan_meier():
    _, y, _, _ = cohort(0)
    assert_allclose(np.array(kaplan_meier(y))[:, 1:], kaplan_meier_estimator(had_event(y), np.abs(y)))


def test_medians_and_chances_of_an_exponential_curve():
    outcome = Survival(times=tuple(np.arange(1.0, 41)), hazards=tuple(np.arange(1, 41) / 20), risks=(0.0,) * 31)
    predictions = outcome.from_scores(np.array([0.0, 1.0, -2.0]))
    assert_allclose(outcome.median_times(predictions), [20 * np.log(2), 20 * np.log(2) / np.e, np.nan], atol=0.02)
    assert_allclose(outcome.survival_at(predictions, 12.5), np.exp(-12.5 / 20 * np.exp([0, 1, -2])), atol=2e-3)


@pytest.mark.parametrize("names", [("1", "10", "2", "3"), ("G1", "G4", "G2", "G3"), ("I", "IV", "II", "III")])
def test_ordered_classes_get_a_weighted_kappa(names):
    rng, grades = np.random.default_rng(0), np.array([0, 3, 1, 2])
    y, probabilities = rng.integers(4, size=80), rng.random((80, 4))
    probabilities[np.arange(80), y] += 0.3
    expected = metrics.cohen_kappa_score(grades[y], grades[probabilities.argmax(axis=1)], weights="quadratic")
    assert Classes(names).scores(y, probabilities)["weighted_kappa"] == pytest.approx(expected)
    assert "weighted_kappa" not in Classes(("cat", "cow", "dog")).metrics


@pytest.mark.parametrize("key", ["r2", "mae", "rmse", "spearman", "c_index", "integrated_brier"])
def test_a_metrics_terms_give_its_spread_over_new_samples(key):
    scores, errors = [], []
    for seed in range(150):
        X, y, outcome, _ = cohort(seed)
        predictions = outcome.with_training_scores(y, X[:, 0]).from_scores(X[:, 0])
        if key in Numbers().metrics:
            outcome, y, predictions = Numbers(), X[:, 0] + X[:, 1], X[:, :1]
        rows = ScoredRows(y, predictions, predictions[:, 0], np.zeros(len(y), dtype=int), None)
        noise = over_units(outcome.terms(outcome.metrics[key], rows), np.arange(len(y)))
        assert noise.score == pytest.approx(outcome.scores(y, predictions)[key])
        scores.append(noise.score)
        errors.append(noise.error.size)
    assert 0.85 < np.mean(errors) / np.std(scores) < 1.3
