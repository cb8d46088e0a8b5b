"""Which value holds where a setting is given in several places.

From the weakest to the strongest: the config files, a file's `per_method`, the overrides, and an override of
`per_method`.
"""

import copy

from fewlabel.checks import check_choice
from fewlabel.config.compose import Composer, Job
from fewlabel.config.nodes import (
    NAMED_PARTS,
    OPTION,
    Settings,
    flatten,
    merged,
    parameters,
    put,
    short_names,
    takes_trainer,
)


def layers_of(job: Job, group: str) -> list[Settings]:
    """Return the settings that lie over a group's config, from the weakest to the strongest."""
    typed = job.typed.get(group, {})
    return [per_method(job.settings, job), typed, per_method(job.typed, job)] if group == "method" else [{}, typed]


def per_method(settings: Settings, job: Job) -> Settings:
    """Return what `per_method` holds for the job's method."""
    return settings.get("per_method", {}).get(job.choices["method"]) or {}


def settled(job: Job, group: str, composer: Composer) -> Settings:
    """Return a group's node with the strongest value of each setting, in the part that takes it."""
    node, strength = job.settings[group], dict[str, int]()
    for number, layer in enumerate(copy.deepcopy(layers_of(job, group)), start=1):
        layer = _for_parts_of(node, layer)
        node = merged(node, layer)
        strength |= dict.fromkeys(dict(flatten(layer)), number)
        if number == 1:  # all that files say is in the node now
            node = _without_trainer_settings(node, set(job.typed.get("trainer", ())))
    _place_named_parts(node, composer)
    for name, paths in short_names(node).items():
        for path in paths if name in node else ():
            if strength.get(name, 0) >= strength.get(path, 0):
                put(node, path, node[name])
        node.pop(name, None)
    if node.get("role") == "by_kind":
        _pass_to_kinds(node, "unlabelled" in strength)
    return node


def _for_parts_of(node: Settings, layer: Settings) -> Settings:
    """Return the layer with short names for the settings of a part that is still only a name in the node."""
    for part in NAMED_PARTS:
        inner = layer.get(part)
        if isinstance(node.get(part), str | list) and isinstance(inner, dict) and "_target_" not in inner:
            layer = {key: value for key, value in layer.items() if key != part} | inner
    return layer


def _without_trainer_settings(node: Settings, names: set[str]) -> Settings:
    """Return a copy in which no network has its own value for these settings of the trainer."""
    node = {key: _without_trainer_settings(one, names) if isinstance(one, dict) else one for key, one in node.items()}
    if isinstance(node.get("trainer"), dict):
        node["trainer"] = {name: value for name, value in node["trainer"].items() if name not in names}
    return node


def _place_named_parts(node: Settings, composer: Composer) -> None:
    """Replace the name of an encoder or aggregator by its config."""
    for part in NAMED_PARTS:
        if isinstance(name := node.get(part), str) and part in parameters(node):
            if name in composer.options(part):
                node[part] = copy.deepcopy(composer.defaults(part, name)) | {OPTION: name}
            elif part == "aggregator" and "objectives" in parameters(node):
                check_choice("method.aggregator", name, composer.options(part))


def _pass_to_kinds(node: Settings, overrides_unlabelled: bool) -> None:
    """Give what was set for a whole `by_kind` method to its configs for tables and for bags."""
    # Asked only if need be, since it imports the networks, which a table's method may not need.
    trainer = node.pop("trainer") if "trainer" in node and takes_trainer(node) else None
    for kind in {"table", "bags"} & node.keys():
        if trainer and takes_trainer(node[kind]):
            node[kind] = merged(node[kind], {"trainer": trainer})
        if overrides_unlabelled:
            node[kind]["unlabelled"] = node["unlabelled"]
