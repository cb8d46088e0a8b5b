"""Checking the settings of every job before anything is trained."""

import inspect
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from hydra.utils import get_object

from fewlabel.config.compose import OPEN_NODES, Composer, Job, Settings
from fewlabel.core.checks import check_choice, check_number, suggestion
from fewlabel.core.conf import GROUPS
from fewlabel.core.errors import InputError

# Keys that describe how a method or dataset is used, and are not passed to its `_target_`.
RESERVED = {"method": {"role", "unlabelled"}, "prelabel": {"role", "unlabelled"}, "dataset": {"budget"}}
TRAINER_OWN = {"logger", "callbacks", "plugins", "strategy", "num_nodes", "enable_checkpointing", "fast_dev_run"}


def validate(jobs: list[Job], composer: Composer) -> None:
    """Raise for a setting that no job knows, and remove from each job those that only others know."""
    usual = composer.defaults()
    accepted: dict[str, set[str]] = defaultdict(set)
    dropped: set[tuple[str, str]] = set()
    for job in jobs:
        settings = job.settings
        _check_closed(settings, usual | {"tracker": composer.defaults("tracker", settings["tracker"]["name"])})
        for name, extra in settings["per_method"].items():
            check_choice("A key of per_method", name, composer.options("method"))
            settings["method"] |= extra if name == job.choices["method"] else {}
        for group in (*GROUPS, "prelabel"):
            if settings[group] is None:
                continue
            if not job.choices[group]:
                raise InputError("prelabel's settings need a method: add prelabel=<a table method>.")
            known = set(composer.defaults(group, job.choices[group])) | RESERVED.get(group, set())
            known |= parameters(settings[group].get("_target_"), settings[group])
            accepted[group] |= known
            dropped |= {(group, key) for key in settings[group] if key not in known}
            settings[group] = {key: value for key, value in settings[group].items() if key in known}
        if extra := settings["trainer"].keys() - usual["trainer"].keys():
            accepted["trainer"] = parameters("pytorch_lightning.Trainer", {}) - TRAINER_OWN
            dropped |= {("trainer", key) for key in extra}
    for group, key in sorted(dropped):
        if key not in accepted[group]:
            raise _unknown(f"{group}.", key, accepted[group])


def parameters(target: str | None, node: Settings) -> set[str]:
    """Return the names that a `_target_` accepts, which are all in `node` if it takes **kwargs."""
    if target is None:
        return set()
    found = inspect.signature(locate(target)).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in found.values()):
        return set(node)
    return set(found) - {"random_state"}  # seeds come from protocol.seed


@cache
def locate(target: str) -> Callable[..., Any]:
    logging.getLogger("hydra.utils").disabled = True  # it would log the traceback
    try:
        return get_object(target)
    except ImportError as error:
        cause = error.__cause__ or error
        raise InputError(f"Cannot import {target}: {cause}. Your own modules go in the --config-dir.") from error


def flatten(node: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _check_closed(settings: Settings, usual: Settings) -> None:
    for key, value in settings.items():
        if key not in usual:
            inner = [f"{node}.{name}" for node in ("protocol", "trainer") for name in usual[node]]
            meant = next((name for name in inner if name.endswith(f".{key}")), None)
            raise (
                InputError(f"There is no setting {key}. Did you mean {meant}?")
                if meant
                else _unknown("", key, set(usual))
            )
        if isinstance(usual[key], dict) and not isinstance(value, dict):
            raise InputError(f"{key} holds several settings. Set one of them, as {key}.<name>=<value>.")
        for name in value if isinstance(value, dict) and key not in OPEN_NODES else ():
            if name not in (usual[key] if isinstance(usual[key], dict) else {}):
                raise _unknown(f"{key}.", name, set(usual[key]) if isinstance(usual[key], dict) else set())
    protocol = settings["protocol"]
    check_number("protocol.folds", protocol["folds"], 2, whole=True)
    check_number("protocol.repeats", protocol["repeats"], 1, whole=True)
    check_number("protocol.seed", protocol["seed"], whole=True)
    check_number("protocol.labels", protocol["labels"], whole=True, optional=True)
    check_choice("protocol.sampling", protocol["sampling"], ("balanced", "proportional"))
    check_choice("protocol.twins", protocol["twins"], (True, False))
    check_choice("report", settings["report"], (True, False))
    for key in ("workers", "repeats_per_job"):
        check_number(key, settings[key], 1, whole=True, optional=True)
    if not isinstance(settings["out"], str) or not settings["out"]:
        raise InputError("out must be the path of a folder.")


def _unknown(prefix: str, key: str, known: set[str]) -> InputError:
    names = sorted(prefix + name for name in known if not name.startswith("_"))
    listing = f" Known here: {', '.join(names)}." if names else ""
    return InputError(f"There is no setting {prefix}{key}.{suggestion(prefix + key, names)}{listing}")
