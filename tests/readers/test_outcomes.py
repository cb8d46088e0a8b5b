"""Reading numbers, and times with their events."""

import numpy as np
import pandas as pd
import pytest
from helpers import asked, noise, read, succeed
from made_up_outcomes import patients
from numpy.testing import assert_array_equal

from fewlabel import InputError, read_table
from fewlabel.outcomes.hazards import had_event

COHORT = patients(60, 50).drop(columns="ki67")
AS_SURVIVAL = ["dataset.label=months", "dataset.event=died"]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.linspace(0, 9, 120).round(2), "number"),
        (np.arange(120) * 7 % 90, "number"),
        (np.arange(120) % 4, "classes"),
        (np.arange(120) % 30, "classes"),
        (np.arange(120) % 3 * 1.0, "classes"),
    ],
)
def test_the_labels_values_decide_the_outcome(values, kind):
    assert read(noise().assign(label=values)).outcome.kind == kind


def test_the_user_has_the_last_word():
    assert read(noise().assign(label=np.arange(120) % 4), outcome="number").outcome.kind == "number"
    assert read(noise().assign(label=np.arange(120) % 3 / 2), outcome="classes").classes == ("0.0", "0.5", "1.0")


@pytest.mark.parametrize("written", ["{:.1f}", "{:.1f}%", "{:.1f} mm", "comma"])
def test_numbers_are_read_as_people_write_them(written):
    values = np.random.default_rng(0).uniform(-5, 90, 120).round(1)
    texts = [f"{one:.1f}".replace(".", ",") if written == "comma" else written.format(one) for one in values]
    dataset = read(noise().assign(label=[*texts[:-3], "", "NA", "n/a"]))
    assert_array_equal(dataset.y, [*values[:-3], *[np.nan] * 3])


@pytest.mark.parametrize("mark", ["-999", "-1", "not done"])
def test_a_mark_among_numbers_is_asked_about(mark):
    labels = np.random.default_rng(0).uniform(0, 90, 120).round(1).astype(str).astype(object)
    labels[:5] = mark
    _, (without, *as_values) = asked(noise().assign(label=labels))
    assert without.n_labels == 115
    assert [one.y[0] for one in as_values] == ([] if mark == "not done" else [float(mark)])


def test_minus_one_is_a_value_among_measurements_in_python():
    y = np.linspace(-3, 3, 61).round(1)
    assert_array_equal(read_table(noise(61).drop(columns="label").to_numpy(), y).y, y)


@pytest.mark.parametrize(
    "words",
    [
        ("0", "1"),
        ("no", "Yes"),
        ("FALSE", "TRUE"),
        ("0:LIVING", "1:DECEASED"),
        ("Alive", "Dead"),
        ("0:DiseaseFree", "1:Recurred/Progressed"),
        ("censored", "event"),
        ("No recurrence", "Recurrence"),
    ],
)
def test_events_are_read_in_their_usual_forms(words):
    dataset = read(COHORT.assign(died=COHORT.died.map(dict(enumerate(words)))), "months", event="died")
    assert_array_equal(had_event(dataset.y), COHORT.died.fillna(0).astype(bool))
    assert_array_equal(np.abs(dataset.y), COHORT.months)
    assert list(dataset.examples.frame) == ["a", "b", "c"]
    assert f"{COHORT.died.sum()} events" in dataset.description()


@pytest.mark.parametrize(("name", "shift"), [("censorship", 0), ("alive", 0), ("status", 1)])
def test_a_column_that_could_be_reversed_is_asked_about(name, shift):
    table = COHORT.assign(died=COHORT.died + shift).rename(columns={"died": name})
    _, datasets = asked(table, "dataset.label=months", f"dataset.event={name}")
    assert [had_event(one.y).sum() for one in datasets] == [50 - COHORT.died.sum(), COHORT.died.sum()]


def test_a_time_of_zero_keeps_its_event_and_a_blank_is_unlabelled():
    table = COHORT.copy()
    table.loc[:3, ["months", "died"]] = [[0, 1], [0, 0], [np.nan, 1], [5, np.nan]]
    dataset = read(table, "months", event="died")
    assert list(dataset.outcome.texts(dataset.y)[:4]) == ["0", "0+", "", ""]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({"months": COHORT.months.mask(COHORT.index == 7, -3)}, {"event": "died"}, "row 9.*cannot be negative"),
        ({"died": 0}, {"event": "died"}, "No case .* had the event"),
        ({}, {"outcome": "survival", "drop": ["died"]}, "do not say which are censored"),
        ({}, {"event": "a"}, "must say whose event was seen"),
        ({}, {"event": "died", "outcome": "number"}, "Leave out event"),
    ],
)
def test_bad_survival_is_named(change, settings, message):
    with pytest.raises(InputError, match=message):
        read(COHORT.assign(**change), "months", **settings)


