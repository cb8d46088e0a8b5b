"""A fitted method as a description and arrays. `unpacking` is the inverse."""

import copyreg
import inspect
import math
import sys
import zipfile
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from fewlabel.core.errors import InputError
from fewlabel.parts.base import Part
from fewlabel.parts.catalogue import name_of
from fewlabel.parts.description import Describer
from fewlabel.serialisation.trust import Trust, modules_in_skops, package_of, sklearn_estimator
from fewlabel.tabular.frozen import frozen

FORMAT_VERSION = 3
MAPPINGS = {"ordered": OrderedDict, "bunch": Bunch}
KNOWN_TO_SKOPS = {"numpy", "pandas", "scipy", "sklearn", *sys.stdlib_module_names}


@dataclass
class SerialisedParts:
    """Estimators in the forms that a model's files hold."""

    description: Any  # JSON, by the name of each estimator
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    skops: bytes | None = None  # a list of what neither of those can hold
    modules: list[str] = field(default_factory=list)  # that must be trusted to unpack it
    format: int = FORMAT_VERSION


class Unsavable(InputError):
    """A method holds something that no file can."""


def pack(method: BaseEstimator, **companions: BaseEstimator | None) -> SerialisedParts:
    """Serialise a method and the parts that go with it. Raise Unsavable if they hold what no file can."""
    packer = _Packer()
    try:
        description = packer.each({"method": method, **companions})
    except RecursionError:
        raise Unsavable(f"Cannot save {'.'.join(packer.place[:6])}...: it holds itself.") from None
    skops = _dumps(packer.others) if packer.others else None
    return SerialisedParts(description, packer.arrays, skops, sorted(packer.modules))


