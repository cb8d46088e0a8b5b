"""What makes a learner's parts, however they were given."""

from functools import partial
from typing import Any

from fewlabel.core.errors import InputError
from fewlabel.parts.building import tuned_part


def factory(group: str, given: Any) -> partial:
    """Return what makes a part that is given by the name of a config in `group`, as a class, or as a partial."""
    if isinstance(given, str):
        return tuned_part(group, given)
    if not isinstance(given, type | partial):
        raise InputError(
            f"The {group} is given as a name, a class or a functools.partial of one (in a config, with "
            f"_partial_: true), not as {type(given).__name__}. Choose one by name before you change its settings."
        )
    return partial(given)


def class_of(make: Any) -> Any:
    """Return the class that a factory calls."""
    return class_of(make.func) if isinstance(make, partial) else make


def optimisation(
    optimizer: Any, scheduler: Any, learning_rate: float | None, weight_decay: float | None
) -> dict[str, partial]:
    """Return what makes the optimiser and the scheduler. Rates that the learner was given beat the optimiser's own."""
    make = factory("optimizer", optimizer or "adam")
    rates = {"lr": learning_rate, "weight_decay": weight_decay}
    given = {name: rate for name, rate in rates.items() if rate is not None and name in make.keywords}
    return {"optimizer": partial(make, **given), "scheduler": factory("scheduler", scheduler or "linear_decay")}
