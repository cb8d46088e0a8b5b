from functools import partial
from pathlib import Path

import helpers
import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import cases, own_table, succeed
from numpy.testing import assert_allclose

from fewlabel.core.errors import InputError
from fewlabel.readers.new_cases import read_cases, schema_of
from fewlabel.readers.tables import table_files
from fewlabel.readers.user_table import read_table

CLEAN = cases().to_csv(index=False)
GERMAN = cases().to_csv(index=False, sep=";", decimal=",")
SAVED = {
    "tabs.tsv": cases().to_csv(index=False, sep="\t").encode(),
    "semicolons.csv": GERMAN.encode(),
    "quoted_commas.csv": cases().to_csv(index=False, decimal=",").encode(),
    "bom_crlf.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows.csv": GERMAN.encode("cp1252"),
    "utf16.txt": cases().to_csv(index=False, sep="\t").encode("utf-16"),
    "title.csv": f"Study export, spring\n\n{CLEAN}".encode(),
    "padded_title.csv": f"Study export;;;;\n;;;;\n{GERMAN};;;;\n".encode(),
    "empty_rows.csv": CLEAN.replace("\n", "\n\n,,,,\n", 9).encode(),
    "dashes.csv": CLEAN.replace("\n", "\n,-,-,,\n", 1).encode(),
    "wide_spaces.csv": f"{CLEAN}\u3000,,\u2009,,\n".encode(),
    "minus_signs.csv": CLEAN.replace(",-", ",−").encode(),
    "decomposed_accents.csv": CLEAN.replace("ü", "u\u0308", 3).encode(),
    "trailing.csv": CLEAN.replace("\n", ",\n").encode(),
    "spaces.csv": CLEAN.replace(",", " , ").encode(),
    "letter_case.csv": CLEAN.replace("diagnosis", "Diagnosis ").replace("benign", "BENIGN", 3).encode(),
    "index.csv": cases().to_csv().encode(),
}


read = partial(helpers.read, label="diagnosis")


def test_a_clean_file():
    dataset, source = read(CLEAN), cases()
    assert dataset.classes == ("benign", "Malignant")  # the rarer class is the positive one
    assert list(dataset.ids) == list(source.id)
    assert list(np.array([*dataset.classes, ""])[dataset.y]) == list(source.diagnosis)
    assert list(dataset.examples.frame) == ["age", "marker", "site"]
    assert_allclose(dataset.examples.frame.marker, source.marker)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name):
    Path(name).write_bytes(SAVED[name])
    assert read_table(name, "diagnosis").fingerprint == read(CLEAN).fingerprint


def test_other_formats_read_like_csv():
    with pd.ExcelWriter("cases.xlsx") as book:
        pd.DataFrame({"about": ["Exported for the study"]}).to_excel(book, sheet_name="Notes")
        cases().to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    cases().to_parquet("cases.parquet")
    types = {"id": "string", "age": "numeric", "marker": "real", "site": "string", "diagnosis": "{benign,Malignant}"}
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in types.items())
    rows = cases().replace("", np.nan).to_csv(index=False, header=False, na_rep="?")
    Path("cases.arff").write_text(f"% a comment\n@relation cases\n{header}@data\n{rows}", encoding="utf-8")
    for ending in ("xlsx", "parquet", "arff"):
        assert read_table(f"cases.{ending}", "diagnosis").fingerprint == read(CLEAN).fingerprint, ending


@pytest.mark.parametrize("ending", ["dta", "sav", "xpt"])
def test_the_files_of_stata_spss_and_sas_read_like_csv(ending):
    table = cases().replace({"Zürich": "Bern", "Köln": "Bonn"}).rename(columns={"diagnosis": "dx"})
    coded = table.assign(dx=table.dx.map({"benign": 1, "Malignant": 2}))
    names = {"dx": {1: "benign", 2: "Malignant"}}
    if ending == "dta":
        coded.to_stata("cases.dta", write_index=False, value_labels=names)
    elif ending == "sav":
        pyreadstat.write_sav(coded, "cases.sav", variable_value_labels=names)
    else:
        pyreadstat.write_xport(table, "cases.xpt")
    assert read_table(f"cases.{ending}", "dx").fingerprint == read(table, label="dx").fingerprint


def test_value_labels_on_a_scale_stay_numbers_and_those_beyond_it_are_words():
    pain = np.resize([*range(11), 99, 5], 80).astype(float)
    labels = {"pain": {0: "none", 10: "worst", 99: "missing"}}
    table = cases().drop(columns="site").assign(pain=pain)
    pyreadstat.write_sav(table, "cases.sav", variable_value_labels=labels)
    dataset = read_table("cases.sav", "diagnosis")
    np.testing.assert_array_equal(dataset.examples.frame.pain, np.where(pain == 99, np.nan, pain))
    pyreadstat.write_sav(table[:1], "new.sav", variable_value_labels=labels)
    assert read_cases("new.sav", schema_of(dataset)).examples.frame.pain.tolist() == [0]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cells.h5ad", "is an AnnData file"),
        ("cases.rds", "is an R data file"),
        ("tube.fcs", r"binary file, and its format \(.fcs\) is not read"),
        ("cases.sas7bdat", "Cannot read cases.sas7bdat"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, message, capfd):
    Path(name).write_bytes(bytes(range(256)) * 4)
    with pytest.raises(InputError, match=message):
        read_table(name, "diagnosis")
    assert not capfd.readouterr().err


