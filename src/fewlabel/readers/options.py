"""What the user said about how to read their files: the `dataset.*` settings that the readers share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from fewlabel.readers.questions import Answers, Questions, with_lists
from fewlabel.readers.tables.raw import GIVEN

Names = Sequence[object] | None
# Each names a column, or holds a value for each case.
ROLES = ("label", "event", "follow_up", "group", "site", "order", "id", "bag")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The settings of one reading. A column is given by its name or position. docs/own-data.md explains each."""

    label: object = None
    outcome: str | None = None
    event: object = None
    follow_up: object = None
    id: object = None
    group: object = None
    site: object = None
    order: object = None
    bag: object = None
    positive: object = None
    classes: Names = None
    clinical: Names = None
    merge: Names = None
    drop: Names = None
    keep: Names = None
    categorical: Names = None
    numeric: Names = None
    text: Names = None
    missing: Names = None
    decimal: str | None = None
    sheet: str | None = None
    transpose: bool | None = None
    image_size: int | None = None
    label_is_numeric: bool = False  # `numeric` named the label, so each of its values is taken as it is
    to_label: bool = False  # there may be no labels yet, and the table is kept
    for_model: bool = False  # `classes` are a model's, and the labels only score it, so little is asked or refused
    questions: Questions = field(default_factory=Questions)  # what is left open; copies of these options share it

    def __post_init__(self) -> None:
        for setting in fields(self):  # a single name stands for a list of one
            if setting.type == Names and isinstance(value := getattr(self, setting.name), str | int | float):
                object.__setattr__(self, setting.name, [value])

    @property
    def label_name(self) -> str:
        """The name by which a setting refers to the labels."""
        is_named = isinstance(self.label, str | int) and not str(self.label).startswith(GIVEN)
        return str(self.label) if is_named else "label"

    @property
    def event_values(self) -> list[str]:
        """The values of `event` that the user has said to mean an event."""
        if self.event is None or self.positive is None:
            return []
        values: Any = self.positive if is_list_like(self.positive) else [self.positive]
        return list(map(str, values))

    def per_case(self) -> dict[str, Any]:
        """Return the roles that were given a value for each case in Python, in place of a column's name."""
        return {role: getattr(self, role) for role in ROLES if is_list_like(getattr(self, role))}

    def ask(self, cause: str, answers: Answers, column: str | None = None) -> None:
        """Keep a question for when all is read. An answer's lists also get the values that the user has given."""
        self.questions.add(cause, {text: with_lists(vars(self), one) for text, one in answers.items()}, column)


def parse_arguments(given: Mapping[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Return a reader's arguments as options, and as the settings that a record keeps of them."""
    settings: dict[str, Any] = {}
    per_case: dict[str, Any] = {}
    for name in (one.name for one in fields(Options) if one.name not in ("to_label", "label_is_numeric")):
        value = given.get(name)
        if name in ROLES and is_list_like(value):
            per_case[name] = value
        elif value is not None:
            settings[name] = _plain(value)
    options = Options(**settings, **per_case, to_label=given["to_label"])
    others = [name for name in options.numeric or [] if str(name).casefold() != options.label_name.casefold()]
    if len(others) < len(options.numeric or []):
        options = replace(options, numeric=others, label_is_numeric=True)
    return options, settings


def _plain(value: Any) -> Any:
    """Return a value in the types that JSON has."""
    if is_list_like(value):
        return [_plain(item) for item in (sorted(value, key=str) if isinstance(value, set | frozenset) else value)]
    value = value.item() if isinstance(value, np.generic) else value
    return value if value is None or isinstance(value, str | int | float) else str(value)
