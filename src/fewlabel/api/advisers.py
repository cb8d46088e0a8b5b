"""The models that `suggest` consults: two whose difference is to be settled, and one that attends to instances."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fewlabel.api.own_estimators import recalled
from fewlabel.config.arguments import jobs_from_arguments
from fewlabel.config.candidates import candidate_of
from fewlabel.config.estimators import ESTIMATOR_GROUPS
from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Method
from fewlabel.models.model import Model
from fewlabel.parts.base import FrozenEmbedding
from fewlabel.parts.context import FitContext
from fewlabel.preprocessing.bag_rows import as_features
from fewlabel.records.schema import Cell
from fewlabel.records.selection import Selection
from fewlabel.records.store import Store
from fewlabel.report.names import full_name, name_in_rounds
from fewlabel.study.fold import fit_method
from fewlabel.study.plan import Candidate
from fewlabel.study.protocol_checks import checked_whole_split
from fewlabel.study.splits import Protocol


def predictions_of(
    rival: str | Model,
    dataset: Dataset,
    seed: int,
    folder: Path | None,
    config_dir: Path | None,
    embedding: FrozenEmbedding | None,
) -> tuple[str, np.ndarray]:
    """Return a model's name, and the label that it gives each case, as text. A name is fitted on all labels first."""
    if isinstance(rival, Model):
        rule, shown = rival.rule(), rival.settings.get("cell", {})
        name = name_in_rounds(rival.settings["name"], shown.get("classifier", ""), shown.get("variant", []))
        return name, rival.outcome.texts(rule.decide(rule.calibrated(rival.method.infer(dataset.examples).values)))
    if cell := _cell_named(rival, dataset, folder):
        candidate = _candidate(_fit_arguments(cell), dataset, folder, config_dir)
        name = name_in_rounds(cell.method, cell.classifier, cell.variant)
    else:
        settings = {"method.unlabelled": "ignored"} if rival.endswith("_twin") else {}
        arguments = {"method": rival.removesuffix("_twin"), "embedding": embedding, "settings": settings}
        candidate = _candidate(arguments, dataset, None, config_dir)
        name = name_in_rounds(rival, candidate.classifier, [])
    predictions = _fitted(candidate, dataset, seed).infer(dataset.examples).values
    return name, dataset.outcome.texts(dataset.outcome.decide(predictions))


def attention_on(picked: Bags, dataset: Dataset, seed: int) -> list[np.ndarray] | None:
    """Return `auto`'s attention, or None while there are too few labels. Images are judged by their coarse pixels."""
    if not dataset.outcome.can_train_on(dataset.y):
        return None
    assert isinstance(dataset.examples, Bags)
    dataset = replace(dataset, examples=as_features(dataset.examples))
    fitted = _fitted(_candidate({"method": "auto"}, dataset, None, None), dataset, seed)
    return list(fitted.infer(as_features(picked)).attention or ())


def _candidate(arguments: dict[str, Any], dataset: Dataset, folder: Path | None, config_dir: Path | None) -> Candidate:
    """Return the method that `fit` would train on this dataset, given these arguments."""
    chosen = recalled(folder, {group: arguments[group] for group in ESTIMATOR_GROUPS if group in arguments})
    settings = {key: value for key, value in arguments.get("settings", {}).items() if not key.startswith("dataset.")}
    config_dir = config_dir or arguments.get("config_dir")
    (job,) = jobs_from_arguments({"dataset": dataset, **chosen}, settings, config_dir=config_dir)
    return candidate_of(job, dataset)


def _fitted(candidate: Candidate, dataset: Dataset, seed: int) -> Method:
    split = checked_whole_split(dataset, Protocol(seed=seed))
    candidate.check_data(dataset)
    return fit_method(candidate.method, candidate.unlabelled, split, seed, FitContext())[0]


def _cell_named(name: str, dataset: Dataset, folder: Path | None) -> Cell | None:
    """Return the study's cell of this name or id, or None for the name of a method that the study lacks."""
    results = [one for one in (Store(folder).results() if folder else []) if one.cell.dataset == dataset.name]
    if name.isidentifier() and not any(one.cell.method == name or one.cell.cell_id.startswith(name) for one in results):
        return None
    cells = [result.cell for result in Selection(results, name).results]
    if len({name_in_rounds(cell.method, cell.classifier, cell.variant) for cell in cells}) > 1:
        raise InputError(
            f"settle names several configurations by {name!r}: {some(map(full_name, cells), 4)}. Give a cell_id."
        )
    return cells[0]


def _fit_arguments(cell: Cell) -> dict[str, Any]:
    if not cell.fit_arguments:
        raise InputError(f"An earlier version stored {full_name(cell)} without its settings. Run it again first.")
    return cell.fit_arguments
