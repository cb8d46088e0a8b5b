"""Labelled cases for a saved model: their labels, subjects and sites."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from helpers import cases, witness_bags, write_slides

from fewlabel import read_bags, read_table
from fewlabel.core.errors import InputError
from fewlabel.data.schema import Schema
from fewlabel.readers.cohort import read_cohort
from fewlabel.readers.new_cases import read_cases, schema_of


def patients(seed=0):
    return cases(seed=seed).assign(patient_id=[f"P{number // 2}" for number in range(80)])


def trained(dataset):
    return schema_of(dataset), dataset.outcome


@pytest.fixture
def model():
    return trained(read_table(patients(), "diagnosis", site="site"))


def test_schema_remembers_the_roles_and_loads_without_them(model):
    schema, _ = model
    assert (schema.label, schema.group, schema.site) == ("diagnosis", "patient_id", "site")
    assert list(schema.columns) == ["age", "marker"]
    older = {key: value for key, value in asdict(schema).items() if key not in ("label", "group", "site")}
    assert Schema.from_dict(older).label is None


def test_new_cases_have_groups_and_sites_where_the_file_does(model):
    table = patients(1)
    found = read_cases(table, model[0])
    assert list(found.groups) == list(table.patient_id)
    assert list(found.sites) == list(table.site)
    assert found.has_own_ids
    bare = read_cases(table[["age", "marker"]], model[0])
    assert (bare.groups, bare.sites, bare.has_own_ids) == (None, None, False)
    assert not read_cases(table.assign(id=range(80)), model[0]).has_own_ids


def test_cohort_keeps_the_labels_that_the_model_knows(model):
    table = patients(1)
    table["diagnosis"] = ["MALIGNANT", "benign.", " Benign", "cyst", "unknown", "", "Malignant", "?"] * 10
    table.to_csv("cohort.csv", index=False)
    cohort = read_cohort("cohort.csv", *model)
    kept = table[np.isin(np.arange(80) % 8, [0, 1, 2, 6])]
    assert list(cohort.y) == [1, 0, 0, 1] * 10
    assert list(cohort.cases.ids) == list(kept.id)
    assert list(cohort.cases.sites) == list(kept.site)
    assert list(cohort.cases.examples.frame.age) == list(kept.age)
    assert "Left out 30 cases with no label." in cohort.notes
    assert "Left out 10 cases of classes that the model does not know: 'cyst' (10)." in cohort.notes


def test_labels_come_from_another_column_a_table_or_python(model):
    table = patients(1)
    truth, bare = table.diagnosis, table.drop(columns="diagnosis")
    for data, arguments in [
        (table.rename(columns={"diagnosis": "truth"}), {"label": "truth"}),
        (bare, {"labels": table[["id", "diagnosis"]][::-1]}),
        (bare, {"labels": list(truth)}),
        (bare, {"labels": truth[::-1]}),
        (bare, {"labels": dict(zip(table.id[:40], truth[:40], strict=True))}),
    ]:
        cohort = read_cohort(data, *model, **arguments)
        assert list(cohort.y) == list(truth[:40] == "Malignant")
        assert list(cohort.cases.groups) == list(table.patient_id[:40])


def test_other_columns_of_groups_and_sites(model):
    table = patients(1).rename(columns={"patient_id": "who", "site": "where"})
    named = read_cohort(table, *model, group="who", site="where").cases
    given = read_cohort(table, *model, group=table.who, site=list(table["where"])).cases
    assert list(named.groups) == list(given.groups) == list(table.who[:40])
    assert list(named.sites) == list(given.sites) == list(table["where"][:40])
    assert read_cohort(patients(1), *model, group="none").cases.groups is None


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"diagnosis": ""}, {}, "All their labels are blank"),
        ({"diagnosis": "M"}, {}, r"Their labels are: 'M' \(80\). The model's classes are: 'benign', 'Malignant'"),
        ({}, {"site": "centre"}, "^site: the DataFrame has no column 'centre'"),
        ({}, {"labels": ["benign"]}, "^labels has 1 values, and needs one for each of 80"),
    ],
)
def test_unusable_cohorts_are_refused(model, change, arguments, message):
    with pytest.raises(InputError, match=message):
        read_cohort(patients(1).assign(**change), *model, **arguments)


def test_a_table_without_labels_says_how_to_give_them(model):
    with pytest.raises(InputError, match=r"has no column 'diagnosis'. Name its column of labels with label,"):
        read_cohort(patients(1).drop(columns="diagnosis"), *model)


def test_a_folder_may_hold_part_of_its_label_table(tmp_path):
    names = list(write_slides())
    table = pd.read_csv("labels.csv").rename(columns={"label": "finding"}).assign(lab=["north", "south"] * 10)
    model = trained(read_bags("slides", table, label="finding", site="lab"))
    (tmp_path / "slides" / f"{names[0]}.h5").unlink()
    cohort = read_cohort("slides", *model, labels=table)
    expected = table.set_index(table.slide_id.str.removesuffix(".svs")).loc[cohort.cases.ids]
    assert sorted(cohort.cases.ids) == sorted(names[1:20])
    assert list(cohort.y) == list(expected.finding == model[1].names[1])
    assert list(cohort.cases.groups) == list(expected.case_id)
    assert list(cohort.cases.sites) == list(expected.lab)
    assert [len(xy) for xy in cohort.cases.coords] == list(cohort.cases.examples.sizes)
    assert any(note.startswith("1 labelled rows") for note in cohort.notes)
    with pytest.raises(InputError, match=r"no labels. Give a table of their ids and labels as labels"):
        read_cohort("slides", *model)
    with pytest.raises(InputError, match="no order"):
        read_cohort("slides", *model, labels=["normal"] * 23)


def test_bags_in_memory_and_their_barcodes():
    bags = list(witness_bags(4).examples)
    model = trained(read_bags(bags, ["a", "b", "a", "b"], positive="b"))
    cohort = read_cohort(bags, *model, labels=["b", None, "a", "B"])
    assert (list(cohort.y), cohort.cases.has_own_ids, cohort.cases.groups) == ([1, 0, 1], False, None)
    named = dict(zip(["TCGA-AA-0001-01Z", "TCGA-AA-0001-02Z", "TCGA-AA-0002-01Z", "x"], bags, strict=True))
    assert list(read_cases(named, model[0]).groups) == ["TCGA-AA-0001", "TCGA-AA-0001", "TCGA-AA-0002", "(alone) x"]


def test_a_long_table_is_a_cohort():
    rng, bag = np.random.default_rng(0), np.arange(60) // 3
    table = pd.DataFrame({"bag": bag, "x": rng.normal(size=60), "lab": bag % 3, "finding": bag % 2})
    dataset = read_bags(table, label="finding", site="lab")
    cohort = read_cohort(table, *trained(dataset))
    assert dataset.examples.feature_names == ("x",)
    assert list(cohort.y) == [0, 1] * 10
    assert list(cohort.cases.sites) == list(dataset.sites) == [str(number % 3) for number in range(20)]