class _Packer(Describer):
    """Adds `fitted` to the description of a part, and these forms:

    - `{"module": m, "name": n}` in place of `part` and `version`, for a class or function that is not built in.
    - `{"code": {...}}`: that class or function itself. `{"object": {...}, "state": ...}`: an instance of the class.
    - `{"array": key}`, `{"bytes": key}` and `{"skops": position}`, which refer to the other files.
    - `{"items": [...], "dtype": d, "shape": [...]}` for an array of texts or objects, `{"scalar": x, "dtype": d}`,
      `{"float": "inf"}` and `{"mapping": kind, "of": {...}}`.
    """

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self.others: list[Any] = []
        self.modules: set[str] = set()
        self.place: list[str] = []  # the attributes that lead to the value in hand

    def describe(self, value: Any) -> Any:
        if type(value) is float and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"scalar": self.describe(value.item()), "dtype": value.dtype.name}
        return super().describe(value)

    def each(self, values: dict[str, Any]) -> dict[str, Any]:
        described = {}
        for name, value in values.items():
            self.place.append(name)
            described[name] = self.describe(value)
            self.place.pop()
        return described

    def of_estimator(self, estimator: BaseEstimator) -> dict[str, Any]:
        cls = type(estimator)
        if name_of(cls) or isinstance(estimator, Part):
            fitted = _learnt(estimator)
            if name_of(cls):
                fitted = {name: _with_frozen(value) for name, value in fitted.items()}
            return super().of_estimator(estimator) | ({"fitted": self.each(fitted)} if fitted else {})
        if package_of(cls.__module__) == "sklearn" and _is_as_made(estimator):
            return super().of_estimator(estimator)
        return self._of_object(estimator)

    def settings_of(self, part: Part) -> dict[str, Any]:
        return part.saved_settings()

    def of_class(self, target: Any) -> dict[str, Any]:
        module = getattr(target, "__module__", None)
        name = getattr(target, "__qualname__", repr(target))
        if module is None or reduce(_attribute, name.split("."), sys.modules.get(module)) is not target:
            raise self._refusal(
                f"{name} cannot be found by its name, as a lambda or a local class or function cannot. "
                "Define it at the top level of a module"
            )
        public = ".".join(module.split(".")[:2])
        if sklearn_estimator(module, name) is target:
            return {"module": public if hasattr(sys.modules[public], name) else module, "name": name}
        self._need({module}, name)
        return {"module": module, "name": name}

    def of_other(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype.kind in "biuf" and value.dtype.itemsize <= 8:
            return {"array": self._keep(value)}
        if type(value) is np.ndarray and value.dtype.kind in "OU":
            return {"items": self.describe(value.ravel().tolist()), "dtype": value.dtype.str, "shape": [*value.shape]}
        if type(value) in (bytes, bytearray):
            return {"bytes": self._keep(np.frombuffer(value, dtype=np.uint8)), "mutable": type(value) is bytearray}
        for kind, mapping in MAPPINGS.items():
            if type(value) is mapping:
                return {"mapping": kind, "of": self.describe(dict(value))}
        is_code = inspect.isclass(value) or inspect.isfunction(value)
        if package_of((value if is_code else type(value)).__module__) in KNOWN_TO_SKOPS:
            return self._by_skops(value)
        return {"code": self.of_callable(value)} if is_code else self._of_object(value)

    def _of_object(self, value: Any) -> dict[str, Any]:
        """Describe an object by its state, if pickle would make it from nothing but its class and that."""
        named = self.of_callable(type(value))
        try:
            recipe: Any = (*value.__reduce_ex__(4), None)
        except TypeError as error:
            raise self._refusal(f"{error}") from error
        make, arguments, state, *rest = recipe
        if make is not copyreg.__newobj__ or len(arguments) > 1 or any(rest):  # type: ignore[attr-defined]
            return self._by_skops(value)
        return {"object": named, "state": self.describe(state)}

    def _by_skops(self, value: Any) -> dict[str, Any]:
        kind = type(value).__qualname__
        try:
            archive = _dumps(value)
            modules = modules_in_skops(archive)
            Trust(modules).load_skops(archive)
        except Exception as error:
            raise self._refusal(f"a {kind} cannot be stored ({error}). Keep plain values and NumPy arrays") from error
        self._need(modules, kind)
        self.others.append(value)
        return {"skops": len(self.others) - 1}

    def _keep(self, array: np.ndarray) -> str:
        key = f"{len(self.arrays)} {'.'.join(self.place)}"
        self.arrays[key] = np.asarray(array, order="C")
        return key

    def _need(self, modules: set[str], what: str) -> None:
        """Note the modules that loading will have to trust."""
        if "fewlabel" in map(package_of, modules):
            raise self._refusal(f"{what} belongs to fewlabel's workings, which may change. Keep the arrays in it")
        self.modules |= modules

    def _refusal(self, cause: str) -> Unsavable:
        return Unsavable(f"Cannot save {'.'.join(self.place)}: {cause}.")


def _learnt(estimator: BaseEstimator) -> dict[str, Any]:
    unsaved = {*estimator.get_params(deep=False), "context"}
    return {name: value for name, value in estimator.__getstate__().items() if name not in unsaved}


def _is_as_made(estimator: BaseEstimator) -> bool:
    """Tell whether it has only the attributes that its constructor gives it."""
    return vars(estimator).keys() <= vars(type(estimator)(**estimator.get_params(deep=False))).keys()


def _with_frozen(value: Any) -> Any:
    """Replace the fitted scikit-learn classifiers in a built-in part's attribute with their arrays."""
    if type(value) is list:
        return [_with_frozen(item) for item in value]
    if package_of(type(value).__module__) == "sklearn" and (
        hasattr(value, "classes_") or hasattr(value, "n_features_in_")
    ):
        return frozen(type(value).__name__, value) or value
    return value


def _attribute(owner: Any, name: str) -> Any:
    return getattr(owner, name, None)


def _dumps(value: Any) -> bytes:
    import skops.io

    return skops.io.dumps(value, compression=zipfile.ZIP_DEFLATED)
