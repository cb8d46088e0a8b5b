"""Scores by a column of the user's, and by whether a case is unfamiliar."""

import numpy as np
import pandas as pd
import pytest
from helpers import OWN_SLIDES, cases, cli, own_table, run, succeed, write_slides
from sklearn.metrics import accuracy_score

import fewlabel

pytestmark = pytest.mark.usefixtures("blank_pictures")


def table(seed=0):
    return cases(120, 90, seed).assign(sex=["F", "M", "f", "F", ""] * 24)


def accuracies(frame, column):
    return (
        frame.query("column == @column and metric == 'accuracy'", engine="python").set_index("value").estimate.to_dict()
    )


def by_scikit_learn(predicted, values):
    return predicted.groupby(np.asarray(values)).apply(lambda own: accuracy_score(own.label, own.prediction)).to_dict()


@pytest.mark.parametrize("dropped", [[], ["dataset.drop=[sex]"]], ids=["a_feature", "left_out"])
def test_a_finished_study_is_scored_by_a_column_without_training_again(dropped):
    table().to_csv("cases.csv", index=False)
    run(*own_table(), *dropped, "report=true")
    printed = run(*own_table(), *dropped, "report=true", "by=[Sex,age]")
    assert "0 to compute" in printed and "By sex" in printed
    scores, predicted = pd.read_csv("study/report/subgroups.csv"), fewlabel.load_study("study").out_of_fold
    known = table().set_index("id").loc[predicted.id]
    sexes = known.sex.str.upper().replace("", "not given")
    assert accuracies(scores, "sex") == pytest.approx(by_scikit_learn(predicted, sexes))
    thirds = pd.qcut(known.age, 3, labels=False)
    assert list(accuracies(scores, "age").values()) == pytest.approx(list(by_scikit_learn(predicted, thirds).values()))


def test_the_unfamiliar_cases_of_a_study_are_those_unlike_their_folds_training_cases():
    odd = table()
    odd.loc[7, "age"] = 400
    data = fewlabel.read_table(odd, "diagnosis")
    study = fewlabel.run(data, "supervised", by="unfamiliar", folds=3, repeats=1, workers=1, report=False)
    marks = study.cells[0].cell.subgroups["unfamiliar"]
    assert marks[odd.id[7]] == "yes" and list(marks.values()).count("yes") < 9


def test_bags_take_the_column_from_their_label_table_and_the_card_shows_it():
    write_slides()
    pd.read_csv("labels.csv").assign(stain=["HE", "HE", "PAS", "PAS"] * 5).to_csv("labels.csv", index=False)
    succeed("fit", *OWN_SLIDES, "method=supervised", "protocol.folds=2", "by=stain", "out=mine")
    assert 'By stain: 10 "HE", 10 "PAS".' in fewlabel.load_model("mine").card.text


def test_a_cohort_is_scored_by_a_column_and_by_unfamiliar():
    model, later = fewlabel.fit(fewlabel.read_table(table(), "diagnosis"), "supervised", out="mine"), table(seed=1)[:90]
    later = later.assign(id="n" + later.id, age=later.age.where(later.index > 3, 140))
    later.to_csv("later.csv", index=False)
    assert "By sex" in succeed("evaluate", "mine", "later.csv", "--by", "sex", "--out", "e")
    scores, predicted = pd.read_csv("e/subgroups.csv"), pd.read_csv("e/predictions.csv")
    assert accuracies(scores, "sex") == pytest.approx(
        by_scikit_learn(predicted, later.sex.str.upper().replace("", "not given"))
    )
    marked = predicted.unfamiliar.map({True: "yes", False: "no"})
    assert accuracies(scores, "unfamiliar") == pytest.approx(by_scikit_learn(predicted, marked))
    assert accuracies(fewlabel.evaluate(model, later, by="sex").subgroups, "sex") == pytest.approx(
        accuracies(scores, "sex")
    )


@pytest.mark.parametrize("command", ["run", "fit"])
@pytest.mark.parametrize(("column", "cause"), [("sexx", "Did you mean sex?"), ("id", "90 different values")])
def test_a_column_that_cannot_part_the_cases_is_refused_before_training(command, column, cause):
    table().assign(id="c" + table().id).to_csv("cases.csv", index=False)
    done = cli(command, *own_table(), f"by={column}", "out=study")
    assert done.status == 2 and cause in done.err and not done.out
