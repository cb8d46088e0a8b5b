"""Training a method on all the data, and adding what it takes to trust its predictions."""

import time
from dataclasses import replace

import numpy as np

from fewlabel.calibration.base import unfitted_calibration
from fewlabel.core.hashing import derive_seed
from fewlabel.data.dataset import Dataset
from fewlabel.fitting.card import write_card
from fewlabel.fitting.estimating import Validation, Validator
from fewlabel.fitting.labels import label_table
from fewlabel.methods.base import checked_prediction
from fewlabel.models.model import Model
from fewlabel.novelty.familiarity import Familiarity
from fewlabel.novelty.seen import SeenCases
from fewlabel.parts.base import frozen_embedding_in
from fewlabel.parts.context import FitContext, LogFolder
from fewlabel.readers.new_cases import schema_of
from fewlabel.study.fold import fit_method
from fewlabel.study.plan import Candidate
from fewlabel.study.protocol_checks import checked_whole_split
from fewlabel.study.splits import Protocol


def fit_model(
    dataset: Dataset,
    candidate: Candidate,
    protocol: Protocol,
    validator: Validator | None = None,
    logs: LogFolder | None = None,
) -> Model:
    """Fit a copy of the candidate's method within the protocol's budget of labels, and make a model of it.

    Without a `validator`, the model is the method alone.
    """
    # Fit
    split = checked_whole_split(dataset, protocol)
    seed = derive_seed("method", protocol.seed)
    if embedding := frozen_embedding_in(candidate.method):
        embedding.prepare(dataset.examples, dataset.outcome)
    start = time.perf_counter()
    method, _ = fit_method(candidate.method, candidate.unlabelled, split, seed, FitContext(logs=logs))
    seconds = time.perf_counter() - start
    predictions = checked_prediction(method, dataset.examples, dataset.outcome).values

    cell = {"classifier": candidate.classifier, "variant": candidate.variant, "labels": protocol.labels}
    settings = {"name": candidate.name, "seed": protocol.seed, "cell": cell, **candidate.settings}
    model = Model(method, dataset.outcome, schema_of(dataset), settings)
    input_order = np.argsort(split.train)
    within_budget = replace(dataset, y=split.y_train[input_order])
    used_pool = candidate.unlabelled == "used"
    inferred = method.transduction_[input_order] if used_pool and method.transduction_ is not None else None
    if validator is None:
        return replace(model, labels=label_table(within_budget, model.rule(), predictions, inferred, embedding))

    # Remember the training cases
    training = dataset if candidate.unlabelled == "revealed" else within_budget
    familiarity = Familiarity(embedding=embedding).fit(training.examples, training.groups)
    model = replace(model, familiarity=familiarity, seen=SeenCases().fit(training, training.labelled, used_pool))

    # Validate
    calibration = unfitted_calibration(dataset.outcome)
    validation = validator.validation(candidate, training, protocol, seconds)
    with_chosen = None
    if isinstance(validation, Validation) and calibration.needs_chosen(training):
        anew = replace(validator, study=None)  # since a study never tests the cases that a model chose
        with_chosen = anew.validation(candidate, replace(training, picks=None), protocol, seconds)

    # Calibrate
    of_pool = predictions[~training.labelled]
    if isinstance(with_chosen, Validation):
        calibration.fit_with_chosen(with_chosen.assessment.held_out, of_pool, training)
    elif isinstance(validation, Validation):
        calibration.fit(validation.assessment.held_out, of_pool, training, familiarity)
    model = replace(model, decider=calibration if isinstance(validation, Validation) else None)

    # Describe
    card = write_card(model, training, validation, used_pool)
    return replace(model, card=card, labels=label_table(within_budget, model.rule(), predictions, inferred, embedding))
