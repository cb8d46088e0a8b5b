"""Outside validation: `fewlabel.evaluate`, and the steps that it shares with the command."""

from collections.abc import Collection, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from fewlabel.calibration.base import Rule
from fewlabel.calibration.decisions import Shares
from fewlabel.core.messages import Option, for_python
from fewlabel.core.outputs import Outputs
from fewlabel.data.dataset import Dataset
from fewlabel.evaluation.evaluation import Evaluation, evaluate_model
from fewlabel.labelling.rounds import Rounds
from fewlabel.models.loading import load_model
from fewlabel.models.model import Model, Times
from fewlabel.readers.cohort import read_cohort
from fewlabel.readers.inputs import files_read
from fewlabel.report.folder import ReportFolder


def evaluate(
    model: Model | str | PathLike[str],
    data: Any,
    *,
    labels: Any = None,
    label: Any = None,
    event: Any = None,
    follow_up: Any = None,
    positive: Any = None,
    group: Any = None,
    site: Any = None,
    by: str | Collection[str] | None = None,
    clinical: Any = None,
    prevalence: Shares = None,
    sensitivity: Shares = None,
    times: Times = None,
    keep_seen: bool = False,
    accept: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
    out: str | PathLike[str] | None = None,
) -> Evaluation:
    """Score a model on labelled cases, leaving out those that it was trained on.

    Parameters
    ----------
    model : Model, or the path of one
    data : Dataset, or whatever `Model.predict` takes
    labels : a table of ids and labels, as a path or DataFrame, or a label for each case
        By default the labels are in `data`.
    label, event, follow_up, group, site : str
        Columns of either table, by default those of the training data.
    by : column or list
        Also score each subgroup by these columns of either table.
    positive : optional
        The value or values of `event` that mean that it was seen.
    keep_seen : bool
        Whether to score cases and patients that the model was trained on too.
    clinical, prevalence, sensitivity, times, accept, decimal, sheet
        As for `Model.predict`.
    out : path
        A folder for the page and its files. Without one nothing is written.
    """
    outputs = None if out is None else checked_outputs(Path(out).expanduser(), [data, labels, clinical])
    model = model if isinstance(model, Model) else load_model(model)
    reading = {"labels": labels, "label": label, "event": event, "group": group, "site": site, "clinical": clinical}
    reading |= {"follow_up": follow_up, "positive": positive, "accept": accept, "decimal": decimal, "sheet": sheet}
    evaluation = evaluated(
        model, data, reading | {"by": by}, model.rule(prevalence, sensitivity, times), keep_seen, outputs
    )
    if outputs:
        evaluation.write(outputs)
        for note in outputs.notes:
            print(for_python(note))
    return evaluation


def checked_outputs(folder: Path, inputs: Iterable[Any]) -> Outputs:
    """Return the outputs of an evaluation, once it is known that they replace no file among `inputs`."""
    paths = [Path(one).expanduser() for one in inputs if isinstance(one, str | PathLike)]
    of_datasets = [path for one in inputs if isinstance(one, Dataset) for path in one.inputs]
    outputs = Outputs(folder, [*of_datasets, *(file for path in paths for file in files_read(path))], Option("out"))
    outputs.check([*ReportFolder(folder).claimed(), ReportFolder(folder).output("predictions.csv")])
    return outputs


def evaluated(
    model: Model,
    data: Any,
    reading: dict[str, Any],
    rule: Rule,
    keep_seen: bool,
    outputs: Outputs | None,
) -> Evaluation:
    """Read the labelled cases and score the model. Picks are looked for beside the model, and among the `outputs`."""
    folders = [model.folder.parent if model.folder else None, outputs.folder.resolve() if outputs else None]
    rounds = [Rounds.read(folder) for folder in dict.fromkeys(folders) if folder]
    cohort = read_cohort(data, model.schema, model.outcome, **reading)
    return evaluate_model(model, _name_of(data), cohort, rule, keep_seen, rounds)


def _name_of(data: Any) -> str:
    if isinstance(data, Dataset):
        return data.name
    return Path(data).resolve().stem if isinstance(data, str | PathLike) else "the cohort"
