"""A trained method with what it takes to apply it to new cases."""

import warnings
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError, in_python_terms
from fewlabel.core.outputs import Outputs
from fewlabel.data.schema import Schema
from fewlabel.methods.base import Method, Prediction
from fewlabel.methods.catalogue import name_of
from fewlabel.methods.part import parts_in
from fewlabel.readers.new_cases import Cases, read_cases
from fewlabel.study.fold import check_prediction


@dataclass(frozen=True)
class Model:
    """What `fewlabel.fit` and `fewlabel.load_model` return.

    Its methods take `data` as a path, a DataFrame (matched by column name), an array of rows, or a list of bags as
    arrays. `reading` takes `accept`, `decimal` and `sheet`, as `fewlabel predict` does. What that would print about
    values unlike the training data is a warning here.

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
    """

    method: Method
    classes: list[str]
    schema: Schema = field(repr=False)
    settings: dict[str, Any] = field(repr=False)
    labels: pd.DataFrame | None = field(default=None, repr=False, compare=False)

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

    def predict(self, data: Any, **reading: Any) -> pd.DataFrame:
        """Return id, prediction and p_<class> for each case, in the order of the input."""
        cases = self._read(data, **reading)
        return self.prediction_table(cases, self.infer(cases))

    def predict_proba(self, data: Any, **reading: Any) -> np.ndarray:
        """Return probabilities of shape (cases, classes), in the order of `classes`."""
        return self.infer(self._read(data, **reading)).probabilities

    def attention(self, data: Any, **reading: Any) -> pd.DataFrame | None:
        """Return id, instance, x, y and attention for each instance, or None if the method weighs none."""
        cases = self._read(data, **reading)
        return attention_table(cases, self.infer(cases))

    @in_python_terms
    @in_python_terms
    def _read(self, data: Any, **reading: Any) -> Cases:
        cases = read_cases(data, self.schema, **reading)
        for doubt in cases.doubts:
            warnings.warn(doubt, stacklevel=5)
        return cases

    def infer(self, cases: Cases) -> Prediction:
        return check_prediction(self.method.infer(cases.examples), len(cases.ids), len(self.classes))

    def prediction_table(self, cases: Cases, prediction: Prediction) -> pd.DataFrame:
        P = prediction.probabilities
        columns = {f"p_{name}": P[:, code] for code, name in enumerate(self.classes)}
        return pd.DataFrame({"id": cases.ids, "prediction": np.array(self.classes)[P.argmax(axis=1)], **columns})


def attention_table(cases: Cases, prediction: Prediction) -> pd.DataFrame | None:
    if prediction.attention is None:
        return None
    sizes = [len(weights) for weights in prediction.attention]
    places = zip(cases.coords or [None] * len(sizes), sizes, strict=True)
    xy = np.concatenate([np.full((size, 2), np.nan) if coords is None else coords for coords, size in places])
    instances = np.concatenate([np.arange(size) for size in sizes])
    columns = {"instance": instances, "x": xy[:, 0], "y": xy[:, 1], "attention": np.concatenate(prediction.attention)}
    return pd.DataFrame({"id": cases.ids.repeat(sizes), **columns})
