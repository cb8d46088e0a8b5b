"""From Python, the readers' errors, questions and notes name arguments, and their advice works when it is pasted."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import noise
from PIL import Image

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import for_python
from fewlabel.readers.cohort import read_cohort
from fewlabel.readers.new_cases import read_cases, schema_of
from fewlabel.readers.split_files import read_splits
from fewlabel.readers.user_bags import read_bags
from fewlabel.readers.user_table import read_table

COMMAND_SYNTAX = re.compile(r"\b(dataset|protocol)[.=]\w|(?<![\w-])--[a-z]|`fewlabel |\bnull\b|=(true|false)\b")
N = 60
EYES = [np.eye(2)] * 2


def table(**columns):
    return noise(N).assign(**columns)


def with_cells(column, *cells):
    frame = table().astype({column: object})
    frame.loc[: len(cells) - 1, column] = cells
    return frame


def saved(frame, name="t.csv"):
    frame.to_csv(name, index=False)
    return name


def touched(name):
    Path(name).touch()
    return name


def features(folder="slides", shift=0):
    Path(folder).mkdir(parents=True)
    for number in range(4):
        np.save(f"{folder}/s{number}.npy", np.full((2, 3), 1 + number + shift))
    return folder


def images(*sides):
    """Write a bag for each tuple of sides."""
    for bag, of_bag in enumerate(sides):
        Path(f"tiles/b{bag}").mkdir(parents=True)
        for number, side in enumerate(of_bag):
            Image.new("L", (side, side)).save(f"tiles/b{bag}/{number}.png")
    return "tiles"


def slide_labels(**columns):
    return pd.DataFrame({"slide_id": [f"s{number}" for number in range(4)], "label": list("abab"), **columns})


def numbered_cases():
    return pd.DataFrame({"gene": list("uvw"), "1": [0.1, 0.2, 0.3], "2": [0.4, 0.5, 0.6], "3": [0.7, 0.8, 0.9]})


def score(data, **arguments):
    dataset = read_table(table())
    return read_cohort(data, schema_of(dataset), dataset.outcome, **arguments)


def predict(data, trained_on=None, **arguments):
    return read_cases(data, schema_of(trained_on or read_table(table())), **arguments)


def with_ages():
    return read_bags(features(), slide_labels(age=[31.5, 62.0, 47.5, 55.0]), clinical=["age"])


# Each call, with words of its message in Python and the same words for the command.
ERRORS = [
    (lambda: read_table(None), "as in path='cases.csv'", "as in dataset.path=cases.csv"),
    (lambda: read_table("absent.csv"), "path: there is no", "dataset.path: there is no"),
    (lambda: read_table(features()), "read by read_bags", "read with dataset=bags"),
    (lambda: read_table(touched("s.svs")), "folder to read_bags", "folder with dataset=bags"),
    (lambda: read_table(touched("s.h5")), "read by read_bags", "read with dataset=bags"),
    (lambda: read_table(touched("t.arff"), transpose=True), "transpose is for", "dataset.transpose is for"),
    (lambda: read_table(np.ones(5)), "path takes", "dataset.path takes"),
    (lambda: read_table(table().drop(columns="label")), "Set label to", "Set dataset.label to"),
    (lambda: read_table(table(), drop=["y"]), "drop: the", "dataset.drop: the"),
    (lambda: read_table(table(), sheet="a"), "out sheet,", "out dataset.sheet,"),
    (lambda: read_table(table(), site="label"), "site names", "dataset.site names"),
    (lambda: read_table(table(), decimal=";"), "one of None,", "one of null,"),
    (lambda: read_table(table(), "x0", outcome="classes"), "Check label;", "Check dataset.label;"),
    (lambda: read_table(table(), [0, 1]), "label has 2", "dataset.label has 2"),
    (lambda: read_table(table(), group={"a": 1}), "group has no", "dataset.group has no"),
    (lambda: read_table(table(), id=["a"] * N), "column is group.", "column is dataset.group."),
    (lambda: read_table(table(day="soon"), order="day"), "order: column", "dataset.order: column"),
    (lambda: read_table(table(), labels=[0, 1]), "as label, alone", "as dataset.label, alone"),
    (lambda: read_table(table(), positive="c"), "positive='c' must", "dataset.positive=c must"),
    (lambda: read_table(table()[["x0", "label"]], drop="x0"), "Left out by drop:", "Left out by dataset.drop:"),
    (lambda: read_table(saved(numbered_cases())), "label as labels.", "label as dataset.labels."),
    (lambda: read_table(saved(numbered_cases()), transpose=True), "with label, or", "with dataset.label, or"),
    (lambda: read_table(with_cells("label", "unknown"), drop="y"), "drop: the", "dataset.drop: the"),
    (lambda: read_bags(EYES), "labels as labels,", "labels as dataset.labels,"),
    (lambda: read_bags(EYES, [0, 1], drop="a", keep="b"), "out drop, keep,", "out dataset.drop, dataset.keep,"),
    (lambda: read_bags(EYES, [0, 1], group="p"), "given as labels", "given as dataset.labels"),
    (lambda: read_bags(EYES, [0, 1], categorical="a"), "column of clinical", "column of dataset.clinical"),
    (lambda: read_bags(EYES, label=[0, 1]), "Here label names", "Here dataset.label names"),
    (lambda: read_bags(features()), "as labels='labels.csv'", "as dataset.labels=labels.csv"),
    (lambda: read_bags(features() + "/s0.npy"), "folder as path,", "folder as dataset.path,"),
    (lambda: read_bags(features(), [0, 1, 0, 1]), "Give labels as a", "Give dataset.labels as a"),
    (lambda: read_bags(features(), {"z": 1}), "labels has labels", "dataset.labels has labels"),
    (lambda: read_bags(features(), slide_labels(slide_id="z")), "as slides.", "as dataset.slides."),
    (lambda: read_bags(features(), slide_labels(), clinical="label"), "clinical names", "dataset.clinical names"),
    (lambda: read_bags(images([4, 6]), {"b0": 1}), "(image_size scales", "(dataset.image_size scales"),
    (lambda: read_bags(images([4], [6]), {"b0": 1}), "(image_size scales", "(dataset.image_size scales"),
    (lambda: read_bags(slide_labels()), "features as path.", "features as dataset.path."),
    (lambda: read_bags(table(train=1, test=0)), "label as labels.", "label as dataset.labels."),
    (lambda: read_splits(Path(features()), read_table(table())), "splits: slides", "protocol.splits: slides"),
    (lambda: read_splits(table(fold=1), read_table(table(fold=1))), "drop=['fold']", "'dataset.drop=[fold]'"),
    (lambda: score(table(), site="centre"), "site: the", "--site: the"),
    (lambda: score(table(), labels=""), "as in labels='cases.csv'", "as in --labels=cases.csv"),
    (lambda: score(table(), labels=["a"] * N, label="y"), "Leave out label,", "Leave out --label,"),
    (lambda: score(table().drop(columns="label")), "labels with label,", "labels with --label,"),
    (lambda: predict(table(), clinical=table()), "Leave out clinical,", "Leave out --clinical,"),
    (lambda: predict(with_cells("x0", "ND")), "add: accept=['x0']", "add: --accept=x0"),
    (lambda: predict(with_cells("x0", "1,500")), "add: decimal=','", "add: --decimal=,"),
    (lambda: predict("slides", with_ages()), "columns as clinical.", "columns as --clinical."),
    (lambda: predict("slides", with_ages(), clinical="no.csv"), "clinical: there", "--clinical: there"),
]


@pytest.mark.parametrize(("call", "in_python", "for_command"), ERRORS, ids=[words for _, words, _ in ERRORS])
def test_an_error_has_each_front_ends_syntax(call, in_python, for_command):
    with pytest.raises(InputError) as raised:
        call()
    assert in_python in str(raised.value)
    assert not COMMAND_SYNTAX.search(str(raised.value))
    assert for_command in raised.value.message


@pytest.mark.parametrize(
    ("read", "words"),
    [
        (lambda: read_table(table(), drop=["x0"]), "Left out by drop: x0"),
        (lambda: read_table(table(day="2024-01-31")), "name it in keep.)"),
        (lambda: read_table(table(patient_id=np.arange(N) // 2)), "(group='none' turns it off)"),
        (lambda: read_table(pd.concat([table(), table()[:9]], ignore_index=True)), "(group='none' turns it off)"),
        (lambda: read_table(table(label=[-1, 0, 1] * (N // 3))), "add: missing=[-1]"),
        (lambda: read_table(table(), site=table().label), "only holdout='site' can show"),
        (lambda: read_table(table().drop(columns="label"), to_label=True), "set label."),
        (lambda: read_table(table(label=list("abc") * (N // 3)), classes=["a", "b"]), "not in classes: c"),
        (lambda: read_table(noise(200, 20).iloc[:, :-1].cumsum(), noise(200).label), "(order='none' turns this off)"),
    ],
)
def test_a_note_names_arguments(read, words):
    dataset = read()
    assert words in repr(dataset)
    assert not COMMAND_SYNTAX.search(repr(dataset))
    assert any(words in for_python(note) and COMMAND_SYNTAX.search(note) for note in dataset.notes)


def pasted(message):
    """Return the arguments that follow each "add: " of a message, as Python reads them."""
    return [eval(f"dict({line.rpartition('add: ')[2]})") for line in message.splitlines() if "add: " in line]


@pytest.mark.parametrize(
    ("read", "n_answers"),
    [
        (lambda **more: read_table(with_cells("x0", "not done", "it's 5\" off"), **more), 3),
        (lambda **more: read_table(with_cells("x0", -999, -999), **more), 2),
        (lambda **more: read_table(with_cells("label", "unknown"), **more), 2),
        (lambda **more: read_table(with_cells("label", "a."), **more), 2),
        (lambda **more: read_table(table(**{"os months": noise(N, seed=1).x0}), **more), 2),
        (lambda **more: read_table(table(sample_id=np.random.default_rng(0).permutation(900)[:N]), **more), 3),
        (lambda **more: read_table(saved(table().set_axis([f"c{n}" for n in range(N)]).T.reset_index()), **more), 1),
        (lambda path="sets", **more: read_bags(path, slide_labels(), **more), 2),
    ],
    ids=["words", "code_for_gaps", "unknown_label", "misspelt_label", "follow_up", "id", "transposed", "folders"],
)
def test_each_answer_to_a_question_works_as_printed(read, n_answers):
    features("sets/uni"), features("sets/conch", shift=9)
    with pytest.raises(Question) as raised:
        read()
    assert not COMMAND_SYNTAX.search(str(raised.value))
    assert len(pasted(str(raised.value))) == n_answers
    for arguments in pasted(str(raised.value)):
        assert read(**arguments).n_labels


@pytest.mark.parametrize("cell", ["ND", "1,500"])
def test_advice_on_new_cases_works_as_printed(cell):
    new = table(x0=[cell, *["1"] * (N - 1)]).round(2)
    with pytest.raises(InputError) as raised:
        predict(new)
    assert len(predict(new, **pasted(str(raised.value))[0]).ids) == N
