"""`fewlabel run`: compute the folds that are missing, then summarise, report and mirror them."""

import argparse
import sys
from collections import Counter
from itertools import chain, product
from pathlib import Path

import yaml
from tqdm import tqdm

from fewlabel.config.compose import Composer, Job
from fewlabel.config.launch import launch, wants_launcher
from fewlabel.config.plan import Planner
from fewlabel.config.validate import validate
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Outputs, written_in
from fewlabel.data.describe import short_description
from fewlabel.readers.inputs import dataset_inputs
from fewlabel.report.console import cell_table, print_scores, print_verdicts
from fewlabel.report.folder import ReportFolder
from fewlabel.report.names import full_name
from fewlabel.stats.records import CellResult
from fewlabel.stats.verdicts import twin_verdicts
from fewlabel.study.results_table import refresh_results, results_file
from fewlabel.study.store import Store
from fewlabel.study.tasks import Plan, Task, make_tasks
from fewlabel.study.workers import run_tasks
from fewlabel.tracking.mirror import Mirror

Fold = tuple[Plan, int, int]


def main(arguments: argparse.Namespace) -> int:
    composer = Composer(arguments.overrides, arguments.multirun, arguments.config_dir)
    jobs = composer.jobs()
    validate(jobs, composer)
    command = _one_command(jobs)
    plans = Planner(composer).plans(jobs)
    if arguments.cfg:
        print(yaml.safe_dump_all([plan.cell.settings for plan in plans], sort_keys=False, allow_unicode=True), end="")
        return 0
    store = Store(Path(command["out"]).expanduser())
    outputs = _checked_outputs(store, jobs, command["report"])
    for source in dict.fromkeys(plan.source for plan in plans):
        print(short_description(source))
    before = [store.result(plan.cell) for plan in plans]
    missing = [fold for plan, result in zip(plans, before, strict=True) for fold in _missing(plan, result)]
    _say_what_is_left(store, plans, before, missing)
    if arguments.dry_run:
        left = Counter(plan.cell.cell_id for plan, _, _ in missing)
        rows = [{"folds left": f"{left[p.cell.cell_id]} of {p.cell.folds * p.cell.repeats}"} for p in plans]
        print(cell_table([plan.cell for plan in plans], rows))
        return 0

    mirror = Mirror.from_settings(store, command["tracker"])
    launched = wants_launcher(composer, jobs[0])
    if (table := results_file(store).path).exists() and table not in written_in(store.folder):
        refresh_results(store, outputs)  # a table that matches the records so far is unedited, and need not be kept
    try:
        for plan in plans:
            store.register(plan.cell)
        for plan, repeat, fold in missing:
            store.path(plan.cell.cell_id, repeat, fold, ".failed").unlink(missing_ok=True)
        if missing:
            with tqdm(total=len(missing), unit="fold", smoothing=0.05, mininterval=_redraw_seconds()) as bar:
                if launched:
                    launch(composer, jobs[0], missing, store, bar)
                else:
                    _compute(missing, store, command["workers"], bar, mirror)
    except (KeyboardInterrupt, SystemExit):
        print("\nStopping. Finished folds are kept: run the same command to resume.", file=sys.stderr)
        raise
    finally:
        everything, table = refresh_results(store, outputs)

    stored = {result.cell.cell_id: result for result in everything}
    results = [stored.get(plan.cell.cell_id) or store.result(plan.cell) for plan in plans]
    verdicts = twin_verdicts(everything)
    print_scores(results)
    print_verdicts(verdicts, results, store.folder)
    print(f"\nResults: {table}")
    if command["report"]:
        from fewlabel.report.build import refresh_report

        print(f"Report:  {refresh_report(store, everything, verdicts, outputs)}")
    for note in outputs.notes:
        print(note)
    if mirror:
        mirror.finish(results, everything, verdicts)
    return _list_failures(plans, results, store)


def _one_command(jobs: list[Job]) -> dict:
    first = jobs[0].settings
    for key in ("out", "workers", "repeats_per_job", "report", "tracker"):
        if any(job.settings[key] != first[key] for job in jobs):
            raise InputError(f"{key} must have one value for the whole command.")
    return first


def _checked_outputs(store: Store, jobs: list[Job], with_report: bool) -> Outputs:
    datasets = {repr(job.settings["dataset"]): job.settings["dataset"] for job in jobs}
    outputs = Outputs(store.folder, chain.from_iterable(map(dataset_inputs, datasets.values())), "out=")
    report = ReportFolder(store.folder).claimed()
    # Also with report=false: a later `fewlabel report` does not know the inputs.
    outputs.check_no_input([store.folder / "cells", *(output.path for output in report)])
    outputs.check([results_file(store), *(report if with_report else [])])
    return outputs


def _missing(plan: Plan, result: CellResult) -> list[Fold]:
    finished = {(record.repeat, record.fold) for record in result.records}
    return [(plan, *fold) for fold in product(range(plan.cell.repeats), range(plan.cell.folds)) if fold not in finished]


def _say_what_is_left(store: Store, plans: list[Plan], before: list[CellResult], missing: list[Fold]) -> None:
    for result in before:
        for place, cause in result.failures.items():
            if store.path(result.cell.cell_id, *place).exists():
                print(f"{cause} It will be recomputed.")
    current = {cell.slot: cell.cell_id for cell in store.cells()}
    if changed := sum(current.get(plan.cell.slot, plan.cell.cell_id) != plan.cell.cell_id for plan in plans):
        print(f"The data or code of {changed} cells changed. Their older records are kept, and leave results.csv.")
    total = sum(plan.cell.folds * plan.cell.repeats for plan in plans)
    cells = f"{len(plans)} cell{'s' * (len(plans) > 1)}"
    print(f"{cells}, {total} folds: {total - len(missing)} already done, {len(missing)} to compute.", flush=True)


def _redraw_seconds() -> float:
    return 0.2 if sys.stderr.isatty() else 30  # a log file gets a line now and then


def _compute(missing: list[Fold], store: Store, workers: int | None, bar: tqdm, mirror: Mirror | None) -> None:
    left = Counter(plan.cell.cell_id for plan, _, _ in missing)

    def done(task: Task) -> None:
        bar.update(len(task.plans))
        for plan in task.plans:
            left[plan.cell.cell_id] -= 1
            if mirror and plan.neural and not left[plan.cell.cell_id]:  # a study of slow cells shows up as it goes
                mirror.send_cell(store.result(plan.cell))

    run_tasks(make_tasks(missing), store, workers, done)


def _list_failures(plans: list[Plan], results: list[CellResult], store: Store) -> int:
    status = 0
    for plan, result in zip(plans, results, strict=True):
        if missing := _missing(plan, result):
            causes = Counter(result.failures.get((repeat, fold), "It was not run.") for _, repeat, fold in missing)
            print(f"\nFailed: {full_name(plan.cell)}", file=sys.stderr)
            for cause, count in causes.most_common(3):
                print(f"  {count} of {plan.cell.folds * plan.cell.repeats} folds: {cause}", file=sys.stderr)
            if (details := store.path(plan.cell.cell_id, *missing[0][1:], ".failed")).exists():
                print(f"  Details: {details}", file=sys.stderr)
            status = 1
    return status
