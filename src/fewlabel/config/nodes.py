"""Config nodes: plain dicts that name a `_target_`, or hold an estimator from Python under OBJECT."""

import inspect
import logging
from collections.abc import Callable, Iterator
from typing import Any

from hydra.utils import get_object

from fewlabel.core.errors import InputError
from fewlabel.parts.base import estimators_in

Settings = dict[str, Any]

OBJECT = "_object_"
OPTION = "_option_"  # the name by which a nested part was chosen, as in method.aggregator=<name>
# Keys that say how a method or dataset is used, and are not passed to its `_target_`.
RESERVED = {"method": {"role", "unlabelled"}, "prelabel": {"role", "unlabelled"}, "dataset": {"budget"}}
NAMED_PARTS = ("encoder", "aggregator")  # each has a config group of its own


def locate(target: str) -> Callable[..., Any]:
    logging.getLogger("hydra.utils").disabled = True  # it would log the traceback
    try:
        return get_object(target)
    except ImportError as error:
        cause = error.__cause__ or error
        advice = "Your own modules go in the --config-dir."
        if target.startswith("fewlabel."):
            advice = "fewlabel's classes may move. Build on a config by its name, as in `defaults: [ad_mil, _self_]`."
        raise InputError(f"Cannot import {target}: {cause}. {advice}") from error


def class_of(node: Settings) -> Any:
    return type(node[OBJECT]) if OBJECT in node else locate(node["_target_"]) if "_target_" in node else None


def parameters(node: Settings) -> dict[str, Any]:
    """Return the arguments that a node's target takes, with their defaults. With **kwargs it takes the node's too."""
    if "_target_" not in node:
        return {}
    found = inspect.signature(locate(node["_target_"])).parameters.values()
    takes_any = any(one.kind is one.VAR_KEYWORD for one in found)
    named = {one.name: None if one.default is one.empty else one.default for one in found}
    named.pop("random_state", None)  # seeds come from protocol.seed
    return dict.fromkeys(node if takes_any else ()) | named


def takes_trainer(node: Settings) -> bool:
    if OBJECT in node:
        return any("trainer" in one.get_params(deep=False) for one in estimators_in(node[OBJECT]))
    return "trainer" in parameters(node) or any(
        takes_trainer(inner) for inner in node.values() if isinstance(inner, dict)
    )


def nested_parts(node: Settings) -> Iterator[tuple[str, Settings]]:
    """Yield the encoder, the aggregator and each objective of a learner, with their paths."""
    objectives = node["objectives"] if isinstance(node.get("objectives"), dict) else {}
    parts = {name: node.get(name) for name in NAMED_PARTS} | {f"objectives.{k}": v for k, v in objectives.items()}
    return ((path, part) for path, part in parts.items() if isinstance(part, dict) and "_target_" in part)


def short_names(node: Settings) -> dict[str, list[str]]:
    """Map each setting that only a learner's parts take, such as `alpha`, to its paths in the node."""
    own, paths = parameters(node), dict[str, list[str]]()
    for path, part in nested_parts(node):
        for name in parameters(part).keys() - {*own, "blueprint"}:
            paths.setdefault(name, []).append(f"{path}.{name}")
    return paths


def put(node: Settings, path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for parent in parents:
        node = node[parent]
    node[last] = value


def merged(node: Settings, over: Settings) -> Settings:
    """Merge at every depth. A node that names another `_target_` replaces the one that is there.

    >>> merged({"trainer": {"max_epochs": 5, "precision": 32}}, {"trainer": {"max_epochs": 7}})
    {'trainer': {'max_epochs': 7, 'precision': 32}}
    """
    result = dict(node)
    for key, value in over.items():
        old = node.get(key)
        is_same_part = isinstance(old, dict) and isinstance(value, dict)
        if is_same_part and "_target_" in value:
            is_same_part = value["_target_"] == node[key].get("_target_")
        result[key] = merged(node[key], value) if is_same_part else value
    return result


def flatten(node: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
