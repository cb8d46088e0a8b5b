import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture
from small_forests import small_forests  # noqa: F401

from fewlabel.tabular.auto import AutoRows
from fewlabel.tabular.gaussian_process import GaussianProcess, Moments
from fewlabel.tabular.kernels import PlainView
from fewlabel.tabular.mixtures import MixtureView
from fewlabel.tabular.process_blend import ProcessBlend
from fewlabel.tabular.student import SoftDiscriminant, prior_correction, sharpened
from fewlabel.tabular.warps import LocalWhitening, NormalScores


def against_twin(X, truth, n_labelled, n_train=600):
    """Return `auto`, and its accuracy and its twin's on the rows beyond the training part."""
    auto = AutoRows().fit(X[:n_train], np.where(np.arange(n_train) < n_labelled, truth[:n_train], -1))
    twin = AutoRows().fit(X[:n_labelled], truth[:n_labelled])
    return auto, auto.score(X[n_train:], truth[n_train:]), twin.score(X[n_train:], truth[n_train:])


def test_auto_gains_from_a_manifold_and_says_so():
    auto, score, of_twin = against_twin(*make_moons(1200, noise=0.06, random_state=1), 12)
    assert "also learnt from the unlabelled cases" in auto.notes_[0]
    assert score > max(0.98, of_twin + 0.02)


def test_auto_gains_from_classes_that_differ_only_in_spread():
    truth = np.arange(1600) % 2
    auto, score, of_twin = against_twin(
        np.random.default_rng(0).normal(size=(1600, 20)) * (1 + truth[:, None]), truth, 8
    )
    assert "clusters" in auto.notes_[0]
    assert score > max(0.95, of_twin + 0.02)


def test_auto_loses_nothing_where_clusters_mislead():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 6)) + 3 * rng.integers(0, 2, (2600, 1)) * (np.arange(6) > 0)
    auto, score, of_twin = against_twin(X, (X[:, 0] > 0).astype(int), 80)
    assert "little use of the unlabelled cases" in auto.notes_[0]
    assert score > max(0.93, of_twin - 0.01)


def test_balanced_labels_do_not_make_auto_call_half_of_a_lopsided_pool_positive():
    truth = np.r_[np.arange(40) % 2, np.arange(960) % 30 == 0, np.arange(2000) % 2].astype(int)
    X = np.random.default_rng(0).normal(size=(3000, 5)) + 2 * np.outer(truth, [1, 1, 0, 0, 0])
    auto, score, _ = against_twin(X, truth, 40, n_train=1000)
    assert_allclose(auto.prior_correction_, 1, atol=0.02)
    assert score > stats.norm.cdf(np.sqrt(2)) - 0.03  # the best possible


@pytest.mark.parametrize(
    "X",
    [np.ones((40, 3)), np.arange(40.0)[:, None], np.eye(40), np.eye(4), np.tile(np.eye(2), (20, 1))],
    ids=["constant", "one_column", "wide", "four_rows", "two_distinct_rows"],
)
def test_auto_gives_probabilities_on_degenerate_tables(X):
    y = np.where(np.arange(len(X)) < 4, np.arange(len(X)) % 2, -1)
    assert_allclose(AutoRows().fit(X, y).predict_proba(X + 0.1).sum(axis=1), 1)


def test_the_last_of_many_unlabelled_rows_counts():
    """The graphs and the mixtures' first steps see only 3,000 rows."""
    X, truth = make_moons(3100, noise=0.3, random_state=0)
    y, moved = np.where(np.arange(3100) < 20, truth, -1), np.vstack([X[:-1], [[3, 3]]])
    first, second = (AutoRows().fit(rows, y).predict_proba(X[:9]) for rows in (X, moved))
    assert np.abs(first - second).max() > 1e-6


def test_labels_beyond_the_columns_are_regressed_too():
    X = np.random.default_rng(0).normal(size=(3000, 8))
    y = (X.sum(axis=1) > 0).astype(int)
    blend = ProcessBlend({"plain": PlainView()}, max_columns=20)
    few, every = (
        np.mean(blend.fit(X[:n], y[:n]).predict_proba(X[2000:]).argmax(axis=1) == y[2000:]) for n in (20, 2000)
    )
    assert few < 0.9 < 0.97 < every


def test_an_extended_process_is_weighted_ridge_regression_on_all_the_rows():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(200, 4)), np.arange(200) % 3, rng.uniform(size=200)
    K, moments = X @ X[:30].T, Moments(30, 3)
    process = GaussianProcess().fit(K[:30], y[:30])
    for part in np.array_split(np.arange(200), 3):
        moments.add(K[part], y[part], weights[part])
    process.extend(K[:30], moments)
    ridge = Ridge(alpha=process.noise_).fit(X, np.eye(3)[y], weights).predict(X)
    expected = process.gain_ * (ridge - np.average(ridge, axis=0, weights=weights))
    assert_allclose(K @ process.coef_ + process.intercept_, expected, atol=1e-8)


@pytest.mark.parametrize("covariance", ["full", "diag"])
def test_a_mixtures_kernel_is_the_overlap_of_scikit_learns_memberships(covariance):
    X, _ = make_moons(200, noise=0.1, random_state=0)
    view = MixtureView((3,), covariance, temperature=1, steps=100).fit(X, 10)
    floor = view.floor * X.var(axis=0).mean()
    mixture = GaussianMixture(3, covariance_type=covariance, reg_covar=floor, init_params="k-means++", random_state=3)
    roots = np.sqrt(mixture.fit(X).predict_proba(X))
    assert_allclose(view.kernels(X)[0], roots @ roots[:10].T, atol=1e-10)


def test_normal_scores_undo_skew_and_leave_indicators_alone():
    normal = np.random.default_rng(0).normal(size=2000)
    X = np.column_stack([np.exp(normal), normal > 1])
    found = NormalScores().fit(X).transform(X)
    assert np.corrcoef(found[:, 0], normal)[0, 1] > 0.995
    assert_array_equal(found[:, 1], X[:, 1])


def test_local_whitening_stretches_the_direction_that_parts_two_thin_sheets():
    rng, sheet = np.random.default_rng(0), np.arange(1000) % 2
    X = np.column_stack([rng.normal(size=(1000, 2)), sheet])
    stretches = np.linalg.norm(LocalWhitening(floor=0.01).fit(X).transform(np.eye(3)), axis=1)
    assert stretches[2] > 3 * stretches[:2].max()


def test_the_student_is_discriminant_analysis_with_equal_priors():
    rng, y = np.random.default_rng(0), np.minimum(np.arange(6000) % 6, 2)
    X = (rng.normal(size=(6000, 3)) + np.eye(3)[y]) @ (np.eye(3) + 0.3) + 5
    expected = LinearDiscriminantAnalysis(priors=np.ones(3) / 3).fit(X, y).predict_proba(X)
    assert_allclose(
        SoftDiscriminant(floor=0, temperature=1).fit(X, np.eye(3)[y]).predict_proba(X), expected, atol=0.005
    )


def test_a_prior_correction_evens_out_a_slightly_biased_classifier():
    first = stats.logistic.cdf(np.random.default_rng(0).normal(0.1, 1, 20_000))
    probabilities = np.column_stack([first, 1 - first])
    factors = prior_correction(probabilities, np.array([5, 5]), most=1)
    assert np.log(factors[1] / factors[0]) == pytest.approx(0.1, abs=0.02)
    assert_allclose(sharpened(probabilities * factors).mean(axis=0), 0.5, atol=0.002)
