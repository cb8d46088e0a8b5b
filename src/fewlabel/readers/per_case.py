"""Labels, groups, sites and ids that are given in Python, with a value for each case, in place of a column's name."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some
from fewlabel.outcomes.base import UNLABELED
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import GIVEN, RawTable, cell_text


def aligned(values: Any, setting: str, n_cases: int, keys: pd.Index | None) -> pd.Series:
    """Return a value for each case, in order. A dict or Series is looked up by the cases' `keys`, if they have any."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if keys is not None and isinstance(values, Mapping | pd.Series):
        return _looked_up(pd.Series(values), setting, keys)
    if isinstance(values, Mapping | set | frozenset) or getattr(values, "ndim", 1) != 1:
        found = f"shape {values.shape}" if hasattr(values, "shape") else f"a {type(values).__name__}"
        raise InputError(
            Setting(f"dataset.{setting}"), f" takes a flat sequence in the order of the cases here, not {found}."
        )
    series = pd.Series(values if isinstance(values, pd.Series | pd.Categorical) else _as_list(values))
    if len(series) != n_cases:
        raise InputError(
            Setting(f"dataset.{setting}"), f" has {len(series)} values, and needs one for each of {n_cases}."
        )
    return series


def with_values(raw: RawTable, options: Options, values: Mapping[str, pd.Series]) -> Options:
    """Add these values to a table, beside its own columns. Return the options with the names that they have there."""
    for role, series in values.items():
        text = np.array([cell_text(value) for value in series], dtype=object)
        if role == "label":
            text[_marked_unlabelled(series, options)] = ""
        raw.derived[_name(role)] = text
        if isinstance(series.dtype, pd.CategoricalDtype):
            raw.nominal.add(_name(role))
    return replace(options, **{role: _name(role) for role in values})  # type: ignore[arg-type]


def by_name(options: Options) -> Options:
    """Return options in which each role that holds values has the name that `with_values` gives them."""
    return replace(options, **{role: _name(role) for role in options.per_case()})  # type: ignore[arg-type]


def _name(role: str) -> str:
    return f"{GIVEN}{role}s)"


def _as_list(values: Any) -> list[object]:
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _looked_up(values: pd.Series, setting: str, keys: pd.Index) -> pd.Series:
    """Labels may be given for some of the cases. Any values may be given for more than these cases."""
    if values.index.equals(keys):
        return values
    if not (values.index.is_unique and keys.is_unique):
        raise InputError(
            "Cannot align ", Setting(f"dataset.{setting}"), " with the data, since an index repeats. Give it as a list."
        )
    absent, unknown = keys.difference(values.index, sort=False), values.index.difference(keys, sort=False)
    if len(absent) and (len(unknown) or not setting.startswith("label")):
        besides = f", and has some for {some(map(repr, unknown), 3)}, which the data lack" if len(unknown) else ""
        raise InputError(
            Setting(f"dataset.{setting}"),
            f" has no value for {some(map(repr, absent), 3)}{besides}. "
            "Give it the index or keys of the data, or give a list in their order.",
        )
    return values.reindex(keys)


def _marked_unlabelled(labels: pd.Series, options: Options) -> np.ndarray:
    """Mark each -1, as scikit-learn reads it, unless the classes are -1 and 1 or it is listed as a class."""
    marked = np.array([isinstance(label, Real) and label == UNLABELED for label in labels], dtype=bool)
    is_a_class = set(map(cell_text, labels[~marked])) - {""} == {"1"} or "-1" in map(cell_text, options.classes or [])
    return marked & (not is_a_class)
