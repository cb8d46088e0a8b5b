"""`fewlabel suggest`: mark the cases to label next."""

import argparse
from pathlib import Path

from fewlabel.api.suggesting import Request, Suggestion, suggested
from fewlabel.cli.single import single_job
from fewlabel.config.data import load_source, named_files
from fewlabel.config.embeddings import encoder_for_picking
from fewlabel.config.nodes import parameters
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Settings, as_typed
from fewlabel.core.outputs import Outputs
from fewlabel.core.screen import print_wrapped
from fewlabel.data.dataset import Dataset
from fewlabel.labelling.sheets import sheet_for


def main(arguments: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    n = _whole_number(arguments, "n")
    check = _whole_number(arguments, "check")
    rivals = _own_setting(arguments, "settle")
    settle = None if rivals is None else [name.strip() for name in rivals.strip("[]").split(",")]
    job = single_job(arguments)
    node = job.settings["dataset"]
    source = load_source(node | ({"to_label": True} if "to_label" in parameters(node) else {}))
    if (dataset := source.fixed) is None:
        raise InputError(
            f"The bags of {source.name} are drawn with their labels. To simulate: protocol.sampling=chosen"
        )
    print_wrapped(dataset.description())
    outputs = Outputs(Path(job.settings["out"]).expanduser(), [*named_files([job]), *dataset.inputs], "out=")
    embedding = encoder_for_picking(job, dataset)
    request = Request(n, check, settle, job.settings["protocol"]["seed"], embedding, arguments.config_dir)
    suggestion = suggested(dataset, request, outputs)
    print_wrapped("", *suggestion.sentences, "")
    columns = " and ".join(map(repr, filter(None, [suggestion.label, dataset.reading.event])))
    has_folders = dataset.kind == "images" and not node.get("labels")
    how = "Move each image into its class's folder" if has_folders else f"Fill in {columns} in your own file"
    print_wrapped(f"{how}, and keep {as_typed('out', outputs.folder)}, which remembers the picks.")
    print(f"Or fill in {suggestion.path}, and add to your settings: {_next_settings(dataset, suggestion, node)}")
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
    """Return the settings that read the marked table in place of the data, or of their label table."""
    file_key = "labels" if sheet_for(dataset).id else "path"
    settings = {file_key: suggestion.path, "label": suggestion.label}
    settings |= {key: None for key in ("sheet", "transpose", "slides") if node.get(key)}
    return Settings({f"dataset.{key}": value for key, value in settings.items()}).for_command()
