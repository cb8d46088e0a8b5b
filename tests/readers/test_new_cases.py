"""A new file is read as the training file was."""

import itertools
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import answers, cli, noise, succeed
from numpy.testing import assert_allclose

import fewlabel
from fewlabel.core.errors import InputError
from fewlabel.readers.new_cases import read_cases, schema_of


def patients(n=80, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "smoker": rng.choice(["yes", "no"], n),
            "town": rng.choice(["Lyon", "Graz", "Porto"], n),
            "allele": rng.choice(["AA", "Aa", "aa"], n),
            "treated": rng.integers(2, size=n),
            "dose": rng.integers(200, 900, n),
            "cost": rng.integers(1001, 5000, n),
            "weight": rng.normal(70, 9, n).round(1),
        }
    )
    risk = (table.smoker == "yes") + (table.allele == "aa") + table.treated + table.dose / 300 + table.cost / 2000
    return table.assign(label=np.where(risk + rng.normal(0, 0.5, n) > risk.median(), "ill", "well"))


def in_german(table):
    written = table.assign(
        cost=[f"{cost:,}".replace(",", ".") for cost in table.cost], dose=table.dose.astype(str) + " mg"
    )
    return written.to_csv(index=False, sep=";", decimal=",")


NEW = patients(40, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("model")
    (home / "train.csv").write_text(in_german(patients()))
    data = ["dataset=table", f"dataset.path={home}/train.csv", "dataset.missing=[-999]"]
    succeed("fit", *data, "method=supervised", "classifier=logistic", f"out={home}")
    return home / "model"


@pytest.fixture(scope="module")
def model(folder):
    return fewlabel.load_model(folder)


def predict(model, text, **reading):
    Path("new.csv").write_text(text)
    return model.predict_proba("new.csv", **reading)


def test_a_rows_prediction_does_not_depend_on_the_other_rows(model):
    new = NEW.assign(weight=NEW.weight.round().astype(int).astype(object))
    new.loc[39, "weight"] = "71,5"
    expected = model.predict_proba(new.replace("71,5", 71.5))
    assert np.ptp(expected[:, 0]) > 0.8
    assert_allclose(predict(model, in_german(new)), expected)
    for row in range(10):
        assert_allclose(predict(model, in_german(new[row : row + 1])), expected[row : row + 1])


@pytest.mark.parametrize(("yes", "no"), [("Y", "N"), ("TRUE", "FALSE"), (1, 0), (True, False)])
def test_other_words_for_yes_and_no_read_alike(model, yes, no):
    new = NEW.assign(smoker=np.where(NEW.smoker == "yes", yes, no), treated=np.where(NEW.treated, yes, no))
    assert_allclose(model.predict_proba(new), model.predict_proba(NEW))
    assert_allclose(predict(model, new.to_csv(index=False)), model.predict_proba(NEW))


def test_letter_case_counts_as_it_did_in_training(model):
    assert_allclose(model.predict_proba(NEW.assign(town=NEW.town.str.upper())), model.predict_proba(NEW))
    assert (model.predict_proba(NEW.assign(allele="aa")) != model.predict_proba(NEW.assign(allele="AA"))).all()


@pytest.mark.parametrize(
    ("column", "values", "cause"),
    [
        ("dose", [f"{dose / 1000} g" for dose in NEW.dose], "has the unit g, and had mg"),
        ("dose", NEW.dose / 1000, "another unit"),
        ("weight", NEW.weight * 2.2, "another unit"),
        ("dose", NEW.dose.mask(NEW.index == 7, -1).replace(-1, "lost"), "'lost' among its numbers, first in row"),
        ("dose", None, "is empty"),
        ("smoker", None, "is empty"),
        ("smoker", NEW.smoker.replace({"yes": "ja", "no": "nein"}), "unknown words in 40 of 40 rows"),
        ("smoker", NEW.smoker.replace({"yes": "current"}), "unknown words"),
    ],
    ids=["unit", "smaller", "larger", "a_word", "no_numbers", "no_words", "all_words", "one_word"],
)
def test_a_column_unlike_the_training_one_is_refused_by_name_until_it_is_accepted(folder, model, column, values, cause):
    new = NEW.assign(**{column: values})
    new.to_csv("new.csv", index=False)
    status, _, message = cli("predict", folder, "new.csv")
    assert (status, Path("predictions.csv").exists()) == (2, False)
    assert f"'{column}'" in message
    assert cause in message
    assert cause in succeed("predict", folder, "new.csv", *shlex.split(message.rpartition("add: ")[2]))
    with pytest.raises(InputError, match=cause):
        model.predict(new)
    with pytest.warns(UserWarning, match=cause):
        assert len(model.predict(new, accept=[column])) == 40


def test_a_few_unseen_values_are_counted(folder, model):
    new = NEW.assign(town=NEW.town.mask(NEW.index < 2, "Oslo"))
    new.to_csv("new.csv", index=False)
    assert "2 of 40 rows: 'Oslo'" in succeed("predict", folder, "new.csv")
    with pytest.warns(UserWarning, match="town"):
        assert_allclose(model.predict_proba(new[:1]), pd.read_csv("predictions.csv").iloc[:1, 2:4])


def test_marks_for_gaps_are_kept(model):
    marked, empty = (NEW.assign(weight=NEW.weight.mask(NEW.index < 3, value)) for value in (-999.0, np.nan))
    assert_allclose(model.predict_proba(marked), model.predict_proba(empty))
    assert_allclose(predict(model, marked.to_csv(index=False)), model.predict_proba(empty))


def test_a_number_that_may_have_the_other_decimal_mark_is_asked_about(folder, model):
    one = NEW[:1].assign(weight=70.125)
    one.to_csv("new.csv", index=False)
    status, _, message = cli("predict", folder, "new.csv")
    assert status == 2
    assert "'70.125'" in message
    succeed("predict", folder, "new.csv", *answers(message)[1])
    assert_allclose(pd.read_csv("predictions.csv").iloc[:, 2:4], model.predict_proba(one))
    both = pd.concat([one, NEW[1:2].assign(weight=70.5)])  # the second row shows the mark
    assert_allclose(predict(model, both.to_csv(index=False)), model.predict_proba(both))


@pytest.mark.filterwarnings("ignore:.*is empty")
def test_every_row_gets_a_prediction(model):
    new = NEW.drop(columns="label").astype(object)
    new.loc[5] = None
    new.to_csv("new.csv", index=False)
    from_file = model.predict("new.csv")
    assert list(from_file.id) == [str(number) for number in range(1, 41)]
    pd.testing.assert_frame_equal(from_file, model.predict(new))


@pytest.mark.parametrize(("level", "doubted"), [(0.009, False), (0.00001, True)])
def test_a_value_just_below_a_skewed_columns_range_raises_no_doubt(level, doubted):
    patients().assign(level=np.geomspace(0.01, 100, 80).round(4)).to_csv("train.csv", index=False)
    succeed("fit", "dataset=table", "dataset.path=train.csv", "method=supervised", "out=fit")
    NEW[:1].assign(level=level).to_csv("new.csv", index=False)
    assert ("outside its usual range" in succeed("predict", "fit/model", "new.csv")) == doubted


SPECTRA = noise(40, 6).set_axis([*map(str, range(400, 412, 2)), "label"], axis=1)
WORDS = patients()[["smoker", "town", "allele", "label"]]
LAYOUTS = {
    "numbers_as_names": (SPECTRA, "", ""),
    "title": (SPECTRA, "Spectra of the spring harvest\n\n", ""),
    "units_and_roles": (SPECTRA, "", "nm,nm,nm,nm,nm,nm,text\n,,,,,,target\n"),
    "no_header": (SPECTRA, None, ""),
    "no_header_and_only_words": (WORDS, None, ""),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_new_file_of_any_length_is_read_in_the_layout_of_the_training_file(layout):
    table, above, below = LAYOUTS[layout]

    def written(rows):
        cut = [",".join(line.split(",")[: rows.shape[1]]) for line in below.splitlines()]
        lines = [",".join(rows.columns), *(line for line in cut if line.strip(","))]
        top = "" if above is None else above + "".join(f"{line}\n" for line in lines)
        Path("cases.csv").write_text(top + rows.to_csv(index=False, header=False))
        return "cases.csv"

    dataset = fewlabel.read_table(written(table), -1 if above is None else "label")
    for n_rows, width in itertools.product([1, 2, 5, len(table)], [None, -1]):
        found = read_cases(written(table.iloc[:n_rows, :width]), schema_of(dataset))
        pd.testing.assert_frame_equal(found.examples.frame, dataset.examples.frame[:n_rows])


@pytest.mark.parametrize("ids", [["c1", "c2", "c3", "c4"], ["Ann", "Bob", "Cy", "Dee"], None])
def test_a_case_that_is_the_sum_of_the_others_is_predicted_and_a_row_of_totals_is_named(ids):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(1, (60, 3)), columns=list("abc"))
    schema = schema_of(fewlabel.read_table(counts, noise(60).label))
    new = pd.DataFrame([[1, 0, 0], [1, 1, 0], [0, 1, 0], [2, 2, 0]], ids, list("abc"))
    new.to_csv("new.csv", index=ids is not None)
    assert_allclose(read_cases("new.csv", schema).examples.frame, new)
    if ids:
        new.rename(index={ids[3]: "Total"}).to_csv("new.csv")
        found = read_cases("new.csv", schema)
        assert (list(found.ids), "row 5" in found.doubts[0]) == (ids[:3], True)
