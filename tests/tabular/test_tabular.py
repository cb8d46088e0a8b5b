import numpy as np
import pytest
from helpers import blobs, configured, witness_bags
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import recall_score
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from small_forests import small_forests  # noqa: F401

from fewlabel import ConnectivityLabeler, TopologicalLabeler
from fewlabel.parts.base import copy_for
from fewlabel.parts.context import FitContext, SharedFits
from fewlabel.tabular import gaussian_process, graph
from fewlabel.tabular.auto import AutoRows
from fewlabel.tabular.committee import Committee
from fewlabel.tabular.gaussian_process import GaussianProcess
from fewlabel.tabular.graph import neighbour_graph
from fewlabel.tabular.propagation import LabelPropagation, LabelSpreading, PoissonLabeler
from fewlabel.tabular.pseudo_label import PseudoLabelClassifier
from fewlabel.tabular.self_training import SelfTraining
from fewlabel.tabular.svm import SoftmaxSVC
from fewlabel.tabular.warps import leading_axes
from fewlabel.topology.rounds import GrowingLabeler

GRAPH_LABELERS = [LabelPropagation(), LabelSpreading(), PoissonLabeler()]
LABELERS = [TopologicalLabeler(), ConnectivityLabeler(), GrowingLabeler(), SelfTraining(), *GRAPH_LABELERS]


def few_labels(n=120, given=12, **options):
    dataset = blobs(n, **options)
    return dataset.examples.frame.to_numpy(), np.where(np.arange(n) < given, dataset.y, -1), dataset.y


@pytest.mark.parametrize("labeler", LABELERS, ids=repr)
def test_labellers_pass_estimator_checks_and_work_in_a_pipeline(labeler):
    check_estimator(labeler, on_skip=None)
    X, y, truth = few_labels(gap=8, n_classes=3)
    found = make_pipeline(StandardScaler(), labeler).fit(X, y)[-1].transduction_
    assert_array_equal(found[:12], truth[:12])
    assert (found != -1).mean() > 0.3
    assert (found == truth)[found != -1].mean() > 0.9


def iterate(step, start):
    for _ in range(3000):
        start = step(start)
    return start


def test_graph_solutions_are_the_limits_of_the_published_iterations():
    X, y, _ = few_labels(40, 6, gap=1)
    graph = neighbour_graph(X, 10)
    W, Y = graph.toarray(), (y[:, None] == [0, 1]).astype(float)
    degree, known = W.sum(axis=1, keepdims=True), y[:, None] != -1
    assert_allclose(LabelPropagation().scores(graph, Y), iterate(lambda U: np.where(known, Y, W @ U / degree), Y), 1e-6)
    S = W / np.sqrt(degree * degree.T)
    assert_allclose(0.1 * LabelSpreading().scores(graph, Y), iterate(lambda U: 0.9 * S @ U + 0.1 * Y, Y), 1e-6)
    poisson = iterate(lambda U: ((Y - 0.5) * known + W @ U) / degree, np.zeros_like(Y))
    assert_allclose(PoissonLabeler().scores(graph, Y), poisson, atol=1e-6)


@pytest.mark.parametrize("labeler", GRAPH_LABELERS, ids=repr)
def test_a_row_that_no_label_reaches_abstains_at_any_scale(labeler):
    X, y, _ = few_labels(60)
    found = labeler.fit(1e4 * np.vstack([X, X[:20] + 1000]), np.r_[y, [-1] * 20]).transduction_
    assert (found[:60] != -1).all()
    assert (found[60:] == -1).all()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_svm_gives_probabilities_from_two_labels_a_class(n_classes):
    X, _, truth = few_labels(n_classes=n_classes, gap=6)
    given = slice(2 * n_classes)
    svm = SoftmaxSVC().fit(X[given], truth[given])
    assert_allclose(svm.predict_proba(X).sum(axis=1), 1)
    assert_array_equal(svm.predict(X), SVC(break_ties=True).fit(X[given], truth[given]).predict(X))


def test_identical_pseudo_labels_share_the_classifiers_fit():
    X, y, _ = few_labels()
    context = FitContext(shared=SharedFits())
    learners = [PseudoLabelClassifier(TopologicalLabeler(threshold=t), LogisticRegression()) for t in (None, 0.4, 0.8)]
    plain, low, high = (copy_for(learner, context).fit(X, y).classifier_ for learner in learners)
    assert plain is low
    assert plain is not high


