"""Training a method on all the data."""

from typing import Any

import numpy as np

from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Dataset
from fewlabel.methods.base import Method
from fewlabel.methods.context import FitContext
from fewlabel.models.labels import label_table
from fewlabel.models.model import Model
from fewlabel.readers.new_cases import schema_of
from fewlabel.study.fold import check_prediction, fit_method
from fewlabel.study.splits import Protocol, whole_split


def fit_model(dataset: Dataset, method: Method, unlabelled: str, protocol: Protocol, settings: dict[str, Any]) -> Model:
    """Fit a copy of `method` within the protocol's budget of labels. `settings` are only kept, for the record."""
    split = whole_split(dataset, protocol)
    fitted, _ = fit_method(method, unlabelled, split, derive_seed("method", protocol.seed), FitContext())
    prediction = check_prediction(fitted.infer(dataset.examples), len(dataset.y), len(dataset.classes))
    input_order = np.argsort(split.train)
    inferred = fitted.transduction_[input_order] if unlabelled == "used" and fitted.transduction_ is not None else None
    labels = label_table(dataset, split.y_train[input_order], inferred, prediction.probabilities)
    return Model(fitted, list(dataset.classes), schema_of(dataset), settings, labels)
