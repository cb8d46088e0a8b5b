"""Cross-validating methods: `fewlabel.run`, and the steps that it shares with the command."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.api.own_estimators import remember
from fewlabel.api.reading import as_source
from fewlabel.api.study import Study
from fewlabel.config.arguments import design_settings, jobs_from_arguments, with_settings
from fewlabel.config.candidates import plan_jobs
from fewlabel.config.compose import Composer, Job
from fewlabel.config.inputs import job_inputs
from fewlabel.config.launch import launch, wants_launcher
from fewlabel.config.validate import idle_trainer_notes
from fewlabel.core.errors import InputError, TrainingError
from fewlabel.core.messages import for_python
from fewlabel.core.outputs import Outputs, written_in
from fewlabel.labelling.rounds import Rounds
from fewlabel.records.results_table import refresh_results, results_file
from fewlabel.records.schema import CellResult
from fewlabel.records.store import Store
from fewlabel.report.console import answers_text
from fewlabel.report.folder import ReportFolder
from fewlabel.report.names import full_name
from fewlabel.stats.assessment import Assessment
from fewlabel.study.plan import distinct
from fewlabel.study.runner import Runner, missing_folds
from fewlabel.tracking.mirror import Mirror

BUDGET = "budget"


def run(
    data: Any,
    methods: Any = "auto",
    *,
    classifier: Any = "svm_rbf",
    embedding: Any = None,
    prelabel: Any = None,
    labels: Any = BUDGET,
    folds: int = 10,
    repeats: int = 5,
    seed: int = 0,
    sampling: str = "balanced",
    twins: bool = True,
    splits: str | PathLike[str] | None = None,
    overlap: str = "refuse",
    holdout: str | None = None,
    trainer: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | PathLike[str] = "runs/default",
    workers: int | None = None,
    report: bool = True,
    tracker: str | None = None,
    config_dir: str | Path | None = None,
    verbose: bool = True,
) -> Study:
    """Cross-validate methods against their twins, computing only the folds that `out` lacks.

    Parameters
    ----------
    data : Dataset, a built-in set's name, a table's path or DataFrame, or a list of those
    methods, classifier, embedding, prelabel : a config's name, an estimator, a list of those, or a dict of estimators
        Every combination is run. An estimator is named by its key in the dict, or else by its class.
    labels : int, None, or a list of those
        The labels that a method may use in a fold. None keeps all. By default a built-in set's budget, else all.
    folds, repeats, seed, sampling, twins
        As the command's `protocol.*`.
    splits : path
        Your own splits, in place of random folds: a table of ids and folds, or CLAM's split files or their folder.
    overlap : {"refuse", "drop", "allow"}
        What to do about a patient who has cases on both sides of one of `splits`. "drop" leaves them out of training.
    holdout : None or "site"
        Whether to leave each of the data's sites out in turn. With this or `splits`, `folds` does not apply, and
        `repeats` only with a budget of `labels`.
    trainer : dict
        Arguments of Lightning's Trainer for every network, such as `{"max_epochs": 20}`.
    settings : dict
        Any other settings of the command, such as `{"method.alpha": 30}`.
    out : path
        The study's folder.
    workers : int
        Folds at a time. By default every core that memory allows.
    report : bool
        Whether to write `<out>/report`.
    tracker : None or "wandb"
    config_dir : path
        A folder of your own configs and modules.
    verbose : bool
        Whether to print what was read, a progress bar, and which method to use.

    Raises
    ------
    InputError
        Before any training, if the data or an argument cannot be used.
    TrainingError
        After all other folds are done and stored, if any failed.
    """
    if np.ndim(labels) and len(set(labels)) < len(labels):
        raise InputError(
            "Here labels is a budget, or a list of different ones. The cases' labels go to read_table or read_bags."
        )
    swept = {"dataset": [as_source(one) for one in (data if isinstance(data, list | tuple) else [data])]}
    swept |= {"method": methods, "classifier": classifier, "embedding": embedding, "prelabel": prelabel}
    swept |= {} if labels is BUDGET else {"protocol.labels": labels}
    protocol: dict[str, Any] = {"folds": folds, "repeats": repeats, "seed": seed, "sampling": sampling, "twins": twins}
    protocol |= design_settings(splits, overlap, holdout)
    fixed: dict[str, Any] = {"tracker": tracker or "none", "protocol": protocol, "trainer": dict(trainer or {})}
    fixed |= {"out": Path(out), "workers": workers, "report": report}
    planned = PlannedStudy(*jobs_from_arguments(swept, with_settings(fixed, settings), config_dir))
    remember(planned.store.folder, planned.jobs)
    if verbose:
        print(for_python("\n".join(planned.announcement())), flush=True)
    study = planned.compute(progress=verbose)
    if verbose:
        print(for_python(answers_text(study.findings, planned.own_results(study), study.folder, from_python=True)))
    planned.write_report(study)
    planned.send_to_tracker(study)
    for note in planned.outputs.notes:
        print(note)
    if failures := list(planned.failures(study)):
        raise TrainingError("\n".join([*failures, f"The other folds are stored: load_study({str(out)!r}) reads them."]))
    return study


def headline_scores(assessments: list[Assessment | None]) -> list[float | None]:
    return [None if one is None else one.mean(one.headline) for one in assessments]


class PlannedStudy:
    """The cells that some jobs ask for, checked and keyed. Nothing is trained or written before `compute`."""

    def __init__(self, composer: Composer, jobs: list[Job]) -> None:
        self.composer, self.jobs, self.command = composer, jobs, jobs[0].settings
        for key in ("out", "workers", "repeats_per_job", "report", "tracker"):
            if any(job.settings[key] != self.command[key] for job in jobs):
                also = ", and so must hydra.sweep.dir: all cells share one folder" * (key == "out")
                raise InputError(f"{key} must have one value for the whole command{also}.")
        self._by_job = plan_jobs(composer, jobs)
        self.plans = distinct(chain(*self._by_job))
        self.sources = list(dict.fromkeys(plan.source for plan in self.plans))
        self.store = Store(Path(self.command["out"]).expanduser())
        self.outputs = Outputs(self.store.folder, job_inputs(jobs, self.sources), "out=")
        self.mirror = Mirror.from_settings(self.store, self.command["tracker"])
        self.runner = Runner(self.plans, self.store)
        self.table = results_file(self.store).path

    def announcement(self) -> list[str]:
        designs = dict.fromkeys(filter(None, (plan.protocol.design for plan in self.plans)))
        return [
            *(source.description() for source in self.sources),
            *("\n  ".join(design.notes) for design in designs),
            *idle_trainer_notes(self.jobs, self.composer),
            *self.runner.announcement(),
        ]

    def check_outputs(self) -> None:
        report = ReportFolder(self.store.folder / "report").claimed()
        # Also with report=false: a later report does not know the inputs.
        self.outputs.check_no_input([self.store.folder / "cells", *(output.path for output in report)])
        self.outputs.check([results_file(self.store), *(report if self.command["report"] else [])])

    def compute(self, progress: bool = True) -> Study:
        self.check_outputs()
        self._note_labels()
        if wants_launcher(self.composer, self.jobs[0]):
            execute: Any = partial(launch, self.composer, self.jobs[0], self.store)
        else:
            execute = self.runner.on_this_machine(self.command["workers"])
        if self.table.exists() and self.table not in written_in(self.store.folder):
            refresh_results(self.store, self.outputs)  # one that matches the records so far is unedited, and not kept
        try:
            unfinished = list({plan.cell.cell_id: plan.cell for plan, _, _ in self.runner.missing}.values())
            with self.mirror.live(unfinished) if self.mirror else nullcontext():
                self.runner.run(execute, progress)
        finally:
            cells, self.table = refresh_results(self.store, self.outputs)
        return Study(self.store, cells)

    def own_results(self, study: Study) -> list[CellResult]:
        """Return the results of the planned cells alone, in their order."""
        stored = {result.cell.cell_id: result for result in study.cells}
        return [stored.get(plan.cell.cell_id) or self.store.result(plan.cell) for plan in self.plans]

    def assessments_by_job(self, study: Study) -> list[Assessment | None]:
        """Return that of each job's own cell, or None if it is not complete."""
        complete = {one.cell.cell_id: one for one in study.findings.complete}
        return [complete.get(plans[-1].cell.cell_id) for plans in self._by_job]

    def write_report(self, study: Study) -> Path | None:
        if not self.command["report"]:
            return None
        from fewlabel.report.build import refresh_report

        return refresh_report(self.store, study.findings, study.against_twins, self.outputs)

    def send_to_tracker(self, study: Study) -> None:
        if self.mirror:
            self.mirror.finish(self.own_results(study), study.findings, study.against_twins)

    def failures(self, study: Study) -> Iterator[str]:
        for plan, result in zip(self.plans, self.own_results(study), strict=True):
            if not (missing := [(repeat, fold) for _, repeat, fold in missing_folds(plan, result)]):
                continue
            causes = Counter(result.failures.get(place, "It was not run.") for place in missing)
            yield f"Failed: {full_name(plan.cell)}"
            for cause, count in causes.most_common(3):
                yield f"  {count} of {plan.cell.folds * plan.cell.repeats} folds: {cause}"
            if (details := self.store.path(plan.cell.cell_id, *missing[0], ".failed")).exists():
                yield f"  Details: {details}"

    def _note_labels(self) -> None:
        """A report has only the folder, so the labels that settle a verdict are kept there."""
        with self.outputs.lock:
            rounds = Rounds.read(self.store.folder)
            if sum(rounds.note_labels(source.fixed) for source in self.sources if source.fixed):
                rounds.write()
