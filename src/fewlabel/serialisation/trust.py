"""Which classes and functions a saved model may name. Nothing is imported before it has been found trusted."""

import sys
from collections.abc import Iterable
from functools import reduce
from importlib import import_module
from typing import Any

import sklearn
from sklearn.base import BaseEstimator

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Option, Phrase
from fewlabel.core.wording import some

# What fitted scikit-learn estimators hold beyond the types that skops trusts by itself.
HELD_TYPES = {
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
}


class Trust:
    """The modules, with those inside them, whose code the user lets a model use."""

    def __init__(self, modules: Iterable[str]) -> None:
        self.modules = [modules] if isinstance(modules, str) else list(modules)

    def require(self, modules: Iterable[str]) -> None:
        """Raise an InputError unless all these modules are trusted."""
        refused = [name for name in modules if not any(f"{name}.".startswith(f"{one}.") for one in self.modules)]
        if packages := sorted({package_of(name) for name in refused}):
            raise InputError(
                f"This model uses code that is not fewlabel's, from {some(packages)}. Loading it would run that code.\n"
                "  For modules of your own, ",
                Phrase("give their folder as --config-dir", "put their folder on sys.path"),
                ".\n  If you trust the code and whoever made the model, add: ",
                Phrase(Option("trust", packages).for_command(), Option("trusted", packages).for_python()),
            )

    def find(self, module: str, name: str) -> Any:
        """Return one of scikit-learn's estimators, or a class or function that a trusted module defines."""
        if estimator := sklearn_estimator(module, name):
            return estimator
        self.require([module])
        try:
            found = reduce(getattr, name.split("."), import_module(module))
        except (ImportError, AttributeError) as error:
            raise InputError(f"This model needs {module}.{name}, which cannot be imported here: {error}.") from error
        self.require([found.__module__])  # a module also holds whatever it has imported
        return found

    def load_skops(self, archive: bytes) -> Any:
        """Load what skops wrote, if every module that it names is trusted."""
        import skops.io  # which is slow, and imports torch

        self.require(modules_in_skops(archive))
        return skops.io.loads(archive, trusted=skops.io.get_untrusted_types(data=archive))


def package_of(module: str) -> str:
    """Return the top-level package of a dotted name."""
    return module.partition(".")[0]


def sklearn_estimator(module: str, name: str) -> type | None:
    """Return an estimator of scikit-learn by its public name, so that it is found even if its module has moved."""
    top, package, *_ = *module.split("."), ""
    if top != "sklearn" or package not in {"base", *sklearn.__all__}:
        return None
    try:
        homes = [import_module(f"sklearn.{package}"), sys.modules.get(module)]
    except ImportError:
        return None
    found = [vars(home).get(name) for home in homes if home is not None]
    return next((one for one in found if isinstance(one, type) and issubclass(one, BaseEstimator)), None)


def modules_in_skops(archive: bytes) -> set[str]:
    """Return the modules that must be trusted to load what skops wrote."""
    import skops.io

    names = [name.rpartition(".") for name in skops.io.get_untrusted_types(data=archive) if name not in HELD_TYPES]
    return {module for module, _, name in names if not (sklearn_estimator(module, name) and module in sys.modules)}
