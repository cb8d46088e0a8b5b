import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import (
    BLANK_PICTURES,
    BRIEF,
    METHODS,
    ROOT,
    answers,
    candidate,
    cases,
    cli,
    own_table,
    process,
    results,
    run,
    succeed,
)

from fewlabel.config.compose import Composer
from fewlabel.core.conf import builtin_options

COLUMNS = (
    "cell_id dataset method classifier variant labels seed repeat fold n_labelled n_unlabelled n_test accuracy "
    "balanced_accuracy auc recall precision f1 coverage pseudo_label_accuracy seconds"
)


def imported(done):
    """Return the modules that a process with PYTHONPROFILEIMPORTTIME imported."""
    assert done.returncode == 0, done.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_lists_the_choices_and_imports_nothing_heavy():
    done = process("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(word in done.stdout for word in [*METHODS, "inspect", "predict", "mnist_bags", "svm_rbf"])
    assert "argparse" in imported(done)
    assert not {"numpy", "hydra", "torch"} & imported(done)


def test_a_sweep_computes_each_cell_once_and_prints_what_it_stored():
    out = run("dataset=wine", "method=bottleneck,committee,all_labels", "classifier=svm,logistic", "-m", "-v")
    table = results()
    assert list(table)[:21] == COLUMNS.split()
    cells = table.groupby("method").cell_id.nunique().to_dict()
    assert cells == {"bottleneck": 2, "supervised": 2, "all_labels": 2, "committee": 1, "committee_twin": 1}
    assert table.groupby("method").n_labelled.max().to_dict() == dict.fromkeys(cells, 50) | {"all_labels": 89}
    accuracy = table[table.method == "committee"].accuracy
    assert f"{accuracy.mean():.3f} ± {accuracy.std():.3f}" in out


def test_folds_that_lack_a_class_carry_the_score_of_their_repeat():
    rows = [f"{n % 7}.5,{'rare' if n < 4 else 'usual'}" for n in range(30)]
    Path("few.csv").write_text("\n".join(["x,label", *rows]))
    assert "pooled" in run("dataset=table", "dataset.path=few.csv", "protocol.folds=6", "--verbose")
    assert results().auc.nunique(dropna=False) == results().auc.nunique() == 1


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        ("method=wasserstien", "Did you mean wasserstein?"),
        ("dataset=nothing", "Choose from: bags, banknote"),
        ("+experiment=quik", "Did you mean quick?"),
        ("protocol.fold=3", "Did you mean protocol.folds?"),
        ("+folds=3", "Did you mean protocol.folds?"),
        ("+typo=1", "There is no setting typo"),
        ("method=bottleneck +method.treshold=0.7", "Did you mean method.threshold?"),
        ("+trainer.max_epoch=3", "Did you mean trainer.max_epochs?"),
        ("-m method=glob(nothing*)", "matches nothing"),
        ("method=poisson,bottleneck", "Add -m"),
        ("-m protocol.labels=50,5000", "Set protocol.labels to 284 or less"),
        ("protocol.labels=3", "Set protocol.labels to 4 or more"),
        ("protocol.folds=600", "Set protocol.folds to 569 or less"),
        ("protocol.folds=1", "at least 2"),
        ("protocol.seed=x", "whole number"),
        ("method=bottleneck method.threshold=8", "from 0 to 1"),
        ("classifier=random_forest classifier.n_estimators=0", "n_estimators"),
        ("method=ad_mil method.encoder=colon", "use mlp"),
        ("method=ad_mil prelabel=supervised", "prelabel takes a table method"),
        ("embedding=pretrained", "takes images or text"),
        ("dataset=table", "Set dataset.path"),
        ("dataset=table dataset.path=absent.csv", "no file or folder absent.csv"),
        ("method", "key=value"),
        ("hydra/launcher=slurn", "slurm"),
    ],
)
def test_bad_input_gets_one_message_before_any_training(words, fix):
    status, _, err = cli("run", *BRIEF, *words.split())
    assert status == 2
    assert fix in err
    assert len(err.splitlines()) == 1
    assert not Path("study").exists()


@pytest.mark.parametrize("name", builtin_options("experiment"))
def test_experiments_can_be_planned(name, real_data):
    if n_jobs := {"topological_table": 18 * 5 * 2, "images_and_text": 96, "numbers_and_survival": 184}.get(name):
        assert len(Composer([f"+experiment={name}"], multirun=True).jobs()) == n_jobs
    else:
        status, out, err = cli("run", "-m", f"+experiment={name}", "--dry-run")
        assert status == 0, err
        method = {"quick": "auto", "suite": "auto"}.get(name, "ssmilvae")
        assert f"{method}_twin" in out


