"""Finding out before training whether a method can be saved."""

import warnings
from bdb import BdbQuit

import numpy as np

from fewlabel.data.dataset import Dataset
from fewlabel.data.examples import Examples
from fewlabel.methods.base import Method, seeded
from fewlabel.parts.base import estimators_in, parts_in
from fewlabel.parts.catalogue import name_of
from fewlabel.parts.context import FitContext
from fewlabel.serialisation.packing import Unsavable, pack
from fewlabel.serialisation.trust import Trust
from fewlabel.serialisation.unpacking import unpack
from fewlabel.tabular.frozen import ALWAYS_FROZEN

TRIAL_SIZES = (10, 100)  # examples of each stratum. The second serves an estimator that cannot learn from the first.


def check_savable(method: Method, dataset: Dataset) -> None:
    """Raise an InputError that names what cannot be saved, among the settings or after a brief trial fit."""
    packed = pack(method)
    classes = {type(estimator) for estimator in estimators_in(method)}
    if not packed.modules and all(name_of(cls) or cls.__name__ in ALWAYS_FROZEN for cls in classes):
        return
    y, strata = dataset.y, dataset.outcome.strata(dataset.y)
    with warnings.catch_warnings(action="ignore"):
        for size in TRIAL_SIZES:
            rows = np.sort(np.concatenate([np.flatnonzero(strata == one)[:size] for one in np.unique(strata)]))
            trial, few = _brief_copy(method, FitContext(dataset.outcome)), dataset.examples.take(rows)
            try:
                expected = trial.fit(few, y[rows]).infer(few).values
            except BdbQuit:
                raise
            except Exception:  # why a fit fails is for the real one to tell
                continue
            _check_round_trip(trial, few, expected)
            return


def _brief_copy(method: Method, context: FitContext) -> Method:
    copy = seeded(method, 0, context)
    for part in parts_in(copy):
        if "trainer" in (settings := part.get_params(deep=False)):
            accelerator = (settings["trainer"] or {}).get("accelerator")
            part.set_params(trainer={"accelerator": accelerator, "max_epochs": 1})
    return copy


def _check_round_trip(fitted: Method, examples: Examples, expected: np.ndarray) -> None:
    packed = pack(fitted)
    try:
        found = unpack(packed, Trust(packed.modules))["method"].infer(examples).values
        if not np.allclose(found, expected, atol=1e-5, equal_nan=True):
            raise ValueError("its predictions changed")
    except Exception as error:
        raise Unsavable(
            f"Cannot save this method: a trial fit did not work once it was saved and loaded ({error}). Its fitted "
            "attributes must be plain values, NumPy arrays or other estimators."
        ) from error
