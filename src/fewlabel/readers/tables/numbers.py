"""What a cell says as a number. Each cell is read on its own, under both decimal marks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fewlabel.core.spelling import NUMBER_GAPS
from fewlabel.readers.options import Names
from fewlabel.readers.tables.raw import TEXT

JOINED_CELLS = 20_000
_SPACES = "[ '’\u00a0\u202f]"


def _style(decimal: str, thousands: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{thousands}|{_SPACES})\d{{3}})+)"
    return rf"(?:{whole}(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?"


STYLES = {".": _style(r"\.", ","), ",": _style(",", r"\.")}  # by decimal mark
OTHER_MARK = {".": ",", ",": "."}
_ANY = "|".join(STYLES.values())
_NUMBER = re.compile(f"[-+−]?(?:{_ANY})")
# With no space before it, a letter may as well end a code, as in 3a.
_UNIT = r" ?[%€$£]|[kmµμ]g|[cmµμ]m|m[lL]|°[CF]?| [^\d\s][^\s]{0,7}"
_AMOUNT = rf"^(?P<limit>[<>≤≥]?)=? ?(?P<sign>[-+−]?)(?P<money>[$€£¥]?) ?(?P<digits>-?(?:{_ANY}))(?P<unit>{_UNIT}|)$"


def looks_numeric(text: str) -> bool:
    """Tell whether a cell is a bare number under either decimal mark."""
    return _NUMBER.fullmatch(text) is not None


@dataclass(frozen=True)
class Amounts:
    """A column's cells. Each is a gap, a word, or a number under one decimal mark or both."""

    under: dict[str, np.ndarray]  # by decimal mark, with NaN where the cell is no number under it
    words: np.ndarray  # (n,) bool
    units: np.ndarray | None = None  # (n,) text, if any number has one
    n_limits: int = 0  # cells such as <5

    @property
    def are_numbers(self) -> np.ndarray:
        """Marks the cells that are a number under at least one decimal mark."""
        return ~(np.isnan(self.under["."]) & np.isnan(self.under[","]))

    @property
    def are_ambiguous(self) -> np.ndarray:
        """The cells that are different numbers under the two marks, such as 3.500."""
        return (self.under["."] < self.under[","]) | (self.under["."] > self.under[","])

    def only_under(self, mark: str) -> np.ndarray:
        """Mark the cells that are a number under this decimal mark alone, and so show that the file uses it."""
        return ~np.isnan(self.under[mark]) & np.isnan(self.under[OTHER_MARK[mark]])

    def preferring(self, mark: str) -> np.ndarray:
        """Return each cell's number under this decimal mark, or else under the other."""
        return np.where(np.isnan(self.under[mark]), self.under[OTHER_MARK[mark]], self.under[mark])


def read_amounts(cells: pd.Series, missing: Names = None) -> Amounts:
    """Read a column. A value below a limit of detection counts as half of the limit, one above as the limit.

    >>> read_amounts(pd.Series(["3.500", "<5", "-999,0", "NA", "high"], dtype=TEXT), missing=[-999]).under[","]
    array([3.5e+03, 2.5e+00,     nan,     nan,     nan])
    """
    if cells.dtype == TEXT:
        texts = _without_gaps(pa.array(cells.array), missing)
        return _without_gap_values(_as_programs_write(texts) or _as_people_write(texts), missing)
    values = cells.to_numpy(dtype=float, na_value=np.nan)
    return _without_gap_values(Amounts(dict.fromkeys(STYLES, values), np.zeros(len(values), dtype=bool)), missing)