def test_columns_of_one_name_are_both_read():
    frame = read(CLEAN.replace("marker", "age")).examples.frame
    assert_allclose(frame[["age", "age (2)"]], cases()[["age", "marker"]])


def test_no_header_takes_the_label_by_position(real_data):
    dataset = read_table(str(real_data / "uci/wdbc/wdbc.data"), 1)
    assert (dataset.examples.frame.shape, dataset.classes, dataset.ids[0]) == ((569, 30), ("B", "M"), "842302")
    assert read_table(str(real_data / "uci/sonar/sonar.all-data"), -1).examples.frame.shape == (208, 60)


def test_minus_one_and_none_are_classes():
    for names, classes in [
        ({"benign": "1", "Malignant": "-1"}, ("-1", "1")),
        ({"benign": "None"}, ("None", "Malignant")),
    ]:
        dataset = read(cases().replace(names))
        assert (dataset.classes, (dataset.y == -1).sum()) == (classes, 40)


def test_ids_are_left_out_unless_they_are_kept():
    table = cases().assign(number=np.arange(80) + 1, name=[f"Case {n}" for n in cases().id])
    dataset = read(table)
    assert list(dataset.examples.frame) == ["age", "marker", "site"]
    assert ": id, number." in dataset.notes[0] and ": name." in dataset.notes[1]
    assert "number" in read(table, keep=["number"]).examples.frame


def test_groups_classes_and_positive():
    table = cases().assign(patient_id=np.arange(80) // 2)
    table.loc[:4, "diagnosis"] = "unsure"
    dataset = read(table, classes=["benign", "malignant"], positive="benign")
    assert (dataset.classes, len(dataset.y), len(set(dataset.groups))) == (("Malignant", "benign"), 75, 38)
    assert "patient_id" not in dataset.examples.frame


def long_row(number):
    """Return the cases with no header, and with a cell too many in one row."""
    lines = cases(labelled=80).to_csv(index=False, header=False).splitlines()
    lines[number - 1] += ",7"
    return "\n".join(lines)


def edited(row, column, value):
    table = cases().astype(object)
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (edited(6, "age", "fifty"), {}, "row 8, column 'age' holds 'fifty'"),
        (edited(6, "age", "50,5"), {}, "row 8, column 'age'.*decimal mark"),
        (edited(6, "age", "1e999"), {}, "row 8, column 'age' is infinite"),
        (edited(6, "id", cases().id[0]), {"id": "id"}, "row 8, column 'id' repeats"),
        ('x,diagnosis\n"1,234",a\n"2,345",b\n', {}, "row 2, column 'x'.*\n.*decimal=','"),
        (CLEAN + "081,50,1,Lyon,benign,extra\n", {}, "row 82 has 6 cells"),
        (CLEAN, {"label": "diagnoses"}, "Did you mean diagnosis"),
        (CLEAN, {"label": "age", "outcome": "classes"}, "cannot be the label"),
        (CLEAN, {"positive": "sick"}, "'Malignant'"),
        ("".join(f'"{line}"\n' for line in CLEAN.splitlines()), {}, "saves each row in quotes"),
        *[(long_row(row), {"label": -1}, f"row {row} has 6 cells, and most rows have 5") for row in (1, 2, 30)],
        (CLEAN.replace("Malignant", ""), {}, "only 'benign'"),
        ("x,diagnosis\n1,a\n2,b\0\n", {}, "NUL byte in line 3"),
        ("", {}, "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_an_ambiguous_file_gets_a_message_with_the_cause_and_place(text, settings, message):
    with pytest.raises(InputError, match=message):
        read(text, **settings)


def test_a_file_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(table_files, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        read(CLEAN)


def test_inspect_says_what_was_read():
    pd.concat([cases(), cases()[:1].assign(id="x")]).to_csv("cases.csv", index=False)
    facts = dict(
        map(str.strip, line.split(":", 1)) for line in succeed("inspect", *own_table()).splitlines() if ":" in line
    )
    assert facts["Cases"] == "81 rows x 3 features"
    assert (facts["Unlabelled"], facts['Labelled "Malignant"'], facts["Positive class"]) == ("40", "15", "Malignant")
    assert (facts["Category columns"], facts["Repeated rows"]) == ("1: site (3 values)", "1: x")
    assert facts["Left out as an id"].startswith("id.")
