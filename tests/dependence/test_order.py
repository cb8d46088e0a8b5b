"""Rows that follow each other in time are tested in contiguous blocks, and rows that are merely sorted are not."""

import numpy as np
import pandas as pd
import pytest
from helpers import noise, run
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.neighbors import KNeighborsClassifier

import fewlabel
from fewlabel import InputError, read_bags, read_table
from fewlabel.study.splits import Protocol, make_split

DAYS = pd.date_range("2023-01-01", periods=400, freq="D")


def recording(seed=0, n=400, run=13):
    """Features that drift, and labels that come in runs and have nothing to do with them."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(rng.integers(2, size=n), run)[:n]
    return pd.DataFrame(rng.normal(size=(n, 8)).cumsum(axis=0).round(3)).add_prefix("s").assign(label=labels)


def assert_contiguous(groups):
    assert np.count_nonzero(groups[1:] != groups[:-1]) + 1 == len(set(groups)) >= 10


def nearest_neighbours_accuracy(dataset):
    X, right = dataset.examples.frame.to_numpy(), []
    for split in (make_split(dataset, Protocol(), 0, fold) for fold in range(10)):
        right += list(
            KNeighborsClassifier(1).fit(X[split.train], split.y_train).predict(X[split.test]) == dataset.y[split.test]
        )
    return np.mean(right)


def test_a_drifting_recording_with_random_labels_scores_at_chance():
    tables = [recording(seed) for seed in range(8)]
    assert np.mean([nearest_neighbours_accuracy(read_table(table)) for table in tables]) == pytest.approx(0.5, abs=0.06)
    assert nearest_neighbours_accuracy(read_table(tables[0], order="none")) > 0.9


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("when", DAYS.astype(str)),
        ("when", DAYS.strftime("%d/%m/%Y")),
        ("when", DAYS.strftime("%m/%d/%Y")),
        ("n", np.arange(400)),
        ("time_s", np.arange(400) / 8),
        ("file", [f"frame{number}.png" for number in range(400)]),
    ],
)
@pytest.mark.parametrize("told", [False, True])
def test_shuffled_rows_are_ordered_by_their_column_of_times(column, values, told):
    table = recording().assign(**{column: values}).sample(frac=1, random_state=0)
    dataset = read_table(table.reset_index(drop=True), order=column if told else None)
    assert_contiguous(dataset.groups[np.argsort(table.index)])


def test_the_users_order_is_obeyed_and_is_no_feature():
    dataset = read_table(noise().assign(visit=np.arange(120) / 4), order="visit")
    assert_contiguous(dataset.groups)
    assert "visit" not in dataset.examples.frame
    assert read_table(noise(), order=np.arange(120)).fingerprint == dataset.fingerprint
    with pytest.raises(InputError, match="needs a number, date or time in every row"):
        read_table(noise().assign(visit=["", *DAYS[:119].astype(str)]), order="visit")


def test_every_block_of_the_labelled_stretch_has_labels_and_subjects_stay_whole():
    table = recording().assign(patient_id=[f"P{row // 3}" for row in range(400)])
    dataset = read_table(table.assign(label=table.label.where(table.index < 100)))
    assert len(set(dataset.groups[:100])) == 10
    assert (table.assign(block=dataset.groups).groupby("patient_id").block.nunique() == 1).all()
    assert list(dataset.subjects) == list(table.patient_id)


@pytest.mark.parametrize("folds", [2, 5, 10])
def test_a_fold_trains_on_nothing_beside_its_test_rows_and_loses_at_most_a_block(folds):
    dataset = read_table(recording())
    for split in (make_split(dataset, Protocol(folds=folds), 0, fold) for fold in range(folds)):
        assert np.abs(split.train[:, None] - split.test).min() > 1.5 * folds
        assert dataset.timeline.beside(split.test, folds).sum() <= len(split.test) + 40


def test_bags_in_order_are_blocked_too():
    table = recording()
    bags = table.drop(columns="label").to_numpy()[:, None] + np.random.default_rng(0).normal(size=(400, 3, 8))
    assert_contiguous(read_bags(list(bags), list(table.label)).groups)


def test_the_users_own_folds_and_picks_are_not_bound_by_blocks():
    table = recording()
    pd.DataFrame({"id": range(1, 401), "fold": np.arange(400) // 150}).to_csv("folds.csv", index=False)
    quietly = {"workers": 1, "report": False, "verbose": False}
    assert len(fewlabel.run(read_table(table), "supervised", splits="folds.csv", **quietly).out_of_fold) == 400
    data = read_table(table.assign(label=table.label.where(table.index % 9 == 0)), to_label=True)
    assert (fewlabel.suggest(data, n=25, verbose=False).pick != "").sum() == 25


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits])
def test_sorting_by_class_or_by_a_measurement_is_no_order_in_time(load):
    table = load(as_frame=True).frame
    for by in (None, "target", table.columns[2]):
        ordered = table if by is None else table.sort_values(by, ignore_index=True)
        assert read_table(ordered, "target").timeline is None, by


def test_a_block_of_time_is_not_scored_as_if_it_were_a_patient():
    table = noise(200).assign(day=np.arange(200), label=np.tile(np.repeat(["a", "b"], 20), 5))
    table.to_csv("cases.csv", index=False)
    printed = run("dataset=table", "dataset.path=cases.csv", "dataset.order=day", "method=supervised")
    assert "judged as a whole" not in printed
