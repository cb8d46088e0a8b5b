"""What a cell is called: by its configs' names, and by the settings in which it differs from them."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from fewlabel.config.choices import Choice
from fewlabel.config.files import ConfigFiles
from fewlabel.config.job import Job
from fewlabel.config.nodes import OPTION, USE_KEYS, Node, group_of, parameters, short_names
from fewlabel.config.specs import Spec, validation_share

# Where the files are, and the default budget, name nothing: the data's fingerprint and protocol.labels do.
NOT_NAMING_DATA = ("path", "labels", "slides", "budget", "name")


class Change(NamedTuple):
    """A setting of a method's part that differs from its config file."""

    group: str
    path: str  # in the group's node
    name: str  # as a user would type it
    value: Any
    default: Any


def changes_in(spec: Spec, files: ConfigFiles) -> list[Change]:
    """Return the settings in which a method's parts differ from their configs."""
    changes = []
    for group, choice in spec.items():
        usual = choice.usual | {"trainer": files.defaults()["trainer"] | choice.usual_trainer}
        short = {path: name for name, paths in short_names(choice.node).items() for path in paths}
        for path, value, default in _differences(choice.node, usual, files):
            name = path if path.startswith("trainer.") else f"{group}.{_shortened(path, short)}"
            changes.append(Change(group, path, name, value, default))
    return changes


def variant(job: Job, spec: Spec, changes: list[Change]) -> list[str]:
    """Return what tells a cell from others of its dataset, method, classifier and budget, as key=value."""
    settings: Node = {}
    for group in ("embedding", "prelabel"):
        if group in spec and not spec[group].is_default:
            settings[group] = spec[group].name
    usual = job.files.defaults("dataset", job.names["dataset"]) if job.objects.dataset is None else {}
    settings |= {
        f"dataset.{key}": value for key, value in sorted(data_settings(job).items()) if value != usual.get(key)
    }
    keys = ("seed", "sampling") if job.has_design else ("folds", "seed", "sampling")
    settings |= {f"protocol.{key}": value for key, value in changed_protocol(job, keys).items()}
    if validation := validation_share(job, spec):
        settings["protocol.validation"] = validation
    for group, choice in spec.items():
        settings |= _naming_settings(group, choice, changes)
    return _words(settings)


def part_name(group: str, choice: Choice, changes: list[Change]) -> str:
    """Return the name under which a study notices that one part's code has changed."""
    return " ".join([f"{group}={choice.name}", *sorted(_words(_naming_settings(group, choice, changes)))])


def data_settings(job: Job) -> Node:
    """Return the settings that say how the job's data were read."""
    dataset = job.objects.dataset
    settings = job.settings["dataset"] if dataset is None else getattr(dataset, "settings", {})
    return {key: value for key, value in settings.items() if key not in NOT_NAMING_DATA}


def changed_protocol(job: Job, keys: tuple[str, ...]) -> Node:
    """Return those of these `protocol.*` settings that are not the built-in ones."""
    protocol, usual = job.settings["protocol"], job.files.defaults()["protocol"]
    return {key: protocol[key] for key in keys if protocol[key] != usual[key]}


def _differences(node: Node, usual: Node, files: ConfigFiles, prefix: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Yield the path, value and default of each setting that is not as in `usual`."""
    for key, value in node.items():
        default = usual[key] if key in usual else parameters(node).get(key)
        if key in (OPTION, *USE_KEYS) or value == default:
            continue
        if isinstance(value, dict) and OPTION in value:
            option = files.defaults(group_of(prefix + key) or key, value[OPTION])
            if default not in (option, value[OPTION]):
                yield prefix + key, value[OPTION], None
            yield from _differences(value, option, files, f"{prefix}{key}.")
        elif isinstance(value, dict):
            yield from _differences(value, default if isinstance(default, dict) else {}, files, f"{prefix}{key}.")
        elif not (isinstance(default, str) and "${" in default):
            yield prefix + key, value, default


def _shortened(path: str, short: dict[str, str]) -> str:
    parent, _, last = path.rpartition(".")
    if parent in short:  # a value for one kind of instance lies a level deeper
        return f"{short[parent]}.{last}"
    return short.get(path, path)


def _naming_settings(group: str, choice: Choice, changes: list[Change]) -> Node:
    settings = {change.name: change.value for change in changes if change.group == group}
    return settings | {f"{group}.{key}": text for key, text in choice.naming_arguments.items()}


def _words(settings: Node) -> list[str]:
    return [f"{key}={_text(value)}" for key, value in settings.items()]


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_text, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
