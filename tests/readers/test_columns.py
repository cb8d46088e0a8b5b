"""What each column and label of a user's table is read as, and what is asked where the cells leave it open."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import answers, asked, cli, noise, read, succeed
from numpy.testing import assert_allclose

from fewlabel.core.errors import InputError
from fewlabel.readers.user_table import read_table

RNG = np.random.default_rng(0)
AMOUNTS = RNG.integers(6, 95, 120)


def with_cells(cells, every=2, values=AMOUNTS):
    return noise().assign(v=np.where(np.arange(120) % every == 0, cells, values.astype(str)))


@pytest.mark.parametrize("mark", ["[Not Available]", "[Unknown]", "'--", "NA", "unknown", "."])
def test_marks_for_gaps_leave_numbers_numbers(mark):
    table = noise().assign(v=np.where(np.arange(120) % 4, mark, AMOUNTS.astype(str)))
    assert_allclose(read(table).examples.frame.v, np.where(np.arange(120) % 4, np.nan, AMOUNTS))


def test_limits_padding_and_counts_are_numbers():
    counts = RNG.choice(np.arange(150_000, 450_000), 120, replace=False)
    table = with_cells("<5").assign(padded=[f"{n:02}" for n in AMOUNTS - 5], platelets=counts)
    frame = read(table).examples.frame
    assert_allclose(frame.v, np.where(np.arange(120) % 2, AMOUNTS, 2.5))
    assert_allclose(frame[["padded", "platelets"]], np.column_stack([AMOUNTS - 5, counts]))


@pytest.mark.parametrize("word", ["ND", "not done, see [notes]", 'it\'s "off"'])
def test_a_word_among_numbers_is_asked_about_however_common(word):
    table = noise().assign(v=np.where(np.arange(120) % 4, word, AMOUNTS.astype(str)))
    message, (as_gap, as_category, dropped) = asked(table, "dataset.missing=[-999]")
    assert f"row 3, column 'v' holds {word!r}" in message
    assert "-999" in message
    assert_allclose(as_gap.examples.frame.v, np.where(np.arange(120) % 4, np.nan, AMOUNTS))
    assert as_category.examples.frame.v.nunique() == table.v.nunique()
    assert "v" not in dropped.examples.frame


def test_mixed_units_are_asked_about():
    message, _ = asked(with_cells("0.7 g", 10, np.char.add(AMOUNTS.astype(str), " mg")))
    assert "'0.7 g', and most of the column has the unit mg" in message


def test_a_number_that_marks_gaps_is_a_gap_in_every_format():
    table = noise()
    table.loc[::7, "x0"] = -999
    _, (as_gap, as_value) = asked(table)
    assert list(as_gap.examples.frame.x0.isna()) == list(table.x0 == -999)
    assert_allclose(as_value.examples.frame.x0, table.x0)
    table.to_parquet("cases.parquet")
    table.to_csv("german.csv", index=False, sep=";", decimal=",")
    for path in ("cases.parquet", "german.csv"):
        assert read_table(path, missing=[-999]).fingerprint == as_gap.fingerprint


def test_ids_counters_and_dates_are_left_out_with_a_note():
    days = RNG.integers(43_000, 45_000, 120)
    tickets = [f"{'PC ' * (n % 4 == 0)}{number}" for n, number in enumerate(RNG.integers(10**4, 10**6, 120))]
    dates = pd.to_datetime(days, unit="D", origin="1899-12-30")
    extra = {
        "clock": [f"{minutes // 60:02}:{minutes % 60:02}:00" for minutes in RNG.integers(0, 48, 120) * 30],
        "seen": dates.strftime("%Y%m%d"),
        "met": dates.strftime("%d %b %Y"),
        "blank": "",
        "Ticket": tickets,
        "n": RNG.permutation(120),
        "some_of_many": RNG.choice(400, 120, replace=False) + 5000,
    }
    dataset = read(noise().assign(**extra))
    assert list(dataset.examples.frame) == ["x0", "x1", "x2", "x3"]
    assert all(name in " ".join(dataset.notes) for name in extra)


@pytest.mark.parametrize("values", [RNG.integers(43_000, 45_000, 120), np.cumsum(RNG.integers(1, 900, 120))])
def test_numbers_that_may_be_dates_or_ids_are_asked_about(values):
    _, (dropped, kept) = asked(noise().assign(v=values))
    assert "v" not in dropped.examples.frame
    assert_allclose(kept.examples.frame.v, values)


@pytest.mark.parametrize(
    ("values", "n_categories"),
    [
        (["AA", "Aa", "aa"], 3),
        (["AaBb", "aabb", "AABB"], 3),
        (["Lyon", "LYON", "lyon", "Graz"], 2),
        (["No", "no", "Yes"], 2),
    ],
)
def test_letter_case_counts_where_it_is_no_way_of_typing(values, n_categories):
    assert read(noise().assign(v=np.resize(values, 120))).examples.frame.v.nunique() == n_categories


@pytest.mark.parametrize("slip", ["benign.", "be-nign", "beNign"])
def test_labels_that_differ_by_a_slip_are_asked_about(slip):
    _, (merged, apart) = asked(noise().assign(label=np.resize(["benign", "malignant", "benign", slip], 120)))
    assert (merged.classes, list(np.bincount(merged.y))) == (("benign", "malignant"), [90, 30])
    assert set(apart.classes) == {"benign", "malignant", slip}


def test_signs_tell_classes_apart():
    assert len(read(noise().assign(label=np.resize(["HER2+", "HER2-", "HER2"], 120))).classes) == 3


@pytest.mark.parametrize("word", ["NA", "Not Reported", "unlabeled"])
def test_a_label_that_may_mean_unlabelled_is_asked_about(word):
    _, (unlabelled, a_class) = asked(noise().assign(label=np.resize(["a", "b", word], 120)))
    assert (unlabelled.classes, (unlabelled.y == -1).sum()) == (("a", "b"), 40)
    assert set(a_class.classes) == {"a", "b", word}


def test_minus_one_beside_zero_and_one_is_a_class_and_the_note_says_how_to_change_that():
    table = noise().assign(label=np.resize([0, 1, -1], 120))
    assert "'dataset.missing=[-1]'" in read(table).notes[0]
    assert (read(table, missing=["-1"]).y == -1).sum() == 40


@pytest.mark.parametrize(
    ("common", "rare"),
    [("malignant", "benign"), ("Yes", "No"), ("TRUE", "FALSE"), ("ER positive", "ER negative"), ("MSI", "non-MSI")],
)
def test_the_class_named_as_positive_is_positive_however_common(common, rare):
    assert read(noise().assign(label=np.resize([common, common, rare], 120))).classes == (rare, common)


def test_a_hundred_classes_and_blanks_are_within_the_limit():
    labels = [f"c{number}" for number in range(100)]
    assert len(read(noise(404).assign(label=np.resize([*labels, ""], 404))).classes) == 100
    with pytest.raises(InputError, match="101 different values"):
        read(noise(404).assign(label=np.resize([*labels, "more"], 404)))


def test_a_marker_that_matches_a_few_labels_is_kept():
    table = noise(600)
    table = table.assign(marker=(table.label == "a").astype(int), label=table.label.where(table.index < 24))
    assert "marker" in read(table).examples.frame


@pytest.mark.parametrize("form", ["blank_with_the_label", "initials", "all_labelled", "there_for_one_class"])
def test_the_label_in_another_form_is_asked_about(form):
    table = noise().replace({"a": "alive", "b": "dead"})
    code = {
        "initials": table.label.str[0].str.upper(),
        "there_for_one_class": pd.Series(AMOUNTS).where(table.label == "dead"),
    }.get(form, (table.label == "dead").astype(int))
    labelled = table.index < (24 if form in ("blank_with_the_label", "initials") else 120)
    table = table.assign(v=code.where(labelled) if form == "blank_with_the_label" else code)
    _, (dropped, kept) = asked(table.assign(label=table.label.where(labelled)))
    assert ("v" in dropped.examples.frame, "v" in kept.examples.frame) == (False, True)


MEASURED = {
    "small_counts": RNG.poisson(RNG.choice([2, 14], 120)),
    "ages": RNG.integers(20, 90, 120),
    "large_counts": RNG.choice(np.arange(150_000, 450_000), 120, replace=False),
    "fractions": RNG.gamma(2, 3, 120).round(2),
}


@pytest.mark.parametrize("kind", MEASURED)
def test_no_name_drops_a_column_of_numbers_or_makes_it_the_subject(kind):
    quiet = ["mitotic_index", "copy number", "age_of_patient", "visits per donor", "zip_code", "patient_age"]
    doubted = ["id", "index", "risk_id", "case", "case_number", "patient_id", "animal_no", "row", "date_score"]
    for name in quiet + doubted:
        table = noise().assign(who=[f"P{number}" for number in range(120)], **{name: MEASURED[kind]})
        try:
            dataset = read_table(table)
        except InputError as question:
            assert name in doubted or kind == "large_counts"
            assert {"keep": [name]} in question.answers.values()
            dataset = read_table(table, keep=[name])
        assert_allclose(dataset.examples.frame[name], MEASURED[kind])
        assert dataset.groups is None


def test_numbers_under_a_name_for_ids_may_name_the_cases():
    _, (named, dropped, kept) = asked(noise().assign(mrn=MEASURED["large_counts"]))
    assert list(named.ids) == list(map(str, MEASURED["large_counts"]))
    assert ["mrn" in one.examples.frame for one in (named, dropped, kept)] == [False, False, True]


def test_the_names_of_people_are_asked_about():
    names = ["".join(letters) for letters in itertools.product("bkmt", "aeio", "lnrs")]
    for column, values in {"vorname": names[:20], "seen by": names}.items():
        _, (dropped, kept) = asked(noise(400).assign(**{column: RNG.choice(values, 400)}))
        assert (column in dropped.examples.frame, column in kept.examples.frame) == (False, True)


def test_all_questions_come_in_one_run_and_any_choice_of_answers_settles_them():
    table = with_cells("ND", 9).assign(
        w=with_cells("not done", 7).v,
        gaps=np.where(np.arange(120) % 8, AMOUNTS, -999),
        seen=RNG.integers(43_000, 45_000, 120),
        followup_months=AMOUNTS[::-1],
    )
    table.assign(label=table.label.mask(table.index % 10 == 0, "unknown")).to_csv("cases.csv", index=False)
    words = ["inspect", "dataset=table", "dataset.path=cases.csv"]
    message = cli(*words).err
    assert all(word in message for word in ("'ND'", "'not done'", "-999", "'seen'", "'followup_months'", "'unknown'"))
    questions = [answers(question) for question in message.split("\n\n")[1:]]
    assert len(questions) == 5
    for choice in (0, 1, -1):
        succeed(*words, *(setting for offered in questions for setting in offered[choice]))


def test_words_in_a_column_that_is_set_to_numbers_are_gaps():
    assert read(with_cells("ND", 10), numeric=["v"]).examples.frame.v.isna().sum() == 12


@pytest.mark.parametrize("word", ["inf", "#VALUE!", "pending"])
def test_a_word_among_numbered_classes_is_asked_about(word):
    _, (unlabelled, a_class) = asked(noise().assign(label=np.resize(["0", "1", "0", "1", word], 120)))
    assert (unlabelled.classes, (unlabelled.y == -1).sum()) == (("0", "1"), 24)
    assert set(a_class.classes) == {"0", "1", word}


@pytest.mark.parametrize(
    ("time", "label", "classes"),
    [
        *(("futime", "y", (0, 1)), ("OS.time", "y", "ab"), ("fu_yrs", "y", "ab"), ("time", "status", (0, 1))),
        *(("days", "y", ("Alive", "Dead")), ("FU", "outcome", (0, 1))),
    ],
)
def test_a_time_of_follow_up_is_asked_about(time, label, classes):
    dies, leaves = RNG.exponential(40, 120), RNG.uniform(40, 100, 120)
    table = noise().drop(columns="label").assign(age_years=AMOUNTS, survivin=AMOUNTS[::-1])
    table[time], table[label] = np.minimum(dies, leaves).round(1), np.array(list(classes))[(dies < leaves) * 1]
    _, (dropped, kept) = asked(table, f"dataset.label={label}")
    assert set(kept.examples.frame) - set(dropped.examples.frame) == {time}


def test_a_duration_beside_a_diagnosis_is_a_feature():
    assert "time" in read(noise().assign(time=AMOUNTS)).examples.frame


@pytest.mark.parametrize("values", [AMOUNTS, RNG.choice(["heart", "cancer"], 120)], ids=["numbers", "words"])
@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_a_column_that_is_filled_for_some_of_one_class_alone_is_asked_about(values, classes):
    table = noise().assign(label=np.resize(list(classes), 120))
    sometimes = pd.Series(values).where(RNG.random(120) < 0.6)
    assert "v" in read(table.assign(v=sometimes)).examples.frame
    _, (dropped, kept) = asked(table.assign(v=sometimes.where(table.label == "b")))
    assert ("v" in dropped.examples.frame, "v" in kept.examples.frame) == (False, True)


@pytest.mark.parametrize("values", [["1. Never Married", "2. Married", "3. Widowed"], ["<=20mm", ">20-50mm", ">50mm"]])
def test_numbered_words_and_ranges_are_categories(values):
    assert read(noise().assign(kind=values * 40)).examples.frame.kind.nunique() == 3
