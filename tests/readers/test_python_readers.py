"""Data given in Python are read as the files that hold the same."""

import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import noise
from numpy.testing import assert_array_equal
from PIL import Image

from fewlabel.core.errors import InputError, Question
from fewlabel.readers.new_cases import read_cases, schema_of
from fewlabel.readers.user_bags import read_bags
from fewlabel.readers.user_table import read_table


def labels_of(dataset):
    return [dataset.classes[code] if code >= 0 else None for code in dataset.y]


def mixed_table():
    table = noise(60).assign(sex=["F", "M", None] * 20, smoker=[True, False] * 30, age=np.arange(60) * 7 % 23)
    table.loc[::7, ["label", "x1"]] = None
    return table


@pytest.mark.parametrize("more", ["", ",,,,,,,\n", "Total,,,,,,,\n"], ids=["plain", "empty_row", "total"])
@pytest.mark.parametrize("named", [False, True])
def test_a_frame_is_read_as_its_csv(named, more):
    table = mixed_table()
    if named:
        table = table.drop(columns="x0")
        table.insert(0, "sample_id", [f"S{n // 2}_{n % 2}" for n in range(60)])
    Path("t.csv").write_text(table.to_csv(index=False) + more)
    frame = pd.read_csv("t.csv")
    before = frame.copy()
    assert read_table(frame).fingerprint == read_table(Path("t.csv")).fingerprint
    pd.testing.assert_frame_equal(frame, before)
    if named:
        assert read_table(pd.read_csv("t.csv", index_col=0)).fingerprint == read_table("t.csv").fingerprint


