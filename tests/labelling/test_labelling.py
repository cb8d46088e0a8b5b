"""The labelling loop: what is picked, the table that marks it, and that picks never score a model."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import BRIEF, OWN_SLIDES, blobs, cli, own_table, results, run, succeed, witness_bags, write_slides
from small_forests import small_forests  # noqa: F401

import fewlabel
from fewlabel.api import suggesting
from fewlabel.core.messages import for_python
from fewlabel.labelling.rounds import Rounds
from fewlabel.labelling.selection_bias import selection_cautions
from fewlabel.labelling.selector import Pool
from fewlabel.labelling.simulation import chosen_labels
from fewlabel.labelling.suggestion import next_round
from fewlabel.study.splits import Protocol, make_split

QUICK = ["method=supervised", "classifier=logistic", "workers=1"]


def table(n=400, seed=0):
    rng, sick = np.random.default_rng(seed), np.arange(n) % 2 == 0
    measured = {"marker": (2 * sick + rng.normal(size=n)).round(4), "noise": rng.normal(size=n).round(4)}
    named = {"id": [f"S{number:03}" for number in range(n)], "remark": rng.choice(["=1+1", "-", "fine"], n)}
    return pd.DataFrame(named | measured | {"diagnosis": np.where(sick, "+", "-x")})


def save(labelled, columns=slice(None)):
    data = table().loc[:, columns]
    data.assign(diagnosis=data.diagnosis.where(np.isin(data.index, labelled))).to_csv("cases.csv", index=False)


def fill_in(path):
    sheet = pd.read_csv(path)
    sheet.assign(diagnosis=table().diagnosis.where(sheet.pick.notna() | sheet.diagnosis.notna())).to_csv(
        path, index=False
    )
    return sheet


def scored_ids(folder="study"):
    return set(fewlabel.load_study(folder).out_of_fold.id)


def test_a_first_batch_finds_every_cluster_in_proportion():
    rng, sizes = np.random.default_rng(0), [500, 250, 100, 50, 50, 50]
    cluster = np.repeat(range(6), sizes)
    pool, everyone = Pool(8 * np.eye(6)[cluster] + rng.normal(size=(1000, 6)), np.arange(1000)), np.ones(1000, bool)
    picks = pool.herd(20, ~everyone, everyone, np.ones(1000))
    assert np.bincount(cluster[picks]) == pytest.approx(np.array(sizes) / 50, abs=1) and len(set(cluster[picks])) == 6
    assert list(pool.herd(7, ~everyone, everyone, np.ones(1000))) == list(picks[:7])


def test_a_later_batch_lies_near_the_border_and_takes_one_case_a_subject():
    data = table(1000)
    pool = Pool(data[["marker", "noise"]].to_numpy(), np.arange(1000) // 5)
    y = np.where(np.arange(1000) < 60, np.arange(1000) % 2, -1)
    picks = pool.herd(30, y >= 0, y < 0, pool.uncertainty_weights(y))
    assert (data.marker[picks] - 1).abs().median() < 0.5 * (data.marker - 1).abs().median()
    assert len(set(picks // 5)) == 30 and picks.min() >= 60


def test_from_no_labels_through_the_sheets_only_the_checks_score():
    table().drop(columns="diagnosis").to_csv("cases.csv", index=False)
    words = [*own_table(), "dataset.categorical=[remark]"]
    for path in ("study/to_label.csv", "study/to_label_2.csv"):
        printed = succeed("suggest", *words, "n=20", "out=study")
        sheet = fill_in(path)
        words += shlex.split(next(line for line in printed.splitlines() if "Or fill in" in line).partition(": ")[2])
    assert list(sheet) == [*table(), "pick", "pick_round"]
    assert set(sheet.remark) == {"'=1+1", "'-", "fine"}
    assert sheet.groupby(["pick_round", "pick"]).size().tolist() == [10] * 4
    for out in ("study", "elsewhere"):
        assert "A model chose 20" in run(*words, *QUICK, f"out={out}")
        assert scored_ids(out) == set(sheet.id[sheet.pick == "check"])
        assert results(out).n_labelled.between(29, 30).all()  # a fold may leave out one label of a class
    assert set(results().dataset) == {"cases"}
    read = fewlabel.read_table(path, label="diagnosis")
    assert set(read.classes) == {"+", "-x"} and list(read.examples.frame) == ["remark", "marker", "noise"]


@pytest.mark.parametrize("has_ids", [True, False])
def test_labels_typed_into_the_sorted_original_are_known_from_the_folder(has_ids):
    columns = slice("id" if has_ids else "marker", None)
    save(range(40), columns)
    succeed("suggest", *own_table(), "out=study")
    sheet = pd.read_csv("study/to_label.csv")
    assert set(sheet.pick.dropna()) == {"teach"}
    save([*range(40), *sheet.index[sheet.pick.notna()]], columns)
    pd.read_csv("cases.csv").sort_values("marker").to_csv("cases.csv", index=False)
    assert "A model chose 20" in run(*own_table(), *QUICK)
    assert len(scored_ids()) == 40
    succeed("suggest", *own_table(), "n=5", "out=study")
    assert pd.read_csv("study/to_label.csv").pick_round.value_counts().to_dict() == {1: 20, 2: 5}


def test_asking_again_before_labelling_replaces_the_round():
    save(range(40))
    for n in (20, 8):
        succeed("suggest", *own_table(), f"n={n}", "out=study")
    assert pd.read_csv("study/to_label.csv").pick_round.value_counts().to_dict() == {1: 8}


@pytest.mark.parametrize("follows", [True, False])
def test_following_label_next_is_noticed_and_labelling_at_random_is_not(follows):
    save(range(40))
    succeed("fit", *own_table(), *QUICK, "out=study", "--no-estimate")
    best = pd.read_csv("study/labels.csv").nsmallest(20, "label_next").index
    succeed("suggest", *own_table(), "out=other")
    assert set(best) == set(np.flatnonzero(pd.read_csv("other/to_label.csv").pick.notna()))
    save([*range(40), *(best if follows else range(40, 60))])
    run(*own_table(), *QUICK)
    assert len(scored_ids()) == (40 if follows else 60)


def test_to_label_all_the_other_cases_is_not_to_follow_label_next():
    save(range(40))
    succeed("fit", *own_table(), *QUICK, "out=study", "--no-estimate")
    save(range(400))
    run(*own_table(), *QUICK)
    assert len(scored_ids()) == 400


def test_evaluate_leaves_out_the_cases_that_a_model_chose():
    save(range(40))
    data = fewlabel.read_table("cases.csv", label="diagnosis")
    fitted = fewlabel.fit(data, "supervised", classifier="logistic", out="study", estimate=False)
    succeed("suggest", *own_table(), "check=8", "out=study")
    sheet = fill_in("study/to_label.csv")
    save([*range(40), *sheet.index[sheet.pick.notna()]])
    checks = set(sheet.id[sheet.pick == "check"])
    renumbered = pd.read_csv("cases.csv").drop(columns="id").round(3)[::-1]
    for model in ("study", fewlabel.load_model("study"), fitted):
        for data in ("cases.csv", "study/to_label.csv"):
            assert set(fewlabel.evaluate(model, data).predictions.id) == checks
        assert len(fewlabel.evaluate(model, renumbered).predictions) == len(checks)
    assert "No picks are known" in str(fewlabel.evaluate(fitted.save("elsewhere/copy"), "cases.csv"))


def test_a_folder_of_slides_gets_a_row_for_every_bag(monkeypatch):
    monkeypatch.setattr(suggesting, "attention_on", lambda *_: None)  # it trains a network, and has its own test
    names = list(write_slides(n=40))
    succeed("suggest", *OWN_SLIDES[:2], "n=6", "out=bare")
    sheet = pd.read_csv("bare/to_label.csv")
    assert (sorted(sheet.id), sheet.pick.count(), sheet.label.count()) == (sorted(names), 6, 0)
    succeed("suggest", *OWN_SLIDES, "n=3", "out=study")
    sheet = pd.read_csv("study/to_label.csv")
    assert len(sheet) == 40 and set(sheet.slide_id[sheet.pick.notna()]) < set(names[-4:])
    sheet.assign(label=sheet.label.mask(sheet.pick.notna(), "normal")).to_csv("labels.csv", index=False)
    assert fewlabel.read_bags("slides", "labels.csv").n_chosen == (sheet.pick == "teach").sum() == 2


def test_a_column_of_the_users_own_named_pick_stays_a_feature():
    data = table().assign(pick=np.arange(400) % 3)
    assert "pick" in fewlabel.read_table(data, label="diagnosis").examples.frame
    with pytest.raises(fewlabel.InputError, match="A pick is teach"):
        fewlabel.read_table(data.assign(pick_round=1), label="diagnosis")
    table().assign(pick_round=1).to_csv("to_label.csv", index=False)
    with pytest.raises(fewlabel.InputError, match="has lost its column 'pick'"):
        fewlabel.read_table("to_label.csv", label="diagnosis")


@pytest.mark.parametrize("column", ["pick", "Pick Round"])
def test_suggest_never_overwrites_a_column_of_the_users_own(column):
    data = table().assign(**{column: ["by hand", "by robot"] * 200}, diagnosis=table().diagnosis[:40])
    with pytest.raises(fewlabel.InputError, match=f"has a column '{column}' of its own"):
        fewlabel.suggest(data, label="diagnosis", out="study")
    assert not Path("study/rounds.json").exists()


def test_checks_go_on_until_a_rare_class_can_be_scored_and_rounds_still_teach():
    data = table(1000).drop(columns="remark")
    truth = pd.Series(np.where(data.index % 25 == 0, "rare", "common"))
    data["diagnosis"] = truth[:50]  # two are rare
    for number in range(1, 20):
        sheet = fewlabel.suggest(data, 20, label="diagnosis", out="study", verbose=False)
        kinds = sheet.pick[sheet.pick_round == number].value_counts().to_dict()
        if ((data.diagnosis == "rare") & (sheet.pick != "teach")).sum() >= 3:
            break
        assert kinds == {"teach": 10, "check": 10}
        data["diagnosis"] = data.diagnosis.mask(sheet.pick != "", truth)
    assert number > 1 and kinds == {"teach": 20}


def test_two_suggests_at_once_keep_the_picks_and_sheets_of_both(monkeypatch):
    lung, liver = (
        fewlabel.read_table(table(seed=seed), np.r_[[0, 1] * 20, [-1] * 360], name=name, drop=["diagnosis"])
        for seed, name in enumerate(["lung", "liver"])
    )

    def interrupted(*arguments):
        monkeypatch.setattr(suggesting, "next_round", next_round)
        fewlabel.suggest(liver, 7, out="study")
        return next_round(*arguments)

    monkeypatch.setattr(suggesting, "next_round", interrupted)
    fewlabel.suggest(lung, 9, out="study")
    marked = [Rounds.read(Path("study")).marked(data) for data in (liver, lung)]
    assert [np.count_nonzero(data.picks.kinds != "") for data in marked] == [7, 9]
    assert [pd.read_csv(f"study/{name}.csv").pick.count() for name in ("to_label", "to_label_2")] == [7, 9]


def test_what_cannot_be_suggested_is_refused():
    save(range(400))
    assert "none to suggest" in cli("suggest", *own_table()).err
    assert "whole number" in cli("suggest", *own_table(), "n=many").err
    assert "Did you mean diagnosis" in cli("suggest", *own_table(), "dataset.label=diagnosys").err
    assert not Path("runs").exists()


def test_a_chosen_budget_is_nested_and_ignores_the_labels_that_it_does_not_ask_for():
    data = blobs(300, 3, gap=2)
    small, large = (make_split(data, Protocol(labels=n, sampling="chosen"), 0, 0) for n in (25, 40))
    asked = large.train[large.y_train >= 0]
    assert len(asked) == 40 and set(small.train[small.y_train >= 0]) < set(asked)
    others = np.where(np.isin(np.arange(300), asked), data.y, (data.y + 1) % 3)
    assert list(chosen_labels(replace(data, y=others), large.train, 40, 2)) == list(large.y_train)


def rings(n=600, labelled=16):
    """Two rings, which a graph follows and a line cannot."""
    rng, outer = np.random.default_rng(0), np.arange(n) % 2
    angle, radius = 2 * np.pi * rng.random(n), 1 + 2 * outer + 0.1 * rng.normal(size=n)
    data = pd.DataFrame({"u": radius * np.cos(angle), "v": radius * np.sin(angle)}).round(4)
    truth = pd.Series(np.where(outer, "outer", "inner"))
    data.assign(diagnosis=truth[:labelled]).to_csv("cases.csv", index=False)
    return truth


def test_an_unclear_verdict_says_how_to_settle_it_and_is_then_settled(monkeypatch):
    monkeypatch.setattr("small_forests.N_TREES", 100)  # so that two fits with other seeds agree
    truth, study = rings(labelled=8), [*own_table(), "method=poisson", "classifier=random_forest"]
    advice = next(line for line in run(*study, "--verbose").splitlines() if "it is unclear" in line)
    before = fewlabel.load_study("study").verdicts.iloc[0]
    assert f"disagree on {before.disagreement:.1%}" in advice and np.isnan(before.settle_gain)
    succeed(*shlex.split(advice.partition("label up to 30 of those: fewlabel ")[2]))
    sheet = pd.read_csv("study/to_label.csv")
    assert sheet.pick.value_counts().to_dict() == {"settle": 30}
    sheet.assign(diagnosis=truth.where(sheet.pick.notna(), sheet.diagnosis)).to_csv("study/to_label.csv", index=False)
    assert "Settled: poisson + random_forest is the more accurate" in run(*study, "dataset.path=study/to_label.csv")
    after, data = fewlabel.load_study("study").verdicts.iloc[0], fewlabel.read_table("cases.csv", label="diagnosis")
    models = [
        fewlabel.fit(data, name, classifier="random_forest", estimate=False) for name in ("poisson", "supervised")
    ]
    ours, theirs = ((model.predict("cases.csv").prediction == truth)[8:].mean() for model in models)
    assert after.settle_verdict == "helps" and after.settle_gain == pytest.approx(ours - theirs, abs=0.06)
    assert len(scored_ids()) == 8


def test_the_disagreement_bounds_the_difference_in_accuracy():
    data = blobs(300, gap=1.5)
    study = fewlabel.run(data, "poisson", labels=10, folds=2, repeats=1, workers=1, report=False, verbose=False)
    gains = []
    for fold in range(2):
        split = make_split(data, Protocol(folds=2, labels=10), 0, fold)
        truth = data.y[split.train[split.y_train < 0]]
        theirs, ours = (cell.records[fold].evidence["pool_predictions"] for cell in study.cells)
        gains.append(((ours == truth).mean() - (theirs == truth).mean(), (ours != theirs).mean()))
    gain, share = np.mean(gains, axis=0)
    assert abs(gain) < share == pytest.approx(study.verdicts.disagreement[0])


def test_labels_that_are_another_kind_of_case_are_said_to_be():
    save(table().nlargest(60, "noise").index)
    assert "differ from the unlabelled ones in noise," in run(*own_table(), *QUICK)
    (caution,) = selection_cautions(fewlabel.read_table("cases.csv", label="diagnosis"))
    assert "`fewlabel suggest` with check=20" in caution and "to_label=True" in for_python(caution)
    data = fewlabel.read_table(table(), label="diagnosis")
    draws = (np.where(np.random.default_rng(seed).permutation(400) < 60, data.y, -1) for seed in range(200))
    assert sum(bool(selection_cautions(replace(data, y=y))) for y in draws) <= 4


@pytest.mark.parametrize(("n_labelled", "by"), [(0, "unusualness"), (30, "attention")])
def test_the_instances_to_look_at_are_the_telling_ones(n_labelled, by):
    data = witness_bags(80)
    bags = fewlabel.read_bags(list(data.examples), np.where(np.arange(80) < n_labelled, data.y, -1), to_label=True)
    fewlabel.suggest(bags, 20, out="study")
    first = pd.read_csv("study/to_label_instances.csv").groupby("id").first()
    assert set(first.by) == {by} and len(first) == 20
    assert (first.instance[data.y[first.index - 1] == 1] == 0).mean() > 0.6  # of about four


def test_a_class_with_one_label_gets_its_neighbours_picked_so_that_a_study_can_run():
    data = table(600).drop(columns="remark")
    data.loc[:5, ["noise", "diagnosis"]] = [[6 + number / 10, "rare"] for number in range(6)]
    known = (data.index == 0) | (data.index >= 560)
    data.assign(diagnosis=data.diagnosis.where(known)).to_csv("cases.csv", index=False)
    assert "has fewer of rare" in succeed("suggest", *own_table(), "n=10", "out=study").replace("'", "")
    known |= pd.read_csv("study/to_label.csv").pick.notna()
    data.assign(diagnosis=data.diagnosis.where(known)).to_csv("cases.csv", index=False)
    run(*own_table(), *QUICK)
    assert fewlabel.load_study("study").cells[0].cell.outcome.stratum_names.count("rare") == 1


def first_round_without_ids():
    data = table().drop(columns=["id", "remark"]).assign(third=np.random.default_rng(1).normal(size=400).round(4))
    data.assign(diagnosis=data.diagnosis.where(data.index < 40)).to_csv("cases.csv", index=False)
    picked = fewlabel.suggest("cases.csv", label="diagnosis", out="study", verbose=False).pick != ""
    return data.assign(diagnosis=data.diagnosis.where(picked | (data.index < 40))), picked


@pytest.mark.parametrize(
    "change",
    [
        lambda data, _: data.drop(columns="noise").sort_values("marker"),
        lambda data, _: data.assign(notes=["seen twice"] + [""] * 399, more=np.arange(400) % 7),
        lambda data, _: data.round({"marker": 2, "third": 1}),
        lambda data, picked: data.assign(marker=data.marker.mask(data.index == picked.idxmax(), 0.5)),
    ],
    ids=["dropped", "added", "rounded", "corrected"],
)
def test_picks_without_ids_are_known_after_the_columns_change(change):
    changed = change(*first_round_without_ids())
    changed.to_csv("cases.csv", index=False)
    marked = Rounds.read(Path("study")).marked(fewlabel.read_table("cases.csv", label="diagnosis"))
    assert marked.n_chosen == 20
    assert set(changed.index[marked.scorable]) == set(range(40))


def test_picks_that_cannot_be_found_stop_the_study():
    first_round_without_ids()[0].round(0).sample(frac=1, random_state=0).to_csv("cases.csv", index=False)
    status, _, err = cli("run", *own_table(), *QUICK, *BRIEF)
    assert status == 2 and "20 of them can no longer be found" in err


def test_no_row_of_a_chosen_patient_scores():
    data = table(600).drop(columns="remark").assign(patient=[f"P{n // 6}{n % 2}" for n in range(600)])
    words = [*own_table(), "dataset.group=patient"]
    data.assign(diagnosis="").to_csv("cases.csv", index=False)
    succeed("suggest", *words, "n=30", "out=study")
    patients = pd.read_csv("study/to_label.csv").dropna(subset="pick").set_index("patient").pick
    data.assign(diagnosis=data.diagnosis.where(data.patient.isin(patients.index))).to_csv("cases.csv", index=False)
    run(*words, *QUICK)
    assert scored_ids() == set(data.id[data.patient.map(patients) == "check"])


def test_labels_left_in_the_sheet_are_not_asked_for_again():
    save(range(40))
    succeed("suggest", *own_table(), "out=study")
    fill_in("study/to_label.csv")
    status, _, err = cli("suggest", *own_table(), "out=study")
    assert status == 2 and "has labels for 20 picks, and cases for 0" in err
