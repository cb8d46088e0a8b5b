"""Training a method on all the data, and adding what it takes to trust its predictions."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Dataset
from fewlabel.data.labels import UNLABELED
from fewlabel.methods.base import Method
from fewlabel.methods.context import FitContext
from fewlabel.methods.familiarity import Familiarity
from fewlabel.models.calibrating import fit_decider
from fewlabel.models.card import write_card
from fewlabel.models.estimating import NoValidation, Validation
from fewlabel.models.importance import column_importances
from fewlabel.models.labels import label_table
from fewlabel.models.model import Model
from fewlabel.models.seen import SeenCases
from fewlabel.readers.new_cases import schema_of
from fewlabel.study.fold import check_prediction, fit_method
from fewlabel.study.splits import Protocol, whole_split

Validate = Callable[[Dataset, float], Validation]  # from the data as the model knows them, and the seconds of a fit


def fit_model(
    dataset: Dataset,
    method: Method,
    unlabelled: str,
    protocol: Protocol,
    settings: dict[str, Any],
    validate: Validate | None = None,
) -> Model:
    """Fit a copy of `method` within the protocol's budget of labels. `settings` are only kept, for the record.

    Without `validate`, the model is the method alone.
    """
    split, start = whole_split(dataset, protocol), time.perf_counter()
    fitted, _ = fit_method(method, unlabelled, split, derive_seed("method", protocol.seed), FitContext())
    seconds, input_order = time.perf_counter() - start, np.argsort(split.train)
    of_method = check_prediction(fitted.infer(dataset.examples), len(dataset.y), len(dataset.classes)).probabilities
    given = split.y_train[input_order]
    model = Model(fitted, list(dataset.classes), schema_of(dataset), settings)
    if validate:
        known = dataset if unlabelled == "revealed" else replace(dataset, y=given)
        model = _equipped(model, known, of_method, unlabelled == "used", lambda data: validate(data, seconds))
    rule = model.rule()
    probabilities = rule.probabilities(of_method)
    has_own = unlabelled == "used" and fitted.transduction_ is not None
    inferred = fitted.transduction_[input_order] if has_own else rule.decide(probabilities)  # type: ignore[index]
    return replace(model, labels=label_table(dataset, given, inferred, probabilities))


def _equipped(
    model: Model, dataset: Dataset, of_method: np.ndarray, used_pool: bool, validate: Callable[[Dataset], Validation]
) -> Model:
    pool = dataset.y == UNLABELED
    familiarity, seen = Familiarity().fit(dataset.examples, dataset.groups), SeenCases().fit(dataset, ~pool, used_pool)
    model = replace(model, familiarity=familiarity, seen=seen)
    validation: Validation | str
    try:
        validation = validate(dataset)
        model = replace(model, decider=fit_decider(dataset, validation.assessment, of_method, familiarity, validate))
    except NoValidation as cause:
        validation = str(cause)
    rule = model.rule()
    importances = column_importances(
        lambda cases: rule.probabilities(model.method.infer(cases).probabilities), dataset.examples
    )
    return replace(model, card=write_card(model, dataset, validation, importances, used_pool))
