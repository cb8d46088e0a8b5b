"""The first chart, the tables for a paper, and the methods paragraph."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import METHODS, candidate, cases, cli, own_table, program, results, run, succeed
from made_up_cells import noisy, result
from sklearn.linear_model import LogisticRegression

import fewlabel
from fewlabel.report.answers import Answers
from fewlabel.report.method_words import how_it_works
from fewlabel.report.methods_text import plain_text
from fewlabel.report.overview_figure import overview_figures
from fewlabel.stats.findings import Findings
from fewlabel.stats.verdicts import Verdicts
from fewlabel.tabular.propagation import PoissonLabeler

pytestmark = pytest.mark.usefixtures("blank_pictures")


def paper_table():
    return pd.read_csv("study/report/tables/paper_balanced_accuracy.csv", index_col=0)


def paragraph():
    return Path("study/report/methods.md").read_text(encoding="utf-8")


def test_the_chart_draws_the_stored_scores_and_gains():
    run("dataset=wine", "method=poisson,committee", "protocol.labels=9")
    study = fewlabel.load_study("study")
    (picture,) = overview_figures(study.in_words())
    left, right = picture.figure.axes
    names = [label.get_text().split()[0] for label in left.get_yticklabels()]
    scores = study.summary.query("metric == 'balanced_accuracy'", engine="python").set_index("method")
    gains = study.verdicts.query("metric == 'balanced_accuracy'", engine="python").set_index("method")
    for ax, stored, factor in ((left, scores.drop("committee_twin"), 1), (right, gains, 100)):
        drawn = {names[int(one[0, 1])]: one[:, 0] for lines in ax.collections for one in lines.get_segments()}
        assert np.array([drawn[name] for name in stored.index]) == pytest.approx(
            factor * stored[["low", "high"]].to_numpy()
        )


@pytest.mark.parametrize("n_datasets", [1, 5, 200])
def test_two_hundred_configurations_are_each_named_on_one_screen(n_datasets):
    names = ({"method": f"m{at // n_datasets}", "dataset": f"d{at % n_datasets}"} for at in range(200))
    cells = [result(*noisy(20, seed=at), folds=2, pairing=one["dataset"], **one) for at, one in enumerate(names)]
    (picture,) = overview_figures(Answers(Findings(cells), Verdicts([], []), Path()))
    labels = [label.get_text() for ax in picture.figure.axes for label in ax.get_yticklabels()]
    assert sum(bool(re.search(r"m\d+$", text)) for text in labels) == 200
    assert picture.figure.get_figheight() < 11 and picture.figure.get_figwidth() < 15


def test_rows_are_chosen_ordered_and_renamed():
    run("dataset=wine", "method=poisson,committee", "classifier=svm,logistic", "protocol.labels=9")
    succeed("report", "study", "--row", "supervised+svm as SVM & co", "--row", "committee as Ours", "--row", "poisson")
    table, means = paper_table(), results().groupby(["method", "classifier"], dropna=False).balanced_accuracy.mean()
    assert list(table.index) == ["SVM & co", "Ours", "poisson + svm", "poisson + logistic"]
    assert table.iloc[0, 0].startswith(f"{100 * means['supervised', 'svm']:.1f} (")
    assert (
        table.iloc[2, 1]
        .lstrip("'")
        .startswith(f"{100 * (means['poisson', 'svm'] - means['supervised', 'svm']):+.1f} (")
    )
    fewlabel.load_study("study").report(rows={"committee_twin": "Labels only"})
    assert list(paper_table().index) == ["Labels only"]
    assert "Did you mean committee?" in cli("report", "study", "--row", "comittee as Ours").err


def test_a_twin_that_a_setting_does_not_change_has_one_row():
    run("dataset=wine", "method=committee", "method.rounds=1,3", "protocol.labels=9", "report=true")
    assert results().query("method == 'committee_twin'").cell_id.nunique() == 2
    assert [("without unlabelled" in name) for name in paper_table().index] == [False, False, True]


def test_the_methods_paragraph_says_what_was_run_and_cites_nothing_else():
    run("dataset=wine", "method=supervised", "classifier=logistic", "protocol.labels=null", "report=true")
    assert "stratified 2-fold cross-validation." in paragraph() and "trains logistic regression" in paragraph()
    assert not re.search("Holm|Calder|Tsamardinos|PyTorch|hid the others", paragraph())

    table = cases().assign(patient=np.arange(80) // 2)
    table.to_csv("cases.csv", index=False)
    words = ["method=poisson", "method.n_neighbors=5", "protocol.labels=12,16", "protocol.repeats=2", "report=true"]
    run(*own_table(), "dataset.group=patient", "dataset.name=5% & co_1", *words)
    for said in (
        "repeated 2 times",
        "12 or 16 training labels",
        "For poisson, method.n_neighbors was 5.",
        "cases of one subject",
    ):
        assert said in paragraph()
    cited = set(re.findall(r"\((\w+)[^()]*, \d{4}\)", paragraph()))
    assert (
        cited
        == set(re.findall(r"^- (\w+)", paragraph(), re.MULTILINE))
        == {"Calder", "Holm", "Pedregosa", "Tsamardinos"}
    )

    body = r"\input{study/report/methods}\bibliographystyle{plain}\bibliography{study/report/references}"
    Path("paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}")
    for command in ([program("pdflatex"), "-halt-on-error", "paper"], [program("bibtex"), "paper"]):
        subprocess.run(command, check=True, capture_output=True, timeout=200)
    assert Path("paper.bbl").read_text().count(r"\bibitem") == 4


@pytest.mark.parametrize("kind", ["table", "bags"])
def test_every_built_in_method_is_described_in_words(kind):
    for method in METHODS:
        assert not re.search(r"uses [A-Za-z.]*[A-Z]|pools by|the objective", described(kind, f"method={method}")), (
            method
        )


def described(kind, *settings):
    return plain_text(how_it_works(candidate(kind, *settings).settings, kind))


def test_a_method_is_described_by_its_parts_and_not_by_its_name():
    assert "Ilse" in described("bags", "method=ad_mil")
    swapped = described("bags", "method=ad_mil", "method.aggregator=clam")
    assert "Lu et al., 2021" in swapped and "Ilse" not in swapped
    assert "Ilse" not in described("bags", "method=ad_mil", "method.pooling=max")


def test_the_paragraph_gives_every_swept_value_and_says_which_were_chosen_in_the_folds():
    run("dataset=wine", "method=wasserstein_t0.8", "classifier.C=1,10", "report=true")
    assert "classifier.C took 2 values in separate runs: 1, 10." in paragraph()
    assert "threshold of 0.8" in paragraph() and "each fold chose" not in paragraph()
    run("dataset=wine", "classifier=logistic", "classifier.C=[0.1,1]", "report=true")
    assert "each fold chose from it on held-out training labels" in paragraph()


def test_an_estimator_from_python_is_named_with_its_arguments():
    methods = {"LR": LogisticRegression(C=0.1), "mine": PoissonLabeler(n_neighbors=4)}
    fewlabel.run("wine", methods, folds=2, repeats=1, workers=1, out="study")
    assert "The method LR uses LogisticRegression(C=0.1)." in paragraph()
    assert "The method mine infers labels with PoissonLabeler(n_neighbors=4), and then trains" in paragraph()
