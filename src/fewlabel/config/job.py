"""A job: all the settings of one combination in a sweep, from the config files and from what the user gave."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from omegaconf import OmegaConf

from fewlabel.config.choices import Choice
from fewlabel.config.estimators import OwnEstimator
from fewlabel.config.files import CHOICE_KEYS, ConfigFiles, explained
from fewlabel.config.literals import LITERAL_KEYS, as_override, escaped
from fewlabel.config.nodes import NAMED_PARTS, OPTION, Node, counterparts, for_kind, group_of, merged
from fewlabel.core.errors import InputError
from fewlabel.data.dataset import Source
from fewlabel.outcomes.base import Outcome

PRETRAINED = "pretrained"
# The settings that only that embedding has. To give one is to choose it.
ENCODER_KEYS = {f"embedding.{name}" for name in ("model", "size", "prompt", "precision")}


@dataclass(frozen=True)
class Objects:
    """What a Python call gave as objects, in place of the names of configs."""

    dataset: Source | None
    estimators: Mapping[str, OwnEstimator]  # by group

    @property
    def groups(self) -> list[str]:
        """The groups that need no config."""
        return [*self.estimators] if self.dataset is None else ["dataset", *self.estimators]


NO_OBJECTS = Objects(None, {})


@dataclass(frozen=True)
class Job:
    """One dataset, method and protocol, as plain settings."""

    files: ConfigFiles
    given: dict[str, Any]  # what the user gave, by dotted key
    settings: Node  # everything, resolved. A group that was given as an object is not in it.
    explicit: Node  # the part of `settings` that `given` decided
    names: dict[str, str]  # of the config that holds in each group
    objects: Objects
    from_python: bool

    @property
    def experiment(self) -> str | None:
        """The name of its experiment, if it has one."""
        return self.given.get("experiment")

    @property
    def overrides(self) -> list[str]:
        """What the user gave, as the words of a command line."""
        return [as_override(key, value) for key, value in self.given.items()]

    @property
    def has_prelabel(self) -> bool:
        """Whether a table method is to label the bags first."""
        return "prelabel" in self.objects.estimators or bool(self.settings["prelabel"])

    @property
    def has_design(self) -> bool:
        """Whether given splits or held-out sites take the place of random folds."""
        return any(self.settings["protocol"][key] is not None for key in ("splits", "holdout"))

    def choice(self, group: str, kind: str = "table", outcome: Outcome | None = None) -> Choice:
        """Return the config or estimator of a group, for data of this kind and outcome."""
        if group in self.objects.estimators:
            return self.objects.estimators[group]
        node = self.settings[group]
        usual = self.files.defaults(group, self.names[group])
        if group in ("method", "prelabel"):
            node, usual = for_kind(node, kind, outcome), for_kind(usual, kind, outcome)
        elif group == "classifier":
            node, usual = counterparts(node, usual, self.explicit.get(group, {}), outcome)
        return Choice(self.names[group], node, usual).with_known_use()


def make_job(
    files: ConfigFiles, given: dict[str, Any], objects: Objects = NO_OBJECTS, from_python: bool = False
) -> Job:
    """Load the configs that `given` names, and merge its other values over them. Unknown keys are caught later."""
    given = {_as_setting(key): value for key, value in given.items()}
    config, names = files.load(named_configs(given))
    values = dict(_values(given))
    parts = {key: node for key, value in values.items() if (node := _config_named(key, value, files))}
    values = parts | {key: value for key, value in values.items() if key not in parts}  # a part, then its settings
    with explained():
        for key, value in values.items():
            replaces_part = key in parts or (key.rpartition(".")[2] in NAMED_PARTS and isinstance(value, list))
            value = escaped(value) if key in LITERAL_KEYS else value
            OmegaConf.update(config, key, value, merge=not replaces_part, force_add=True)
        OmegaConf.set_struct(config, False)
        for group in objects.groups:
            del config[group]
        settings: Any = OmegaConf.to_container(config, resolve=True)
    places: Node = {}
    for key, value in values.items():
        places = merged(places, _nested(key, value))
    return Job(files, given, settings, _values_at(places, settings), names, objects, from_python)


def named_configs(given: Mapping[str, Any]) -> dict[str, str]:
    """Return those of the given settings that choose a config file."""
    names = {key: "null" if value is None else str(value) for key, value in given.items() if key in CHOICE_KEYS}
    if "embedding" not in names and given.keys() & ENCODER_KEYS:
        names["embedding"] = PRETRAINED
    if names.get("prelabel") in ("null", "none"):
        del names["prelabel"]
    return names


def _as_setting(key: str) -> str:
    """Return the setting for an override that puts a config into a package.

    >>> _as_setting("objective@method.objectives.mine"), _as_setting("method@prelabel")
    ('method.objectives.mine', 'prelabel')
    """
    group, has_package, package = key.partition("@")
    if not has_package or key == "method@prelabel":
        return package or key
    if group_of(package) != group.lstrip("/"):
        raise InputError(f"{package} takes no config of {group}. Put that into the defaults list of a config of yours.")
    return package


def _config_named(key: str, value: Any, files: ConfigFiles) -> Node | None:
    """Return the node of an objective, a logger or callbacks that are given by name, or by a list of names."""
    group = group_of(key)
    if group is None or group in NAMED_PARTS:  # those wait until their strongest value is known
        return None
    if group != "objective" and isinstance(value, list) and all(isinstance(name, str) for name in value):
        return {name: _config_named(key, name, files) or name for name in value}
    if group == "objective" and isinstance(value, str):
        files.check_option(group, value)
    if isinstance(value, str) and value in files.options(group):
        return copy.deepcopy(files.defaults(group, value)) | {OPTION: value}
    return None


def _values(given: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the other settings. A part that is given by name has no node yet, so its settings go by short names.

    >>> dict(_values({"method": "ad_mil", "method.aggregator": "top", "method.aggregator.k": 3}))
    {'method.aggregator': 'top', 'method.k': 3}
    """
    by_name = tuple(f"method.{part}." for part in NAMED_PARTS if f"method.{part}" in given)
    for key, value in given.items():
        if key.startswith(by_name):
            yield f"method.{key.split('.', 2)[2]}", value
        elif key not in CHOICE_KEYS:
            yield key, value


def _nested(key: str, value: Any) -> Node:
    first, _, rest = key.partition(".")
    return {first: _nested(rest, value) if rest else value}


def _values_at(places: Any, settings: Any) -> Any:
    """
    >>> _values_at({"a": {"b": "${c}"}}, {"a": {"b": 1, "d": 2}, "c": 1})
    {'a': {'b': 1}}
    """
    if not (isinstance(places, dict) and isinstance(settings, dict)):
        return copy.deepcopy(settings)
    return {key: _values_at(inner, settings[key]) for key, inner in places.items() if key in settings}
