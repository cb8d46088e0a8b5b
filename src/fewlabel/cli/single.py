"""The settings of a command that works on one dataset and one method."""

import argparse
import re
import shlex

from fewlabel.config.compose import Composer, Job
from fewlabel.config.specs import uses_setting
from fewlabel.config.validate import validate
from fewlabel.core.errors import InputError
from fewlabel.core.wording import some

OF_A_METHOD = ("method.", "per_method.", "classifier", "prelabel")


def composer_of(arguments: argparse.Namespace, multirun: bool = False) -> Composer:
    return Composer(arguments.overrides, multirun, arguments.config_dir, config_name=arguments.config_name)


def single_job(arguments: argparse.Namespace, defaults: tuple[str, ...] = ()) -> tuple[Composer, Job]:
    """Compose the one job. The command's own `defaults` hold where neither a config nor an override has chosen."""
    keys = {word.lstrip("+").partition("=")[0] for word in arguments.overrides}
    if not (keys & {"dataset", "experiment"} or arguments.config_name):
        example = "dataset=table dataset.path=cases.csv dataset.label=diagnosis"
        raise InputError(f"Name the data, as in: fewlabel {arguments.command} {example}")
    if of_run := [word for word in arguments.overrides if re.match(r"\+*hydra[./](callbacks|sweeper)", word)]:
        raise InputError(f"{of_run[0]} is for run alone. Leave it out of {arguments.command}.")
    composer = composer_of(arguments)
    if "method" in keys:  # an experiment's sweep may hold settings that only its other methods take
        composer.skipped = {key for key in composer.only_in_configs() if key.startswith(OF_A_METHOD)}
    composer.fallbacks = list(defaults)
    if composer.skipped:
        job = _only_job(composer, arguments.command)
        validate([job], composer)
        composer.skipped = {
            key for key in composer.skipped if not uses_setting(job.settings, job.choices["method"], key)
        }
    job = _only_job(composer, arguments.command)
    validate([job], composer)
    return composer, job


def _only_job(composer: Composer, command: str) -> Job:
    swept = {o.key_or_group: list(o.sweep_string_iterator()) for o in composer.swept() if o.is_discrete_sweep()}
    if several := {key: composer.literals.restore(values) for key, values in swept.items() if len(values) > 1}:
        listed = "".join(f"\n  {key}: {some(values, 8)}" for key, values in several.items())
        example = shlex.join(f"{key}={values[0]}" for key, values in several.items())
        raise InputError(
            f"{command} takes one dataset and one method, and these settings have several values:{listed}\n"
            f"Choose one of each. For the first, add: {example}"
        )
    job, *others = composer.jobs()
    if others:
        raise InputError(f"{command} takes one experiment.")
    return job
