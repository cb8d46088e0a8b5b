"""What a Hydra user types either works, or is refused with the way to do it."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from helpers import BRIEF, cli, results, run, succeed

import fewlabel

NO_OUT = [word for word in BRIEF if not word.startswith("out=")]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize("words", [["hydra.run.dir={}"], ["-m", "classifier=svm,logistic", "hydra.sweep.dir={}"]])
def test_hydras_folder_is_the_studys(words):
    succeed("run", *NO_OUT, "dataset=wine", *(word.format("o/${dataset.name}_${now:%Y-%f}") for word in words))
    (folder,) = Path("o").iterdir()
    assert re.fullmatch(r"wine_\d{4}-\d+", folder.name) and set(results(folder).dataset) == {"wine"}


def test_a_config_of_ones_own_sets_the_mode_the_sweep_and_the_method():
    defaults = "defaults: [config, override dataset: wine, override method: poisson, _self_]\nprotocol: {labels: 21}\n"
    write("mine/first.yaml", defaults + "hydra: {mode: MULTIRUN, sweep: {dir: there}}")
    own = ["--config-path", "mine", "--config-name", "first"]
    printed = succeed("run", *own, *NO_OUT, "classifier=svm,logistic")
    assert len(results("there").query("dataset == 'wine' and labels == 21 and method == 'poisson'")) == 4
    assert "--config-name first" in printed
    succeed("fit", *own, "--no-estimate")
    assert fewlabel.load_model("there").settings["name"] == "poisson"


def test_a_folders_name_may_look_like_an_interpolation():
    run("dataset=wine", "out=a${b")
    assert len(results("a${b")) == 2


def test_the_mode_may_stand_for_the_flag():
    succeed("run", *BRIEF, "dataset=wine", "hydra.mode=MULTIRUN", "classifier=svm,logistic", "hydra.job.chdir=false")
    assert set(results().classifier) == {"svm", "logistic"}


def test_callbacks_hear_of_the_sweep_and_get_each_jobs_score():
    write(
        "mine/noting.py",
        """
import json
from hydra.experimental.callback import Callback

class Noting(Callback):
    heard = []
    def on_multirun_start(self, config, **_): self.heard.append("start")
    def on_job_start(self, config, **_): self.heard.append(config.hydra.job.num)
    def on_job_end(self, config, job_return, **_): self.heard.append([config.protocol.labels, job_return.return_value])
    def on_multirun_end(self, config, **_): json.dump(self.heard, open(f"{config.hydra.sweep.dir}/heard.json", "w"))
""",
    )
    run("-cd", "mine", "dataset=wine", "protocol.labels=9,30", "+hydra.callbacks.mine._target_=noting.Noting")
    scores = results().groupby("labels").balanced_accuracy.mean()
    ends = [[labels, pytest.approx(score)] for labels, score in scores.items()]
    assert json.loads(Path("study/heard.json").read_text()) == ["start", 0, 1, *ends]


def test_the_settings_are_shown_without_reading_the_data():
    words = ["run", "dataset=table", "dataset.path=absent é.csv", "method=ssmilvae", "method.alpha=3"]
    job, everything = (yaml.safe_load(succeed(*words, "--cfg", part, "--resolve")) for part in ("job", "all"))
    assert (job["dataset"]["path"], job["method"]["objectives"]["bound"]["alpha"]) == ("absent é.csv", 3)
    assert everything.keys() - job.keys() == {"hydra"}
    assert yaml.safe_load(succeed(*words, "-c", "job", "-p", "protocol")) == job["protocol"]
    assert "method: ssmilvae" in succeed(*words, "--info", "defaults-tree")
    assert "absent é.csv" in succeed("run", "--info", *words[1:])
    assert yaml.safe_load(succeed("run", "--cfg", "dataset=wine"))["dataset"]["name"] == "wine"


@pytest.mark.parametrize(
    ("words", "way"),
    [
        ("hydra.job.chdir=true", "out="),
        ("hydra.sweep.subdir=x", "results.csv"),
        ("hydra.verbose=true", "callback"),
        ("+hydra.job.env_set.A=1", "before the command"),
        ("hydra.run.dir=elsewhere", "Give one of them"),
        ("--config-name=absent", "--config-dir"),
        ("+hydra.callbacks.a._target_=absent.Class", "hydra.callbacks"),
        ("classifier.C=interval(1,2)", "hydra/sweeper=optuna"),
        ("hydra/sweeper=optuna", "nothing to search"),
        ("hydra/sweeper=optuna protocol.seed=1,2", "its own test"),
        ("hydra/sweeper=optuna hydra.sweeper.direction=minimize classifier.C=1,2", "maximises"),
    ],
)
def test_what_cannot_work_is_refused_with_the_way(words, way):
    status, _, err = cli("run", "-m", *BRIEF, "dataset=wine", *words.split())
    assert status == 2 and way in err and not Path("study").exists()


def test_a_folder_may_be_named_by_the_overrides():
    succeed(
        "run", *NO_OUT, "dataset=wine", "hydra.run.dir=${hydra:runtime.choices.dataset}/${hydra.job.override_dirname}"
    )
    assert next(Path("wine").iterdir()).name.startswith("dataset=wine,protocol.folds=2")


def test_a_parts_setting_reaches_only_the_parts_that_have_it():
    words = ["run", "-m", "dataset=wine", "method=clam,dtfd", "--cfg"]
    assert [
        one["method"]["aggregator"].get("k") for one in yaml.safe_load_all(succeed(*words, "method.aggregator.k=3"))
    ] == [3, None]
    assert "Did you mean method.aggregator.k?" in cli(*words, "method.aggregator.kk=3")[2]
    assert "head_width: null" in succeed("run", "method=ssmilvae", "method.head_width=null", "--cfg")


def test_boosting_learns_from_two_labels_a_class():
    run("dataset=wine", "classifier=gradient_boosting", "protocol.labels=6")
    assert results().auc.min() > 0.7


def test_few_labels_choose_among_settings_by_inner_folds():
    printed = run("dataset=wine", "protocol.labels=15", "classifier=logistic", "classifier.C=[1e-6,10]", "-v")
    assert "in 2 folds: Validation chose classifier.C=10" in printed


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("fewlabel su", ["suggest"]),
        ("fewlabel run method=ad_mil,ssm", ["ad_mil,ssmilvae", "ad_mil,ssmilvae_published"]),
        ("fewlabel run protocol.rep", ["protocol.repeats="]),
        ("fewlabel fit dataset=table dataset.pa", ["dataset.path="]),
        ("fewlabel predict --sens", ["--sensitivity"]),
    ],
)
def test_tab_completion_answers_as_bash_asks(line, expected):
    script = 'eval "$(fewlabel -sc install=bash)"; eval "$(complete -p fewlabel | cut -d \\\' -f 2) fewlabel x y"'
    environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "COMP_LINE": line}
    assert subprocess.check_output(["bash", "-c", script], env=environment, text=True).split() == expected
