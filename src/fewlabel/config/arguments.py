"""From the arguments of the Python API to jobs, which are those that the command makes from the same settings."""

import itertools
import json
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.config.compose import Composer, Job
from fewlabel.config.nodes import flatten
from fewlabel.config.objects import with_object
from fewlabel.config.validate import validate
from fewlabel.core.errors import InputError

Choices = dict[str, tuple[str, Any]]  # by setting, the name and the value of what was chosen

# What is composed in the place of an object, and then replaced by it.
STAND_INS = {
    "dataset": "table",
    "method": "supervised",
    "classifier": "svm_rbf",
    "embedding": "mean",
    "prelabel": "null",
}


def jobs_from_arguments(
    swept: Mapping[str, Any], settings: Mapping[str, Any], config_dir: str | Path | None
) -> tuple[Composer, list[Job]]:
    """Make a job of each combination in `swept`, whose values are one choice, a list of them, or a dict by name."""
    composer = Composer([], config_dir=None if config_dir is None else Path(config_dir).expanduser(), in_session=True)
    fixed = [f"{key}={_as_override(value)}" for key, value in flatten(dict(settings))]
    combinations = [
        dict(zip(swept, choices, strict=True))
        for choices in itertools.product(*(list(_choices(key, value)) for key, value in swept.items()))
    ]
    _check_objects(combinations, settings, composer)
    jobs = [composer.job([*_overrides(combination), *fixed]) for combination in combinations]
    validate(jobs, composer)
    return composer, [_with_objects(*pair) for pair in zip(jobs, combinations, strict=True)]


def with_settings(arguments: Mapping[str, Any], settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """Put `settings` over what the other arguments set, one key at a time."""
    return dict(flatten(dict(arguments))) | dict(flatten(dict(settings or {})))


def design_settings(splits: object, overlap: str, holdout: str | None) -> dict[str, Any]:
    if not isinstance(splits, str | PathLike | None):
        raise InputError(f"splits takes a path, not a {type(splits).__name__}. Save a table of ids and folds as CSV.")
    return {"splits": None if splits is None else Path(splits), "overlap": overlap, "holdout": holdout}


def _check_objects(combinations: list[Choices], settings: Mapping[str, Any], composer: Composer) -> None:
    for group in STAND_INS.keys() & combinations[0].keys():
        chosen = [combination[group] for combination in combinations]
        names = [name for name, value in chosen if _is_object(group, value)]
        if group != "dataset" and (taken := set(names) & set(composer.options(group))):
            raise InputError(f"{min(taken)!r} is the name of a config. Give your {group} another.")
        allowed = {"method.role", "method.unlabelled"}
        unused = [key for key, _ in flatten(dict(settings)) if key.startswith(f"{group}.") and key not in allowed]
        if unused and len(names) == len(chosen):
            where = "read_table or read_bags" if group == "dataset" else f"the {group} itself"
            raise InputError(f"settings reach configs alone, so give {unused[0].partition('.')[2]} to {where}.")


def _choices(key: str, given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        if any(isinstance(value, str) for value in given.values()):
            raise InputError(f"A dict names estimators. Give a {key}'s config by its own name, in a list.")
        pairs = [(str(name), value) for name, value in given.items()]
    else:
        listed = given if isinstance(given, list | tuple | range | np.ndarray) else [given]
        pairs = [(type(value).__name__, value) for value in listed]
    if not pairs:
        raise InputError(f"The list for {key} is empty, so there is nothing to run.")
    return iter(pairs)


def _is_object(key: str, value: Any) -> bool:
    return key in STAND_INS and not isinstance(value, str | None)


def _overrides(combination: Choices) -> Iterator[str]:
    for key, (_, value) in combination.items():
        if key not in STAND_INS:
            yield f"{key}={_as_override(value)}"
        elif value is not None:
            yield f"{key}={STAND_INS[key] if _is_object(key, value) else value}"


def _with_objects(job: Job, combination: Choices) -> Job:
    for key, (name, value) in combination.items():
        job = with_object(job, key, name, value) if _is_object(key, value) else job
    return job


def _as_override(value: Any) -> str:
    """Write a value in Hydra's grammar.

    >>> _as_override([1, None, "a b", True])
    '[1,null,"a b",true]'
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return f"[{','.join(map(_as_override, value))}]"
    if isinstance(value, str | Path):
        return str(value) if str(value).isidentifier() and str(value) not in ("null", "true", "false") else f'"{value}"'
    if not isinstance(value, int | float | None):
        raise InputError(f"A setting must be a number, a text or a list of those, not {value!r}.")
    return repr(value) if isinstance(value, float) else json.dumps(value)