def test_committee_abstains_where_its_members_disagree():
    X, y, _ = few_labels(200, gap=1)
    votes = np.array([member.predict(X) for member in Committee(rounds=0).fit(X, y).members_])
    found = Committee(rounds=1, share=1).fit(X, y).transduction_
    assert_array_equal(found[12:], np.where((votes == votes[0]).all(axis=0), votes[0], -1)[12:])
    assert (found == -1).any()


@pytest.mark.parametrize("learner", [Committee(), AutoRows()], ids=repr)
@pytest.mark.parametrize("n_unlabelled", [0, 200])
def test_a_rare_class_is_found_as_well_as_by_balanced_logistic_regression(learner, n_unlabelled):
    rng = np.random.default_rng(0)
    truth = np.r_[np.arange(600 + n_unlabelled) % 40 == 0, np.arange(2000) % 2].astype(int)
    X = rng.normal(size=(len(truth), 5)) + 1.3 * np.outer(truth, [1, 1, 0, 0, 0])
    learner.fit(X[:-2000], np.r_[truth[:600], [-1] * n_unlabelled].astype(int))
    regression = LogisticRegression(class_weight="balanced").fit(X[:600], truth[:600])
    assert learner.score(X[-2000:], truth[-2000:]) > regression.score(X[-2000:], truth[-2000:]) - 0.02


def test_a_gaussian_process_is_ridge_regression_with_an_intercept(monkeypatch):
    monkeypatch.setattr(gaussian_process, "NOISE", np.array([0.3]))
    X, _, y = few_labels(31, n_classes=3)
    process = GaussianProcess().fit(X @ X.T, y)
    ridge = Ridge(alpha=0.3 * X.var(axis=0).sum()).fit(X, np.eye(3)[y] - np.bincount(y) / 31).predict(X)
    logits = X @ X.T @ process.coef_ + process.intercept_
    assert_allclose(logits / np.linalg.norm(logits), ridge / np.linalg.norm(ridge), atol=1e-10)


def test_auto_for_bags_finds_a_rare_class():
    bags = witness_bags(400)
    train = np.flatnonzero((bags.y == 0) | (np.arange(400) < 12))[:130]
    auto = configured("bags", "method=auto", "trainer.max_epochs=5")[0].fit(bags.examples.take(train), bags.y[train])
    called = auto.infer(bags.examples.take(np.arange(300, 400))).probabilities.argmax(axis=1)
    assert recall_score(bags.y[300:], called, average=None).min() > 0.7


def test_the_series_for_inverse_powers_is_the_inverse():
    W = graph.neighbour_graph(np.random.default_rng(0).normal(size=(300, 3)), 5)
    S, B = W.multiply(np.outer(*[W.sum(axis=1) ** -0.5] * 2)).tocsr(), np.eye(300, 40)
    inverses = [np.linalg.inv(shift * np.eye(300) - S) for shift in (1.01, 1.1)]
    expected = [np.linalg.matrix_power(inverse, power) @ B for inverse in inverses for power in (1, 2)]
    for found, exact in zip(graph.inverse_powers(S, B, [1.01, 1.1]), expected, strict=True):
        assert np.abs(found - exact).max() < 1e-4 * exact.max()


def test_approximate_neighbours_are_mostly_the_nearest_and_never_the_row_itself():
    X = np.random.default_rng(0).normal(size=(3000, 11)) + 1e4
    X[:40] = X[0]
    distances, neighbours = graph.approximate_neighbours(X, 5)
    exact = NearestNeighbors(n_neighbors=5).fit(X).kneighbors()[0]
    assert (neighbours != np.arange(3000)[:, None]).all()
    assert np.isclose(distances, exact, atol=1e-4).mean() > 0.9
    assert np.linalg.norm(X[:, None] - X[neighbours], axis=2) == pytest.approx(distances, abs=1e-4)


def test_a_wide_tables_axes_are_its_principal_ones():
    X = np.random.default_rng(0).normal(size=(12, 1500))
    overlaps = PCA(11, svd_solver="full").fit(X).components_ @ leading_axes(X, 20)
    assert np.abs(overlaps) == pytest.approx(np.eye(11, 12), abs=1e-8)
