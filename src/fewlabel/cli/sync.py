"""`fewlabel sync`: send a study's finished cells to W&B without retraining."""

import argparse

from fewlabel.api.study import load_study
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Outputs
from fewlabel.records.results_table import refresh_results, results_file
from fewlabel.tracking.mirror import Mirror


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    study = load_study(arguments.study)
    outputs = Outputs(study.folder)
    outputs.check([results_file(study.store)])
    refresh_results(study.store, outputs)
    for note in outputs.notes:
        print(note)
    mirror = Mirror(study.store, arguments.project, arguments.entity, arguments.images)
    if arguments.dashboard and mirror.connection.mode != "online":
        raise InputError("The dashboard is saved on W&B's server. Run `wandb login`, and leave WANDB_MODE unset.")
    mirror.finish(study.cells, study.findings, study.against_twins, check_all=True)
    if not mirror.sent and not mirror.failed:
        print("W&B: nothing new to send." + ("" if mirror.connection.mode == "online" else " It is offline."))
    if arguments.dashboard:
        from fewlabel.tracking.dashboard import save_dashboard

        outcomes = [result.cell.outcome for result in study.cells]
        with mirror.connection.environment():
            print(f"Dashboard: {save_dashboard(mirror.connection.entity, mirror.connection.project, outcomes)}")
    return int(mirror.failed)
