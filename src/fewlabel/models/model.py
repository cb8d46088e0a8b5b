"""A trained method with what it takes to apply it to new cases."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.calibration.decisions import Decider, Rule, Shares
from fewlabel.core.errors import InputError
from fewlabel.core.outputs import Outputs
from fewlabel.data.schema import Schema
from fewlabel.methods.base import Method, Prediction, checked_prediction
from fewlabel.novelty.familiarity import Familiarity, Judgement
from fewlabel.novelty.seen import SeenCases
from fewlabel.outcomes.classes import Classes
from fewlabel.parts.base import parts_in
from fewlabel.parts.catalogue import name_of
from fewlabel.readers.new_cases import Cases, read_cases

UNCALIBRATED = (
    "This model was not cross-validated, so it has no calibration and no prediction sets. Refit it for those."
)
NO_FAMILIARITY = "This model cannot tell which cases are unfamiliar. Refit it for that."


@dataclass(frozen=True, repr=False)
class Card:
    gist: list[str]  # what `fit` prints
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
    classes : list of str
        Of two classes the positive one is second.
    schema : Schema
        How the training data were read, and what they held.
    settings : dict
        What it was fitted with, for the record.
    labels : DataFrame or None
        The given and inferred label of each training case, as in labels.csv. It is not saved with the model.
    card : Card or None
        What it was trained on, how good it is and what it relies on. Print it.
    decider, familiarity, seen
        The calibration, what the training cases were like, and their digests. A model of 0.1.0 has None.
    folder : Path or None
        Where it was loaded from, or where `fit` wrote it. `evaluate` looks beside that for the picks of `suggest`.
    """

    method: Method
    classes: list[str]
    schema: Schema = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    labels: pd.DataFrame | None = field(default=None, repr=False, compare=False)
    card: Card | None = field(default=None, repr=False)
    decider: Decider | None = field(default=None, repr=False)
    familiarity: Familiarity | None = field(default=None, repr=False)
    seen: SeenCases | None = field(default=None, repr=False)
    folder: Path | None = field(default=None, repr=False, compare=False)

    @property
    def outcome(self) -> Classes:
        """What it predicts."""
        return Classes(tuple(self.classes))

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
        from fewlabel.models.storage import model_files, model_folder, save_model  # which imports this module

        place = model_folder(folder)
        outputs, files = Outputs(place, elsewhere="folder"), model_files(place)
        outputs.check(files)
        if files[0].path.exists() and not overwrite:
            raise InputError(f"{place} holds a model. Choose another folder, or replace it with overwrite=True.")
        place = save_model(self, place, outputs)
        for note in outputs.notes:
            warnings.warn(note, stacklevel=2)
        return place

    def predict(
        self, data: Any, *, prevalence: Shares = None, sensitivity: Shares = None, **reading: Any
    ) -> pd.DataFrame:
        """Return id, prediction, p_<class>, prediction_set and unfamiliar for each case, in the order of the input.

        `prevalence` says how common the classes are among these cases, and `sensitivity` how much of one class must be
        found. Each is a dict from classes to shares or, with two classes, the positive one's share.
        """
        return self._applied(data, reading, prevalence, sensitivity).table

    def predict_groups(
        self, data: Any, *, prevalence: Shares = None, sensitivity: Shares = None, **reading: Any
    ) -> pd.DataFrame | None:
        """Return a prediction for each group, such as a patient, or None if none has several cases."""
        return self._applied(data, reading, prevalence, sensitivity).by_group

    def predict_proba(self, data: Any, *, prevalence: Shares = None, **reading: Any) -> np.ndarray:
        """Return probabilities of shape (cases, classes), in the order of `classes`."""
        return self._applied(data, reading, prevalence).probabilities

    def attention(self, data: Any, **reading: Any) -> pd.DataFrame | None:
        """Return id, instance, x, y and attention for each instance, or None if the method weighs none."""
        applied = self._applied(data, reading)
        return attention_table(applied.cases, applied.of_method)

    def rule(self, prevalence: Shares = None, sensitivity: Shares = None) -> Rule:
        if self.decider:
            return self.decider.rule(self.classes, prevalence, sensitivity)
        if prevalence is not None or sensitivity is not None:
            raise InputError(f"--prevalence and --sensitivity need calibrated probabilities. {UNCALIBRATED}")
        return Rule(None, np.ones(len(self.classes)), notes=(UNCALIBRATED,))

    def apply(self, cases: Cases, rule: Rule) -> "Applied":
        prediction = checked_prediction(self.method, cases.examples, self.outcome)
        return Applied(self, cases, rule, prediction)

    def _applied(
        self, data: Any, reading: dict[str, Any], prevalence: Shares = None, sensitivity: Shares = None
    ) -> "Applied":
        rule, cases = self.rule(prevalence, sensitivity), read_cases(data, self.schema, **reading)
        if cases.doubts:
            warnings.warn("\n".join(cases.doubts), stacklevel=4)
        return self.apply(cases, rule)


@dataclass(frozen=True)
class Applied:
    """What a model says of some cases."""

    model: Model
    cases: Cases
    rule: Rule
    of_method: Prediction

    @cached_property
    def probabilities(self) -> np.ndarray:
        return self.rule.probabilities(self.of_method.probabilities)

    @property
    def predicted(self) -> np.ndarray:
        return self.rule.decide(self.probabilities)

    @property
    def sets(self) -> np.ndarray | None:
        return self.rule.sets(self.probabilities)

    @cached_property
    def judgement(self) -> Judgement | None:
        return self.model.familiarity.judge(self.cases.examples) if self.model.familiarity else None

    @property
    def notes(self) -> list[str]:
        return [*self.rule.notes, *(self.judgement.sentences if self.judgement else [NO_FAMILIARITY])]

    @cached_property
    def table(self) -> pd.DataFrame:
        classes, sets = np.array(self.model.classes), self.sets
        return pd.DataFrame({"id": self.cases.ids, **self._columns(self.probabilities)}).assign(
            prediction_set=None if sets is None else ["|".join(classes[marks]) for marks in sets],
            unfamiliar=self.judgement.unfamiliar if self.judgement else None,
        )

    @cached_property
    def by_group(self) -> pd.DataFrame | None:
        """Each group's prediction, from the mean of its cases' probabilities."""
        groups = self.cases.groups
        if groups is None or len(set(groups)) == len(groups):
            return None
        means = pd.DataFrame(self.probabilities).groupby(groups, sort=False).mean()
        cases = self.table.groupby(groups, sort=False)
        table = pd.DataFrame(
            {"group": means.index, **self._columns(means.to_numpy()), "cases": cases.size().to_numpy()}
        )
        return table.assign(unfamiliar=cases.unfamiliar.any().to_numpy() if self.judgement else None)

    def _columns(self, probabilities: np.ndarray) -> dict[str, np.ndarray]:
        classes = self.model.classes
        by_class = {f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
        return {"prediction": np.array(classes)[self.rule.decide(probabilities)], **by_class}


def attention_table(cases: Cases, prediction: Prediction) -> pd.DataFrame | None:
    if prediction.attention is None:
        return None
    sizes = [len(weights) for weights in prediction.attention]
    places = zip(cases.coords or [None] * len(sizes), sizes, strict=True)
    xy = np.concatenate([np.full((size, 2), np.nan) if coords is None else coords for coords, size in places])
    instances = np.concatenate([np.arange(size) for size in sizes])
    columns = {"instance": instances, "x": xy[:, 0], "y": xy[:, 1], "attention": np.concatenate(prediction.attention)}
    return pd.DataFrame({"id": cases.ids.repeat(sizes), **columns})
