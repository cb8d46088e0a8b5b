"""What the settings under `hydra` mean here. Each one either works, or is refused with the way to do it."""

from collections.abc import Iterator
from typing import Any

from omegaconf import DictConfig, OmegaConf

from fewlabel.config.nodes import Settings, flatten
from fewlabel.core.errors import InputError

HONOURED = ("launcher", "sweeper", "run.dir", "sweep.dir", "mode", "callbacks", "job.name")
SET_BY_HYDRA = ("overrides", "runtime", "job.override_dirname", "job.config_name")
ALREADY_SO = {"job.chdir": False, "output_subdir": None}
LOGGING = "fewlabel writes no log files. Redirect its output, or set up logging in a callback."
WAYS = {
    "job.chdir": "All cells share one study's folder. Name that with out=, and start the command where it should run.",
    "sweep.subdir": "All cells share one study's folder, in which results.csv has a column for each swept setting.",
    "output_subdir": "Each cell's settings are in <out>/cells/<cell_id>/cell.json, and in the report.",
    "searchpath": "Name the folder of your configs with --config-dir.",
    "job.env": "Set the variable before the command. On a cluster, use hydra.launcher.setup.",
    "job_logging": LOGGING,
    "hydra_logging": LOGGING,
    "verbose": LOGGING,
    "sweeper.max_batch_size": "Limit the folds at a time with workers=, or with hydra.launcher.array_parallelism.",
}


def check_hydra(given: DictConfig, usual: DictConfig) -> None:
    """Compare the `hydra` node with one that nothing has changed."""
    if "n_trials" not in given.sweeper and given.sweeper.get("_target_") != usual.sweeper._target_:
        raise InputError("Of Hydra's sweepers, only basic and optuna work here. Add: hydra/sweeper=optuna")
    if given.sweeper.get("direction", "maximize") != "maximize":
        raise InputError("A search maximises the headline score. Leave out hydra.sweeper.direction.")
    for key, value in _changes(given, usual):
        way = next((way for start, way in WAYS.items() if key.startswith(start)), None)
        is_silenced = "_logging" in key and given.runtime.choices[f"hydra/{key.split('.')[0]}"] in ("none", "disabled")
        if is_silenced or (key, value) in ALREADY_SO.items():
            continue
        if way or not key.startswith((*HONOURED, *SET_BY_HYDRA)):
            raise InputError(f"hydra.{key} does nothing here. {way or 'Leave it out.'}")


def _changes(given: DictConfig, usual: DictConfig) -> Iterator[tuple[str, Any]]:
    new, old = (dict(flatten(OmegaConf.to_container(node))) for node in (given, usual))  # type: ignore[arg-type]
    return ((key, value) for key, value in new.items() if value != old.get(key))


def chosen_folder(config: DictConfig, usual: DictConfig, multirun: bool, settings: Settings) -> str | None:
    """Return `hydra.run.dir` or `hydra.sweep.dir` for a job with these settings, if one was set. The mode's wins."""
    changed = dict(_changes(config.hydra, usual))
    for key in ("sweep.dir", "run.dir") if multirun else ("run.dir", "sweep.dir"):
        if key in changed:
            OmegaConf.set_struct(config, False)  # one config serves all jobs, so that ${now:...} is one moment
            config.update(escaped(settings))
            OmegaConf.update(config, f"hydra.{key}", str(changed[key]).replace("${hydra:", "${hydra."))
            return str(OmegaConf.select(config, f"hydra.{key}"))
    return None


def escaped(value: Any) -> Any:
    """Keep OmegaConf from reading resolved settings, such as a user's path, as interpolations."""
    if isinstance(value, dict):
        return {key: escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(escaped, value))
    return value.replace("${", r"\${") if isinstance(value, str) else value
