"""`fewlabel run`: compute the folds that are missing, then summarise, report and mirror them."""

import argparse
import sys
from collections import Counter
from functools import partial

import yaml

from fewlabel.api.from_jobs import plan_study, run_options
from fewlabel.api.planned_study import PlannedStudy
from fewlabel.api.study import Study
from fewlabel.config.callbacks import Callbacks
from fewlabel.config.compose import Composer
from fewlabel.config.specs import idle_trainer_notes
from fewlabel.config.validate import validated
from fewlabel.core.errors import TrainingError, wants_full_error
from fewlabel.core.screen import print_wrapped
from fewlabel.report.console import cell_table, print_scores, print_verdicts
from fewlabel.report.screen import answers_text


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    composer = Composer(arguments.overrides, arguments.multirun, arguments.config_dir, arguments.config_name)
    if is_search := "n_trials" in composer.sweeper:
        from fewlabel.search.trials import best_trial_text, first_jobs, search, with_best_twin  # which imports Optuna

    jobs = first_jobs(composer) if is_search else validated(composer.jobs())
    if arguments.info:
        print(composer.info(arguments.info, jobs[0]))
        return 0
    if arguments.cfg not in (None, "cells"):
        print("---\n".join(composer.settings_text(job, arguments.cfg, arguments.package) for job in jobs), end="")
        return 0

    options = run_options(jobs[0], composer.hydra)
    planned = plan_study(jobs, options)
    callbacks = Callbacks(composer, jobs)
    if arguments.cfg:
        settings = [plan.cell.settings for plan in planned.plans]
        print(yaml.safe_dump_all(settings, sort_keys=False, allow_unicode=True), end="")
        return 0
    planned.check_outputs()
    *notes, folds_left = [*planned.description(), *idle_trainer_notes(jobs), *planned.runner.announcement()]
    print_wrapped(*notes)
    if not is_search:
        print(folds_left, flush=True)
    if arguments.dry_run:
        _list_cells(planned, is_search)
        return 0

    callbacks.start()
    try:
        if is_search:
            trials = search(composer, options, callbacks, partial(print, flush=True))
            planned = with_best_twin(trials, options)
            study = planned.compute(progress=False)
            print(f"\n{best_trial_text(trials, study.findings)}")
        else:
            callbacks.start_jobs(jobs)
            study = planned.compute()
            callbacks.end_jobs(jobs, planned.headline_scores(study))
    except (KeyboardInterrupt, SystemExit):
        print("\nStopping. Finished folds are kept: run the same command to resume.", file=sys.stderr)
        raise
    status = _conclude(planned, study, arguments.verbose)
    callbacks.end()
    return status


def _list_cells(planned: PlannedStudy, is_search: bool) -> None:
    cells = [plan.cell for plan in planned.plans]
    left = Counter(plan.cell.cell_id for plan, _, _ in planned.runner.missing)
    print(cell_table(cells, [{"folds left": f"{left[one.cell_id]} of {one.folds * one.repeats}"} for one in cells]))
    if is_search:
        print("These are the first trials. The others depend on their scores.")


def _conclude(planned: PlannedStudy, study: Study, verbose: bool) -> int:
    results = planned.own_results(study)
    print("", answers_text(study.in_words(), results, verbose=verbose), sep="\n")
    if verbose:
        print_scores(results)
        print_verdicts(study.against_twins, results, study.folder)
        print()
    page = planned.write_report(study)
    if verbose or not page:
        print(f"Results:  {planned.results_path}")
    if page:
        print(f"Report:   {page}")
    if logs := planned.log_folder():
        print(f"Logs:     {logs}")
    for note in planned.outputs.notes:
        print(note)
    planned.send_to_tracker(study)
    if failures := list(planned.failures(study)):
        print("", *failures, sep="\n", file=sys.stderr)
        if wants_full_error():
            raise TrainingError("A fold failed.") from planned.first_error(study)
        return 1
    return 0
