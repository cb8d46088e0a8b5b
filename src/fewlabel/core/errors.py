"""Errors that the command prints as one message, without a traceback."""

import os
from collections.abc import Callable, Mapping

from fewlabel.core.messages import Message, Option, Phrase, Settings, Term, for_python, joined


class ExplainedError(Exception):
    """An error whose `message` is made of text and settings. `str` gives it in Python's syntax."""

    def __init__(self, *parts: str | Term) -> None:
        super().__init__(*parts)
        self.message = Message(*parts)

    def __str__(self) -> str:
        return for_python(self.message)


class InputError(ExplainedError, ValueError):
    """A file or setting cannot be used. The message names the cause and the fix."""


class TrainingError(ExplainedError, RuntimeError):
    """A fit gave nothing that may be scored, such as a non-finite loss."""


class Question(InputError):
    """The data cannot settle something that changes the result. `answers` maps each answer to its dataset settings.

    `others` are the further questions about the same data, which are printed below this one.

    >>> question = Question("Is ND a gap?", {"If it is": {"missing": ["ND", "not done"]}, "If not": {"drop": ["crp"]}})
    >>> print(question.message)
    Is ND a gap?
      If it is, add: 'dataset.missing=[ND,"not done"]'
      If not, add: 'dataset.drop=[crp]'
    """

    def __init__(self, cause: str, answers: Mapping[str, Mapping[str, object]], *others: "Question") -> None:
        self.cause, self.answers, self.others = cause, answers, others
        texts = [one._with_answers(_as_dataset_settings) for one in (self, *others)]
        if others:
            joining = Phrase("", " Where two answers name one argument, join their lists.")
            texts.insert(0, Message(f"The data leave {len(texts)} things open. Add one answer to each.", joining))
        super().__init__(joined("\n\n", texts))
        self.args = (cause, answers, *others)  # by which it is pickled

    def with_options(self) -> InputError:
        """Return the same question for a command that takes options, not settings."""
        return InputError(self._with_answers(_as_options))

    def _with_answers(self, written: Callable[[Mapping[str, object]], str | Term]) -> Message:
        lines = [Message(f"  {answer}, add: ", written(settings)) for answer, settings in self.answers.items()]
        return joined("\n", [self.cause, *lines])


def wants_full_error() -> bool:
    """Tell whether the command is to show tracebacks, as Hydra's programs do with this variable."""
    return os.environ.get("HYDRA_FULL_ERROR") == "1"


def message_of(error: BaseException) -> str:
    """Return any error's text to put into another message, with its settings still as data."""
    return error.message if isinstance(error, ExplainedError) else str(error)


def _as_dataset_settings(settings: Mapping[str, object]) -> Settings:
    return Settings({f"dataset.{name}": value for name, value in settings.items()})


def _as_options(settings: Mapping[str, object]) -> Message:
    return joined(Phrase(" ", ", "), [Option(name, value) for name, value in settings.items()])
