"""Cleaning a column of times and a column of events into the labels of survival."""

import re
from collections import Counter

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.spelling import NO, NUMBER_GAPS, YES, label_key
from fewlabel.core.wording import counted, some
from fewlabel.data.column_names import names_no_event
from fewlabel.outcomes.survival import CENSORED, Survival
from fewlabel.readers.number_labels import read_numbers
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import RawTable

MAX_VALUES = 6  # of a column of events, which may name several causes
_NO_EVENT = re.compile(r"alive|living|censor|free|surviv|\b(no|not|non|without|lost)\b|remission")
_EVENT = re.compile(r"dead|death|died|deceased|relaps|recur|progress|event|fail")
_NUMBERED = re.compile(r"([01]) ?[:=] ?\D.*")  # as in cBioPortal's 1:DECEASED


def read_survival(raw: RawTable, column: str, labels: np.ndarray, options: Options) -> list[str]:
    """Return each case's time as `Survival` writes it. Without a column of events, a censored time ends in +."""
    has_mark = np.array([label.endswith(CENSORED) for label in labels], dtype=bool)
    times = read_numbers(raw, column, np.array([label.removesuffix(CENSORED) for label in labels], object), options)
    if (times < 0).any():
        raise InputError(f"{raw.first_cell(column, times < 0)}, and a time cannot be negative. Correct it or empty it.")
    if options.event is None:
        if not (has_mark.any() or options.for_model or np.isnan(times).all()):
            advice = "Name the column that says whose event was seen as ", Setting("dataset.event"), "."
            raise InputError(f"The times in {column!r} do not say which are censored. ", *advice)
        signs = np.where(has_mark, -1.0, 1.0)
    else:
        event_at = raw.column(options.event, "dataset.event")
        if event_at == column:
            raise InputError(
                Setting("dataset.event"), " names the labels. Give the times as ", Setting("dataset.label"), "."
            )
        signs = _signs(raw, event_at, options)
        if n_unknown := int(np.sum(np.isnan(signs) & ~np.isnan(times))):
            raw.notes.append(f"Read {counted(n_unknown, 'case')} with a time and no {event_at} as unlabelled.")
    return Survival().texts(signs * np.abs(times)).tolist()


def _signs(raw: RawTable, column: str, options: Options) -> np.ndarray:
    """Return 1 for an event, -1 for none, and NaN where that is not known."""
    texts, gaps = raw.text(column), (NUMBER_GAPS - {"none"}) | set(map(label_key, options.missing or []))
    counts = Counter(texts)
    written = {label_key(text): text for text, _ in reversed(counts.most_common()) if label_key(text) not in gaps}
    if len(written) > MAX_VALUES:
        raise InputError(
            Setting("dataset.event"),
            f" must say whose event was seen, as 1 and 0 do. Column {column!r} of {raw.source} has {len(written)} "
            f"values, such as {some(written.values(), 3)}.",
        )
    if options.positive is None:
        are_events = {key: _is_event(key, column) for key in written}
    else:
        are_events = {key: key == label_key(options.positive) for key in written}
        if len(written) > 1 and not any(are_events.values()):
            found = f"Column {column!r} of {raw.source} has: {some(map(repr, written.values()))}."
            raise InputError(Setting("dataset.positive"), f" must be the value that means an event. {found}")
    if None in are_events.values():
        cause = (
            f"Column {column!r} of {raw.source} holds {some(sorted(written.values()))}, which may be read either way."
        )
        options.ask(
            cause, {f"If {text} means that the event was seen": {"positive": text} for text in sorted(written.values())}
        )
        are_events = {key: key == max(written) for key in written}
    elif events := [written[key] for key in sorted(written) if are_events[key]]:
        raw.notes.append(f"In {column}, {some(events)} is the event, and any other value is censored.")
    sign_of = {key: 1.0 if is_event else -1.0 for key, is_event in are_events.items()}
    return np.array([sign_of.get(label_key(text), np.nan) for text in texts])


def _is_event(value: str, column: str) -> bool | None:
    """Tell whether a value means that the event was seen, or return None if it could mean either.

    >>> [_is_event(value, "status") for value in ("1", "no", "1:deceased", "0:diseasefree", "alive", "2")]
    [True, False, True, False, False, None]
    >>> _is_event("1", "censorship"), _is_event("yes", "alive"), _is_event("dead", "alive")
    (None, None, True)
    """
    words = value.replace("_", " ")
    if value in YES | NO:
        return None if names_no_event(column) else value in YES
    if re.search(r"dead|died|deceased|uncensored", words) and not re.search(r"\b(no|not|other)\b", words):
        return True
    if _NO_EVENT.search(words):
        return False
    if _EVENT.search(words) and "other" not in words:
        return True
    return numbered[1] == "1" if (numbered := _NUMBERED.fullmatch(value)) and not names_no_event(column) else None
