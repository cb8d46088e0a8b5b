"""`fewlabel inspect`: show what is read from a dataset."""

import argparse

from fewlabel.cli.single import single_job
from fewlabel.config.data import load_source
from fewlabel.core.screen import print_wrapped
from fewlabel.data.inspection import long_description


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    job = single_job(arguments)
    print_wrapped(long_description(load_source(job.settings["dataset"]).whole()))
    return 0
