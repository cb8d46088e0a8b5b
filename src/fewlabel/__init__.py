"""Learning from few labels: compare methods under cross-validation and keep the best model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabel.models.storage import load_model
    from fewlabel.topology.labelers import ConnectivityLabeler, TopologicalLabeler

__all__ = ["ConnectivityLabeler", "TopologicalLabeler", "load_model"]

# Imported on first use, so that `fewlabel --help` pays for no numerical library.
_HOMES = {
    "ConnectivityLabeler": "fewlabel.topology.labelers",
    "TopologicalLabeler": "fewlabel.topology.labelers",
    "load_model": "fewlabel.models.storage",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
