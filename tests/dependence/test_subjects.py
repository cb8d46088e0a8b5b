"""One subject is never on both sides of a fold, and what is no subject is not taken for one."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import asked, noise, read, results, run
from numpy.testing import assert_allclose

from fewlabel.core.errors import InputError
from fewlabel.readers.new_cases import read_cases, schema_of
from fewlabel.readers.user_bags import read_bags
from fewlabel.readers.user_table import read_table

RNG = np.random.default_rng(1)
NAMES = {
    "series": [f"K-{number:03}" for number in range(30)],
    "uuids": [str(uuid.UUID(bytes=RNG.bytes(16))) for _ in range(30)],
    "counted": list(range(1, 31)),
    "long_numbers": list(RNG.integers(10**6, 10**7, 30)),
    "words": ["".join(RNG.choice(list("abcdefghij"), RNG.integers(4, 9))) for _ in range(30)],
}


def visits(names, sizes=5, spread=0.3, shuffled=False, column="who"):
    """Rows that resemble those of their subject, whose label is random."""
    subjects = noise(len(names), 6).assign(**{column: names})
    table = subjects.loc[subjects.index.repeat(sizes)].reset_index(drop=True)
    table.iloc[:, :6] += spread * np.random.default_rng(2).normal(size=(len(table), 6)).round(3)
    return table.sample(frac=1, random_state=0) if shuffled else table


def assert_grouped_by(dataset, truth):
    assert list(pd.factorize(dataset.groups)[0]) == list(pd.factorize(np.asarray(truth))[0])


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("kind", NAMES)
def test_subjects_are_found_whatever_their_column_is_called(kind, shuffled):
    table = visits(NAMES[kind], shuffled=shuffled)
    dataset = read(table)
    assert_grouped_by(dataset, table.who)
    assert "who" not in dataset.examples.frame


@pytest.mark.parametrize("kind", ["series", "uuids", "long_numbers"])
def test_ids_need_neither_equal_sizes_nor_like_rows(kind):
    table = visits(NAMES[kind], sizes=RNG.integers(1, 5, 30), spread=30)
    assert_grouped_by(read(table), table.who)


def test_random_labels_of_subjects_score_at_chance():
    visits([f"T{number}" for number in range(60)], spread=0.1).to_csv("cases.csv", index=False)
    data = ["dataset=table", "dataset.path=cases.csv", "protocol.folds=5"]
    run(*data)
    run(*data, "dataset.group=none", "out=leaky")
    assert results().balanced_accuracy.mean() < 0.65 < 0.75 < results("leaky").balanced_accuracy.mean()


def test_the_widest_of_nested_ids_is_the_subject_and_the_others_are_no_features():
    table = visits([f"img{number}" for number in range(40)], column="FileName")
    images = np.arange(200) // 5
    table = table.assign(
        ImageNumber=images + 1, ObjectNumber=np.arange(200) % 5 + 1, Well=[f"A{n // 2}" for n in images]
    )
    dataset = read(table)
    assert_grouped_by(dataset, table.Well)
    assert list(dataset.examples.frame) == [*(f"x{number}" for number in range(6)), "ObjectNumber"]


def test_a_named_subject_wins_over_its_hospital_and_keeps_its_measurements():
    table = visits(NAMES["series"] + [f"K-{number}" for number in range(100, 190)], 2, column="cases.case_id")
    patient = np.arange(240) // 2
    table = table.assign(site=[f"H{n // 12}" for n in patient], platelets=RNG.integers(150_000, 400_000, 120)[patient])
    dataset = read(table)
    assert_grouped_by(dataset, patient)
    assert {"site", "platelets"} <= set(dataset.examples.frame)


def test_a_subject_that_is_dropped_still_groups():
    table = visits(NAMES["series"])
    assert_grouped_by(read(table, drop=["who"]), table.who)


@pytest.mark.parametrize(
    "table",
    [
        visits(NAMES["words"], sizes=RNG.integers(2, 9, 30), spread=30, shuffled=True),
        visits([f"M{number}" for number in range(5)], sizes=40).assign(label=np.repeat(list("ababa"), 40)),
        visits(RNG.permutation(np.arange(300, 900, 7))[:30], shuffled=True),
    ],
    ids=["one_label_a_name", "few_large_groups", "alike_by_a_number"],
)
def test_a_column_that_may_name_subjects_is_asked_about(table):
    message, (grouped, independent) = asked(table)
    assert "'who'" in message
    assert_grouped_by(grouped, table.who)
    assert independent.groups is None
    assert "who" in independent.examples.frame


@pytest.mark.parametrize("seed", range(5))
def test_ordinary_columns_are_no_subjects(seed):
    rng, table = np.random.default_rng(seed), noise(200, seed=seed)
    age = (50 + 10 * table.x0).round().astype(int)
    table = table.assign(
        age=age,
        born=2020 - age,
        month=np.arange(200) % 12 + 1,
        stage=rng.choice(["T1", "T2", "T3", "T4"], 200),
        band=[f"{n}-{n + 4}" for n in age // 5 * 5],
        town=rng.choice(NAMES["words"], 200),
        animal=rng.choice(["cat", "dog", "horse"], 200),
        salary=rng.integers(100, 130, 200) * 1000,
        label=np.where(age + rng.normal(0, 3, 200) > 50, "old", "young"),
    )
    dataset = read(table.sort_values("age"))
    assert dataset.groups is None
    assert list(dataset.examples.frame) == list(table.columns.drop("label"))


@pytest.mark.parametrize("measured", ["numbers", "two_numbers", "many_bits"])
def test_copies_that_cannot_be_chance_stay_together(measured):
    table = noise(60, 2 if measured == "two_numbers" else 24)
    if measured == "many_bits":
        table = (table.drop(columns="label") > 0).astype(int).assign(label=table.label)
    copied = table.loc[RNG.permutation(table.index.repeat(3))]
    assert_grouped_by(read(copied.assign(id=np.arange(180))), copied.index)
    assert read(copied, group="none").groups is None


@pytest.mark.parametrize("width", [3, 6, 14])
def test_equal_rows_of_a_few_categories_are_not_grouped(width):
    hidden = RNG.integers(2, size=(300, 1))
    answers = np.where(RNG.random((300, width)) < 0.9, hidden, 1 - hidden)
    table = pd.DataFrame(np.array(["no", "yes"])[answers]).add_prefix("q").assign(label=noise(300).label)
    assert table.duplicated().sum() > 50
    assert read(table).groups is None


def test_real_tables_sorted_by_class_have_no_order_in_time_and_only_copies_grouped(real_data):
    paths = sorted(real_data.glob("suite/tables/*.csv"))
    assert len(paths) > 20
    for path in paths:
        pd.read_csv(path, dtype=str, keep_default_na=False).sort_values("label").to_csv("sorted.csv", index=False)
        dataset, table = read_table("sorted.csv"), pd.read_csv("sorted.csv")
        assert dataset.timeline is None, path.name
        assert dataset.examples.frame.shape == (len(table), table.shape[1] - 1), path.name
        if dataset.groups is not None:
            assert (table.drop(columns="label").groupby(dataset.groups).nunique() == 1).all(axis=None), path.name


@pytest.mark.parametrize("names", [NAMES["series"][:8], NAMES["counted"][:8]], ids=["series", "counted"])
def test_bags_have_subjects_too(names):
    bags = visits(names, 3).assign(bag=[f"b{number}" for number in range(24)])
    Path("bags").mkdir()
    for name, row in zip(bags.bag, bags.iloc[:, :6].to_numpy(), strict=True):
        np.save(f"bags/{name}.npy", row[None])
    bags[["who", "label", "bag"]].to_csv("labels.csv", index=False)
    in_folder = read_bags("bags", labels="labels.csv")
    assert_grouped_by(in_folder, bags.set_index("bag").who[in_folder.ids])
    bags.loc[bags.index.repeat(2)].to_csv("long.csv", index=False)
    in_table = read_bags("long.csv")
    assert_grouped_by(in_table, bags.who)
    assert in_table.examples.instance_shape == (6,)


PATTERNS = [
    *("phon_S{who:02}_{turn}", "{who}_{turn}.jpeg", "{who}.{turn}", "TCGA-AB-{who:04}-0{turn}A-11R"),
    *("sub-{who:02}_ses-{turn}_T1w", "S{who:02}V{turn}", "P{who}/img{turn}.png", "ses{turn}_P{who}_{row}"),
    *("{row:x}f{row}-run{turn}-m{who}", "{turn}x{who}", "H{site}_P{within}_{row}"),
]


def named_by(pattern, subjects):
    turns = pd.Series(subjects).groupby(np.asarray(subjects)).cumcount() + 1
    cells = enumerate(zip(subjects, turns, strict=True))
    return [pattern.format(who=who, turn=turn, row=row, site=who % 3, within=who // 3) for row, (who, turn) in cells]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_any_part_of_an_id_may_name_the_subject(pattern):
    table = visits(NAMES["counted"], np.resize([2, 3, 5], 30), shuffled=True)
    named = table.drop(columns="who").assign(id=named_by(pattern, list(table.who)))
    dataset = read(named)
    assert_grouped_by(dataset, table.who)
    assert list(dataset.examples.frame) == [f"x{number}" for number in range(6)]
    assert_grouped_by(read_cases(named[::-1], schema_of(dataset)), table.who[::-1])
    assert_grouped_by(read(named, group=dataset.reading.group), table.who)


@pytest.mark.parametrize(
    "forms",
    [
        ["baseline_P{}_unstim.fcs", "week_2_P{}_anti_CD3.fcs", "week_4_P{}_unstim.fcs", "follow_up_P{}_anti_CD3.fcs"],
        ["pat-{}_left.png", "pat-{}_right_eye.png", "rescan_pat-{}_left.png", "rescan_pat-{}_right_eye.png"],
        ["P{}_left.png", "P{}_right.png", "2023_P{}_left_v2.png", "2023_P{}_right_v2.png"],
    ],
)
def test_the_subject_may_stand_at_another_place_in_each_id(forms):
    table = visits(NAMES["counted"], 4)
    named = table.drop(columns="who").assign(id=[form.format(who) for who in NAMES["counted"] for form in forms])
    dataset = read(named)
    assert_grouped_by(dataset, table.who)
    assert_grouped_by(read_cases(named, schema_of(dataset)), table.who)


def test_days_that_recur_by_chance_are_no_subjects():
    days = pd.date_range("2020-01-01", periods=900).strftime("%Y%m%d")
    assert read(noise().assign(seen=np.random.default_rng(0).choice(days, 120))).groups is None


def test_regular_stems_need_no_like_rows():
    table = visits(NAMES["counted"], 2, spread=30)
    assert_grouped_by(read(table.assign(who=named_by("E{who}_{turn}", list(table.who)))), table.who)


def test_ids_that_start_with_their_class_make_no_groups():
    classes = np.arange(200) % 10
    table = noise(200, 10).assign(label=classes, id=[f"digit{one}_{row}" for row, one in enumerate(classes)])
    table.iloc[:, :10] += 3 * np.random.default_rng(0).normal(size=(10, 10))[classes]
    assert read(table).groups is None


@pytest.mark.parametrize("form", ["table", "dict", "series", "arrays", "few_labels"])
def test_the_names_of_bags_show_their_subjects_however_the_labels_are_given(form):
    table = visits(NAMES["counted"], np.resize([2, 3, 4], 30))
    table.index = named_by("scan{row}_P{who:02}", list(table.who))
    bags = dict(zip(table.index, table.iloc[:, :6].to_numpy()[:, None] + RNG.normal(0, 0.1, (90, 4, 6)), strict=True))
    Path("bags").mkdir()
    for name, bag in bags.items():
        np.save(f"bags/{name}.npy", bag)
    labels = {"table": table.label.rename_axis("slide").reset_index(), "series": table.label}
    given = labels.get(form, table.label[:: 9 if form == "few_labels" else 1].to_dict())
    dataset = read_bags(bags if form == "arrays" else "bags", given)
    assert_grouped_by(dataset, table.who[dataset.ids])


def test_a_subjects_age_is_a_feature_and_the_id_groups():
    table = visits([f"P{number}" for number in range(100)], 3, column="patient_id")
    for ages in (RNG.integers(30, 80, 100).repeat(3), RNG.integers(30, 80, 100).repeat(3) + np.tile([0, 1, 2], 100)):
        dataset = read(table.assign(age_of_patient=ages))
        assert_grouped_by(dataset, table.patient_id)
        assert_allclose(dataset.examples.frame.age_of_patient, ages)


def test_columns_that_name_subjects_are_joined():
    table = visits(NAMES["series"], 4, spread=30)
    subject = np.arange(120) // 4
    halves = table.drop(columns="who").assign(
        mouse_number=pd.Series(subject + 1).where(subject < 18), donor_id=table.who.where(subject >= 12)
    )
    dataset = read(halves)
    assert_grouped_by(dataset, subject)
    assert not {"mouse_number", "donor_id"} & set(dataset.examples.frame)


def test_a_name_does_not_outrank_a_wider_column_whose_rows_are_alike():
    table = visits(NAMES["counted"], 24, shuffled=True, column="family")
    samples = table.family.astype(str) + "-" + (table.index % 12).astype(str)
    dataset = read(table.assign(case_id=[f"C{code}" for code in pd.factorize(samples)[0]]))
    assert_grouped_by(dataset, table.family)


def test_subjects_that_leave_too_few_groups_are_asked_about():
    table = visits(NAMES["series"], 4, column="patient_id").assign(donor_id=np.resize([f"D{n}" for n in range(9)], 120))
    message, (patients, donors, independent) = asked(table)
    assert "leave only 1 group" in message
    assert (len(set(patients.groups)), len(set(donors.groups)), independent.groups) == (30, 9, None)


def test_a_dropped_column_is_not_asked_about():
    table = visits(NAMES["words"], sizes=RNG.integers(2, 9, 30), spread=30, shuffled=True)
    assert read(table, drop=["who"]).groups is None


def test_a_measurement_with_fractions_is_no_subject():
    table = visits(RNG.uniform(19, 24, 30).round(2), shuffled=True)
    assert "who" in read(table).examples.frame


@pytest.mark.parametrize(
    "values",
    [RNG.choice([f"C{number}" for number in RNG.choice(99, 30, replace=False)], 120), np.arange(120) // 6 + 1],
    ids=["diagnosis_codes", "sorted_ages"],
)
def test_a_feature_that_is_arranged_like_subjects_is_asked_about(values):
    _, (_, independent) = asked(noise().assign(v=values))
    assert (independent.groups, "v" in independent.examples.frame) == (None, True)


def test_copies_may_differ_in_their_source():
    table = pd.concat([noise(40).assign(source=source) for source in ("old", "new")])
    assert_grouped_by(read(table), table.index)


def test_a_table_of_nothing_but_ids_is_refused():
    names = [f"{first}{second}_{side}" for first in "abcde" for second in "xyz" for side in ("left", "right")]
    with pytest.raises(InputError, match="is left to learn from"):
        read(pd.DataFrame({"sample_id": names, "label": np.random.default_rng(0).choice(["a", "b"], 30)}))
