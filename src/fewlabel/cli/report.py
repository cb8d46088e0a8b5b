"""`fewlabel report`: say what a study found, from its stored records alone."""

import argparse

from fewlabel.api.study import load_study
from fewlabel.core.outputs import Outputs
from fewlabel.core.screen import print_wrapped
from fewlabel.report.console import print_scores, print_verdicts
from fewlabel.report.screen import answers_text


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    study = load_study(arguments.study, arguments.superseded)
    outputs = Outputs(study.folder)
    page = study.report(arguments.compare, outputs, rows=arguments.row)
    if arguments.verbose:
        print_wrapped(*dict.fromkeys(result.cell.data_text for result in study.cells if result.cell.data_text), "")
    print(answers_text(study.in_words(), study.cells, verbose=arguments.verbose))
    if arguments.verbose:
        print_scores(study.cells)
        print_verdicts(study.against_twins, study.cells, study.folder)
    for pair in arguments.compare:
        print_verdicts(study.between(*pair), study.cells, study.folder)
    if arguments.row:
        print(f"Tables:   {page.parent / 'tables' / 'paper_*'}")
    print(f"Report:   {page}", *outputs.notes, sep="\n")
    return 0
