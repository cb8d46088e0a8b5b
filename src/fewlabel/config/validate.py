"""Checking the settings of every job before anything is trained."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from fewlabel.checks import check_choice, check_number
from fewlabel.config.job import Job
from fewlabel.config.nodes import COUNTERPARTS, NAMED_PARTS, OPTION, RESERVED, Node, parameters, short_names
from fewlabel.config.precedence import per_method, strongest_values
from fewlabel.core.conf import GROUPS
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Phrase, Setting
from fewlabel.core.wording import suggestion
from fewlabel.study.designs import OVERLAPS

# Their keys are checked against what the chosen target accepts, and not against the built-in config.
OPEN_NODES = (*GROUPS, "prelabel", "trainer", "per_method")
# The arguments of Lightning's Trainer that fewlabel sets itself.
TRAINER_OWN = {"plugins", "strategy", "num_nodes"}


def validated(jobs: list[Job]) -> list[Job]:
    """Raise for a setting that no job knows, and remove from each job those that only others know.

    In the returned jobs each setting has its strongest value, and lies in the node of the part that takes it.
    """
    sweep = _Sweep()
    checked = [sweep.checked(job) for job in jobs]
    for node, key in sorted(sweep.doubtful):
        if key not in sweep.accepted[node]:
            raise _unknown(f"{node}.", key, sweep.accepted[node])
    return checked


class _Sweep:
    """Gathers the keys that some job takes, and those that some job does not, by the name of their node."""

    def __init__(self) -> None:
        self.accepted: dict[str, set[str]] = defaultdict(set)
        self.doubtful: set[tuple[str, str]] = set()

    def checked(self, job: Job) -> Job:
        _check_closed_nodes(job)
        _check_values(job.settings)
        settings = dict(job.settings)
        unused: list[str] = []

        def known_part_of(name: str, node: Node, known: set[str]) -> Node:
            self.accepted[name] |= known - {"blueprint"}
            self.doubtful |= {(name, key) for key in node.keys() - known}
            unused.extend(f"{name}.{key}." for key in node.keys() - known)
            return {key: value for key, value in node.items() if key in known}

        for group in (*GROUPS, "prelabel"):
            if settings.get(group) is not None:
                settings[group] = known_part_of(group, *_node_and_keys(job, group))
        for part in NAMED_PARTS:
            if isinstance(node := settings.get("method", {}).get(part), dict):
                known = {"_target_", "_partial_", OPTION, *(parameters(node) or node)}
                settings["method"][part] = known_part_of(f"method.{part}", node, known)
        if extra := settings["trainer"].keys() - job.files.defaults()["trainer"].keys():
            of_lightning = parameters({"_target_": "pytorch_lightning.Trainer"}).keys() - TRAINER_OWN
            self.accepted["trainer"] = of_lightning | {"keep_weights"}
            self.doubtful |= {("trainer", key) for key in extra}
        given = {key: value for key, value in job.given.items() if not f"{key}.".startswith(tuple(unused))}
        return replace(job, settings=settings, given=given)


def _node_and_keys(job: Job, group: str) -> tuple[Node, set[str]]:
    """Return a group's node, and the keys that it may have."""
    name = job.names[group]
    if not name:
        advice = Phrase("prelabel=<a table method>", "prelabel='<a table method>'")
        raise InputError("prelabel's settings need a method: add ", advice, ".")
    node = strongest_values(job, group)
    known = {*job.files.defaults(group, name), *RESERVED.get(group, ()), *parameters(node), *short_names(node)}
    known |= {key for counterpart in node.get(COUNTERPARTS, {}).values() for key in parameters(counterpart)}
    if group == "method" and (unknown := (node.keys() - known) & per_method(job.settings, job).keys()):
        raise _unknown(f"per_method.{name}.", min(unknown), known)
    return node, known


def _check_closed_nodes(job: Job) -> None:
    """Check the keys that are the same for every dataset and method."""
    usual = job.files.defaults() | {"tracker": job.files.defaults("tracker", job.settings["tracker"]["name"])}
    for key, value in job.settings.items():
        if key not in usual:
            for node in ("protocol", "trainer"):
                if key in usual[node] or (node == "trainer" and key in ("callbacks", "logger", "profiler")):
                    raise InputError(f"There is no setting {key}. Did you mean {node}.{key}?")
            raise _unknown("", key, usual)
        known = usual[key] if isinstance(usual[key], dict) else ()
        if isinstance(usual[key], dict) and not isinstance(value, dict):
            raise InputError(f"{key} holds several settings. Set one of them, as {key}.<name>=<value>.")
        if (
            isinstance(value, dict)
            and key not in OPEN_NODES
            and (unknown := [one for one in value if one not in known])
        ):
            raise _unknown(f"{key}.", unknown[0], known)
    for name, node in job.settings["per_method"].items():
        check_choice("A key of per_method", name, job.files.options("method"))
        if not isinstance(node, dict | None):
            raise InputError(f"per_method.{name} holds several settings. Set one, as per_method.{name}.<name>=<value>.")


def _check_values(settings: Node) -> None:
    protocol = settings["protocol"]
    check_number("protocol.folds", protocol["folds"], 2, whole=True)
    check_number("protocol.repeats", protocol["repeats"], 1, whole=True)
    check_number("protocol.seed", protocol["seed"], whole=True)
    check_number("protocol.labels", protocol["labels"], whole=True, optional=True)
    check_choice("protocol.sampling", protocol["sampling"], ("balanced", "proportional", "chosen"))
    check_number("protocol.validation", protocol["validation"], 0, 0.5)
    check_choice("protocol.twins", protocol["twins"], (True, False))
    check_choice("protocol.holdout", protocol["holdout"], (None, "site"))
    check_choice("protocol.overlap", protocol["overlap"], OVERLAPS)
    splits, holdout = Setting("protocol.splits"), Setting("protocol.holdout")
    if protocol["splits"] is not None and not (isinstance(protocol["splits"], str) and protocol["splits"]):
        raise InputError(splits, " must be the path of a file or folder.")
    if protocol["splits"] and protocol["holdout"]:
        raise InputError(splits, " and ", holdout, " each decide the folds. Give one of them.")
    check_choice("report", settings["report"], (True, False))
    for key in ("workers", "repeats_per_job"):
        check_number(key, settings[key], 1, whole=True, optional=True)
    if not isinstance(settings["out"], str) or not settings["out"]:
        raise InputError("out must be the path of a folder.")


def _unknown(prefix: str, key: str, known: Collection[str]) -> InputError:
    names = sorted(prefix + name for name in known if not name.startswith("_"))
    listing = f" Known here: {', '.join(names)}." if names else ""
    return InputError(f"There is no setting {prefix}{key}.{suggestion(prefix + key, names)}{listing}")
