"""Which value holds where a setting is given in several places.

From the weakest to the strongest: the config files, a file's `per_method`, the overrides, and an override of
`per_method`.
"""

import copy

from fewlabel.checks import check_choice
from fewlabel.config.choices import Choice
from fewlabel.config.files import ConfigFiles
from fewlabel.config.job import Job
from fewlabel.config.nodes import (
    NAMED_PARTS,
    OPTION,
    Node,
    flatten,
    is_lightning_module,
    merged,
    parameters,
    put,
    short_names,
    takes_trainer,
)


def per_method(settings: Node, job: Job) -> Node:
    """Return what `per_method` holds for the job's method."""
    return settings.get("per_method", {}).get(job.names["method"]) or {}


def strongest_values(job: Job, group: str) -> Node:
    """Return a group's node with the strongest value of each setting, in the part that takes it."""
    node, *layers = copy.deepcopy([job.settings[group], *_layers(job, group)])
    strength: dict[str, int] = {}
    for number, layer in enumerate(layers, start=1):
        layer = _for_parts_of(node, layer)
        node = merged(node, layer)
        strength |= {path: number for path, _ in flatten(layer)}
        if number == 1:  # all that files say is in the node now
            node = _without_trainer_settings(node, set(job.explicit.get("trainer", ())))
    _load_named_parts(node, job.files)
    for name, paths in short_names(node).items():
        if name in node:
            value = node.pop(name)
            for path in paths:
                if strength.get(name, 0) >= strength.get(path, 0):
                    put(node, path, value)
    if node.get("role") == "by_kind":
        _pass_to_kinds(node, "unlabelled" in strength)
    return node


def with_trainer(job: Job, group: str, choice: Choice) -> Choice:
    """Give the job's `trainer.*` settings to a choice that holds a network."""
    if not choice.takes_trainer:
        return choice
    trainer, usual = job.settings["trainer"], job.files.defaults()["trainer"]
    explicit = job.explicit.get("trainer", {})
    asked = {key: value for key, value in trainer.items() if value != usual.get(key) or key in explicit}
    of_this_group = {key for layer in _layers(job, group) for key in layer.get("trainer") or ()}
    asked |= {key: value for key, value in (choice.node.get("trainer") or {}).items() if key in of_this_group}
    return choice.with_trainer(trainer, asked)


def _layers(job: Job, group: str) -> list[Node]:
    """Return the settings that lie over a group's config, from the weakest to the strongest."""
    explicit = job.explicit.get(group, {})
    if group == "method":
        return [per_method(job.settings, job), explicit, per_method(job.explicit, job)]
    return [{}, explicit]


def _for_parts_of(node: Node, layer: Node) -> Node:
    """Return the layer with short names for the settings of a part that is still only a name in the node."""
    for part in NAMED_PARTS:
        inner = layer.get(part)
        if isinstance(node.get(part), str | list) and isinstance(inner, dict) and "_target_" not in inner:
            layer = {key: value for key, value in layer.items() if key != part} | inner
    return layer


def _without_trainer_settings(node: Node, names: set[str]) -> Node:
    """Return a copy in which no network has its own value for these settings of the trainer."""
    node = {key: _without_trainer_settings(one, names) if isinstance(one, dict) else one for key, one in node.items()}
    if isinstance(node.get("trainer"), dict):
        node["trainer"] = {name: value for name, value in node["trainer"].items() if name not in names}
    return node


def _load_named_parts(node: Node, files: ConfigFiles) -> None:
    """Replace the name of an encoder, aggregator, optimiser or scheduler by its config."""
    for part in NAMED_PARTS:
        if isinstance(name := node.get(part), str) and part in parameters(node) and not is_lightning_module(node):
            if name in files.options(part):
                node[part] = copy.deepcopy(files.defaults(part, name)) | {OPTION: name}
            elif part != "encoder" and "objectives" in parameters(node):
                check_choice(f"method.{part}", name, files.options(part))


def _pass_to_kinds(node: Node, overrides_unlabelled: bool) -> None:
    """Give what was set for a whole `by_kind` method to its config for each kind of data."""
    # Asked only if need be, since it imports the networks, which a table's method may not need.
    trainer = node.pop("trainer") if "trainer" in node and takes_trainer(node) else None
    for kind in {"table", "bags", "embeddings", "scores", "bag_scores"} & node.keys():
        if trainer and takes_trainer(node[kind]):
            node[kind] = merged(node[kind], {"trainer": trainer})
        if overrides_unlabelled:
            node[kind]["unlabelled"] = node["unlabelled"]
