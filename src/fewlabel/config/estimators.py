"""An estimator that is given as a Python object, in place of a config's name."""

import inspect
import re
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator, clone

from fewlabel.config.choices import Choice, trainer_call
from fewlabel.config.nodes import Node
from fewlabel.core.hashing import digest
from fewlabel.parts.base import estimators_in
from fewlabel.parts.building import build

ESTIMATOR_GROUPS: tuple[str, ...] = ("method", "classifier", "embedding", "prelabel")
MAX_SHOWN = 60  # characters of an argument in a cell's name


@dataclass(frozen=True)
class OwnEstimator(Choice):
    """It has its arguments already, so its node holds only `role`, `unlabelled` and `trainer`.

    Its name is its key in a dict, or else the name of its class.
    """

    estimator: BaseEstimator

    @property
    def target(self) -> Any:
        """The estimator's class."""
        return type(self.estimator)

    @property
    def takes_trainer(self) -> bool:
        """Whether it, or an estimator inside it, has an argument named `trainer`."""
        return bool(_networks_in(self.estimator))

    @property
    def printed_name(self) -> str:
        """The name that it was given, or else its class with the changed arguments."""
        if self.name != self.target.__name__:
            return self.name
        return f"{self.name}({', '.join(f'{key}={text}' for key, text in self.naming_arguments.items())})"

    @property
    def naming_arguments(self) -> dict[str, str]:
        """Its changed arguments, unless it was given a name."""
        return _changed_arguments(self.estimator) if self.name == self.target.__name__ else {}

    def shown(self) -> Node:
        """Return its class and changed arguments too, as text."""
        return self.node | {"class": self.target.__name__} | _changed_arguments(self.estimator)

    def with_trainer(self, trainer: Node, asked: Node) -> Self:
        """Return a copy with only the `asked` settings, since the estimator has its own for the rest."""
        return self.with_values({"trainer": asked})

    def build(self) -> BaseEstimator:
        """Return an unfitted copy, which leaves the user's estimator as it is."""
        made = clone(self.estimator)
        if self.node.get("trainer"):
            for network in _networks_in(made):
                network.set_params(trainer=(network.trainer or {}) | build(trainer_call(self.node["trainer"])))
        return made


def _networks_in(estimator: BaseEstimator) -> list[BaseEstimator]:
    return [one for one in estimators_in(estimator) if "trainer" in one.get_params(deep=False)]


def _changed_arguments(estimator: BaseEstimator) -> dict[str, str]:
    """Return, as short texts, the arguments that are not their defaults."""
    defaults = {name: _text(one.default) for name, one in inspect.signature(type(estimator)).parameters.items()}
    changed = {}
    for name, value in estimator.get_params(deep=False).items():
        text = _text(value)
        if name not in ("random_state", "n_jobs") and text not in (defaults.get(name, "None"), "nan"):
            changed[name] = text if len(text) <= MAX_SHOWN else f"{text[:40]}...{digest(text)[:6]}"
    return changed


def _text(value: Any) -> str:
    """Write a value in full, with no spaces, and with no address in memory, which would differ between sessions."""
    text = value.__repr__(N_CHAR_MAX=10**6) if type(value).__repr__ is BaseEstimator.__repr__ else str(value)
    text = re.sub(r"<(?:function|class) '?(?:[\w<>]+\.)*([\w<>]+?)(?:'| at 0x\w+)>| at 0x\w+", r"\1", text)
    return re.sub(r"\s+", "", text)
