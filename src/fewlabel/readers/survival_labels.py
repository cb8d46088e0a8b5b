"""Cleaning a column of times and a column of events into the labels of survival."""

import numpy as np

from fewlabel.core.errors import InputError, Question
from fewlabel.core.messages import Setting
from fewlabel.core.wording import counted
from fewlabel.data.column_names import names_follow_up
from fewlabel.outcomes.survival import CENSORED, Survival
from fewlabel.readers.events import read_events
from fewlabel.readers.number_labels import read_numbers
from fewlabel.readers.options import Options
from fewlabel.readers.questions import Answers
from fewlabel.readers.tables.raw import RawTable

CHANCE = 1e-3  # that blank times go with the event by accident


def read_survival(raw: RawTable, column: str, labels: np.ndarray, options: Options) -> list[str]:
    """Return each case's time as `Survival` writes it. Without a column of events, a censored time is 30+ or >30."""
    times, is_marked = _read_times(raw, column, labels, options)
    if options.event is None:
        if options.follow_up is not None or not (is_marked.any() or options.for_model or np.isnan(times).all()):
            advice = "Name the column that says whose event was seen as ", Setting("dataset.event"), "."
            raise InputError(f"The times in {column!r} do not say which are censored. ", *advice)
        return Survival().texts(np.where(is_marked, -times, times)).tolist()
    event_at = raw.column(options.event, "dataset.event")
    if event_at == column:
        raise InputError(
            Setting("dataset.event"), " names the labels. Give the times as ", Setting("dataset.label"), "."
        )
    signs = read_events(raw, event_at, ~np.isnan(times), options)
    if (contradicted := is_marked & (signs > 0)).any():
        cell = raw.first_cell(column, contradicted)
        raise InputError(f"{cell}, which is censored, and {event_at} says that the event was seen. Correct one.")
    if options.follow_up is not None:
        other = raw.column(options.follow_up, "dataset.follow_up")
        last_seen = _read_times(raw, other, raw.text(other), options)[0]
        times = np.where((signs < 0) & ~np.isnan(last_seen), last_seen, times)
    _check_blank_times(raw, column, np.isnan(times), signs, options)
    if n_unknown := int(np.sum(np.isnan(signs) != np.isnan(times))):
        raw.notes.append(f"Read {counted(n_unknown, 'case')} with only one of {column} and {event_at} as unlabelled.")
    return Survival().texts(signs * times).tolist()


def _read_times(raw: RawTable, column: str, cells: np.ndarray, options: Options) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's times, and mark those that are written as censored."""
    plain = np.array([cell.removesuffix(CENSORED).removeprefix(">") for cell in cells], dtype=object)
    times = read_numbers(raw, column, plain, options)
    if (times < 0).any():
        raise InputError(f"{raw.first_cell(column, times < 0)}, and a time cannot be negative. Correct it or empty it.")
    return np.abs(times), plain != cells


def _check_blank_times(raw: RawTable, column: str, is_blank: np.ndarray, signs: np.ndarray, options: Options) -> None:
    """Stop if times are blank by the event, as in GDC's `days_to_death`. The other cases would be a biased sample."""
    if not is_blank[~np.isnan(signs)].any():
        return
    from scipy.stats import fisher_exact

    events, censored = (np.bincount(is_blank[signs == sign], minlength=2) for sign in (1, -1))
    if fisher_exact([events, censored]).pvalue >= CHANCE:
        return
    cause = (
        f"Column {column!r} of {raw.source} is blank for {events[1]} of {events.sum()} cases with the event, and for "
        f"{censored[1]} of {censored.sum()} without. Leaving those out would bias the result. Fill in their times."
    )
    others = [] if options.follow_up else [name for name in raw.cells if name != column and names_follow_up(name)]
    answers: Answers = {}
    for name in others:
        if censored[1] / censored.sum() > events[1] / events.sum():
            answers[f"If {name} holds those of the censored cases"] = {"follow_up": name}
        else:
            answers[f"If {name} holds those of the events"] = {"label": name, "follow_up": column}
    raise Question(cause, answers)