def test_death_as_a_class_is_offered_as_survival():
    assert " ".join(AS_SURVIVAL) in asked(COHORT, "dataset.label=died")[0]


@pytest.mark.parametrize("copy", [{"later": COHORT.months * 30.4}, {"vital": COHORT.died.map({0: "a", 1: "d"})}])
def test_the_outcome_in_another_form_is_asked_about(copy):
    message, _ = asked(COHORT.assign(**copy), *AS_SURVIVAL)
    assert "may be the label in another" in message


def test_subjects_are_found_although_each_has_a_label_of_its_own():
    rng, subjects = np.random.default_rng(0), np.arange(120) // 4
    table = pd.DataFrame(rng.normal(size=(30, 4))[subjects] + 0.2 * rng.normal(size=(120, 4))).add_prefix("x")
    table = table.assign(code=[f"K{one:03}" for one in subjects], label=rng.normal(size=120))
    assert len(set(read(table).groups)) == 30


@pytest.mark.parametrize(
    "words", [("0:ALIVE OR DEAD TUMOR FREE", "1:DEAD WITH TUMOR"), ("Never relapsed", "Relapse"), ("not dead", "dead")]
)
def test_a_word_for_the_event_may_stand_in_its_opposite(words):
    dataset = read(COHORT.assign(died=COHORT.died.map(dict(enumerate(words)))), "months", event="died")
    assert had_event(dataset.y).sum() == COHORT.died.sum()


@pytest.mark.parametrize("words", [("Died without recurrence", "Recurrence"), ("Dead", "Relapse")])
def test_words_that_could_all_be_events_are_asked_about(words):
    _, datasets = asked(COHORT.assign(died=COHORT.died.map(dict(enumerate(words)))), *AS_SURVIVAL)
    assert had_event(datasets[1].y).sum() == COHORT.died.sum()


def test_several_values_can_be_the_event():
    codes = COHORT.died.map({0: "NED", 1: "DOD"}).mask((COHORT.died == 1) & (COHORT.index % 2 == 0), "DOC")
    COHORT.assign(died=codes).to_csv("cases.csv", index=False)
    out = succeed("inspect", "dataset=table", "dataset.path=cases.csv", *AS_SURVIVAL, "dataset.positive=[DOD,DOC]")
    assert f"{COHORT.died.sum()} events" in out


@pytest.mark.parametrize("label", ["days_to_death", "days_to_last_follow_up"])
def test_times_that_are_blank_by_the_event_are_joined_and_never_left_out(label):
    died = COHORT.died.fillna(0) == 1
    table = COHORT.drop(columns="months").assign(
        days_to_death=COHORT.months.where(died), days_to_last_follow_up=COHORT.months.mask(died)
    )
    message, (joined,) = asked(table, f"dataset.label={label}", "dataset.event=died")
    assert "bias" in message
    assert_array_equal(joined.y, read(COHORT, "months", event="died").y)
    assert list(joined.examples.frame) == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["DSS_STATUS", "PFI", "tumor_status", "five_year_survivor", "NEW_TUMOR_EVENT"])
def test_another_endpoint_is_asked_about(name):
    table = COHORT.assign(ER_status=np.resize(["pos", "neg"], 60), **{name: np.resize(["yes", "no", "no"], 60)})
    _, (without, kept) = asked(table, *AS_SURVIVAL)
    assert list(without.examples.frame) == ["a", "b", "c", "ER_status"]
    assert name in kept.examples.frame


def test_censored_times_are_not_taken_for_a_number_unasked():
    assert "dataset.event=died" in asked(COHORT.rename(columns={"months": "os_months"}), "dataset.label=os_months")[0]


@pytest.mark.parametrize("wild", [-999, 1570])
def test_one_wild_label_is_asked_about(wild):
    labels = np.r_[wild, np.random.default_rng(0).uniform(0, 90, 119).round(1)]
    _, (without, kept) = asked(noise().assign(label=labels))
    assert (without.n_labels, kept.y[0]) == (119, wild)


def test_whole_percentages_are_offered_as_numbers_and_do_not_mix_with_fractions():
    labels = [f"{5 * (number % 15)}%" for number in range(120)]
    assert "To predict a number" in " ".join(read(noise().assign(label=labels)).notes)
    with pytest.raises(InputError, match="several units"):
        read(noise().assign(label=["0.35", *labels[1:]]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"died": COHORT.died.map({1: "x"})}, "only x and blanks"),
        ({"months": COHORT.months.map("{}+".format, na_action="ignore")}, "says that the event was seen"),
        ({"months": COHORT.months.map(">{}".format, na_action="ignore")}, "says that the event was seen"),
    ],
)
def test_an_event_that_is_in_doubt_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        read(COHORT.assign(**change), "months", event="died")
