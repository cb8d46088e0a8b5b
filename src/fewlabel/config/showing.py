"""`--cfg job|hydra|all`, which reads no data."""

from omegaconf import OmegaConf

from fewlabel.config.compose import Composer
from fewlabel.config.job import Job
from fewlabel.core.errors import InputError


def settings_text(composer: Composer, jobs: list[Job], part: str, package: str | None) -> str:
    """Return the jobs' settings as YAML. `part` is "job", "hydra" or "all", and `package` narrows it further."""
    documents = []
    for job in jobs:
        config = composer.hydra.job_config(job, composer.multirun)
        kept = [key for key in map(str, config) if part == "all" or (key == "hydra") == (part == "hydra")]
        shown = OmegaConf.masked_copy(config, kept)
        if package and (shown := OmegaConf.select(shown, package)) is None:
            raise InputError(f"--package {package} is not among the settings.")
        documents.append(OmegaConf.to_yaml(shown) if OmegaConf.is_config(shown) else f"{shown}\n")
    return "---\n".join(documents)
