"""Training a method on all the data, and adding what it takes to trust its predictions."""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Dataset
from fewlabel.fitting.calibrating import fit_decider
from fewlabel.fitting.card import write_card
from fewlabel.fitting.estimating import NoValidation, Validation, Validator
from fewlabel.fitting.importance import column_importances
from fewlabel.fitting.labels import label_table
from fewlabel.methods.base import checked_prediction
from fewlabel.models.model import Model
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.novelty.seen import SeenCases
from fewlabel.outcomes.base import UNLABELED
from fewlabel.parts.context import FitContext
from fewlabel.readers.new_cases import schema_of
from fewlabel.study.fold import fit_method
from fewlabel.study.plan import Candidate
from fewlabel.study.protocol_checks import checked_whole_split
from fewlabel.study.splits import Protocol


def fit_model(dataset: Dataset, candidate: Candidate, protocol: Protocol, validator: Validator | None = None) -> Model:
    """Fit a copy of the candidate's method within the protocol's budget of labels.

    Without a `validator`, the model is the method alone.
    """
    method, unlabelled = candidate.method, candidate.unlabelled
    cell = {"classifier": candidate.classifier, "variant": candidate.variant, "labels": protocol.labels}
    settings = {"name": candidate.name, "seed": protocol.seed, "cell": cell, **candidate.settings}
    split, start = checked_whole_split(dataset, protocol), time.perf_counter()
    fitted, _ = fit_method(method, unlabelled, split, derive_seed("method", protocol.seed), FitContext())
    seconds, input_order = time.perf_counter() - start, np.argsort(split.train)
    of_method = checked_prediction(fitted, dataset.examples, dataset.outcome).values
    given = split.y_train[input_order]
    model = Model(fitted, list(dataset.classes), schema_of(dataset), settings)
    if validator:

        def validate(data: Dataset) -> Validation:
            as_studied = data.picks is dataset.picks
            return (validator if as_studied else replace(validator, study=None)).validation(
                candidate, data, protocol, seconds
            )

        known = dataset if unlabelled == "revealed" else replace(dataset, y=given)
        model = _equipped(model, known, of_method, unlabelled == "used", validate)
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
