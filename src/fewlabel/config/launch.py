"""Handing a study's missing folds to one of Hydra's launchers, as jobs that write to the shared folder."""

import os
import shutil
import sys
import threading
import uuid
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import cloudpickle
import joblib
from hydra.core.utils import JobStatus
from omegaconf import DictConfig
from tqdm import tqdm

from fewlabel.config.compose import Composer, Job
from fewlabel.config.hydra_internals import failure_of
from fewlabel.core.hashing import digest
from fewlabel.study.store import Store
from fewlabel.study.tasks import Fold, batch_key
from fewlabel.study.workers import die_with, run_folds

POLL_SECONDS = 2.0
# Hydra would leave a folder for each job in ./multirun.
NO_JOB_FILES = ("hydra/job_logging=none", "hydra.output_subdir=null", "hydra.sweep.dir=.", "hydra.sweep.subdir=.")


@dataclass(frozen=True)
class LaunchedJob:
    """What a launcher calls. Finished folds are skipped, so a requeued job resumes."""

    folder: Path
    store: Store
    workers: int | None
    config_dir: Path | None
    parent: int | None  # the process that a local job must not outlive

    def __call__(self, config: DictConfig) -> None:
        if self.parent:
            die_with(self.parent)
        if self.config_dir:
            sys.path.append(str(self.config_dir))
        plans, folds = cloudpickle.loads((self.folder / f"{config.job}.pkl").read_bytes())
        source = joblib.load(self.folder / f"{config.source}.pkl")
        plans = {name: replace(plan, source=source) for name, plan in plans.items()}
        run_folds([(plans[name], *place) for name, *place in folds], self.store, self.workers, lambda task: None)


def wants_launcher(composer: Composer, job: Job) -> bool:
    return composer.hydra_config(_experiment(job)).hydra.runtime.choices["hydra/launcher"] != "basic"


def launch(composer: Composer, job: Job, store: Store, missing: list[Fold], bar: tqdm) -> None:
    """Make a job of each slow cell, and one of the quick cells that share splits, and wait for them all."""
    folder = store.folder.resolve() / "launcher" / uuid.uuid4().hex[:8]
    overrides = _write_jobs(missing, job.settings["repeats_per_job"], folder / "jobs")
    config = composer.hydra_config(_experiment(job))
    config.hydra.sweep.dir = str(folder).replace("${", r"\${")
    config.hydra.overrides.task = []
    # Each job composes its settings again, from these alone: without the experiment that may have chosen the launcher.
    chosen = f"hydra/launcher={config.hydra.runtime.choices['hydra/launcher']}"
    config.hydra.overrides.hydra = [chosen, *NO_JOB_FILES, *config.hydra.overrides.hydra]
    config.hydra.job.name = "fewlabel"
    on_cluster = "Slurm" in config.hydra.launcher._target_
    workers = job.settings["workers"] or (None if on_cluster else 1)  # local jobs are themselves the parallelism
    parent = None if on_cluster else os.getpid()
    function = LaunchedJob(folder / "jobs", Store(store.folder.resolve()), workers, composer.config_dir, parent)

    stop = threading.Event()
    watcher = threading.Thread(target=_watch, args=(missing, store, bar, stop), daemon=True)
    watcher.start()
    try:
        returns = composer.loader.launch(config, function, overrides)
        errors = [failure_of(done) for done in returns if done.status != JobStatus.COMPLETED]
    except Exception as error:
        errors = [f"{type(error).__name__}: {error}"]
    finally:
        stop.set()
        watcher.join()
    for cause in errors[:3]:
        print(f"A launched job failed; its logs are in {folder}.\n{cause}", file=sys.stderr)
    if not errors:
        shutil.rmtree(folder / "jobs")


def _write_jobs(missing: list[Fold], repeats_per_job: int | None, folder: Path) -> list[list[str]]:
    shares = defaultdict(list)
    for plan, repeat, fold in sorted(missing, key=lambda one: not one[0].accelerators):
        shares[batch_key(plan), repeat // repeats_per_job if repeats_per_job else 0].append((plan, repeat, fold))
    folder.mkdir(parents=True)
    overrides = []
    for number, folds in enumerate(shares.values()):
        source = folds[0][0].source
        name = f"data{digest(source.name, source.fingerprint)}"
        if not (folder / f"{name}.pkl").exists():
            joblib.dump(source, folder / f"{name}.pkl")
        plans = {plan.cell.cell_id: replace(plan, source=None) for plan, _, _ in folds}  # type: ignore[arg-type]
        places = [(plan.cell.cell_id, repeat, fold) for plan, repeat, fold in folds]
        (folder / f"{number}.pkl").write_bytes(cloudpickle.dumps((plans, places)))
        overrides.append([f"+job={number}", f"+source={name}"])
    return overrides


def _watch(missing: list[Fold], store: Store, bar: tqdm, stop: threading.Event) -> None:
    paths = [store.path(plan.cell.cell_id, repeat, fold) for plan, repeat, fold in missing]
    while not stop.is_set():
        stop.wait(POLL_SECONDS)
        paths = [path for path in paths if not (path.exists() or path.with_suffix(".failed").exists())]
        bar.update(len(missing) - len(paths) - bar.n)


def _experiment(job: Job) -> list[str]:
    return [word for word in job.overrides if word.startswith("+experiment=")]
