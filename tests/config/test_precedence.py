"""What the user sets is obeyed, and what is printed for the user to run trains what it says."""

import re
import shlex
from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, candidate, cli, image_bags, run, succeed, witness_bags
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.semi_supervised import LabelSpreading

import fewlabel
from fewlabel.api import own_estimators
from fewlabel.cli.main import parse
from fewlabel.cli.single import single_job
from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.config.candidates import candidate_of
from fewlabel.config.commands import run_command
from fewlabel.config.compose import Composer
from fewlabel.config.validate import validated
from fewlabel.core.errors import InputError
from fewlabel.report.answers import fit_call
from fewlabel.study.fingerprints import Fingerprints

ALPHA, EPOCHS = "objectives.bound.alpha", "trainer.max_epochs"
LONG_ALPHA = "{objectives: {bound: {alpha: 3}}}"


def write(name, text):
    path = Path("mine", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("# @package _global_\n" * name.startswith("experiment") + text)


def made(experiment, words):
    write("experiment/own", experiment)
    composer = Composer(["+experiment=own", "method=ssmilvae", *words.split()], config_dir=Path("mine"))
    return candidate_of(*validated(composer.jobs()), witness_bags())


@pytest.mark.parametrize(
    ("experiment", "words", "path", "value"),
    [
        ("per_method: {ssmilvae: {alpha: 3}}", "", ALPHA, 3),
        (f"per_method: {{ssmilvae: {LONG_ALPHA}}}", "", ALPHA, 3),
        (f"per_method: {{ssmilvae: {LONG_ALPHA}}}\nmethod: {{alpha: 2}}", "", ALPHA, 3),
        ("per_method: {ssmilvae: {alpha: [3, 4]}}", "method.alpha=7", ALPHA, 7),
        ("per_method: {ssmilvae: {alpha: 3}}", f"method.{ALPHA}=7", ALPHA, 7),
        (f"per_method: {{ssmilvae: {LONG_ALPHA}}}", "+method.alpha=7", ALPHA, 7),
        ("method: {alpha: 3}", f"method.{ALPHA}=7", ALPHA, 7),
        ("per_method: {ssmilvae: {alpha: 3}}", "method.alpha=null", ALPHA, None),
        ("per_method: {ssmilvae: {alpha: 3}}", "per_method.ssmilvae=null", ALPHA, None),
        ("per_method: {ssmilvae: {alpha: 3}}", "method.latent=7", ALPHA, 3),
        ("per_method: {ssmilvae: {alpha: 3}}", f"per_method.ssmilvae.{ALPHA}=9 method.alpha=7", ALPHA, 9),
        ("per_method: {ssmilvae: {augment: 0}}", "method.augment=1.0", "augment", 1),
        ("per_method: {ssmilvae: {aggregator: dsmil}}", "method.aggregator=clam", "aggregator._option_", "clam"),
        ("per_method: {ssmilvae: {aggregator: acmil}}", "method.aggregator.masking=0.1", "aggregator.masking", 0.1),
        ("per_method: {ssmilvae: {trainer: {max_epochs: 3}}}\ntrainer: {max_epochs: 2}", "", EPOCHS, 3),
        ("per_method: {ssmilvae: {trainer: {max_epochs: [3, 4]}}}", "trainer.max_epochs=100", EPOCHS, 100),
        ("per_method: {ssmilvae: {trainer: {max_epochs: 3}}}", "trainer={max_epochs:7}", EPOCHS, 7),
        ("per_method: {ssmilvae: {trainer: {max_epochs: 3}}}", "trainer.precision=64", EPOCHS, 3),
        ("method: {trainer: {max_epochs: 3}}", "trainer.max_epochs=7", EPOCHS, 7),
        ("per_method: {ssmilvae: {trainer: {max_epochs: 3}}}", f"method.{EPOCHS}=9 {EPOCHS}=7", EPOCHS, 9),
    ],
)
def test_the_strongest_place_of_a_setting_holds(experiment, words, path, value):
    assert reduce(dict.get, path.split("."), made(experiment, words).settings["method"]) == value


def test_the_trainer_beats_an_experiments_classifier():
    found = made("classifier: {trainer: {max_epochs: 3}}", "method=poisson classifier=mlp trainer.max_epochs=7")
    assert found.settings["classifier"]["trainer"]["max_epochs"] == 7


@pytest.mark.parametrize(
    ("word", "epochs"), [(f"per_method.auto.{EPOCHS}=7", [7, 7]), (f"method.bags.network.{EPOCHS}=7", [7, 100])]
)
def test_the_networks_inside_auto_get_their_epochs(word, epochs):
    auto = candidate("bags", "method=auto", word).named_parts.popitem()[1]
    assert [network.trainer["max_epochs"] for network in (auto.network, auto.image_network)] == epochs


def test_python_settings_beat_an_experiment():
    settings = {"+experiment": "mnist_bags_paper", "method": {"alpha": 10}}
    (job,) = jobs_from_arguments({"method": "ssmilvae"}, settings)
    bound = job.settings["method"]["objectives"]["bound"]
    assert (bound["alpha"], bound["schedule"]) == (10, "paper")


def test_nested_python_settings_leave_the_other_arguments():
    model = fewlabel.fit(blobs(), "supervised", labels=10, settings={"protocol": {"seed": 3}}, estimate=False)
    assert (model.labels.source == "given").sum() == 10 and model.settings["seed"] == 3


def test_a_setting_for_one_method_must_be_one_of_its_own():
    status, _, err = cli("run", "-m", "method=poisson,wasserstein", "per_method.poisson.threshold=0.5")
    assert status == 2 and "no setting per_method.poisson.threshold" in err


def fit_job(*words):
    return single_job(parse(["fit", "-cd", "mine", *words]), ("method=auto", "protocol.labels=null"))


@pytest.mark.parametrize(
    ("text", "words", "method", "labels"),
    [
        ("out: there", "", "auto", None),
        ("protocol: {labels: 12}", "", "auto", 12),
        ("defaults: [override /method: poisson]", "", "poisson", None),
        ("defaults: [override /method: supervised]\nprotocol: {labels: 12}", "", "supervised", 12),
        ("hydra: {sweeper: {params: {method: poisson, protocol.labels: 12}}}", "", "poisson", 12),
        ("defaults: [override /method: poisson]\nprotocol: {labels: 12}", "method=auto protocol.labels=9", "auto", 9),
        ("hydra: {sweeper: {params: {method: 'poisson,auto', method.n_neighbors: 3}}}", "method=auto", "auto", None),
    ],
)
def test_fit_keeps_what_a_config_chose(text, words, method, labels):
    write("experiment/own", text)
    defaults = "" if "defaults" in text else "defaults: [config, _self_]\n"
    write("first", defaults + re.sub(r"defaults: \[override /(.*)\]", r"defaults: [config, override \1, _self_]", text))
    for config in ("+experiment=own", "--config-name=first"):
        job = fit_job(config, "dataset=wine", *words.split())
        assert (job.names["method"], job.settings["protocol"]["labels"]) == (method, labels)


@pytest.mark.parametrize(
    ("words", "listed"),
    [
        ("+experiment=mnist_bags_paper", "method: ssmilvae, ad_mil"),
        ("+experiment=topological_table dataset=wine method=poisson", "classifier: svm, random_forest"),
    ],
)
def test_fit_asks_which_of_a_sweep_to_train(words, listed):
    Path("mine").mkdir()
    with pytest.raises(InputError, match=listed) as question:
        fit_job(*words.split())
    assert fit_job(*words.split(), *shlex.split(str(question.value).rpartition("add: ")[2])).names["method"] != "auto"


def test_each_cell_of_an_experiment_is_trained_by_its_printed_command():
    write("experiment/own", "hydra: {sweeper: {params: {method: 'poisson,wasserstein'}}}\nprotocol: {labels: 12}")
    run("-cd", "mine", "+experiment=own", "dataset=wine", "protocol.labels=null", "method.n_neighbors=4")
    for result in fewlabel.load_study("study").cells:
        printed = succeed(*shlex.split(result.cell.fit_command)[1:], "out=study", "--overwrite")
        assert "with 178 labels" in printed and "come from the earlier run" in printed


def test_a_method_that_saw_hidden_labels_is_not_recommended_by_any_name():
    write("method/top", "defaults: [all_labels, _self_]")
    write("method/all_labels_but_hidden", "defaults: [supervised, _self_]")
    words = ["-cd", "mine", "dataset=wine", "protocol.labels=6"]
    alone = run(*words, "method=top", "classifier=svm,logistic")
    assert "Train it" not in alone and " use " not in alone
    run(*words, "method=poisson", "method.unlabelled=revealed")
    run(*words, "method=all_labels_but_hidden")
    assert list(fewlabel.load_study("study").answer.method) == ["all_labels_but_hidden"]


def study_of(methods, **arguments):
    brief = {"labels": 12, "folds": 2, "repeats": 1, "workers": 1, "report": False, "out": "study"}
    return fewlabel.run(blobs(), methods, **brief | arguments)


@pytest.mark.parametrize(
    ("methods", "arguments"),
    [
        ({"mine": LabelSpreading(gamma=0.5)}, {}),
        ([LabelSpreading(gamma=1), LabelSpreading(gamma=2)], {"twins": False, "seed": 4}),
        ("poisson", {"classifier": make_pipeline(MinMaxScaler(), LogisticRegression()), "sampling": "proportional"}),
        ("poisson", {"settings": {"method.n_neighbors": 4, "classifier.C": 3}}),
    ],
)
def test_each_cells_printed_call_trains_it_and_reuses_its_folds(methods, arguments, capsys):
    study = study_of(methods, **arguments)
    calls = [fit_call(result.cell, Path("study")) for result in study.cells]
    assert re.search("Train it: (.*)", capsys.readouterr().out)[1] in calls and len(set(calls)) == 2
    for result, call in zip(study.cells, calls, strict=True):
        model = eval(f"{call[:-1]}, overwrite=True)", {"fewlabel": fewlabel, "data": blobs()})
        assert "come from the earlier run" in capsys.readouterr().out
        assert model.settings["method"] == result.cell.settings["method"]
        assert model.settings["seed"] == result.cell.seed


@pytest.mark.parametrize(
    "words",
    [
        "+experiment=mnist_bags_paper method=ssmilvae protocol.labels=20 trainer.max_epochs=5",
        "method=ad_mil method.aggregator=acmil method.masking=0.1 prelabel=poisson prelabel.n_neighbors=4",
        "method=ssmilvae embedding=vae prelabel=poisson trainer.max_epochs=5 method.trainer.max_epochs=7",
        "method=auto method.bags.network.dropout=0.3 per_method.auto.trainer.max_epochs=7",
    ],
)
def test_the_printed_call_makes_the_same_network(words):
    first = candidate("bags", *words.split())
    for one in (first, first.twin):
        groups = {key: one.fit_arguments.get(key) for key in ("method", "classifier", "embedding", "prelabel")}
        (job,) = jobs_from_arguments(groups, one.fit_arguments.get("settings"))
        again = candidate_of(job, image_bags())
        assert (Fingerprints().of(again.method), again.unlabelled) == (Fingerprints().of(one.method), one.unlabelled)


@pytest.mark.parametrize("methods", [{"mine": LabelSpreading(gamma=0.5)}, LabelSpreading(gamma=2), "poisson"])
def test_a_cells_own_run_call_adds_its_twin(methods, capsys):
    (result,) = study_of(methods, twins=False, seed=3, classifier=LogisticRegression(C=3)).cells
    call = f"{result.cell.command[:-1]}, out='study', workers=1, report=False)"
    study = eval(call, {"fewlabel": fewlabel, "data": blobs()})
    assert "2 already done, 2 to compute" in capsys.readouterr().out
    assert {one.cell.cell_id for one in study.cells} == {result.cell.cell_id, result.cell.twin_id}


def test_a_printed_command_gives_back_awkward_settings():
    settings = {"classifier.gamma": "1e3", "classifier.C": 1e-7, "classifier.class_weight": 'a "b", c\\'}
    settings |= {"dataset.path": "a, é\\${b}.csv", "dataset.drop": ["null", 'x,"y"'], "dataset.label": 3}
    (job,) = jobs_from_arguments({"dataset": "table"}, settings)
    assert (job.settings["dataset"]["path"], job.settings["dataset"]["label"]) == (settings["dataset.path"], "3")
    (again,) = validated(Composer(shlex.split(run_command(job))[2:]).jobs())
    assert again.settings == job.settings


def test_settle_takes_the_name_of_an_own_estimator_with_its_settings():
    full = blobs(200, gap=1)
    data = replace(full, y=full.outcome.hide(full.y, np.arange(200) >= 20))
    brief = {"folds": 2, "repeats": 1, "workers": 1, "report": False, "out": "study"}
    fewlabel.run(data, {"near": KNeighborsClassifier(1), "flat": LogisticRegression(C=1e-3)}, **brief)
    picked = fewlabel.suggest(data, 10, settle=["near", "flat"], out="study").pick.eq("settle").to_numpy()
    X, y = StandardScaler().fit_transform(full.examples.frame[:20]), full.y[:20]
    rows = StandardScaler().fit(full.examples.frame[:20]).transform(full.examples.frame[picked])
    near, flat = (one.fit(X, y).predict(rows) for one in (KNeighborsClassifier(1), LogisticRegression(C=1e-3)))
    assert picked.sum() == 10 and (near != flat).all()


def test_in_another_session_the_estimator_itself_is_asked_for():
    study_of({"mine": LabelSpreading()}, twins=False)
    own_estimators._REMEMBERED.clear()
    with pytest.raises(InputError, match="names a LabelSpreading that run was given in another session"):
        fewlabel.fit(blobs(), "mine", out="study")
