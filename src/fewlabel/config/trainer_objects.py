"""Callbacks, loggers and profilers that a Python call gives as objects. In the settings, a name stands for each."""

import copy
from typing import Any

from fewlabel.study.fingerprints import Fingerprints

_OBJECTS: dict[str, Any] = {}  # of this session, so that the calls that it prints work when they are pasted


def as_names(value: Any) -> Any:
    """Return a trainer's setting with a name in place of each object, which follows from its code and its state."""
    if isinstance(value, list | tuple):
        return [as_names(item) for item in value]
    if not any(base.__name__ in ("Callback", "Logger", "Profiler") for base in type(value).__mro__):
        return value
    name = f"{type(value).__name__}_{Fingerprints().of(value)[:6]}"
    _OBJECTS[name] = copy.deepcopy(value)
    return name


def with_objects(value: Any) -> Any:
    """Put a copy of each object in the place of its name, however deep."""
    if isinstance(value, dict):
        return {key: with_objects(item) for key, item in value.items()}
    return copy.deepcopy(_OBJECTS.get(value, value)) if isinstance(value, str) else value
