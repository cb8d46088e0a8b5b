"""Collecting what a user's files leave open, so that one run asks all of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import joined

Answers = dict[str, dict[str, Any]]  # the settings that each answer stands for
MAX_CAUSES = 12  # that are printed for one question


class _Asked(NamedTuple):
    cause: str
    answers: Answers
    column: str | None  # that it is about


class Questions:
    """A reader goes on with a guess after each question. The `with` block around it raises them all at its end."""

    def __init__(self) -> None:
        self._asked: list[_Asked] = []

    def add(self, cause: str, answers: Answers, column: str | None) -> None:
        """Keep a question. Whether a column is a feature is asked only once, with all the causes."""
        for earlier in [one for one in self._asked if column and one.column == column]:
            if _offers(earlier.answers, "keep") and _offers(answers, "keep"):
                self._asked.remove(earlier)
                cause = joined("\n", [earlier.cause, cause])
                if _offers(earlier.answers, "group"):
                    answers = earlier.answers
        self._asked.append(_Asked(cause, answers, column))

    def withdraw(self, column: str) -> None:
        """Forget the questions about a column that turns out to be no feature."""
        self._asked = [one for one in self._asked if one.column != column]

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not self._asked or not (error is None or isinstance(error, InputError)):
            return
        alike: dict[tuple[str, ...], tuple[list[str], Answers]] = {}  # questions with the same answers become one
        for cause, answers, _ in self._asked:
            causes, merged = alike.setdefault(tuple(answers), ([], {}))
            causes.append(cause)
            merged |= {text: with_lists(merged.get(text, {}), settings) for text, settings in answers.items()}
        asked = [Question(_listed(causes), answers) for causes, answers in alike.values()]
        if isinstance(error, InputError):  # the reading stopped early, perhaps because of a guess
            asked.append(error if isinstance(error, Question) else Question(error.message, {}))
        raise Question(asked[0].cause, asked[0].answers, *asked[1:]) from None


def with_lists(earlier: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings, with the values of the earlier ones at the start of each list."""
    return {
        name: list(dict.fromkeys([*(earlier.get(name) or []), *value])) if isinstance(value, list) else value
        for name, value in settings.items()
    }


def _offers(answers: Answers, setting: str) -> bool:
    return any(setting in settings for settings in answers.values())


def _listed(causes: list[str]) -> str:
    more = [f"So do {len(causes) - MAX_CAUSES} more columns."] if len(causes) > MAX_CAUSES else []
    return joined("\n", [*dict.fromkeys(causes[:MAX_CAUSES]), *more])
