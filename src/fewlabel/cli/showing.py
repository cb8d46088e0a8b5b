"""`--cfg job|hydra|all` and `--info`, which read no data."""

import argparse

from omegaconf import OmegaConf

from fewlabel.config.compose import Composer, Job
from fewlabel.core.errors import InputError


def show(arguments: argparse.Namespace, composer: Composer, jobs: list[Job]) -> None:
    if arguments.info:
        print(composer.info(arguments.info, jobs[0]))
        return
    documents = []
    for job in jobs:
        config = composer.config_with_hydra(job)
        kept = [
            key for key in map(str, config) if arguments.cfg == "all" or (key == "hydra") == (arguments.cfg == "hydra")
        ]
        shown = OmegaConf.masked_copy(config, kept)
        if arguments.package and (shown := OmegaConf.select(shown, arguments.package)) is None:
            raise InputError(f"--package {arguments.package} is not among the settings.")
        documents.append(OmegaConf.to_yaml(shown) if OmegaConf.is_config(shown) else f"{shown}\n")
    print("---\n".join(documents), end="")
