"""`fewlabel evaluate`: score a saved model on labelled cases."""

import argparse

from fewlabel.api.evaluating import checked_outputs, evaluated
from fewlabel.cli.applying import model_of, reading_of, rule_of
from fewlabel.core.screen import print_wrapped
from fewlabel.models.folder import model_files, model_folder
from fewlabel.report.screen import facts_text


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    own = [file.path for file in model_files(model_folder(arguments.model))]
    outputs = checked_outputs(arguments.out, [arguments.data, arguments.labels, arguments.clinical, *own])
    model = model_of(arguments)
    reading = reading_of(arguments, "labels", "label", "event", "follow_up", "positive", "group", "site", "by")
    evaluation = evaluated(model, arguments.data, reading, rule_of(arguments, model), arguments.keep_seen, outputs)
    print_wrapped(evaluation.heading)
    print(facts_text(evaluation.facts))
    if notes := [*evaluation.notes, *evaluation.cohort.cases.notes]:
        print_wrapped("", *notes)
    print(f"\nReport: {evaluation.write(outputs)}", *outputs.notes, sep="\n")
    return 0
