"""What the settings under `hydra` mean here. Each one either works, or is refused with the way to do it."""

import copy
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from fewlabel.config.files import ConfigFiles, explained
from fewlabel.config.hydra_internals import PRIMARY, job_loader
from fewlabel.config.job import Job
from fewlabel.config.literals import escaped
from fewlabel.config.nodes import flatten
from fewlabel.core.conf import CONF, GROUPS
from fewlabel.core.errors import InputError

HONOURED = ("launcher", "sweeper", "run.dir", "sweep.dir", "mode", "callbacks", "job.name")
SET_BY_HYDRA = ("overrides", "runtime", "job.override_dirname", "job.config_name")
ALREADY_SO = {"job.chdir": False, "output_subdir": None}
LOGGING = "fewlabel writes no log files. Redirect its output, or set up logging in a callback."
ADVICE = {
    "job.chdir": "All jobs share one folder. Name that with out=, and start the command where it should run.",
    "sweep.subdir": "All jobs share one folder, in which results.csv has a column for each swept setting.",
    "output_subdir": "Each configuration's settings are in <out>/cells/<cell_id>/cell.json, and in the report.",
    "searchpath": "Name the folder of your configs with --config-dir.",
    "job.env": "Set the variable before the command. On a cluster, use hydra.launcher.setup.",
    "job_logging": LOGGING,
    "hydra_logging": LOGGING,
    "verbose": LOGGING,
    "sweeper.max_batch_size": "Limit the folds at a time with workers=, or with hydra.launcher.array_parallelism.",
}


class HydraSettings:
    """The `hydra` node, which an experiment, a user's primary config and the command line's `words` may each set."""

    def __init__(self, files: ConfigFiles, words: Sequence[str] = ()) -> None:
        self.files, self.words = files, list(words)
        self._config = cache(self._checked)

    def of(self, experiment: str | None) -> DictConfig:
        """Return the node under this experiment. Callers share it."""
        return self._config(experiment).hydra

    def may_be_set(self, experiment: str | None) -> bool:
        """Tell whether the node can differ from the built-in one. Composing it takes time."""
        return bool(experiment or self.words or self.files.primary != PRIMARY)

    def whole_config(self, experiment: str | None) -> DictConfig:
        """Compose anew, as Hydra would before a sweep."""
        lines = []
        if experiment:
            self.files.check_option("experiment", experiment)
            lines.append(f"+experiment={experiment}")
        with explained():
            return self.files.loader.load_with_hydra(self.files.primary, lines + self.words)

    def job_config(self, job: Job, multirun: bool) -> DictConfig:
        """Return a job's settings as Hydra would hand them over."""
        hydra = copy.deepcopy(self.of(job.experiment))
        hydra.run.dir = hydra.sweep.dir = hydra.runtime.output_dir = escaped(job.settings["out"])
        hydra.mode = RunMode.MULTIRUN if multirun else RunMode.RUN
        hydra.overrides.task = escaped(job.overrides)
        return OmegaConf.create({"hydra": hydra, **escaped(job.settings)})

    def folder(self, job: Job, multirun: bool) -> str | None:
        """Return a job's `hydra.run.dir` or `hydra.sweep.dir`, if one was set. That of the mode wins."""
        if not self.may_be_set(job.experiment):
            return None
        config = self._config(job.experiment)  # one config serves all jobs, so that ${now:...} is one moment
        for key in ("sweep", "run") if multirun else ("run", "sweep"):
            written, usual = (dict(hydra[key].items_ex(resolve=False))["dir"] for hydra in (config.hydra, self._usual))
            if written != usual:
                with explained():
                    OmegaConf.set_struct(config, False)
                    config.update(escaped(job.settings))
                    config.hydra.job.override_dirname = escaped(",".join(sorted(job.overrides)))
                    config.hydra.runtime.choices.update({group: job.names[group] for group in GROUPS})
                    config.hydra[key].dir = str(written).replace("${hydra:", "${hydra.")
                    return str(config.hydra[key].dir)
        return None

    @cached_property
    def _usual(self) -> DictConfig:
        return job_loader(CONF, None).load_with_hydra(PRIMARY, []).hydra

    def _checked(self, experiment: str | None) -> DictConfig:
        config = self.whole_config(experiment)
        if self.may_be_set(experiment):
            _check(config.hydra, self._usual)
        return config


def _check(given: DictConfig, usual: DictConfig) -> None:
    if "n_trials" not in given.sweeper and given.sweeper.get("_target_") != usual.sweeper._target_:
        raise InputError("Of Hydra's sweepers, only basic and optuna work here. Add: hydra/sweeper=optuna")
    if given.sweeper.get("direction", "maximize") != "maximize":
        raise InputError("A search maximises the headline score. Leave out hydra.sweeper.direction.")
    for key, value in _changes(given, usual):
        advice = next((text for start, text in ADVICE.items() if key.startswith(start)), None)
        is_silenced = "_logging" in key and given.runtime.choices[f"hydra/{key.split('.')[0]}"] in ("none", "disabled")
        if is_silenced or (key, value) in ALREADY_SO.items():
            continue
        if advice or not key.startswith((*HONOURED, *SET_BY_HYDRA)):
            raise InputError(f"hydra.{key} does nothing here. {advice or 'Leave it out.'}")


def _changes(given: DictConfig, usual: DictConfig) -> Iterator[tuple[str, Any]]:
    new, old = (dict(flatten(OmegaConf.to_container(node))) for node in (given, usual))  # type: ignore[arg-type]
    return ((key, value) for key, value in new.items() if value != old.get(key))
