"""The base of fewlabel's own estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, clone

from fewlabel.data.examples import Bags, Examples, Table
from fewlabel.outcomes.base import Outcome
from fewlabel.parts.context import FitContext

Estimator = TypeVar("Estimator", bound=BaseEstimator)


@dataclass
class StoredPart:
    """What a saved model holds of one part, for `Part.migrate` to change in place. Parts within it are loaded."""

    settings: dict[str, Any]  # the constructor's arguments
    fitted: dict[str, Any]  # its other attributes: none if the part was not fitted
    format: int  # of the model's files, from 1
    version: int | None  # the catalogue's, when it was saved. None in format 1 and for a user's subclass.

    def rename(self, old: str, new: str) -> None:
        """Give a setting or a fitted attribute its new name, if it is stored under the old one."""
        for values in (self.settings, self.fitted):
            if old in values:
                values[new] = values.pop(old)


class Part(BaseEstimator):
    """An estimator that can be checked before training, and that is told what its fit may use.

    Its constructor only stores its arguments. Whatever prediction needs is among those or its fitted attributes,
    never a constant of its module, so that retuning a default cannot change a saved model.
    """

    context = FitContext()  # set by `copy_for`, and never saved
    outcomes: ClassVar[tuple[str, ...]] = ("classes",)  # the kinds of outcome that it serves

    @classmethod
    def migrate(cls, stored: StoredPart) -> None:
        """Change what a saved model holds of this part into what today's code expects.

        Loading calls this for every part of every model, old or new, before the part is made. So go by what is stored,
        as `rename` does, and by `stored.format` or `stored.version` only where a value has changed its meaning:

            @classmethod
            def migrate(cls, stored):
                super().migrate(stored)
                stored.rename("centre_", "mean_")

        Renaming a fitted attribute needs no new version in the catalogue, and recomputes no study. The settings of a
        method's parts are in its cells' keys, so renaming one of those does.
        """

    def check(self) -> None:
        """Raise an InputError for a setting that cannot be used."""

    def check_data(self, examples: Examples, outcome: Outcome) -> None:
        """Raise an InputError if the settings do not suit such data."""

    def warm_up(self) -> None:
        """Compile or import whatever the first fit in this process would, so that no fold's time includes it."""

    def resolved_settings(self) -> dict[str, Any]:
        """Return the constructor's arguments, with the tuned values that a None stands for filled in."""
        return self.get_params(deep=False)

    def saved_settings(self) -> dict[str, Any]:
        """Return those of them that a saved model keeps. A trainer's callbacks and loggers serve only the training."""
        settings = self.resolved_settings()
        if trainer := settings.get("trainer"):
            settings["trainer"] = {
                key: one for key, one in trainer.items() if isinstance(one, str | int | float | None)
            }
        return settings

    def weights_digest(self) -> str | None:
        """Return a digest of the pretrained weights that this part reads from outside, if it reads any."""
        return None

    def network_accelerator(self) -> str | None:
        """Return what this part's own network asks to run on, such as "auto" or "cpu". None if it has none."""
        return None

    def copy_of(self, inner: Estimator, encode: Callable[[Any], Any] | None = None) -> Estimator:
        """Return an unfitted copy of an estimator that this one is about to fit.

        `encode` turns examples into what that estimator takes, for any that are held out to validate on.
        """
        if encode is None or self.context.held_out is None:
            return copy_for(inner, self.context)
        examples, y = self.context.held_out
        return copy_for(inner, replace(self.context, held_out=(encode(examples), y)))


class FrozenEmbedding(Part, ABC):
    """An embedding that learns nothing from the data, and so can do its work once for all folds."""

    @abstractmethod
    def prepare(self, examples: Examples, outcome: Outcome) -> None:
        """Compute and cache what any fit on some of these examples will ask for."""

    @abstractmethod
    def fit(self, examples: Examples, y: None = None) -> Self:
        """Remember which weights are used."""

    @abstractmethod
    def transform(self, examples: Examples) -> np.ndarray:
        """Return a row for each example."""

    @abstractmethod
    def encode_instances(self, examples: Examples) -> Bags:
        """Return the examples as bags of features."""

    @abstractmethod
    def name_vectors(self, table: Table, names: Sequence[str]) -> np.ndarray:
        """Return the row that a case of this table would have if each of its texts were a name."""


def frozen_embedding_in(value: Any) -> FrozenEmbedding | None:
    """Return the first frozen embedding among an estimator's settings, if it has one."""
    return next((part for part in estimators_in(value) if isinstance(part, FrozenEmbedding)), None)


def copy_for(estimator: Estimator, context: FitContext) -> Estimator:
    """Return an unfitted copy of an estimator. A part's copy is told what its fit may use."""
    copy = clone(estimator)
    if isinstance(copy, Part):
        copy.context = context
    return copy


def estimators_in(value: Any) -> Iterator[BaseEstimator]:
    """Yield an estimator and those among its settings, however deep."""
    if isinstance(value, BaseEstimator):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from estimators_in(item)


def parts_in(value: Any) -> Iterator[Part]:
    """Yield those of `estimators_in` that are parts."""
    return (estimator for estimator in estimators_in(value) if isinstance(estimator, Part))
