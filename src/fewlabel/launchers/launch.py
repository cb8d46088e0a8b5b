"""Handing a study's missing folds to one of Hydra's launchers, as jobs that write to the shared folder."""

import os
import shutil
import sys
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
from hydra.core.utils import JobStatus
from omegaconf import DictConfig
from tqdm import tqdm

from fewlabel.config.hydra_internals import PRIMARY, JobLoader, failure_of
from fewlabel.config.hydra_settings import HydraSettings
from fewlabel.config.job import Job
from fewlabel.config.literals import escaped
from fewlabel.core.hashing import digest
from fewlabel.records.store import Store
from fewlabel.study.runner import Executor
from fewlabel.study.tasks import Fold, batch_key
from fewlabel.study.workers import die_with, run_folds

POLL_SECONDS = 2.0
# Hydra would leave a folder for each job in ./multirun.
NO_JOB_FILES = ("hydra/job_logging=none", "hydra.output_subdir=null", "hydra.sweep.dir=.", "hydra.sweep.subdir=.")


@dataclass(frozen=True)
class LaunchedJob:
    """What a launcher calls. Finished folds are skipped, so a requeued job resumes."""

    folds: Path
    source: Path
    store: Store
    workers: int | None
    config_dir: Path | None
    parent: int | None  # the process that a local job must not outlive
    repeats_per_job: int | None = None

    def __call__(self) -> None:
        """Compute the folds, and write their records to the shared folder."""
        if self.parent:
            die_with(self.parent)
        if self.config_dir:
            sys.path.append(str(self.config_dir))
        plans, places = cloudpickle.loads(self.folds.read_bytes())
        source = joblib.load(self.source)
        plans = {name: replace(plan, source=source) for name, plan in plans.items()}
        folds = [(plans[name], *place) for name, *place in places]
        run_folds(folds, self.store, self.workers, lambda n_folds: None, self.repeats_per_job)

    def checkpoint(self) -> Any:
        """submitit asks for this when a job is pre-empted or out of time, and requeues it."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def launcher_of(job: Job, hydra: HydraSettings, store: Store) -> Executor | None:
    """Return what computes folds through the job's `hydra/launcher`, or None if that is the basic one."""
    if not hydra.may_be_set(job.experiment) or hydra.of(job.experiment).runtime.choices["hydra/launcher"] == "basic":
        return None
    return partial(_launch, job, hydra, store)


def _launch(job: Job, hydra: HydraSettings, store: Store, missing: list[Fold], bar: tqdm) -> None:
    """Make a job of each slow cell, and one of the quick cells that share splits, and wait for them all."""
    shared = Store(store.folder.resolve())
    folder = shared.folder / "launcher" / uuid.uuid4().hex[:8]
    config = hydra.whole_config(job.experiment)
    config.hydra.sweep.dir = escaped(str(folder))
    workers, parent = job.settings["workers"], None
    if "Slurm" not in config.hydra.launcher._target_:
        workers = workers or 1  # local jobs are themselves the parallelism
        parent = os.getpid()

    def jobs_for(folds: list[Fold]) -> Iterator[tuple[LaunchedJob, list[tuple[str, int, int]]]]:
        repeats = job.settings["repeats_per_job"]
        for number, share in enumerate(_shares(folds, repeats)):
            own, data = _written(share, folder / "jobs", number)
            yield LaunchedJob(own, data, shared, workers, job.files.folder, parent, repeats), _places(share)

    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(missing, store, bar, stop), daemon=True)
    watcher.start()
    try:
        if "submitit" in config.hydra.launcher._target_:
            _through_submitit(config.hydra.launcher, jobs_for, missing, store, folder)
        else:
            _through_hydra(job.files.loader, config, [one for one, _ in jobs_for(missing)])
    finally:
        stop.set()
        watcher.join()
    shutil.rmtree(folder / "jobs", ignore_errors=True)


def _through_submitit(
    launcher: DictConfig, jobs_for: Callable, missing: list[Fold], store: Store, folder: Path
) -> None:
    from fewlabel.launchers import cluster

    with store.lock("launcher"):
        wanted = set(_places(missing))
        earlier = [one for one in cluster.still_running(folder.parent) if wanted.intersection(one.places)]
        taken = {place for one in earlier for place in one.places}
        left = [fold for fold, place in zip(missing, _places(missing), strict=True) if place not in taken]
        jobs = earlier + (cluster.submit(launcher, list(jobs_for(left)), folder) if left else [])
    if earlier:
        print(f"{len(earlier)} jobs of an earlier command are still there, and are not submitted again.", flush=True)
    cluster.wait_for(jobs)
    for one in jobs:
        if cause := cluster.cause_of_failure(one):
            for place in (place for place in one.places if store.read(*place) is None):
                store.write_failure(*place, cause, "")


def _through_hydra(loader: JobLoader, config: DictConfig, jobs: list[LaunchedJob]) -> None:
    # Each job composes its settings again, from these alone: without the experiment that may have chosen the launcher.
    chosen = f"hydra/launcher={config.hydra.runtime.choices['hydra/launcher']}"
    own = [word for word in config.hydra.overrides.hydra if word.lstrip("+").startswith("hydra.launcher.")]
    config.hydra.overrides.task = []
    config.hydra.overrides.hydra = [chosen, *NO_JOB_FILES, *own]
    config.hydra.job.config_name = PRIMARY
    try:
        returns = loader.launch(config, lambda job: jobs[job.job](), [[f"+job={n}"] for n in range(len(jobs))])
    except Exception as error:  # such as a killed process. The folds that are left are listed afterwards.
        print(f"The launcher stopped: {type(error).__name__}: {error}", file=sys.stderr)
        return
    for done in [done for done in returns if done.status != JobStatus.COMPLETED][:3]:
        print(f"A launched job failed: {failure_of(done)}", file=sys.stderr)


def _shares(missing: list[Fold], repeats_per_job: int | None) -> list[list[Fold]]:
    shares = defaultdict(list)
    for plan, repeat, fold in sorted(missing, key=lambda one: not one[0].accelerators):
        shares[batch_key(plan), repeat // repeats_per_job if repeats_per_job else 0].append((plan, repeat, fold))
    return list(shares.values())


def _places(folds: list[Fold]) -> list[tuple[str, int, int]]:
    return [(plan.cell.cell_id, repeat, fold) for plan, repeat, fold in folds]


def _written(folds: list[Fold], folder: Path, number: int) -> tuple[Path, Path]:
    """Write a job's folds, and its data unless another job has them too."""
    source = folds[0][0].source
    own = folder / f"{number}.pkl"
    data = folder / f"data{digest(source.name, source.fingerprint)}.pkl"
    folder.mkdir(parents=True, exist_ok=True)
    if not data.exists():
        joblib.dump(source, data)
    plans = {plan.cell.cell_id: replace(plan, source=None) for plan, _, _ in folds}  # type: ignore[arg-type]
    own.write_bytes(cloudpickle.dumps((plans, _places(folds))))
    return own, data


def _watch(missing: list[Fold], store: Store, bar: tqdm, stop: threading.Event) -> None:
    paths = [store.path(*place) for place in _places(missing)]
    while not stop.is_set():
        stop.wait(POLL_SECONDS)
        paths = [path for path in paths if not (path.exists() or path.with_suffix(".failed").exists())]
        bar.update(len(missing) - len(paths) - bar.n)
