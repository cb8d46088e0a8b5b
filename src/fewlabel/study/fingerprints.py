"""A digest of what a method computes: built-in parts by name, version and settings, and users' own by their code."""

import dis
import inspect
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from importlib import import_module
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher
from sklearn.base import BaseEstimator

from fewlabel.core.hashing import digest
from fewlabel.parts.base import parts_in
from fewlabel.parts.description import Describer
from fewlabel.study.source_code import KNOWN_BY_VERSION, is_installed, is_own_module, source_digest

_CONSTANTS = (bool, int, float, complex, str, bytes, tuple, frozenset, type(None))


class _StateHasher(NumpyHasher):
    """Hashes a tensor by its values. Its pickle holds its address, which is never the same twice."""

    def save(self, obj: Any) -> None:
        if (torch := sys.modules.get("torch")) and isinstance(obj, torch.Tensor):
            obj = obj.detach().cpu().double().numpy()
        super().save(obj)


class Fingerprints(Describer):
    """Digests methods and their parts. It reads any code once, so make a new one whenever code may have changed."""

    def __init__(self) -> None:
        self._described: dict[int, tuple[Any, dict[str, Any]]] = {}
        self.own_modules: set[str] = set()  # of the user, not installed, that the described code is from
        self._opened: dict[int, Any] = {}

    def of(self, value: Any) -> str:
        """Return the digest of a value's description."""
        return digest(self.describe(value))

    def of_estimator(self, estimator: BaseEstimator) -> dict[str, Any]:
        """Describe an estimator's settings, and its state if it was given fitted."""
        fitted = {name: value for name, value in vars(estimator).items() if name.endswith("_")}
        return super().of_estimator(estimator) | ({"fitted": self._state(fitted)} if fitted else {})

    def of_class(self, target: Any) -> dict[str, Any]:
        """Describe a user's type or function by its name and code."""
        if id(target) not in self._described:
            module = getattr(target, "__module__", None) or ""
            name = {"class": f"{module.partition('.')[0]}.{target.__name__}"}
            self._described[id(target)] = target, name  # what code that refers to itself finds
            self._described[id(target)] = target, name | {"code": digest(self._code(target, module))}
        return self._described[id(target)][1]

    def of_other(self, value: Any) -> Any:
        """Describe a method, a function, a set, or any other object by its type and state."""
        if isinstance(value, MethodType):
            return {"method": self.of_callable(value.__func__), "of": self.describe(value.__self__)}
        if isinstance(value, partial):
            return {"partial": self.describe([value.func, value.args, value.keywords])}
        if inspect.isroutine(value) or isinstance(value, type | np.ufunc):
            return self.of_callable(value)
        if isinstance(value, set | frozenset):
            return {"set": sorted(map(self.of, value))}
        # A hash knows a function by its name alone, so those that an object wraps are described.
        wrapped = {name: one for name, one in getattr(value, "__dict__", {}).items() if isinstance(one, FunctionType)}
        return {"object": self.of_callable(type(value)), "state": self._state(value), "wraps": self.each(wrapped)}

    def _state(self, value: Any) -> Any:
        try:
            return _StateHasher().hash(value)
        except Exception:  # it holds a lambda or a local class, or is such as a lock, which has no state to speak of
            inside = value if isinstance(value, dict) else getattr(value, "__dict__", {})
            if id(value) in self._opened:  # it holds itself
                return None
            self._opened[id(value)] = value
            state = self.each({str(name): item for name, item in inside.items()})
            del self._opened[id(value)]
            return state

    def _code(self, target: Any, module: str) -> Any:
        """The file can be newer than the code that is loaded, and a notebook has no file, so both count."""
        if module != "__main__" and (not module or module.partition(".")[0] in KNOWN_BY_VERSION):
            return None
        on_disk = None if module == "__main__" else source_digest(module)
        if on_disk and is_installed(Path(getattr(sys.modules.get(module), "__file__", None) or "")):
            return on_disk, list(map(self.of_callable, getattr(target, "__bases__", ())))
        self.own_modules |= {module} - {"__main__"}
        if isinstance(target, type):
            members = {name: self._member(value) for name, value in vars(target).items() if _is_written(name, value)}
            return on_disk, list(map(self.of_callable, target.__bases__)), members
        function = inspect.unwrap(target)
        return on_disk, self._function(function) if isinstance(function, FunctionType) else None

    def _member(self, value: Any) -> Any:
        if isinstance(value, property | cached_property):
            value = value.fget if isinstance(value, property) else value.func
        return self.describe(getattr(value, "__func__", value))

    def _function(self, function: FunctionType) -> Any:
        """Describe its instructions, and the values that it takes from outside."""
        steps = list(_instructions(function.__code__))
        # A count or a log that the code keeps as it runs decides nothing, and would never be the same twice.
        notes = {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        added_to = {step.argval for step, then in pairwise(steps) if str(then.argval) in ("append", "extend", "add")}
        names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        outside = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
        if function.__module__ != "__main__":  # a module's lists and arrays are made by its source, or are caches
            outside = {name: value for name, value in outside.items() if _is_fixed(value)}
        outside |= inspect.getclosurevars(function).nonlocals
        notes |= {name for name, value in outside.items() if name in added_to and isinstance(value, list | set)}
        changed = {"__wrapped__", *(step.argval for step in steps if step.opname == "STORE_ATTR")}
        outside |= {f".{name}": value for name, value in vars(function).items() if name not in changed}
        imported = (step.argval for step in steps if step.opname == "IMPORT_NAME")
        outside |= {name: import_module(name) for name in imported if is_own_module(name)}
        attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")}
        used = {name: self._used(value, attributes) for name, value in outside.items() if name not in notes}
        code = [(step.opname, _argument(step)) for step in steps]
        return code, self.describe([function.__defaults__, function.__kwdefaults__]), used

    def _used(self, value: Any, attributes: set[str]) -> Any:
        if not isinstance(value, ModuleType):
            return self.describe(value)
        if not is_own_module(value.__name__):
            return value.__name__
        self.own_modules.add(value.__name__)
        members = {
            name: one for name, one in vars(value).items() if name in attributes and not isinstance(one, ModuleType)
        }
        members = {name: one for name, one in members.items() if callable(one) or _is_fixed(one)}
        return source_digest(value.__name__), self.each(members)


def library_versions(method: BaseEstimator) -> dict[str, str]:
    """Return the major and minor version of each library whose upgrade can change this method's results."""
    parts = list(parts_in(method))
    names = ["scikit-learn"]
    if any(part.network_accelerator() for part in parts):
        names.append("torch")
    if any(part.weights_digest() for part in parts):
        names += ["torch", "timm", "sentence-transformers"]
    return {name: ".".join(version(name).split(".")[:2]) for name in names}


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _instructions(step.argval)
        elif step.opname == "KW_NAMES":  # Python 3.11 gives only the names' position among the constants
            yield step._replace(argval=code.co_consts[step.arg or 0])
        elif step.opname not in ("NOP", "EXTENDED_ARG"):
            yield step


def _argument(step: dis.Instruction) -> str:
    """Return what an instruction works on, in a form that a comment or a docstring leaves as it is."""
    if isinstance(step.argval, frozenset):
        return repr(sorted(map(repr, step.argval)))
    return repr(step.argval)


def _is_written(name: str, value: Any) -> bool:
    """Tell whether a class's member was written by its author, not added by Python or scikit-learn."""
    if isinstance(value, FunctionType | staticmethod | classmethod | property | cached_property):
        return not name.startswith(("__dataclass", "__replace", "__annotate"))
    return not name.startswith("__") and (_is_fixed(value) or isinstance(value, dict | BaseEstimator))


def _is_fixed(value: Any) -> bool:
    return isinstance(value, (*_CONSTANTS, FunctionType, ModuleType, type))
