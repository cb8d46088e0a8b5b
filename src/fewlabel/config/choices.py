"""What was chosen for one part of a method, such as its classifier."""

import copy
import inspect
from dataclasses import dataclass, field, replace
from typing import Any, Self

from sklearn.base import BaseEstimator

from fewlabel.config.nodes import (
    LIGHTNING_LEARNER,
    OPTION,
    USE_KEYS,
    Node,
    is_lightning_module,
    parameters,
    put,
    takes_trainer,
)
from fewlabel.config.trainer_objects import with_objects
from fewlabel.core.errors import InputError
from fewlabel.parts.building import build, locate, postponed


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

    def with_known_use(self) -> Self:
        """Where `unlabelled` is `auto`, return a copy that says whether the learner uses them or ignores them."""
        if self.node.get("unlabelled") != "auto":
            return self
        if not hasattr(learner := self.build(), "uses_unlabelled"):
            raise InputError(
                f"{self.name} cannot tell whether it uses unlabelled data. Set its unlabelled to used or ignored."
            )
        use = {"unlabelled": "used" if learner.uses_unlabelled() else "ignored"}
        return replace(self, node=self.node | use, usual=self.usual | use)

    def build(self) -> BaseEstimator:
        """Return a new, unfitted estimator."""
        call = _call(self.node, self.node.get("trainer"))
        try:
            made = _lightning_learner(call) if is_lightning_module(call) else build(call)
        except InputError:
            raise
        except Exception as error:  # a user's constructor may raise anything
            raise InputError(f"Cannot use the settings of {self.name}: {error}") from error
        if not isinstance(made, BaseEstimator):
            raise InputError(f"{self.node['_target_']} must be a subclass of scikit-learn's BaseEstimator.")
        return made


def trainer_call(trainer: Node) -> Node:
    """Return a trainer's settings ready to be built, with the objects that Python gave in place of their names."""
    return with_objects(_call(trainer, None))


def _call(node: Node, trainer: Node | None) -> Node:
    """Return a node with only its target's arguments, and with the trainer's settings wherever they are taken."""
    if isinstance(node.get("trainer"), dict):  # a network inside a method may have settings of its own
        trainer = (trainer or {}) | node["trainer"]
    skipped = (OPTION, "trainer", *USE_KEYS) if "_target_" in node else (OPTION,)
    call = {
        key: _call(value, trainer) if isinstance(value, dict) else value
        for key, value in node.items()
        if key not in skipped
    }
    if "trainer" in parameters(node):
        call["trainer"] = trainer and trainer_call(trainer)
    return call


def _lightning_learner(call: Node) -> BaseEstimator:
    """Return the learner that trains a LightningModule. Each fit makes it and its parts, under its own seed."""
    of_learner = {key: value for key, value in call.items() if key in parameters(LIGHTNING_LEARNER).keys() - {"module"}}
    takes = inspect.signature(locate(call["_target_"])).parameters
    of_module = {key: value for key, value in call.items() if key not in of_learner or key in takes}
    return build(LIGHTNING_LEARNER | of_learner | {"module": postponed(of_module | {"_partial_": True})})
