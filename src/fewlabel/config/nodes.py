"""Config nodes, which are plain dicts of settings. One that has a `_target_` describes a call of it."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

from fewlabel.outcomes.base import Outcome
from fewlabel.parts.building import locate

Node = dict[str, Any]

OPTION = "_option_"  # the name by which a nested part was chosen, as in method.aggregator=<name>
NAMED_PARTS = ("encoder", "aggregator", "optimizer", "scheduler")  # nested parts with a config group of their own
COUNTERPARTS = "for_outcome"  # in a classifier's config: what takes its place, by the kind of outcome
LIGHTNING_LEARNER = {"_target_": "fewlabel.mil.lightning.LightningLearner"}  # which trains a plain LightningModule
USE_KEYS = ("role", "unlabelled")
# Keys that say how a method or dataset is used, and are not passed to its `_target_`.
RESERVED = {"method": USE_KEYS, "prelabel": USE_KEYS, "dataset": ("budget",)}


def parameters(node: Node) -> dict[str, Any]:
    """Return the arguments that a node's target takes, with their defaults. With **kwargs it takes the node's too."""
    if "_target_" not in node:
        return {}
    found = inspect.signature(locate(node["_target_"])).parameters.values()
    takes_any = any(one.kind is one.VAR_KEYWORD for one in found)
    named = {one.name: None if one.default is one.empty else one.default for one in found}
    named.pop("random_state", None)  # seeds come from protocol.seed
    if is_lightning_module(node):
        named = {key: value for key, value in parameters(LIGHTNING_LEARNER).items() if key != "module"} | named
    return dict.fromkeys(node if takes_any else ()) | named


def is_lightning_module(node: Node) -> bool:
    """Tell whether a node's target is a LightningModule. This imports no Lightning for one that is not."""
    return "_target_" in node and is_lightning_class(locate(node["_target_"]))


def is_lightning_class(target: Any) -> bool:
    """Tell whether this is a subclass of a LightningModule."""
    return isinstance(target, type) and any(base.__name__ == "LightningModule" for base in target.__mro__)


def group_of(key: str) -> str | None:
    """Return the config group whose names this setting takes, if it is a nested part.

    >>> [group_of(key) for key in ("method.objectives.mine", "trainer.callbacks.stop", "method.encoder", "method.k")]
    ['objective', 'callbacks', 'encoder', None]
    """
    if found := re.search(r"(?:^|\.)(?:(objective)s\.[\w-]+|trainer\.(callbacks|logger)(?:\.[\w-]+)?)$", key):
        return found[1] or found[2]
    return last if (last := key.rpartition(".")[2]) in NAMED_PARTS else None


def takes_trainer(node: Node) -> bool:
    """Tell whether a node's target, or one inside it, has an argument named `trainer`."""
    inner_nodes = (value for value in node.values() if isinstance(value, dict))
    return "trainer" in parameters(node) or any(map(takes_trainer, inner_nodes))


def short_names(node: Node) -> dict[str, list[str]]:
    """Map each setting that only a learner's parts take, such as `alpha`, to its paths in the node."""
    if is_lightning_module(node):  # its own optimizer and scheduler are its arguments
        return {}
    parts = {name: node.get(name) for name in NAMED_PARTS}
    if isinstance(node.get("objectives"), dict):
        parts |= {f"objectives.{name}": objective for name, objective in node["objectives"].items()}
    taken = {*parameters(node), "blueprint"}
    paths: dict[str, list[str]] = {}
    for path, part in parts.items():
        if isinstance(part, dict):
            for name in parameters(part).keys() - taken:
                paths.setdefault(name, []).append(f"{path}.{name}")
    return paths


def for_kind(method: Node, kind: str, outcome: Outcome | None) -> Node:
    """Return a method's node for data of this content, with its `role` and `unlabelled` filled in."""
    use = {"role": "labeler", "unlabelled": method.get("unlabelled", "used")}
    if is_lightning_module(method):
        use = {"role": "bags", "unlabelled": "auto"}
    return use | (method[key_for_kind(method, kind, outcome)] if method.get("role") == "by_kind" else method)


def key_for_kind(method: Node, kind: str, outcome: Outcome | None) -> str:
    """Return which of a `by_kind` method's configs serves data of this content and outcome."""
    if outcome and not outcome.is_discrete and (key := "bag_scores" if kind == "bags" else "scores") in method:
        return key
    if kind in ("table", "bags"):
        return kind
    if "embeddings" in method:
        return "embeddings"
    return "bags" if kind == "images" else "table"


def counterparts(node: Node, usual: Node, given: Node, outcome: Outcome | None) -> tuple[Node, Node]:
    """Return a classifier's node and its usual one, for this outcome. A counterpart gets the `given` settings."""
    own, usual_own = ({key: value for key, value in one.items() if key != COUNTERPARTS} for one in (node, usual))
    if outcome is None or outcome.kind not in usual.get(COUNTERPARTS, {}):
        return own, usual_own
    changed = {key: value for key, value in own.items() if key in given or value != usual_own.get(key)}
    return node[COUNTERPARTS][outcome.kind] | changed, usual[COUNTERPARTS][outcome.kind]


def put(node: Node, path: str, value: Any) -> None:
    """Set the value at a dotted path, in place."""
    *parents, last = path.split(".")
    for parent in parents:
        node = node[parent]
    node[last] = value


def merged(node: Node, over: Node) -> Node:
    """Merge at every depth. A node that names another `_target_` replaces the one that is there.

    >>> merged({"trainer": {"max_epochs": 5, "precision": 32}}, {"trainer": {"max_epochs": 7}})
    {'trainer': {'max_epochs': 7, 'precision': 32}}
    """
    result = dict(node)
    for key, value in over.items():
        is_same_part = isinstance(node.get(key), dict) and isinstance(value, dict)
        if is_same_part and "_target_" in value:
            is_same_part = value["_target_"] == node[key].get("_target_")
        result[key] = merged(node[key], value) if is_same_part else value
    return result


def flatten(node: Node, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each value that is not itself a node, with its dotted path."""
    for key, value in node.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
