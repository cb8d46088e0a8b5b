"""From jobs, which are settings, to the objects that the core takes. The command and the functions both come here."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from fewlabel.api.planned_fit import FitOptions, PlannedFit
from fewlabel.api.planned_study import Comparison, PlannedStudy, RunOptions
from fewlabel.config.candidates import candidate_of
from fewlabel.config.commands import RUN_OPTIONS
from fewlabel.config.data import JobData, named_files
from fewlabel.config.hydra_settings import HydraSettings
from fewlabel.config.job import Job
from fewlabel.core.errors import InputError
from fewlabel.launchers.launch import launcher_of
from fewlabel.records.store import Store
from fewlabel.tracking.mirror import Mirror


def run_options(job: Job, hydra: HydraSettings | None = None) -> RunOptions:
    """Return how a job asks to be run. `hydra` holds what a command line says of the launcher."""
    store = Store(Path(job.settings["out"]).expanduser())
    return RunOptions(
        store,
        workers=job.settings["workers"],
        report=job.settings["report"],
        mirror=Mirror.from_settings(store, job.settings["tracker"]),
        launcher=launcher_of(job, hydra or HydraSettings(job.files), store),
        in_session=job.from_python,
        by=job.settings["by"] or (),
    )


def check_run_together(jobs: Sequence[Job]) -> None:
    """Refuse jobs that differ in their run options."""
    for key in RUN_OPTIONS:
        if any(job.settings[key] != jobs[0].settings[key] for job in jobs):
            also = ", and so must hydra.sweep.dir: all configurations share one folder" if key == "out" else ""
            raise InputError(f"{key} must have one value for the whole command{also}.")


def plan_study(jobs: Sequence[Job], options: RunOptions) -> PlannedStudy:
    """Read the jobs' data, build their methods, and plan their cells."""
    check_run_together(jobs)
    data = JobData(options.store.folder)
    comparisons = []
    for job in jobs:
        source, asked = data.source(job), job.settings["protocol"]
        candidate = candidate_of(job, source, with_twin=True)
        comparisons.append(Comparison(source, candidate, data.protocol(job, source), asked["repeats"], asked["twins"]))
    return PlannedStudy(comparisons, options, named_files(jobs))


def plan_fit(job: Job, out: str | PathLike[str] | None, overwrite: bool, estimate: bool) -> PlannedFit:
    """Read the job's data and build its method, ready to train."""
    folder = None if out is None else Path(out).expanduser()
    options = FitOptions(
        folder, overwrite, estimate, job.settings["workers"], job.from_python, job.settings["by"] or ()
    )
    data = JobData(folder)
    source = data.source(job)
    return PlannedFit(source, candidate_of(job, source), data.protocol(job, source), options, named_files([job]))
