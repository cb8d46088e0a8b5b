"""The settings of a command that works on one dataset and one method."""

import argparse
import re

from fewlabel.config.compose import Composer, Job
from fewlabel.config.validate import validate
from fewlabel.core.errors import InputError


def composer_of(arguments: argparse.Namespace, defaults: tuple[str, ...] = (), multirun: bool = False) -> Composer:
    return Composer(
        [*defaults, *arguments.overrides], multirun, arguments.config_dir, config_name=arguments.config_name
    )


def single_job(arguments: argparse.Namespace, defaults: tuple[str, ...] = ()) -> tuple[Composer, Job]:
    """Compose the overrides on top of the command's own `defaults`. Without a dataset there is nothing to do."""
    names_data = any(word.lstrip("+").startswith(("dataset=", "experiment=")) for word in arguments.overrides)
    if not (names_data or arguments.config_name):
        example = "dataset=table dataset.path=cases.csv dataset.label=diagnosis"
        raise InputError(f"Name the data, as in: fewlabel {arguments.command} {example}")
    if of_run := [word for word in arguments.overrides if re.match(r"\+*hydra[./](callbacks|sweeper)", word)]:
        raise InputError(f"{of_run[0]} is for run alone. Leave it out of {arguments.command}.")
    has_method = arguments.config_name and composer_of(arguments).job([]).choices["method"] != "supervised"
    composer = composer_of(arguments, () if has_method else defaults)
    composer.one_method = True
    jobs = composer.jobs()
    if len(jobs) > 1:
        raise InputError(
            f"{arguments.command} takes one dataset and one method, and these settings make {len(jobs)} jobs."
        )
    validate(jobs, composer)
    return composer, jobs[0]
