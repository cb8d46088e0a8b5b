"""Tables as other programs write them. No row is lost, and none is made up."""

import csv
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import answers, asked, cli, noise, read, succeed
from numpy.testing import assert_allclose

from fewlabel.core.errors import InputError
from fewlabel.readers.user_table import read_table

TABLE = noise(30, 2)
WITH_IDS = TABLE.assign(sample=[f"TCGA-AB-{number:04}" for number in range(30)])[["sample", *TABLE]]
HEADER, _, BODY = WITH_IDS.to_csv(index=False, sep="\t").partition("\n")
ARFF = "@relation r\n@attribute x0 numeric % the first\n@attribute\tx1\treal\n@attribute label {a,b}\n@data\n"
ROWS = list(TABLE.itertuples(index=False))
EXPORTS = {
    "r.txt": TABLE.set_axis(TABLE.index.astype(str)).to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "r.tsv": TABLE.to_csv(sep="\t", index_label=False),
    "cbioportal.txt": f"#Sample\tX0\tX1\tLabel\n#The id\tOne\tTwo\tThe class\n#STRING\tNUMBER\tNUMBER\tSTRING\n"
    f"#1\t1\t1\t1\n{HEADER.upper().replace('X', 'x')}\n{BODY}",
    "biotab.txt": f"{HEADER}\nsample\tfirst\tsecond\tstatus\nCDE_ID:1\tCDE_ID:22\tCDE_ID:\tCDE_ID:4\n{BODY}",
    "units.tsv": f"{HEADER}\n\tmg\tkg/m2\t\n{BODY}",
    "orange.tab": f"{HEADER}\nstring\tcontinuous\tcontinuous\tdiscrete\nmeta\t\t\tclass\n{BODY}",
    "hash_header.tsv": f"#{HEADER}\n{BODY}",
    "single_quotes.csv": TABLE.to_csv(index=False, quotechar="'", quoting=csv.QUOTE_NONNUMERIC),
    "totals.tsv": f"{HEADER}\n{BODY}Total\t1\t2\t\nMean\t0.1\t0.2\t\nExported on a Monday\t\t\t\n",
    "sparse.arff": ARFF + "".join(f"{{0 {x0}, 1 {x1}{', 2 b' * (label == 'b')}}}\n" for x0, x1, label in ROWS),
    "weighted.arff": ARFF + "".join(f"{x0}\t{x1}, '{label}', {{2}} % it's 5% off\n" for x0, x1, label in ROWS),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_reads_like_the_plain_table(name):
    dataset = read(EXPORTS[name], name=name)
    pd.testing.assert_frame_equal(dataset.examples.frame, TABLE[["x0", "x1"]])
    assert list(np.array(dataset.classes)[dataset.y]) == list(TABLE.label)


def test_classes_that_a_file_declares_may_differ_in_case():
    rows = "".join(f"{x0},{x1},{label}\n" for (x0, x1, _), label in zip(ROWS, ["hid", "hId", "hEd"] * 10, strict=True))
    assert set(read(ARFF.replace("a,b", "hid,hId,hEd") + rows, name="v.arff").classes) == {"hid", "hId", "hEd"}


def test_redcap_events_are_rows_of_one_record():
    events = TABLE.assign(record_id=np.arange(30) // 2 + 1, redcap_event_name=["base_arm_1", "week_4_arm_1"] * 15)
    dataset = read(events.assign(race___1=[1, 0, 0] * 10, race___2=[0, 1, 0] * 10))
    assert len(set(dataset.groups)) == 15
    assert list(dataset.examples.frame) == ["x0", "x1", "redcap_event_name", "race___1", "race___2"]


@pytest.mark.parametrize(
    "first",
    [
        ["good", "average", "poor"] * 9 + ["average"] * 3,
        ["partial", "radical"] * 14 + ["partial", "total"],
        [f"#{number}" for number in range(30)],
        [f"Case {number}" for number in range(30)],
    ],
    ids=["average", "total", "hash", "spaces"],
)
def test_cases_that_look_like_totals_or_remarks_stay(first):
    table = TABLE.assign(first=first)[["first", *TABLE]]
    if first[0] == "Case 0":
        table.loc[29, list(TABLE)] = None
    assert len(read(table).y) == 30


def test_a_row_of_minus_signs_is_a_case_where_others_have_plus_signs():
    assert len(read("u,v,label\n" + "+,-,a\n-,+,b\n-,-,\n" * 4).y) == 12


def test_a_sum_under_a_column_of_categories_is_left_out():
    table = TABLE.assign(arm=["left", "right"] * 15)[["arm", *TABLE]]
    assert len(read(table.to_csv(index=False) + f"Total,{TABLE.x0.sum():.2f},{TABLE.x1.sum():.2f},\n").y) == 30


@pytest.mark.parametrize("empty", ["", ",,"])
def test_an_empty_row_keeps_its_number(empty):
    lines = TABLE.to_csv(index=False).splitlines()
    dataset = read("\n".join([*lines[:4], empty, *lines[4:]]))
    assert list(dataset.ids) == [str(number) for number in range(1, 32) if number != 4]


def test_long_remarks_in_quotes_are_one_cell_and_a_stray_quote_is_named():
    notes = [f"seen\nagain, {number}" + "\nand again" * 30 for number in range(30)]
    assert len(read(TABLE.assign(notes=notes)).y) == 30
    with pytest.raises(InputError, match="row 27: a quotation mark is never closed"):
        read(TABLE.assign(label=TABLE.label.mask(TABLE.index == 25, "Q")).to_csv(index=False).replace("Q", '"a'))


@pytest.mark.parametrize("order", [["label", "x0", "x1"], ["x0", "x1", "label"]])
def test_cases_in_columns_are_read_once_the_user_says_so(order):
    message, (dataset,) = asked(WITH_IDS.set_index("sample")[order].T.to_csv(index_label="gene"))
    assert "seem to be its columns" in message
    assert dataset.fingerprint == read(WITH_IDS).fingerprint
    succeed("fit", "dataset=table", "dataset.path=cases.csv", "method=supervised", "out=plain", "--no-estimate")
    WITH_IDS.set_index("sample")[order].T.to_csv("genes.csv")
    succeed(
        "fit",
        "dataset=table",
        "dataset.path=genes.csv",
        "dataset.transpose=true",
        "method=supervised",
        "out=m",
        "--no-estimate",
    )
    succeed("predict", "plain", "cases.csv", "--out", "expected.csv")
    for path in ("genes.csv", "cases.csv"):
        succeed("predict", "m", path)
        pd.testing.assert_frame_equal(
            *(pd.read_csv(name).drop(columns="id") for name in ("predictions.csv", "expected.csv"))
        )


def test_numbered_columns_of_cases_take_their_labels_from_another_table():
    header = "Gene,Accession," + ",".join(f"{number},call" for number in range(1, 31))
    rows = [f"{gene} cds,{gene}_at," + ",".join(f"{value},P" for value in TABLE[gene]) for gene in ("x0", "x1")]
    Path("genes.csv").write_text("\n".join([header, *rows]))
    pd.DataFrame({"patient": range(1, 31), "cancer": TABLE.label})[::-1].to_csv("actual.csv", index=False)
    words = ["inspect", "dataset=table", "dataset.path=genes.csv", "dataset.label=cancer"]
    assert answers(cli(*words).err) == [["dataset.transpose=true"]]
    assert "dataset.labels" in cli(*words, "dataset.transpose=true").err
    dataset = read_table("genes.csv", "cancer", transpose=True, labels="actual.csv")
    assert_allclose(dataset.examples.frame, TABLE[["x0", "x1"]])
    assert list(np.array(dataset.classes)[dataset.y]) == list(TABLE.label)


def test_a_far_cell_of_a_workbook_is_named_before_the_sheet_is_read():
    with pd.ExcelWriter("far.xlsx") as book:
        TABLE.to_excel(book, index=False)
        book.sheets["Sheet1"]["ALL30000"] = "x"
    tracemalloc.start()
    with pytest.raises(InputError, match="as far as ALL30000"):
        read_table("far.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * 2**20


def test_a_cell_beside_a_workbooks_table_is_named():
    with pd.ExcelWriter("note.xlsx") as book:
        TABLE.to_excel(book, index=False, startcol=2)
        book.sheets["Sheet1"]["G12"] = "."
    with pytest.raises(InputError, match="Cell G12 of"):
        read_table("note.xlsx")


def test_each_sheet_is_offered():
    with pd.ExcelWriter("two.xlsx") as book:
        TABLE.to_excel(book, index=False, sheet_name="First, raw")
        TABLE[:20].to_excel(book, index=False, sheet_name="It's clean")
    words = ["inspect", "dataset=table", "dataset.path=two.xlsx"]
    first, second = answers(cli(*words).err)
    assert "30 rows" in succeed(*words, *first)
    assert "20 rows" in succeed(*words, *second)


def test_a_subject_in_merged_cells_is_on_each_of_its_rows():
    table = TABLE.assign(patient=np.repeat([f"P{number}" for number in range(10)], 3), visit=["a", "b", "c"] * 10)
    table.set_index(["patient", "visit"]).to_excel("merged.xlsx")
    assert list(read_table("merged.xlsx").groups) == list(table.patient)
    message, (independent,) = asked(pd.read_excel("merged.xlsx", engine="calamine"))
    assert "on its first row alone" in message
    assert independent.groups is None


@pytest.mark.parametrize(
    "closing",
    [[("", "sum")], [("Mittelwert", "mean")], [("Mean", "mean"), ("SD", "std"), ("N", "count")]],
    ids=["no_word", "other_language", "several"],
)
def test_closing_rows_are_known_by_their_numbers(closing):
    rows = [f"{word}\t{TABLE.x0.agg(how):.3f}\t{TABLE.x1.agg(how):.3f}\t\n" for word, how in closing]
    assert len(read(f"{HEADER}\n{BODY}{''.join(rows)}").y) == 30
    assert len(read(f"{HEADER}\n{BODY}Max\t0.5\t0.25\t\n").y) == 31
