from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, cases, configured, own_table, run, scores, succeed, witness_bags
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler
from small_forests import small_forests  # noqa: F401

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags, Table
from fewlabel.data.inspection import long_description
from fewlabel.methods.clinical import WithClinical
from fewlabel.parts.context import FitContext
from fewlabel.preprocessing.encoding import TableEncoder
from fewlabel.records.store import Store
from fewlabel.report.overview import Overview
from fewlabel.report.plane_figures import plane_figures
from fewlabel.study.fold import fit_method
from fewlabel.study.splits import Split


def encoded(train, new=None, y=None):
    return TableEncoder().fit(Table.from_array(train), y).transform(Table.from_array(train if new is None else new))


@pytest.mark.parametrize("value", [9999, -9999, 1e12, 1e100, -1e300])
@pytest.mark.parametrize("n", [12, 600])
def test_a_wild_cell_is_put_just_beyond_the_others_in_training_rows_and_in_new_ones(value, n):
    rng = np.random.default_rng(0)
    clean = np.column_stack([rng.normal(50, 10, n), rng.lognormal(size=n), np.arange(n) % 2, np.arange(n) % 6 == 0])
    wild, clipped, others = clean.copy(), clean.copy(), np.delete(clean, 5, axis=0)
    end = others.max(axis=0) if value > 0 else others.min(axis=0)
    wild[5], clipped[5] = value, end + np.sign(value) * np.ptp(others, axis=0) * 2 / (n - 1)
    scaler = StandardScaler().fit(clipped)
    assert_allclose(encoded(wild), scaler.transform(clipped), atol=1e-9)
    assert_allclose(encoded(others, wild[5:6]), StandardScaler().fit(others).transform(clipped[5:6]))


def test_a_slipped_decimal_point_and_a_second_wild_value_are_found():
    X = np.random.default_rng(0).uniform(20, 80, (400, 1))
    X[:3, 0] = [650, 9999, -999]
    assert_allclose(encoded(X, y=np.arange(400) % 2), StandardScaler().fit_transform(X.clip(19.7, 80.3)), atol=0.01)


def probabilities(setting, examples, y, new):
    """Return the probability of the second class for each new example."""
    method, unlabelled = configured(examples.kind, *setting.split(), "trainer.max_epochs=10")
    dataset, rows = Dataset("made up", examples, y, ("a", "b"), np.arange(len(y)).astype(str)), np.arange(len(y))
    fitted, _ = fit_method(method, unlabelled, Split(dataset, rows, y, rows[:0]), 0, FitContext())
    return fitted.infer(new).probabilities[:, 1]


ON_ROWS = ["method=auto", "method=supervised", "method=poisson", "method=committee", "method=ad_mil"]


@pytest.mark.parametrize("setting", ON_ROWS)
def test_the_lowest_values_are_sick_where_low_ones_are_despite_marks_for_gaps(setting):
    rng, sick = np.random.default_rng(1), np.arange(240) % 3 == 0
    X = np.column_stack([rng.normal(70, 10, 240), rng.normal(-4 * sick, 1)])
    X[[1, 200], 1] = -9999  # of healthy patients, one of them labelled
    new = Table.from_array(np.array([[70, value] for value in (-12, -60, -5000, -1e300, 0, 40, 1e300)]))
    found = probabilities(setting, Table.from_array(X), np.where(np.arange(240) < 60, sick, -1), new)
    assert found[:4].min() > 0.7 and found[4:].max() < 0.3


@pytest.mark.parametrize("spread", [0, 300], ids=["at_the_assays_ceiling", "varied"])
def test_a_rare_class_that_shows_only_in_extreme_values_is_learnt(spread):
    rng, y = np.random.default_rng(1), np.repeat([1, 0, -1], [3, 60, 400])
    X = rng.normal(20, 3, (len(y), 3))
    X[:3, 0] = rng.normal(2000, spread, 3)
    new = np.array([[value, 20, 20] for value in (1500, 9000, X[3:, 0].max())])
    found = probabilities("method=auto", Table.from_array(X), y, Table.from_array(new))
    assert found[:2].min() > 0.8 and found[2] < 0.5


