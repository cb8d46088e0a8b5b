"""`fewlabel run`: compute the folds that are missing, then summarise, report and mirror them."""

import argparse
import sys
from collections import Counter

import yaml

from fewlabel.api.running import PlannedStudy
from fewlabel.config.compose import Composer
from fewlabel.config.validate import validate
from fewlabel.report.console import answers_text, cell_table, print_scores, print_verdicts


def main(arguments: argparse.Namespace) -> int:
    composer = Composer(arguments.overrides, arguments.multirun, arguments.config_dir)
    jobs = composer.jobs()
    validate(jobs, composer)
    planned = PlannedStudy(composer, jobs)
    cells = [plan.cell for plan in planned.plans]
    if arguments.cfg:
        print(yaml.safe_dump_all([cell.settings for cell in cells], sort_keys=False, allow_unicode=True), end="")
        return 0
    planned.check_outputs()
    print(*planned.outlook(), sep="\n", flush=True)
    if arguments.dry_run:
        left = Counter(plan.cell.cell_id for plan, _, _ in planned.runner.missing)
        print(cell_table(cells, [{"folds left": f"{left[c.cell_id]} of {c.folds * c.repeats}"} for c in cells]))
        return 0
    try:
        study = planned.compute()
    except (KeyboardInterrupt, SystemExit):
        print("\nStopping. Finished folds are kept: run the same command to resume.", file=sys.stderr)
        raise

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
