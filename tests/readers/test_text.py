"""Which columns are read as free text."""

import numpy as np
import pandas as pd
import pytest
from helpers import answers, read
from small_encoders import notes

from fewlabel import InputError

AGES = np.random.default_rng(0).normal(60, 10, 60).round(1)


def test_a_table_of_text_alone_needs_no_setting():
    dataset = read(notes().assign(id=[f"n{number}" for number in range(60)]))
    assert dataset.examples.texts == ("report",) and list(dataset.examples.frame) == ["report"]


def test_text_beside_other_columns_is_offered_and_never_a_category():
    table = notes().assign(age=AGES)
    dataset = read(table)
    assert list(dataset.examples.frame) == ["age"]
    assert answers("\n".join(dataset.notes)) == [["dataset.text=[report]"]]
    for setting in ("text", "keep"):
        examples = read(table, **{setting: ["report"]}).examples
        assert examples.texts == ("report",) and list(examples.beside_texts.frame) == ["age"]


def test_texts_keep_their_words_and_blanks_are_gaps():
    table = notes()
    table.loc[:2, "report"] = ['Said "no",\n  twice; 5 < 6', "", "   "]
    dataset = read(table)
    assert dataset.examples.frame.report[0] == 'Said "no", twice; 5 < 6'
    assert list(dataset.examples.frame.report.isna()[:4]) == [False, True, True, False]
    assert "report is empty in 2 rows" in " ".join(dataset.notes)


@pytest.mark.parametrize("separator", ",;\t")
def test_no_text_is_taken_for_a_remark_a_total_or_more_rows(separator):
    table = notes()
    table["report"] += "\nNo fever, no rash\nBP low; HR high, seen\nAlert, calm\nEnd"
    table.loc[7, "report"] = "Subtotal gastrectomy was done last year"
    table.loc[59, "report"] = "#ill and at home since Monday"
    found = read(table.to_csv(sep=separator, index=False)).examples.frame.report
    assert list(found) == [text.replace("\n", " ") for text in table.report]


@pytest.mark.parametrize("n_words", [21_000, 50_000])
def test_a_text_past_the_limit_is_named(n_words):
    table = notes()
    table.loc[4, "report"] = "word " * n_words
    with pytest.raises(InputError, match=r"row 6.* characters"):
        read(table)


@pytest.mark.parametrize(
    ("sentence", "content"),
    [
        ("The patient in room {} has had a cough since last week.", "text"),
        ("Der Patient in Zimmer {} hat seit letzter Woche Husten.", "other_languages"),
        ("{}号病房的病人从上周开始一直咳嗽并且发烧。", "other_languages"),
    ],
)
def test_the_language_decides_the_encoder(sentence, content):
    assert read(pd.DataFrame({"note": map(sentence.format, range(40)), "label": ["a", "b"] * 20})).content == content


def test_a_repeated_text_stays_on_one_side_of_a_fold():
    table = notes(labelled=60)
    table.loc[10, "report"] = "  " + table.report[0].upper()
    groups = read(table).groups
    assert groups[0] == groups[10] and len(set(groups)) == 59


@pytest.mark.parametrize("is_quoted", [True, False])
@pytest.mark.parametrize("ending", ["", ", seen again"])
def test_a_file_of_one_column_is_read_whole(is_quoted, ending):
    texts = notes().report + ending
    written = texts.to_csv(index=False) if is_quoted else "\n".join(["report", *texts])
    assert list(read(written, None, to_label=True).examples.frame.report) == list(texts)


def test_cases_with_no_text_are_no_copies():
    table = notes().assign(age=AGES)
    table.loc[[3, 9], "report"] = ["", "n/a"]
    dataset = read(table, text=["report"])
    assert dataset.groups is None and dataset.examples.frame.report.isna().sum() == 2
