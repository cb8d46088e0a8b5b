"""What was chosen for one part of a method, such as its classifier."""

import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.base import BaseEstimator

from fewlabel.config.nodes import OPTION, USE_KEYS, Node, parameters, put, takes_trainer
from fewlabel.core.errors import InputError
from fewlabel.parts.building import build, locate


@dataclass(frozen=True)
class Choice:
    """A config with the job's settings in it. `estimators.OwnEstimator` is the other kind of choice."""

    name: str
    node: Node
    usual: Node  # the node as it is if nothing is set
    is_default: bool = field(default=False, kw_only=True)  # for such data, so that no name or call need show it

    @property
    def target(self) -> Any:
        """The class or function that makes the part. None for a method that is only the classifier."""
        return locate(self.node["_target_"]) if "_target_" in self.node else None

    @property
    def takes_trainer(self) -> bool:
        """Whether it holds a network that the `trainer.*` settings reach."""
        return takes_trainer(self.node)

    @property
    def usual_trainer(self) -> Node:
        """The trainer settings that its config file writes out, as opposed to those that it refers to."""
        own = self.usual.get("trainer")
        return {key: value for key, value in own.items() if "${" not in str(value)} if isinstance(own, dict) else {}

    @property
    def printed_name(self) -> str:
        """The text that stands for it in a printed call."""
        return self.name

    @property
    def naming_arguments(self) -> dict[str, str]:
        """What tells it from others of its name, beyond the settings in its node."""
        return {}

    def shown(self) -> Node:
        """Return its settings as a record keeps them."""
        return self.node

    def with_values(self, values: dict[str, Any]) -> Self:
        """Return a copy with these values, each at its dotted path."""
        node = copy.deepcopy(self.node)
        for path, value in values.items():
            put(node, path, value)
        return replace(self, node=node)

    def with_trainer(self, trainer: Node, asked: Node) -> Self:
        """Return a copy with the job's `trainer` settings.

        Those that were `asked` of all networks win over its config file, and those set for it alone win over both.
        """
        usual = trainer | self.usual_trainer
        just_this = {key: value for key, value in (self.node.get("trainer") or {}).items() if value != usual.get(key)}
        return self.with_values({"trainer": usual | asked | just_this})

    def build(self) -> BaseEstimator:
        """Return a new, unfitted estimator."""
        made = build(_call(self.node, self.node.get("trainer")))
        if not isinstance(made, BaseEstimator):
            raise InputError(f"{self.node['_target_']} must be a subclass of scikit-learn's BaseEstimator.")
        return made


def _call(node: Node, trainer: Node | None) -> Node:
    """Return a node with only its target's arguments, and with the trainer's settings wherever they are taken."""
    if isinstance(node.get("trainer"), dict):  # a network inside a method may have settings of its own
        trainer = (trainer or {}) | node["trainer"]
    skipped = (OPTION, "trainer", *USE_KEYS) if "_target_" in node else ()
    call = {
        key: _call(value, trainer) if isinstance(value, dict) else value
        for key, value in node.items()
        if key not in skipped
    }
    if "trainer" in parameters(node):
        call["trainer"] = trainer
    return call
