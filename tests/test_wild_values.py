from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, cases, configured, own_table, run, scores, succeed, witness_bags
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.preprocessing import StandardScaler

from fewlabel.data.describe import long_description, short_description
from fewlabel.data.examples import Bags, Table
from fewlabel.methods.encoding import TableEncoder
from fewlabel.report.overview import Overview
from fewlabel.report.plane_figures import plane_figures
from fewlabel.study.fold import run_fold
from fewlabel.study.splits import Protocol, make_split
from fewlabel.study.store import Store


def encoded(train, new=None):
    return TableEncoder().fit(Table.from_array(train)).transform(Table.from_array(train if new is None else new))


@pytest.mark.parametrize("value", [9999, -9999, 1e12, 1e100, -1e300])
@pytest.mark.parametrize("n", [12, 600])
def test_a_wild_cell_is_a_gap_in_training_rows_and_in_new_ones(value, n):
    rng = np.random.default_rng(0)
    clean = np.column_stack([rng.normal(50, 10, n), rng.lognormal(size=n), np.arange(n) % 2, np.arange(n) % 6 == 0])
    wild, blank = clean.copy(), clean.copy()
    wild[5], blank[5] = value, np.nan
    assert_array_equal(encoded(wild), encoded(blank))
    assert_array_equal(encoded(clean, wild), encoded(clean, blank))


def test_a_slipped_decimal_point_and_a_second_wild_value_are_found():
    clean = np.random.default_rng(0).uniform(20, 80, (400, 1))
    wild, blank = clean.copy(), clean.copy()
    wild[:3, 0], blank[:3] = [650, 9999, -999], np.nan
    assert_array_equal(encoded(wild), encoded(blank))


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


def test_the_command_names_the_cell_and_scores_as_if_it_were_blank():
    table = cases()
    for name, value in [("blank", np.nan), ("wild", 1e300)]:
        table.loc[60, "age"] = table.loc[2, "marker"] = value  # an unlabelled row, and one that is tested
        table.to_csv("cases.csv", index=False)
        out = run(*own_table(), "method=self_training,committee", f"out={name}")
        for text in (out, succeed("inspect", *own_table())):
            assert (f"age = 1e+300 (id {table.id[60]})" in text) == (name == "wild")
    assert_frame_equal(scores("wild").drop(columns="cell_id"), scores("blank").drop(columns="cell_id"))


def spoilt(dataset, bag, value):
    bags = [instances.copy() for instances in dataset.examples]
    bags[bag][1, 1] = value
    return replace(dataset, examples=Bags.from_list(bags))


@pytest.mark.parametrize("setting", ["method=supervised classifier=logistic", "method=ad_mil"])
@pytest.mark.parametrize("part", ["train", "test"])
def test_a_wild_value_in_a_bag_leaves_the_predictions(setting, part):
    method = configured("bags", *setting.split(), "trainer.max_epochs=10")
    split = make_split(witness_bags(48), Protocol(folds=4), 0, 0)
    changed = (spoilt(split.dataset, getattr(split, part)[0], value) for value in (9999, -3e38))
    clean, high, low = (
        run_fold(*method, replace(split, dataset=data), 0, 0, 1).probabilities for data in (split.dataset, *changed)
    )
    assert_allclose(high, clean, atol=0.06)
    assert_allclose(high, low, atol=1e-6)


def test_a_wild_value_in_a_bag_is_named_and_a_witness_is_not():
    for describe in (short_description, long_description):
        assert "feature 2 = -9999 (id 7)." in describe(spoilt(witness_bags(), 7, -9999))
        assert "Wild" not in describe(witness_bags()) + describe(blobs())


def test_a_wild_point_does_not_squash_the_picture_of_the_plane():
    table = cases()[["age", "marker", "diagnosis"]]
    table.loc[61, "age"] = 1e300
    table.to_csv("cases.csv", index=False)
    run(*own_table(), "method=poisson")
    plane, _ = plane_figures(Overview(Store(Path("study")).results()))
    assert 60 < plane.figure.axes[0].get_xlim()[1] < 100
