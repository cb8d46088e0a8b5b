import re
import shutil
import subprocess
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases, own_table, program, results, run, succeed
from PIL import Image

NASTY = r"=<img src=x onerror=document.title=1>50% & $x_1$ #{a}\b|"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    cases().drop(columns="site").replace({"benign": NASTY}).to_csv(folder / "cases.csv", index=False)
    methods, out = "method=bottleneck_t0.8,poisson", f"out={folder}"
    run(*own_table(folder / "cases.csv"), f"dataset.name={NASTY}", methods, "protocol.labels=8,12", out)
    run("dataset=wine", methods, "protocol.labels=12", out)
    run(
        "dataset=digit_bags",
        "dataset.n_train=20",
        "method=ssmilvae,ad_mil",
        "protocol.labels=8",
        "trainer.max_epochs=1",
        out,
    )
    (folder / "cases.csv").unlink()  # the report needs the records alone
    succeed("report", folder, "--compare", "ssmilvae", "ad_mil")
    return folder


def test_tables_hold_the_stored_scores(study):
    folds = results(study).query("dataset == 'wine'").pivot(index="fold", columns="method", values="balanced_accuracy")
    verdicts = pd.read_csv(study / "report/verdicts.csv")
    assert (
        " ".join(verdicts.columns[:12])
        == "dataset method classifier variant labels metric twin gain low high p_value verdict"
    )
    row = verdicts.query("dataset == 'wine' and method == 'poisson'").iloc[0]
    assert (row.metric, row.twin) == ("balanced_accuracy", "supervised")
    assert row.low < row.gain == pytest.approx((folds.poisson - folds.supervised).mean())
    assert verdicts.query("dataset == 'digit_bags'").metric.iloc[0] == "auc"
    table = pd.read_csv(study / "report/tables/balanced_accuracy.csv", index_col=0).filter(like="wine")
    assert table.loc["poisson"].item() == f"{100 * folds.poisson.mean():.1f} ({100 * folds.poisson.std():.1f})"
    assert set(pd.read_csv(study / "report/comparisons.csv").against) == {"ad_mil"}
    assert f"'{NASTY}" in set(verdicts.dataset)


def test_every_figure_is_there_as_png_and_pdf(study):
    kinds = {re.sub(r"_\d+$", "", path.stem) for path in study.glob("report/figures/*.png")}
    assert kinds == {
        "details",
        "more_labels",
        "overview",
        "ranks",
        "learning_curves",
        "roc",
        "coverage",
        "attention",
        "reconstructions",
        "plane",
        "persistence",
    }
    for path in study.glob("report/figures/*.png"):
        assert np.asarray(Image.open(path).convert("L")).std() > 5
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    gallery = np.asarray(Image.open(study / "report/figures/attention_1.png").convert("L"))
    assert (gallery < 50).mean() > 0.1  # the digits' black ground fills much of it


def test_the_page_stands_alone_in_a_browser_and_users_text_stays_text(study, tmp_path):
    page = Path(shutil.copy(study / "report/index.html", tmp_path))
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--user-data-dir=profile",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,1500", "--screenshot=page.png", "--dump-dom"]
    shown = subprocess.run([program("chromium"), *flags, page.as_uri()], capture_output=True, text=True, timeout=200)
    dom = shown.stdout
    assert re.findall("<h2>(.*?)</h2>", dom)[:2] == ["Answer", "The data as read"]
    assert NASTY in unescape(re.sub("<[^>]*>", "", dom))
    sources = re.findall(r'<img[^>]* src="(.{5})', re.sub('alt="[^"]*"', "", dom))
    assert sources == ["data:"] * len(list(study.glob("report/figures/*.png")))
    assert np.asarray(Image.open("page.png").convert("L")).std() > 10


def test_latex_tables_compile(study):
    tables = "".join(f"{path.read_text()}\\clearpage\n" for path in study.glob("report/tables/*.tex"))
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    done = subprocess.run(
        [program("pdflatex"), "-halt-on-error", "paper.tex"], capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout[-1500:]
    assert r"50\% \& \$x\_1\$" in tables


@pytest.mark.usefixtures("blank_pictures")
def test_a_partial_cell_is_shown_as_such_and_a_finished_report_is_not_rebuilt():
    words = ["dataset=wine", "method=poisson", "report=true"]
    run(*words)
    built = Path("study/report/index.html").stat().st_mtime_ns
    run(*words)
    assert Path("study/report/index.html").stat().st_mtime_ns == built
    Path("study/cells", results().query("method == 'poisson'").cell_id.iloc[0], "r0f1.npz").unlink()
    assert "Partial" in succeed("report", "study")
    assert "poisson,partial: 1 of 2 folds" in Path("study/report/tables/accuracy.csv").read_text()
    assert pd.read_csv("study/report/verdicts.csv").empty
