"""From a job to the methods that it asks for, each named by the settings in which it differs from its configs."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from fewlabel.config.assemble import Change, build_method, load_source
from fewlabel.config.compose import Composer, Job
from fewlabel.config.designs import Designs, has_design
from fewlabel.config.hydra_internals import PRIMARY
from fewlabel.config.literals import LIST_KEYS
from fewlabel.config.nodes import OBJECT, OPTION, RESERVED, Settings, parameters, short_names
from fewlabel.config.objects import changed_arguments, printed_name
from fewlabel.config.precedence import layers_of
from fewlabel.config.specs import for_kind, method_spec, own_trainer, twin_of, with_trainer
from fewlabel.core.messages import as_typed
from fewlabel.data.dataset import Source
from fewlabel.data.examples import Bags
from fewlabel.labelling.rounds import Rounds
from fewlabel.methods.clinical import WithClinical
from fewlabel.study.plan import Candidate, Plan, Planner
from fewlabel.study.protocol_checks import with_possible_folds
from fewlabel.study.splits import Protocol

# Where the files are, and the default budget, name nothing: the data's fingerprint and protocol.labels do.
UNSAID_OF_DATA = ("path", "labels", "slides", "budget", "name")
# How a command runs, not what it computes.
OF_THE_COMMAND = ("out", "workers", "repeats_per_job", "report", "tracker", "protocol.twins")
FROM_PYTHON = "fewlabel.run(..., twins=True) in Python, with"


def plan_jobs(composer: Composer, jobs: list[Job]) -> list[list[Plan]]:
    """Return each job's cells: its twin's, if it has one, and then its own. Each dataset is read once."""
    load, planner, plans = (
        cache(lambda text: load_source(json.loads(text))),
        Planner(composer.in_session),
        list[list[Plan]](),
    )
    designs, marking = Designs(), cache(Rounds.read(Path(jobs[0].settings["out"]).expanduser()).marking)
    for job in jobs:
        node, asked = job.settings["dataset"], job.settings["protocol"]
        source = marking(node[OBJECT] if OBJECT in node else load(json.dumps(node, sort_keys=True)))
        candidate = CandidateMaker(composer, job, source).with_twin()
        protocol = with_possible_folds(designs.applied(protocol_of(job), job, source), source)
        plans.append(list(planner.plans(candidate, source, protocol, asked["repeats"], asked["twins"])))
    return plans


def protocol_of(job: Job) -> Protocol:
    """Return the protocol with random folds, which is all that training on everything needs."""
    asked = job.settings["protocol"]
    return Protocol(asked["folds"], asked["seed"], asked["labels"], asked["sampling"])


class CandidateMaker:
    def __init__(self, composer: Composer, job: Job, source: Source) -> None:
        self.composer, self.job, self.source = composer, job, source

    def alone(self) -> Candidate:
        return self._candidate(self.job.choices["method"], method_spec(self.job.settings, self.source.kind))

    def with_twin(self) -> Candidate:
        twin = twin_of(self.job.settings, self.source.kind, self.job.choices["method"])
        return replace(self.alone(), twin=twin and self._candidate(*twin))

    def _candidate(self, name: str, spec: Settings) -> Candidate:
        spec = {group: self._with_trainer(group, node) for group, node in spec.items()}
        changes = {group: list(self._changes(group, node)) for group, node in spec.items()}
        method, parts = build_method(spec, [change for same in changes.values() for change in same])
        method = WithClinical(method) if _has_clinical(self.source) else method
        said = {group: {change.name: change.value for change in same} for group, same in changes.items()}
        shown: Settings = {group: self.job.choices[group] for group in ("embedding", "prelabel") if group in spec}
        shown |= self._changes_of_the_data()
        for same in said.values():
            shown |= same
        return Candidate(
            name=name,
            method=method,
            unlabelled=spec["method"]["unlabelled"],
            classifier=self.job.choices["classifier"] if "classifier" in spec else "",
            variant=_as_variant(shown),
            named_parts={
                " ".join([f"{group}={self.job.choices[group]}", *sorted(_as_variant(said[group]))]): part
                for group, part in parts.items()
            },
            settings={"dataset": self._data_settings | {"name": self.source.name}} | _as_plain(spec),
            command=self._command("run", self.job.overrides),
            fit_command=self._command("fit", self._fit_overrides(name, spec)),
            fit_arguments=self._fit_arguments(name, spec, [change for same in changes.values() for change in same]),
        )

    def _usual(self, group: str, node: Settings) -> Settings:
        """Return a node as its config file has it."""
        if OBJECT in node or "_target_" not in node:
            return {}
        usual = self.composer.defaults(group, self.job.choices[group])
        return for_kind(usual, self.source.kind if group == "method" else "table") if group in RESERVED else usual

    def _with_trainer(self, group: str, node: Settings) -> Settings:
        trainer, usual = self.job.settings["trainer"], self.composer.defaults()["trainer"]
        typed = self.job.typed.get("trainer", {})
        asked = {key: value for key, value in trainer.items() if value != usual.get(key) or key in typed}
        of_this_one = {key for layer in layers_of(self.job, group) for key in layer.get("trainer") or ()}
        asked |= {key: value for key, value in (node.get("trainer") or {}).items() if key in of_this_one}
        return with_trainer(node, self._usual(group, node), {} if OBJECT in node else trainer, asked)

    def _changes(self, group: str, node: Settings) -> Iterator[Change]:
        usual = self._usual(group, node)
        usual = usual | {"trainer": self.composer.defaults()["trainer"] | own_trainer(usual)}
        short = {path: name for name, paths in short_names(node).items() for path in paths}
        for path, value, default in self._differences(node, usual, ""):
            parent, _, last = path.rpartition(".")  # a value for one kind of instance lies a level deeper
            name = short.get(path) or (f"{short[parent]}.{last}" if parent in short else path)
            yield Change(f"{group}.{path}", name if path.startswith("trainer.") else f"{group}.{name}", value, default)
        if OBJECT in node and self.job.choices[group] == type(node[OBJECT]).__name__:  # it was given no name
            yield from (
                Change("", f"{group}.{key}", text, None) for key, text in changed_arguments(node[OBJECT]).items()
            )

    def _differences(self, node: Settings, usual: Settings, prefix: str) -> Iterator[tuple[str, Any, Any]]:
        """Yield the path, value and default of each setting that is not as in `usual`."""
        for key, value in node.items():
            default = usual[key] if key in usual else parameters(node).get(key)
            if key in (OBJECT, OPTION, *RESERVED["method"]) or value == default:
                continue
            if isinstance(value, dict) and OPTION in value:
                option = self.composer.defaults(key, value[OPTION])
                if option != default:
                    yield prefix + key, value[OPTION], None
                yield from self._differences(value, option, f"{prefix}{key}.")
            elif isinstance(value, dict):
                yield from self._differences(value, default if isinstance(default, dict) else {}, f"{prefix}{key}.")
            elif not (isinstance(default, str) and "${" in default):
                yield prefix + key, value, default

    @cached_property
    def _data_settings(self) -> Settings:
        node = self.job.settings["dataset"]
        given = getattr(node[OBJECT], "settings", {}) if OBJECT in node else node
        return {key: value for key, value in given.items() if key not in UNSAID_OF_DATA}

    def _changes_of_the_data(self) -> Settings:
        is_object = OBJECT in self.job.settings["dataset"]
        usual = {} if is_object else self.composer.defaults("dataset", self.job.choices["dataset"])
        changes = {f"dataset.{key}": value for key, value in self._data_settings.items() if value != usual.get(key)}
        protocol, usual = self.job.settings["protocol"], self.composer.defaults()["protocol"]
        keys = ("seed", "sampling") if has_design(self.job) else ("folds", "seed", "sampling")
        return dict(sorted(changes.items())) | {
            f"protocol.{key}": protocol[key] for key in keys if protocol[key] != usual[key]
        }

    def _fit_overrides(self, name: str, spec: Settings) -> list[str]:
        """Return the job's overrides, with those that `fit` needs to train this method, or its twin, as `run` did."""
        chosen, labels = self.job.choices["method"], self.job.settings["protocol"]["labels"]
        is_twin = name != chosen
        replaced = ["dataset=", "method=", "protocol.labels=", "protocol.repeats="]
        replaced += ["method.", "per_method"] * (is_twin and name == "supervised")
        replaced += ["prelabel"] * ("prelabel" not in spec) + ["classifier"] * ("classifier" not in spec)
        kept = [word for word in self.job.overrides if not word.lstrip("+").startswith(tuple(replaced))]
        kept += [f"method={chosen}", "method.unlabelled=ignored"] if name == f"{chosen}_twin" else [f"method={name}"]
        has_config = self.job.experiment or self.composer.config_name != PRIMARY  # whose choices `fit` would keep
        if has_config and "prelabel" not in spec and any(word.startswith("prelabel=") for word in self.job.overrides):
            kept.append("prelabel=null")
        if labels or has_config:
            kept.append(f"protocol.labels={_as_shown(labels)}")
        return [f"dataset={self.job.choices['dataset']}", *kept]

    def _fit_arguments(self, name: str, spec: Settings, changes: list[Change]) -> Settings:
        """Return the arguments, but the data and `out`, with which `fewlabel.fit` trains this method or its twin."""
        arguments: Settings = {group: printed_name(self.job, group) for group in spec}
        settings = {self._key_of(change): change.value for change in changes if change.path}
        if name == "supervised" != self.job.choices["method"]:  # the twin of a labeller
            arguments["method"] = name
        else:
            usual = self._use_by_default()
            settings |= {f"method.{key}": spec["method"][key] for key in usual if spec["method"][key] != usual[key]}
        if self.composer.in_session and OBJECT not in self.job.settings["dataset"]:
            settings |= {f"dataset.{key}": value for key, value in self.job.typed.get("dataset", {}).items()}
        protocol, usual = self.job.settings["protocol"], self.composer.defaults()["protocol"]
        keys = ("seed", "sampling", "splits", "overlap", "holdout")
        arguments |= {"labels": protocol["labels"]} | {
            key: protocol[key] for key in keys if protocol[key] != usual[key]
        }
        folder = self.composer.config_dir
        arguments |= {"settings": settings, "config_dir": folder and str(folder)}
        return {key: value for key, value in arguments.items() if value not in (None, {})}

    def _key_of(self, change: Change) -> str:
        """Return the key of an override that makes this change, and no other."""
        of_trainer = change.name.removeprefix("trainer.")
        if of_trainer != change.name and self.job.settings["trainer"].get(of_trainer) == change.value:
            return change.name
        if self.job.settings["method"].get("role") == "by_kind" and change.path.startswith("method."):
            return change.path.replace("method.", f"method.{self.source.kind}.", 1)
        return change.name if of_trainer == change.name else change.path

    def _use_by_default(self) -> Settings:
        """Return the method's `role` and `unlabelled` as its config has them, or as an estimator's own are."""
        node = self.job.settings["method"]
        if OBJECT in node:
            return {
                key: None if key in self.job.typed.get("method", {}) else node[key] for key in ("role", "unlabelled")
            }
        usual = for_kind(self.composer.defaults("method", self.job.choices["method"]), self.source.kind)
        return {key: usual[key] for key in ("role", "unlabelled")}

    def _command(self, command: str, overrides: list[str]) -> str:
        if any(isinstance(node, dict) and OBJECT in node for node in self.job.settings.values()):
            return FROM_PYTHON if command == "run" else ""
        words = [word for word in overrides if not word.lstrip("+").startswith(OF_THE_COMMAND)]
        folder = ["--config-dir", str(self.composer.config_dir)] if self.composer.config_dir else []
        folder += ["--config-name", self.composer.config_name] * (self.composer.config_name != PRIMARY)
        return " ".join([shlex.join(["fewlabel", command, *folder]), *map(self._pasteable, words)])

    def _pasteable(self, override: str) -> str:
        """Quote an override for the shell. A list of names has lost its own quotes, so it is written anew."""
        key = override.partition("=")[0].lstrip("+")
        names = self.job.settings["dataset"].get(key.removeprefix("dataset."))
        return as_typed(key, names) if key in LIST_KEYS and isinstance(names, list) else shlex.quote(override)


def _has_clinical(source: Source) -> bool:
    examples = source.whole().examples
    return isinstance(examples, Bags) and examples.clinical is not None


def _as_variant(settings: Settings) -> list[str]:
    return [f"{key}={_as_shown(value)}" for key, value in settings.items()]


def _as_shown(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_as_shown, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


def _as_plain(spec: Settings) -> Settings:
    """Return a spec as JSON can hold it, with each estimator from Python as its class and changed arguments."""
    return {
        group: {key: value for key, value in node.items() if key != OBJECT}
        | ({"class": type(node[OBJECT]).__name__, **changed_arguments(node[OBJECT])} if OBJECT in node else {})
        for group, node in spec.items()
    }
