"""A method from its description and arrays: the inverse of `packing`, whose forms it reads."""

import inspect
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fewlabel.core.errors import InputError
from fewlabel.parts.base import Part, StoredPart
from fewlabel.parts.catalogue import CATALOGUE, class_named
from fewlabel.serialisation.packing import MAPPINGS, SerialisedParts
from fewlabel.serialisation.trust import Trust, package_of, sklearn_estimator


class Discontinued(BaseEstimator):
    """Stands for an unfitted estimator that this version of scikit-learn lacks. Prediction does not need it."""


def unpack(packed: SerialisedParts, trust: Trust) -> dict[str, Any]:
    """Return the estimators that `pack` was given, by their names. Each part has been through its `migrate`."""
    trust.require(packed.modules)  # to name them all at once; each is checked again where it is used
    others = [] if packed.skops is None else trust.load_skops(packed.skops)
    return _Unpacker(packed, others, trust).build({"dict": packed.description})


def unfitted_sklearn(module: str, name: str, settings: dict[str, Any]) -> BaseEstimator:
    """Return an estimator with those of the settings that this version of scikit-learn has."""
    if (cls := sklearn_estimator(module, name)) is None:
        return Discontinued()
    return cls(**{key: value for key, value in settings.items() if key in inspect.signature(cls).parameters})


def with_state(cls: Any, state: Any) -> Any:
    """Make an object as pickle does."""
    instance = cls.__new__(cls)
    if state is not None:
        getattr(instance, "__setstate__", vars(instance).update)(state)
    return instance


class _Unpacker:
    def __init__(self, packed: SerialisedParts, others: list[Any], trust: Trust) -> None:
        self.arrays = packed.arrays
        self.format = packed.format
        self.others = others
        self.trust = trust

    def build(self, described: Any) -> Any:
        match described:
            case None | bool() | int() | float() | str():
                return described
            case list():
                return [self.build(item) for item in described]
            case {"tuple": items}:
                return tuple(self.build(items))
            case {"dict": items}:
                return self._each(items)
            case {"pairs": pairs}:
                return dict(self.build(pairs))
            case {"mapping": kind, "of": items}:
                mapping = MAPPINGS[kind]()
                mapping.update(self.build(items))
                return mapping
            case {"float": text}:
                return float(text)
            case {"scalar": value, "dtype": dtype}:
                return np.dtype(dtype).type(self.build(value))
            case {"array": key}:
                return self.arrays[key]
            case {"items": items, "dtype": dtype, "shape": shape}:
                return np.fromiter(self.build(items), dtype=object).astype(dtype).reshape(shape)
            case {"bytes": key, "mutable": mutable}:
                return (bytearray if mutable else bytes)(self.arrays[key].data)
            case {"skops": position}:
                return self.others[position]
            case {"code": named}:
                return self._find(named)
            case {"factory": named, "settings": settings}:
                return partial(self._find(named), **self._each(settings))
            case {"object": named, "state": state}:
                return with_state(self._find(named), self.build(state))
            case {"module": module, "name": name, "settings": settings} if package_of(module) == "sklearn":
                return unfitted_sklearn(module, name, self._each(settings))
            case {"settings": _}:
                return self._estimator(described)
        raise ValueError(f"{str(described)[:80]} describes nothing")

    def _each(self, described: dict[str, Any]) -> dict[str, Any]:
        return {name: self.build(value) for name, value in described.items()}

    def _estimator(self, described: dict[str, Any]) -> BaseEstimator:
        cls = self._find(described)
        if BaseEstimator not in getattr(cls, "__mro__", ()):
            raise ValueError(f"{cls} is no estimator")
        settings = self._each(described["settings"])
        fitted = self._each(described.get("fitted", {}))
        stored = StoredPart(settings, fitted, self.format, described.get("version"))
        if issubclass(cls, Part):
            cls.migrate(stored)
        estimator = cls(**stored.settings)
        estimator.__setstate__(stored.fitted)
        return estimator

    def _find(self, named: dict[str, Any]) -> Any:
        if "part" not in named:
            return self.trust.find(named["module"], named["name"])
        name, version = named["part"], named["version"]
        if name not in CATALOGUE or version > CATALOGUE[name].version:
            raise InputError(
                f"This model holds version {version} of {name}, from a newer fewlabel. Upgrade to load it."
            )
        return class_named(name)
