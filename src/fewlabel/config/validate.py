"""Checking the settings of every job before anything is trained."""

from collections import defaultdict

from fewlabel.checks import check_choice, check_number
from fewlabel.config.compose import OPEN_NODES, Composer, Job
from fewlabel.config.nodes import NAMED_PARTS, OPTION, RESERVED, Settings, parameters, short_names, takes_trainer
from fewlabel.config.precedence import per_method, settled
from fewlabel.config.specs import for_kind
from fewlabel.core.conf import GROUPS
from fewlabel.core.errors import InputError
from fewlabel.core.wording import suggestion
from fewlabel.study.designs import OVERLAPS

TRAINER_OWN = {"logger", "callbacks", "plugins", "strategy", "num_nodes", "enable_checkpointing", "fast_dev_run"}


def validate(jobs: list[Job], composer: Composer) -> None:
    """Raise for a setting that no job knows, and remove from each job those that only others know.

    Afterwards each setting of a nested part is in that part's node.
    """
    usual = composer.defaults()
    accepted: dict[str, set[str]] = defaultdict(set)
    dropped: set[tuple[str, str]] = set()
    for job in jobs:
        settings, unused = job.settings, set[tuple[str, str]]()
        _check_closed(settings, usual | {"tracker": composer.defaults("tracker", settings["tracker"]["name"])})
        for name, extra in settings["per_method"].items():
            check_choice("A key of per_method", name, composer.options("method"))
            if not isinstance(extra, dict | None):
                raise InputError(
                    f"per_method.{name} holds several settings. Set one, as per_method.{name}.<name>=<value>."
                )
        for group in (*GROUPS, "prelabel"):
            if settings[group] is None:
                continue
            if not job.choices[group]:
                raise InputError("prelabel's settings need a method: add prelabel=<a table method>.")
            node = settled(job, group, composer)
            known = {*composer.defaults(group, job.choices[group]), *RESERVED.get(group, ()), *parameters(node)}
            accepted[group] |= known | short_names(node).keys()
            unknown = node.keys() - known
            if group == "method" and (own := unknown & per_method(settings, job).keys()):
                raise _unknown(f"per_method.{job.choices[group]}.", min(own), known | short_names(node).keys())
            unused |= {(group, key) for key in unknown}
            settings[group] = {key: value for key, value in node.items() if key in known}
        for part in (part for part in NAMED_PARTS if isinstance(settings["method"].get(part), dict)):
            node = settings["method"][part]
            known = {"_target_", "_partial_", OPTION, *parameters(node)} if parameters(node) else set(node)
            accepted[f"method.{part}"] |= known - {OPTION, "blueprint"}
            unused |= {(f"method.{part}", key) for key in node if key not in known}
            settings["method"][part] = {key: value for key, value in node.items() if key in known}
        dropped |= unused
        starts = tuple(f"{group}.{key}{end}" for group, key in unused for end in "=.")
        job.overrides[:] = [word for word in job.overrides if not word.lstrip("+").startswith(starts)]
        if extra := settings["trainer"].keys() - usual["trainer"].keys():
            accepted["trainer"] = parameters({"_target_": "pytorch_lightning.Trainer"}).keys() - TRAINER_OWN
            dropped |= {("trainer", key) for key in extra}
    for group, key in sorted(dropped):
        if key not in accepted[group]:
            raise _unknown(f"{group}.", key, accepted[group])


def idle_trainer_notes(jobs: list[Job], composer: Composer) -> list[str]:
    """Name the learners of bags that changed trainer settings cannot reach, since their rivals do follow them."""
    changed = [job for job in jobs if job.settings["trainer"] != composer.defaults()["trainer"]]
    learners = {job.choices["method"]: for_kind(job.settings["method"], "bags") for job in changed}
    return [
        f"{name} takes no argument named trainer, so the trainer's settings do not apply to it."
        for name, node in learners.items()
        if node["role"] == "bags" and not takes_trainer(node)
    ]


def _check_closed(settings: Settings, usual: Settings) -> None:
    for key, value in settings.items():
        if key not in usual:
            inner = [f"{node}.{name}" for node in ("protocol", "trainer") for name in usual[node]]
            meant = next((name for name in inner if name.endswith(f".{key}")), None)
            raise (
                InputError(f"There is no setting {key}. Did you mean {meant}?")
                if meant
                else _unknown("", key, set(usual))
            )
        if isinstance(usual[key], dict) and not isinstance(value, dict):
            raise InputError(f"{key} holds several settings. Set one of them, as {key}.<name>=<value>.")
        for name in value if isinstance(value, dict) and key not in OPEN_NODES else ():
            if name not in (usual[key] if isinstance(usual[key], dict) else {}):
                raise _unknown(f"{key}.", name, set(usual[key]) if isinstance(usual[key], dict) else set())
    protocol = settings["protocol"]
    check_number("protocol.folds", protocol["folds"], 2, whole=True)
    check_number("protocol.repeats", protocol["repeats"], 1, whole=True)
    check_number("protocol.seed", protocol["seed"], whole=True)
    check_number("protocol.labels", protocol["labels"], whole=True, optional=True)
    check_choice("protocol.sampling", protocol["sampling"], ("balanced", "proportional", "chosen"))
    check_choice("protocol.twins", protocol["twins"], (True, False))
    _check_design(protocol)
    check_choice("report", settings["report"], (True, False))
    for key in ("workers", "repeats_per_job"):
        check_number(key, settings[key], 1, whole=True, optional=True)
    if not isinstance(settings["out"], str) or not settings["out"]:
        raise InputError("out must be the path of a folder.")


def _check_design(protocol: Settings) -> None:
    check_choice("protocol.holdout", protocol["holdout"], (None, "site"))
    check_choice("protocol.overlap", protocol["overlap"], OVERLAPS)
    if protocol["splits"] is not None and not (isinstance(protocol["splits"], str) and protocol["splits"]):
        raise InputError("protocol.splits must be the path of a file or folder.")
    if protocol["splits"] and protocol["holdout"]:
        raise InputError("protocol.splits and protocol.holdout each decide the folds. Give one of them.")


def _unknown(prefix: str, key: str, known: set[str]) -> InputError:
    names = sorted(prefix + name for name in known if not name.startswith("_"))
    listing = f" Known here: {', '.join(names)}." if names else ""
    return InputError(f"There is no setting {prefix}{key}.{suggestion(prefix + key, names)}{listing}")
