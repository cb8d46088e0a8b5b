"""Making what a config describes. Datasets, methods and their parts are all built here, with or without Hydra."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from fewlabel.checks import check_choice
from fewlabel.core.conf import builtin_options, tuned_values
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Option

# The keys that say how to call a target, as in `hydra.utils.instantiate`. The others are its arguments.
CALL_KEYS = ("_target_", "_args_", "_partial_", "_recursive_", "_convert_")
POSTPONED = "_call_"


def build(config: Any) -> Any:
    """Return a config's value, in which each dict with a `_target_` is replaced by the result of calling that.

    >>> build({"share": {"_target_": "fractions.Fraction", "_args_": [1], "denominator": 3}})
    {'share': Fraction(1, 3)}
    >>> build({"_target_": "builtins.int", "_partial_": True, "base": 2})("11")
    3
    """
    if isinstance(config, list):
        return [build(item) for item in config]
    if not isinstance(config, dict):
        return config
    if "_target_" not in config:
        return {key: build(value) for key, value in config.items()}
    positional = config.get("_args_", [])
    named = {key: value for key, value in config.items() if key not in CALL_KEYS}
    if config.get("_recursive_", True):
        positional, named = build(positional), build(named)
    call = partial(locate(config["_target_"]), *positional, **named)
    return call if config.get("_partial_") else call()


def tuned_part(group: str, name: str, setting: str | None = None) -> Any:
    """Build the part that the built-in conf/<group>/<name>.yaml describes, for a learner that was made in Python."""
    check_choice(setting or f"method.{group}", name, builtin_options(group))
    return build(tuned_values(group, name))


def postponed(config: Any) -> Any:
    """Do as `build`, but leave each call to be made later by `made`, as `{"_call_": partial}`.

    >>> later = postponed({"share": {"_target_": "fractions.Fraction", "numerator": 1, "denominator": 3}})
    >>> made(later)
    {'share': Fraction(1, 3)}
    """
    if isinstance(config, list):
        return [postponed(item) for item in config]
    if not isinstance(config, dict):
        return config
    named = {key: postponed(value) for key, value in config.items() if key not in CALL_KEYS}
    if "_target_" not in config:
        return named
    call = partial(locate(config["_target_"]), *postponed(config.get("_args_", [])), **named)
    return call if config.get("_partial_") else {POSTPONED: call}


def made(value: Any) -> Any:
    """Make the calls that `postponed` left, however deep."""
    if isinstance(value, partial):
        return partial(value.func, *made(list(value.args)), **made(value.keywords))
    if type(value) is dict:
        return made(value[POSTPONED])() if POSTPONED in value else {key: made(item) for key, item in value.items()}
    return [made(item) for item in value] if type(value) is list else value


def locate(target: str) -> Callable[..., Any]:
    """Import the class or function that a `_target_` names."""
    try:
        package, *names = target.split(".")
        found: Any = import_module(package)
        for name in names:
            is_submodule = hasattr(found, "__path__") and not hasattr(found, name)
            found = import_module(f"{found.__name__}.{name}") if is_submodule else getattr(found, name)
    except Exception as error:  # a user's module may raise anything as it is imported
        advice: str = Message("Your own modules go in the ", Option("config_dir"), ".")
        if str(target).startswith("fewlabel."):
            advice = "fewlabel's classes may move. Build on a config by its name, as in `defaults: [ad_mil, _self_]`."
        raise InputError(f"Cannot import {target}: {error}. ", advice) from error
    return found
