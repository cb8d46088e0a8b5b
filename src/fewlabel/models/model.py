"""A trained method with what it takes to apply it to new cases."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.calibration.base import Calibration, Rule, unfitted_calibration
from fewlabel.calibration.decisions import Shares
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Option, for_python, joined
from fewlabel.core.outputs import Outputs
from fewlabel.core.versions import versions
from fewlabel.data.examples import Bags
from fewlabel.data.schema import Schema
from fewlabel.methods.base import Method, Prediction, checked_prediction
from fewlabel.models.folder import ABOUT, PARTS, model_files, model_folder, write_files
from fewlabel.novelty.familiarity import Familiarity, Novelty
from fewlabel.novelty.seen import SeenCases
from fewlabel.outcomes.base import Outcome
from fewlabel.outcomes.classes import Classes
from fewlabel.parts.base import parts_in
from fewlabel.parts.catalogue import name_of
from fewlabel.readers.new_cases import Cases, read_cases
from fewlabel.serialisation.packing import pack

Times = float | Sequence[float] | None

NO_FAMILIARITY = "This model cannot tell which cases are unfamiliar. Refit it for that."


@dataclass(frozen=True, repr=False)
class Card:
    """What a model was trained on, how good it is and what it relies on. Print it to read it."""

    gist: list[str]  # the main sentences, which `fit` prints
    text: str  # Markdown
    expected: dict[str, list[float]]  # by metric: the estimate, and the ends of its 95% interval

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Model:
    """What `fewlabel.fit` and `fewlabel.load_model` return.

    Its methods take `data` as a path, a DataFrame (matched by column name), an array of rows, or a list of bags as
    arrays. `reading` takes `accept`, `decimal`, `sheet` and `clinical`, as `fewlabel predict` does. What that would
    print about values unlike the training data is a warning here.

    Attributes
    ----------
    method : Method
        The fitted method. Its `notes_` say what it chose.
    outcome : Outcome
        What it predicts, such as its `classes`.
    schema : Schema
        How the training data were read, and what they held.
    settings : dict
        What it was fitted with, for the record.
    labels : DataFrame or None
        The given and inferred label of each training case, as in labels.csv. It is not saved with the model.
    card : Card or None
        What it was trained on, how good it is and what it relies on. Print it.
    decider, familiarity, seen
        The fitted calibration, what the training cases were like, and their digests. A model of 0.1.0 has None.
    folder : Path or None
        Where it was loaded from, or where `fit` wrote it. `evaluate` looks beside that for the picks of `suggest`.
    """

    method: Method
    outcome: Outcome
    schema: Schema = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    labels: pd.DataFrame | None = field(default=None, repr=False, compare=False)
    card: Card | None = field(default=None, repr=False)
    decider: Calibration | None = field(default=None, repr=False)
    familiarity: Familiarity | None = field(default=None, repr=False)
    seen: SeenCases | None = field(default=None, repr=False)
    folder: Path | None = field(default=None, repr=False, compare=False)

    @property
    def classes(self) -> list[str]:
        """The names of the classes, if it predicts classes. Of two, the positive one is second."""
        return list(self.outcome.names) if isinstance(self.outcome, Classes) else []

    @property
    def calibration(self) -> Calibration:
        """The `decider`, or if the model was not cross-validated an unfitted one, which changes no prediction."""
        return self.decider or unfitted_calibration(self.outcome)

    @property
    def notes(self) -> list[str]:
        """Sentences for whoever uses the model, on what it needs beyond its own folder."""
        parts = parts_in(getattr(self.method, "chosen_", self.method))
        encoders = {part.get_params()["model"] for part in parts if name_of(type(part)) == "pretrained_embedding"}
        return [
            f"This model uses the pretrained encoder {name}, whose weights it does not hold: predicting needs them too."
            for name in sorted(encoders)
        ]

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write the model, and return the folder that `load_model` takes. Only `overwrite` replaces another model."""
        place = model_folder(folder)
        outputs = Outputs(place, elsewhere="folder")
        outputs.check(model_files(place))
        if (place / ABOUT).exists() and not overwrite:
            raise InputError(f"{place} holds a model. Choose another folder, or replace it with overwrite=True.")
        place = self.write(place, outputs)
        for note in outputs.notes:
            warnings.warn(for_python(note), stacklevel=2)
        return place

    def write(self, folder: Path, outputs: Outputs) -> Path:
        """Write the model among a command's outputs, and return its folder.

        That is a new one if the user has changed the model in `folder`. To refuse instead, check `model_files` first.
        """
        parts = pack(**{name: getattr(self, name) for name in PARTS})
        about = {
            "format": parts.format,
            **self.outcome.stored(),
            "notes": self.notes,
            "needs_trust": parts.modules,
            "has_skops": parts.skops is not None,
            "versions": versions(),
            "settings": self.settings,
            "schema": _as_fields(self.schema),
            "card": vars(self.card) if self.card else None,
        }
        return write_files(folder, outputs, about, parts, self.card.text if self.card else "")

    def predict(
        self, data: Any, *, prevalence: Shares = None, sensitivity: Shares = None, times: Times = None, **reading: Any
    ) -> pd.DataFrame:
        """Return a row for each case, in the order of the input, with the columns of predictions.csv.

        `prevalence` says how common the classes are among these cases, and `sensitivity` how much of one class must be
        found. Each is a dict from classes to shares or, with two classes, the positive one's share. For survival,
        `times` are those at which the chance to be without the event is given.
        """
        return self._predicted(data, reading, self.rule(prevalence, sensitivity, times)).table

    def predict_groups(
        self, data: Any, *, prevalence: Shares = None, sensitivity: Shares = None, times: Times = None, **reading: Any
    ) -> pd.DataFrame | None:
        """Return a prediction for each group, such as a patient, or None if none has several cases."""
        return self._predicted(data, reading, self.rule(prevalence, sensitivity, times)).by_group

    def predict_proba(self, data: Any, *, prevalence: Shares = None, **reading: Any) -> np.ndarray:
        """Return probabilities of shape (cases, classes), in the order of `classes`."""
        if not self.outcome.is_discrete:
            raise InputError(f"This model's outcome is {self.outcome.kind}, which has no classes. Use predict.")
        return self._predicted(data, reading, self.rule(prevalence)).calibrated

    def attention(self, data: Any, **reading: Any) -> pd.DataFrame | None:
        """Return id, instance, x, y and attention for each instance, or None if the method weighs none."""
        return self._predicted(data, reading, self.rule()).attention

    def rule(self, prevalence: Shares = None, sensitivity: Shares = None, times: Times = None) -> Rule:
        """Return how the method's predictions are treated, given these options of `predict`."""
        options = {"prevalence": prevalence, "sensitivity": sensitivity, "times": times}
        given = {name: value for name, value in options.items() if value is not None}
        for name in given.keys() - self.calibration.options:
            raise InputError("Leave out ", Option(name), f": this model's outcome is {self.outcome.kind}.")
        return self.calibration.rule(self.outcome, **given)

    def apply(self, cases: Cases, rule: Rule) -> "PredictedCases":
        """Predict cases that have been read already."""
        prediction = checked_prediction(self.method, cases.examples, self.outcome)
        return PredictedCases(cases, prediction, rule, self.familiarity)

    def _predicted(self, data: Any, reading: dict[str, Any], rule: Rule) -> "PredictedCases":
        cases = read_cases(data, self.schema, **reading)
        if cases.doubts:
            warnings.warn(for_python(joined("\n", cases.doubts)), stacklevel=4)
        return self.apply(cases, rule)