@pytest.mark.parametrize(
    "setting", ["method=auto", "method=supervised", "method=supervised embedding=prototypes", "method=ad_mil"]
)
def test_a_bag_of_extreme_instances_keeps_its_direction(setting):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    bags = Bags.from_list([rng.normal([0, 0, 3 * label], 1, (10, 3)) for label in y])
    new = Bags.from_list([rng.normal([0, 0, level], 1, (10, 3)) for level in (12, 500, 1e30, -500)])
    found = probabilities(setting, bags, y, new)
    assert found[:3].min() > 0.5 > found[3]


def test_an_extreme_clinical_value_keeps_its_direction():
    rng, y = np.random.default_rng(0), np.arange(60) % 2

    def bags(marker):
        blank = Bags.from_list([rng.normal(size=(3, 2)) for _ in marker])
        return replace(blank, clinical=Table.from_array(np.c_[marker]))

    method = WithClinical(configured("bags", "method=supervised")[0]).fit(bags(rng.normal(3 * y)), y)
    high, low = method.infer(bags([900, -900])).probabilities[:, 1]
    assert high > 0.9 and low < 0.1


def test_honest_extremes_are_kept():
    rng, n = np.random.default_rng(0), 500
    row = np.arange(n)
    heavy = [rng.lognormal(0, sigma, n) for sigma in (1, 2, 3)] + [rng.standard_t(2, n)]
    sparse = [row == 7, 5000.0 * (row == 7), rng.lognormal(8, 1, n) * (row % 150 == 0), np.zeros(n)]
    marker_of_a_rare_class = rng.normal(size=n) + 1000 * (row < 6)
    X = np.column_stack([*heavy, *sparse, marker_of_a_rare_class])
    assert_allclose(encoded(X), StandardScaler().fit_transform(X), atol=1e-12)


def test_the_largest_numbers_are_harmless_in_a_constant_or_empty_column():
    X = np.column_stack([np.zeros(9), np.full(9, np.nan)])
    assert_array_equal(encoded(X, np.full((1, 2), 1e300)), 0)
    X[0] = 1e300
    assert_array_equal(encoded(X), 0)


def test_the_command_names_the_cell_and_scores_about_as_if_it_were_blank():
    table = cases()
    for name, value in [("blank", np.nan), ("wild", 1e300)]:
        table.loc[60, "age"] = table.loc[2, "marker"] = value  # an unlabelled row, and one that is tested
        table.to_csv("cases.csv", index=False)
        out = run(*own_table(), "method=self_training", f"out={name}")
        for text in (out, succeed("inspect", *own_table())):
            assert (f"age = 1e+300 (id {table.id[60]})" in text) == (name == "wild")
    assert scores("wild").auc.mean() == pytest.approx(scores("blank").auc.mean(), abs=0.06)


def spoilt(dataset, bag, value):
    bags = [instances.copy() for instances in dataset.examples]
    bags[bag][1, 1] = value
    return replace(dataset, examples=Bags.from_list(bags))


@pytest.mark.parametrize("setting", ["method=supervised classifier=logistic", "method=ad_mil"])
def test_a_wild_value_in_a_training_bag_leaves_the_predictions(setting):
    data, new = witness_bags(48), witness_bags(40, seed=1).examples
    clean, high, higher = (
        probabilities(setting, one.examples, data.y, new)
        for one in (data, spoilt(data, 0, 9999), spoilt(data, 0, 3e38))
    )
    assert np.abs(high - clean).mean() < 0.05
    assert_allclose(high, higher, atol=1e-6)


def test_a_wild_value_in_a_bag_is_named_and_a_witness_is_not():
    for describe in (repr, long_description):
        assert "feature 2 = -9999 (id 7)." in describe(spoilt(witness_bags(), 7, -9999))
        assert "Wild" not in describe(witness_bags()) + describe(blobs())


def test_a_wild_point_does_not_squash_the_picture_of_the_plane():
    table = cases()[["age", "marker", "diagnosis"]]
    table.loc[61, "age"] = 1e300
    table.to_csv("cases.csv", index=False)
    run(*own_table(), "method=poisson")
    plane, _ = plane_figures(Overview(Store(Path("study")).results()))
    assert 60 < plane.figure.axes[0].get_xlim()[1] < 100
