import io
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli, results, run, succeed

from fewlabel.stats.multipliers import labels_needed

pytestmark = pytest.mark.usefixtures("blank_pictures")

RISING, DIPPING = {10: 0.6, 40: 0.8, 160: 0.9}, {10: 0.6, 20: 0.8, 40: 0.7, 160: 0.95}


@pytest.mark.parametrize(
    ("curve", "score", "expected"),
    [
        (RISING, 0.7, (20, "")),
        (RISING, 0.85, (80, "")),
        (RISING, 0.8, (40, "")),
        (RISING, 0.95, (160, "more than")),
        (RISING, 0.5, (10, "less than")),
        (DIPPING, 0.85, (80, "")),  # the dip is levelled at 0.75
        (DIPPING, 0.675, (10 * 2**0.5, "")),
        ({10: 1.0, 20: 1.0, 40: 1.0}, 1.0, (20, "")),
    ],
)
def test_labels_are_read_off_a_rising_curve_in_log_labels(curve, score, expected):
    assert labels_needed(curve, score, used=20) == (pytest.approx(expected[0]), expected[1])


def test_the_terminal_the_page_and_the_csv_give_the_multiplier():
    words = ["dataset=digits", "method=label_spreading", "report=true", "--verbose"]
    assert "multiplier" not in run(*words, "protocol.labels=30")
    assert not Path("study/report/multipliers.csv").exists()
    run("dataset=digits", "method=supervised", "classifier=logistic", "protocol.labels=60")  # not the twin
    printed = run(*words, "protocol.labels=30,480")
    scores = results().query("classifier == 'svm_rbf'").groupby(["method", "labels"]).balanced_accuracy.mean()
    (low, high), score = scores["supervised"], scores["label_spreading", 30]
    expected = 16 ** ((score - low) / (high - low))
    assert 1.5 < expected < 16
    row = pd.read_csv("study/report/multipliers.csv").iloc[0]
    assert (row.labels, row.twin, row.multiplier) == (30, "supervised", pytest.approx(expected))
    assert f">{expected:.1f}</td>" in Path("study/report/index.html").read_text()
    for text in (printed, succeed("report", "study", "--verbose")):
        assert [f"{30 * expected:.0f}", f"{expected:.1f}"] in [line.split()[-2:] for line in text.splitlines()]


def test_the_suite_reads_tables_and_slides_at_their_budgets(monkeypatch):
    monkeypatch.setenv("FEWLABEL_DATA", "data")
    assert "suite/tables/vowel.csv" in cli("run", "dataset=suite", "dataset.task=vowel").err
    rng, bags, tables = np.random.default_rng(0), Path("data/suite/bags"), Path("data/suite/tables")
    for folder in (bags, tables):
        folder.mkdir(parents=True)
    frame = pd.DataFrame(rng.normal(size=(500, 3)), columns=list("abc")).assign(label=rng.integers(0, 2, 500))
    frame.to_csv(tables / "vowel.csv", index=False)
    slides = {f"slide{n}": ("HNSC", "CESC", "BLCA", "STAD")[n % 4] for n in range(680)}
    pd.DataFrame(slides.items(), columns=["slide_id", "label"]).to_csv(bags / "tcga_six.csv", index=False)
    with tarfile.open(bags / "tcga_six.tar.gz", "w:gz") as tar:
        for name in slides:
            np.save(content := io.BytesIO(), rng.normal(size=(3, 4)))
            member = tarfile.TarInfo(f"tcga_six/{name}.npy")
            member.size = content.tell()
            tar.addfile(member, io.BytesIO(content.getvalue()))
    run("+experiment=suite", "dataset.task=vowel,tcga_squamous", "method=supervised")
    folds = results().groupby("dataset")
    assert folds.n_labelled.agg(set).to_dict() == {"tcga_squamous": {60, 120, 240}, "vowel": {55, 110, 220}}
    assert folds.n_test.sum()["tcga_squamous"] == 3 * 510