def test_installed_from_a_wheel_a_table_run_works_in_any_folder_and_imports_no_torch(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    assert "fewlabel/conf/config.yaml" in zipfile.ZipFile(wheel).namelist()
    install = ["pip", "install", "--quiet", "--no-deps", "--no-index", "--target", "site", wheel]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    Path("elsewhere").mkdir()
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "PYTHONPROFILEIMPORTTIME": "1"}
    options = {"cwd": "elsewhere", "env": environment, "capture_output": True, "text": True}
    words = ["run", "-m", *BRIEF, "dataset=wine", "method=auto,bottleneck", "report=true"]
    modules = imported(subprocess.run([tmp_path / "site/bin/fewlabel", *words], **options))
    assert "sklearn" in modules and not {"torch", "pytorch_lightning", "wandb"} & modules
    show = [sys.executable, "-c", "from fewlabel.core.conf import CONF; print(CONF)"]
    assert subprocess.run(show, **options).stdout.startswith(str(tmp_path / "site"))
    assert len(results("elsewhere/study")) == 8
    assert Path("elsewhere/study/report/index.html").exists()


# The first `main` starts the script again in UTF-8 mode. After that it runs each argument as a command.
IN_ONE_PROCESS = f"""
import shlex, sys
from fewlabel.cli.main import main
for number, line in enumerate(sys.argv[1:]):
    sys.argv[1:] = shlex.split(line)
    assert main() == 0
    print("-- done --")
    if number == 0:
        exec({BLANK_PICTURES!r})
"""


def test_every_command_works_in_an_ascii_locale():
    cases().replace({"benign": "bénin"}).rename(columns={"diagnosis": "état"}).to_csv("données.csv", index=False)
    data = ["dataset=table", "dataset.path=données.csv", "dataset.label=état", "dataset.positive=bénin"]
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    commands = [
        (["inspect", *data], "bénin"),
        (["run", *BRIEF, *data, "workers=2", "out=été"], "données"),
        (["report", "été"], "été/report"),
        (["fit", *data, "method=supervised", "out=été"], "été/model"),
        (["predict", "été", "données.csv", "--out", "prévu.csv"], "bénin"),
    ]
    script = [sys.executable, "-c", IN_ONE_PROCESS, *(shlex.join(words) for words, _ in commands)]
    done = subprocess.run(script, env=ascii_locale, encoding="utf-8", capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr
    for (_, shown), printed in zip(commands, done.stdout.split("-- done --")[:-1], strict=True):
        assert shown in printed
    assert "p_bénin" in Path("prévu.csv").read_text("utf-8")


@pytest.mark.parametrize(
    ("command", "counts", "settings"),
    [
        ("run", (3, 3), "protocol.folds=10"),
        ("run", (3, 20), "protocol.folds=2"),
        ("run", (4, 4), "protocol.folds=10 protocol.labels=8"),
        ("run", (2, 4, 4), "protocol.folds=10"),
        ("run", (9, 9), "protocol.labels=3"),
        ("run", (9, 9), "protocol.labels=30"),
        ("fit", (1, 4, 4), ""),
        ("fit", (9, 9), "protocol.labels=3"),
        ("fit", (9, 9), "out=taken"),
    ],
)
def test_advice_works_when_pasted(command, counts, settings):
    names = [name for name, count in zip(["it's a", "b, c", "é (d)"], counts, strict=False) for _ in range(count)]
    cases(len(names))[["age"]].assign(diagnosis=names).to_csv("cases.csv", index=False)
    words = [command, *BRIEF, *own_table(), "method=supervised", *settings.split()]
    if "taken" in settings:
        succeed(*words)
    status, _, err = cli(*words)
    assert status == 2
    (advice,) = answers(err)
    succeed(*words, *advice)


def test_with_two_labels_a_class_the_advice_is_to_fit():
    cases(30, labelled=4).to_csv("cases.csv", index=False)
    for folds in (2, 4, 10):
        err = cli("run", *BRIEF, *own_table(), f"protocol.folds={folds}").err
        assert "No number of folds works" in err
        assert "`fewlabel fit` works" in err
    assert "with 4 labels" in succeed("fit", *own_table())


def test_the_command_for_a_missing_twin_works_when_pasted():
    cases().replace({"benign": "it's a, b"}).to_csv("my cases.csv", index=False)
    words = [*own_table("my cases.csv"), """dataset.classes=["it's a, b",Malignant]""", "method=poisson"]
    out = succeed("run", *BRIEF, *words, "protocol.twins=false", "out=my (study)")
    command = shlex.split(" ".join(out.partition("Add it with: ")[2].partition("\n")[0].split()))
    succeed(*command[1:], "workers=1", "tracker=none", "report=false")
    assert results("my (study)").groupby("method").size().to_dict() == {"poisson": 2, "supervised": 2}


@pytest.mark.parametrize(
    ("setting", "names"), [("method.encoder=[mlp,conv]", ["mlp", "conv"]), ("method.alpha=[30,100]", [30, 100])]
)
def test_a_list_for_a_nested_setting_is_a_choice_under_its_short_name(setting, names):
    chosen = candidate("bags", "method=ssmilvae", setting)
    assert chosen.variant == [setting]
    assert list(chosen.method.candidates) == [f"{setting.partition('=')[0]}={name}" for name in names]
