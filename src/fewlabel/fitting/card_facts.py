"""What a model's card says of the model itself: its task, its input, how to run it, and the data that it holds."""

from collections.abc import Iterator
from typing import Any

from fewlabel.core.messages import Option, as_argument
from fewlabel.core.wording import counted, some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.data.schema import Column
from fewlabel.models.model import Model
from fewlabel.outcomes.continuous import rounded
from fewlabel.report.method_words import about_embedding
from fewlabel.report.methods_text import plain_text
from fewlabel.serialisation.packing import Unsavable, pack

MAX_COLUMNS = 40  # that are named
# The parts that predict by comparing a new case with training cases, which they therefore keep.
KEEP_ROWS = {"process_blend", "frozen_svm", "kernel_machine", "kernel_probe", "auto_scores"}


def what_it_predicts(model: Model) -> str:
    """Name the label and the values that it may take."""
    schema, kind = model.schema, model.outcome.kind
    noun = {"table": "row", "images": "image", "bags": "patient" if schema.joins_slides else "bag"}[schema.kind]
    column = f'"{schema.label}"' if schema.label and not str(schema.label).isdecimal() else "the label"
    if kind == "survival":
        event = f'the event in "{schema.event}"' if schema.event else "the event"
        return f"For each {noun}, it predicts the risk of {event}, and the time until then in the unit of {column}."
    if kind == "number":
        return f"For each {noun}, it predicts {column}, a number."
    names = [f'"{name}"' for name in model.classes]
    classes = f"{names[0]} or {names[1]} (positive)" if len(names) == 2 else f"one of {some(names, MAX_COLUMNS)}"
    return f"For each {noun}, it predicts {column}: {classes}."


def what_it_needs(model: Model, dataset: Dataset) -> list[str]:
    """Describe the input, and any encoder."""
    schema, examples = model.schema, dataset.examples
    if not isinstance(examples, Bags):
        lines = [f"A table with {_columns(schema.columns)}.", "Other columns are ignored."]
    elif examples.are_whole_images:
        lines = ["Image files of any size, one for each case."]
    elif examples.are_images:
        channels, height, width = examples.instance_shape
        lines = [f"Bags of {'grey' if channels == 1 else 'colour'} images, which it sees at {width} x {height} pixels."]
    elif schema.columns:
        lines = [f"Bags of instances with {_columns(schema.columns)}."]
    else:
        lines = [f"Bags of instances with {examples.instance_shape[0]} features, extracted as in training."]
    if schema.clinical:
        lines.append(f"For each bag, a row with {_columns(schema.clinical)}.")
    return [*lines, *filter(None, [plain_text(about_embedding(model.settings))]), *model.notes]


def how_to_run(model: Model) -> str:
    """Return the command and the call, in Markdown."""
    schema = model.schema
    data = {"table": "new_cases.csv", "images": "new_images", "bags": "new_bags"}[schema.kind]
    if schema.kind == "bags" and schema.bag and schema.columns:
        data = "new_bags.csv"
    options = [Option("clinical", "new_patients.csv")] if schema.clinical or schema.joins_slides else []
    modules = _packed(model)[1]
    words = ["fewlabel predict model", data, *(one.for_command() for one in [*options, Option("trust", modules)])]
    loading = ", ".join([repr("model"), *([as_argument("trusted", modules)] if modules else [])])
    predicting = ", ".join([repr(data), *(one.for_python() for one in options)])
    return (
        "With `model` as the folder of this card:\n\n"
        f"```sh\n{' '.join(filter(None, words))}\n```\n\n"
        f"```python\nimport fewlabel\n\nfewlabel.load_model({loading}).predict({predicting})\n```\n"
    )


def what_it_holds(model: Model, used_pool: bool) -> list[str]:
    """Say which of the training data someone with the model's files could learn."""
    parts, modules = _packed(model)
    has_columns = model.schema.columns or model.schema.clinical
    columns = ", such as each column's categories and extreme values" if has_columns else ""
    cases = "training cases, labelled or not" if used_pool else "labelled training cases"
    if parts & KEEP_ROWS:
        rows = f"It holds the features of some or all {cases}, rescaled. Share it as you would the data."
    elif modules or not parts or "" in parts:
        rows = "It holds what its own estimator keeps, which may be training cases. Share it as you would the data."
    else:
        rows = f"It holds weights or trees that were learnt from the {cases}, but no copy of a case."
    return [
        rows,
        f"It holds summaries of the training data{columns}, the labels and predictions of tested cases, and this card "
        "with any ids that it names.",
        "It holds digests of the training cases' ids and values. Someone who knows a case's id or values can tell from "
        "them whether it trained the model.",
    ]


def _packed(model: Model) -> tuple[set[str], list[str]]:
    """Return the names of the method's parts, with a blank for any that is not ours, and the modules to trust."""
    try:
        packed = pack(model.method)
    except Unsavable:
        return set(), []
    return set(_part_names(packed.description)), packed.modules


def _part_names(description: Any) -> Iterator[str]:
    if isinstance(description, dict):
        if description.get("fitted") or "object" in description or "part" in description:
            yield description.get("part", "")
        description = list(description.values())
    if isinstance(description, list):
        for item in description:
            yield from _part_names(item)


def _columns(columns: dict[str, Column]) -> str:
    named = (f"{name} ({_values(column)})" for name, column in columns.items())
    return f"{counted(len(columns), 'column')}: {some(named, MAX_COLUMNS)}"


def _values(column: Column) -> str:
    if column.language:
        return "free text"
    if column.is_text:
        return some(column.categories, 4)
    if column.low is None or column.high is None:
        return "a number"
    return f"usually {rounded(column.low, 3)} to {rounded(column.high, 3)} {column.unit or ''}".strip()
