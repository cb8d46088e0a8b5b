"""`predict` and `evaluate` share code with the training readers, but take options where those take settings."""

from collections.abc import Iterator
from contextlib import contextmanager

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Message, Option, Setting, Settings, Term

OPTION_OF = {f"dataset.{name}": name for name in ("label", "labels", "event", "follow_up", "group", "site", "clinical")}
OPTION_OF["by"] = "by"


@contextmanager
def settings_as_options() -> Iterator[None]:
    """Make the errors that are raised inside name `--label` in place of `dataset.label`, and so on."""
    try:
        yield
    except InputError as error:
        message = (error.with_options() if isinstance(error, Question) else error).message
        raise InputError(_as_option(message)) from None


def _as_option(part: str | Term) -> str | Term:
    if isinstance(part, Message):
        return Message(*map(_as_option, part.parts))
    if isinstance(part, Setting) and part.key in OPTION_OF:
        return Option(OPTION_OF[part.key])
    if isinstance(part, Settings) and len(part.values) == 1:
        ((key, value),) = part.values.items()
        return Option(OPTION_OF[key], value) if key in OPTION_OF else part
    return part
