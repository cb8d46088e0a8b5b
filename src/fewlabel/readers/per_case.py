"""Labels, groups, sites and ids that are given in Python, with a value for each case, in place of a column's name."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.messages import Setting
from fewlabel.core.wording import some
from fewlabel.readers.labels import (
    label_texts,
)
from fewlabel.readers.options import Options
from fewlabel.readers.tables.raw import GIVEN, RawTable, cell_text


def aligned(values: Any, setting: str, n_cases: int, keys: pd.Index | None) -> pd.Series:
    """Return a value for each case, in order. A dict or Series is looked up by the cases' `keys`, if they have any."""
    name = Setting(f"dataset.{setting}")
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if keys is not None and isinstance(values, Mapping | pd.Series):
        return _looked_up(pd.Series(values), name, keys)
    if isinstance(values, Mapping | set | frozenset) or getattr(values, "ndim", 1) != 1:
        found = f"shape {values.shape}" if hasattr(values, "shape") else f"a {type(values).__name__}"
        raise InputError(name, f" takes a flat sequence in the order of the cases here, not {found}.")
    if not isinstance(values, pd.Series | pd.Categorical):
        values = values.tolist() if hasattr(values, "tolist") else list(values)
    series = pd.Series(values)
    if len(series) != n_cases:
        raise InputError(name, f" has {len(series)} values, and needs one for each of {n_cases}.")
    return series


def is_keyed_by_name(values: object) -> bool:
    """Tell a dict, or a Series whose index names the cases, from values that only have an order."""
    return isinstance(values, Mapping) or (isinstance(values, pd.Series) and values.index.dtype.kind not in "iu")


def setting_of(role: str) -> str:
    """Return the name of the setting that gives a role's value for each bag."""
    return "labels" if role == "label" else role


def with_values(raw: RawTable, options: Options, values: Mapping[str, pd.Series]) -> Options:
    """Add these values to a table, beside its own columns. Return the options with the names that they have there."""
    for role, series in values.items():
        if role == "label":
            raw.derived[_column_for(role)] = label_texts(series, options)
        else:
            raw.derived[_column_for(role)] = np.array([cell_text(value) for value in series], dtype=object)
        if isinstance(series.dtype, pd.CategoricalDtype):
            raw.nominal.add(_column_for(role))
    return replace(options, **{role: _column_for(role) for role in values})  # type: ignore[arg-type]


def by_name(options: Options) -> Options:
    """Return options in which each role that holds values has the name that `with_values` gives them."""
    return replace(options, **{role: _column_for(role) for role in options.per_case()})  # type: ignore[arg-type]


def _column_for(role: str) -> str:
    return f"{GIVEN}{role}s)"


def _looked_up(values: pd.Series, name: Setting, keys: pd.Index) -> pd.Series:
    """Labels may be given for some of the cases. Any values may be given for more than these cases."""
    if values.index.equals(keys):
        return values
    if not (values.index.is_unique and keys.is_unique):
        raise InputError("Cannot align ", name, " with the data, since an index repeats. Give it as a list.")
    absent, unknown = keys.difference(values.index, sort=False), values.index.difference(keys, sort=False)
    if len(absent) and (len(unknown) or not name.key.startswith("dataset.label")):
        besides = f", and has some for {some(map(repr, unknown), 3)}, which the data lack" if len(unknown) else ""
        raise InputError(
            name,
            f" has no value for {some(map(repr, absent), 3)}{besides}. "
            "Give it the index or keys of the data, or give a list in their order.",
        )
    return values.reindex(keys)