@dataclass(frozen=True)
class PredictedCases:
    """What a model says of some cases, as the tables that `predict` writes."""

    cases: Cases
    of_method: Prediction  # before calibration
    rule: Rule
    familiarity: Familiarity | None

    @cached_property
    def calibrated(self) -> np.ndarray:
        """The model's predictions, as (cases, n_predicted)."""
        return self.rule.calibrated(self.of_method.values)

    @cached_property
    def novelty(self) -> Novelty | None:
        """Which cases are unlike the training cases, if the model can tell."""
        return self.familiarity.compare(self.cases.examples) if self.familiarity else None

    @property
    def notes(self) -> list[str]:
        """Sentences for the user, on the rule and on unfamiliar cases."""
        return [*self.rule.notes, *(self.novelty.sentences if self.novelty else [NO_FAMILIARITY])]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each case."""
        columns = self.rule.columns(self.calibrated) | self.rule.uncertainty_columns(self.calibrated)
        unfamiliar = self.novelty.unfamiliar if self.novelty else None
        return pd.DataFrame({"id": self.cases.ids, **columns, "unfamiliar": unfamiliar})

    @cached_property
    def by_group(self) -> pd.DataFrame | None:
        """A row for each group, from the mean of its cases' predictions, or None if no group has several cases."""
        groups = self.cases.groups
        if groups is None or len(set(groups)) == len(groups):
            return None
        means = pd.DataFrame(self.calibrated).groupby(groups, sort=False).mean()
        cases = self.table.groupby(groups, sort=False)
        columns = self.rule.columns(means.to_numpy()) | {"cases": cases.size().to_numpy()}
        unfamiliar = cases.unfamiliar.any().to_numpy() if self.novelty else None
        return pd.DataFrame({"group": means.index, **columns, "unfamiliar": unfamiliar})

    @property
    def attention(self) -> pd.DataFrame | None:
        """A row for each instance with its weight, or None if the method weighs none."""
        weights = self.of_method.attention
        return None if weights is None else attention_table(self.cases, weights)


def attention_table(cases: Cases, weights: Sequence[np.ndarray]) -> pd.DataFrame:
    """Return id, instance, x, y and attention for each instance, given each bag's weights."""
    sizes = [len(of_bag) for of_bag in weights]
    assert isinstance(cases.examples, Bags)
    xy = cases.examples.packed_coords()
    instances = np.concatenate([np.arange(size) for size in sizes])
    columns = {"instance": instances, "x": xy[:, 0], "y": xy[:, 1], "attention": np.concatenate(weights)}
    return pd.DataFrame({"id": cases.ids.repeat(sizes), **columns})


def _as_fields(schema: Schema) -> dict[str, Any]:
    """Return what `asdict` does, without its deep copies, which take seconds for a wide table."""
    tables = {key: {name: vars(one) for name, one in getattr(schema, key).items()} for key in ("columns", "clinical")}
    return vars(schema) | tables
