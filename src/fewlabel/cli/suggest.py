"""`fewlabel suggest`: mark the cases to label next."""

import argparse
from pathlib import Path

from fewlabel.api.suggesting import Request, Suggestion, suggested
from fewlabel.cli.single import single_job
from fewlabel.config.assemble import load_source
from fewlabel.config.inputs import job_inputs
from fewlabel.config.nodes import parameters
from fewlabel.core.errors import InputError
from fewlabel.core.messages import as_typed
from fewlabel.core.outputs import Outputs
from fewlabel.data.dataset import Dataset
from fewlabel.labelling.sheets import sheet_for


def main(arguments: argparse.Namespace) -> int:
    n, check, rivals = (
        _whole_number(arguments, "n"),
        _whole_number(arguments, "check"),
        _own_setting(arguments, "settle"),
    )
    settle = None if rivals is None else [name.strip() for name in rivals.strip("[]").split(",")]
    _, job = single_job(arguments)
    node = job.settings["dataset"]
    source = load_source(node | ({"to_label": True} if "to_label" in parameters(node) else {}))
    if (dataset := source.fixed) is None:
        raise InputError(
            f"The bags of {source.name} are drawn with their labels. To simulate: protocol.sampling=chosen"
        )
    print(dataset.description(), flush=True)
    outputs = Outputs(Path(job.settings["out"]).expanduser(), job_inputs([job], [dataset]), "out=")
    suggestion = suggested(
        dataset, Request(n, check, settle, job.settings["protocol"]["seed"], arguments.config_dir), outputs
    )
    print("", *suggestion.sentences, sep="\n")
    print(f"\nFill in the column {suggestion.label!r} of {suggestion.path}, or of your own file.")
    print(f"To go on with this one, give run, fit or suggest: {_next_settings(dataset, suggestion, node)}")
    print(f"With your own, keep {as_typed('out', outputs.folder)}, which remembers the picks.")
    return 0


def _own_setting(arguments: argparse.Namespace, name: str) -> str | None:
    """Take a setting of this command alone out of the overrides."""
    words = [word for word in arguments.overrides if word.lstrip("+").startswith(f"{name}=")]
    arguments.overrides = [word for word in arguments.overrides if word not in words]
    return words[-1].partition("=")[2] if words else None


def _whole_number(arguments: argparse.Namespace, name: str) -> int | None:
    if (text := _own_setting(arguments, name)) is not None and not text.isdecimal():
        raise InputError(f"{name} must be a whole number, not {text!r}.")
    return None if text is None else int(text)


def _next_settings(dataset: Dataset, suggestion: Suggestion, node: dict[str, object]) -> str:
    settings: dict[str, object] = {
        "labels" if sheet_for(dataset).id else "path": suggestion.path,
        "label": suggestion.label,
    }
    settings |= {key: "null" for key in ("sheet", "transpose", "slides") if node.get(key)}
    return " ".join(
        f"dataset.{key}=null" if value == "null" else as_typed(f"dataset.{key}", value)
        for key, value in settings.items()
    )
