"""The answer in a terminal of 100 columns."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases, own_table, results, run, succeed
from made_up_cells import noisy, result

from fewlabel.core.messages import Message, Settings, for_python
from fewlabel.core.screen import wrapped
from fewlabel.report.answers import Answers
from fewlabel.report.facts import weaknesses
from fewlabel.stats.findings import Findings, assess
from fewlabel.stats.settling import HeadToHead
from fewlabel.stats.verdicts import Verdicts, named_verdicts

pytestmark = pytest.mark.usefixtures("blank_pictures")


@pytest.fixture
def wide_screen():
    """In place of the fixture that all other tests have."""


def check_it_fits(text):
    """A command is never broken, so a long one counts as the lines that a terminal gives it."""
    lines = text[text.index("Best method") :].splitlines()
    assert sum(max(len(line) - 1, 0) // 100 + 1 for line in lines) <= 20, text
    assert [line for line in text.splitlines() if len(line) > 100 and "fewlabel " not in line] == []
    assert not re.search(r"\bcells?\b|_twin", text)


@pytest.mark.parametrize(
    "asked",
    [
        "method=auto",
        "method=poisson,committee,all_labels protocol.labels=9,18,36",
        "classifier.C=range(1,13) classifier.gamma=0.00001,0.1 classifier.class_weight=balanced",
    ],
)
def test_the_answer_for_one_dataset_fits_the_screen(asked):
    check_it_fits(run("dataset=wine", *asked.split()))


def test_an_answer_with_sites_groups_and_subgroups_fits_and_its_command_can_be_pasted():
    table = cases(120, 80).assign(patient=np.arange(120) // 2, sex=["f", "m", "m"] * 40)
    table.assign(diagnosis=table.diagnosis.groupby(table.patient).transform("first")).to_csv("cases.csv", index=False)
    words = [*own_table(), "dataset.group=patient", "dataset.site=site", "method=auto,poisson,connectivity"]
    printed = run(*words, "by=[sex,age,marker,site,unfamiliar]")
    check_it_fits(printed)
    assert "protocol.holdout=site" in printed
    assert "Fitted" in succeed(*shlex.split(re.search("Train it: fewlabel (.*)", printed)[1]))


def test_the_numbers_of_one_answer_agree_with_each_other_and_with_the_folds():
    printed = run("dataset=wine", "method=committee", "protocol.labels=9")
    score, without, gain = map(float, re.search(r"^committee +(\S+) +(\S+) +(\S+)", printed, re.MULTILINE).groups())
    means = results().groupby("method").balanced_accuracy.mean()
    assert [score, without] == pytest.approx([means.committee, means.committee_twin], abs=5.1e-4)
    assert gain == pytest.approx(100 * (score - without), abs=0.11)
    now = float(re.search(r"Balanced accuracy +(\S+)", printed)[1])
    later, points = map(float, re.search(r"With 18 labels +about (\S+) \((\S+) points", printed).groups())
    assert points == pytest.approx(100 * (later - now))


def test_many_datasets_get_a_line_each():
    printed = run("dataset=wine,moons,breast_cancer,digits", "method=poisson", "protocol.labels=30")
    answers = pd.read_csv(Path(succeed("report", "study").split()[-1]).with_name("answer.csv"))
    for row in answers.itertuples():
        assert re.search(rf"^{row.dataset} +30 .* {row.estimate:.3f} \({row.low:.3f} to", printed, re.MULTILINE)


def said(*cells):
    findings = Findings(cells)
    return {fact.label: fact.text for fact in Answers(findings, Verdicts([], []), Path()).facts(findings.answers[0])}


def test_a_method_far_behind_in_a_small_study_is_not_called_as_good():
    y = np.arange(8) % 2
    wrong_twice = np.where(np.arange(8) < 2, 1 - y, y)
    best, level = (result(y, np.eye(2)[y], folds=2, method=name) for name in ("best", "level"))
    facts = said(result(y, np.eye(2)[wrong_twice], folds=2, method="poor"), level, best)
    assert facts["Further behind"] == "poor by 25.0 points, but the study is too small to be sure"
    assert facts["Close behind"] == "level, within 2 points"


def test_the_weakest_site_goes_by_the_headline_metric():
    # At a, it misses every case of a rare class. At b, it misses a fifth of each class.
    y = np.r_[np.arange(100) % 20 == 0, np.arange(100) % 2].astype(int)
    called = np.r_[np.zeros(100, dtype=int), np.where(np.arange(100) % 10 < 2, 1 - y[100:], y[100:])]
    cell = result(y, np.eye(2)[called], sites=np.array(["a", "b"]).repeat(100))
    assert "Weakest site: a (100 cases): balanced accuracy 0.500" in [
        one.sentence[:52] for one in weaknesses(assess(cell))
    ]


@pytest.mark.parametrize("signal", [0, 0.5, 1.5, 4])
def test_a_forecast_never_lets_more_labels_lose(signal):
    findings = Findings([result(*noisy(40, signal=signal), n_labelled=32, n_labels=40)])
    (now,), steps = findings.answer.itertuples(), findings.forecast
    assert (steps.gain_low >= 0).all() and (steps.low >= now.low).all()
    assert list(steps.estimate - steps.gain) == pytest.approx([now.estimate] * 3)


def test_settings_are_never_broken_over_lines():
    note = wrapped(Message("word " * 17, "Add: ", Settings({"dataset.group": "a b", "protocol.labels": 9})), "Note  ")
    assert note.splitlines()[1] == "      'dataset.group=a b' protocol.labels=9"
    assert for_python(note).splitlines()[1] == "      group='a b', labels=9"


def test_a_settled_comparison_decides_which_method_to_train():
    y, P = noisy(40)
    twin = result(y, np.eye(2)[y], method="m_twin", cell_id="twin")
    cells = [twin, result(y, P, cell_id="own", twin_id="twin", twin_method="m_twin")]
    verdict, findings = named_verdicts(cells, "m", "m_twin").given[0], Findings(cells)
    settled = HeadToHead(["m", "m_twin"], [["a"] * 9, ["b"] * 9], 0.1, ["a"] * 9)
    for head_to_head, method in ((None, "m_twin"), (settled, "m")):
        answers = Answers(findings, Verdicts([replace(verdict, head_to_head=head_to_head)], []), Path())
        assert answers.to_train(findings.answers[0]).method == method