def read_columns(cells: pd.DataFrame, names: Sequence[str], missing: Names = None) -> Iterator[Amounts]:
    """Read each column as `read_amounts` does. Short ones of plain numbers go as one: a wide table has thousands."""
    n_rows = len(cells)
    step = max(JOINED_CELLS // max(n_rows, 1), 1)
    for start in range(0, len(names), step):
        columns = [cells[name] for name in names[start : start + step]]
        joined = None
        if len(columns) > 1 and all(column.dtype == TEXT for column in columns):
            texts = pa.chunked_array([chunk for column in columns for chunk in column.array.__arrow_array__().chunks])
            joined = _as_programs_write(_without_gaps(texts.combine_chunks(), missing))
        if joined is None:
            yield from (read_amounts(column, missing) for column in columns)
            continue
        under = _without_gap_values(joined, missing).under
        for number in range(len(columns)):
            rows = slice(number * n_rows, (number + 1) * n_rows)
            yield Amounts({mark: values[rows] for mark, values in under.items()}, joined.words[rows])


def _without_gaps(texts: pa.Array, missing: Names) -> pa.Array:
    """Make the cells null that are a usual mark for a gap, or one of the user's."""
    return pc.if_else(pc.is_in(pc.utf8_lower(texts), _gap_marks(*map(str, missing or ()))), None, texts)


@lru_cache(maxsize=4)
def _gap_marks(*missing: str) -> pa.Array:
    return pa.array([*NUMBER_GAPS, *(mark.strip().lower() for mark in missing)])


def _without_gap_values(amounts: Amounts, missing: Names) -> Amounts:
    """Compare the user's marks that are numbers by value too, so that -999 is also -999.0."""
    marks = [float(mark) for mark in map(str, missing or ()) if re.fullmatch(r"[-+]?\d+\.?\d*(e[-+]?\d+)?", mark)]
    if not marks:
        return amounts
    gaps = np.isin(amounts.under["."], marks) | (np.isin(amounts.under[","], marks) & amounts.only_under(","))
    return replace(amounts, under={mark: np.where(gaps, np.nan, values) for mark, values in amounts.under.items()})


def _as_programs_write(texts: pa.Array) -> Amounts | None:
    """Read plain numbers without the regular expressions of the general case, which a large table would feel."""
    try:
        values = _to_numpy(texts.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    dot = _to_numpy(pc.find_substring(texts, "."))
    # Under a decimal comma, the point in 3.500 separates thousands.
    may_group = (_to_numpy(pc.binary_length(texts)) - dot == 4) & (np.abs(values) >= 1) & (np.abs(values) < 1000)
    under_comma = np.where(dot < 0, values, np.round(np.where(may_group, values, np.nan) * 1000))
    return Amounts({".": values, ",": under_comma}, np.zeros(len(values), dtype=bool))


def _as_people_write(texts: pa.Array) -> Amounts:
    """Read numbers that may have separators, a limit such as <5, a currency or a unit."""
    filled = _to_numpy(texts.is_valid())
    if not any(re.search(r"\d", text or "") for text in pc.unique(texts)[:100].to_pylist()):
        return Amounts(dict.fromkeys(STYLES, np.full(len(texts), np.nan)), filled)
    parts = pc.extract_regex(texts, _AMOUNT)
    limit, sign, money, digits, unit = parts.flatten()
    factor = np.where(_is_one_of(sign, "-−"), -1.0, 1.0)
    factor[_is_one_of(limit, "<≤") & (factor > 0)] = 0.5
    under = {}
    for mark, style in STYLES.items():
        fitting = pc.if_else(pc.match_substring_regex(digits, f"^-?{style}$"), digits, None)
        plain = pc.replace_substring_regex(fitting, f"{_SPACES}|[{OTHER_MARK[mark]}]", "")
        under[mark] = factor * _to_numpy(pc.replace_substring(plain, ",", ".").cast(pa.float64()))
    units = pc.utf8_trim_whitespace(pc.if_else(pc.equal(money, ""), unit, money)).fill_null("")
    has_units = pc.any(pc.not_equal(units, "")).as_py()
    words = filled & ~_to_numpy(parts.is_valid())
    return Amounts(under, words, _to_numpy(units) if has_units else None, int(_is_one_of(limit, "<>≤≥").sum()))


def _is_one_of(texts: pa.Array, characters: str) -> np.ndarray:
    return _to_numpy(pc.is_in(texts, pa.array(list(characters))))


def _to_numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
