"""Jobs that submitit runs. The study's folder lists those on a cluster, so that a later command waits for them."""

import getpass
import json
import os
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import submitit
from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf
from omegaconf import DictConfig, OmegaConf

from fewlabel.core.errors import InputError
from fewlabel.core.files import replacing

POLL_SECONDS = 1.0
QUEUE_SECONDS = 20.0  # between two questions to Slurm's controller
LISTED = "submitted.json"
ACTIVE_STATES = ("PENDING", "RUNNING", "REQUEUED", "RESIZING", "SUSPENDED")

Place = tuple[str, int, int]  # a cell's id, a repeat and a fold


@dataclass(frozen=True)
class Submitted:
    """One of submitit's jobs, and the folds that it computes."""

    job: Any
    places: list[Place]
    clusters: str | None = None  # where Slurm was told to run it, if not on the local one


def submit(
    launcher: DictConfig, work: Sequence[tuple[Callable[[], None], list[Place]]], folder: Path
) -> list[Submitted]:
    """Submit an array with the settings of Hydra's launcher, whose own wait would end at the first killed job."""
    cluster = "slurm" if "Slurm" in launcher._target_ else "local"
    given: Any = OmegaConf.to_container(launcher, resolve=True)
    common = OmegaConf.structured(BaseQueueConf).keys()
    settings = {
        key if key in common else f"{cluster}_{key}": value for key, value in given.items() if key != "_target_"
    }
    requeues = {key: settings.pop(key) for key in ["slurm_max_num_timeout"] if key in settings}
    try:
        executor = submitit.AutoExecutor(settings.pop("submitit_folder"), cluster=cluster, **requeues)
        executor.update_parameters(**settings)
        jobs = executor.submit_array([function for function, _ in work])
    except RuntimeError as error:
        raise InputError(f"The jobs were not submitted: {error}") from error
    more = settings.get("slurm_additional_parameters") or {}
    clusters = more.get("clusters") or more.get("cluster") or os.environ.get("SBATCH_CLUSTERS")
    submitted = [Submitted(job, places, clusters) for job, (_, places) in zip(jobs, work, strict=True)]
    if cluster == "slurm":  # local jobs end with their command
        with replacing(folder / LISTED) as draft:
            listed = [(str(one.job.paths.folder), one.job.job_id, one.places, clusters) for one in submitted]
            draft.write_text(json.dumps(listed), encoding="utf-8")
    return submitted


def still_running(launches: Path) -> list[Submitted]:
    """Return the jobs of earlier commands that have not ended."""
    found = []
    for path in launches.glob(f"*/{LISTED}"):
        listed = json.loads(path.read_bytes())
        jobs = [Submitted(submitit.SlurmJob(logs, id_), list(map(tuple, at)), *more) for logs, id_, at, *more in listed]
        if not (running := _not_ended(jobs, _active(jobs))):
            path.unlink()
        found += running
    return found


def wait_for(jobs: list[Submitted]) -> None:
    """Wait until every job has ended, however it did. Ctrl-C cancels them."""
    asked, answers = -QUEUE_SECONDS, deque[set[str] | None]([None], maxlen=2)
    try:
        while jobs:
            time.sleep(POLL_SECONDS)
            if time.monotonic() - asked > QUEUE_SECONDS and isinstance(jobs[0].job, submitit.SlurmJob):
                asked = time.monotonic()
                answers.append(_active(jobs))
            # A job's result may reach a shared disk after it has left the queue, so two answers must lack it.
            first, last = answers[0], answers[-1]
            jobs = _not_ended(jobs, None if first is None or last is None else first | last)
    except KeyboardInterrupt:
        for one in jobs:
            one.job.cancel(check=False)
        raise


def cause_of_failure(one: Submitted) -> str | None:
    """Say why a job that has ended did not finish, or return None if it did."""
    if not one.job.paths.result_pickle.exists():
        return f"Its job, {one.job.job_id}, was killed or cancelled. Its log is {one.job.paths.stderr}."
    if one.job.exception():
        return f"Its job, {one.job.job_id}, failed. Its log is {one.job.paths.stderr}."
    return None


def _not_ended(jobs: list[Submitted], queued: set[str] | None) -> list[Submitted]:
    """submitit knows of a killed job only from Slurm's accounting, which a cluster may lack."""
    if queued is None:
        return [one for one in jobs if not one.job.done()]
    return [one for one in jobs if one.job.job_id in queued and not one.job.paths.result_pickle.exists()]


def _active(jobs: list[Submitted]) -> set[str] | None:
    """Return the ids of the jobs that wait or run by the queue or by the accounting, or None if Slurm does not say.

    The queue may lack a job that still runs, as one in a federation or one that is being requeued.
    """
    ids, active = ",".join({one.job.job_id.partition("_")[0] for one in jobs}), set()
    for clusters in {one.clusters for one in jobs}:
        where = [f"--clusters={clusters}"] if clusters else []
        queue = _answer(
            "squeue", "--noheader", "--array", "--all", "--format=%i", f"--user={getpass.getuser()}", *where
        )
        if queue is None:
            return None
        accounts = _answer(
            "sacct", "--noheader", "--allocations", "--parsable2", "--format=JobID,State", f"--jobs={ids}", *where
        )
        states = (line.partition("|") for line in (accounts or "").splitlines())
        active |= {*queue.split(), *(job for job, _, state in states if state in ACTIVE_STATES)}
    return active


def _answer(*command: str) -> str | None:
    """Return what a command of Slurm prints. The user's own filters, such as SQUEUE_PARTITION, would hide jobs."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SACCT_"))}
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=60, env=variables).stdout
    return None
