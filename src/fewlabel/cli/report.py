"""`fewlabel report`: say what a study found, from its stored records alone."""

import argparse
from collections.abc import Sequence

from fewlabel.core.checks import check_choice
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Output, Outputs
from fewlabel.report.build import build_report
from fewlabel.report.console import print_verdicts
from fewlabel.report.folder import ReportFolder
from fewlabel.stats.records import CellResult
from fewlabel.stats.verdicts import method_verdicts, twin_verdicts
from fewlabel.study.results_table import refresh_results, results_file
from fewlabel.study.store import Store


def open_study(outputs: Outputs, also_written: Sequence[Output] = ()) -> tuple[Store, list[CellResult]]:
    store = Store(outputs.folder)
    if not store.cells():
        raise InputError(f"{store.folder} holds no study. Give the folder that `fewlabel run` had as out=.")
    outputs.check([results_file(store), *also_written])
    return store, refresh_results(store, outputs)[0]


def main(arguments: argparse.Namespace) -> int:
    outputs = Outputs(arguments.study)
    store, results = open_study(outputs, ReportFolder(arguments.study).claimed())
    if arguments.superseded:
        results = store.results(include_superseded=True)
    for method in (method for pair in arguments.compare for method in pair):
        check_choice("A method to --compare", method, sorted({result.cell.method for result in results}))
    verdicts = twin_verdicts(results)
    compared = [method_verdicts(results, *pair) for pair in arguments.compare]
    for one in (verdicts, *compared):
        print_verdicts(one, results, store.folder)
    print(f"\nReport: {build_report(store, results, verdicts, outputs, compared)}", *outputs.notes, sep="\n")
    return 0
