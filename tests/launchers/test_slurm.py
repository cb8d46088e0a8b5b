"""The Slurm launcher, on stand-ins for Slurm's commands that run each job as a process. They keep no accounting."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from helpers import BRIEF, results
from omegaconf import OmegaConf

from fewlabel.launchers import cluster

SLURM = """
import os, re, signal, subprocess, sys
from pathlib import Path
import psutil

name, words, queue = Path(sys.argv[0]).name, sys.argv[1:], Path(sys.argv[0]).parent
def alive(path):
    pid = int(path.read_text())
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

if name == "sbatch":
    array, last = str(100 + len(list(queue.glob("*.job")))), re.search(r"--array=0-(\\d+)", Path(words[-1]).read_text())
    for task in range(int(last[1]) + 1 if last else 1):
        job = f"{array}_{task}" if last else array
        ids = {"SLURM_JOB_ID": job} | ({"SLURM_ARRAY_JOB_ID": array, "SLURM_ARRAY_TASK_ID": str(task)} if last else {})
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "start_new_session": True}
        (queue / f"{job}.job").write_text(str(subprocess.Popen(["bash", words[-1]], env=os.environ | ids, **quiet).pid))
    print("Submitted batch job", array)
elif name == "srun":
    while not (queue / "go").exists():
        __import__("time").sleep(0.05)
    os.execv(sys.executable, words[words.index("-u") - 1 :])
elif name == "squeue":
    is_elsewhere = os.environ.get("SBATCH_CLUSTERS") and "--clusters=far" not in words
    if not (is_elsewhere or "SQUEUE_PARTITION" in os.environ or (queue / "unlisted").exists()):
        print(*(path.stem for path in queue.glob("*.job") if alive(path)), sep="\\n")
elif name == "sacct" and (queue / "unlisted").exists() and "--allocations" in words:
    print(*(f"{path.stem}|RUNNING" for path in queue.glob("*.job") if alive(path)), sep="\\n")
elif name == "scancel":
    os.killpg(int((queue / f"{words[0]}.job").read_text()), signal.SIGKILL)
else:
    sys.exit("Slurm accounting storage is disabled")
"""
QUICKLY = """
import signal
from fewlabel.cli.main import main
from fewlabel.launchers import cluster

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
cluster.QUEUE_SECONDS = 0
raise SystemExit(main())
"""
STUDY = ["run", "-m", *BRIEF, "dataset=wine", "protocol.repeats=2", "repeats_per_job=1", "hydra/launcher=slurm"]


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    folder = tmp_path / "slurm"
    folder.mkdir()
    for name in ("sbatch", "srun", "squeue", "scancel", "sacct"):
        (folder / name).write_text(f"#!{sys.executable}{SLURM}")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    yield folder
    for job in queued():
        subprocess.run(["scancel", job])


def queued():
    return sorted(subprocess.check_output(["squeue"], text=True).split())


def started():
    """Start the command, and return when it waits for its jobs."""
    command = psutil.Popen(
        [sys.executable, "-c", QUICKLY, *STUDY], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    while not list(Path("study").glob("launcher/*/submitted.json")):
        assert command.poll() is None, command.stdout.read()
        time.sleep(0.05)
    return command


def test_a_rerun_waits_for_the_jobs_that_are_there_and_one_killed_job_spares_the_others(slurm):
    started().kill()
    command = started()
    assert any("2 jobs of an earlier command" in line for line in iter(command.stdout.readline, ""))
    assert queued() == ["100_0", "100_1"]
    subprocess.run(["scancel", "100_0"], check=True)
    time.sleep(2)
    assert command.poll() is None
    (slurm / "go").touch()
    assert "2 of 4 folds: Its job, 100_0, was killed" in command.communicate(timeout=120)[0]
    assert command.returncode == 1 and set(results().repeat) == {1}


def test_ctrl_c_cancels_the_jobs(slurm):
    command = started()
    time.sleep(0.5)
    assert len(queued()) == 2
    command.send_signal(signal.SIGINT)
    assert command.wait(60) == 130 and not queued()


@pytest.mark.parametrize("hidden_by", ["SQUEUE_PARTITION", "SBATCH_CLUSTERS", "unlisted"])
def test_a_job_that_a_plain_squeue_does_not_list_is_not_called_killed(slurm, monkeypatch, hidden_by):
    monkeypatch.setattr(cluster, "QUEUE_SECONDS", 0)
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.01)
    launcher = OmegaConf.create({"_target_": "Slurm", "submitit_folder": "logs"})
    with monkeypatch.context() as hiding:
        (slurm / hidden_by).touch() if hidden_by == "unlisted" else hiding.setenv(hidden_by, "far")
        (job,) = cluster.submit(launcher, [(int, [])], Path("launches/first"))
        assert len(cluster.still_running(Path("launches"))) == 1
        threading.Timer(1, (slurm / "go").touch).start()
        cluster.wait_for([job])
    assert cluster.cause_of_failure(job) is None
