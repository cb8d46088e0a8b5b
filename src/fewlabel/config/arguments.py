"""From the arguments of a Python call to jobs, which are those that the command makes from the same settings."""

import itertools
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.config.estimators import ESTIMATOR_GROUPS, OwnEstimator
from fewlabel.config.files import ConfigFiles
from fewlabel.config.job import Job, Objects, make_job
from fewlabel.config.literals import as_literal
from fewlabel.config.nodes import LIGHTNING_LEARNER, flatten, is_lightning_class
from fewlabel.config.trainer_objects import as_names
from fewlabel.config.validate import validated
from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Source
from fewlabel.methods.roles import role_and_use
from fewlabel.parts.building import locate

Named = tuple[str, Any]  # a value, after its key in a dict or else the name of its class


def jobs_from_arguments(
    swept: Mapping[str, Any], *fixed: Mapping[str, Any] | None, config_dir: str | PathLike[str] | None = None
) -> list[Job]:
    """Make a job of each combination in `swept`, whose values are one choice, a list of them, or a dict by name.

    `fixed` are the settings of all jobs, nested or by dotted keys. Later ones win.
    """
    files = ConfigFiles(None if config_dir is None else Path(config_dir).expanduser())
    settings = {key.lstrip("+"): value for one in fixed for key, value in flatten(dict(one or {}))}
    settings = {key: as_literal(key, _plain(as_names(value))) for key, value in settings.items()}
    axes = {key: _listed(key, value) for key, value in swept.items()}
    for group, choices in axes.items():
        _check_objects(group, choices, settings, files)
    combinations = (dict(zip(axes, choices, strict=True)) for choices in itertools.product(*axes.values()))
    return validated([_job(files, combination, settings) for combination in combinations])


def design_settings(splits: object, overlap: str, holdout: str | None) -> dict[str, Any]:
    """Return the arguments that ask for fixed folds, as `protocol.*` settings."""
    if not isinstance(splits, str | PathLike | None):
        raise InputError(f"splits takes a path, not a {type(splits).__name__}. Save a table of ids and folds as CSV.")
    return {"splits": splits, "overlap": overlap, "holdout": holdout}


def _job(files: ConfigFiles, combination: dict[str, Named], settings: dict[str, Any]) -> Job:
    given, estimators, dataset = {}, {}, None
    for key, (name, value) in combination.items():
        if key == "dataset" and _is_object(key, value):
            dataset = value
        elif _is_object(key, value):
            estimators[key] = _own_estimator(key, name, value, dataset, settings)
        elif value is not None or key not in ESTIMATOR_GROUPS:
            given[key] = _plain(value)
    objects = Objects(dataset, estimators)
    given |= {key: value for key, value in settings.items() if not any(_needs_config(key, of) for of in objects.groups)}
    return make_job(files, given, objects, from_python=True)


def _own_estimator(
    group: str, name: str, estimator: Any, dataset: Source | None, settings: dict[str, Any]
) -> OwnEstimator:
    module = getattr(estimator, "func", estimator)
    if group == "method" and (is_lightning_class(module) or is_lightning_class(type(module))):
        own_size = {key: size for key, size in getattr(estimator, "keywords", {}).items() if key == "batch_size"}
        name = module.__name__ if name == type(estimator).__name__ and isinstance(module, type) else name
        estimator = locate(LIGHTNING_LEARNER["_target_"])(estimator, **own_size)
    if not isinstance(estimator, BaseEstimator):
        advice = f" Give an instance, as in {estimator.__name__}()." if isinstance(estimator, type) else ""
        raise InputError(f"A {group} must be a config's name or an instance of a scikit-learn BaseEstimator.{advice}")
    usual = role_and_use(estimator, dataset) if group in ("method", "prelabel") else {}
    node = {key: settings.get(f"{group}.{key}", value) for key, value in usual.items()}
    return OwnEstimator(name, node, usual, estimator)


def _is_object(key: str, value: Any) -> bool:
    return key in ("dataset", *ESTIMATOR_GROUPS) and not isinstance(value, str | None)


def _needs_config(key: str, group: str) -> bool:
    """Tell whether a setting is of this group, and cannot reach an object in the config's place."""
    return key.startswith(f"{group}.") and key not in ("method.role", "method.unlabelled")


def _listed(key: str, given: Any) -> list[Named]:
    if isinstance(given, Mapping):
        if any(isinstance(value, str) for value in given.values()):
            raise InputError(f"A dict names estimators. Give a {key}'s config by its own name, in a list.")
        choices = [(str(name), value) for name, value in given.items()]
    else:
        values = given if isinstance(given, list | tuple | range | np.ndarray) else [given]
        choices = [(type(value).__name__, value) for value in values]
    if not choices:
        raise InputError(f"The list for {key} is empty, so there is nothing to run.")
    if any(isinstance(value, str) and "," in value for _, value in choices):
        raise InputError("Give several choices as a list, not with commas.")
    return choices


def _check_objects(group: str, choices: list[Named], settings: dict[str, Any], files: ConfigFiles) -> None:
    """Refuse an estimator that has a config's name, and settings that no config would take."""
    names = [name for name, value in choices if _is_object(group, value)]
    if group in ESTIMATOR_GROUPS and (taken := set(names) & set(files.options(group))):
        raise InputError(f"{min(taken)!r} is the name of a config. Give your {group} another.")
    unused = [key for key in settings if _needs_config(key, group)]
    if unused and len(names) == len(choices):
        where = "read_table, read_bags or load_dataset" if group == "dataset" else f"the {group} itself"
        raise InputError(f"settings reach configs alone, so give {unused[0].partition('.')[2]} to {where}.")


def _plain(value: Any) -> Any:
    """Return a setting's value as YAML could hold it.

    >>> _plain(np.arange(2)), _plain(Path("cases.csv"))
    ([0, 1], 'cases.csv')
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, PathLike):
        return fspath(value)
    if not isinstance(value, str | int | float | None):
        raise InputError(f"A setting must be a number, a text or a list of those, not {value!r}.")
    return value
