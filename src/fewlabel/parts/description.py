"""A method as plain data: each part's name, version and resolved settings. It keys records and rebuilds models."""

import inspect
from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.parts.base import Part
from fewlabel.parts.catalogue import CATALOGUE, name_of


class Describer(ABC):
    """Turns a value into JSON. Every dict in the result has one of these forms, or one that a subclass gives:

    - `{"part": name, "version": n, "settings": {...}}`: a built-in estimator. Another has `of_class`'s keys instead.
    - `{"factory": {...}, "settings": {...}}`: a class or function with some arguments bound, such as an aggregator.
    - `{"dict": {...}}`, `{"pairs": [[key, value], ...]}` and `{"tuple": [...]}`.
    """

    def describe(self, value: Any) -> Any:
        """Return any value in one of those forms."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return value.item()
        if type(value) is list:
            return [self.describe(item) for item in value]
        if type(value) is tuple:
            return {"tuple": self.describe(list(value))}
        if type(value) is dict:
            if all(type(key) is str for key in value):
                return {"dict": self.each(value)}
            return {"pairs": self.describe([list(pair) for pair in value.items()])}
        if isinstance(value, BaseEstimator):
            return self.of_estimator(value)
        if isinstance(value, partial) and isinstance(value.func, partial):  # Hydra's do not merge by themselves
            inner = value.func
            return self.describe(partial(inner.func, *inner.args, *value.args, **inner.keywords | value.keywords))
        if isinstance(value, partial) and not value.args:
            return {"factory": self.of_callable(value.func), "settings": self.each(_bound_settings(value))}
        return self.of_other(value)

    def each(self, values: dict[str, Any]) -> dict[str, Any]:
        """Describe named values, such as an estimator's settings."""
        return {name: self.describe(value) for name, value in values.items()}

    def of_estimator(self, estimator: BaseEstimator) -> dict[str, Any]:
        """Describe an estimator by its class, its settings and the digest of any pretrained weights."""
        described = self.of_callable(type(estimator))
        if not isinstance(estimator, Part):
            return described | {"settings": self.each(estimator.get_params(deep=False))}
        described["settings"] = self.each(self.settings_of(estimator))
        if digest := estimator.weights_digest():
            described["weights"] = digest
        return described

    def settings_of(self, part: Part) -> dict[str, Any]:
        """Return the settings by which a built-in part is described."""
        return part.resolved_settings()

    def of_callable(self, target: Any) -> dict[str, Any]:
        """Name a class or a function: by the catalogue if it is built in."""
        if isinstance(target, type) and (name := name_of(target)):
            return {"part": name, "version": CATALOGUE[name].version}
        return self.of_class(target) if hasattr(target, "__name__") else self.of_other(target)

    @abstractmethod
    def of_class(self, target: Any) -> dict[str, Any]:
        """Describe a class or function that is not built in."""

    @abstractmethod
    def of_other(self, value: Any) -> Any:
        """Describe anything else, such as an array."""


def _bound_settings(factory: partial) -> dict[str, Any]:
    """Return the bound arguments, and the defaults of the others, which a later version could change."""
    parameters = inspect.signature(factory.func).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty} | factory.keywords
