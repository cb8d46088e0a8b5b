"""The models that `suggest` consults: two whose difference is to be settled, and one that attends to instances."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewlabel.config.candidates import CandidateMaker
from fewlabel.config.compose import Composer
from fewlabel.config.validate import validate
from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Bags
from fewlabel.methods.base import Method
from fewlabel.models.model import Model
from fewlabel.parts.context import FitContext
from fewlabel.records.selection import Selection
from fewlabel.records.store import Store
from fewlabel.report.names import contestant, full_name
from fewlabel.study.fold import fit_method
from fewlabel.study.protocol_checks import checked_whole_split
from fewlabel.study.splits import Protocol


def predictions_of(
    rival: str | Model, dataset: Dataset, seed: int, folder: Path | None, config_dir: Path | None
) -> tuple[str, np.ndarray]:
    """Return a model's name, and the class that it gives each case. A name is fitted on all the labels first."""
    if isinstance(rival, Model):
        rule, cell = rival.rule(), rival.settings.get("cell", {})
        codes = rule.decide(rule.probabilities(rival.method.infer(dataset.examples).probabilities))
        name = contestant(rival.settings["name"], cell.get("classifier", ""), cell.get("variant", []))
        return name, np.array(rival.classes)[codes]
    name, overrides = _from_study(rival, dataset, folder) or ("", _of_method(rival))
    fitted, classifier = _fitted(overrides, dataset, seed, config_dir)
    codes = fitted.infer(dataset.examples).probabilities.argmax(axis=1)
    return name or contestant(rival, classifier, []), np.array(dataset.classes)[codes]


def attention_on(picked: Bags, dataset: Dataset, seed: int) -> list[np.ndarray] | None:
    """Return AD-MIL's attention, or None while some class has too few labels to train it."""
    if not dataset.outcome.can_train_on(dataset.y):
        return None
    without_clinical = replace(dataset, examples=replace(dataset.examples, clinical=None))  # type: ignore[arg-type]
    return _fitted(_of_method("ad_mil"), without_clinical, seed, None)[0].infer(picked).attention


def _fitted(overrides: list[str], dataset: Dataset, seed: int, config_dir: Path | None) -> tuple[Method, str]:
    """Return the method, and the name of its classifier."""
    composer = Composer(overrides, config_dir=config_dir)
    validate(jobs := composer.jobs(), composer)
    candidate, split = (
        CandidateMaker(composer, jobs[0], dataset).alone(),
        checked_whole_split(dataset, Protocol(seed=seed)),
    )
    candidate.check_data(dataset)
    return fit_method(candidate.method, candidate.unlabelled, split, seed, FitContext())[0], candidate.classifier


def _of_method(name: str) -> list[str]:
    return [f"method={name.removesuffix('_twin')}", *["method.unlabelled=ignored"] * name.endswith("_twin")]


def _from_study(name: str, dataset: Dataset, folder: Path | None) -> tuple[str, list[str]] | None:
    """Return the name and settings of the study's cell, unless the study lacks a method of that name."""
    results = [one for one in (Store(folder).results() if folder else []) if one.cell.dataset == dataset.name]
    if name.isidentifier() and not any(one.cell.method == name or one.cell.cell_id.startswith(name) for one in results):
        return None
    cells = [result.cell for result in Selection(results, name).results]
    if len(names := {contestant(cell.method, cell.classifier, cell.variant) for cell in cells}) > 1:
        raise InputError(f"settle names several cells by {name!r}: {some(map(full_name, cells), 4)}. Give a cell_id.")
    if not cells[0].fit_command:
        return None
    words = [word for word in shlex.split(cells[0].fit_command) if "=" in word]
    return names.pop(), [
        word for word in words if not word.lstrip("+").startswith(("dataset", "protocol.", "experiment"))
    ]
