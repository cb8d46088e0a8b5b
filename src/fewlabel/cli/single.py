"""The settings of a command that works on one dataset and one method."""

import argparse
import re
import shlex
from collections.abc import Collection

from fewlabel.config.compose import Composer
from fewlabel.config.job import Job
from fewlabel.config.specs import uses_setting
from fewlabel.config.validate import validated
from fewlabel.core.errors import InputError
from fewlabel.core.wording import some

OF_A_METHOD = ("method.", "per_method.", "classifier", "prelabel")


def single_job(arguments: argparse.Namespace, defaults: tuple[str, ...] = ()) -> Job:
    """Compose the one job. The command's own `defaults` hold where neither a config nor an override has chosen."""
    keys = {word.lstrip("+").partition("=")[0] for word in arguments.overrides}
    if not (keys & {"dataset", "experiment"} or arguments.config_name):
        example = "dataset=table dataset.path=cases.csv dataset.label=diagnosis"
        raise InputError(f"Name the data, as in: fewlabel {arguments.command} {example}")
    if of_run := [word for word in arguments.overrides if re.match(r"\+*hydra[./](callbacks|sweeper)", word)]:
        raise InputError(f"{of_run[0]} is for run alone. Leave it out of {arguments.command}.")
    composer = Composer(arguments.overrides, False, arguments.config_dir, arguments.config_name, defaults)
    # An experiment's sweep may hold settings that only its other methods take.
    doubtful = {key for key in composer.keys_of_configs() if key.startswith(OF_A_METHOD)} if "method" in keys else set()
    job = _only_job(composer, arguments.command, doubtful)
    unused = {key for key in doubtful if not uses_setting(job, key)}
    return job if unused == doubtful else _only_job(composer, arguments.command, unused)


def _only_job(composer: Composer, command: str, skipped: Collection[str]) -> Job:
    several = {}
    for override in composer.swept(skipped):
        if override.is_discrete_sweep() and len(values := list(override.sweep_string_iterator())) > 1:
            several[override.key_or_group] = composer.literals.restore(values)
    if several:
        listed = "".join(f"\n  {key}: {some(values, 8)}" for key, values in several.items())
        example = shlex.join(f"{key}={values[0]}" for key, values in several.items())
        raise InputError(
            f"{command} takes one dataset and one method, and these settings have several values:{listed}\n"
            f"Choose one of each. For the first, add: {example}"
        )
    jobs = composer.jobs(skipped=skipped)
    if len(jobs) > 1:
        raise InputError(f"{command} takes one experiment.")
    return validated(jobs)[0]
