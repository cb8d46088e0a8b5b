"""Reading a column that says whose event was seen."""

import re
from collections import Counter

import numpy as np

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.spelling import NO, NUMBER_GAPS, YES, label_key
from fewlabel.core.wording import some
from fewlabel.data.column_names import names_no_event
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import RawTable

MAX_VALUES = 6  # of a column of events, which may name several causes
_DEATH = re.compile(r"(?<!not )(dead|death|died|deceased)|uncensored")
_OTHER_EVENT = re.compile(r"relaps|recur|progress|event|fail")
_NO_EVENT = re.compile(r"alive|living|\bcensor|free|surviv|\b(no|not|non|never|without|lost)\b|remission")
_NUMBERED = re.compile(r"([01]) ?[:=] ?\D.*")  # as in cBioPortal's 1:DECEASED


def read_events(raw: RawTable, column: str, has_time: np.ndarray, options: Options) -> np.ndarray:
    """Return 1 for an event, -1 for none, and NaN where that is not known."""
    texts, gaps = raw.text(column), (NUMBER_GAPS - {"none"}) | set(map(label_key, options.missing or []))
    counts = Counter(texts)
    written = {label_key(text): text for text, _ in reversed(counts.most_common()) if label_key(text) not in gaps}
    where = f"Column {column!r} of {raw.source}"
    if len(written) > MAX_VALUES:
        raise InputError(
            Setting("dataset.event"),
            f" must say whose event was seen, as 1 and 0 do. {where} has {len(written)} values, such as "
            f"{some(written.values(), 3)}.",
        )
    if len(written) == 1 and (has_time & (texts == "")).any():
        raise InputError(
            f"{where} holds only {some(written.values())} and blanks, and a blank means unknown. Write 1 for an event "
            "and 0 for a censored case, and empty the time of an unknown one."
        )
    named = set(map(label_key, options.event_values))
    if named and (named & written.keys() or len(written) < 2):
        events = named
    elif named and not options.for_model:
        found = f"{where} has: {some(map(repr, written.values()))}."
        raise InputError(Setting("dataset.positive"), f" must be the value that means an event. {found}")
    else:
        events = _events_by_meaning(written, column, where, options)
    if shown := [written[key] for key in sorted(events & written.keys())]:
        raw.notes.append(f"In {column}, {some(shown)} is the event, and any other value is censored.")
    sign_of = {key: 1.0 if key in events else -1.0 for key in written}
    return np.array([sign_of.get(label_key(text), np.nan) for text in texts])


def _events_by_meaning(written: dict[str, str], column: str, where: str, options: Options) -> set[str]:
    """Return the keys of the values that mean an event. Ask unless each is clear, and some mean the opposite."""
    meanings = {key: _is_event(key, column) for key in written}
    if None not in meanings.values() and len(set(meanings.values())) == min(2, len(written)):
        return {key for key, is_event in meanings.items() if is_event}
    values = sorted(written.values())
    cause = f"{where} holds {some(values)}, which may be read either way."
    if len(values) > 2:
        cause += " If several are the event, list them as in [a,b]. Empty any cell that means unknown."
    options.ask(cause, {f"If {text} means that the event was seen": {"positive": text} for text in values})
    return {max(written)}


def _is_event(value: str, column: str) -> bool | None:
    """Tell whether a value means that the event was seen, or return None if it could mean either.

    >>> [_is_event(value, "status") for value in ("1", "no", "1:deceased", "0:alive or dead tumor free", "alive", "2")]
    [True, False, True, False, False, None]
    >>> _is_event("1", "censorship"), _is_event("dead", "alive"), _is_event("died without recurrence", "status")
    (None, True, None)
    """
    if value in YES | NO:
        return None if names_no_event(column) else value in YES
    words = value.replace("_", " ")
    is_death, is_none = bool(_DEATH.search(words)), bool(_NO_EVENT.search(words))
    if "other" not in words and is_death != is_none:
        return is_death
    if "other" not in words and not is_none and _OTHER_EVENT.search(words):
        return True
    return numbered[1] == "1" if (numbered := _NUMBERED.fullmatch(value)) and not names_no_event(column) else None
