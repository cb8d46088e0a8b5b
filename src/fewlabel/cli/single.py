"""The settings of a command that works on one dataset and one method."""

import argparse

from fewlabel.config.compose import Composer, Job
from fewlabel.config.validate import validate
from fewlabel.core.errors import InputError


def single_job(arguments: argparse.Namespace, defaults: tuple[str, ...] = ()) -> tuple[Composer, Job]:
    """Compose the overrides on top of the command's own `defaults`. Without a dataset there is nothing to do."""
    if not any(word.lstrip("+").startswith(("dataset=", "experiment=")) for word in arguments.overrides):
        example = "dataset=table dataset.path=cases.csv dataset.label=diagnosis"
        raise InputError(f"Name the data, as in: fewlabel {arguments.command} {example}")
    composer = Composer([*defaults, *arguments.overrides], config_dir=arguments.config_dir)
    jobs = composer.jobs()
    if len(jobs) > 1:
        raise InputError(
            f"{arguments.command} takes one dataset and one method, and these settings make {len(jobs)} jobs."
        )
    validate(jobs, composer)
    return composer, jobs[0]
