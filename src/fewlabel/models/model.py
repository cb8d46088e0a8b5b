"""A trained method with what it takes to apply it to new cases."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.data.schema import Schema
from fewlabel.methods.base import Method, Prediction
from fewlabel.readers.new_cases import Cases, read_cases
from fewlabel.study.fold import check_prediction


@dataclass(frozen=True)
class Model:
    """`data` is a path, a DataFrame (matched by column name), an array of rows, or a list of bags as arrays.

    `reading` takes `accept`, `decimal` and `sheet`, as `fewlabel predict` does. What it would print about values
    unlike the training data is a warning here.
    """

    method: Method
    classes: list[str]  # of two classes the positive one is second
    schema: Schema
    settings: dict[str, Any]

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

    def _read(self, data: Any, **reading: Any) -> Cases:
        cases = read_cases(data, self.schema, **reading)
        for doubt in cases.doubts:
            warnings.warn(doubt, stacklevel=3)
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
