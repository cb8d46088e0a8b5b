import os
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import BRIEF, COMMAND, forked, process, run, scores

from fewlabel.config.compose import Composer
from fewlabel.study import workers

STUDY = ["dataset=wine", "method=poisson", "protocol.repeats=2"]


@pytest.mark.parametrize("launcher", ["joblib", "local"])
def test_repeats_split_over_jobs_give_the_same_scores(launcher):
    # Not `forked`, whose process would wait five minutes for joblib's idle workers before it ends.
    done = process("run", "-m", *BRIEF, *STUDY, f"hydra/launcher={launcher}", "repeats_per_job=1")
    assert done.returncode == 0, done.stderr
    run(*STUDY, "out=serial")
    pd.testing.assert_frame_equal(scores(), scores("serial"), check_exact=True)
    if launcher == "local":
        assert len(list(Path("study/launcher").rglob("*_log.out"))) == 2


def test_a_preempted_job_is_requeued_and_resumes():
    words = ["dataset=wine", "classifier=random_forest", "protocol.folds=10"]
    command = subprocess.Popen([*COMMAND, "run", "-m", *BRIEF, *words, "hydra/launcher=local"])
    while not (first := list(Path("study").glob("cells/*/*.npz"))):
        assert command.poll() is None
        time.sleep(0.005)
    written = first[0].stat().st_mtime_ns
    job = next(
        child for child in psutil.Process(command.pid).children(True) if "submitit.core._submit" in child.cmdline()
    )
    os.kill(job.pid, signal.SIGUSR2)  # what Slurm sends before it takes a node back
    assert command.wait(300) == 0
    assert "requeue" in "".join(path.read_text() for path in Path("study/launcher").rglob("*_log.out")).lower()
    assert first[0].stat().st_mtime_ns == written
    run(*words, "out=serial")
    pd.testing.assert_frame_equal(scores(), scores("serial"), check_exact=True)


def test_the_slurm_config_requeues():
    launcher = Composer(["hydra/launcher=slurm", "hydra.launcher.partition=gpu"]).hydra.of(None).launcher
    assert (launcher._target_.rpartition(".")[2], launcher.partition) == ("SlurmLauncher", "gpu")
    assert launcher.max_num_timeout > 0


def test_workers_have_one_thread_each_and_give_the_serial_scores(monkeypatch):
    seen, finish = {}, workers._Worker.finish

    def finishing(worker):
        seen[worker.process.pid] = psutil.Process(worker.process.pid).environ()["OMP_NUM_THREADS"]
        return finish(worker)

    monkeypatch.setattr(workers._Worker, "finish", finishing)
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    words = ["dataset=wine", "method=clam", "trainer.max_epochs=2", "trainer.accelerator=cpu"]
    run(*words, "workers=2")
    assert list(seen.values()) == ["1", "1"]
    run(*words, "out=serial")
    pd.testing.assert_frame_equal(scores(), scores("serial"), check_exact=True)


def test_an_experiment_may_choose_the_launcher():
    Path("cfg/experiment").mkdir(parents=True)
    choices = "defaults:\n  - override /hydra/launcher: joblib\n  - override /dataset: wine\n"
    Path("cfg/experiment/mine.yaml").write_text(f"# @package _global_\n{choices}")
    out = "it's ${x}, é=[1]"
    done = forked("run", "-m", *BRIEF, "-cd", "cfg", "+experiment=mine", "hydra.launcher.n_jobs=1", f"out={out}")
    assert done.status == 0, done.err
    assert list(scores(out).dataset) == ["wine"] * 2
    assert Path(out, "launcher").is_dir()
    assert sorted(path.name for path in Path().iterdir()) == ["cfg", out]
