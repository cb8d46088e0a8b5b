"""Learning from few labels: compare methods under cross-validation and keep the best model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewlabel.api.evaluating import evaluate as evaluate
    from fewlabel.api.fitting import fit as fit
    from fewlabel.api.reading import load_dataset as load_dataset
    from fewlabel.api.running import run as run
    from fewlabel.api.study import Study as Study
    from fewlabel.api.study import load_study as load_study
    from fewlabel.api.suggesting import suggest as suggest
    from fewlabel.core.errors import InputError as InputError
    from fewlabel.core.errors import TrainingError as TrainingError
    from fewlabel.models.loading import load_model as load_model
    from fewlabel.readers.user_bags import read_bags as read_bags
    from fewlabel.readers.user_images import read_images as read_images
    from fewlabel.readers.user_table import read_table as read_table
    from fewlabel.topology.labelers import ConnectivityLabeler as ConnectivityLabeler
    from fewlabel.topology.labelers import TopologicalLabeler as TopologicalLabeler

# Imported on first use, so that `fewlabel --help` pays for no numerical library.
_HOMES = {
    "ConnectivityLabeler": "fewlabel.topology.labelers",
    "InputError": "fewlabel.core.errors",
    "Study": "fewlabel.api.study",
    "TopologicalLabeler": "fewlabel.topology.labelers",
    "TrainingError": "fewlabel.core.errors",
    "evaluate": "fewlabel.api.evaluating",
    "fit": "fewlabel.api.fitting",
    "load_dataset": "fewlabel.api.reading",
    "load_model": "fewlabel.models.loading",
    "load_study": "fewlabel.api.study",
    "read_bags": "fewlabel.readers.user_bags",
    "read_images": "fewlabel.readers.user_images",
    "read_table": "fewlabel.readers.user_table",
    "run": "fewlabel.api.running",
    "suggest": "fewlabel.api.suggesting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fewlabel' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
