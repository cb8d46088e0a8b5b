"""Rows that follow each other in time, as a recording's do. They are tested in contiguous blocks."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Message, Setting, Settings
from fewlabel.core.spelling import is_date, template
from fewlabel.data.column_names import names_a_time
from fewlabel.data.dataset import Dataset
from fewlabel.data.timeline import Timeline
from fewlabel.dependence.resemblance import Resemblance, share_near_in_time
from fewlabel.outcomes.base import UNLABELED
from fewlabel.readers.columns.non_features import CLOCK
from fewlabel.readers.options import Options
from fewlabel.readers.tables.numbers import looks_numeric, read_amounts
from fewlabel.readers.tables.raw import TEXT, RawTable

NEXT_ROWS = 3  # are near in time, and in a long table so is a hundredth of it
MIN_CASES = 30


def order_column(raw: RawTable, options: Options) -> str | None:
    """Return the column that the options name as the time, if they name one."""
    if options.order is None or (options.order == "none" and not raw.find("none")):
        return None
    return raw.column(options.order, "dataset.order")


def with_order(
    dataset: Dataset, raw: RawTable, names: Sequence[str], features: pd.DataFrame, options: Options, in_order: bool
) -> Dataset:
    """Group the cases into blocks of time, if `dataset.order` says so or neighbours in time are much alike.

    `names` are the columns that may hold the time. `in_order` says whether the order of the rows may be it.
    """
    column = order_column(raw, options)
    is_off = options.order is not None or options.group == "none" or len(features) < MIN_CASES
    if (column is None and is_off) or not dataset.n_labels:
        return dataset
    names = [column] if column else [name for name in names if _may_be_a_time(raw, name, features, in_order)]
    orders = [(repr(name), places) for name in names for places in _places(raw.series(name))]
    if column and not orders:
        raise InputError(
            Setting("dataset.order"), f": column {column!r} of {raw.source} needs a number, date or time in every row."
        )
    if in_order and not column:
        orders.append(("the order of the rows", np.arange(len(features))))
    numbers = features.select_dtypes("float").drop(columns=names, errors="ignore")
    shares = _shares_near_in_time(dataset, numbers, [places for _, places in orders])
    if not (column or shares.any()):
        return dataset
    by, places = orders[shares.argmax()]
    timeline = Timeline.of(places, dataset.groups, dataset.labelled)
    note = f"Each fold tests contiguous blocks, by {by}, and trains on nothing right beside them."
    if column is None:
        off = Settings({"dataset.order": "none"})
        note = Message("Cases are much like those next to them in time (", off, " turns this off). ", note)
    return replace(dataset, groups=timeline.blocks(), timeline=timeline, notes=(*dataset.notes, note))


def _shares_near_in_time(dataset: Dataset, numbers: pd.DataFrame, orders: list[np.ndarray]) -> np.ndarray:
    """Return for each order the share of rows whose nearest neighbour is near in it too, or 0 if that is chance."""
    steps = np.diff(numbers.to_numpy()[:: len(numbers) // 2000 + 1], axis=0)
    is_sorted = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & steps.any(axis=0)
    if not orders or is_sorted.all():
        return np.zeros(len(orders))
    subjects = np.arange(len(numbers)) if dataset.groups is None else pd.factorize(dataset.groups)[0]
    pairs = Resemblance(numbers.loc[:, ~is_sorted]).nearest(subjects)
    # In a table that is sorted by a measurement, rows that lie close are a little alike for that reason.
    gap = NEXT_ROWS if is_sorted.any() else max(NEXT_ROWS, len(numbers) // 100)
    return np.array([share_near_in_time(pairs, places, _strata(dataset, places), gap) for places in orders])


def _strata(dataset: Dataset, places: np.ndarray) -> np.ndarray:
    """Return a code for each stratum at each site. An unlabelled case takes the stratum of the one before it."""
    in_time = pd.Series(dataset.outcome.strata(dataset.y), places).sort_index()
    strata = in_time.replace(UNLABELED, np.nan).ffill().bfill().to_numpy(dtype=int)[places]
    if dataset.sites is None:
        return strata
    return strata + len(dataset.outcome.stratum_names) * pd.factorize(dataset.sites)[0]


def _may_be_a_time(raw: RawTable, name: str, features: pd.DataFrame, in_order: bool) -> bool:
    """Numbers with no telling name may be it only if they count the rows of a table, which may since be shuffled."""
    if names_a_time(name):
        return True
    return name not in features and (in_order or not looks_numeric(str(raw.series(name).iloc[0])))


def _places(cells: pd.Series) -> Iterator[np.ndarray]:
    """Yield each row's place in time, once for each way to read a column: 01/02/2024 has two."""
    first, readings = str(cells.iloc[0]), []
    if is_date(first) or re.fullmatch(CLOCK, first, re.IGNORECASE):
        with warnings.catch_warnings(action="ignore"):  # pandas warns when it infers a format
            day_first = (False,) if first[:4].isdecimal() else (False, True)
            readings = [pd.to_datetime(cells, dayfirst=one, errors="coerce", utc=True) for one in day_first]
    elif cells.dtype != TEXT or not first[:1].isalpha():
        readings = [pd.Series(read_amounts(cells).preferring("."))]
    elif len(set(map(template, cells.iloc[:100]))) == 1:
        padded = cells.str.replace(r"(\d+)", "0" * 12 + r"\1", regex=True)  # so that frame9 sorts before frame10
        readings = [padded.str.replace(r"0*(\d{13})", r"\1", regex=True)]
    for times in readings:
        if times.notna().all() and times.nunique() > 1:
            yield np.argsort(times.argsort(kind="stable").to_numpy())
