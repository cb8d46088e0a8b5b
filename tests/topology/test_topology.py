import time
from importlib.util import find_spec

import numpy as np
import pytest
from helpers import blobs, configured
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.datasets import make_moons

from fewlabel import ConnectivityLabeler, TopologicalLabeler
from fewlabel.core.errors import InputError
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, make_split
from fewlabel.topology import fast, labelers
from fewlabel.topology.fast import CHUNK_ROWS, fast_changes, single_linkage
from fewlabel.topology.reference import Reference
from fewlabel.topology.rounds import GrowingLabeler

needs_gudhi = pytest.mark.skipif(not find_spec("gudhi"), reason="gudhi has no wheel for this machine")
ENGINES = ["ripser", pytest.param("gudhi", marks=needs_gudhi)]
SLIDES = np.array([[0.0, 0.0], [3.0, 0.0], [2.0, 2.0]])


@st.composite
def clouds(draw):
    """A class and new points. On a small grid there are many ties and repeated points."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    n, width = draw(st.sampled_from([1, 2, 3, 7, 14])), draw(st.integers(1, 6))
    points = rng.integers(0, 3, (n + 3, width)) if draw(st.booleans()) else rng.normal(size=(n + 3, width))
    points = points + draw(st.sampled_from([0.0, 1e9]))
    return points[:n], points[n - 1 :]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("measure", "norm"), [("bottleneck", 2), ("wasserstein", 2), ("wasserstein", np.inf), ("radius", 2)]
)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(cloud=clouds())
def test_fast_engine_equals_the_definition(engine, measure, norm, cloud):
    expected = Reference(engine, measure, ground_norm=norm).changes(*cloud, n_jobs=1)
    assert_allclose(fast_changes(*cloud, measure, norm, n_jobs=1), expected, atol=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_slides_three_points(engine):
    deaths = [5**0.5, 8**0.5]  # x2 joins x3 before radius 2.5, and x1 joins them before 2.9
    assert_allclose(single_linkage(SLIDES)[1], deaths)
    assert_allclose(np.sort(Reference(engine, "bottleneck").diagram(SLIDES)[:, 1]), deaths)


def test_distances_worked_by_hand():
    # Adding x3 to {x1, x2} turns the bar 3 into the bars √5 and √8.
    X, y = np.vstack([SLIDES[:2], SLIDES[:2] + 50]), [0, 0, 1, 1]
    expected = {"bottleneck": 5**0.5 / 2, "wasserstein": 3 - 8**0.5 + (5 / 2) ** 0.5}
    for distance, value in expected.items():
        assert TopologicalLabeler(distance).fit(X, y).class_distances(SLIDES[2:])[0, 0] == pytest.approx(value)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0, -1, 1, 1]),
        ({"threshold": 0.4}, [0, 0, -1, 1, 1]),
        ({"threshold": 0.8}, [0, -1, -1, 1, -1]),
        ({"max_distance": 1.0}, [0, -1, -1, 1, -1]),
    ],
)
def test_thresholds_and_ties_abstain(options, expected):
    X = np.array([0, 1, 20, 21, 1.5, 7, 10.5, 22, 100.0])[:, None]
    labeler = TopologicalLabeler(**options).fit(X, [0, 0, 1, 1, -1, -1, -1, -1, -1])
    assert_array_equal(labeler.transduction_, [0, 0, 1, 1, *expected])


def test_connectivity_variants():
    X, y = np.array([0, 2, 4, 10, 14, 1, 5, 7.0])[:, None], [0, 0, 0, 1, 1, -1, -1, -1]
    assert_allclose(ConnectivityLabeler().fit(X, y).class_distances(X[5:]), [[0, 5], [0, 1], [1, 0]])
    by_diameter = [[pdist(np.vstack([X[own], x])).max() - 4 for own in (slice(3), slice(3, 5))] for x in X[5:]]
    assert_allclose(ConnectivityLabeler("diameter").fit(X, y).class_distances(X[5:]), by_diameter)
    assert_array_equal(ConnectivityLabeler("diameter", "unchanged").fit(X, y).transduction_[5:], [0, -1, -1])
    assert_array_equal(ConnectivityLabeler("diameter", "least").fit(X, y).transduction_[5:], [0, 0, -1])


def test_any_number_of_classes_with_names():
    X = np.array([0, 1, 10, 11, 20, 21, 19.5, 0.4, 10.2])[:, None]
    y = np.array(["a", "a", "b", "b", "c", "c", -1, -1, -1], dtype=object)
    assert list(TopologicalLabeler("wasserstein").fit(X, y).transduction_[6:]) == ["c", "a", "b"]


@needs_gudhi
@pytest.mark.parametrize("options", [{"dimension": 1}, {"distance": "wasserstein", "dimension": 1, "order": 2}])
def test_engines_agree_on_loops(options):
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    ring = np.column_stack([np.cos(angles), np.sin(angles)])
    X, y = np.vstack([ring, 2 * ring + 9]), np.repeat([0, 1], 10)
    ripser, gudhi = (
        TopologicalLabeler(engine=engine, **options).fit(X, y).class_distances([[0, 0], [9, 9]])
        for engine in ("ripser", "gudhi")
    )
    assert_allclose(ripser, gudhi, atol=1e-6)
    assert (np.diag(ripser) > 0.3).all()  # a point at a ring's centre fills its loop early


def test_fast_engine_refuses_what_it_cannot_compute():
    with pytest.raises(InputError, match="engine='ripser'") as raised:
        TopologicalLabeler(dimension=1).fit(SLIDES, [0, 1, -1])
    assert raised.value.message.endswith("Add method.engine=ripser or gudhi.")


def test_threads_and_processes_change_nothing():
    rng = np.random.default_rng(0)
    points, X = rng.normal(size=(6, 3)), rng.normal(size=(2 * CHUNK_ROWS + 5, 3))
    serial = fast_changes(points, X, "wasserstein", 2, n_jobs=1)
    assert_array_equal(fast_changes(points, X, "wasserstein", 2, n_jobs=3), serial)
    with parallel_config("multiprocessing"):  # whose workers need not import everything again
        in_processes = Reference("ripser", "wasserstein").changes(points, X[:70], n_jobs=2)
    assert_allclose(in_processes, serial[:70], atol=1e-6)


def test_rounds_reach_farther_along_a_manifold():
    X, truth = make_moons(400, noise=0.05, random_state=0)
    y = np.where(np.arange(400) < 10, truth, -1)
    once = TopologicalLabeler("wasserstein", 0.7).fit(X, y).transduction_
    grown = GrowingLabeler(rounds=30).fit(X, y).transduction_
    assert (grown == truth).sum() > (once == truth).sum()
    assert (grown == truth)[grown != -1].mean() > 0.95


@pytest.mark.parametrize("method", ["bottleneck", "connectivity", "wasserstein_rounds"])
def test_a_folds_times_leave_out_the_first_calls_compilation(method, monkeypatch):
    compiled, calls = fast._changes, []
    monkeypatch.setattr(fast, "_changes", lambda *arguments: calls.append(compiled(*arguments)))
    monkeypatch.setattr(time, "perf_counter", lambda: 60.0 if calls else 0.0)  # only the first call takes time
    labelers._run_once.cache_clear()
    record = run_fold(
        *configured("table", f"method={method}"), make_split(blobs(60), Protocol(labels=10), 0, 0), 0, 0, 0
    )
    assert len(calls) > 1
    assert record.seconds == record.labelling_seconds == 0
