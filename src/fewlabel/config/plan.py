"""From a sweep's jobs to its distinct cells, twins included."""

import json
import platform
import shlex
from dataclasses import asdict
from functools import cache
from importlib.metadata import version

from fewlabel.config.assemble import (
    build_method,
    check_fits_data,
    estimators_in,
    load_source,
    method_spec,
    overridden,
    twin_of,
)
from fewlabel.config.compose import Composer, Job, Settings
from fewlabel.config.literals import LIST_KEYS
from fewlabel.config.validate import flatten
from fewlabel.core.errors import InputError, as_typed
from fewlabel.core.hashing import digest
from fewlabel.data.dataset import Source
from fewlabel.stats.records import Cell
from fewlabel.study.code_fingerprint import code_fingerprint
from fewlabel.study.splits import Protocol, check_protocol
from fewlabel.study.tasks import Plan

# Where the files are, and the default budget, decide nothing: the data's fingerprint and protocol.labels do.
NOT_IN_KEY = ("path", "labels", "budget")
# How a command runs, not what it computes.
OF_THE_COMMAND = ("out", "workers", "repeats_per_job", "report", "tracker", "protocol.twins")


class Planner:
    def __init__(self, composer: Composer) -> None:
        self.composer = composer
        self.load = cache(lambda text: load_source(json.loads(text)))
        self.check = cache(check_protocol)

    def plans(self, jobs: list[Job]) -> list[Plan]:
        plans: dict[str, Plan] = {}
        for job in jobs:
            source = self.load(json.dumps(job.settings["dataset"], sort_keys=True))
            twin = twin_of(job.settings, source.kind, job.choices["method"])
            twin_plan = self._plan(job, source, *twin) if twin else None
            plan = self._plan(job, source, job.choices["method"], method_spec(job.settings, source.kind), twin_plan)
            for new in [twin_plan, plan] if twin_plan and job.settings["protocol"]["twins"] else [plan]:
                old = plans.setdefault(new.cell.slot, new)
                if old.cell.cell_id != new.cell.cell_id:
                    raise InputError(
                        f"Two different files in this sweep are both named {source.name}. Run each with its own "
                        "dataset.name."
                    )
                if new.cell.repeats > old.cell.repeats:
                    plans[new.cell.slot] = new
        return list(plans.values())

    def _plan(self, job: Job, source: Source, name: str, spec: Settings, twin: Plan | None = None) -> Plan:
        asked = job.settings["protocol"]
        protocol = Protocol(asked["folds"], asked["seed"], asked["labels"], asked["sampling"])
        self.check(source, protocol, asked["repeats"])
        changes = overridden(spec, job, self.composer, source.kind)
        method = build_method(spec, changes)
        check_fits_data(method, source)
        parts = list(estimators_in(method))
        dataset = {key: value for key, value in job.settings["dataset"].items() if key not in NOT_IN_KEY}
        settings = {"dataset": dataset | {"name": source.name}, "protocol": asdict(protocol), **spec}
        classifier = job.choices["classifier"] if "classifier" in spec else ""
        slot = digest(settings, name, classifier)
        # A reader's code shows in the data's fingerprint. That of generated bags runs in each fold.
        code = code_fingerprint(["fewlabel.study.fold", *(type(part).__module__ for part in (source, *parts))])
        cell = Cell(
            cell_id=digest(slot, source.fingerprint, code),
            slot=slot,
            pairing=digest(source.name, source.fingerprint, asdict(protocol)),
            dataset=source.name,
            method=name,
            classifier=classifier,
            variant=self._variant(job, spec, {key: value for key, (value, _) in changes.items()}),
            labels=protocol.labels,
            seed=protocol.seed,
            folds=protocol.folds,
            repeats=asked["repeats"],
            kind=source.kind,
            classes=list(source.classes),
            public=source.public,
            twin_id=twin.cell.cell_id if twin else None,
            twin_method=twin.cell.method if twin else None,
            settings=settings,
            data_fingerprint=source.fingerprint,
            code_fingerprint=code,
            command=self._command(job),
            versions=versions(),
        )
        neural = any("trainer" in part.get_params(deep=False) for part in parts)
        return Plan(cell, source, protocol, method, spec["method"]["unlabelled"], neural)

    def _variant(self, job: Job, spec: Settings, changes: Settings) -> list[str]:
        shown: Settings = {group: job.choices[group] for group in ("embedding", "prelabel") if group in spec}
        usual = self.composer.defaults() | {"dataset": self.composer.defaults("dataset", job.choices["dataset"])}
        defaults = dict(flatten(usual))
        hidden = {f"dataset.{key}" for key in (*NOT_IN_KEY, "name")} | {
            "protocol.labels",
            "protocol.repeats",
            *OF_THE_COMMAND,
        }
        for key, value in flatten({node: job.settings[node] for node in ("dataset", "protocol")}):
            if value != defaults.get(key) and key not in hidden:
                shown[key] = value
        for key, value in changes.items():
            shown["trainer." + key.partition(".trainer.")[2] if ".trainer." in key else key] = value
        return [f"{key}={_as_shown(value)}" for key, value in shown.items()]

    def _command(self, job: Job) -> str:
        words = [word for word in job.overrides if not word.lstrip("+").startswith(OF_THE_COMMAND)]
        folder = ["--config-dir", str(self.composer.config_dir)] if self.composer.config_dir else []
        return " ".join([shlex.join(["fewlabel", "run", *folder]), *(_pasteable(word, job) for word in words)])


@cache
def versions() -> dict[str, str]:
    packages = ("fewlabel", "numpy", "scipy", "scikit-learn", "numba", "torch", "pytorch-lightning")
    return {"python": platform.python_version()} | {name: version(name) for name in packages}


def _pasteable(override: str, job: Job) -> str:
    """Quote an override for the shell. A list of the user's names has lost its own quotes, so it is written anew."""
    key = override.partition("=")[0].lstrip("+")
    if key in LIST_KEYS and isinstance(names := job.settings["dataset"].get(key.removeprefix("dataset.")), list):
        return as_typed(key, names)
    return shlex.quote(override)


def _as_shown(value: object) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_shown, value))}]"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
