"""`fewlabel run`: compute the folds that are missing, then summarise, report and mirror them."""

import argparse
import sys
from collections import Counter
from functools import partial

import yaml

from fewlabel.api.running import PlannedStudy, headline_scores
from fewlabel.api.study import Study, open_study
from fewlabel.cli.single import composer_of
from fewlabel.config.callbacks import Callbacks
from fewlabel.config.showing import settings_text
from fewlabel.config.validate import validate
from fewlabel.report.console import answers_text, cell_table, print_scores, print_verdicts


def main(arguments: argparse.Namespace) -> int:
    composer = composer_of(arguments, multirun=arguments.multirun)
    if is_search := "n_trials" in composer.sweeper:
        from fewlabel.api import searching  # which imports Optuna

        jobs = searching.first_jobs(composer)
    else:
        validate(jobs := composer.jobs(), composer)
    if arguments.info:
        print(composer.info(arguments.info, jobs[0]))
        return 0
    if arguments.cfg not in (None, "cells"):
        print(settings_text(composer, jobs, arguments.cfg, arguments.package), end="")
        return 0
    planned, callbacks = PlannedStudy(composer, jobs), Callbacks(composer, jobs)
    cells = [plan.cell for plan in planned.plans]
    if arguments.cfg:
        print(yaml.safe_dump_all([cell.settings for cell in cells], sort_keys=False, allow_unicode=True), end="")
        return 0
    planned.check_outputs()
    print(*planned.announcement()[: -1 if is_search else None], sep="\n", flush=True)
    if arguments.dry_run:
        left = Counter(plan.cell.cell_id for plan, _, _ in planned.runner.missing)
        print(cell_table(cells, [{"folds left": f"{left[c.cell_id]} of {c.folds * c.repeats}"} for c in cells]))
        print("These are the first trials. The others depend on their scores.\n" * is_search, end="")
        return 0
    callbacks.start()
    try:
        if is_search:
            trials = searching.search(composer, callbacks, mirror := planned.mirror, partial(print, flush=True))
            planned, study = PlannedStudy(composer, [one.job for one in trials]), open_study(planned.store.folder)
            planned.mirror = mirror
            print(f"\n{searching.winner(trials, study.findings)}")
        else:
            callbacks.start_jobs(jobs)
            study = planned.compute()
            callbacks.end_jobs(jobs, headline_scores(planned.assessments_by_job(study)))
    except (KeyboardInterrupt, SystemExit):
        print("\nStopping. Finished folds are kept: run the same command to resume.", file=sys.stderr)
        raise
    status = _conclude(planned, study)
    callbacks.end()
    return status


def _conclude(planned: PlannedStudy, study: Study) -> int:
    results = planned.own_results(study)
    print(answers_text(study.findings, results, study.folder))
    print_scores(results)
    print_verdicts(study.against_twins, results, study.folder)
    print(f"\nResults: {planned.table}")
    if page := planned.write_report(study):
        print(f"Report:  {page}")
    for note in planned.outputs.notes:
        print(note)
    planned.send_to_tracker(study)
    if failures := list(planned.failures(study)):
        print("", *failures, sep="\n", file=sys.stderr)
    return int(bool(failures))