def test_ids_that_pandas_reads_as_fractions_still_show_their_subjects():
    subjects = noise(40, width=20).drop(columns="label").loc[np.arange(120) // 3]
    table = subjects + np.random.default_rng(0).normal(0, 0.1, subjects.shape).round(3)
    table.assign(label=list("aaabbb") * 20).set_axis([f"{n // 3 + 1}.{n % 3 + 1}" for n in range(120)]).to_csv("t.csv")
    assert list(read_table(pd.read_csv("t.csv")).groups) == [str(n // 3 + 1) for n in range(120)]


def test_an_array_is_read_as_a_file_without_a_header_and_predicts_by_position():
    table = noise(40)
    X, y = table.drop(columns="label").to_numpy(), (table.label == "a").to_numpy(dtype=int)
    np.savetxt("t.csv", np.column_stack([X, y]), "%g", ",")
    dataset = read_table(X, y)
    assert dataset.name == "table"
    assert dataset.fingerprint == read_table("t.csv", -1).fingerprint == read_table(np.c_[X, y], -1).fingerprint
    assert_array_equal(read_cases(X[:20], schema_of(dataset)).examples.frame, X[:20])


def test_a_shuffled_index_names_the_cases_and_aligns_a_series():
    table = noise(60)
    part = table.drop(columns="label").sample(40, random_state=0)
    groups = pd.Series([f"g{n // 3}" for n in range(60)])
    dataset = read_table(part, table.label.iloc[::-1], group=groups)
    assert list(dataset.ids) == list(map(str, part.index))
    assert labels_of(dataset) == list(table.label[part.index])
    assert list(dataset.groups) == list(groups[part.index])
    assert_array_equal(dataset.examples.frame, part)
    assert (read_table(part, table.label[part.index[:15]]).y[15:] == -1).all()
    with pytest.raises(InputError, match="has no value for"):
        read_table(part, table.label[part.index].reset_index(drop=True))
    with pytest.raises(InputError, match="has 39 values"):
        read_table(part, list(table.label[:39]))


def test_values_follow_their_rows_when_classes_are_left_out():
    table = noise(60).assign(label=list("abc") * 20)
    ids = [f"r{n}" for n in range(60)]
    dataset = read_table(table, classes=("a", "c"), id=ids, group=np.arange(60) // 6)
    kept = np.flatnonzero(table.label != "b")
    assert list(dataset.ids) == [ids[n] for n in kept]
    assert list(dataset.groups) == [str(n // 6) for n in kept]


def test_an_index_is_never_a_feature():
    table = noise(60).set_axis(pd.Index(np.random.default_rng(0).permutation(900)[:60], name="tube"))
    dataset = read_table(table)
    assert list(dataset.examples.frame) == ["x0", "x1", "x2", "x3"]
    assert list(dataset.ids) == list(map(str, table.index))


@pytest.mark.parametrize(
    ("cycle", "expected"),
    [
        ([0, 1, -1], ["0", "1", None]),
        ([1, -1, None], ["1", "-1", None]),
        ([2.0, -1.0, np.nan, 1.0], ["2", None, None, "1"]),
        (["a", -1, "b"], ["a", None, "b"]),
    ],
)
def test_minus_one_is_unlabelled_unless_the_other_class_is_one(cycle, expected):
    X = noise(24).drop(columns="label").to_numpy()
    labels = cycle * (24 // len(cycle))
    assert labels_of(read_table(X, labels))[: len(cycle)] == expected
    assert labels_of(read_bags(list(X[:, None]), labels))[: len(cycle)] == expected


def test_settings_and_inputs_are_kept():
    table = noise(40).assign(id=[f"c{n}" for n in range(40)])
    table.drop(columns="label").to_csv("t.csv", index=False)
    table[["id", "label"]].to_csv("l.csv", index=False)
    dataset = read_table("t.csv", labels="l.csv", id="id", drop=("x0",), missing=np.int64(9), name="n", group=range(40))
    assert json.dumps(dataset.settings, sort_keys=True) == '{"drop": ["x0"], "id": "id", "missing": 9}'
    assert dataset.inputs == (Path("t.csv").absolute(), Path("l.csv").absolute())
    assert repr(dataset).startswith("n: 40 rows x 3 features")
    in_memory = read_table(table.drop(columns="label"), labels=table[["id", "label"]][::-1], id="id")
    assert (labels_of(in_memory), in_memory.inputs) == (list(table.label), ())


def test_a_transposed_frame():
    table = noise(30)
    turned = table.drop(columns="label").rename(index="s{}".format).T
    dataset = read_table(turned, table.label.rename(index="s{}".format)[::-1], transpose=True)
    assert labels_of(dataset) == list(table.label)
    assert_array_equal(dataset.examples.frame, turned.T)


def some_bags(n=24):
    rng = np.random.default_rng(0)
    bags = {f"b{number:02}": rng.normal(size=(3 + number % 4, 5)).round(3) for number in range(n)}
    return bags, {name: ["no", "yes", None][number % 3] for number, name in enumerate(bags)}


def test_arrays_are_read_as_a_folder_of_them():
    bags, labels = some_bags()
    Path("slides").mkdir()
    for name, bag in bags.items():
        np.save(f"slides/{name}.npy", bag)
    table = pd.DataFrame({"slide_id": list(labels), "label": list(labels.values())})
    table.to_csv("labels.csv", index=False)
    from_files, before = read_bags("slides", "labels.csv"), copy.deepcopy(bags)
    assert {path.name for path in from_files.inputs} == {"labels.csv", *(f"{name}.npy" for name in bags)}
    backwards = {name: labels[name] for name in reversed(labels) if labels[name]}
    for dataset in (
        read_bags("slides", backwards),
        read_bags(bags, backwards),
        read_bags(bags, table[::-1]),
        read_bags(bags, pd.Series(backwards)),
        read_bags(list(bags.values()), list(labels.values()), id=list(bags)),
        read_bags(list(bags.values()), backwards, id=list(bags)),
    ):
        assert dataset.fingerprint == from_files.fingerprint
    assert all(np.array_equal(bags[name], before[name]) for name in bags)
    groups = {name: f"p{number // 2}" for number, name in enumerate(bags)}
    for data in (bags, "slides"):
        assert list(read_bags(data, table, group=dict(reversed(groups.items()))).groups) == list(groups.values())


def test_a_long_frame_is_read_as_its_csv():
    bags, labels = some_bags()
    long = pd.concat(pd.DataFrame(bag).add_prefix("f").assign(bag=name) for name, bag in bags.items())
    long = long.reset_index(drop=True).assign(label=lambda frame: frame.bag.map(labels))
    long.to_csv("long.csv", index=False)
    features, expected = long.drop(columns="label"), read_bags("long.csv").fingerprint
    assert read_bags(pd.read_csv("long.csv")).fingerprint == expected
    assert read_bags(features, labels).fingerprint == expected
    assert read_bags(features.drop(columns="bag"), bag=long.bag[::-1], label=long.label).fingerprint == expected
    with pytest.raises(InputError, match="has labels for"):
        read_bags(features, long.label)
    patients = long.bag.str[:2]
    for groups in (patients, dict(zip(long.bag, patients, strict=True))):
        assert list(read_bags(features, labels, group=groups).groups) == [name[:2] for name in bags]
    with pytest.raises(Question, match="can be read off 'label'"):
        read_bags(long.assign(label=long.label.map({"no": 0, "yes": 1})), labels)


@pytest.mark.parametrize("size", [None, 6])
@pytest.mark.parametrize("channels", [(), (3,)], ids=["grey", "colour"])
def test_images_in_any_order_of_axes_are_read_as_their_files(channels, size):
    pixels = np.random.default_rng(0).integers(256, size=(4, 2, 8, 10, *channels), dtype=np.uint8)
    for bag, number in np.ndindex(4, 2):
        Path(f"tiles/{bag + 1}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[bag, number]).save(f"tiles/{bag + 1}/{number}.png")
    expected = read_bags("tiles", {1: 0, 2: 1, 3: 0}, image_size=size)
    last = pixels.reshape(4, 2, 8, 10, -1)
    for arrays in (pixels, list(last), list(last.transpose(0, 1, 4, 2, 3))):
        assert read_bags(arrays, [0, 1, 0, -1], image_size=size).fingerprint == expected.fingerprint
        assert read_cases(arrays, schema_of(expected)).examples.digest() == expected.examples.digest()


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda: read_table(np.ones(5), [0, 1] * 2), "shape \\(5,\\)"),
        (lambda: read_table(np.eye(4), np.eye(4)), "flat sequence"),
        (lambda: read_table(np.eye(4), labels=[0, 1] * 2), "sequence as label"),
        (lambda: read_table(noise(4), [0, 1] * 2, id=list("aabc")), "repeats the id"),
        (lambda: read_table(pd.DataFrame()), "no rows"),
        (lambda: read_bags([np.eye(2), np.eye(3)], [0, 1]), "another width"),
        (lambda: read_bags([np.eye(2), np.eye(2) * np.nan], [0, 1]), "non-finite values: 2"),
        (lambda: read_bags([np.ones((2, 3, 8, 8))] * 2, [0, 1]), "uint8"),
        (lambda: read_bags([np.eye(2)] * 2), "Give the bags' labels"),
        (lambda: read_bags([np.eye(2)] * 2, {1: 0, 2: 1}), "flat sequence"),
        (lambda: read_bags([np.eye(2)] * 2, [0, 1], group="patient"), "would do nothing"),
        (lambda: read_bags({"a": np.eye(2), "b": np.eye(2)}, {"a": 0, "c": 1}), "'c', which the data lack"),
    ],
)
def test_bad_input_is_named(read, message):
    with pytest.raises(InputError, match=message):
        read()
