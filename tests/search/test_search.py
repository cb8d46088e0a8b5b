import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import own_table, results, run, succeed

import fewlabel

SEARCH = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=6"]


def test_a_search_on_noise_expects_less_than_its_winner_scored_and_resumes():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(60, 8))).add_prefix("x").assign(diagnosis=["a", "b"] * 30)
    noise.to_csv("cases.csv", index=False)
    words = [*own_table(), *SEARCH, "classifier.C=tag(log,interval(0.1,100))", "classifier.gamma=choice(0.01,0.3,3)"]
    printed = run(*words, "protocol.folds=5")
    trials = results().groupby(["classifier.C", "classifier.gamma"]).balanced_accuracy.mean()
    assert len(trials) == 6 and trials.index.get_level_values(0).to_series().between(0.1, 100).all()
    expected, scored = map(
        float, re.search(r"Best trial.*\n.*accuracy +(\S+) .*\n  As measured +([\d.]+)", printed).groups()
    )
    assert scored == pytest.approx(trials.max(), abs=1e-3) and expected < scored - 0.01
    written = {path: path.stat().st_mtime_ns for path in Path("study").rglob("*.npz")}
    run(*words, "protocol.folds=5")
    assert {path: path.stat().st_mtime_ns for path in Path("study").rglob("*.npz")} == written


def test_the_command_that_a_search_in_a_config_prints_trains_its_twin():
    search = "hydra: {sweeper: {n_trials: 2, params: {method.n_neighbors: 'int(interval(3,15))'}}}"
    defaults = "defaults: [config, override hydra/sweeper: optuna, override method: poisson, _self_]"
    Path("mine").mkdir()
    Path("mine/opt.yaml").write_text(f"{defaults}\n{search}")
    run("-cd", "mine", "-cn", "opt", "dataset=wine", "hydra/launcher=joblib", "hydra.launcher.n_jobs=1")
    for cell in fewlabel.load_study("study").cells:
        succeed(*shlex.split(cell.cell.fit_command)[1:], "--no-estimate", "--overwrite", "out=model")
        assert fewlabel.load_model("model").settings["name"] == cell.cell.method


def test_only_the_best_trial_gets_its_twin():
    words = ["hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "method.learning_rate=interval(0.001,0.01)"]
    out = run("dataset=wine", "method=ssmilvae", "trainer.max_epochs=1", *words)
    cells = [result.cell for result in fewlabel.load_study("study").cells]
    (twin,) = [cell for cell in cells if cell.method == "ssmilvae_twin"]
    assert len(cells) == 4 and out.partition("Best trial: ")[2].split()[0] in twin.variant
