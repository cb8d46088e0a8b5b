"""`fewlabel report`: say what a study found, from its stored records alone."""

import argparse

from fewlabel.api.study import load_study
from fewlabel.core.outputs import Outputs
from fewlabel.report.answers import MAX_IN_WORDS
from fewlabel.report.console import answers_text, print_verdicts


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    study = load_study(arguments.study, arguments.superseded)
    outputs = Outputs(study.folder)
    page = study.report(arguments.compare, outputs)
    print(answers_text(study.findings, study.cells, study.folder).lstrip())
    descriptions = dict.fromkeys(result.cell.data_text for result in study.cells if result.cell.data_text)
    if len(descriptions) <= MAX_IN_WORDS:
        print("", *descriptions, sep="\n")
    for verdicts in (study.against_twins, *(study.between(*pair) for pair in arguments.compare)):
        print_verdicts(verdicts, study.cells, study.folder)
    print(f"\nReport: {page}", *outputs.notes, sep="\n")
    return 0
