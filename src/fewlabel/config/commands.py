"""The commands and calls that a cell's record keeps, to be printed and pasted. Whoever prints one adds its `out`."""

import shlex
from typing import Any

from fewlabel.config.estimators import ESTIMATOR_GROUPS
from fewlabel.config.hydra_internals import PRIMARY
from fewlabel.config.job import Job
from fewlabel.config.literals import as_override
from fewlabel.config.naming import Change, changed_protocol
from fewlabel.config.nodes import USE_KEYS, Node, key_for_kind
from fewlabel.config.specs import SUPERVISED, Spec
from fewlabel.core.messages import as_argument
from fewlabel.data.dataset import Source

# These say how a study runs, and not what it computes.
RUN_OPTIONS = ("out", "workers", "repeats_per_job", "report", "by", "tracker")
FIT_PROTOCOL = (
    "seed",
    "sampling",
    "validation",
    "splits",
    "overlap",
    "holdout",
)  # the `protocol.*` that `fit` takes as arguments


def run_command(job: Job) -> str:
    """Return what runs the job again, with its twin: a command, or a Python call if it was given objects."""
    return _run_call(job) if job.objects.groups else _command("run", job, job.given)


def fit_command(job: Job, name: str, spec: Spec) -> str:
    """Return the command that trains the job's method, or its twin of this name. A job with objects has none."""
    if job.objects.groups:
        return ""
    unused = [group for group in ("prelabel", "classifier") if group not in spec]
    if spec["method"] is SUPERVISED:
        unused += ["method", "per_method"]
    replaced = ("dataset", "method", "protocol.labels", "protocol.repeats")
    given: Node = {"dataset": job.names["dataset"]}
    given |= {key: value for key, value in job.given.items() if key not in replaced and _group(key) not in unused}
    given["method"] = spec["method"].name
    if name != spec["method"].name:
        given["method.unlabelled"] = "ignored"
    has_config = job.experiment or job.files.primary != PRIMARY  # whose choices `fit` would keep
    if has_config and "prelabel" in unused and "prelabel" in job.given:
        given["prelabel"] = None
    if has_config or job.settings["protocol"]["labels"]:
        given["protocol.labels"] = job.settings["protocol"]["labels"]
    return _command("fit", job, given)


def fit_arguments(job: Job, source: Source, spec: Spec, changes: list[Change]) -> Node:
    """Return the arguments, but the data and `out`, with which `fewlabel.fit` trains the method of this spec."""
    settings = {_key_of(change, job, source): change.value for change in changes}
    for group in spec.keys() & job.objects.estimators.keys():  # even a usual value may replace an estimator's own
        settings |= {f"trainer.{key}": value for key, value in spec[group].node.get("trainer", {}).items()}
    method = spec["method"]
    settings |= {f"method.{key}": method.node[key] for key in USE_KEYS if method.node[key] != method.usual[key]}
    if job.from_python:  # the data may be the name of a config
        settings |= {f"dataset.{key}": value for key, value in job.explicit.get("dataset", {}).items()}
    arguments: Node = {group: choice.printed_name for group, choice in spec.items() if not choice.is_default}
    arguments |= {"labels": job.settings["protocol"]["labels"]} | changed_protocol(job, FIT_PROTOCOL)
    return _with_settings(arguments, settings, job)


def _key_of(change: Change, job: Job, source: Source) -> str:
    """Return the key of a setting that makes this change, and no other."""
    is_of_trainer = change.path.startswith("trainer.")
    if is_of_trainer and job.settings["trainer"].get(change.path.removeprefix("trainer.")) == change.value:
        return change.name
    if change.group == "method" and job.settings.get("method", {}).get("role") == "by_kind":
        return f"method.{key_for_kind(job.settings['method'], source.content, source.outcome)}.{change.path}"
    return f"{change.group}.{change.path}" if is_of_trainer else change.name


def _run_call(job: Job) -> str:
    settings = _what_is_computed(job.given)
    settings |= {group: own.printed_name for group, own in job.objects.estimators.items()}
    data = repr(settings.pop("dataset")) if "dataset" in settings else "data"
    method = repr(settings.pop("method", job.names["method"]))
    arguments = {group: settings.pop(group) for group in ESTIMATOR_GROUPS if group in settings}
    arguments |= changed_protocol(job, ("folds", "repeats", *FIT_PROTOCOL))
    settings = {key: value for key, value in settings.items() if _group(key) != "protocol"}
    arguments = {"labels": job.settings["protocol"]["labels"]} | _with_settings(arguments, settings, job)
    return f"fewlabel.run({', '.join([data, method, *map(as_argument, arguments, arguments.values())])})"


def _with_settings(arguments: Node, settings: Node, job: Job) -> Node:
    """Add the arguments `settings` and `config_dir`, and leave out all that are empty."""
    folder = job.files.folder
    arguments = arguments | {"settings": settings, "config_dir": folder and str(folder)}
    return {key: value for key, value in arguments.items() if value not in (None, {})}


def _command(name: str, job: Job, given: dict[str, Any]) -> str:
    words = ["fewlabel", name]
    if job.files.folder:
        words += ["--config-dir", str(job.files.folder)]
    if job.files.primary != PRIMARY:
        words += ["--config-name", job.files.primary]
    return shlex.join(words + [as_override(key, value) for key, value in _what_is_computed(given).items()])


def _what_is_computed(given: Node) -> Node:
    return {key: value for key, value in given.items() if _group(key) not in RUN_OPTIONS and key != "protocol.twins"}


def _group(key: str) -> str:
    return key.partition(".")[0]
